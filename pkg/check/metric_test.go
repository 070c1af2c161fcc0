package check_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/check"
)

// meteredWorker has a timeout of five minutes.
const meteredWorker, meteredTable = "audio-gen", "dynamo-production-jobs"

// meter is a pipeline with its metric check, on a clock of minutes from the test's start.
type meter struct {
	*pipeline
	start  time.Time
	check  *check.Metrics
	open   []alert.Alert
	logged []time.Time
	logErr error
}

func newMeter(t *testing.T) *meter {
	m := &meter{pipeline: newPipeline(t)}
	m.start = m.clock.Now()
	m.check = &check.Metrics{Config: m.cfg, CloudWatch: cloudwatch.NewFromConfig(m.cloud.Config()), Logged: m, Telemetry: m.telemetry()}
	return m
}

func (m *meter) LoggedFailures(_ context.Context, component string, from, until time.Time) ([]time.Time, error) {
	return slices.DeleteFunc(slices.Clone(m.logged), func(at time.Time) bool {
		return component != meteredWorker || at.Before(from) || at.After(until)
	}), m.logErr
}

func (m *meter) minute(n int) time.Time { return m.start.Add(time.Duration(n) * time.Minute) }

// worker publishes as Lambda does: for the function, and for the account.
func (m *meter) worker(metric string, minute int, value float64) {
	for _, dimensions := range []map[string]string{{"FunctionName": "rrq-audio-gen"}, nil} {
		m.cloud.PutMetric(localaws.Datapoint{Namespace: "AWS/Lambda", Metric: metric, Dimensions: dimensions, At: m.minute(minute), Value: value})
	}
}

func (m *meter) table(metric, operation string, minute int) {
	dimensions := map[string]string{"TableName": "production-jobs"}
	if operation != "" {
		dimensions["Operation"] = operation
	}
	m.cloud.PutMetric(localaws.Datapoint{Namespace: "AWS/DynamoDB", Metric: metric, Dimensions: dimensions, At: m.minute(minute), Value: 2})
}

func (m *meter) alerted(component, condition string, minute int) {
	m.open = append(m.open, alert.Alert{Component: component, Context: alert.Context{Condition: condition}, LastSeenAt: m.minute(minute)})
}

func (m *meter) tryAt(minute int) (check.Findings, error) {
	m.clock.Advance(m.minute(minute).Sub(m.clock.Now()))
	found, err := m.check.Run(m.t.Context(), check.Poll{Now: m.clock.Now(), LastSighted: m.sighted[m.check], Open: m.open})
	if err == nil {
		m.sighted[m.check] = m.clock.Now()
	}
	for _, observation := range found.Failing {
		require.NoError(m.t, observation.Validate())
	}
	return found, err
}

func (m *meter) readAt(minute int) check.Findings {
	m.t.Helper()
	found, err := m.tryAt(minute)
	require.NoError(m.t, err)
	return found
}

func TestAnErrorThatNoLogExplainsIsRaisedOnceItsLogIsOverdue(t *testing.T) {
	m := newMeter(t)
	m.worker("Errors", 0, 1)
	assert.Empty(t, m.readAt(10).Failing, "it may have run for five minutes, and its log may take five more")

	found := m.readAt(20).Failing
	require.Len(t, found, 1)
	o := found[0]
	assert.Equal(t, []any{alert.LambdaError, alert.High, alert.FromMetric, meteredWorker, "", true, m.start},
		[]any{o.Type, o.Severity, o.Source, o.Component, o.Condition, o.Unplaced, o.OccurredAt})
	assert.Empty(t, m.readAt(30).Failing)
}

