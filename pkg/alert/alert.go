package alert

import (
	"slices"
	"time"
)

// IDPrefix comes before the ULID in an alert's id.
const IDPrefix = "alt_"

// Ref addresses an alert in the table.
type Ref struct {
	ChannelID string `json:"channelId"`
	AlertID   string `json:"alertId"`
}

// Alert is one incident: its cause, its one attempt at recovery, and who was told.
// The JSON names are also the stored item's attribute names.
type Alert struct {
	Ref
	Component     string    `json:"component"`
	Type          Type      `json:"type"`
	Severity      Severity  `json:"severity"`
	Message       string    `json:"message"`
	JobID         string    `json:"jobId,omitempty"`
	RetryAttempts int       `json:"retryAttempts"`
	Status        Status    `json:"status"`
	Resolved      bool      `json:"resolved"`
	ResolvedAt    time.Time `json:"resolvedAt,omitzero"`
	SNSSent       bool      `json:"snsSent"`
	CreatedAt     time.Time `json:"createdAt"`
	Context       Context   `json:"context"`

	// UserID owns the channel. It is empty on the operator's channel.
	UserID string `json:"userId,omitempty"`
	// Incident is the key that this alert claims.
	Incident string `json:"incident"`
	Step     int    `json:"step,omitempty"`
	// HandsOff is why nothing may be done to the job: its owner is in doubt.
	HandsOff string `json:"handsOff,omitempty"`

	// The three clocks are IngestedAt, StartedAt and CompletedAt.
	IngestedAt  time.Time `json:"ingestedAt"`
	StartedAt   time.Time `json:"startedAt,omitzero"`
	CompletedAt time.Time `json:"completedAt,omitzero"`
	LastSeenAt  time.Time `json:"lastSeenAt"`
	Occurrences int       `json:"occurrences"`
	// Works are the distinct pieces of work that died in this incident.
	Works []Work `json:"works,omitempty"`
	// Unplaced is non-empty while all the evidence may yet turn out to be some job's.
	Unplaced []Sighting `json:"unplaced,omitempty"`
	// Explained are the requests that have each already explained one of its metric errors.
	Explained []string `json:"explained,omitempty"`
	// Returns counts how often this failure has come back soon after being resolved.
	Returns int `json:"returns,omitempty"`

	Phase Phase `json:"phase"`
	// Deadline is when waiting ends: by then the alert is resolved or told.
	Deadline time.Time `json:"deadline"`
	// DueAt is when the sweep should next nudge the alert.
	DueAt time.Time `json:"dueAt,omitzero"`
	// Waiting is what the alert is waiting for, in words.
	Waiting string `json:"waiting,omitempty"`
	// Deferred is set when the attempt was held back and may still be made.
	Deferred bool  `json:"deferred,omitempty"`
	Lease    Lease `json:"lease,omitzero"`

	// ModelAsked is written before the model is called, so that it is called once.
	ModelAsked bool       `json:"modelAsked,omitempty"`
	Plan       Plan       `json:"retryStrategy,omitzero"`
	Attempt    Attempt    `json:"attempt,omitzero"`
	Resolution Resolution `json:"resolution,omitempty"`
	// RecoveredAt is the time of the evidence that resolved the alert.
	RecoveredAt time.Time `json:"recoveredAt,omitzero"`
	// Partial says that this evidence spoke only for the Works, and not for the whole step.
	Partial    bool      `json:"partial,omitempty"`
	Notices    Notices   `json:"notices,omitzero"`
	AckedUntil time.Time `json:"ackedUntil,omitzero"`

	SNSSentAt   time.Time `json:"snsSentAt,omitzero"`
	InAppSentAt time.Time `json:"inAppSentAt,omitzero"`
	BriefedAt   time.Time `json:"includedInZeusBriefAt,omitzero"`

	Timeline    []Entry `json:"timeline"`
	TraceParent string  `json:"traceParent,omitempty"`
	// Version counts saves. A save succeeds only over the version that was read.
	Version int `json:"version"`
}

// Context describes the alert's cause: the most telling observation so far.
type Context struct {
	ObservationID string    `json:"observationId"`
	Source        Source    `json:"source"`
	Condition     string    `json:"condition,omitempty"`
	OccurredAt    time.Time `json:"occurredAt"`
	Diagnosis
	Evidence
}

// Work is one worker's run on one input, or one instance.
type Work struct {
	Component   string `json:"component"`
	InputDigest string `json:"inputDigest,omitempty"`
	InstanceID  string `json:"instanceId,omitempty"`
}

// Sighting is a piece of evidence that has not found its job.
type Sighting struct {
	// RequestID is empty for a metric, which names no invocation.
	RequestID string    `json:"requestId,omitempty"`
	At        time.Time `json:"at"`
}

// Phase is the state machine's position; Status is its public summary.
type Phase string

// The phases, in their usual order.
const (
	Assessing Phase = "assessing"
	InReview  Phase = "review"
	Ready     Phase = "ready"
	Acting    Phase = "acting"
	Notifying Phase = "notifying"
	Watching  Phase = "watching" // nothing left to do but look for evidence of recovery
	Closed    Phase = "closed"
)

// Lease gives one handler the right to cause effects until it expires.
type Lease struct {
	Holder string    `json:"holder"`
	Until  time.Time `json:"until"`
}

