package poll

import (
	"context"
	"errors"
	"fmt"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/queue"
)

// sweep nudges every alert that is due, so that none waits on a lost message.
func (r *round) sweep(ctx context.Context) (nudged int, err error) {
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
