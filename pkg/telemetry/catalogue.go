package telemetry

import "go.opentelemetry.io/otel/attribute"

// Kind is how a metric's values add up.
type Kind string

// The kinds.
const (
	KindCounter   Kind = "counter"
	KindGauge     Kind = "gauge"
	KindHistogram Kind = "histogram"
)

// Metric describes one metric.
type Metric struct {
	Name string
	// Unit is in UCUM notation.
	Unit string
	Kind Kind
	// Keys are the attributes that it keeps. Others are dropped, so that a stray id cannot multiply its series.
	Keys []attribute.Key
	// Buckets are a histogram's upper bounds.
	Buckets []float64
}

// A metric has a type for its kind, so that recording it the wrong way does not compile.
type (
	// Counter is recorded with [Telemetry.Count].
	Counter struct{ *Metric }
	// Gauge is recorded with [Telemetry.Gauge].
	Gauge struct{ *Metric }
	// Histogram is recorded with [Telemetry.Observe].
	Histogram struct{ *Metric }
)

// The forwarder's metrics.
var (
	WorkerInvocations = counter("sentinel.worker.invocations", "{invocation}", componentKey)
	WorkerFailures    = counter("sentinel.worker.failures", "{invocation}", componentKey)
	// WorkerDuration is in seconds.
	WorkerDuration = histogram("sentinel.worker.duration", "s",
		[]float64{0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 30, 60, 120, 180, 300, 450, 600, 900, 1800}, componentKey)
	RecordsForwarded = counter("sentinel.records.forwarded", "{record}", componentKey)
)

// The poller's metrics. Ages are in seconds. A gauge is set at every poll, to zero too:
// one that is left alone shows as no data.
var (
	LambdaThrottles      = counter("sentinel.lambda.throttles", "{invocation}", componentKey)
	HeartbeatAge         = gauge("sentinel.heartbeat.age", "s", componentKey, instanceKey)
	WorkflowRunsActive   = gauge("sentinel.workflow.runs.active", "{run}", componentKey)
	WorkflowRunsFinished = counter("sentinel.workflow.runs.finished", "{run}", componentKey, outcomeKey)
	DynamoWriteErrors    = counter("sentinel.dynamodb.write_errors", "{request}", tableKey)
	VoiceQuotaRemaining  = gauge("sentinel.voice.quota.remaining", "{character}", accountKey)
	OpenAlerts           = gauge("sentinel.alerts.open", "{alert}", severityKey)
	// PendingAge is the age of the oldest alert that SENTINEL still has work to do on.
	PendingAge  = gauge("sentinel.alerts.pending_age", "s")
	BlindChecks = gauge("sentinel.checks.blind", "{check}")
	Polls       = counter("sentinel.polls", "{poll}")
)

// The handler's metrics. Times are in seconds.
var (
	Work           = counter("sentinel.work", "{item}", resultKey)
	AlertsOpened   = counter("sentinel.alerts.opened", "{alert}", componentKey, typeKey, severityKey)
	ResolutionTime = histogram("sentinel.alerts.resolution_time", "s",
		[]float64{5, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 28800, 86400}, resolutionKey)
	Notices        = counter("sentinel.notices", "{notice}", routeKey, stateKey)
	Recoveries     = counter("sentinel.recoveries", "{attempt}", actionKey, outcomeKey)
	Investigations = counter("sentinel.investigations", "{investigation}", plannerKey)
	// ModelCost is in millionths of a US dollar, and includes calls whose answer was not used.
	ModelCost = counter("sentinel.model.cost", "{microUSD}")
	QueueAge  = histogram("sentinel.queue.age", "s",
		[]float64{0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 30, 60, 120, 300, 900, 1800}, queueKey)
)

// The EC2 agent's metrics, in bytes.
var (
	GPUMemoryUsed  = gauge("sentinel.gpu.memory.used", "By", componentKey, instanceKey, gpuKey)
	GPUMemoryTotal = gauge("sentinel.gpu.memory.total", "By", componentKey, instanceKey, gpuKey)
)

var catalogue []*Metric

// Catalogue lists every metric.
func Catalogue() []Metric {
	metrics := make([]Metric, len(catalogue))
	for i, metric := range catalogue {
		metrics[i] = *metric
	}
	return metrics
}

func declare(metric Metric) *Metric {
	catalogue = append(catalogue, &metric)
	return &metric
}

func counter(name, unit string, keys ...attribute.Key) Counter {
	return Counter{declare(Metric{Name: name, Unit: unit, Kind: KindCounter, Keys: keys})}
}

func gauge(name, unit string, keys ...attribute.Key) Gauge {
	return Gauge{declare(Metric{Name: name, Unit: unit, Kind: KindGauge, Keys: keys})}
}

func histogram(name, unit string, buckets []float64, keys ...attribute.Key) Histogram {
	return Histogram{declare(Metric{Name: name, Unit: unit, Kind: KindHistogram, Keys: keys, Buckets: buckets})}
}
