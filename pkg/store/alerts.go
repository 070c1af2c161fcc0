package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/oklog/ulid/v2"
	"golang.org/x/sync/errgroup"

	"github.com/rrq-factory/sentinel/pkg/alert"
)

// ErrNotFound means that there is no such alert.
var ErrNotFound = errors.New("no such alert")

// NewAlertID makes an id that sorts by time.
func NewAlertID(now time.Time) string {
	return alert.IDPrefix + ulid.MustNew(ulid.Timestamp(now), rand.Reader).String()
}

func firstIDAt(t time.Time) string {
	if t.Unix() <= 0 { // an id cannot hold a time before 1970
		return ""
	}
	return alert.IDPrefix + ulid.MustNew(ulid.Timestamp(t), nil).String()
}

// Get reads an alert as it is now.
func (s *Store) Get(ctx context.Context, ref alert.Ref) (alert.Alert, error) {
	if strings.HasPrefix(ref.ChannelID, reserved) {
		return alert.Alert{}, ErrNotFound
	}
	stored, err := s.get(ctx, ref.ChannelID, ref.AlertID)
	if err != nil {
		return alert.Alert{}, err
	}
	if len(stored) == 0 || stored.expired(s.clock.Now()) {
		return alert.Alert{}, ErrNotFound
	}
	return decode[alert.Alert](stored)
}

// Put is the change that saves an alert over the version it was read at. Only a resolved alert expires.
func (s *Store) Put(a *alert.Alert) Change {
	if strings.HasPrefix(a.ChannelID, reserved) {
		return Change{err: fmt.Errorf("a channel's id may not start with %q", reserved)}
	}
	stored, err := encode(a)
	if err != nil {
		return Change{err: err}
	}
	since := a.CreatedAt
	if a.Resolved {
		since, stored[TTL] = a.ResolvedAt, number(a.ResolvedAt.Add(alert.Retention).Unix())
	}
	stored[StatusSortKey] = text(sortable(since) + "#" + a.AlertID)
	return Change{item: stored, version: a.Version, done: func() { a.Version++ }}
}

// Remove is the change that deletes an alert which has not changed since it was read.
func (s *Store) Remove(a *alert.Alert) Change {
	return Change{item: key(a.ChannelID, a.AlertID), version: a.Version, remove: true}
}

// Update reads, changes and saves an alert, starting again if it loses a race.
func (s *Store) Update(ctx context.Context, ref alert.Ref, change func(*alert.Alert) error) (alert.Alert, error) {
	var a alert.Alert
	err := Retry(ctx, func() (err error) {
		if a, err = s.Get(ctx, ref); err != nil {
			return err
		}
		if err := change(&a); err != nil {
			return err
		}
		return s.Commit(ctx, s.Put(&a))
	})
	return a, err
}

// InChannel lists a channel's alerts created since a time, newest first.
func (s *Store) InChannel(ctx context.Context, channelID string, since time.Time) iter.Seq2[alert.Alert, error] {
	if strings.HasPrefix(channelID, reserved) {
		return func(func(alert.Alert, error) bool) {}
	}
	return decoded[alert.Alert](s.items(ctx, query{partitionKey: PartitionKey, partition: channelID, sortKey: SortKey, from: firstIDAt(since)}))
}

// OfJob lists a job's alerts, newest first. It reads an index, so it may lag by a moment.
func (s *Store) OfJob(ctx context.Context, jobID string) iter.Seq2[alert.Alert, error] {
	return decoded[alert.Alert](s.items(ctx, query{index: JobIndex, partitionKey: JobKey, partition: jobID}))
}

// WithStatus lists the alerts that were resolved since a time or, for any other
// status, created since then; newest first. It reads an index, so it may lag by a moment.
func (s *Store) WithStatus(ctx context.Context, status alert.Status, since time.Time) iter.Seq2[alert.Alert, error] {
	return decoded[alert.Alert](s.items(ctx, query{
		index: StatusIndex, partitionKey: StatusKey, partition: string(status), sortKey: StatusSortKey, from: sortable(since),
	}))
}

// Open returns every unresolved alert of every channel, oldest first.
func (s *Store) Open(ctx context.Context) ([]alert.Alert, error) {
	statuses := []alert.Status{alert.Open, alert.Retrying, alert.Escalated}
	lists := make([][]alert.Alert, len(statuses))
	group, ctx := errgroup.WithContext(ctx)
	for i, status := range statuses {
		group.Go(func() (err error) {
			lists[i], err = Collect(s.WithStatus(ctx, status, time.Time{}))
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	// An alert that changed status between the queries is in two lists; its newer copy is kept.
	open := slices.Concat(lists...)
	slices.SortFunc(open, func(a, b alert.Alert) int {
		if a.AlertID == b.AlertID {
			return b.Version - a.Version
		}
		return strings.Compare(a.AlertID, b.AlertID)
	})
	return slices.CompactFunc(open, func(a, b alert.Alert) bool { return a.AlertID == b.AlertID }), nil
}

// addresses maps an alert's id to its channel, so that an operator need give only the id.
func (s *Store) addresses() Shelf[alert.Ref] {
	return NewShelf[alert.Ref](s, "address", 2*alert.Retention)
}

// Address is the change that lets Find locate a new alert.
func (s *Store) Address(a *alert.Alert) Change {
	return s.addresses().Swap(&Record[alert.Ref]{Key: a.AlertID, Value: a.Ref})
}

// Find reads an alert by its id alone.
func (s *Store) Find(ctx context.Context, alertID string) (alert.Alert, error) {
	address, err := s.addresses().Get(ctx, alertID)
	if err != nil {
		return alert.Alert{}, err
	}
	if address.Found {
		return s.Get(ctx, address.Value)
	}
	// An alert can stay open for longer than its address is kept.
	open, err := s.Open(ctx)
	if err != nil {
		return alert.Alert{}, err
	}
	if i := slices.IndexFunc(open, func(a alert.Alert) bool { return a.AlertID == alertID }); i >= 0 {
		return s.Get(ctx, open[i].Ref)
	}
	return alert.Alert{}, ErrNotFound
}
