// Package brief owns the morning brief: what one channel is told about its last 24 hours.
//
// [Compile] is pure, and turns alerts into a [Summary]. A [Desk] reads those
// alerts from the table, and stores and recalls each day's summaries.
package brief

import (
	"time"

	"github.com/rrq-factory/sentinel/pkg/alert"
)

// Window is the span that a brief reports on.
const Window = 24 * time.Hour

// Summary is one channel's brief. Its lists are never null.
type Summary struct {
	ChannelID   string    `json:"channelId"`
	GeneratedAt time.Time `json:"generatedAt"`
	// TimeZone is the one in which days are counted and times are shown.
	TimeZone string `json:"timeZone"`
	// Paragraph is written for a prompt, so it quotes no log and no model.
	Paragraph string `json:"paragraph"`

	Counts
	// OpenAlerts are in order of severity, and then newest first.
	OpenAlerts []Item `json:"openAlerts"`
	// RecentResolutions are newest first.
	RecentResolutions []Item `json:"recentResolutions"`
	// Omitted counts the alerts that a size limit kept out of the two lists. Everything else still covers them.
	Omitted int `json:"omittedAlerts"`

	Health map[string]Health `json:"componentHealthSummary"`
	// Reasons says why, for each component that is not healthy.
	Reasons   map[string]string `json:"componentHealthReasons"`
	Blind     []Gap             `json:"blindComponents"`
	Unwatched []Gap             `json:"unwatchedComponents"`
	Risks     []Risk            `json:"systemicRisks"`
	// Others is empty in every brief but the operator's.
	Others []ChannelLoad `json:"otherChannels"`

	Mode alert.Mode `json:"mode"`
	// Modes overrides Mode for single alert types.
	Modes     map[alert.Type]alert.Mode `json:"modeOverrides"`
	Autopilot bool                      `json:"autopilot"`
	Paused    bool                      `json:"paused"`
	LastPoll  time.Time                 `json:"lastPollAt,omitzero"`
}

// Counts cover the [Window]. Drills are in Drills alone.
type Counts struct {
	Total int `json:"totalAlertsLast24h"`
	// ResolvedByRetry counts what SENTINEL's own attempt was seen to fix.
	ResolvedByRetry int `json:"resolvedByRetry"`
	// Escalated counts the alerts whose owner was told of an escalation, resolved since or not.
	Escalated int `json:"escalatedToUser"`
	Texts     int `json:"snsSentCount"`

	SelfHealed     int `json:"selfHealed"`
	Skipped        int `json:"skipped"`
	ResolvedByHand int `json:"resolvedByHand"`
	OperatorPages  int `json:"operatorPages"`
	Drills         int `json:"drills"`
}

// Gap is a component that SENTINEL cannot vouch for.
type Gap struct {
	Component string `json:"component"`
	Reason    string `json:"reason"`
}

// ChannelLoad tells the operator which tenants' briefs are worth opening.
type ChannelLoad struct {
	ChannelID string `json:"channelId"`
	Open      int    `json:"open"`
	Resolved  int    `json:"resolved"`
}

// Zone is the location that TimeZone names.
func (s Summary) Zone() (*time.Location, error) { return loadZone(s.TimeZone) }

func isDrill(a *alert.Alert) bool { return a.Context.Source == alert.FromDrill }

// recent reports whether a time, which may be zero, falls in the Window that ends now.
func recent(t, now time.Time) bool { return t.After(now.Add(-Window)) }

// current reports whether an alert belongs in today's lists.
func current(a *alert.Alert, now time.Time) bool { return !a.Resolved || recent(a.ResolvedAt, now) }
