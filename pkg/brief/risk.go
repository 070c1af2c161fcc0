package brief

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/rrq-factory/sentinel/pkg/alert"
)

const (
	// RiskDays is the number of calendar days, today included, that are searched for risks.
	RiskDays = 7
	// riskThreshold is above two, which one bad night that crosses midnight would reach.
	riskThreshold = 3
	// lookBack covers RiskDays in any zone, even across a change of clocks.
	lookBack = RiskDays*24*time.Hour + time.Hour
)

// Risk is a failure that keeps coming back.
type Risk struct {
	Component string     `json:"component"`
	Type      alert.Type `json:"type"`
	// Days are the dates on which it opened an alert, oldest first.
	Days   []string `json:"days"`
	Alerts int      `json:"alerts"`
	// LatestID and Message are those of its newest alert.
	LatestID string `json:"latestAlertId"`
	Message  string `json:"message"`
}

type cause struct {
	component, condition, signature string
	kind                            alert.Type
}

// Week lists the dates that are searched for risks, oldest first, in now's location.
func Week(now time.Time) []time.Time {
	days := make([]time.Time, RiskDays)
	for i := range days {
		// Noon exists on every date, whenever the clocks change.
		days[i] = time.Date(now.Year(), now.Month(), now.Day()+i+1-RiskDays, 12, 0, 0, 0, now.Location())
	}
	return days
}

// findRisks counts days in now's location, and puts the most persistent first.
func findRisks(alerts []*alert.Alert, now time.Time) []Risk {
	dayOf := func(t time.Time) string { return t.In(now.Location()).Format(time.DateOnly) }
	firstDay := dayOf(Week(now)[0])
	byCause := map[cause][]*alert.Alert{}
	for _, a := range alerts {
		if !isDrill(a) && dayOf(a.CreatedAt) >= firstDay {
			c := cause{a.Component, a.Context.Condition, a.Context.Signature, a.Type}
			byCause[c] = append(byCause[c], a)
		}
	}
	risks := []Risk{}
	for _, alike := range byCause {
		slices.SortFunc(alike, func(a, b *alert.Alert) int { return a.CreatedAt.Compare(b.CreatedAt) })
		days := make([]string, len(alike))
		for i, a := range alike {
			days[i] = dayOf(a.CreatedAt)
		}
		if days = slices.Compact(days); len(days) >= riskThreshold {
			latest := alike[len(alike)-1]
			risks = append(risks, Risk{latest.Component, latest.Type, days, len(alike), latest.AlertID, latest.Message})
		}
	}
	slices.SortFunc(risks, func(a, b Risk) int {
		return cmp.Or(len(b.Days)-len(a.Days), b.Alerts-a.Alerts, strings.Compare(b.LatestID, a.LatestID))
	})
	return risks
}
