package alert

import "time"

// Route is a way to reach a person.
type Route string

// The routes.
const (
	ToPhone    Route = "sms"
	ToInbox    Route = "inbox"
	ToOperator Route = "operator"
	ToReviewer Route = "review" // the operator's topic too, asking for approval
)

// DeliveryState is how far a notice has come.
type DeliveryState string

// The states of a notice. The zero value means that none is owed.
const (
	Due      DeliveryState = "DUE"
	Sent     DeliveryState = "SENT"
	Folded   DeliveryState = "FOLDED"   // another text speaks for it
	Refused  DeliveryState = "REFUSED"  // it cannot be delivered this way
	Withheld DeliveryState = "WITHHELD" // the channel left autopilot, or the failure healed first
)

// Delivery is the record of one notice.
type Delivery struct {
	State DeliveryState `json:"state"`
	At    time.Time     `json:"at"`
	// Failures counts the tries that ended in an error and yet may have got through.
	Failures int    `json:"failures,omitempty"`
	Note     string `json:"note,omitempty"`
}

// Notices records who is owed word of the alert and who has had it.
type Notices struct {
	Phone    Delivery `json:"sms,omitzero"`
	Inbox    Delivery `json:"inbox,omitzero"`
	Operator Delivery `json:"operator,omitzero"`
	Reviewer Delivery `json:"review,omitzero"`
	// Round counts the times that notices fell due. Within a round, each is sent once.
	Round int `json:"round,omitempty"`
	// Muted is set while a silence or an acknowledgement holds them back.
	Muted bool `json:"muted,omitempty"`
}

// Paged reports whether a text or an operator's page has spoken for the alert.
func (n Notices) Paged() bool { return n.Phone.told() || n.Operator.told() }

// Told reports whether anybody has had word of the alert.
func (n Notices) Told() bool { return n.Paged() || n.Inbox.told() }

func (d Delivery) told() bool { return d.State == Sent || d.State == Folded }

// routes is in order of urgency.
var routes = []Route{ToPhone, ToOperator, ToInbox, ToReviewer}

func (n *Notices) on(route Route) *Delivery {
	switch route {
	case ToPhone:
		return &n.Phone
	case ToOperator:
		return &n.Operator
	case ToInbox:
		return &n.Inbox
	default:
		return &n.Reviewer
	}
}

// All returns each route's delivery.
func (n Notices) All() map[Route]Delivery {
	all := make(map[Route]Delivery, len(routes))
	for _, route := range routes {
		all[route] = *n.on(route)
	}
	return all
}
