package notify

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
)

// Text is the SMS. It holds only names and ids, never log text, and stays within the GSM alphabet.
func Text(cfg *config.Config, a *alert.Alert) string {
	kind, job, tried := "ALERT", "", "Auto-retry failed.\nTried: "+string(a.Plan.Action)
	if a.Context.Source == alert.FromDrill {
		kind, tried = "DRILL", "This is a drill. Nothing has failed."
	}
	if a.JobID != "" {
		job = "\nJob: " + a.JobID
	}
	return fmt.Sprintf("%s %s [%s]\nComponent: %s\nFailure: %s%s\n\n%s\n\nOpen %s to investigate.\nAlert ID: %s",
		strings.ToUpper(cfg.Name), kind, a.Severity, a.Component, a.Type, job, tried, cfg.Operator.Console, a.AlertID)
}

const foldNote = "\n\nMore is failing. The rest of this hour's alerts are folded into this message."

func subject(cfg *config.Config, a *alert.Alert) string {
	const longest = 99 // SNS's limit
	return alert.Clip(fmt.Sprintf("%s Alert: %s failure", strings.ToUpper(cfg.Name), a.Component), longest)
}

// page is the operator's message: the text, and why it is the operator who gets it.
func page(cfg *config.Config, a *alert.Alert) string {
	why := a.HandsOff
	switch {
	case a.Owned():
		why = fmt.Sprintf("the owner of channel %s was not texted: %s", a.ChannelID, cmp.Or(a.Notices.Phone.Note, "its autopilot could not be confirmed"))
	case why == "":
		why = a.Message
	}
	return Text(cfg, a) + "\n\nOperator: " + alert.Clip(why, 300)
}

func reviewRequest(cfg *config.Config, a *alert.Alert) string {
	return fmt.Sprintf("%s REVIEW [%s]\nComponent: %s\nFailure: %s\nPlan: %s\n\nUnanswered, it escalates after %s UTC.\nsentinel approve %s",
		strings.ToUpper(cfg.Name), a.Severity, a.Component, a.Type, a.Plan.Action, a.Deadline.Add(-alert.SweepMargin).UTC().Format("15:04"), a.AlertID)
}

func title(a *alert.Alert) string {
	switch {
	case a.Resolution == alert.Skipped:
		return "The job went on without " + a.Component
	case a.Attempt.Outcome == alert.Succeeded && a.Plan.Action == alert.AbortJob:
		return "Job aborted: " + a.Component + " cannot process its input"
	case a.Context.Survived:
		return fmt.Sprintf("%s carried on after %s", a.Component, a.Type)
	}
	return fmt.Sprintf("%s needs attention: %s", a.Component, a.Type)
}

// body is the whole story, which the text leaves out.
func body(a *alert.Alert) string {
	lines := []string{a.Message, ""}
	add := func(label, value string) {
		if value != "" {
			lines = append(lines, label+": "+value)
		}
	}
	add("Job", a.JobID)
	add("Likely cause", a.Plan.RootCause)
	if a.Acted() {
		add("Tried", string(a.Plan.Action))
		add("Result", a.Attempt.Detail)
	} else {
		add("Not retried", a.Attempt.Detail)
	}
	add("Alert ID", a.AlertID)
	return strings.Join(lines, "\n")
}
