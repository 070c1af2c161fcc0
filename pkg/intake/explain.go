package intake

import (
	"context"
	"time"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/store"
)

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

// explainedSince reports whether a log has overtaken a metric since the check compared the two.
func (in Intake) explainedSince(ctx context.Context, o alert.Observation) (bool, error) {
	if o.Source != alert.FromMetric || !o.Unplaced {
		return false, nil
	}
	return in.Store.LoggedSince(ctx, o.Component, o.OccurredAt, o.OccurredAt.Add(in.errorSpan(o)), o.ObservedAt)
}
