package alert

import (
	"cmp"
	"fmt"
	"time"
)

// Placement says where an observation belongs, once the host's tables have been asked.
type Placement struct {
	ChannelID string
	UserID    string
	Step      int
	// OneWorkflow says that a workflow runs the job's parts, so that where no step is known they fail as one.
	OneWorkflow bool
	// HandsOff is why the job named in the evidence must be left alone.
	HandsOff string
}

// Incident is the key that all evidence of one failure shares.
func (p Placement) Incident(o Observation) string {
	where := o.Component
	if p.Step != 0 || p.OneWorkflow {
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

// IsSharedCause reports whether the alert speaks for many jobs failing alike.
func (a *Alert) IsSharedCause() bool { return a.Context.Latest != Ref{} }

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
	if !o.TellBy.IsZero() && o.TellBy.Before(a.Deadline) {
		a.Deadline = o.TellBy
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
	switch {
	case !a.Resolved && a.returnsAfterQuiet(o, policy):
		return Fresh
	case !a.Resolved:
		return Joins
	case a.Resolution == ByOperator && o.isSymptom():
		return Late // the operator knows that the job is not moving
	}
	at := o.OccurredAt
	if o.Source == FromAsset {
		at = o.ObservedAt // an object that is missing now is missing, whenever it should have come
	}
	// One worker's success says nothing of other work that died in the same step, or of a dead workflow.
	uncovered := a.Partial && (o.Source == FromWorkflow || o.killsWork() && !a.hasWork(o))
	if at.After(a.RecoveredAt) || uncovered {
		return Fresh
	}
	return Late
}

// returnsAfterQuiet is false while the alert may still act, or its attempt may still be running:
// a second alert would bring a second attempt.
func (a *Alert) returnsAfterQuiet(o Observation, policy Policy) bool {
	settled := a.Phase == Watching && !a.Deferred && !o.OccurredAt.Before(a.AckedUntil)
	quiet := min(o.OccurredAt.Sub(a.LastSeenAt), o.OccurredAt.Sub(a.Attempt.FinishedAt))
	if a.Attempt.Outcome == Unknown && quiet <= maxDeferral {
		return false
	}
	return settled && quiet > policy.QuietSpell && !o.isSymptom()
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
	if o.OccurredAt.After(a.LastSeenAt) && !o.isSymptom() {
		a.LastSeenAt = o.OccurredAt
		a.Context.Latest = o.Evidence.Latest
	}
	if o.Evidence.Key != "" {
		a.Context.Bucket, a.Context.Key, a.Context.Producer = o.Evidence.Bucket, o.Evidence.Key, o.Evidence.Producer
	}
	placed, otherWork := a.place(o), a.addWork(o)
	order := cmp.Compare(weight(o.Severity, o.Type, o.Source, o.Survived), weight(a.Severity, a.Type, a.Context.Source, a.Context.Survived))
	if o.Severity == High && a.Severity != High {
		a.AckedUntil = time.Time{} // what was acknowledged was milder
	}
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
		a.Resolution = ""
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

// Clear takes a check's evidence that the alert's condition has ended, and reports whether that changed the alert.
func (a *Alert) Clear(o Observation, now time.Time, policy Policy) bool {
	switch evidence := (Healing{At: o.OccurredAt, Evidence: o.Message}); {
	case a.Resolved || a.Phase == Acting || o.OccurredAt.Before(a.LastSeenAt):
		return false
	case a.believes(evidence, now, policy):
		a.heal(evidence, now)
	default:
		// A flapping alert stays open, but its condition has not stood all this while.
		a.Context.OccurredAt = now
	}
	return true
}
