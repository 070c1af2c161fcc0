package alert

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// Controls are the operator's switches.
type Controls struct {
	Pause    Pause     `json:"pause,omitzero"`
	Silences []Silence `json:"silences,omitempty"`
}

// Pause holds back new recoveries. Failures are still recorded, and still told by their deadline.
type Pause struct {
	Since  time.Time `json:"since"`
	By     string    `json:"by"`
	Reason string    `json:"reason,omitempty"`
}

// Paused reports whether new recoveries are held back.
func (c Controls) Paused() bool { return !c.Pause.Since.IsZero() }

// Silence holds back the notices of matching alerts until it expires. An empty matcher matches anything.
type Silence struct {
	ID        string    `json:"id"`
	Component string    `json:"component,omitempty"`
	Type      Type      `json:"type,omitempty"`
	ChannelID string    `json:"channelId,omitempty"`
	JobID     string    `json:"jobId,omitempty"`
	Until     time.Time `json:"until"`
	By        string    `json:"by"`
	Reason    string    `json:"reason,omitempty"`
}

// Silencing returns the unexpired silence that covers an alert, if there is one.
func (c Controls) Silencing(a *Alert, now time.Time) (Silence, bool) {
	matches := func(want, got string) bool { return want == "" || want == got }
	i := slices.IndexFunc(c.Silences, func(s Silence) bool {
		return now.Before(s.Until) && matches(s.Component, a.Component) && matches(string(s.Type), string(a.Type)) &&
			matches(s.ChannelID, a.ChannelID) && matches(s.JobID, a.JobID)
	})
	if i < 0 {
		return Silence{}, false
	}
	return c.Silences[i], true
}

// The reasons that an operator's command may not apply.
var (
	ErrAlreadyResolved = errors.New("the alert is already resolved")
	ErrNotInReview     = errors.New("the alert is not waiting for a review")
)

// Ack keeps the alert quiet until it is resolved, or for MaxAck. Recovery goes on.
func (a *Alert) Ack(by, comment string, now time.Time) error {
	if a.Resolved {
		return ErrAlreadyResolved
	}
	a.AckedUntil = now.Add(MaxAck)
	a.noteBy(now, by, withComment("Acknowledged: quiet until resolved, or for a day", comment))
	return nil
}

// ResolveByHand closes the alert on an operator's word.
func (a *Alert) ResolveByHand(by, comment string, now time.Time) error {
	if a.Resolved {
		return ErrAlreadyResolved
	}
	a.noteBy(now, by, withComment("Resolved by hand", comment))
	a.close(ByOperator, now, now)
	return nil
}

// Approve lets the plan under review go ahead.
func (a *Alert) Approve(by, comment string, now time.Time) error {
	if a.Phase != InReview {
		return ErrNotInReview
	}
	a.Plan.ApprovedBy, a.Phase, a.Waiting, a.DueAt = by, Ready, "", now
	// An answer at the last moment still leaves time to start.
	if earliest := now.Add(SweepMargin + time.Minute); a.Deadline.Before(earliest) {
		a.Deadline = earliest
	}
	a.noteBy(now, by, withComment("Approved "+string(a.Plan.Action), comment))
	return nil
}

// Reject refuses the plan under review, which escalates the alert.
func (a *Alert) Reject(by, comment string, now time.Time) error {
	if a.Phase != InReview {
		return ErrNotInReview
	}
	a.noteBy(now, by, withComment("Rejected "+string(a.Plan.Action), comment))
	a.giveUp(now, fmt.Sprintf("an operator rejected %s", a.Plan.Action))
	a.DueAt = now
	return nil
}

func withComment(text, comment string) string {
	if comment == "" {
		return text
	}
	return text + " (" + comment + ")"
}
