package remedy

import (
	"context"
	"errors"
	"fmt"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/awserr"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/host"
	"github.com/rrq-factory/sentinel/pkg/survey"
)

// mayGiveUp is true only for a running job in which this one piece of work has died.
func mayGiveUp(s survey.Situation) bool {
	return s.Job != nil && s.Job.Running() && !s.StepPassed() && len(s.Alert.Works) == 1
}

func offerSkip(cfg *config.Config, s survey.Situation) (alert.Option, error) {
	// A worker that merely lacks a saved input could still do its work, and deserves a person's look.
	if !mayGiveUp(s) || (s.Alert.Context.Retryable && s.Machine == nil) {
		return alert.Option{}, errUnrelated
	}
	if s.Machine != nil && s.Machine.Running() && s.Machine.Beat == nil {
		return alert.Option{}, errNeverSpoke
	}
	if awaitedByWorkflow(s) {
		return throughWorkflow(cfg, s)
	}
	return alert.Option{Limit: cfg.Limits.Deadline.Duration - alert.SweepMargin}, nil
}

func (t Toolbox) startSkip(ctx context.Context, a *alert.Alert) alert.Progress {
	if err := t.Host.SkipStep(ctx, a.JobID, a.Step, a.Works[0].Component); err != nil {
		return writeFailure(err)
	}
	if a.Plan.Target.RunID != "" {
		return t.rerunWorkflow(ctx, a)
	}
	return pending("the step is marked as skipped, and the job has yet to move on")
}

func (t Toolbox) checkSkip(ctx context.Context, s survey.Situation) alert.Progress {
	switch {
	case s.Job == nil:
		return pending("the job could not be read")
	case !s.Job.Skipped(s.Alert.Works[0].Component):
		// The mark comes before any rerun, so without it nothing has happened.
		return resumable("the step is not marked as skipped")
	case s.Alert.Plan.Target.RunID != "":
		return t.checkWorkflow(ctx, s)
	case s.StepPassed():
		return succeeded(fmt.Sprintf("the job has gone on without %s", s.Alert.Component))
	}
	return pending("the step is marked as skipped, and the job has yet to move on")
}

func offerAbort(_ *config.Config, s survey.Situation) (alert.Option, error) {
	if !mayGiveUp(s) || s.Alert.Context.Blame != alert.BlameInput {
		return alert.Option{}, errUnrelated
	}
	return alert.Option{Limit: pickUpTime}, nil
}

func (t Toolbox) startAbort(ctx context.Context, a *alert.Alert) alert.Progress {
	if err := t.Host.AbortJob(ctx, a.JobID, a.Step, "Aborted by SENTINEL ("+a.AlertID+"): the job's input cannot be processed"); err != nil {
		return writeFailure(err)
	}
	return aborted
}

var aborted = succeeded("the job is marked as failed")

func (Toolbox) checkAbort(_ context.Context, s survey.Situation) alert.Progress {
	switch {
	case s.Job == nil:
		return pending("the job could not be read")
	case s.Job.Failed():
		return aborted
	}
	return resumable("the job is not marked as failed")
}

func writeFailure(err error) alert.Progress {
	if errors.Is(err, host.ErrMovedOn) || awserr.Permanent(err) {
		return failed(err.Error())
	}
	return undecided(err)
}
