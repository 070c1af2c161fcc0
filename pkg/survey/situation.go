// Package survey owns looking before acting: it reads the world around an
// alert, and judges whether the failure has healed or someone is still on it.
// It changes nothing.
package survey

import (
	"fmt"
	"time"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/elevenlabs"
	"github.com/rrq-factory/sentinel/pkg/host"
	"github.com/rrq-factory/sentinel/pkg/ledger"
)

// Situation is the world around one alert at one moment. A nil part does not exist or does not apply.
type Situation struct {
	Alert *alert.Alert
	Now   time.Time
	// Component is the one whose work failed: for a missing asset, its producer.
	Component config.Component

	Job *host.Job
	// JobUnread tells a job that could not be read from one that has no row.
	JobUnread bool
	Workflow  *Workflow
	// Work is the worker's latest run on the input that failed.
	Work *ledger.Run
	// EachWork is the same for every piece of work that died, where several did.
	EachWork []ledger.Run
	// CallerUnknown says that there is no workflow engine to ask whether the worker will be tried again.
	CallerUnknown bool
	Machine       *Machine
	// AssetPresent is about the object that the alert needs to exist.
	AssetPresent bool
	Quotas       []elevenlabs.Quota

	// Unreadable is why part of the picture is missing.
	Unreadable error
}

// StepPassed reports whether the host's table shows the failed step behind the job.
func (s Situation) StepPassed() bool {
	return s.Job != nil && (s.Job.Complete() || (s.Alert.Step != 0 && s.Job.Passed(s.Alert.Step)))
}

// Healed returns the evidence that the failure is over, if there is any.
func (s Situation) Healed() alert.Healing {
	a := s.Alert
	switch _, asset := a.Asset(); {
	case asset != "" && !s.AssetPresent:
		return alert.Healing{}
	case a.Context.Source == alert.FromAsset:
		return alert.Healing{At: s.Now, Evidence: asset + " is there", Partial: true}
	case a.HandsOff == "" && s.StepPassed() && s.Component.Optional && !a.Context.Survived && s.redone().At.IsZero():
		return alert.Healing{At: s.Now, Evidence: "the job has gone on, with no sign that " + a.Component + "'s work was redone", Without: true}
	case s.Job != nil && s.Job.Complete():
		return alert.Healing{At: s.Now, Evidence: "the job is complete"}
	case a.HandsOff == "" && s.StepPassed():
		return alert.Healing{At: s.Now, Evidence: fmt.Sprintf("the job has passed step %d", a.Step)}
	case s.Workflow != nil && s.Workflow.Run.Completed() && (len(a.Works) == 0 || (s.Job == nil && !s.JobUnread)):
		return alert.Healing{At: s.Workflow.Run.EndedAt, Evidence: "run " + s.Workflow.Run.ID + " has completed"}
	case s.Unreadable != nil:
		// What is left speaks for single pieces of work, which is not enough if a workflow might be waiting.
		return alert.Healing{}
	case s.Workflow != nil && s.Workflow.Run.Failed():
		return alert.Healing{} // no instance's health resumes a run
	case s.Machine != nil && len(a.Works) <= 1:
		return s.machineHealed()
	case s.Workflow == nil:
		return s.redone()
	}
	return alert.Healing{}
}

// Busy says why acting now could collide with someone else, or is empty.
func (s Situation) Busy() string {
	switch {
	case s.Alert.Type == alert.InngestStall:
		return "" // the live run is the failure, and waiting for it is what has been tried
	case s.Unreadable != nil && s.Alert.HandsOff == "":
		return "cannot tell whether it is safe to act: " + s.Unreadable.Error()
	case s.Workflow != nil && s.Workflow.Run.Live():
		return "workflow run " + s.Workflow.Run.ID + " is still live and may retry by itself"
	case s.Workflow != nil && s.Workflow.OtherRunLive:
		return "another run of the workflow is live"
	case s.Workflow != nil && s.Workflow.AtWork != "":
		return s.Workflow.AtWork + " is still at work on the step"
	case s.Machine != nil:
		return s.machineBusy()
	case s.Component.Lambda != nil:
		return s.workerBusy()
	}
	return ""
}
