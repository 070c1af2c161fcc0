package check

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/inngest"
)

// A scheduled run may be late by a sixth of its period, and at least by leastGrace.
const (
	graceShare = 6
	leastGrace = 5 * time.Minute
)

// overruns raises live runs that are past MaxRun. One that never leaves the queue is timed from joining it.
func (l *workflowLook) overruns(ctx context.Context) error {
	limit := l.workflow.MaxRun.Duration
	if limit == 0 {
		return nil
	}
	due := func(run inngest.Run) time.Time { return cmp.Or(run.StartedAt, run.QueuedAt).Add(limit) }
	overdue := slices.DeleteFunc(slices.Clone(l.live), func(run inngest.Run) bool { return !l.now.After(due(run)) })
	jobs, err := l.jobsOf(ctx, overdue)
	standing := false
	for _, run := range slices.Backward(overdue) {
		overrun := alert.Observation{
			Type: alert.InngestStall, Evidence: alert.Evidence{RunID: run.ID},
			Message: fmt.Sprintf("%s has been %s for %s; its limit is %s",
				l.workflow.Function, strings.ToLower(string(run.Status)), inMinutes(l.now.Sub(due(run))+limit), inMinutes(limit)),
		}
		switch job, known := jobs[run.ID]; {
		case job != "":
			overrun.ID, overrun.JobID, overrun.OccurredAt = "workflow:overrun:"+run.ID, job, due(run)
			l.raise(overrun)
		case known && !standing:
			standing = true // The oldest speaks for the rest.
			l.raiseStanding(RunOverdue, overrun)
		}
	}
	if i := slices.IndexFunc(l.ended, inngest.Run.Completed); i >= 0 && !standing {
		l.well(RunOverdue, l.now, "run "+l.ended[i].ID+" completed, and none is overdue")
	}
	return err
}

// stoppage raises a schedule that has stopped, or never began. Runs that only pile up in the queue do not count.
func (l *workflowLook) stoppage(ctx context.Context) error {
	every := l.workflow.Every.Duration
	if every == 0 {
		return nil
	}
	patience := every + max(every/graceShare, leastGrace)
	started, err := l.list(ctx, inngest.Query{
		QueuedSince: l.now.Add(-patience), Limit: 1,
		Statuses: []inngest.Status{inngest.Running, inngest.Completed, inngest.Failed, inngest.Cancelled},
	})
	switch {
	case err != nil:
		return err
	case len(started) > 0:
		l.well(RunsStopped, l.now, "run "+started[0].ID+" came on time")
	default:
		l.raiseStanding(RunsStopped, alert.Observation{
			Type: alert.InngestStall, HighAfter: l.cfg.Limits.HighAfter.Duration,
			Message: fmt.Sprintf("%s has not run in the last %s; a run is expected every %s", l.workflow.Function, inMinutes(patience), inMinutes(every)),
		})
	}
	return nil
}

// unanswered raises work that the leading workflow reported and no run of this one took up in time.
func (l *workflowLook) unanswered(ctx context.Context) error {
	follows := l.workflow.Follows
	if follows == nil {
		return nil
	}
	leader, within := l.cfg.Components[follows.Component].Workflow.Function, follows.Within.Duration
	calls, err := l.inngest.Runs(ctx, inngest.Query{
		Functions: []string{leader}, Statuses: []inngest.Status{inngest.Completed}, EndedSince: l.since.Add(-within), Output: true,
	})
	if err != nil {
		return err
	}
	calls = slices.DeleteFunc(calls, func(call inngest.Run) bool {
		return !call.Reports(follows.When) || !l.now.After(call.EndedAt.Add(within))
	})
	raised := false
	if len(calls) > 0 {
		// A follower that failed is an alert already, so it counts as an answer.
		first := slices.MinFunc(calls, func(a, b inngest.Run) int { return a.QueuedAt.Compare(b.QueuedAt) })
		answers, err := l.list(ctx, inngest.Query{QueuedSince: first.QueuedAt, Statuses: []inngest.Status{inngest.Completed, inngest.Failed}, Limit: 1})
		if err != nil {
			return err
		}
		for _, call := range slices.Backward(calls) {
			// The leader may start its follower from a step, before it ends itself.
			if len(answers) > 0 && !answers[0].QueuedAt.Before(call.QueuedAt) {
				continue
			}
			if manual, err := l.awaitsPerson(ctx, call); err != nil {
				return err
			} else if manual {
				continue
			}
			raised = true
			l.raise(alert.Observation{
				ID: "workflow:unanswered:" + alert.Digest(l.name, call.ID), Type: alert.InngestStall, Condition: RunUnanswered, OccurredAt: call.EndedAt.Add(within),
				Message: fmt.Sprintf("%s reported %s in run %s, and no run of %s completed within %s",
					leader, follows.When, call.ID, l.workflow.Function, inMinutes(within)),
			})
		}
	}
	if i := slices.IndexFunc(l.ended, inngest.Run.Completed); i >= 0 && !raised {
		l.well(RunUnanswered, l.ended[i].EndedAt, "run "+l.ended[i].ID+" completed")
	}
	return nil
}

// awaitsPerson reports whether the run's event names a channel mode other than autopilot,
// in which what the run found waits for a person and not for a follower.
func (l *workflowLook) awaitsPerson(ctx context.Context, run inngest.Run) (bool, error) {
	channels := l.cfg.Host.Channels
	if channels == nil {
		return false, nil
	}
	mode, err := l.inngest.EventField(ctx, run, channels.ModeField)
	return mode != "" && !slices.ContainsFunc(channels.Autopilot, func(auto string) bool { return strings.EqualFold(auto, mode) }), err
}

func (l *workflowLook) raiseStanding(condition string, o alert.Observation) {
	o.Component = l.name
	l.raise(standingAt(l.now, condition, o))
}
