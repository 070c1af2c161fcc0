package alert

import (
	"fmt"
	"time"
)

// Advance moves the alert on by one event and says what to do next. If the alert
// changed, it must be saved over the version that was read before the effect is
// performed. When that save loses a race, read again and advance again with
// the same event: one that no longer applies is ignored.
func (a *Alert) Advance(event Event, t Turn) Effect {
	// What has already happened in the world is recorded whoever holds the lease.
	switch e := event.(type) {
	case Acted:
		a.recordProgress(e, t.Now)
	case Delivered:
		a.recordDelivery(e, t.Now)
	}
	if a.Phase == Closed || a.leasedToAnother(t) {
		return Rest{}
	}
	switch e := event.(type) {
	case Looked:
		return a.looked(e, t)
	case Planned:
		return a.planned(e, t)
	case OverBudget:
		return a.overBudget(t)
	case Acted:
		if a.Phase == Acting {
			return a.wait(t, e.Detail)
		}
	case Delivered:
		return a.deliverAfter(e, t)
	}
	return Look{}
}

// Basis fingerprints what a look depends on, so that findings about an alert
// that has since changed are thrown away.
func (a *Alert) Basis() string {
	return fmt.Sprint(a.Phase, a.Context.ObservationID, a.Context.Key, len(a.Works), a.Attempt.Starts, a.Attempt.Receipt)
}

func (a *Alert) looked(f Looked, t Turn) Effect {
	if f.Basis != a.Basis() {
		return Look{}
	}
	if a.StartedAt.IsZero() {
		a.StartedAt = t.Now
	}
	if t.Now.Sub(a.LastSeenAt) > maxDeferral {
		a.Deferred = false
	}
	if a.Phase == Acting {
		return a.follow(f, t)
	}
	if a.believes(f.Healed, t.Now, t.Policy) && !a.mustTellFirst(f) {
		if f.Healed.Without && f.Gate == Autopilot && f.Mode != Shadow && !a.toldOfCause() {
			return a.goOnWithout(f, t)
		}
		a.heal(f.Healed, t.Now)
		return Rest{}
	}
	switch {
	case a.Phase == Watching:
		return a.watch(f, t)
	case f.Gate == Manual:
		return a.standDown(t, "the channel is not on autopilot")
	case a.Phase == Notifying && a.Notices.Muted && a.released(f):
		return a.resume(t)
	case a.Phase == Notifying:
		return a.notify(f, t)
	case a.Phase == InReview:
		return a.review(f, t)
	default:
		return a.assess(f, t)
	}
}

// believes reports whether evidence of health is newer than the failure. A
// failure that keeps coming back must also have stayed away for a quiet spell.
func (a *Alert) believes(h Healing, now time.Time, policy Policy) bool {
	if h.At.IsZero() || h.At.Before(a.LastSeenAt) {
		return false
	}
	return !a.flapping(policy) || now.Sub(a.LastSeenAt) >= policy.QuietSpell
}

func (a *Alert) flapping(policy Policy) bool { return a.Returns >= policy.FlapLimit }

// mustTellFirst is true while the owner has yet to hear of something that the
// job's moving on does not undo: a survived failure, or a skipped step.
func (a *Alert) mustTellFirst(f Looked) bool {
	return (a.Context.Survived || a.Resolution != "") && a.Phase != Watching && f.Gate != Manual
}

func (a *Alert) heal(h Healing, now time.Time) {
	a.note(now, "Resolved on evidence: "+h.Evidence)
	resolution := SelfHealed
	if h.Without {
		resolution = Skipped
	}
	a.Partial = h.Partial
	a.close(resolution, h.At, now)
}

// toldOfCause is false where a graver cause has reopened the alert since its notice.
func (a *Alert) toldOfCause() bool {
	return a.Notices.Inbox.told() && (a.Status == Escalated || a.Notices.Paged())
}

func (a *Alert) goOnWithout(f Looked, t Turn) Effect {
	a.note(t.Now, "Nothing more to do: "+f.Healed.Evidence)
	a.Notices.withhold(t.Now)
	a.Resolution, a.Deferred = Skipped, false
	a.Notices.supersedeInbox()
	a.escalate(t.Now)
	return a.notify(f, t)
}

func (a *Alert) close(resolution Resolution, evidenceAt, now time.Time) {
	a.Status, a.Phase, a.Resolved, a.Resolution = Resolved, Closed, true, resolution
	a.ResolvedAt, a.RecoveredAt = now, evidenceAt
	a.Lease, a.DueAt, a.Waiting, a.Deferred, a.Unplaced = Lease{}, time.Time{}, "", false, nil
	a.Notices.withhold(now)
	a.complete(now)
}

