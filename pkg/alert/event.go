package alert

import "time"

// Event is something that happened to an alert: a nudge, or the result of an [Effect].
type Event interface{ isEvent() }

// Nudged starts a turn.
type Nudged struct{}

// Looked carries what a look at the world found.
type Looked struct {
	// Basis is [Alert.Basis] at the time of the look.
	Basis string
	Gate  Gate
	Mode  Mode
	// Healed is set on evidence that the failure is over.
	Healed Healing
	// Busy says why acting now could collide with someone else: a live run, or not being able to tell.
	Busy string
	// Held says why recoveries are being held back on purpose.
	Held string
	// Silenced says which silence covers the alert.
	Silenced string
	// CoveredBy is the shared cause's alert whose page already speaks for this one.
	CoveredBy string
	// CauseWillPage says that such a page is still to come.
	CauseWillPage bool
	// Options are the recoveries that the rules allow; WhyNone explains an empty list.
	Options []Option
	WhyNone string
	// Progress is what the receiver says of an attempt under way.
	Progress Progress
}

// Gate says whether SENTINEL is switched on for an alert's channel.
type Gate int

// The gate's positions.
const (
	GateUnreadable Gate = iota
	Autopilot
	Manual
)

// Healing is evidence that a failure is over. The zero value is no evidence.
type Healing struct {
	At       time.Time
	Evidence string
	// Partial evidence speaks for the work that failed, and not for the whole step.
	Partial bool
	// Without says that the job has gone on without the work, which its owner should know.
	Without bool
}

// Progress is how an attempt stands.
type Progress struct {
	Outcome Outcome
	Detail  string
	Receipt string
}

// Planned carries the planner's choice, and the mode that it was made in.
type Planned struct {
	Plan Plan
	Mode Mode
}

// OverBudget says that no investigation may start this minute.
type OverBudget struct{}

// Acted carries what came of setting an action going.
type Acted struct {
	AttemptID string
	Progress
}

// Delivered carries what came of a notice. State Due means an error that may pass.
type Delivered struct {
	Route Route
	Round int
	State DeliveryState
	// Unsent says that the error certainly came before anything went out.
	Unsent bool
	Note   string
}

func (Nudged) isEvent()     {}
func (Looked) isEvent()     {}
func (Planned) isEvent()    {}
func (OverBudget) isEvent() {}
func (Acted) isEvent()      {}
func (Delivered) isEvent()  {}

// Effect is what to do once the alert that came with it is safely saved.
type Effect interface{ isEffect() }

// Rest ends the turn.
type Rest struct{}

// Look asks for a [Looked]. It only reads.
type Look struct{}

// Choose asks for a [Planned] or an [OverBudget].
type Choose struct {
	Options  []Option
	Mode     Mode
	AskModel bool
}

// HandOver ends the turn by passing the alert to a handler that may act.
type HandOver struct{}

// Act asks for an [Acted].
type Act struct{}

// Deliver asks for a [Delivered].
type Deliver struct{ Route Route }

func (Rest) isEffect()     {}
func (Look) isEffect()     {}
func (Choose) isEffect()   {}
func (HandOver) isEffect() {}
func (Act) isEffect()      {}
func (Deliver) isEffect()  {}

// Turn is one handler's go at an alert.
type Turn struct {
	Now time.Time
	// Holder is unique to the turn; it names the lease.
	Holder string
	// MayAct is set for handlers that can afford to wait on a slow recovery.
	MayAct bool
	Policy Policy
}
