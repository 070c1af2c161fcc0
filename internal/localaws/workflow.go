package localaws

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"slices"
	"time"

	"github.com/oklog/ulid/v2"
)

// InngestKey is the one bearer key that [Cloud.InngestURL] accepts.
const InngestKey = "signkey-test-0123456789abcdef"

// RunStatus is the status of an Inngest run or step, as the v2 API spells it.
type RunStatus string

// The statuses of a run.
const (
	RunQueued    RunStatus = "QUEUED"
	RunRunning   RunStatus = "RUNNING"
	RunCompleted RunStatus = "COMPLETED"
	RunFailed    RunStatus = "FAILED"
	RunCancelled RunStatus = "CANCELLED"
)

// Event is an Inngest event.
type Event struct {
	ID         string // the internal id; default: a new ULID
	Name       string
	Data       json.RawMessage // default {}
	ReceivedAt time.Time       // default now
}

// Run is a run of an Inngest function.
type Run struct {
	ID         string // default: a new ULID
	AppID      string
	FunctionID string
	EventID    string    // as returned by [Cloud.AddEvent]
	Status     RunStatus // default RunRunning
	QueuedAt   time.Time // default StartedAt, or else EndedAt, or else now
	StartedAt  time.Time // default QueuedAt, once the run is no longer queued
	EndedAt    time.Time // default now, once the run has ended
	Output     json.RawMessage
	Steps      []Step // the children of the trace's root span

	RerunOf  string // set by a rerun: the original run's id
	FromStep string // set by a rerun: the step id that was asked for
}

// Step is a step in a run's trace.
type Step struct {
	ID                 string // default Name
	Name               string
	Status             RunStatus // default RunCompleted
	StartedAt, EndedAt time.Time
}

type inngestState struct {
	events  history[Event]
	runs    history[Run]
	onRerun func(Run)
}

// InngestURL stands for https://api.inngest.com. Its operations are "ListRuns", "GetRun",
// "GetTrace", "ListEventRuns" and "Rerun" under /v2, and "ListEvents" and "GetEvent" under /v1.
func (c *Cloud) InngestURL() string { return c.URL + "/" + inngestPrefix }

// AddEvent adds an event and returns its id. It starts no run.
func (c *Cloud) AddEvent(event Event) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	event.ReceivedAt = cmp.Or(event.ReceivedAt, c.clock.Now())
	event.ID = cmp.Or(event.ID, c.newULID(event.ReceivedAt))
	if event.Data == nil {
		event.Data = json.RawMessage("{}")
	}
	c.inngest.events.add(event)
	return event.ID
}

// AddRun adds a run and returns its id.
func (c *Cloud) AddRun(run Run) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.addRun(run).ID
}

func (c *Cloud) addRun(run Run) Run {
	run.Status = cmp.Or(run.Status, RunRunning)
	run.QueuedAt = cmp.Or(run.QueuedAt, run.StartedAt, run.EndedAt, c.clock.Now())
	run.ID = cmp.Or(run.ID, c.newULID(run.QueuedAt))
	run.stamp(run.QueuedAt, c.clock.Now())
	c.inngest.runs.add(run)
	return run
}

// stamp fills in the times that the run's status implies.
func (r *Run) stamp(started, ended time.Time) {
	if r.Status != RunQueued {
		r.StartedAt = cmp.Or(r.StartedAt, started)
	}
	if r.Status != RunQueued && r.Status != RunRunning {
		r.EndedAt = cmp.Or(r.EndedAt, ended)
	}
}

// SetRunStatus moves a run on, starting or ending it now. It panics on an unknown id.
func (c *Cloud) SetRunStatus(id string, status RunStatus) {
	c.UpdateRun(id, func(run *Run) { run.Status = status })
}

// UpdateRun changes a run, for example to add a step; change must not call the Cloud.
// It panics on an unknown id.
func (c *Cloud) UpdateRun(id string, change func(*Run)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	run := c.run(id)
	if run == nil {
		panic("localaws: no run " + id)
	}
	run.Steps = slices.Clone(run.Steps) // Runs may have handed the old ones out.
	change(run)
	run.stamp(c.clock.Now(), c.clock.Now())
}

// Runs returns every run in the order added, reruns included.
func (c *Cloud) Runs() []Run {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.inngest.runs.list()
}

// OnRerun sets a func that sees each new run made by a rerun before the caller gets the reply.
// The run is RunRunning, with the steps that preceded FromStep, until the test moves it on.
func (c *Cloud) OnRerun(f func(Run)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.inngest.onRerun = f
}

func (c *Cloud) run(id string) *Run {
	if i := slices.IndexFunc(c.inngest.runs, func(r Run) bool { return r.ID == id }); i >= 0 {
		return &c.inngest.runs[i]
	}
	return nil
}

func (c *Cloud) event(id string) (Event, bool) {
	if i := slices.IndexFunc(c.inngest.events, func(e Event) bool { return e.ID == id }); i >= 0 {
		return c.inngest.events[i], true
	}
	return Event{}, false
}

func (c *Cloud) newULID(at time.Time) string {
	var id ulid.ULID
	_ = id.SetTime(ulid.Timestamp(at)) // A time that a ULID cannot hold is left as zero.
	binary.BigEndian.PutUint64(id[8:], c.serial.Add(1))
	return id.String()
}
