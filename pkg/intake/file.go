package intake

import (
	"cmp"
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/queue"
	"github.com/rrq-factory/sentinel/pkg/store"
	"github.com/rrq-factory/sentinel/pkg/telemetry"
)

// filing is what must be known before an observation can be filed.
type filing struct {
	at     alert.Placement
	active bool
	claim  store.Record[alert.Ref]
	latest *alert.Alert
}

// file makes one try at recording an observation. The mark that it was seen, the incident's claim
// and the alert are one transaction, so a crash or a rival leaves either all of them or none.
func (in Intake) file(ctx context.Context, o evidence) (store.Counter, error) {
	seen := store.NewShelf[string](in.Store, "observation", store.Memory)
	mark, err := seen.Get(ctx, o.ID)
	switch {
	case err != nil:
		return "", err
	case mark.Found && mark.Value != o.Intent():
		return "", queue.Reject(queue.Conflict, errors.New("its id was used before for another component, job or target"))
	case mark.Found:
		return store.Duplicate, nil
	}
	if explained, err := in.explainedSince(ctx, o.Observation); explained || err != nil {
		return store.Superseded, err
	}
	f, err := in.prepare(ctx, o)
	if err != nil || !f.active {
		return store.Dropped, err
	}

	now, policy, relation := in.Clock.Now().UTC(), in.Config.Policy(), alert.Fresh
	if f.latest != nil && f.latest.ChannelID == f.at.ChannelID {
		relation = f.latest.Relate(o.Observation, policy)
	}
	var (
		before, after alert.Alert
		changes       []store.Change
		news          = true
	)
	switch relation {
	case alert.Late:
		return store.Superseded, nil
	case alert.Joins:
		before, after = *f.latest, *f.latest
		news = after.Join(o.Observation, now, policy)
	case alert.Fresh:
		after = alert.New(store.NewAlertID(now), o.Observation, f.at, f.latest, now, policy)
		after.TraceParent = telemetry.TraceParent(ctx)
		changes = append(changes, in.Store.Address(&after))
	}
	newVictim := after.MayShareCause() && (!before.MayShareCause() || before.Component != after.Component || before.Context.Signature != after.Context.Signature)
	if newVictim {
		changes = append(changes, in.Store.NoteVictim(&after))
	}
	if o.guard != nil {
		changes = append(changes, o.guard())
	}
	mark.Value, f.claim.Value = o.Intent(), after.Ref
	if err := in.Store.Commit(ctx, append(changes, in.Store.Put(&after), in.Store.Claims().Swap(&f.claim), seen.Swap(&mark))...); err != nil {
		return "", err
	}
	in.Journal.Changed(ctx, &before, &after)
	if news || newVictim {
		in.announce(ctx, &after, newVictim)
	}
	return store.Accepted, nil
}

// prepare reads side by side. The incident is nearly always the one that the evidence itself suggests, so it is read without waiting for the host.
func (in Intake) prepare(ctx context.Context, e evidence) (f filing, err error) {
	o := e.Observation
	likely := alert.Placement{Step: cmp.Or(o.Step, in.Config.Components[o.Component].Step)}.Incident(o)
	var reads errgroup.Group
	reads.Go(func() (err error) { f.at, f.active, err = in.place(ctx, e); return err })
	reads.Go(func() (err error) { f.claim, f.latest, err = in.Store.Incident(ctx, likely); return err })
	reads.Go(func() error { return in.noteLogged(ctx, o) })
	reads.Go(func() error { return in.withdrawExplained(ctx, o) })
	if err = reads.Wait(); err == nil && f.active && f.at.Incident(o) != likely {
		f.claim, f.latest, err = in.Store.Incident(ctx, f.at.Incident(o))
	}
	return f, err
}

// announce does what follows from an alert that is safely stored. None of it may fail the
// observation: the sweep makes up for a lost nudge, and the next victim for a lost count.
func (in Intake) announce(ctx context.Context, a *alert.Alert, newVictim bool) {
	if newVictim {
		if err := in.raiseSharedCause(ctx, a); err != nil {
			in.Journal.About(a).WarnContext(ctx, "Could not tell whether other jobs share this cause", "error", err)
		}
	}
	if err := in.Alerts.Send(ctx, queue.Message{Alert: &a.Ref, TraceParent: telemetry.TraceParent(ctx)}); err != nil {
		in.Journal.About(a).WarnContext(ctx, "The alert waits for the next sweep", "error", err)
	}
}
