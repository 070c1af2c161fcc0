package demo

import (
	"time"

	"github.com/rrq-factory/sentinel/internal/localaws"
)

// countInTable adds to one of a table's metrics.
func (s *stage) countInTable(table, metric, operation string, n float64) {
	dimensions := map[string]string{"TableName": table}
	if operation != "" {
		dimensions["Operation"] = operation
	}
	s.Cloud.PutMetric(localaws.Datapoint{Namespace: "AWS/DynamoDB", Metric: metric, Dimensions: dimensions, Value: n})
}

// nextReading skips to when the paid metrics are read again.
func (s *stage) nextReading() {
	s.Advance(s.Config.Limits.MetricsEvery.Duration)
	s.pass(2 * time.Minute)
}

var platformScenarios = []scenario{
	{"workflow-fails", "A workflow runs out of retries. It is rerun from the failed step, and the job gets past it.", func(s *stage) {
		s.jobAt("av-sync")
		s.FailRun(s.AddRun(production, s.job, localaws.RunRunning), "step-10-av-sync: socket hang up")
		s.pass(2 * time.Minute)
		s.do(s.MoveOn(s.ctx, s.job, "av-sync"))
		s.pass(2 * time.Minute)
	}},
	{"workflow-stalls", "A job sits in one step for over 20 minutes. Nothing is done beside its live run.", func(s *stage) {
		s.jobAt("shorts-gen")
		s.AddRun(production, s.job, localaws.RunRunning)
		s.Advance(20 * time.Minute)
		s.pass(2 * time.Minute)
	}},
	{"table-throttled", "Writes to a table are throttled for a while. It is the operator's, and closes once writes flow again.", func(s *stage) {
		s.countInTable("production-jobs", "WriteThrottleEvents", "", 14)
		s.nextReading()
		s.Advance(time.Minute)
		s.countInTable("production-jobs", "ConsumedWriteCapacityUnits", "", 40)
		s.nextReading()
	}},
	{"table-write-fails", "DynamoDB fails some writes. The operator gets a notice.", func(s *stage) {
		s.countInTable("pipeline-state", "ConsumedWriteCapacityUnits", "", 5)
		s.countInTable("pipeline-state", "SystemErrors", "PutItem", 3)
		s.nextReading()
	}},
	{"worker-throttled", "Lambda throttles code-agent, which leaves no log at all. The metrics catch it.", func(s *stage) {
		s.CountInLambda("code-agent", "Throttles", 6)
		s.nextReading()
	}},
	{"blind-check", "Inngest refuses SENTINEL's key. Blind is not healthy: after 30 minutes the operator is paged.", func(s *stage) {
		s.Cloud.Inject(localaws.Fault{Service: localaws.Inngest, Status: 401})
		s.pass(4 * time.Minute)
		s.Advance(28 * time.Minute)
		s.pass(2 * time.Minute)
	}},
}
