package inngest

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"
	"time"
)

// Status is where a run stands.
type Status string

// The statuses.
const (
	Queued    Status = "QUEUED"
	Running   Status = "RUNNING"
	Completed Status = "COMPLETED"
	Failed    Status = "FAILED"
	Cancelled Status = "CANCELLED"
)

// Run is one run of a function.
type Run struct {
	ID string
	// Function is spelled as in the configuration, without the app's prefix.
	Function string
	// EventID is the event that started the run. A rerun shares its original's; a cron run has none.
	EventID string
	Status  Status
	// StartedAt and EndedAt are zero until they happen.
	QueuedAt, StartedAt, EndedAt time.Time
	// Message is a failed run's error, unredacted.
	Message string
	// Output is what the function returned, where it was asked for.
	Output json.RawMessage
}

// Live reports whether the run may yet do work. An unknown status counts, so that nothing acts beside it.
func (r Run) Live() bool { return !r.Completed() && !r.Failed() && !r.Cancelled() }

// Failed reports whether the run ended in an error, with its own retries used up.
func (r Run) Failed() bool { return r.Status == Failed }

// Completed reports whether the function returned.
func (r Run) Completed() bool { return r.Status == Completed }

// Cancelled reports whether somebody, or some rule, stopped the run.
func (r Run) Cancelled() bool { return r.Status == Cancelled }

// Reports tells whether a field of the output is a number above zero, true, or a list that is not empty.
func (r Run) Reports(field string) bool {
	value := lookUp(r.Output, field)
	var list []json.RawMessage
	if json.Unmarshal(value, &list) == nil {
		return len(list) > 0
	}
	count, _ := strconv.ParseFloat(scalar(value), 64)
	return count > 0 || string(value) == "true"
}

// compareAge orders runs from old to new. Ids are ULIDs, and so break a tie in time.
func compareAge(a, b Run) int {
	return cmp.Or(a.QueuedAt.Compare(b.QueuedAt), strings.Compare(a.ID, b.ID))
}

// lookUp follows a dotted path through JSON objects; nil if it leads nowhere.
func lookUp(value json.RawMessage, path string) json.RawMessage {
	for name := range strings.SplitSeq(path, ".") {
		var object map[string]json.RawMessage
		if json.Unmarshal(value, &object) != nil {
			return nil
		}
		value = object[name]
	}
	return value
}

// scalar is the text of a JSON string or number, and otherwise "".
func scalar(value json.RawMessage) string {
	var text string
	if json.Unmarshal(value, &text) == nil {
		return strings.TrimSpace(text)
	}
	var number json.Number
	_ = json.Unmarshal(value, &number) // Anything else leaves it empty.
	return number.String()
}

type runJSON struct {
	ID                           string
	Function                     struct{ ID string }
	Status                       Status
	QueuedAt, StartedAt, EndedAt time.Time
	Trigger                      struct {
		EventIDs     []string
		CronSchedule string
	}
	Output json.RawMessage
}

func (c *Client) run(in runJSON) Run {
	run := Run{
		ID: in.ID, Function: in.Function.ID, Status: Status(strings.ToUpper(string(in.Status))),
		QueuedAt: in.QueuedAt, EndedAt: in.EndedAt, Output: in.Output,
	}
	if c.workflows[run.Function] == nil {
		run.Function = strings.TrimPrefix(run.Function, c.cfg.App+"-")
	}
	// The server fills in a zero time and a zero id where a run has none.
	if in.StartedAt.Unix() > 0 && run.Status != Queued {
		run.StartedAt = in.StartedAt
	}
	if events := in.Trigger.EventIDs; len(events) > 0 && strings.Trim(events[0], "0") != "" && in.Trigger.CronSchedule == "" {
		run.EventID = events[0]
	}
	if !run.Live() {
		run.EndedAt = cmp.Or(run.EndedAt, run.StartedAt, run.QueuedAt)
	}
	if run.Failed() {
		// An error is given bare or under "error"; whatever is not an object is wrapped in "data".
		for _, path := range []string{"error.message", "message", "error", "data.message", "data"} {
			run.Message = cmp.Or(run.Message, scalar(lookUp(in.Output, path)))
		}
	}
	return run
}
