package alert

import (
	"fmt"
	"slices"
	"time"
)

const (
	// maxTextFailures allows one repeat: an error may hide a text that went out, and SMS cannot be deduplicated.
	maxTextFailures = 2
	// maxNoticeAge is how long the other notices are retried.
	maxNoticeAge = 24 * time.Hour
)

// Wakes reports whether the alert's escalation deserves a text.
func (a *Alert) Wakes() bool {
	if a.Context.Source == FromDrill {
		return a.Context.DrillTexts
	}
	// Skipping and aborting are expected endings, but only for the work that they were chosen for.
	expectedEnding := a.Resolution == Skipped || (a.Plan.Action.GivesUp() && len(a.Works) <= 1)
	return a.Severity == High && !expectedEnding
}

// escalate makes due every notice that is owed and has not gone out.
func (a *Alert) escalate(now time.Time) {
	a.Phase, a.Waiting = Notifying, ""
	if a.Resolution == "" {
		a.Status = Escalated
	}
	notices := &a.Notices
	if notices.Reviewer.State == Due {
		notices.Reviewer = Delivery{State: Withheld, At: now}
	}
	page := &notices.Operator
	if a.Owned() {
		page = &notices.Phone
	}
	if a.Wakes() && page.owe(now) {
		notices.supersedeInbox() // the text sends its reader there
	}
	if a.Context.Source != FromDrill {
		notices.Inbox.owe(now)
	}
}

// owe makes a notice due unless it already is or has been dealt with, and reports whether it did.
func (d *Delivery) owe(now time.Time) bool {
	if d.State != "" && d.State != Withheld {
		return false
	}
	*d = Delivery{State: Due, At: now}
	return true
}

// supersedeInbox makes way for a new in-app notice, where an earlier one tells a milder story.
func (n *Notices) supersedeInbox() {
	if n.Inbox.told() {
		n.Round++
		n.Inbox = Delivery{}
	}
}

func (n *Notices) withhold(now time.Time) {
	n.Muted = false
	for _, route := range routes {
		if delivery := n.on(route); delivery.State == Due {
			*delivery = Delivery{State: Withheld, At: now}
		}
	}
}

// muted says why the alert's notices are being held back, or is empty.
func (a *Alert) muted(f Looked, t Turn) string {
	if t.Now.Before(a.AckedUntil) {
		return "the alert is acknowledged"
	}
	return f.Silenced
}

// notify starts a round of deliveries. It comes straight after a look, so the gate is fresh for the text.
func (a *Alert) notify(f Looked, t Turn) Effect {
	if f.Mode == Shadow {
		what := "written to the inbox"
		if a.Wakes() {
			what = "sent a text"
		}
		return a.standDown(t, "shadow mode; it would have "+what)
	}
	reason := a.muted(f, t)
	if a.Notices.Muted = reason != ""; a.Notices.Muted {
		return a.wait(t, reason)
	}
	a.AckedUntil = time.Time{}
	if f.CoveredBy != "" {
		for _, route := range []Route{ToPhone, ToOperator} {
			a.recordDelivery(Delivered{Route: route, Round: a.Notices.Round, State: Folded, Note: "the shared cause " + f.CoveredBy + " has paged the operator"}, t.Now)
		}
	}
	if f.CauseWillPage && !a.outOfTime(t) {
		return a.deliverFrom([]Route{ToInbox}, t)
	}
	if f.Gate == GateUnreadable {
		return a.passOverText(t)
	}
	return a.deliverFrom(routes, t)
}

// passOverText leaves a text that cannot go yet to the next sweep, but allows no silence past the deadline.
func (a *Alert) passOverText(t Turn) Effect {
	if a.Notices.Phone.State == Due && a.outOfTime(t) {
		a.Notices.Operator.owe(t.Now)
	}
	return a.deliverFrom(routes[1:], t)
}

// deliverAfter goes on with the routes after one, so that one that is failing holds up no other.
func (a *Alert) deliverAfter(e Delivered, t Turn) Effect {
	route := e.Route
	switch {
	case a.Phase == InReview:
		return a.waitForReview(t)
	case a.Phase != Notifying || route == ToReviewer:
		return Look{}
	case route == ToPhone && a.Notices.Phone.State == Due && !e.Unsent:
		return Look{}
	case route == ToPhone:
		return a.passOverText(t)
	}
	return a.deliverFrom(routes[slices.Index(routes, route)+1:], t)
}

func (a *Alert) deliverFrom(remaining []Route, t Turn) Effect {
	due := func(route Route) bool { return a.Notices.on(route).State == Due }
	if i := slices.IndexFunc(remaining, due); i >= 0 {
		a.lease(t)
		return Deliver{remaining[i]}
	}
	switch {
	case slices.ContainsFunc(routes, due):
		return a.wait(t, "a notice has yet to be delivered")
	case a.Resolution != "":
		a.close(a.Resolution, t.Now, t.Now)
		return Rest{}
	}
	return a.startWatching(t)
}

func (a *Alert) recordDelivery(e Delivered, now time.Time) {
	delivery := a.Notices.on(e.Route)
	// A notice that went out is recorded even if it was withheld in the meantime.
	awaited := delivery.State == Due || (delivery.State == Withheld && e.State == Sent)
	if !awaited || (e.Round != a.Notices.Round && e.Route == ToInbox) {
		return
	}
	delivery.Note = Clip(e.Note, maxEntry)
	if e.State == Due {
		if !e.Unsent {
			delivery.Failures++
		}
		exhausted := now.Sub(delivery.At) > maxNoticeAge || (e.Route == ToPhone && delivery.Failures >= maxTextFailures)
		if !exhausted {
			return
		}
		e.State = Refused
	}
	delivery.State, delivery.At = e.State, now
	a.note(now, withComment(fmt.Sprintf("%s %s", routeWords[e.Route], stateWords[e.State]), e.Note))
	switch {
	case e.Route == ToPhone && e.State == Sent:
		a.SNSSent, a.SNSSentAt = true, now
	case e.Route == ToPhone && e.State == Refused:
		a.Notices.Operator.owe(now)
	case e.Route == ToInbox && e.State == Sent:
		a.InAppSentAt = now
	}
}

var (
	routeWords = map[Route]string{ToPhone: "Text to the owner", ToInbox: "In-app notice", ToOperator: "Page to the operator", ToReviewer: "Request for review"}
	stateWords = map[DeliveryState]string{Sent: "sent", Folded: "folded", Refused: "not delivered"}
)
