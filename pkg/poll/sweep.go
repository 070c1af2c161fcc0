package poll

import (
	"context"
	"errors"
	"fmt"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/detect"
	"github.com/rrq-factory/sentinel/pkg/fragment"
	"github.com/rrq-factory/sentinel/pkg/queue"
)

// Sweep does the part of a poll that keeps alerts moving, and runs no check.
func (p *Poller) Sweep(ctx context.Context) error {
	_, err := p.newRound(ctx).sweep(ctx)
	return err
}

// sweep hands the handler whatever is due, so that nothing waits on a lost message.
func (r *round) sweep(ctx context.Context) (nudged int, err error) {
	nudged, err = r.nudgeAlerts(ctx)
	ctx, cancel := context.WithTimeout(ctx, tableTimeout)
	defer cancel()
	return nudged, errors.Join(err, fragment.New(r.Store).Sweep(ctx, r.now, func(invocation detect.Invocation) error {
		return r.Observations.Send(ctx, queue.Message{Fragment: &invocation})
	}))
}

func (r *round) nudgeAlerts(ctx context.Context) (nudged int, err error) {
	open, err := r.open()
	if err != nil {
		return 0, fmt.Errorf("list the open alerts: %w", err)
	}
	var high, others []queue.Message
	for _, a := range open {
		nudge := queue.Message{Alert: &a.Ref, TraceParent: a.TraceParent}
		switch {
		case a.DueAt.After(r.now):
		case a.Severity == alert.High:
			high = append(high, nudge)
		default:
			others = append(others, nudge)
		}
	}
	// One Send's batches go in parallel, so going first takes a Send of its own.
	for _, nudges := range [][]queue.Message{high, others} {
		if sendErr := r.Alerts.Send(ctx, nudges...); sendErr != nil {
			err = errors.Join(err, fmt.Errorf("nudge the alerts that are due: %w", sendErr))
		} else {
			nudged += len(nudges)
		}
	}
	return nudged, err
}
