// Package intake owns turning evidence into alerts: finding whose failure it
// is, telling news from repeats, and filing it under its one incident.
package intake

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/jonboulle/clockwork"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/detect"
	"github.com/rrq-factory/sentinel/pkg/fragment"
	"github.com/rrq-factory/sentinel/pkg/host"
	"github.com/rrq-factory/sentinel/pkg/journal"
	"github.com/rrq-factory/sentinel/pkg/ledger"
	"github.com/rrq-factory/sentinel/pkg/queue"
	"github.com/rrq-factory/sentinel/pkg/redact"
	"github.com/rrq-factory/sentinel/pkg/store"
)

// Intake takes messages off the observations queue.
type Intake struct {
	Config  *config.Config
	Clock   clockwork.Clock
	Store   *store.Store
	Host    *host.Host
	Ledger  *ledger.Ledger
	Alerts  queue.Sender
	Journal *journal.Journal
}

// evidence is an observation on its way in.
type evidence struct {
	alert.Observation
	// deliveries counts the times that its message has come, this one included.
	deliveries int
	// guard, if set, is a change that must succeed for it to be filed.
	guard func() store.Change
}

// Take is safe to repeat from any point.
func (in Intake) Take(ctx context.Context, message queue.Message) error {
	switch {
	case message.Observation != nil:
		return in.observe(ctx, evidence{Observation: *message.Observation, deliveries: message.Deliveries})
	case message.Fragment != nil:
		return in.assemble(ctx, *message.Fragment, message.Deliveries)
	case message.Failed != nil:
		observation, err := in.fromDestination(ctx, *message.Failed)
		if err != nil {
			return err
		}
		return in.observe(ctx, evidence{Observation: observation, deliveries: message.Deliveries})
	}
	return queue.Reject(queue.Malformed, errors.New("the message holds no evidence"))
}

var errOvertaken = errors.New("more of the invocation has arrived")

func (in Intake) assemble(ctx context.Context, part detect.Invocation, deliveries int) error {
	now := in.Clock.Now().UTC()
	assembly, err := fragment.New(in.Store).Add(ctx, part, now)
	if err != nil {
		return err
	}
	for _, o := range assembly.Failures(now) {
		if err := o.Validate(); err != nil {
			return queue.Reject(queue.Malformed, err)
		}
		// A failure is filed as having no job only while nobody has learned its job.
		e := evidence{Observation: o, deliveries: deliveries}
		if o.Unplaced {
			e.guard = assembly.Unchanged
		}
		if err := in.observe(ctx, e); errors.Is(err, errOvertaken) {
			return in.assemble(ctx, part, deliveries)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (in Intake) observe(ctx context.Context, o evidence) error {
	o.Observation = in.normalise(o.Observation)
	if o.Cleared {
		return in.clear(ctx, o.Observation)
	}
	var result store.Counter
	err := store.Retry(ctx, func() (err error) {
		if result, err = in.file(ctx, o); o.guard != nil && errors.Is(err, store.ErrConflict) {
			return errOvertaken
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("observation %s: %w", o.ID, err)
	}
	in.Journal.Count(result)
	return nil
}

// normalise applies the configuration, and trusts no sender to have redacted.
func (in Intake) normalise(o alert.Observation) alert.Observation {
	o.Message = redact.Clip(o.Message, alert.MaxMessage)
	o.Signature = cmp.Or(o.Signature, string(o.Type))
	o.OccurredAt, o.ObservedAt = o.OccurredAt.UTC(), o.ObservedAt.UTC()
	if now := in.Clock.Now().UTC(); o.OccurredAt.After(now) {
		o.OccurredAt = now // no evidence of recovery could be newer than a failure in the future
	}
	if o.Survived {
		o.Severity = alert.Medium
	} else if o.Source != alert.FromDrill {
		o.Severity = cmp.Or(in.Config.Severities[o.Type], o.Severity)
	}
	if in.Config.Host.Jobs != nil && ledger.IsInputJob(o.JobID) {
		o.JobID = "" // the kit made this id up, and the host's table cannot know it
	}
	worker := in.Config.Components[o.Component].Lambda
	if o.Source == alert.FromLog && o.JobID == "" && o.Evidence.RequestID != "" && worker != nil && worker.Async && o.Blame != alert.BlameDeployment {
		o.Unplaced = true // its on-failure record will name the input
	}
	return o
}

func (in Intake) clear(ctx context.Context, o alert.Observation) error {
	return store.Retry(ctx, func() error {
		_, latest, err := in.Store.Incident(ctx, alert.ComponentIncident(o.Component, o.Condition))
		if err != nil || latest == nil {
			return err
		}
		cleared := *latest
		if !cleared.Clear(o, in.Clock.Now().UTC(), in.Config.Policy()) {
			return nil
		}
		if err := in.Store.Commit(ctx, in.Store.Put(&cleared)); err != nil {
			return err
		}
		in.Journal.Changed(ctx, latest, &cleared)
		return nil
	})
}
