package remedy

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/inngest"
	"github.com/rrq-factory/sentinel/pkg/survey"
)

func throughWorkflow(cfg *config.Config, s survey.Situation) (alert.Option, error) {
	run := s.Workflow.Run
	switch {
	case !run.Failed():
		return alert.Option{}, fmt.Errorf("workflow run %s was ended on purpose, and is not restarted", run.ID)
	case !s.Component.Allows(alert.RerunWorkflow):
		return alert.Option{}, errors.New("the job's workflow has ended, and the configuration does not allow RERUN_WORKFLOW here")
	case endedOnPurpose(s):
		return alert.Option{}, errJobFailed
	case s.Alert.JobID == "" && s.Component.Workflow.JobField != "":
		return alert.Option{}, errors.New("the run's job is unknown, so nothing shows that a rerun is safe")
	case s.Workflow.NoRerun != "":
		return alert.Option{}, errors.New(s.Workflow.NoRerun)
	}
	for _, component := range cfg.Sorted() {
		if component.UnsafeToRepeat && s.Alert.JobID != "" && !certainlyBefore(s, component) {
			return alert.Option{}, fmt.Errorf("the job may have reached %s, which is unsafe to repeat", component.Name)
		}
	}
	option := alert.Option{Target: alert.Target{RunID: run.ID, StepID: s.Workflow.FromStep}, Limit: stepTime(cfg, s.Alert.Step) + pickUpTime}
	if s.Machine != nil && s.Machine.Running() {
		// The rerun launches an instance of its own, so the old one has to go first.
		if s.Machine.Beat == nil {
			return alert.Option{}, errNeverSpoke
		}
		option.Target.InstanceID = s.Machine.Instance.ID
	}
	return option, nil
}

// endedOnPurpose is false of a job that was marked as its run ended, which merely reports that. At any other time, somebody decided it.
func endedOnPurpose(s survey.Situation) bool {
	return s.Job != nil && s.Job.Failed() && (s.Workflow == nil || s.Job.UpdatedAt.Sub(s.Workflow.Run.EndedAt).Abs() > time.Minute)
}

func certainlyBefore(s survey.Situation, component config.Component) bool {
	return s.Job != nil && s.Job.Step != 0 && s.Job.Pending() < component.Step
}

// stepTime is the longest that a step may rightly take.
func stepTime(cfg *config.Config, step int) time.Duration {
	longest := 20 * time.Minute
	for _, component := range cfg.Components {
		switch {
		case component.Step != step || step == 0:
		case component.Lambda != nil:
			longest = max(longest, component.Lambda.Timeout.Duration)
		case component.EC2 != nil:
			longest = max(longest, component.EC2.MaxRun.Duration)
		}
	}
	return longest
}

func (t Toolbox) rerunWorkflow(ctx context.Context, a *alert.Alert) alert.Progress {
	target := a.Plan.Target
	if target.InstanceID != "" {
		if gone, err := t.retire(ctx, target.InstanceID); err != nil {
			return failed(err.Error())
		} else if !gone {
			// This receipt is the proof that the first start sent no rerun.
			return withReceipt(pending("instance "+target.InstanceID+" is shutting down"), target.InstanceID)
		}
	}
	runID, err := t.Inngest.Rerun(ctx, target.RunID, target.StepID)
	if errors.Is(err, inngest.ErrRefused) {
		return failed(err.Error())
	} else if err != nil {
		return undecided(err)
	}
	return withReceipt(pending("rerun "+runID+" is under way"), runID)
}

// checkWorkflow never asks again for a rerun that may have been sent: Inngest takes no idempotency key, and its listings lag.
func (t Toolbox) checkWorkflow(ctx context.Context, s survey.Situation) alert.Progress {
	a := s.Alert
	if old := a.Plan.Target.InstanceID; old != "" && a.Attempt.Receipt == old && a.Attempt.Starts == 1 {
		if s.Machine == nil || s.Machine.Running() {
			return pending("instance " + old + " is shutting down")
		}
		return resumable("the old instance has gone")
	}
	run, found, err := t.findRerun(ctx, a)
	switch {
	case err != nil:
		return undecided(err)
	case !found && t.Clock.Since(a.Attempt.IntentAt) > pickUpTime*time.Duration(a.Attempt.Starts):
		return alert.Progress{Outcome: alert.Unknown, Detail: "no rerun has appeared, and asking again could start two"}
	case !found:
		return pending("no rerun has appeared yet")
	}
	// The job is read after the run, so that a run seen to have ended has had its say.
	job, tracked, err := t.Host.Job(ctx, a.JobID)
	tracked = tracked && a.Step != 0
	var progress alert.Progress
	switch {
	case err != nil:
		progress = undecided(err)
	case tracked && job.Passed(a.Step):
		progress = succeeded(fmt.Sprintf("the job has passed step %d", a.Step))
	case run.Live():
		progress = pending("rerun " + run.ID + " is under way")
	case run.Completed() && !tracked:
		progress = succeeded("rerun " + run.ID + " has completed")
	case run.Failed():
		progress = failed("rerun " + run.ID + " failed: " + run.Message)
	default:
		progress = failed("rerun " + run.ID + " ended before the job passed the step")
	}
	return withReceipt(progress, run.ID)
}

func (t Toolbox) findRerun(ctx context.Context, a *alert.Alert) (inngest.Run, bool, error) {
	if a.Attempt.Receipt == "" || a.Attempt.Receipt == a.Plan.Target.InstanceID {
		return t.Inngest.RerunOf(ctx, a.Plan.Target.RunID, a.Attempt.IntentAt.Add(-time.Minute))
	}
	run, err := t.Inngest.Run(ctx, a.Attempt.Receipt)
	return run, err == nil, err
}
