// Package survey owns looking before acting: it reads the world around an
// alert, and judges whether the failure has healed or someone is still on it.
// It changes nothing.
package survey

import (
	"cmp"
	"fmt"
	"time"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/elevenlabs"
	"github.com/rrq-factory/sentinel/pkg/fleet"
	"github.com/rrq-factory/sentinel/pkg/heartbeat"
	"github.com/rrq-factory/sentinel/pkg/host"
	"github.com/rrq-factory/sentinel/pkg/inngest"
	"github.com/rrq-factory/sentinel/pkg/ledger"
)

// Situation is the world around one alert at one moment. A nil part does not exist or does not apply.
type Situation struct {
	Alert *alert.Alert
	Now   time.Time
	// Component is the one whose work failed: for a missing asset, its producer.
	Component config.Component

	Job      *host.Job
	Workflow *Workflow
	// Work is the worker's latest run on the input that failed.
	Work    *ledger.Run
	Machine *Machine
	// AssetPresent is about the asset that the alert says is missing.
	AssetPresent bool
	Quotas       []elevenlabs.Quota

	// Unreadable is why part of the picture is missing.
	Unreadable error
}

// Workflow is the run that owns the failed work.
type Workflow struct {
	Run inngest.Run
	// FromStep is where a rerun would start.
	FromStep string
	// NoRerun is why a rerun could repeat something that must not be repeated.
	NoRerun string
	// OtherRunLive is set when a workflow without jobs has started again by itself.
	OtherRunLive bool
}

// Machine is the instance that failed, and what has come after it.
type Machine struct {
	// Instance is nil once EC2 has forgotten it.
	Instance  *fleet.Instance
	Beat      *heartbeat.Beat
	Blueprint *fleet.Blueprint
	// Successor is a newer instance of the same job, and SuccessorBeat its heartbeat.
	Successor     *fleet.Instance
	SuccessorBeat *heartbeat.Beat
}

// Running reports whether the failed instance may still be at work.
func (m *Machine) Running() bool { return m.Instance != nil && !m.Instance.Gone() }

// Persistent reports whether EC2 replaces the instance by itself once it has ended.
func (m *Machine) Persistent() bool {
	return m.Blueprint != nil && m.Blueprint.Spot != nil && m.Blueprint.Spot.Persistent
}

// StepPassed reports whether the host's table shows the failed step behind the job.
func (s Situation) StepPassed() bool {
	return s.Job != nil && (s.Job.Complete() || (s.Alert.Step != 0 && s.Job.Passed(s.Alert.Step)))
}

// Healed returns the evidence that the failure is over, if there is any.
func (s Situation) Healed() alert.Healing {
	a := s.Alert
	switch {
	case a.Context.Key != "" && !s.AssetPresent:
		return alert.Healing{}
	case a.Context.Source == alert.FromAsset:
		return alert.Healing{At: s.Now, Evidence: a.Context.Key + " is there"}
	case s.Job != nil && s.Job.Complete():
		return alert.Healing{At: s.Now, Evidence: "the job is complete"}
	case a.HandsOff != "":
		return alert.Healing{}
	case s.StepPassed():
		return alert.Healing{At: s.Now, Evidence: fmt.Sprintf("the job has passed step %d", a.Step)}
	case s.Workflow != nil && s.Workflow.Run.Completed() && (len(a.Works) == 0 || s.Job == nil):
		return alert.Healing{At: s.Workflow.Run.EndedAt, Evidence: "run " + s.Workflow.Run.ID + " has completed"}
	case s.Unreadable != nil || len(a.Works) > 1:
		// What is left speaks for one piece of work, and only where no workflow is known to wait for it.
		return alert.Healing{}
	case s.Machine != nil:
		return s.Machine.healed(a)
	case s.Workflow == nil && s.Work != nil && s.Work.State == ledger.Succeeded:
		// A worker's clock can trail its own last log line by a moment.
		return alert.Healing{At: s.Work.FinishedAt.Add(time.Second), Evidence: "request " + s.Work.RequestID + " succeeded on the same input"}
	}
	return alert.Healing{}
}

func (m *Machine) healed(a *alert.Alert) alert.Healing {
	switch {
	case m.Beat != nil && m.Beat.Succeeded():
		return alert.Healing{At: m.Beat.LastSeen, Evidence: "the instance finished its work"}
	case m.SuccessorBeat != nil && (m.SuccessorBeat.Succeeded() || (m.Successor.Alive() && !m.SuccessorBeat.SignedOff())):
		return alert.Healing{At: m.SuccessorBeat.LastSeen, Evidence: "instance " + m.Successor.ID + " has taken the job over"}
	case a.Type == alert.EC2NoHeartbeat && m.Running() && m.Beat != nil && !m.Beat.SignedOff() && m.Beat.LastSeen.After(a.LastSeenAt):
		return alert.Healing{At: m.Beat.LastSeen, Evidence: "the instance's heartbeat is back"}
	}
	return alert.Healing{}
}

// asyncRetryGap outlasts the longest pause between Lambda's own retries, two minutes.
const asyncRetryGap = 3 * time.Minute

// Busy says why acting now could collide with someone else, or is empty.
func (s Situation) Busy() string {
	switch {
	case s.Alert.Type == alert.InngestStall:
		return "" // the live run is the failure, and waiting for it is what has been tried
	case s.Unreadable != nil:
		return "cannot tell whether it is safe to act: " + s.Unreadable.Error()
	case s.Workflow != nil && s.Workflow.Run.Live():
		return "workflow run " + s.Workflow.Run.ID + " is still live and may retry by itself"
	case s.Workflow != nil && s.Workflow.OtherRunLive:
		return "another run of the workflow is live"
	case s.Machine != nil && s.Machine.Successor != nil && s.Machine.Successor.Alive():
		return "instance " + s.Machine.Successor.ID + " is starting on the same job"
	case s.Machine != nil && s.Machine.Running() && s.Machine.Beat == nil && s.Alert.Type == alert.EC2SpotTermination:
		return "EC2 has yet to take the instance back"
	case s.Machine != nil && s.Machine.Persistent() && s.Alert.Type == alert.EC2SpotTermination:
		return "the Spot request is persistent, so EC2 may replace the instance by itself"
	case s.Component.Lambda != nil:
		return s.workerBusy()
	}
	return ""
}

func (s Situation) workerBusy() string {
	async, lastFailure := s.Component.Lambda.Async, s.Alert.LastSeenAt
	if work := s.Work; work != nil {
		// A run that timed out or was killed never signs off. Lambda's own retries reuse its id, and start after it.
		theOneThatDied := work.RequestID == s.Alert.Context.RequestID && !work.StartedAt.After(lastFailure)
		if work.Live(s.Now) && !theOneThatDied {
			return "request " + work.RequestID + " is running on the same input"
		}
		if ended := cmp.Or(work.FinishedAt, work.Deadline); !theOneThatDied && ended.After(lastFailure) {
			lastFailure = ended
		}
	}
	if async && s.Alert.JobID != "" && s.Alert.Context.Source != alert.FromDestination && s.Now.Sub(lastFailure) < asyncRetryGap {
		return "Lambda may still retry the invocation by itself"
	}
	return ""
}
