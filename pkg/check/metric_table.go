package check

import (
	"context"
	"fmt"
	"time"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/telemetry"
)

const (
	// These two have the table as their only dimension.
	tableWrites         = "ConsumedWriteCapacityUnits"
	tableWriteThrottles = "WriteThrottleEvents"
	// These two exist only for each operation. The second also counts writes that an index held back.
	tableSystemErrors      = "SystemErrors"
	tableThrottledRequests = "ThrottledRequests"

	// quietTableEvery is how often the detail of a table without writes is read all the same: its only write may have failed.
	quietTableEvery = time.Hour
)

var writeOperations = []string{"PutItem", "UpdateItem", "DeleteItem", "BatchWriteItem", "TransactWriteItems"}

// tableWatch reads one table's metrics.
type tableWatch struct{ metricLook }

func (w tableWatch) metric(name string) metricID {
	return tableMetric(name, w.component.Table.Name, "")
}

// thorough reports whether this is the reading that looks at every table's detail.
func (w tableWatch) thorough() bool {
	return w.poll.LastSighted.IsZero() || w.now.Truncate(quietTableEvery).After(w.last)
}

func (w tableWatch) earliest() time.Time {
	if w.thorough() && !w.poll.LastSighted.IsZero() {
		return w.last.Truncate(quietTableEvery).Add(-publishDelay)
	}
	return w.fresh()
}

func (w tableWatch) signals() []metricID {
	return []metricID{w.metric(tableWrites), w.metric(tableWriteThrottles)}
}

func (w tableWatch) details() []metricID {
	busy := w.thorough()
	for _, signal := range w.signals() {
		busy = busy || w.readings[signal].total(w.fresh(), w.end()) > 0
	}
	for _, condition := range []string{ConditionThrottle, ConditionWrite} {
		_, open := w.unseen(condition)
		busy = busy || open
	}
	if !busy {
		return nil
	}
	return append(w.byOperation(tableSystemErrors), w.byOperation(tableThrottledRequests)...)
}

func (w tableWatch) byOperation(name string) []metricID {
	var metrics []metricID
	for _, operation := range writeOperations {
		metrics = append(metrics, tableMetric(name, w.component.Table.Name, operation))
	}
	return metrics
}

func (w tableWatch) overOperations(name string) series {
	sum := series{}
	for _, metric := range w.byOperation(name) {
		for minute, value := range w.readings[metric] {
			sum[minute] += value
		}
	}
	return sum
}

func (w tableWatch) judge(_ context.Context, findings *Findings) error {
	failures, throttles := w.overOperations(tableSystemErrors), w.overOperations(tableThrottledRequests)
	for minute, events := range w.readings[w.metric(tableWriteThrottles)] {
		throttles[minute] = max(throttles[minute], events) // Both count the same writes.
	}
	w.judgeCondition(findings, alert.DynamoWriteFailure, ConditionWrite, failures, "failed inside DynamoDB")
	w.judgeCondition(findings, alert.DynamoThrottle, ConditionThrottle, throttles, "been throttled")
	if w.readings[w.metric(tableWriteThrottles)] != nil {
		count := failures.total(w.fresh(), w.settled()) + throttles.total(w.fresh(), w.settled())
		w.Telemetry.Count(telemetry.DynamoWriteErrors, count, telemetry.Table(w.component.Table.Name))
	}
	return nil
}

func (w tableWatch) judgeCondition(findings *Findings, kind alert.Type, condition string, trouble series, what string) {
	w.well(findings, condition, w.readings[w.metric(tableWrites)], trouble, "no write since then has "+what)
	from, _ := w.unseen(condition)
	from = laterOf(from, w.earliest())
	if minutes := trouble.active(from, w.end()); len(minutes) > 0 {
		findings.Failing = append(findings.Failing, w.condition(kind, condition, minutes[len(minutes)-1], fmt.Sprintf(
			"%d write(s) to table %s have %s since %s", trouble.total(from, w.end()), w.component.Table.Name, what, clockTime(minutes[0]))))
	}
}
