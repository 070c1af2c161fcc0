package alert

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// Placement says where an observation belongs, once the host's tables have been asked.
type Placement struct {
	ChannelID string
	UserID    string
	Step      int
	// HandsOff is why the job named in the evidence must be left alone.
	HandsOff string
}

// Incident is the key that all evidence of one failure shares.
func (p Placement) Incident(o Observation) string {
	where := o.Component
	if p.Step != 0 {
		where = fmt.Sprint("step-", p.Step)
	}
	switch {
	case o.JobID == "":
		return ComponentIncident(o.Component, o.Condition)
	case p.HandsOff != "":
		// Doubtful evidence has a key of its own, so that it cannot steer the job's real incident.
		return "lead/" + o.JobID + "/" + where
	default:
		return "job/" + o.JobID + "/" + where
	}
}

// ComponentIncident is the key of an incident that belongs to no job.
func ComponentIncident(component, condition string) string {
	return "component/" + component + "/" + condition
}

// SharedCondition is the condition of the alert that speaks for many jobs failing alike.
func SharedCondition(signature string) string { return "shared:" + signature }

// MayShareCause reports whether the alert counts towards, and is held back by, a cause that hits many jobs.
func (a *Alert) MayShareCause() bool {
	return a.JobID != "" && a.HandsOff == "" && !a.Context.Survived && a.Context.Signature != ""
}

// New opens an alert. Previous is the incident's last alert, if it had one.
func New(id string, o Observation, at Placement, previous *Alert, now time.Time, policy Policy) Alert {
	a := Alert{
		Ref: Ref{ChannelID: at.ChannelID, AlertID: id}, UserID: at.UserID, JobID: o.JobID,
		Incident: at.Incident(o), Step: at.Step, HandsOff: at.HandsOff,
		Status: Open, Phase: Assessing, CreatedAt: now, IngestedAt: o.ObservedAt,
		Deadline: now.Add(policy.Deadline), DueAt: now, LastSeenAt: o.OccurredAt, Occurrences: 1,
	}
	a.takeCause(o)
	a.addWork(o)
	if o.Unplaced {
		a.Unplaced = []Sighting{sightingOf(o)}
	}
	a.note(now, fmt.Sprintf("Opened: %s in %s (source: %s)", o.Type, o.Component, o.Source))
	if previous != nil && previous.Resolved && o.OccurredAt.Sub(previous.ResolvedAt) < policy.QuietSpell {
		a.Returns = previous.Returns + 1
		a.note(now, "The failure is back soon after "+previous.AlertID+" was resolved")
	}
	return a
}

// Relation is what new evidence is to its incident's latest alert.
type Relation int

// The relations.
const (
	Joins Relation = iota
	Late           // it describes what has since recovered
	Fresh          // it is a new failure
)

// Relate classifies new evidence of the same incident.
func (a *Alert) Relate(o Observation, policy Policy) Relation {
	if !a.Resolved {
		if a.Phase == Watching && o.OccurredAt.Sub(a.LastSeenAt) > policy.QuietSpell && !o.OccurredAt.Before(a.AckedUntil) && !o.isSymptom() {
			return Fresh
		}
		return Joins
	}
	at := o.OccurredAt
	if o.Source == FromAsset {
		at = o.ObservedAt // an object that is missing now is missing, whenever it should have come
	}
	// One worker's success says nothing of other work that died in the same step.
	uncovered := a.Resolution == Recovered && !a.Plan.coversStep() && o.killsWork() && !a.hasWork(o)
	if at.After(a.RecoveredAt) || uncovered {
		return Fresh
	}
	return Late
}

// isSymptom reports whether the evidence shows only that a job is not moving,
// which is no news while an alert about that very step is open.
func (o Observation) isSymptom() bool {
	return o.JobID != "" && (o.Type == InngestStall || o.Source == FromAsset)
}

// Join adds evidence to an open alert, and reports whether that calls for a new look at it.
func (a *Alert) Join(o Observation, now time.Time, policy Policy) (news bool) {
	if o.HighAfter > 0 && o.OccurredAt.Sub(a.Context.OccurredAt) >= o.HighAfter {
		o.Severity = High
	}
	sameRun := o.Evidence.RequestID != "" && o.Evidence.RequestID == a.Context.RequestID
	if !sameRun {
		a.Occurrences++
	}
	if o.OccurredAt.After(a.LastSeenAt) {
		a.LastSeenAt = o.OccurredAt
		a.Context.Latest = o.Evidence.Latest
	}
	if o.Evidence.Key != "" {
		a.Context.Bucket, a.Context.Key, a.Context.Producer = o.Evidence.Bucket, o.Evidence.Key, o.Evidence.Producer
	}
	placed, otherWork := a.place(o), a.addWork(o)
	order := cmp.Compare(weight(o.Severity, o.Type, o.Source, o.Survived), weight(a.Severity, a.Type, a.Context.Source, a.Context.Survived))
	if order > 0 || (order == 0 && sameRun && o.Source == FromLog) {
		a.takeCause(o)
	}
	if order > 0 || otherWork {
		a.note(now, fmt.Sprintf("Joined by %s %s in %s (source: %s)", o.Severity, o.Type, o.Component, o.Source))
		a.reconsider(now, policy, order > 0)
	}
	return placed || otherWork || order > 0
}