func TestEachLoggedFailureExplainsOneInvocation(t *testing.T) {
	for name, c := range map[string]struct {
		async                       bool
		errors, logged, unexplained []int
	}{
		"logged at once":                   {errors: []int{3}, logged: []int{3}},
		"logged at its timeout":            {errors: []int{3}, logged: []int{8}},
		"a log from before the invocation": {errors: []int{3}, logged: []int{1}, unexplained: []int{3}},
		"a log from after its timeout":     {errors: []int{3}, logged: []int{11}, unexplained: []int{3}},
		"two errors and one log":           {errors: []int{3, 3}, logged: []int{4}, unexplained: []int{3}},
		"overlapping invocations":          {errors: []int{3, 5}, logged: []int{6, 10}},
		"one log across two readings":      {errors: []int{9, 14}, logged: []int{14}, unexplained: []int{14}},
		"Lambda's own retries":             {async: true, errors: []int{3, 4, 6}, logged: []int{3}},
		"more than Lambda's own retries":   {async: true, errors: []int{3, 4, 6, 7}, logged: []int{3}, unexplained: []int{7}},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMeter(t)
			m.cfg.Components[meteredWorker].Lambda.Async = c.async
			m.cloud.SetPageSize(2)
			for _, minute := range c.errors {
				m.worker("Errors", minute, 1)
			}
			for _, minute := range c.logged {
				m.logged = append(m.logged, m.minute(minute).Add(20*time.Second))
			}
			var raised []int
			ids := map[string]bool{}
			for minute := 20; minute <= 50; minute += 10 {
				for _, o := range m.readAt(minute).Failing {
					if !ids[o.ID] {
						ids[o.ID], raised = true, append(raised, int(o.OccurredAt.Sub(m.start).Minutes()))
					}
				}
			}
			assert.Equal(t, c.unexplained, raised)
		})
	}
}

func TestErrorsDuringBlindnessAreCaughtUpOn(t *testing.T) {
	m := newMeter(t)
	m.readAt(0)
	m.worker("Errors", 5, 1)
	assert.Len(t, m.readAt(180).Failing, 1)
}

func TestAWorkerIsWellOnlyOnCleanInvocationsAfterItsAlert(t *testing.T) {
	for name, c := range map[string]struct {
		arrange func(*meter)
		well    bool
	}{
		"clean invocations":         {func(m *meter) { m.worker("Invocations", 3, 2) }, true},
		"no invocations":            {func(m *meter) { m.worker("Invocations", 3, 0) }, false},
		"the one that failed":       {func(m *meter) { m.worker("Invocations", 0, 1) }, false},
		"its log may be on its way": {func(m *meter) { m.worker("Invocations", 9, 1) }, false},
		"a later error":             {func(m *meter) { m.worker("Invocations", 3, 1); m.worker("Errors", 8, 1) }, false},
		"an error that the worker caught": {func(m *meter) {
			m.worker("Invocations", 3, 1)
			m.logged = []time.Time{m.minute(4)}
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMeter(t)
			m.alerted(meteredWorker, "", 0)
			c.arrange(m)
			assert.Equal(t, c.well, wellSince(m.readAt(10), meteredWorker, "").Equal(m.minute(3)))
		})
	}
}

func TestThrottlingCanWakeSomeoneOnlyWhenNothingGetsThrough(t *testing.T) {
	m := newMeter(t)
	throttled := func(minute int) alert.Observation {
		m.worker("Throttles", minute-1, 4)
		found := m.readAt(minute)
		require.Len(t, found.Failing, 1)
		assert.Empty(t, found.Well)
		m.alerted(meteredWorker, check.ConditionThrottle, minute)
		return found.Failing[0]
	}
	first := throttled(0)
	assert.Equal(t, []any{alert.Medium, check.ConditionThrottle, time.Duration(0)}, []any{first.Severity, first.Condition, first.HighAfter})
	assert.Equal(t, 30*time.Minute, throttled(10).HighAfter)
	m.worker("Invocations", 15, 1)
	assert.Zero(t, throttled(20).HighAfter)

	m.worker("Invocations", 25, 1)
	found := m.readAt(30)
	assert.Empty(t, found.Failing)
	assert.Equal(t, m.minute(25), wellSince(found, meteredWorker, check.ConditionThrottle))
}