func (a *Alert) complete(now time.Time) {
	if a.CompletedAt.IsZero() {
		a.CompletedAt = now
	}
}

// standDown leaves the alert open and watched, with nothing done and nobody told.
func (a *Alert) standDown(t Turn, reason string) Effect {
	a.note(t.Now, "Standing down: "+reason)
	a.Notices.withhold(t.Now)
	if !a.Notices.Told() {
		a.Status = Open
	}
	a.Deferred, a.Unplaced, a.Resolution = true, nil, ""
	return a.startWatching(t)
}

func (a *Alert) startWatching(t Turn) Effect {
	a.Phase, a.Waiting = Watching, ""
	a.complete(t.Now)
	return a.recheckLater(t)
}

// maxDeferral is how long after its last sighting a held-back failure is still worth acting on.
const maxDeferral = 24 * time.Hour

func (a *Alert) watch(f Looked, t Turn) Effect {
	live := f.Gate == Autopilot && f.Mode != Shadow
	switch {
	case !live:
	case a.Deferred && a.Status == Open && t.Now.Sub(a.LastSeenAt) > t.Policy.QuietSpell:
		// Switching SENTINEL on must not set off yesterday's failures.
		a.Deferred = false
	case a.Deferred && a.Acted():
		a.Deferred = false
		a.escalate(t.Now)
		return a.notify(f, t)
	case a.released(f):
		return a.resume(t)
	case !a.AckedUntil.IsZero() && !t.Now.Before(a.AckedUntil):
		a.note(t.Now, "The acknowledgement has run out and the failure stands")
		a.AckedUntil, a.Notices = time.Time{}, Notices{Round: a.Notices.Round + 1}
		a.escalate(t.Now)
		return a.notify(f, t)
	}
	return a.recheckLater(t)
}

// released reports whether an attempt that was held back may now be made.
func (a *Alert) released(f Looked) bool { return a.Deferred && !a.Acted() && f.obstacle() == "" }

func (a *Alert) resume(t Turn) Effect {
	a.note(t.Now, "No longer held back")
	a.reopen(t.Now, t.Policy)
	return Look{}
}

// reopen gives an alert whose attempt was never spent another go.
func (a *Alert) reopen(now time.Time, policy Policy) {
	a.Status, a.Phase, a.Deferred, a.Waiting = Open, Assessing, false, ""
	a.Deadline, a.DueAt, a.CompletedAt = now.Add(policy.Deadline), now, time.Time{}
	a.RetryAttempts, a.Plan, a.Attempt = 0, Plan{Cost: a.Plan.Cost}, Attempt{}
	a.Notices.withhold(now)
}

// recheckLater spaces out the looks at an alert as it ages, so that old ones cost little.
func (a *Alert) recheckLater(t Turn) Effect {
	age := t.Now.Sub(a.CreatedAt)
	if age < time.Hour || a.Deferred {
		return a.wait(t, "")
	}
	a.Lease, a.DueAt = Lease{}, t.Now.Add(min(age/10, time.Hour))
	if a.AckedUntil.After(t.Now) && a.AckedUntil.Before(a.DueAt) {
		a.DueAt = a.AckedUntil
	}
	return Rest{}
}

// wait ends the turn and leaves the alert due for the next sweep. Waiting on
// for the same reason changes nothing, and so costs no write.
func (a *Alert) wait(t Turn, reason string) Effect {
	if reason = Clip(reason, maxEntry); reason != a.Waiting && reason != "" {
		a.note(t.Now, "Waiting: "+reason)
	}
	a.Waiting, a.Lease = reason, Lease{}
	if a.DueAt.After(t.Now) {
		a.DueAt = t.Now
	}
	return Rest{}
}

// outOfTime reports whether the next sweep would come too late for the deadline.
func (a *Alert) outOfTime(t Turn) bool { return !t.Now.Before(a.Deadline.Add(-SweepMargin)) }

func (a *Alert) leasedToAnother(t Turn) bool {
	return a.Lease.Holder != t.Holder && t.Now.Before(a.Lease.Until)
}

// lease claims the right to one effect. If this handler dies, the sweep comes back when the lease ends.
func (a *Alert) lease(t Turn) {
	a.Lease = Lease{Holder: t.Holder, Until: t.Now.Add(LeaseTime)}
	a.DueAt = a.Lease.Until
}
