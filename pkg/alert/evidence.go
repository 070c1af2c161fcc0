package alert

import (
	"cmp"
	"slices"
	"time"
)

func (o Observation) killsWork() bool {
	return o.JobID != "" && !o.Survived && (o.Source == FromLog || o.Source == FromDestination || o.Source == FromInstance)
}

// workIndex finds the observation's work; an unknown input is taken for the same input.
func (a *Alert) workIndex(o Observation) int {
	digest := o.Evidence.InputDigest
	return slices.IndexFunc(a.Works, func(w Work) bool {
		return w.Component == o.Component && w.InstanceID == o.Evidence.InstanceID && (w.InputDigest == digest || w.InputDigest == "" || digest == "")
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
	a.Works = append(a.Works, Work{Component: o.Component, InputDigest: o.Evidence.InputDigest, InstanceID: o.Evidence.InstanceID})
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
	if metric >= 0 && !slices.Contains(a.Explained, o.Evidence.RequestID) {
		a.Unplaced, a.Explained = slices.Delete(a.Unplaced, metric, metric+1), append(slices.Clip(a.Explained), o.Evidence.RequestID)
	}
	return len(a.Unplaced) < before
}
