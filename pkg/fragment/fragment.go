// Package fragment owns putting an invocation's log back together when its
// lines arrive in several batches, in any order and at any forwarder.
package fragment

import (
	"context"
	"errors"
	"time"

	"github.com/rrq-factory/sentinel/pkg/detect"
	"github.com/rrq-factory/sentinel/pkg/store"
)

// lifetime outlasts the 24 hours for which CloudWatch retries a delivery.
const lifetime = 48 * time.Hour

// Assembler keeps what is known of each invocation.
type Assembler struct {
	store *store.Store
	known store.Shelf[detect.Invocation]
	// undecided holds a copy of those whose verdict waits on the clock, for the sweep to find.
	undecided store.Shelf[detect.Invocation]
}

// New makes no call.
func New(s *store.Store) Assembler {
	return Assembler{
		store: s, known: store.NewShelf[detect.Invocation](s, "invocation", lifetime),
		undecided: store.NewShelf[detect.Invocation](s, "undecided", lifetime),
	}
}

// Assembly is an invocation as far as it is known.
type Assembly struct {
	detect.Invocation
	// Unchanged is a change that fails if more of the invocation has arrived since.
	Unchanged func() store.Change
}

func keyOf(v detect.Invocation) string { return v.Component + "/" + v.RequestID }

// Add merges in one fragment.
func (a Assembler) Add(ctx context.Context, fragment detect.Invocation, now time.Time) (Assembly, error) {
	record, err := a.known.Update(ctx, keyOf(fragment), func(known *detect.Invocation) error {
		*known = known.Merge(fragment)
		return nil
	})
	if err != nil {
		return Assembly{}, err
	}
	assembly := Assembly{Invocation: record.Value, Unchanged: func() store.Change { return a.known.Swap(&record) }}
	if due, waits := record.Value.Due(); waits && now.Before(due) {
		_, err = a.undecided.Update(ctx, record.Key, func(waiting *detect.Invocation) error {
			*waiting = record.Value
			return nil
		})
	}
	return assembly, err
}

// Sweep hands over each invocation whose wait for more lines has run out, to be judged as it stands.
func (a Assembler) Sweep(ctx context.Context, now time.Time, judge func(detect.Invocation) error) error {
	waiting, err := store.Collect(a.undecided.From(ctx, ""))
	if err != nil {
		return err
	}
	for _, record := range waiting {
		if due, _ := record.Value.Due(); now.Before(due) {
			continue
		}
		if err := judge(record.Value); err != nil {
			return err
		}
		if err := a.store.Commit(ctx, a.undecided.Remove(&record)); err != nil && !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
	return nil
}
