package poll

import (
	"context"
	"errors"
	"sync"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/check"
	"github.com/rrq-factory/sentinel/pkg/host"
)

// ErrNotOwner does not say whether the channel exists, which is no business of another user's.
var ErrNotOwner = errors.New("the user has no such channel")

// PollChannel reports the failures of one channel's jobs. It leaves the
// account's state alone, and its answer says nothing of any other tenant.
func (p *Poller) PollChannel(ctx context.Context, channelID, userID string) (Result, error) {
	channel, owned, err := p.Host.Channel(ctx, channelID, userID)
	switch {
	case err != nil:
		return Result{}, err
	case !owned:
		return Result{}, ErrNotOwner
	case !channel.Autopilot:
		return Result{Skipped: true, Reason: NotAutopilot}, nil
	}
	state, err := within(ctx, p.readState)
	if err != nil {
		return Result{}, err
	}

	now := p.Clock.Now().UTC()
	sights, errs := make([]sight, len(p.JobChecks)), make([]error, len(p.JobChecks))
	var group sync.WaitGroup
	for i, each := range p.JobChecks {
		group.Go(func() {
			s := p.run(ctx, each, check.Poll{Now: now, LastSighted: state.Watermark(each.Name())})
			own, err := p.ofChannel(ctx, channel, s.findings.Failing)
			s.findings.Failing, s.err = own, errors.Join(s.err, err)
			if s.err != nil {
				p.Log.Warn("a check could not see everything", "check", s.name, "reason", safe(s.err.Error(), maxReason))
			}
			sights[i], errs[i] = s, p.Report(ctx, own)
		})
	}
	group.Wait()
	return summarise(sights), errors.Join(errs...)
}

// ofChannel keeps the observations whose job certainly is the channel's.
func (p *Poller) ofChannel(ctx context.Context, channel host.Channel, observations []alert.Observation) ([]alert.Observation, error) {
	var own []alert.Observation
	for _, o := range observations {
		if o.JobID == "" {
			continue
		}
		job, _, err := p.Host.Job(ctx, o.JobID)
		if err != nil {
			return own, err
		}
		owner, err := p.Host.Owner(ctx, job)
		if err != nil && !errors.Is(err, host.ErrNoOwner) {
			return own, err
		}
		if err == nil && owner.ID == channel.ID {
			own = append(own, o)
		}
	}
	return own, nil
}
