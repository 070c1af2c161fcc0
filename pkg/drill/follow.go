package drill

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
)

// leg is a stage of the alert's life.
type leg struct {
	name string
	// queue feeds the handler that does this leg.
	queue string
	// end reads from the alert when the leg ended, which is zero until it has, and what came of it.
	end func(*alert.Alert) (time.Time, string)
}

const (
	intake   = "intake"
	planning = "plan"
)

func (r *run) legs() []leg {
	legs := []leg{
		{intake, r.names.Observations, func(a *alert.Alert) (time.Time, string) { return a.CreatedAt, "stored as " + a.AlertID }},
		{"alerts queue", r.names.Alerts, func(a *alert.Alert) (time.Time, string) { return a.StartedAt, "a handler took it up" }},
		{planning, r.names.Alerts, planned},
		{"recoveries queue", r.names.Recoveries, func(a *alert.Alert) (time.Time, string) {
			return a.Attempt.IntentAt, "a handler recorded its intent to act"
		}},
		{"action", r.names.Recoveries, func(a *alert.Alert) (time.Time, string) { return a.Attempt.FinishedAt, a.Attempt.Detail }},
	}
	if r.Text {
		legs = append(legs, leg{"page", r.names.Recoveries, func(a *alert.Alert) (time.Time, string) {
			if a.Notices.Operator.State != alert.Sent {
				return time.Time{}, ""
			}
			return a.Notices.Operator.At, "topic " + r.names.Topic + " accepted it; check that it reached you"
		}})
	}
	return append(legs, leg{"resolution", r.names.Recoveries, func(a *alert.Alert) (time.Time, string) {
		if a.Resolution != alert.DrillDone {
			return time.Time{}, ""
		}
		return a.ResolvedAt, "resolved as " + string(a.Resolution)
	}})
}

// planned takes its time from the timeline, the only place that records it.
func planned(a *alert.Alert) (time.Time, string) {
	i := slices.IndexFunc(a.Timeline, func(entry alert.Entry) bool { return strings.HasSuffix(entry.Text, a.Plan.Rationale) })
	switch {
	case a.Plan.Planner == "" || gaveUp(a) || i < 0:
		return time.Time{}, ""
	case a.Plan.Planner == alert.ByModel:
		return a.Timeline[i].At, fmt.Sprintf("by model %s, for $%.4f: %s", a.Plan.PlannerNote, a.Plan.Cost.Dollars(), a.Plan.Rationale)
	}
	return a.Timeline[i].At, "by the rules, because " + a.Plan.PlannerNote
}

func gaveUp(a *alert.Alert) bool {
	return a.Attempt.Outcome != "" && a.Attempt.Outcome != alert.Succeeded
}

// follow watches the alert until it is through, has ended otherwise, or is out of time, and returns it as last seen.
// Intake is timed on this machine and the rest by the handler's own stamps, so that no figure spans two clocks.
func (r *run) follow(ctx context.Context, sentAt time.Time) (a *alert.Alert, err error) {
	remaining, movedAt := r.legs(), sentAt
	var previousEnd time.Time
	for {
		if a, err = r.read(ctx, a); err != nil {
			return a, err
		}
		for a != nil && len(remaining) > 0 {
			end, detail := remaining[0].end(a)
			if end.IsZero() {
				break
			}
			stage := Stage{Name: remaining[0].name, Outcome: Passed, Millis: millis(end.Sub(previousEnd)), Detail: detail}
			if stage.Name == intake {
				stage.Millis = millis(r.Clock.Since(sentAt))
			} else if stage.Name == planning && a.Plan.Planner == alert.ByRules && r.Config.Model.ID != config.NoModel {
				stage.Outcome, stage.Look = Degraded, "`sentinel doctor`, which checks access to the model"
			}
			r.record(stage)
			remaining, previousEnd, movedAt = remaining[1:], end, r.Clock.Now()
		}
		switch {
		case len(remaining) == 0:
			return a, nil
		case a != nil && (a.Resolved || gaveUp(a)):
			r.record(Stage{Name: remaining[0].name, Outcome: Failed, Detail: lastWord(a), Look: "`sentinel show " + a.AlertID + "`"})
			return a, nil
		case r.Clock.Since(sentAt) >= r.Timeout:
			r.record(r.stalled(remaining[0], a, r.Clock.Since(movedAt)))
			return a, nil
		}
		select {
		case <-ctx.Done(): // The next read ends it, having had a last chance to find the alert.
		case <-r.Clock.After(glance):
		}
	}
}

// read keeps the alert as it was last seen if it cannot be read now.
func (r *run) read(ctx context.Context, last *alert.Alert) (*alert.Alert, error) {
	reading, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
	defer cancel()
	_, a, err := r.Store.Incident(reading, alert.ComponentIncident(Component, r.id))
	if err != nil {
		return last, fmt.Errorf("follow the drill: %w", err)
	}
	return a, ctx.Err()
}

func lastWord(a *alert.Alert) string { return a.Timeline[len(a.Timeline)-1].Text }

func (r *run) stalled(at leg, a *alert.Alert, waited time.Duration) Stage {
	stage := Stage{
		Name: at.name, Outcome: Stalled, Millis: millis(waited), Detail: "no alert was stored; the drill will still run if its message is taken later",
		Look: fmt.Sprintf("%s, the handler's trigger on queue %s, and `sentinel status`", logsOf(r.names.Handler), at.queue),
	}
	if a != nil {
		stage.Detail = "the alert last said: " + cmp.Or(a.Notices.Operator.Note, a.Waiting, lastWord(a))
	}
	return stage
}
