package respond

import (
	"context"
	"errors"
	"time"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/store"
)

// relatives are the other alerts that bear on one. Each may be nil.
type relatives struct {
	// cause is the shared cause that the alert has, or is, and probe that cause's latest victim.
	cause, probe *alert.Alert
	// latest is the newest alert of the same condition.
	latest *alert.Alert
}

func (r Responder) relatives(ctx context.Context, a *alert.Alert) (others relatives, err error) {
	switch {
	case a.MayShareCause():
		_, others.cause, err = r.Store.Incident(ctx, alert.ComponentIncident(a.Component, alert.SharedCondition(a.Context.Signature)))
	case a.IsSharedCause():
		others.cause = a
	case a.JobID == "" && a.Phase == alert.Watching:
		_, others.latest, err = r.Store.Incident(ctx, a.Incident)
	}
	if err != nil || others.cause == nil || others.cause.Resolved {
		return others, err
	}
	probe, err := r.Store.Get(ctx, others.cause.Context.Latest)
	if errors.Is(err, store.ErrNotFound) {
		return others, nil
	}
	others.probe = &probe
	return others, err
}

func (o relatives) weigh(found *alert.Looked, a *alert.Alert, now time.Time, window time.Duration) {
	if o.latest != nil && o.latest.Resolved {
		found.Healed = alert.Healing{At: o.latest.RecoveredAt, Evidence: "the same condition's later alert, " + o.latest.AlertID + ", is resolved"}
	}
	if o.probe == nil {
		return
	}
	quiet := now.Sub(o.cause.LastSeenAt) >= window
	if a.IsSharedCause() {
		o.weighAsCause(found, quiet, now)
	} else if !a.CreatedAt.After(o.cause.LastSeenAt.Add(window)) {
		o.weighAsVictim(found, a, quiet)
	}
}

func (o relatives) weighAsCause(found *alert.Looked, quiet bool, now time.Time) {
	switch {
	case o.probe.Status == alert.Escalated || o.probe.Resolution == alert.Skipped:
		// A job has been lost to it, or has had to do without, so it is time to tell.
	case o.probe.Resolved && quiet:
		// Quiet alone proves nothing, since nothing may be running; a victim must also have got through.
		found.Healed = alert.Healing{At: now, Evidence: "no more jobs are failing, and the last one to fail is resolved"}
	default:
		found.Busy = "the jobs may yet recover"
	}
}

// weighAsVictim holds a job back until its cause has cleared. Once no more jobs are failing, the last
// one to fail goes first, as the test of that. If it could not be tried, each job has to find out for itself.
func (o relatives) weighAsVictim(found *alert.Looked, a *alert.Alert, quiet bool) {
	untested := !o.probe.Acted() && !o.probe.Deferred && (o.probe.Status == alert.Escalated || o.probe.Resolution == alert.Skipped)
	if !quiet || (o.probe.Ref != a.Ref && !untested) {
		found.Held = "many jobs are failing alike, as " + o.cause.AlertID + " tells"
	}
	if o.cause.Notices.Paged() {
		found.CoveredBy = o.cause.AlertID
	} else {
		found.CauseWillPage = o.cause.Wakes() && o.cause.Phase != alert.Watching && !o.cause.Notices.Muted
	}
}
