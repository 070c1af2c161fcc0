package intake

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/store"
)

// raiseSharedCause opens, or keeps alive, the one alert that speaks for many jobs failing alike.
func (in Intake) raiseSharedCause(ctx context.Context, victim *alert.Alert) error {
	now := in.Clock.Now().UTC()
	failing, err := in.stillFailing(ctx, victim, now)
	if err != nil || len(failing) < in.Config.Limits.SharedCauseJobs {
		return err
	}
	first := slices.MinFunc(failing, func(a, b alert.Alert) int { return a.Deadline.Compare(b.Deadline) })
	cause := alert.Observation{
		ID: fmt.Sprint("shared/", victim.AlertID, "/", victim.Version), Source: alert.FromSentinel, Condition: alert.SharedCondition(victim.Context.Signature),
		Component: victim.Component, Type: victim.Type, Severity: victim.Severity, Diagnosis: victim.Context.Diagnosis,
		Message:  alert.Clip(fmt.Sprintf("%d or more jobs are failing alike, so their recoveries are held back: %s", len(failing), victim.Message), alert.MaxMessage),
		Evidence: alert.Evidence{Latest: victim.Ref}, OccurredAt: now, ObservedAt: now,
		TellBy: first.Deadline.Add(-alert.PollInterval), // its page must be out before any victim would text
	}
	return store.Retry(ctx, func() error {
		_, err := in.file(ctx, evidence{Observation: cause})
		return err
	})
}

// stillFailing returns unresolved alerts of distinct jobs that lately failed as this one did, as many as make a shared cause.
func (in Intake) stillFailing(ctx context.Context, like *alert.Alert, now time.Time) ([]alert.Alert, error) {
	limits := in.Config.Limits
	var recent []store.Victim
	for record, err := range in.Store.Victims(ctx, like.Component, like.Context.Signature, now.Add(-limits.SharedCauseWindow.Duration)) {
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(recent, func(each store.Victim) bool { return each.JobID == record.Value.JobID }) {
			recent = append(recent, record.Value)
		}
		if len(recent) == 2*limits.SharedCauseJobs {
			break // if most of the latest have recovered, the cause is not holding them down
		}
	}
	var failing []alert.Alert
	for i, victim := range recent {
		if len(failing) == limits.SharedCauseJobs || len(failing)+len(recent)-i < limits.SharedCauseJobs {
			break
		}
		a, err := in.Store.Get(ctx, victim.Alert)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return nil, err
		}
		if err == nil && !a.Resolved {
			failing = append(failing, a)
		}
	}
	return failing, nil
}