// Option is a recovery that the rules allow, with everything it would touch.
type Option struct {
	Action Action `json:"retryAction"`
	Target Target `json:"retryParameters"`
	// Limit is how long the recovery may take before it counts as failed.
	Limit time.Duration `json:"limit,omitempty"`
}

// Target names what an action touches. Only code fills it in, never the model.
type Target struct {
	Function string `json:"function,omitempty"`
	// InputKey is the saved input's object key; the input itself is never copied.
	InputKey   string `json:"inputKey,omitempty"`
	InstanceID string `json:"instanceId,omitempty"`
	RunID      string `json:"runId,omitempty"`
	StepID     string `json:"stepId,omitempty"`
	Bucket     string `json:"bucket,omitempty"`
	Key        string `json:"key,omitempty"`
	// Account is the voice account to move to.
	Account string `json:"account,omitempty"`
	// AccountUsed is its usage before acting, which a real rotation must raise.
	AccountUsed int64 `json:"accountUsed,omitempty"`
}

// Planner says who chose a plan.
type Planner string

// The planners.
const (
	ByModel Planner = "model"
	ByRules Planner = "rules"
)

// Plan is the chosen option and the reasons for it.
type Plan struct {
	Option
	RootCause string  `json:"rootCauseHypothesis"`
	Rationale string  `json:"rationale"`
	Fallback  string  `json:"fallbackIfRetryFails"`
	Planner   Planner `json:"planner"`
	// PlannerNote is the model's id or, when the rules stood in for it, the reason.
	PlannerNote string `json:"plannerNote,omitempty"`
	// Cost is what the model call cost, whether or not its answer was used.
	Cost       MicroUSD `json:"costMicroUsd,omitempty"`
	ApprovedBy string   `json:"approvedBy,omitempty"`
}

// MicroUSD is money in millionths of a US dollar.
type MicroUSD int64

// Dollars converts for display.
func (m MicroUSD) Dollars() float64 { return float64(m) / 1e6 }

// Attempt is the intent to act, and then its receipt.
type Attempt struct {
	// ID is the stable identity under which every receiver knows the attempt.
	ID       string    `json:"attemptId"`
	IntentAt time.Time `json:"intentAt"`
	Deadline time.Time `json:"deadline"`
	// Starts counts the times that the action was set going under this identity.
	Starts int `json:"starts"`
	// Receipt is what the receiver gave back: a request, run or instance id.
	Receipt    string    `json:"receipt,omitempty"`
	Outcome    Outcome   `json:"outcome,omitempty"`
	Detail     string    `json:"detail,omitempty"`
	FinishedAt time.Time `json:"finishedAt,omitzero"`
}

// Outcome is how an attempt stands.
type Outcome string

// The outcomes. Pending and Resumable are not final.
const (
	Succeeded Outcome = "SUCCEEDED"
	Failed    Outcome = "FAILED"
	Unknown   Outcome = "UNKNOWN"
	Pending   Outcome = "PENDING"
	// Resumable means that the receiver says work remains, and that starting
	// again under the same identity cannot repeat any of it.
	Resumable Outcome = "RESUMABLE"
)

// Resolution says why an alert is resolved.
type Resolution string

// The resolutions.
const (
	Recovered  Resolution = "RECOVERED" // by SENTINEL's attempt
	SelfHealed Resolution = "SELF_HEALED"
	Skipped    Resolution = "SKIPPED" // the job went on without the step
	ByOperator Resolution = "OPERATOR"
	DrillDone  Resolution = "DRILL"
)

// Entry is one line of an alert's story.
type Entry struct {
	At   time.Time `json:"at"`
	Text string    `json:"text"`
	// By is the operator who did it; empty for SENTINEL itself.
	By string `json:"by,omitempty"`
}

// Owned reports whether a tenant owns the alert, as opposed to the operator.
func (a *Alert) Owned() bool { return a.UserID != "" }

// Asset names the object that must exist before the alert resolves, if there is one.
func (a *Alert) Asset() (bucket, key string) {
	if a.Context.Key != "" {
		return a.Context.Bucket, a.Context.Key
	}
	return a.Plan.Target.Bucket, a.Plan.Target.Key
}

// Acted reports whether the one real attempt has been spent.
func (a *Alert) Acted() bool { return a.Attempt.ID != "" }

// Overdue reports whether a HIGH alert has broken the promise to be resolved
// or told by its deadline. Alerts that are kept quiet on purpose have not.
func (a *Alert) Overdue(now time.Time) bool {
	if a.Severity != High || a.Phase == Watching || a.Phase == Closed || a.Notices.Muted {
		return false
	}
	if a.Phase == Notifying && (a.Notices.Paged() || !a.Wakes()) {
		return false
	}
	return now.After(a.Deadline) && now.After(a.Attempt.Deadline.Add(SweepMargin))
}

const (
	maxEntries  = 40
	keptEntries = 10 // the opening of a long story is kept, and its middle dropped
	maxEntry    = 600
)

func (a *Alert) note(now time.Time, text string) { a.noteBy(now, "", text) }

func (a *Alert) noteBy(now time.Time, by, text string) {
	if len(a.Timeline) >= maxEntries {
		a.Timeline = slices.Concat(a.Timeline[:keptEntries], a.Timeline[keptEntries+1:])
	}
	// Clipping keeps the append from writing into a copy's backing array.
	a.Timeline = append(slices.Clip(a.Timeline), Entry{At: now, Text: Clip(text, maxEntry), By: by})
}
