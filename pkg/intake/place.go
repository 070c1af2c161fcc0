package intake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/awserr"
	"github.com/rrq-factory/sentinel/pkg/host"
	"github.com/rrq-factory/sentinel/pkg/queue"
	"github.com/rrq-factory/sentinel/pkg/redact"
)

const (
	// hostPatience is the delivery, over a minute after the first, at which a passing
	// fault in the host's tables is no longer waited out and the operator is told instead.
	hostPatience = 4
	// hostTimeout leaves a message the time to be filed after the host has hung twice.
	hostTimeout = 3 * time.Second
	// clockSkew allows for the host and Lambda disagreeing on the time.
	clockSkew = 5 * time.Second
)

// place asks the host's tables whose failure it is, and whether SENTINEL is switched on for them.
func (in Intake) place(ctx context.Context, e evidence) (at alert.Placement, active bool, err error) {
	o := e.Observation
	if o.JobID == "" || in.Config.Host.Jobs == nil {
		return in.withOperator(ctx, o, "")
	}
	asking, cancel := context.WithTimeout(ctx, hostTimeout)
	defer cancel()
	job, found, err := in.Host.Job(asking, o.JobID)
	if err == nil && !found {
		return in.withOperator(ctx, o, "the job is not in the host's table, so its owner is unknown")
	}
	var owner host.Channel
	if err == nil {
		owner, err = in.Host.Owner(asking, job)
	}
	switch {
	case errors.Is(err, host.ErrNoOwner):
		return in.withOperator(ctx, o, err.Error())
	case err != nil && (awserr.Permanent(err) || e.deliveries >= hostPatience):
		return in.withOperator(ctx, o, "the job's owner could not be read: "+err.Error())
	case err != nil:
		return at, false, err
	case o.ChannelID != "" && o.ChannelID != owner.ID:
		return at, false, errForeign
	case !owner.Autopilot:
		return at, false, nil
	}
	if doubt := in.doubt(o, job); doubt != "" {
		return in.withOperator(ctx, o, doubt)
	}
	step := cmp.Or(o.Step, in.Config.Components[o.Component].Step)
	if step == 0 && job.Step != 0 {
		step = job.Pending()
	}
	return alert.Placement{ChannelID: owner.ID, UserID: owner.UserID, Step: step, OneWorkflow: in.Config.Inngest != nil}, true, nil
}

var errForeign = queue.Reject(queue.Foreign, errors.New("the observation names a channel that does not own its job"))

// doubt says why the job cannot be the one that failed in this component, or is empty.
func (in Intake) doubt(o alert.Observation, job host.Job) string {
	component, watched := in.Config.Components[o.Component]
	switch step := component.Step; {
	case !watched:
		return o.Component + " is not in the configuration"
	case step == 0 || job.At(step):
		return ""
	case job.Passed(step) && !job.UpdatedAt.Before(o.OccurredAt.Add(-clockSkew)):
		return "" // it may well have been at the step then, and has moved on since
	default:
		return fmt.Sprintf("%s works at step %d, but the job is at step %d", o.Component, step, job.Step)
	}
}

// withOperator places what no tenant certainly owns. If it cannot be told whether anybody is on autopilot, the operator should hear.
func (in Intake) withOperator(ctx context.Context, o alert.Observation, handsOff string) (alert.Placement, bool, error) {
	at := alert.Placement{ChannelID: in.Config.Operator.Channel, HandsOff: redact.Clip(handsOff, 500)}
	if o.ChannelID != "" && o.ChannelID != at.ChannelID && handsOff == "" {
		return at, false, errForeign
	}
	if o.JobID != "" {
		at.Step, at.OneWorkflow = cmp.Or(o.Step, in.Config.Components[o.Component].Step), in.Config.Inngest != nil
	}
	if o.Source == alert.FromDrill {
		return at, true, nil
	}
	ctx, cancel := context.WithTimeout(ctx, hostTimeout)
	defer cancel()
	autopilot, err := in.Host.AnyAutopilot(ctx)
	return at, autopilot || err != nil, nil
}
