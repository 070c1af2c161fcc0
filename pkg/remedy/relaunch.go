package remedy

import (
	"context"
	"errors"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/fleet"
	"github.com/rrq-factory/sentinel/pkg/store"
	"github.com/rrq-factory/sentinel/pkg/survey"
)

var errNeverSpoke = errors.New("the instance has never sent a heartbeat and may be working, so it is not terminated")

func offerRelaunch(_ *config.Config, s survey.Situation) (alert.Option, error) {
	if s.Machine == nil || awaitedByWorkflow(s) {
		return alert.Option{}, errUnrelated
	}
	blueprint := s.Machine.Blueprint
	switch {
	case s.Job != nil && s.Job.Failed():
		return alert.Option{}, errJobFailed
	case len(s.Alert.Works) > 1:
		return alert.Option{}, errors.New("several pieces of work failed in this step, and one relaunch cannot mend them all")
	case s.Machine.Successor != nil:
		return alert.Option{}, errors.New("a later instance has run this job, and may have done the work")
	case blueprint == nil:
		return alert.Option{}, errors.New("the instance ended before its settings could be captured")
	case blueprint.JobID != s.Alert.JobID || blueprint.Component != s.Alert.Component:
		return alert.Option{}, errors.New("the instance is not tagged as this job's")
	case s.Machine.Persistent():
		return alert.Option{}, errors.New("the instance's Spot request is persistent, so EC2 replaces it by itself")
	case s.Machine.Running() && s.Machine.Beat == nil:
		return alert.Option{}, errNeverSpoke
	}
	// Without the agent no heartbeat will come, and only the job's moving on can verify the replacement.
	limit := s.Component.EC2.MaxRun
	if s.Component.EC2.Agent {
		limit = s.Component.EC2.Silence
	}
	return alert.Option{Target: alert.Target{InstanceID: blueprint.InstanceID}, Limit: limit.Duration + 2*pickUpTime}, nil
}

// startRelaunch is safe to repeat: termination is idempotent, and the attempt's id is the client token.
func (t Toolbox) startRelaunch(ctx context.Context, a *alert.Alert) alert.Progress {
	old := a.Plan.Target.InstanceID
	blueprint, found, err := t.Fleet.Blueprint(ctx, old)
	if err != nil {
		return undecided(err)
	} else if !found {
		return failed("the instance's saved settings have expired")
	}
	if refusal, err := t.takeRelaunch(ctx, a); err != nil {
		return undecided(err)
	} else if refusal != "" {
		return failed(refusal)
	}
	if gone, err := t.retire(ctx, old); err != nil {
		return refusedOrUndecided(err)
	} else if !gone {
		return pending("instance " + old + " is shutting down")
	}
	replacement, err := t.Fleet.Launch(ctx, blueprint, a.Attempt.ID)
	if err != nil {
		return refusedOrUndecided(err)
	}
	return withReceipt(pending("instance "+replacement+" has yet to show that it is working"), replacement)
}

func refusedOrUndecided(err error) alert.Progress {
	if errors.Is(err, fleet.ErrRefused) {
		return failed(err.Error())
	}
	return undecided(err)
}

// takeRelaunch comes before the termination, so that a spent budget leaves the old instance as it was.
func (t Toolbox) takeRelaunch(ctx context.Context, a *alert.Alert) (refusal string, err error) {
	limits := t.Config.Limits
	ofJob := store.Budget{Name: "relaunches#job#" + a.JobID, Slots: limits.RelaunchesPerJob}
	if granted, err := t.Store.Take(ctx, ofJob, a.Attempt.ID); !granted {
		return "the job has used up its relaunches", err
	}
	if granted, err := t.Store.Take(ctx, store.DailyRelaunches(limits.RelaunchesPerDay), a.Attempt.ID); !granted {
		return "today's relaunches are used up", err
	}
	return "", nil
}

// retire terminates an instance that still runs, and reports whether it is gone.
func (t Toolbox) retire(ctx context.Context, id string) (bool, error) {
	instance, known, err := t.Fleet.Instance(ctx, id)
	if err == nil && known && instance.Alive() {
		if err = t.Fleet.Terminate(ctx, id); err == nil {
			instance, known, err = t.Fleet.Instance(ctx, id)
		}
	}
	return !known || instance.Gone(), err
}

func (t Toolbox) checkRelaunch(ctx context.Context, s survey.Situation) alert.Progress {
	a := s.Alert
	replacement, launched, err := t.Fleet.Launched(ctx, a.Attempt.ID)
	switch {
	case err != nil:
		return undecided(err)
	case !launched && a.Attempt.Receipt != "":
		return pending("instance " + a.Attempt.Receipt + " is not listed yet")
	case !launched && s.Machine != nil && s.Machine.Running() && s.Machine.Instance.Ending():
		return pending("instance " + a.Plan.Target.InstanceID + " is shutting down")
	case !launched:
		return resumable("no replacement has been launched")
	}
	beat, beating, err := t.Heartbeats.Get(ctx, replacement.ID)
	var progress alert.Progress
	switch {
	case err != nil:
		progress = undecided(err)
	case s.StepPassed():
		progress = succeeded("the job has moved on with instance " + replacement.ID)
	case beating && survey.Working(replacement, beat):
		progress = succeeded("instance " + replacement.ID + " has sent a heartbeat")
	case beating || (replacement.Gone() && (replacement.Lost() || t.expectsHeartbeat(replacement))):
		progress = failed("the replacement, " + replacement.ID + ", has died too")
	default:
		progress = pending("instance " + replacement.ID + " has yet to show that it is working")
	}
	return withReceipt(progress, replacement.ID)
}

// expectsHeartbeat goes by the instance's own component, since a graver cause may have given the alert another.
func (t Toolbox) expectsHeartbeat(instance fleet.Instance) bool {
	declared := t.Config.Components[instance.Component].EC2
	return declared != nil && declared.Agent
}
