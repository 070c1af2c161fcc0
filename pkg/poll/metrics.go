package poll

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/pollstate"
	"github.com/rrq-factory/sentinel/pkg/telemetry"
)

// The CloudWatch metrics that each completed poll publishes, without dimensions,
// in the deployment's namespace. Missing data means that no poll was completed.
const (
	// OverdueAlerts counts the HIGH alerts that are neither resolved nor told by their deadline.
	OverdueAlerts = "OverdueAlerts"
	// PausedMinutes is how long recoveries have been paused, or 0.
	PausedMinutes = "PausedMinutes"
)

// The envelope of CloudWatch's embedded metric format.
type (
	embeddedMetadata struct {
		Timestamp         int64
		CloudWatchMetrics []embeddedDirective
	}
	embeddedDirective struct {
		Namespace  string
		Dimensions [][]string
		Metrics    []embeddedMetric
	}
	embeddedMetric struct{ Name, Unit string }
)

func (r *round) reportCompleted(controls alert.Controls) error {
	open, _ := r.open() // A poll that could not read them is not completed.
	var overdue int
	for i := range open {
		if open[i].Overdue(r.now) {
			overdue++
		}
	}
	var paused time.Duration
	if controls.Paused() {
		paused = max(r.now.Sub(controls.Pause.Since), 0)
	}
	r.Telemetry.Count(telemetry.Polls, 1)
	err := json.NewEncoder(r.Out).Encode(map[string]any{
		"_aws": embeddedMetadata{Timestamp: r.now.UnixMilli(), CloudWatchMetrics: []embeddedDirective{{
			Namespace:  r.Config.Names().MetricNamespace,
			Dimensions: [][]string{{}},
			Metrics:    []embeddedMetric{{OverdueAlerts, "Count"}, {PausedMinutes, "None"}},
		}}},
		OverdueAlerts: overdue,
		PausedMinutes: int(paused / time.Minute),
	})
	if err != nil {
		return fmt.Errorf("print the poll's metrics: %w", err)
	}
	return nil
}

// gauge leaves out what is not known, which a zero would misreport.
func (r *round) gauge(state pollstate.State) {
	var blind float64
	for _, c := range state.Checks {
		if c.Blind {
			blind++
		}
	}
	r.Telemetry.Gauge(telemetry.BlindChecks, blind)

	open, err := r.open()
	if err != nil {
		return
	}
	var pending time.Duration
	bySeverity := map[alert.Severity]float64{}
	for _, a := range open {
		bySeverity[a.Severity]++
		if a.Phase != alert.Watching {
			pending = max(pending, r.now.Sub(a.CreatedAt))
		}
	}
	for _, severity := range alert.Severities {
		r.Telemetry.Gauge(telemetry.OpenAlerts, bySeverity[severity], telemetry.Severity(severity))
	}
	r.Telemetry.Gauge(telemetry.PendingAge, pending.Seconds())
}
