package brief

import (
	"cmp"
	"slices"
	"time"

	"github.com/rrq-factory/sentinel/pkg/alert"
)

// Item is an alert as a brief lists it.
type Item struct {
	alert.Alert
	Drill bool `json:"drill,omitempty"`
}

// rank is lowest for the gravest.
func (i Item) rank() int {
	if i.Drill {
		return len(alert.Severities)
	}
	return slices.Index(alert.Severities, i.Severity)
}

var resolutionWords = map[alert.Resolution]string{
	alert.SelfHealed: "cleared without a recovery",
	alert.Skipped:    "step skipped",
	alert.ByOperator: "resolved by hand",
	alert.DrillDone:  "drill completed",
}

// Outcome says in a few words how the alert stands.
func (i Item) Outcome() string {
	switch {
	case i.Resolution == alert.Recovered:
		return "recovered by " + string(i.Plan.Action)
	case i.Resolved:
		return cmp.Or(resolutionWords[i.Resolution], "resolved")
	case i.Status == alert.Retrying:
		return "trying " + string(i.Plan.Action)
	case i.Phase == alert.InReview:
		return string(i.Plan.Action) + " awaits review"
	case i.Notices.Phone.State == alert.Sent:
		return "escalated, owner texted"
	case i.Notices.Operator.State == alert.Sent:
		return "escalated, operator paged"
	case i.Notices.Inbox.State == alert.Sent:
		return "escalated in-app"
	case i.Notices.Told():
		return "escalated with others"
	case i.Status == alert.Escalated:
		return "escalated, nobody told"
	case i.Phase == alert.Watching:
		return "only recorded, nobody told"
	}
	return "being assessed"
}

// PagedAt is when the operator was paged, or zero.
func (i Item) PagedAt() time.Time {
	if page := i.Notices.Operator; page.State == alert.Sent {
		return page.At
	}
	return time.Time{}
}
