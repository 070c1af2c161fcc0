package poll

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/check"
	"github.com/rrq-factory/sentinel/pkg/pollstate"
)

// channelsCheck names the reading of the channels' modes, which can go blind like any check.
const channelsCheck = "channels"

// lateReturn is how long a check that is out of time has to hand over what it did see.
const lateReturn = 200 * time.Millisecond

// sight is the outcome of one check.
type sight struct {
	name     string
	watches  []string
	findings check.Findings
	err      error
}

// look runs the checks side by side. Each one's findings are sent as soon as it has them.
func (r *round) look(ctx context.Context) (pollstate.State, Result, error) {
	// Modes that cannot be read must not switch the checks off.
	autopilot, modesErr := within(ctx, r.Host.AnyAutopilot)
	idle := modesErr == nil && !autopilot
	open, _ := r.open() // The sweep reports the error. Without the list, nothing is cleared.

	var looks []func() sight
	for _, each := range r.Checks {
		looks = append(looks, func() sight {
			if idle {
				return sight{name: each.Name(), watches: each.Watches(), err: check.ErrNotDue}
			}
			return r.run(ctx, each, check.Poll{Now: r.now, LastSighted: r.before.Watermark(each.Name()), Open: open})
		})
	}
	if r.Config.Host.Channels != nil {
		looks = append(looks, func() sight { return sight{name: channelsCheck, err: modesErr} })
	}

	state := pollstate.State{
		CompletedAt: r.before.CompletedAt, Mode: r.Config.Mode, Modes: r.Config.Modes,
		Idle: idle, IdleAt: r.before.IdleAt, Checks: make([]pollstate.Check, len(looks)),
	}
	sights, errs := make([]sight, len(looks)), make([]error, len(looks))
	var group sync.WaitGroup
	for i, look := range looks {
		group.Go(func() {
			sights[i] = look()
			state.Checks[i], errs[i] = r.send(ctx, sights[i], open)
		})
	}
	group.Wait()
	err := errors.Join(append(errs, r.Report(ctx, r.retired(state, open)))...)
	if idle {
		state.IdleAt = r.now
		return state, Result{Skipped: true, Reason: NotAutopilot}, err
	}
	return state, summarise(sights), err
}

func summarise(sights []sight) Result {
	var result Result
	for _, s := range sights {
		result.Failures += len(s.findings.Failing)
		if s.err != nil && !errors.Is(s.err, check.ErrNotDue) {
			result.Unseen = append(result.Unseen, s.name)
		}
	}
	result.Healthy = result.Failures == 0 && len(result.Unseen) == 0
	return result
}

// errBroken marks a fault in a check's own code, which no waiting will cure.
var errBroken = errors.New("the check is broken")

// run returns in time whatever the check does, and with only those observations that can be taken in.
func (p *Poller) run(ctx context.Context, each check.Check, poll check.Poll) sight {
	ctx, span := p.Telemetry.Start(ctx, "check "+each.Name(), "")
	defer span.End()
	ctx, cancel := budget(ctx, checkTimeout)
	defer cancel()

	done := make(chan sight, 1)
	go func() {
		var s sight
		defer func() {
			if cause := recover(); cause != nil {
				p.Log.Error("a check panicked", "check", each.Name(), "stack", string(debug.Stack()))
				s.err = fmt.Errorf("%w: panic: %v", errBroken, cause)
			}
			done <- s
		}()
		s.findings, s.err = each.Run(ctx, poll)
	}()
	var s sight
	select {
	case s = <-done:
	case <-ctx.Done():
		select {
		case s = <-done:
		case <-time.After(lateReturn):
			s.err = fmt.Errorf("it did not finish in time: %w", ctx.Err())
		}
	}

	s.name, s.watches = each.Name(), each.Watches()
	s.findings.Failing = slices.DeleteFunc(slices.Clone(s.findings.Failing), func(o alert.Observation) bool {
		err := o.Validate()
		if err != nil {
			s.err = errors.Join(s.err, fmt.Errorf("%w: a finding cannot be sent: %w", errBroken, err))
		}
		return err != nil
	})
	return s
}

// send reports one check's sight and returns its new state.
func (r *round) send(ctx context.Context, s sight, open []alert.Alert) (pollstate.Check, error) {
	before := r.before.Check(s.name)
	before.Watches = s.watches
	if errors.Is(s.err, check.ErrNotDue) {
		return before, nil
	}
	observations, well := s.findings.Failing, s.findings.Well
	after := pollstate.Check{Name: s.name, Watches: s.watches, SightedAt: r.now}
	if s.err == nil {
		well = append(slices.Clip(well), r.sighted(CheckComponent(s.name), "the check sees again"))
	} else {
		after = failed(before, r.now, s.err)
		r.Log.Warn("a check could not see everything", "check", s.name, "reason", after.Reason)
		if after.Blind {
			observations = append(observations, r.blindness(after))
		}
	}
	err := r.Report(ctx, append(observations, r.clearances(well, open)...))
	if err != nil {
		after.SightedAt = before.SightedAt // So that the next poll finds the same things again.
	}
	return after, err
}

// clearances turns evidence of health into observations, where an alert is waiting for it.
func (r *round) clearances(well []check.Well, open []alert.Alert) []alert.Observation {
	var cleared []alert.Observation
	for _, w := range well {
		waiting := slices.IndexFunc(open, func(a alert.Alert) bool {
			return a.JobID == "" && a.Component == w.Component && a.Context.Condition == w.Condition && w.Since.After(a.LastSeenAt)
		})
		if waiting >= 0 {
			cleared = append(cleared, alert.Observation{
				ID:     fmt.Sprintf("cleared:%s:%s:%d", w.Component, w.Condition, r.now.UnixMilli()),
				Source: open[waiting].Context.Source, Component: w.Component, Condition: w.Condition, Cleared: true,
				Message: safe(w.Evidence, alert.MaxMessage), OccurredAt: w.Since, ObservedAt: r.now,
			})
		}
	}
	return cleared
}
