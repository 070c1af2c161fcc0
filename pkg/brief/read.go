package brief

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/store"
)

// A channel's last week is one range of its own partition, but its older alerts
// that are still current show only in the status index, which holds every
// tenant's. So the scheduled run, which reads that index anyway, leaves a roster
// of them. An alert is never reopened, so none can join it later.
const (
	rosterKey = "latest"
	// rosterLifetime outlasts one missed run.
	rosterLifetime = 50 * time.Hour
	// mostOnRoster keeps it within an item, even with ids of the greatest length.
	mostOnRoster = 1500
)

type roster struct {
	TakenAt time.Time `json:"takenAt"`
	// Complete is false if there were too many to list.
	Complete bool        `json:"complete"`
	Alerts   []alert.Ref `json:"alerts"`
}

func (d *Desk) rosters() store.Shelf[roster] {
	return store.NewShelf[roster](d.store, "brief-roster", rosterLifetime)
}

// takeRoster lists the current alerts that could leave the last week while it is in use.
func takeRoster(alerts []alert.Alert, now time.Time) roster {
	r := roster{TakenAt: now, Complete: true}
	for i := range alerts {
		if a := &alerts[i]; current(a, now) && now.Sub(a.CreatedAt) >= lookBack-rosterLifetime {
			r.Alerts = append(r.Alerts, a.Ref)
		}
	}
	if len(r.Alerts) > mostOnRoster {
		return roster{TakenAt: now}
	}
	return r
}

// readChannel reads the alerts that one channel's brief needs.
func (d *Desk) readChannel(ctx context.Context, channelID string, now time.Time) ([]alert.Alert, error) {
	channels := slices.Compact([]string{channelID, d.cfg.Operator.Channel})
	lists := make([][]alert.Alert, len(channels)+1)
	group, ctx := errgroup.WithContext(ctx)
	for i, id := range channels {
		group.Go(func() (err error) {
			lists[i], err = store.Collect(d.store.InChannel(ctx, id, now.Add(-lookBack)))
			return err
		})
	}
	group.Go(func() (err error) {
		lists[len(channels)], err = d.readOlder(ctx, channels, now)
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return newest(lists...), nil
}

// readOlder reads at least the channels' current alerts from before the last week.
func (d *Desk) readOlder(ctx context.Context, channels []string, now time.Time) ([]alert.Alert, error) {
	if channels[0] == d.cfg.Operator.Channel {
		return d.readAccount(ctx, now.Add(-Window)) // the operator's health is coloured by every channel
	}
	record, err := d.rosters().Get(ctx, rosterKey)
	if err != nil {
		return nil, err
	}
	if r := record.Value; !r.Complete || now.Sub(r.TakenAt) >= rosterLifetime {
		return d.readAccount(ctx, now.Add(-Window))
	}
	refs := slices.DeleteFunc(record.Value.Alerts, func(ref alert.Ref) bool { return !slices.Contains(channels, ref.ChannelID) })
	found := make([][]alert.Alert, len(refs))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrency)
	for i, ref := range refs {
		group.Go(func() error {
			a, err := d.store.Get(ctx, ref)
			if errors.Is(err, store.ErrNotFound) {
				return nil
			}
			found[i] = []alert.Alert{a}
			return err
		})
	}
	err = group.Wait()
	return slices.Concat(found...), err
}

// readAccount reads every channel's alerts that are open or were resolved since a time.
func (d *Desk) readAccount(ctx context.Context, since time.Time) ([]alert.Alert, error) {
	// In this order, an alert that is resolved between the two reads is seen twice and not missed.
	open, err := d.store.Open(ctx)
	if err != nil {
		return nil, err
	}
	resolved, err := store.Collect(d.store.WithStatus(ctx, alert.Resolved, since))
	return newest(open, resolved), err
}

// newest keeps the latest version of each alert.
func newest(lists ...[]alert.Alert) []alert.Alert {
	byRef := map[alert.Ref]alert.Alert{}
	for _, list := range lists {
		for _, a := range list {
			if a.Version >= byRef[a.Ref].Version {
				byRef[a.Ref] = a
			}
		}
	}
	return slices.Collect(maps.Values(byRef))
}
