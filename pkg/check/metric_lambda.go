package check

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/telemetry"
)

const (
	lambdaErrors      = "Errors"
	lambdaThrottles   = "Throttles"
	lambdaInvocations = "Invocations"

	// Lambda tries an asynchronous event three times, waiting one minute and then two.
	asyncTries = 3
	asyncWaits = 3 * time.Minute
)

// lambdaWatch reads one worker's metrics.
type lambdaWatch struct{ metricLook }

func (w lambdaWatch) metric(name string) metricID {
	return lambdaMetric(name, w.component.Lambda.Function)
}

// ripe spans the minutes to judge now. An error is stamped with its
// invocation's start, so its log may come a whole timeout and a delay later.
// The span overlaps the last one, for datapoints that came later still.
func (w lambdaWatch) ripe() (from, until time.Time) {
	from = w.fresh().Add(-publishDelay - w.longestWork())
	if w.poll.LastSighted.IsZero() {
		from = w.now.Add(-firstMetricLook - w.longestWork())
	}
	return from.Truncate(time.Minute), w.settled().Add(-w.longestWork()).Truncate(time.Minute)
}

// reach is how far before an error's minute, and how far after its start, the log that explains it may lie.
func (w lambdaWatch) reach() (before, after time.Duration) {
	const clockSkew = 15 * time.Second
	before, after = clockSkew, time.Minute+w.longestWork()+clockSkew
	if w.component.Lambda.Async {
		retries := (asyncTries-1)*w.longestWork() + asyncWaits
		before, after = before+retries, after+retries
	}
	return before, after
}

// earliest takes in the errors before the ripe ones, since they have first claim on the logs.
func (w lambdaWatch) earliest() time.Time {
	from, _ := w.ripe()
	before, after := w.reach()
	return from.Add(-2 * (before + after))
}

func (w lambdaWatch) signals() []metricID {
	return []metricID{lambdaMetric(lambdaErrors, ""), lambdaMetric(lambdaThrottles, "")}
}

// stirred reports whether the account's total calls for the worker's own
// figure. The poller's own invocations keep that total publishing zeros, so
// one without datapoints proves nothing.
func (w lambdaWatch) stirred(name string, from, until time.Time) bool {
	account := w.readings[lambdaMetric(name, "")]
	return len(account) == 0 || account.total(from, until) > 0
}

func (w lambdaWatch) details() []metricID {
	_, failing := w.unseen("")
	_, throttled := w.unseen(ConditionThrottle)
	var wanted []metricID
	if from, until := w.ripe(); failing || w.stirred(lambdaErrors, from, until) {
		wanted = append(wanted, w.metric(lambdaErrors))
	}
	if throttled || w.stirred(lambdaThrottles, w.fresh(), w.end()) {
		wanted = append(wanted, w.metric(lambdaThrottles))
	}
	if failing || throttled {
		wanted = append(wanted, w.metric(lambdaInvocations))
	}
	return wanted
}

func (w lambdaWatch) judge(ctx context.Context, findings *Findings) error {
	w.judgeThrottles(findings)
	failures := w.readings[w.metric(lambdaErrors)]
	from, until := w.ripe()
	_, open := w.unseen("")
	if failures == nil || (!open && failures.total(from, until) == 0) {
		return nil
	}
	before, _ := w.reach()
	logged, err := w.Logged.LoggedFailures(ctx, w.component.Name, w.earliest().Add(-before), w.end())
	if err != nil {
		return fmt.Errorf("read the logged failures of %s: %w", w.component.Name, err)
	}
	unexplained := w.unexplained(failures, logged, until)
	for _, minute := range unexplained.active(from, until) {
		findings.Failing = append(findings.Failing, w.unexplainedError(minute, unexplained[minute]))
	}

	// A worker that catches its errors fails in its log alone, and that log may still be on its way.
	trouble := maps.Clone(failures)
	for _, at := range logged {
		trouble[at.UTC().Truncate(time.Minute)]++
	}
	work := maps.Clone(w.readings[w.metric(lambdaInvocations)])
	maps.DeleteFunc(work, func(minute time.Time, _ float64) bool { return !minute.Before(w.settled()) })
	w.well(findings, "", work, trouble, "invocations since then have had no errors")
	return nil
}

// unexplained gives each error, oldest first, the oldest logged failure within
// reach that is not used up, and returns the errors left over.
func (w lambdaWatch) unexplained(failures series, logged []time.Time, until time.Time) series {
	perLog := 1.0
	if w.component.Lambda.Async {
		perLog = asyncTries
	}
	before, after := w.reach()
	left, used := series{}, make([]float64, len(logged))
	for _, minute := range failures.active(w.earliest(), until) {
		left[minute] = failures[minute]
		for i, at := range logged {
			if !at.Before(minute.Add(-before)) && !at.After(minute.Add(after)) {
				explained := min(left[minute], perLog-used[i])
				left[minute], used[i] = left[minute]-explained, used[i]+explained
			}
		}
	}
	return left
}

func (w lambdaWatch) unexplainedError(minute time.Time, count float64) alert.Observation {
	lambda := w.component.Lambda
	message := fmt.Sprintf("%s failed %.0f time(s) in invocations started at %s, and no log line says why; check that log group %s is being forwarded",
		lambda.Function, count, clockTime(minute), lambda.LogGroup)
	return sightedAt(w.poll.Now, alert.Observation{
		ID: "metric:" + w.component.Name + ":errors:" + stamp(minute), Source: alert.FromMetric,
		Component: w.component.Name, Type: alert.LambdaError, Severity: alert.High, Unplaced: true,
		Message:    message,
		Evidence:   alert.Evidence{LogGroup: lambda.LogGroup},
		OccurredAt: minute,
	})
}

// judgeThrottles wakes nobody for calls that are being turned away and retried.
// It does for a worker that stays shut out: still throttled, with nothing getting through.
func (w lambdaWatch) judgeThrottles(findings *Findings) {
	throttles, invocations := w.readings[w.metric(lambdaThrottles)], w.readings[w.metric(lambdaInvocations)]
	if throttles != nil || !w.stirred(lambdaThrottles, w.fresh(), w.end()) {
		w.Telemetry.Count(telemetry.LambdaThrottles, throttles.total(w.fresh(), w.settled()), telemetry.Component(w.component.Name))
	}
	w.well(findings, ConditionThrottle, invocations, throttles, "invocations since then have not been throttled")

	from, open := w.unseen(ConditionThrottle)
	from = laterOf(from, w.fresh())
	minutes := throttles.active(from, w.end())
	if len(minutes) == 0 {
		return
	}
	observation := w.condition(alert.LambdaError, ConditionThrottle, minutes[len(minutes)-1], fmt.Sprintf(
		"%s was throttled %d time(s) since %s; check its reserved concurrency and the account's limit",
		w.component.Lambda.Function, throttles.total(from, w.end()), clockTime(minutes[0])))
	// A long invocation is counted only when it ends, under the minute in which it began.
	if open && invocations != nil && invocations.total(w.fresh().Add(-w.longestWork()), w.end()) == 0 {
		observation.HighAfter = w.Config.Limits.HighAfter.Duration
	}
	findings.Failing = append(findings.Failing, observation)
}
