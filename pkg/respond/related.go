package respond

import (
	"context"
	"errors"
	"time"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/store"
)

// related reads the one other alert that bears on this one, if there is any: for a job's alert, that
// of a cause which it shares; for such a cause's, its latest victim's; for any other, its incident's latest.
func (r Responder) related(ctx context.Context, a *alert.Alert) (other *alert.Alert, err error) {
	switch {
	case a.MayShareCause():
		_, other, err = r.Store.Incident(ctx, alert.ComponentIncident(a.Component, alert.SharedCondition(a.Context.Signature)))
	case a.IsSharedCause():
		var victim alert.Alert
		if victim, err = r.Store.Get(ctx, a.Context.Latest); errors.Is(err, store.ErrNotFound) {
			return nil, nil
		}
		other = &victim
	case a.JobID == "" && a.Phase == alert.Watching:
		_, other, err = r.Store.Incident(ctx, a.Incident)
	}
	return other, err
}

func (r Responder) weighRelated(found *alert.Looked, a, other *alert.Alert, now time.Time) {
	window := r.Config.Limits.SharedCauseWindow.Duration
	switch {
	case other == nil:
	case a.MayShareCause():
		weighCause(found, a, other, now.Sub(other.LastSeenAt) >= window, window)
	case a.IsSharedCause() && other.Resolved && now.Sub(a.LastSeenAt) >= window:
		// Quiet alone proves nothing, since nothing may be running; a victim must also have got through.
		found.Healed = alert.Healing{At: now, Evidence: "no more jobs are failing, and the last one to fail has recovered"}
	case a.IsSharedCause() && other.Status != alert.Escalated:
		found.Busy = "the jobs may yet recover"
	case !a.IsSharedCause() && other.Resolved:
		found.Healed = alert.Healing{At: other.RecoveredAt, Evidence: "the same condition's later alert, " + other.AlertID + ", is resolved"}
	}
}

// weighCause holds a victim back until its cause has cleared. Once no more jobs are failing, the last one to fail goes first, as the test of that.
func weighCause(found *alert.Looked, a, cause *alert.Alert, quiet bool, window time.Duration) {
	if cause.Resolved || a.CreatedAt.After(cause.LastSeenAt.Add(window)) {
		return
	}
	if !quiet || cause.Context.Latest != a.Ref {
		found.Held = "many jobs are failing alike, as " + cause.AlertID + " tells"
	}
	if cause.Notices.Paged() {
		found.CoveredBy = cause.AlertID
	} else {
		found.CauseWillPage = cause.Wakes() && cause.Phase != alert.Watching && !cause.Notices.Muted
	}
}
