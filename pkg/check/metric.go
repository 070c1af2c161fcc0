package check

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/telemetry"
)

// ErrNotDue is a check's way of sitting a poll out. It has neither seen nor failed to see.
var ErrNotDue = errors.New("the check is not due")

// The conditions that metrics reveal, besides a worker's failures.
const (
	ConditionThrottle = "throttle"
	ConditionWrite    = "write"
)

const (
	// publishDelay is how late a datapoint, or a log line, is expected to arrive at worst.
	publishDelay = 5 * time.Minute
	// firstMetricLook is how far back the first reading looks for errors, and longestMetricLook any other.
	firstMetricLook   = time.Hour
	longestMetricLook = 6 * time.Hour
)

// FailureLog says when a worker's failed invocations were reported by its logs.
type FailureLog interface {
	LoggedFailures(ctx context.Context, component string, from, until time.Time) ([]time.Time, error)
}

// Metrics reads CloudWatch: Lambda errors that no log explains, Lambda
// throttles, and the tables' failed writes. Each metric read is paid for, so
// it reads a few signals and then only the detail that they call for.
type Metrics struct {
	Config     *config.Config
	CloudWatch cloudwatch.GetMetricDataAPIClient
	Logged     FailureLog
	Telemetry  *telemetry.Telemetry
}

// Name implements Check.
func (c *Metrics) Name() string { return "metrics" }

// Watches implements Check.
func (c *Metrics) Watches() []string {
	return append(namesOfKind(c.Config, config.KindLambda), namesOfKind(c.Config, config.KindTable)...)
}

// metricWatch is one component's share of a reading.
type metricWatch interface {
	// earliest is the first minute that it needs.
	earliest() time.Time
	signals() []metricID
	details() []metricID
	judge(context.Context, *Findings) error
}

// Run implements Check.
func (c *Metrics) Run(ctx context.Context, poll Poll) (Findings, error) {
	every := c.Config.Limits.MetricsEvery.Duration
	if poll.Now.Sub(poll.LastSighted) < every {
		return Findings{}, ErrNotDue
	}
	look := metricLook{Metrics: c, poll: poll, now: poll.Now.UTC(), last: poll.LastSighted.UTC(), readings: readings{}}
	if poll.LastSighted.IsZero() {
		look.last = look.now.Add(-every)
	} else if oldest := look.now.Add(-max(longestMetricLook, 2*every)); look.last.Before(oldest) {
		look.last = oldest
	}
	var watches []metricWatch
	for _, component := range c.Config.OfKind(config.KindLambda) {
		watches = append(watches, lambdaWatch{look.at(component)})
	}
	for _, component := range c.Config.OfKind(config.KindTable) {
		watches = append(watches, tableWatch{look.at(component)})
	}
	from := look.now
	for _, watch := range watches {
		if earliest := watch.earliest(); earliest.Before(from) {
			from = earliest
		}
	}

	var err error
	for _, wanted := range []func(metricWatch) []metricID{metricWatch.signals, metricWatch.details} {
		var metrics []metricID
		for _, watch := range watches {
			metrics = append(metrics, wanted(watch)...)
		}
		if err = look.readings.read(ctx, c.CloudWatch, from.Truncate(time.Minute), look.end(), metrics); err != nil {
			break
		}
	}
	var findings Findings
	for _, watch := range watches {
		err = errors.Join(err, watch.judge(ctx, &findings))
	}
	if err != nil {
		findings.Well = nil // A metric that could not be read may be the one that says otherwise.
	}
	return findings, err
}

// metricLook is one reading, as it concerns one component.
type metricLook struct {
	*Metrics
	poll      Poll
	now, last time.Time
	readings  readings
	component config.Component
}

func (l metricLook) at(component config.Component) metricLook {
	l.component = component
	return l
}

// fresh is the first minute that the last reading may not have seen in full.
func (l metricLook) fresh() time.Time { return l.last.Add(-publishDelay).Truncate(time.Minute) }

// settled is the first minute that this reading may not be seeing in full.
func (l metricLook) settled() time.Time { return l.now.Add(-publishDelay).Truncate(time.Minute) }

// end is the minute after the present one.
func (l metricLook) end() time.Time { return l.now.Truncate(time.Minute).Add(time.Minute) }

// unseen is the first minute after the last sighting of the component's open
// alerts for a condition, and says whether there are any. It is zero if not.
func (l metricLook) unseen(condition string) (minute time.Time, open bool) {
	for _, a := range l.poll.Open {
		if a.JobID == "" && a.Component == l.component.Name && a.Context.Condition == condition {
			minute, open = laterOf(minute, a.LastSeenAt.UTC().Truncate(time.Minute).Add(time.Minute)), true
		}
	}
	return minute, open
}

func laterOf(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

// condition reports a standing condition. Its id is that of the latest bad
// minute, so that readings which overlap do not report one bad spell twice.
func (l metricLook) condition(kind alert.Type, condition string, latest time.Time, message string) alert.Observation {
	return sightedAt(l.poll.Now, alert.Observation{
		ID: "metric:" + l.component.Name + ":" + condition + ":" + stamp(latest), Source: alert.FromMetric,
		Component: l.component.Name, Condition: condition, Type: kind, Severity: alert.Medium,
		Message:    message,
		Diagnosis:  alert.Diagnosis{Retryable: true},
		OccurredAt: l.poll.Now,
	})
}

// well adds evidence that a condition has ended, if an alert waits for it:
// work was done since the alert's last sighting, and none of it went wrong.
func (l metricLook) well(findings *Findings, condition string, work, trouble series, evidence string) {
	from, open := l.unseen(condition)
	from = laterOf(from, l.fresh().Add(-l.longestWork()))
	worked := work.active(from, l.end())
	if open && len(worked) > 0 && trouble != nil && trouble.total(from, l.end()) == 0 {
		findings.Well = append(findings.Well, Well{Component: l.component.Name, Condition: condition, Since: worked[0], Evidence: evidence})
	}
}

// longestWork is how long after its minute a datapoint's work may have ended.
func (l metricLook) longestWork() time.Duration {
	if lambda := l.component.Lambda; lambda != nil {
		return lambda.Timeout.Duration
	}
	return 0
}

func clockTime(t time.Time) string { return t.UTC().Format("15:04 UTC") }
