package store

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/rrq-factory/sentinel/pkg/alert"
)

// Memory is how long evidence is remembered: longer than a dead letter can wait to be redriven.
const Memory = 15 * 24 * time.Hour

// Claims maps each incident's key to its latest alert.
func (s *Store) Claims() Shelf[alert.Ref] { return NewShelf[alert.Ref](s, "incident", alert.Retention) }

// Incident reads an incident's claim and its latest alert, which is nil if there is none.
func (s *Store) Incident(ctx context.Context, incident string) (Record[alert.Ref], *alert.Alert, error) {
	claim, err := s.Claims().Get(ctx, incident)
	if err != nil {
		return claim, nil, err
	}
	latest, err := s.Get(ctx, claim.Value)
	if errors.Is(err, ErrNotFound) {
		return claim, nil, nil
	}
	return claim, &latest, err
}

const controlsKey = "controls"

func (s *Store) controls() Shelf[alert.Controls] {
	return NewShelf[alert.Controls](s, "operator", Forever)
}

// Controls reads the operator's switches.
func (s *Store) Controls(ctx context.Context) (alert.Controls, error) {
	record, err := s.controls().Get(ctx, controlsKey)
	return record.Value, err
}

// UpdateControls changes the operator's switches, dropping the silences that have expired.
func (s *Store) UpdateControls(ctx context.Context, change func(*alert.Controls) error) (alert.Controls, error) {
	record, err := s.controls().Update(ctx, controlsKey, func(c *alert.Controls) error {
		c.Silences = slices.DeleteFunc(c.Silences, func(each alert.Silence) bool { return !s.clock.Now().Before(each.Until) })
		return change(c)
	})
	return record.Value, err
}

// LoggedFailure is a failed invocation, and when SENTINEL learned of it.
type LoggedFailure struct {
	alert.Sighting
	NotedAt time.Time `json:"notedAt"`
}

func (s *Store) loggedFailures(component string) Shelf[LoggedFailure] {
	return NewShelf[LoggedFailure](s, "logged#"+component, 48*time.Hour)
}

// NoteLoggedFailure records that a failed invocation is known of, so that its metric raises nothing.
func (s *Store) NoteLoggedFailure(ctx context.Context, component string, failure alert.Sighting) error {
	return s.loggedFailures(component).Put(ctx, sortable(failure.At)+"#"+failure.RequestID, LoggedFailure{failure, s.clock.Now().UTC()})
}

// LoggedSince reports whether a failure in a span has been learned of since a time.
func (s *Store) LoggedSince(ctx context.Context, component string, from, until, since time.Time) (bool, error) {
	failures, err := Collect(s.loggedFailures(component).From(ctx, sortable(from)))
	return slices.ContainsFunc(failures, func(each Record[LoggedFailure]) bool {
		return !each.Value.At.After(until) && !each.Value.NotedAt.Before(since)
	}), err
}

// LoggedFailures returns the time of each failed invocation known of in a span, oldest first.
func (s *Store) LoggedFailures(ctx context.Context, component string, from, until time.Time) ([]time.Time, error) {
	var times []time.Time
	counted := map[string]bool{}
	for record, err := range s.loggedFailures(component).From(ctx, sortable(from)) {
		if err != nil {
			return nil, err
		}
		if failure := record.Value; !failure.At.After(until) && !counted[failure.RequestID] {
			times, counted[failure.RequestID] = append(times, failure.At), failure.RequestID != ""
		}
	}
	slices.Reverse(times)
	return times, nil
}

// Victim is a job that a cause has hit.
type Victim struct {
	JobID string    `json:"jobId"`
	Alert alert.Ref `json:"alert"`
}

func (s *Store) victims(component, signature string) Shelf[Victim] {
	return NewShelf[Victim](s, "cause#"+component+"#"+signature, 24*time.Hour)
}

// NoteVictim is the change that files an alert under its cause.
func (s *Store) NoteVictim(a *alert.Alert) Change {
	return s.victims(a.Component, a.Context.Signature).Swap(&Record[Victim]{Key: NewAlertID(s.clock.Now()), Value: Victim{JobID: a.JobID, Alert: a.Ref}})
}

// Victims lists the alerts that a cause has hit since a time, the latest first.
func (s *Store) Victims(ctx context.Context, component, signature string, since time.Time) iter.Seq2[Record[Victim], error] {
	return s.victims(component, signature).From(ctx, firstIDAt(since))
}
