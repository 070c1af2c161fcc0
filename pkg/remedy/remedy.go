// Package remedy owns the recovery actions: when each is allowed, what it
// touches, how it is started and how its result is verified.
//
// Each action is one file and one line in [remedies].
package remedy

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/redact"
	"github.com/rrq-factory/sentinel/pkg/store"
	"github.com/rrq-factory/sentinel/pkg/survey"
)

// remedy is one action.
type remedy struct {
	// offer is pure. It works out the target, or says why the action may not be used.
	offer func(*config.Config, survey.Situation) (alert.Option, error)
	// start is called after the intent is saved, and again only if check answers Resumable.
	start func(Toolbox, context.Context, *alert.Alert) alert.Progress
	// check only reads. It must work with no help from start, which may have died at any point.
	check func(Toolbox, context.Context, survey.Situation) alert.Progress
}

var remedies = map[alert.Action]remedy{
	alert.RestartLambda: {offerRestart, Toolbox.startAgain, Toolbox.checkAgain},
	alert.RerunWorkflow: {offerRerun, Toolbox.startAgain, Toolbox.checkAgain},
	alert.RetryS3Write:  {offerRewrite, Toolbox.startAgain, Toolbox.checkAgain},
	alert.RotateAccount: {offerRotation, Toolbox.startRotation, Toolbox.checkAgain},
	alert.RelaunchEC2:   {offerRelaunch, Toolbox.startRelaunch, Toolbox.checkRelaunch},
	alert.SkipStep:      {offerSkip, Toolbox.startSkip, Toolbox.checkSkip},
	alert.AbortJob:      {offerAbort, Toolbox.startAbort, Toolbox.checkAbort},
}

// errUnrelated refuses an action that has nothing to do with the failure, which needs no explaining.
var errUnrelated = errors.New("unrelated")

// Options lists the recoveries that the rules allow, the most specific first, or says why there is none.
func Options(cfg *config.Config, s survey.Situation) (options []alert.Option, whyNone string) {
	a := s.Alert
	switch {
	case a.Context.Source == alert.FromDrill:
		return []alert.Option{{Action: alert.NoAction, Limit: alert.SweepMargin}}, ""
	case a.Context.Source == alert.FromSentinel || a.Type == alert.InngestStall:
		return nil, "no action can mend this"
	case a.HandsOff != "" || a.Context.Survived || s.Busy() != "":
		return nil, "acting is not safe"
	case s.Component.UnsafeToRepeat && len(s.Component.Actions) == 0:
		return nil, s.Component.Name + " is unsafe to repeat: its work may have landed"
	case a.JobID == "" && s.Workflow == nil:
		return nil, "the failure belongs to no job, so there is nothing to re-run"
	}
	var refusals []string
	for _, action := range alert.Actions {
		// Giving up silences the text, so it is never a choice beside trying again:
		// whether a person is woken must not depend on the model.
		if !s.Component.Allows(action) || (action.GivesUp() && len(options) > 0 && !options[0].Action.GivesUp()) {
			continue
		}
		option, err := remedies[action].offer(cfg, s)
		if option.Action = action; err == nil {
			options = append(options, option)
		} else if !errors.Is(err, errUnrelated) && !slices.Contains(refusals, err.Error()) {
			refusals = append(refusals, err.Error())
		}
	}
	if len(refusals) == 0 {
		return options, "the configuration allows no action that fits this failure"
	}
	return options, strings.Join(refusals, "; ")
}

// Toolbox is what the actions work with.
type Toolbox struct {
	survey.World
	Lambda Invoker
	Store  *store.Store
}

// Start sets the alert's plan going under its attempt's identity.
func (t Toolbox) Start(ctx context.Context, a *alert.Alert) alert.Progress {
	if a.Plan.Action == alert.NoAction {
		return drilled
	}
	return redacted(remedies[a.Plan.Action].start(t, ctx, a))
}

// Check asks the receiver how the alert's attempt stands.
func (t Toolbox) Check(ctx context.Context, s survey.Situation) alert.Progress {
	if s.Alert.Plan.Action == alert.NoAction {
		return drilled
	}
	progress := remedies[s.Alert.Plan.Action].check(t, ctx, s)
	if progress.Outcome == alert.Resumable && s.Unreadable == nil && endedOnPurpose(s) {
		return failed(errJobFailed.Error())
	}
	return redacted(progress)
}

var drilled = succeeded("a drill touches nothing")

func redacted(p alert.Progress) alert.Progress {
	p.Detail = redact.String(p.Detail)
	return p
}

func succeeded(detail string) alert.Progress {
	return alert.Progress{Outcome: alert.Succeeded, Detail: detail}
}
func failed(detail string) alert.Progress {
	return alert.Progress{Outcome: alert.Failed, Detail: detail}
}
func pending(detail string) alert.Progress {
	return alert.Progress{Outcome: alert.Pending, Detail: detail}
}
func resumable(detail string) alert.Progress {
	return alert.Progress{Outcome: alert.Resumable, Detail: detail}
}

// undecided is for an error that leaves open whether the effect happened. The next sweep asks again.
func undecided(err error) alert.Progress { return pending(err.Error()) }

func withReceipt(p alert.Progress, receipt string) alert.Progress {
	p.Receipt = receipt
	return p
}
