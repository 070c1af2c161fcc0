// Package check owns the poller's checks. Each one looks at one source and
// says what is failing and what is well; none of them acts, stores an alert or
// knows whose job it is looking at.
package check

import (
	"context"
	"time"

	"github.com/rrq-factory/sentinel/pkg/alert"
)

// Check looks at one source of failures.
type Check interface {
	// Name is short and stable, such as "ec2".
	Name() string
	// Watches lists the components that nobody sees while this check is blind.
	Watches() []string
	// Run returns an error if it could not see everything, along with whatever it did see.
	Run(ctx context.Context, poll Poll) (Findings, error)
}

// Poll is what every check is told about the poll under way.
type Poll struct {
	Now time.Time
	// LastSighted is when this check last ran without an error; zero if it never has.
	LastSighted time.Time
	// Open holds every unresolved alert, for checks that pay for a look only when one is waiting on it.
	Open []alert.Alert
}

// Findings are what one check saw.
type Findings struct {
	Failing []alert.Observation
	Well    []Well
}

// Well is positive evidence that a condition which belongs to no job has
// ended. Silence is not evidence: a function that never ran is not Well.
type Well struct {
	Component string
	Condition string
	// Since is the time from which it was seen to be well.
	Since time.Time
	// Evidence says what was seen, in a few words.
	Evidence string
}