// reconsider lets graver news move an alert that had already been given up on.
func (a *Alert) reconsider(now time.Time, policy Policy, graver bool) {
	switch {
	case a.Phase != Notifying && a.Phase != Watching:
	case graver && !a.Acted():
		a.reopen(now, policy)
	default:
		a.Resolution = ""
		a.escalate(now)
		a.DueAt = now
	}
}

// weight orders causes: the gravest first, and then the closest to the fault.
func weight(severity Severity, kind Type, source Source, survived bool) int {
	closeness := 5
	switch {
	case survived:
		closeness = 0
	case kind == InngestStall:
		closeness = 1
	case source == FromWorkflow:
		closeness = 2
	case source == FromMetric:
		closeness = 3
	case source == FromAsset:
		closeness = 4
	}
	if severity == High {
		return 10 + closeness
	}
	return closeness
}

func (a *Alert) takeCause(o Observation) {
	if o.Evidence.Key == "" {
		// A missing asset must turn up before the alert resolves, whatever else explains it.
		o.Evidence.Bucket, o.Evidence.Key, o.Evidence.Producer = a.Context.Bucket, a.Context.Key, a.Context.Producer
	}
	a.Component, a.Type, a.Severity, a.Message = o.Component, o.Type, o.Severity, o.Message
	a.Context = Context{
		ObservationID: o.ID, Source: o.Source, Condition: o.Condition, OccurredAt: o.OccurredAt,
		Diagnosis: o.Diagnosis, Evidence: o.Evidence,
	}
}

func (o Observation) killsWork() bool {
	return o.JobID != "" && !o.Survived && (o.Source == FromLog || o.Source == FromDestination || o.Source == FromInstance)
}

// workIndex finds the observation's work; an unknown input is taken for the same input.
func (a *Alert) workIndex(o Observation) int {
	digest := o.Evidence.InputDigest
	return slices.IndexFunc(a.Works, func(w Work) bool {
		return w.Component == o.Component && (w.InputDigest == digest || w.InputDigest == "" || digest == "")
	})
}

func (a *Alert) hasWork(o Observation) bool { return a.workIndex(o) >= 0 }

const (
	maxWorks    = 10
	maxUnplaced = 50
)

// addWork reports whether the observation is of work that the incident did not know had died.
func (a *Alert) addWork(o Observation) bool {
	if !o.killsWork() {
		return false
	}
	a.Works = slices.Clone(a.Works)
	if i := a.workIndex(o); i >= 0 {
		a.Works[i].InputDigest = cmp.Or(a.Works[i].InputDigest, o.Evidence.InputDigest)
		return false
	}
	if len(a.Works) == maxWorks {
		return false
	}
	a.Works = append(a.Works, Work{Component: o.Component, InputDigest: o.Evidence.InputDigest})
	return true
}

func sightingOf(o Observation) Sighting {
	return Sighting{RequestID: o.Evidence.RequestID, At: o.OccurredAt}
}

// place reports whether the alert has stopped waiting for a job to turn up.
func (a *Alert) place(o Observation) bool {
	switch {
	case len(a.Unplaced) == 0:
		return false
	case !o.Unplaced || len(a.Unplaced) == maxUnplaced:
		a.Unplaced = nil
		return true
	}
	a.Unplaced = append(slices.Clip(a.Unplaced), sightingOf(o))
	return false
}

// Withdraw takes back the unplaced evidence that a job's failure explains: its
// own invocation's, and one metric error stamped up to span before it. It
// reports whether it took any; an alert left with none has no reason to exist.
func (a *Alert) Withdraw(o Observation, span time.Duration) bool {
	before := len(a.Unplaced)
	a.Unplaced = slices.DeleteFunc(slices.Clone(a.Unplaced), func(s Sighting) bool {
		return s.RequestID != "" && s.RequestID == o.Evidence.RequestID
	})
	metric := slices.IndexFunc(a.Unplaced, func(s Sighting) bool {
		return s.RequestID == "" && !o.Survived && !o.OccurredAt.Before(s.At) && o.OccurredAt.Sub(s.At) <= span
	})
	if metric >= 0 {
		a.Unplaced = slices.Delete(a.Unplaced, metric, metric+1)
	}
	return len(a.Unplaced) < before
}

// Clear resolves the alert on a check's evidence that its condition has ended, and reports whether it did.
func (a *Alert) Clear(o Observation, now time.Time, policy Policy) bool {
	if a.Resolved || a.Phase == Acting || !a.believes(Healing{At: o.OccurredAt}, now, policy) {
		return false
	}
	a.heal(Healing{At: o.OccurredAt, Evidence: o.Message}, now)
	return true
}
