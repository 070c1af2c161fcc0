package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/operate"
)

func showCommand(app *App) *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "show ID",
		Short: "Tell one alert's whole story",
		Long: `Tell one alert's whole story: the evidence, the plan and who made it, the attempt and its
receipt, who was told, and the timeline. The id may be in any case, with or without alt_.`,
		Example: `  sentinel show alt_01KEQ6Z3V8R5T2W9X4Y7B0C1DF
  sentinel show 01keq6z3v8r5t2w9x4y7b0c1df --json | jq .attempt`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			id, err := operate.ParseAlertID(args[0])
			if err != nil {
				return usageErrorf("%w", err)
			}
			return app.operating(command, func(ctx context.Context, console *operate.Console) error {
				a, err := console.Alert(ctx, id)
				if err != nil {
					return err
				}
				if asJSON {
					return writeJSONLines(app.Stdout, a)
				}
				return alertSheet(a, app.Clock.Now()).writeTo(app.Stdout)
			})
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print the stored alert as JSON")
	return command
}

func alertSheet(a alert.Alert, now time.Time) *factSheet {
	sheet := &factSheet{}
	sheet.section(fmt.Sprintf("%s %s in %s", a.Severity, a.Type, a.Component))
	sheet.add("Status", fmt.Sprintf("%s, %s", a.Status, alertStanding(a, now)))
	sheet.add("Message", a.Message)
	sheet.add("Channel", a.ChannelID)
	sheet.add("Job", a.JobID)
	sheet.add("Hands off", a.HandsOff)
	sheet.add("Occurrences", fmt.Sprintf("%d, the last at %s", a.Occurrences, utcTime(a.LastSeenAt)))
	if !a.Resolved {
		sheet.add("Quiet until", timeFromNow(a.AckedUntil, now))
	}
	if !a.Resolved && a.Phase != alert.Watching {
		sheet.add("Deadline", timeFromNow(a.Deadline, now))
	}
	if a.Phase == alert.InReview {
		sheet.add("Next", fmt.Sprintf("sentinel approve %s, or sentinel reject %[1]s", a.AlertID))
	}

	evidence := a.Context
	sheet.section("Evidence")
	sheet.add("Source", string(evidence.Source))
	sheet.add("Blame", string(evidence.Blame))
	sheet.add("Request", evidence.RequestID)
	sheet.add("Log", joinFacts(" ", evidence.LogGroup, evidence.LogStream))
	sheet.add("Instance", evidence.InstanceID)
	sheet.add("Workflow run", evidence.RunID)
	sheet.add("Object", joinFacts("/", evidence.Bucket, evidence.Key))
	sheet.add("Voice account", evidence.Account)
	sheet.add("Latest victim", evidence.Latest.AlertID)

	sheet.section("Ids")
	sheet.add("Observation", evidence.ObservationID)
	sheet.add("Alert", a.AlertID)
	sheet.add("Attempt", a.Attempt.ID)

	sheet.section("Clocks")
	sheet.add("Ingested", timeFromNow(a.IngestedAt, now))
	sheet.add("Started", clockReading(a.StartedAt, a.IngestedAt))
	sheet.add("Completed", clockReading(a.CompletedAt, a.IngestedAt))

	addRecoveryFacts(sheet, a, now)

	sheet.section("Notices")
	for _, notice := range []struct {
		name string
		alert.Delivery
	}{{"Text to the owner", a.Notices.Phone}, {"Page to the operator", a.Notices.Operator}, {"In-app", a.Notices.Inbox}, {"Request for review", a.Notices.Reviewer}} {
		sheet.add(notice.name, joinFacts(", ", string(notice.State), utcTime(notice.At), notice.Note))
	}

	sheet.section("Timeline")
	for _, entry := range a.Timeline {
		sheet.add(utcTime(entry.At), signedText(entry))
	}
	return sheet
}

func signedText(entry alert.Entry) string {
	return joinFacts(", ", entry.Text, labelled("by", entry.By))
}

func clockReading(at, ingested time.Time) string {
	if at.IsZero() {
		return "not yet"
	}
	return fmt.Sprintf("%s (+%s)", utcTime(at), roughSpan(at.Sub(ingested)))
}

func addRecoveryFacts(sheet *factSheet, a alert.Alert, now time.Time) {
	plan, target, attempt := a.Plan, a.Plan.Target, a.Attempt
	sheet.section("Plan")
	sheet.add("Action", string(plan.Action))
	sheet.add("Target", joinFacts(", ", labelled("function", target.Function), labelled("input", target.InputKey),
		labelled("instance", target.InstanceID), labelled("run", target.RunID), labelled("step", target.StepID),
		labelled("object", joinFacts("/", target.Bucket, target.Key)), labelled("voice account", target.Account)))
	sheet.add("Planner", joinFacts(": ", string(plan.Planner), plan.PlannerNote))
	sheet.add("Likely cause", plan.RootCause)
	sheet.add("Rationale", plan.Rationale)
	sheet.add("If it fails", plan.Fallback)
	sheet.add("Approved by", plan.ApprovedBy)
	if plan.Cost > 0 {
		sheet.add("Model cost", fmt.Sprintf("$%.4f", plan.Cost.Dollars()))
	}

	if !a.Acted() {
		return
	}
	sheet.section("Attempt")
	sheet.add("Intent recorded", utcTime(attempt.IntentAt))
	sheet.add("Starts", fmt.Sprint(attempt.Starts))
	sheet.add("Receipt", attempt.Receipt)
	sheet.add("Outcome", joinFacts(": ", string(attempt.Outcome), attempt.Detail))
	sheet.add("Finished", utcTime(attempt.FinishedAt))
	if attempt.Outcome == "" {
		sheet.add("Time limit", timeFromNow(attempt.Deadline, now))
	}
}
