package intake

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/queue"
	"github.com/rrq-factory/sentinel/pkg/store"
	"github.com/rrq-factory/sentinel/pkg/telemetry"
)

// file makes one try at recording an observation. The mark that it was seen, the incident's claim
// and the alert are one transaction, so a crash or a rival leaves either all of them or none.
func (in Intake) file(ctx context.Context, o alert.Observation, guard func() store.Change) (store.Counter, error) {
	seen := store.NewShelf[string](in.Store, "observation", store.Memory)
	mark, err := seen.Get(ctx, o.ID)
	switch {
	case err != nil:
		return "", err
	case mark.Found && mark.Value != o.Intent():
		return "", queue.Reject(queue.Conflict, errors.New("its id was used before for another component, job or target"))
	case mark.Found:
		return store.Duplicate, nil
	}

	if o.Source == alert.FromMetric && o.Unplaced {
		// The log may have overtaken the metric since the check compared the two.
		if explained, err := in.Store.LoggedSince(ctx, o.Component, o.OccurredAt, o.OccurredAt.Add(in.errorSpan(o)), o.ObservedAt); explained || err != nil {
			return store.Superseded, err
		}
	}

	var (
		at     alert.Placement
		active bool
		reads  errgroup.Group
	)
	reads.Go(func() (err error) { at, active, err = in.place(ctx, o); return err })
	reads.Go(func() error { return in.noteLogged(ctx, o) })
	reads.Go(func() error { return in.withdrawExplained(ctx, o) })
	if err := reads.Wait(); err != nil || !active {
		return store.Dropped, err
	}
	claim, latest, err := in.Store.Incident(ctx, at.Incident(o))
	if err != nil {
		return "", err
	}

	now, policy, relation := in.Clock.Now().UTC(), in.Config.Policy(), alert.Fresh
	if latest != nil && latest.ChannelID == at.ChannelID {
		relation = latest.Relate(o, policy)
	}
	var (
		before, after alert.Alert
		changes       []store.Change
		news          = true
	)
	switch relation {
	case alert.Late:
		return store.Superseded, nil
	case alert.Joins:
		before, after = *latest, *latest
		news = after.Join(o, now, policy)
	case alert.Fresh:
		after = alert.New(store.NewAlertID(now), o, at, latest, now, policy)
		after.TraceParent = telemetry.TraceParent(ctx)
		if changes = append(changes, in.Store.Address(&after)); after.MayShareCause() {
			changes = append(changes, in.Store.NoteVictim(&after))
		}
	}
	if guard != nil {
		changes = append(changes, guard())
	}
	mark.Value, claim.Value = o.Intent(), after.Ref
	if err := in.Store.Commit(ctx, append(changes, in.Store.Put(&after), in.Store.Claims().Swap(&claim), seen.Swap(&mark))...); err != nil {
		return "", err
	}
	in.Journal.Changed(ctx, &before, &after)
	if news {
		in.announce(ctx, &after, relation == alert.Fresh)
	}
	return store.Accepted, nil
}

// announce does what follows from an alert that is safely stored. None of it may fail the
// observation: the sweep makes up for a lost nudge, and the next victim for a lost count.
func (in Intake) announce(ctx context.Context, a *alert.Alert, fresh bool) {
	if fresh && a.MayShareCause() {
		if err := in.raiseSharedCause(ctx, a); err != nil {
			in.Journal.About(a).WarnContext(ctx, "Could not tell whether other jobs share this cause", "error", err)
		}
	}
	if err := in.Alerts.Send(ctx, queue.Message{Alert: &a.Ref, TraceParent: telemetry.TraceParent(ctx)}); err != nil {
		in.Journal.About(a).WarnContext(ctx, "The alert waits for the next sweep", "error", err)
	}
}

// raiseSharedCause opens, or keeps alive, the one alert that speaks for many jobs failing alike.
func (in Intake) raiseSharedCause(ctx context.Context, victim *alert.Alert) error {
	limits, signature := in.Config.Limits, victim.Context.Signature
	jobs, err := in.Store.CountVictims(ctx, victim.Component, signature, victim.CreatedAt.Add(-limits.SharedCauseWindow.Duration), limits.SharedCauseJobs)
	if err != nil || jobs < limits.SharedCauseJobs {
		return err
	}
	cause := alert.Observation{
		ID: "shared/" + victim.AlertID, Source: alert.FromSentinel, Condition: alert.SharedCondition(signature),
		Component: victim.Component, Type: victim.Type, Severity: victim.Severity, Diagnosis: victim.Context.Diagnosis,
		Message:  alert.Clip(fmt.Sprintf("%d or more jobs are failing alike, so their recoveries are held back: %s", jobs, victim.Message), alert.MaxMessage),
		Evidence: alert.Evidence{Latest: victim.Ref}, OccurredAt: victim.CreatedAt, ObservedAt: victim.CreatedAt,
	}
	return store.Retry(ctx, func() error {
		_, err := in.file(ctx, cause, nil)
		return err
	})
}

func isInvocation(o alert.Observation) bool {
	return o.Source == alert.FromLog || o.Source == alert.FromDestination
}

// noteLogged covers manual channels too: their errors count in the metric all the same.
func (in Intake) noteLogged(ctx context.Context, o alert.Observation) error {
	if !isInvocation(o) || o.Survived {
		return nil
	}
	return in.Store.NoteLoggedFailure(ctx, o.Component, alert.Sighting{RequestID: o.Evidence.RequestID, At: o.OccurredAt})
}

// errorSpan is how long after its metric a failure can be logged: the metric is stamped with the minute in which the invocation began.
func (in Intake) errorSpan(o alert.Observation) time.Duration {
	span := 2 * time.Minute
	if worker := in.Config.Components[o.Component].Lambda; worker != nil {
		span += worker.Timeout.Duration
	}
	return span
}

// withdrawExplained takes back what was filed with the operator for want of this job's name.
func (in Intake) withdrawExplained(ctx context.Context, o alert.Observation) error {
	if !isInvocation(o) || o.JobID == "" {
		return nil
	}
	return store.Retry(ctx, func() error {
		_, ownerless, err := in.Store.Incident(ctx, alert.ComponentIncident(o.Component, ""))
		switch {
		case err != nil || ownerless == nil || !ownerless.Withdraw(o, in.errorSpan(o)):
			return err
		case len(ownerless.Unplaced) > 0:
			return in.Store.Commit(ctx, in.Store.Put(ownerless))
		}
		if err := in.Store.Commit(ctx, in.Store.Remove(ownerless)); err != nil {
			return err
		}
		in.Journal.About(ownerless).InfoContext(ctx, "Withdrawn: the failure has turned out to be job "+o.JobID+"'s")
		return nil
	})
}
