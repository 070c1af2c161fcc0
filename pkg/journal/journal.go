// Package journal owns the handler's account of its own work: log lines, metrics and the daily counts.
// All three are derived from how an alert changed, so no step has to remember to report itself.
package journal

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/store"
	"github.com/rrq-factory/sentinel/pkg/telemetry"
)

// Journal is safe for concurrent use.
type Journal struct {
	Log       *slog.Logger
	Telemetry *telemetry.Telemetry
	Store     *store.Store
	Clock     clockwork.Clock

	mu    sync.Mutex
	tally store.Tally
}

// Count records what became of one piece of work.
func (j *Journal) Count(counter store.Counter) {
	j.Telemetry.Count(telemetry.Work, 1, telemetry.Result(counter))
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.tally == nil {
		j.tally = store.Tally{}
	}
	j.tally[counter]++
}

// About returns a logger whose lines carry the alert's three ids.
func (j *Journal) About(a *alert.Alert) *slog.Logger {
	return j.Log.With("observationId", a.Context.ObservationID, "alertId", a.AlertID, "attemptId", a.Attempt.ID,
		"channelId", a.ChannelID, "component", a.Component, "jobId", a.JobID)
}

// Changed records a change that has been saved. Before is the zero Alert for a new one.
func (j *Journal) Changed(ctx context.Context, before, after *alert.Alert) {
	level := slog.LevelInfo
	was := before.Notices.All()
	for route, delivery := range after.Notices.All() {
		if delivery.State != was[route].State && delivery.State != alert.Due && delivery.State != "" {
			j.Telemetry.Count(telemetry.Notices, 1, telemetry.Route(route), telemetry.State(delivery.State))
			if delivery.State == alert.Refused && route != alert.ToInbox {
				level = slog.LevelWarn
			}
		}
		if delivery.State == alert.Due && (delivery.Failures > was[route].Failures || delivery.Note != was[route].Note) && delivery.Note != "" {
			j.About(after).WarnContext(ctx, "A notice failed", "route", route, "error", delivery.Note)
		}
	}
	for _, entry := range newEntries(before.Timeline, after.Timeline) {
		j.About(after).Log(ctx, level, entry.Text, "status", after.Status)
	}
	if before.AlertID == "" {
		j.Telemetry.Count(telemetry.AlertsOpened, 1, telemetry.Component(after.Component), telemetry.Type(after.Type), telemetry.Severity(after.Severity))
	}
	if after.Phase != alert.Assessing && before.Phase == alert.Assessing && after.Plan.Action != alert.NoAction && after.Plan.Action != "" {
		j.Count(store.Investigated)
		j.Telemetry.Count(telemetry.Investigations, 1, telemetry.Planner(after.Plan.Planner))
		j.Telemetry.Count(telemetry.ModelCost, int64(after.Plan.Cost-before.Plan.Cost))
	}
	if after.Acted() && after.Attempt.Outcome != before.Attempt.Outcome {
		j.Telemetry.Count(telemetry.Recoveries, 1, telemetry.Action(after.Plan.Action), telemetry.Outcome(after.Attempt.Outcome))
	}
	if after.Resolved && !before.Resolved {
		j.Telemetry.Observe(telemetry.ResolutionTime, after.ResolvedAt.Sub(after.CreatedAt).Seconds(), telemetry.Resolution(after.Resolution))
		if after.Resolution == alert.Recovered {
			j.Count(store.Recovered)
		}
	}
}

func newEntries(before, after []alert.Entry) []alert.Entry {
	for i := len(after) - 1; i >= 0 && len(before) > 0; i-- {
		if after[i] == before[len(before)-1] {
			return after[i+1:]
		}
	}
	return after
}

// Flush saves the counts and sends the telemetry. Call it last: neither may delay the work, and losing either fails nothing.
func (j *Journal) Flush(ctx context.Context) {
	j.mu.Lock()
	tally := j.tally
	j.tally = nil
	j.mu.Unlock()

	var flushing sync.WaitGroup
	flushing.Go(func() { j.Telemetry.Flush(ctx) })
	bounded, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if err := j.Store.Count(bounded, j.Clock.Now(), tally); err != nil {
		j.Log.WarnContext(ctx, "The daily counts were not saved", "error", err)
	}
	flushing.Wait()
}
