package eval

import (
	"cmp"
	"errors"
	"strconv"
	"time"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/elevenlabs"
	"github.com/rrq-factory/sentinel/pkg/fleet"
	"github.com/rrq-factory/sentinel/pkg/heartbeat"
	"github.com/rrq-factory/sentinel/pkg/host"
	"github.com/rrq-factory/sentinel/pkg/inngest"
	"github.com/rrq-factory/sentinel/pkg/ledger"
	"github.com/rrq-factory/sentinel/pkg/survey"
)

// World is what a look around the incident finds. What is left out does not exist.
type World struct {
	// Job is by default running, at the component's step.
	Job struct {
		Status   host.Progress `yaml:"status"`
		Step     int           `yaml:"step"`
		StepDone bool          `yaml:"stepDone"`
	} `yaml:"job"`
	// HandsOff is why the job's owner is in doubt.
	HandsOff string `yaml:"handsOff"`

	Run          inngest.Status `yaml:"run"`
	OtherRunLive bool           `yaml:"otherRunLive"`
	NoRerun      string         `yaml:"noRerun"`

	// Input is a key of [inputs].
	Input            string    `yaml:"input"`
	Instance         *Instance `yaml:"instance"`
	VoicePercentUsed []int64   `yaml:"voicePercentUsed"`
	AssetPresent     bool      `yaml:"assetPresent"`
	Unreadable       string    `yaml:"unreadable"`
}

// Instance is the instance that failed.
type Instance struct {
	State fleet.State `yaml:"state"`
	// Beat, Settings and Successor are keys of [beats], [spotRequests] and [successorBeats].
	Beat      string `yaml:"beat"`
	Settings  string `yaml:"settings"`
	Successor string `yaml:"successor"`
}

var (
	since = failedAt.Add(30 * time.Second)

	// inputs holds the worker's latest run on the input that failed.
	inputs = map[string]*ledger.Run{
		"saved":     {State: ledger.Failed, RequestID: requestID, StartedAt: failedAt.Add(-time.Minute), FinishedAt: failedAt},
		"running":   {State: ledger.Running, RequestID: "retry", StartedAt: since, Deadline: since.Add(time.Hour)},
		"succeeded": {State: ledger.Succeeded, RequestID: "retry", StartedAt: failedAt, FinishedAt: since},
	}
	beats = map[string]*heartbeat.Beat{
		"stale":    {LastSeen: failedAt.Add(-16 * time.Minute)},
		"fresh":    {LastSeen: since},
		"finished": {LastSeen: since, ExitCode: new(0)},
	}
	spotRequests   = map[string]*fleet.Spot{"saved": {}, "persistent": {Persistent: true}}
	successorBeats = map[string]*heartbeat.Beat{"starting": nil, "working": beats["fresh"]}
)

func (w World) job(component config.Component) host.Job {
	job := host.DescribeJob(jobID, cmp.Or(w.Job.Status, host.Running), cmp.Or(w.Job.Step, component.Step), w.Job.StepDone)
	job.UpdatedAt = since
	return job
}

func (w World) place(cfg *config.Config, o alert.Observation) alert.Placement {
	at := alert.Placement{ChannelID: cfg.Operator.Channel, HandsOff: w.HandsOff}
	if o.JobID == "" {
		return at
	}
	component := cfg.Components[o.Component]
	at.Step = cmp.Or(o.Step, component.Step, w.job(component).Pending())
	if w.HandsOff == "" {
		at.ChannelID, at.UserID = "channel", "user"
	}
	return at
}

func (w World) situation(cfg *config.Config, a *alert.Alert) survey.Situation {
	s := survey.Situation{
		Alert: a, Now: lookedAt, Component: cfg.Components[cmp.Or(a.Context.Producer, a.Component)],
		Work: inputs[w.Input], AssetPresent: w.AssetPresent,
	}
	if a.JobID != "" {
		s.Job = new(w.job(s.Component))
	}
	if w.Run != "" {
		s.Workflow = &survey.Workflow{Run: inngest.Run{ID: "run", Status: w.Run}, FromStep: "step", NoRerun: w.NoRerun, OtherRunLive: w.OtherRunLive}
		if !s.Workflow.Run.Live() {
			s.Workflow.Run.EndedAt = since
		}
	}
	if w.Instance != nil {
		s.Machine = w.Instance.machine(a)
	}
	for i, percent := range w.VoicePercentUsed {
		s.Quotas = append(s.Quotas, elevenlabs.Quota{Account: strconv.Itoa(i + 1), Used: 100 * percent, Limit: 10_000})
	}
	if w.Unreadable != "" {
		s.Unreadable = errors.New(w.Unreadable)
	}
	return s
}

func (i Instance) machine(a *alert.Alert) *survey.Machine {
	m := &survey.Machine{Instance: &fleet.Instance{ID: instanceID, State: i.State}, Beat: beats[i.Beat]}
	if spot, saved := spotRequests[i.Settings]; saved {
		m.Blueprint = &fleet.Blueprint{InstanceID: instanceID, Component: a.Component, JobID: a.JobID, Spot: spot}
	}
	if beat, launched := successorBeats[i.Successor]; launched {
		m.Successor, m.SuccessorBeat = &fleet.Instance{ID: "i-0successor", State: fleet.Running}, beat
	}
	return m
}
