// Package respond drives an alert's state machine: it saves each change, performs
// the effect that came with it, and feeds the result back in. It decides nothing itself.
package respond

import (
	"context"
	"crypto/rand"
	"errors"
	"reflect"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/journal"
	"github.com/rrq-factory/sentinel/pkg/notify"
	"github.com/rrq-factory/sentinel/pkg/plan"
	"github.com/rrq-factory/sentinel/pkg/queue"
	"github.com/rrq-factory/sentinel/pkg/remedy"
	"github.com/rrq-factory/sentinel/pkg/store"
	"github.com/rrq-factory/sentinel/pkg/telemetry"
)

// Each effect's timeout is well inside alert.LeaseTime.
const (
	lookTimeout    = 15 * time.Second
	planTimeout    = 40 * time.Second
	deliverTimeout = 15 * time.Second
	// wrapUpTime is kept back from an action, to record its result and send the text.
	wrapUpTime = 45 * time.Second
	// maxEffects ends a turn that other writers keep interrupting. The sweep starts another.
	maxEffects = 30
)

// Responder moves alerts on.
type Responder struct {
	Config     *config.Config
	Clock      clockwork.Clock
	Store      *store.Store
	Toolbox    remedy.Toolbox
	Planner    plan.Planner
	Notifier   notify.Notifier
	Recoveries queue.Sender
	Journal    *journal.Journal
}

// Attend takes an alert as far as it can go without waiting on a recovery.
func (r Responder) Attend(ctx context.Context, ref alert.Ref) error {
	return r.takeTurn(ctx, ref, false)
}

// Recover is Attend for a handler that can wait on one.
func (r Responder) Recover(ctx context.Context, ref alert.Ref) error {
	return r.takeTurn(ctx, ref, true)
}

func (r Responder) takeTurn(ctx context.Context, ref alert.Ref, mayAct bool) error {
	turn := alert.Turn{Holder: rand.Text(), MayAct: mayAct, Policy: r.Config.Policy()}
	a, err := r.Store.Get(ctx, ref)
	var event alert.Event = alert.Nudged{}
	for i := 0; err == nil && event != nil && i < maxEffects; i++ {
		var effect alert.Effect
		if effect, err = r.advance(ctx, &a, event, turn); err == nil {
			event, err = r.perform(ctx, &a, effect)
		}
	}
	if errors.Is(err, store.ErrNotFound) {
		return nil // it was withdrawn, or has expired
	}
	return err
}

// advance applies an event and saves the result, starting from a fresh copy whenever another writer got in first.
func (r Responder) advance(ctx context.Context, a *alert.Alert, event alert.Event, turn alert.Turn) (effect alert.Effect, err error) {
	stale := false
	err = store.Retry(ctx, func() (err error) {
		if stale {
			if *a, err = r.Store.Get(ctx, a.Ref); err != nil {
				return err
			}
		}
		stale, turn.Now = true, r.Clock.Now().UTC()
		next := *a
		if effect = next.Advance(event, turn); reflect.DeepEqual(&next, a) {
			return nil
		}
		if err := r.Store.Commit(ctx, r.Store.Put(&next)); err != nil {
			return err
		}
		r.Journal.Changed(ctx, a, &next)
		*a = next
		return nil
	})
	return effect, err
}

// perform returns the event that came of an effect, or nil if the turn is over.
func (r Responder) perform(ctx context.Context, a *alert.Alert, effect alert.Effect) (alert.Event, error) {
	switch effect := effect.(type) {
	case alert.Look:
		ctx, end := r.begin(ctx, a, "look", lookTimeout)
		defer end()
		return r.look(ctx, a)
	case alert.Choose:
		ctx, end := r.begin(ctx, a, "plan", planTimeout)
		defer end()
		granted, err := r.Store.Take(ctx, store.Investigations(r.Config.Limits.InvestigationsPerMinute, a.Severity), a.AlertID)
		if !granted {
			return alert.OverBudget{}, err
		}
		return alert.Planned{Plan: r.Planner.Plan(ctx, a, effect), Mode: effect.Mode}, nil
	case alert.HandOver:
		return nil, r.Recoveries.Send(ctx, queue.Message{Alert: &a.Ref, TraceParent: telemetry.TraceParent(ctx)})
	case alert.Act:
		patience := a.Plan.Limit
		if deadline, bounded := ctx.Deadline(); bounded {
			patience = min(patience, time.Until(deadline)-wrapUpTime)
		}
		ctx, end := r.begin(ctx, a, "act", patience)
		defer end()
		return alert.Acted{AttemptID: a.Attempt.ID, Progress: r.Toolbox.Start(ctx, a)}, nil
	case alert.Deliver:
		ctx, end := r.begin(ctx, a, "notify", deliverTimeout)
		defer end()
		return r.Notifier.Deliver(ctx, a, effect.Route), nil
	}
	return nil, nil
}

// begin gives an effect its span and its timeout.
func (r Responder) begin(ctx context.Context, a *alert.Alert, name string, timeout time.Duration) (context.Context, func()) {
	ctx, span := r.Journal.Telemetry.Start(ctx, name, "", telemetry.Component(a.Component), telemetry.JobID(a.JobID),
		telemetry.ObservationID(a.Context.ObservationID), telemetry.AlertID(a.AlertID), telemetry.AttemptID(a.Attempt.ID))
	ctx, cancel := context.WithTimeout(ctx, timeout)
	return ctx, func() {
		cancel()
		span.End()
	}
}