func TestATablesFailedWritesAreRaisedAndThenClearedByGoodOnes(t *testing.T) {
	for name, c := range map[string]struct {
		metric, operation, condition string
		want                         alert.Type
	}{
		"throttled":             {"WriteThrottleEvents", "", check.ConditionThrottle, alert.DynamoThrottle},
		"throttled by an index": {"ThrottledRequests", "PutItem", check.ConditionThrottle, alert.DynamoThrottle},
		"a fault in DynamoDB":   {"SystemErrors", "UpdateItem", check.ConditionWrite, alert.DynamoWriteFailure},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMeter(t)
			m.readAt(0)
			m.table("ConsumedWriteCapacityUnits", "", 7)
			m.table(c.metric, c.operation, 8)
			found := m.readAt(10).Failing
			require.Len(t, found, 1)
			assert.Equal(t, []any{c.want, alert.Medium, meteredTable, c.condition, m.minute(10)},
				[]any{found[0].Type, found[0].Severity, found[0].Component, found[0].Condition, found[0].OccurredAt})

			m.alerted(meteredTable, c.condition, 10)
			assert.Equal(t, check.Findings{}, m.readAt(20), "a table that nobody writes to is not known to be well")
			m.table("ConsumedWriteCapacityUnits", "", 28)
			assert.Equal(t, m.minute(28), wellSince(m.readAt(30), meteredTable, c.condition))

			m.open = nil
			for _, again := range m.readAt(60).Failing {
				assert.Equal(t, found[0].ID, again.ID, "the hourly look must not make old news new")
			}
		})
	}
}

func TestTheOnlyWriteOfAQuietTableIsSeenToFailWithinTheHour(t *testing.T) {
	m := newMeter(t)
	m.table("SystemErrors", "PutItem", 2)
	var found []alert.Observation
	for minute := 0; minute <= 60; minute += 10 {
		found = append(found, m.readAt(minute).Failing...)
	}
	require.Len(t, found, 1)
	assert.Equal(t, alert.DynamoWriteFailure, found[0].Type)
}

func TestFailedReadsAndConditionsAreNoWriteFailures(t *testing.T) {
	m := newMeter(t)
	m.table("ThrottledRequests", "Query", -2)
	m.table("SystemErrors", "GetItem", -2)
	m.table("ConditionalCheckFailedRequests", "", -2)
	m.worker("Errors", -20, 0)
	m.worker("Throttles", -2, 0)
	assert.Empty(t, m.readAt(0).Failing)
}

func TestMetricsThatCannotBeReadAreNeverTakenForZero(t *testing.T) {
	for why, spoil := range map[string]func(*meter){
		"AccessDenied":    func(m *meter) { m.cloud.Inject(localaws.Fault{Service: localaws.CloudWatch, Code: "AccessDenied"}) },
		"InternalError":   func(m *meter) { m.cloud.SetMetricStatus("InternalError") },
		"PartialData":     func(m *meter) { m.cloud.SetMetricStatus("PartialData") },
		"logged failures": func(m *meter) { m.logErr = errors.New("no table") },
	} {
		t.Run(why, func(t *testing.T) {
			m := newMeter(t)
			m.alerted(meteredWorker, "", 0)
			m.worker("Errors", -20, 1)
			m.worker("Invocations", 2, 1)
			spoil(m)
			found, err := m.tryAt(10)
			require.ErrorContains(t, err, why)
			assert.Equal(t, check.Findings{}, found)
		})
	}
}

func TestAnIdleAccountPaysForFewMetrics(t *testing.T) {
	m := newMeter(t)
	for minute := -180; minute <= 60; minute += 2 {
		m.worker("Errors", minute, 0)
		m.worker("Throttles", minute, 0)
	}
	m.readAt(0)
	before := m.cloud.MetricsQueried()
	for minute := 2; minute <= 60; minute += 2 {
		if _, err := m.tryAt(minute); minute%10 == 0 {
			require.NoError(t, err)
		} else {
			require.ErrorIs(t, err, check.ErrNotDue)
		}
	}
	const signals, tableDetail = 2 + 3*2, 3 * 10
	assert.Equal(t, 6*signals+tableDetail, m.cloud.MetricsQueried()-before, "in an hour")
}
