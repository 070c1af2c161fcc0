// Package poll owns one round of the poller: running the checks, sending what
// they saw, noticing those that cannot see, and nudging alerts that are due.
package poll

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/check"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/host"
	"github.com/rrq-factory/sentinel/pkg/pollstate"
	"github.com/rrq-factory/sentinel/pkg/queue"
	"github.com/rrq-factory/sentinel/pkg/store"
	"github.com/rrq-factory/sentinel/pkg/telemetry"
)

const (
	// Timeout is the least that the function's own timeout should be.
	Timeout = 90 * time.Second

	checkTimeout = 30 * time.Second
	tableTimeout = 10 * time.Second
)

// Sender puts messages on a queue.
type Sender interface {
	Send(context.Context, ...queue.Message) error
}

// Poller polls one account.
type Poller struct {
	Config *config.Config
	Checks []check.Check
	// JobChecks are those that can find a job's failure, for a poll of one channel.
	JobChecks []check.Check

	Store                *store.Store
	Host                 *host.Host
	Observations, Alerts Sender
	Telemetry            *telemetry.Telemetry
	Clock                clockwork.Clock
	Log                  *slog.Logger
	// Out takes the line from which CloudWatch reads the poller's own metrics.
	Out io.Writer
}

// Result is the answer to an invocation.
type Result struct {
	// Skipped says that nothing was looked at, for Reason.
	Skipped bool   `json:"skipped,omitempty"`
	Reason  string `json:"reason,omitempty"`
	// Healthy says that the checks saw all that they looked for, and no failure.
	Healthy bool `json:"healthy,omitempty"`
	// Failures counts the failures seen, including those that were known.
	Failures int `json:"failures,omitempty"`
	// Unseen names the checks that could not see everything.
	Unseen []string `json:"unseen,omitempty"`
	// Nudged counts the alerts that were due.
	Nudged int `json:"nudged,omitempty"`
}

// NotAutopilot is the Reason when no channel in question is on autopilot.
const NotAutopilot = "NOT_AUTOPILOT_MODE"

// Poll runs one round. A check that fails is a finding; an error means that
// SENTINEL's own table or queues failed, and that the poll does not count as completed.
func (p *Poller) Poll(ctx context.Context) (Result, error) {
	r := p.newRound(ctx)

	var nudged int
	var controls alert.Controls
	var sweepErr, controlsErr error
	var beside sync.WaitGroup
	beside.Go(func() { nudged, sweepErr = r.sweep(ctx) })
	beside.Go(func() { controls, controlsErr = within(ctx, p.Store.Controls) })

	// Without their watermarks the checks still look, as they would for the first time.
	var stateErr error
	r.before, stateErr = within(ctx, p.readState)
	state, result, sendErr := r.look(ctx)
	beside.Wait()
	result.Nudged = nudged

	err := errors.Join(stateErr, sendErr, sweepErr, controlsErr)
	if err == nil {
		state.CompletedAt = r.now
	}
	if stateErr == nil {
		saving, cancel := context.WithTimeout(ctx, tableTimeout)
		defer cancel()
		err = errors.Join(err, pollstate.Save(saving, p.Store, state))
	}
	r.gauge(state)
	if err == nil {
		err = r.reportCompleted(controls)
	}
	if err != nil {
		return result, fmt.Errorf("the poll was not completed: %w", err)
	}
	return result, nil
}

// Report sends failures that were seen outside a poll.
func (p *Poller) Report(ctx context.Context, observations []alert.Observation) error {
	messages := make([]queue.Message, len(observations))
	for i := range observations {
		messages[i] = queue.Message{Observation: &observations[i], TraceParent: telemetry.TraceParent(ctx)}
	}
	return p.Observations.Send(ctx, messages...)
}

func (p *Poller) readState(ctx context.Context) (pollstate.State, error) {
	return pollstate.Read(ctx, p.Store)
}

// within gives one read of a table its own time limit.
func within[T any](ctx context.Context, read func(context.Context) (T, error)) (T, error) {
	ctx, cancel := budget(ctx, tableTimeout)
	defer cancel()
	return read(ctx)
}

// budget allows limit, but never more than half the time that is left, so that what follows has some too.
func budget(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	if deadline, limited := ctx.Deadline(); limited {
		limit = min(limit, time.Until(deadline)/2)
	}
	return context.WithTimeout(ctx, limit)
}

// round is one poll.
type round struct {
	*Poller
	now    time.Time
	before pollstate.State
	// open reads the unresolved alerts once, for the sweep and the checks alike.
	open func() ([]alert.Alert, error)
}

func (p *Poller) newRound(ctx context.Context) *round {
	open := sync.OnceValues(func() ([]alert.Alert, error) { return within(ctx, p.Store.Open) })
	return &round{Poller: p, now: p.Clock.Now().UTC(), open: open}
}
