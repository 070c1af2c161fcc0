package alert

import "time"

const (
	// PollInterval is how often the poller runs, and so how often a waiting alert is nudged.
	PollInterval = 2 * time.Minute
	// SweepMargin is how long before a deadline waiting stops, so that the
	// nudge that ends it still comes in time.
	SweepMargin = PollInterval + time.Minute
	// LeaseTime outlasts the timeout of every effect but an action, which its
	// recorded intent guards instead.
	LeaseTime = 90 * time.Second
	// PlacementWait is how long a failure waits for the log lines that name its job.
	PlacementWait = 10 * time.Minute
	// MaxAck is the longest that an acknowledgement keeps an alert quiet.
	MaxAck = 24 * time.Hour
	// Retention is how long a resolved alert is kept.
	Retention = 90 * 24 * time.Hour
)

// Policy holds the configurable limits of an alert's life.
type Policy struct {
	// Deadline is how long an alert may go neither resolved nor told.
	Deadline time.Duration
	// QuietSpell is the gap after which a failure's return is a new alert.
	QuietSpell time.Duration
	// FlapLimit is the number of returns, each within QuietSpell of being
	// resolved, at which a failure is escalated instead of fixed again.
	FlapLimit int
}
