package brief

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/host"
	"github.com/rrq-factory/sentinel/pkg/store"
)

// Morning is what a scheduled run did.
type Morning struct {
	Date string `json:"date"`
	// Channels counts those whose brief was stored, the operator's included.
	Channels int `json:"channels"`
	// Marked counts the alerts that no earlier brief had included.
	Marked int `json:"marked"`
}

// RunMorning stores the day's brief for the operator and each autopilot channel,
// and marks the alerts in them. A repeat stores fresher briefs and leaves the
// marks alone. It does all that it can before reporting what failed.
func (d *Desk) RunMorning(ctx context.Context) (Morning, error) {
	facts, err := d.setting(ctx, d.clock.Now())
	if err != nil {
		return Morning{}, err
	}
	// Whatever was created in the last week is open, or was resolved in it.
	if facts.Alerts, err = d.readAccount(ctx, facts.Now.Add(-lookBack)); err != nil {
		return Morning{}, err
	}
	date, err := d.date(Today, facts.Now)
	if err != nil {
		return Morning{}, err
	}
	channels, listErr := d.tenants.Channels(ctx)
	run := &morningRun{Morning: Morning{Date: date}, failures: []error{listErr}}
	run.group.SetLimit(concurrency)
	run.start("the roster of old alerts", func() (Morning, error) {
		return Morning{}, d.rosters().Put(ctx, rosterKey, takeRoster(facts.Alerts, facts.Now))
	})

	operator := d.cfg.Operator.Channel
	run.start("channel "+operator, func() (Morning, error) {
		return d.deliver(ctx, date, facts.of(host.Channel{ID: operator}, facts.Alerts))
	})

	byChannel := map[string][]alert.Alert{}
	for _, a := range facts.Alerts {
		byChannel[a.ChannelID] = append(byChannel[a.ChannelID], a)
	}
	var quiet []string
	for _, channel := range channels {
		switch own := byChannel[channel.ID]; {
		case !channel.Autopilot || channel.ID == operator:
		case len(own) == 0:
			quiet = append(quiet, channel.ID)
		default:
			run.start("channel "+channel.ID, func() (Morning, error) {
				return d.deliver(ctx, date, facts.of(channel, slices.Concat(own, byChannel[operator])))
			})
		}
	}
	run.start("the quiet channels", func() (Morning, error) {
		return d.deliverQuiet(ctx, date, quiet, facts.of(host.Channel{Autopilot: true}, byChannel[operator]))
	})
	return run.wait()
}

// morningRun adds up parts that fail or succeed on their own.
type morningRun struct {
	group errgroup.Group

	mu sync.Mutex
	Morning
	failures []error
}

func (r *morningRun) start(name string, part func() (Morning, error)) {
	r.group.Go(func() error {
		done, err := part()
		r.mu.Lock()
		defer r.mu.Unlock()
		r.Channels, r.Marked = r.Channels+done.Channels, r.Marked+done.Marked
		if err != nil {
			r.failures = append(r.failures, fmt.Errorf("%s: %w", name, err))
		}
		return nil
	})
}

func (r *morningRun) wait() (Morning, error) {
	err := r.group.Wait()
	return r.Morning, errors.Join(append(r.failures, err)...)
}

// deliver stores one brief and only then marks its alerts, so that a mark is always true.
func (d *Desk) deliver(ctx context.Context, date string, facts Facts) (Morning, error) {
	summary, err := Compile(d.cfg, facts)
	if err != nil {
		return Morning{}, err
	}
	if summary, err = d.keep(ctx, date, summary); err != nil {
		return Morning{}, err
	}
	done := Morning{Channels: 1}
	for _, item := range slices.Concat(summary.OpenAlerts, summary.RecentResolutions) {
		if !item.BriefedAt.IsZero() {
			continue
		}
		_, err := d.store.Update(ctx, item.Ref, func(a *alert.Alert) error {
			if !a.BriefedAt.IsZero() {
				return errMarked
			}
			a.BriefedAt = summary.GeneratedAt
			return nil
		})
		if err == nil {
			done.Marked++
		} else if !errors.Is(err, errMarked) && !errors.Is(err, store.ErrNotFound) {
			return done, fmt.Errorf("mark %s: %w", item.AlertID, err)
		}
	}
	return done, nil
}

var errMarked = errors.New("already in a brief")

// deliverQuiet stores the one brief that every channel without alerts shares.
func (d *Desk) deliverQuiet(ctx context.Context, date string, channels []string, facts Facts) (Morning, error) {
	summary, err := Compile(d.cfg, facts)
	if err == nil {
		err = d.keepQuiet(ctx, date, channels, summary)
	}
	if err != nil {
		return Morning{}, err
	}
	return Morning{Channels: len(channels)}, nil
}
