package forward_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	logspb "go.opentelemetry.io/proto/otlp/logs/v1"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/deploy"
	"github.com/rrq-factory/sentinel/pkg/detect"
	"github.com/rrq-factory/sentinel/pkg/telemetry"
)

func TestARecordCarriesItsTimeSeverityIDsAndComponentButNoSecret(t *testing.T) {
	w := newWorld(t)
	require.NoError(t, w.forward(start, starting, node("WARN", "sent Authorization: Bearer abcdefghijklmnopqrstuvwxyz012345"), "raw output", report))

	records := w.LogRecords()
	require.Len(t, records, 5)
	assert.EqualValues(t, epoch.Add(2*time.Millisecond).UnixNano(), records[2].GetTimeUnixNano())
	assert.Equal(t, logspb.SeverityNumber_SEVERITY_NUMBER_WARN, records[2].GetSeverityNumber())
	assert.NotContains(t, w.bodies()[2], "abcdefghij")
	assert.Equal(t, map[string]string{"requestId": request, "jobId": "brief-7"}, attributes(records[3].GetAttributes()))
	export := w.Exports()[0]
	assert.Equal(t, "av-sync", attributes(export.Logs[0].GetResource().GetAttributes())["component"])
	assert.Equal(t, "key", export.Header.Get("Signoz-Ingestion-Key"))
	assert.Empty(t, w.CallsTo(localaws.SQS, "SendMessageBatch"), "a healthy invocation needs no message")
}

func TestAWholeFailureIsSentAsTheSameObservationEachTime(t *testing.T) {
	w := newWorld(t)
	for range 2 {
		require.NoError(t, w.forward(start, starting, failed, report))
		w.restart()
	}
	messages := w.messages()
	require.Len(t, messages, 2)
	require.NoError(t, messages[0].Observation.Validate())
	assert.Equal(t, "brief-7", messages[0].Observation.JobID)
	assert.Equal(t, messages[0], messages[1])
}

func TestBatchesThatReachDifferentProcessesMergeIntoOneFailure(t *testing.T) {
	w := newWorld(t)
	require.NoError(t, w.forward(strings.TrimSpace(report)+"\tStatus: timeout"))
	w.restart()
	require.NoError(t, w.forward(start, starting))

	var merged detect.Invocation
	for _, message := range w.messages() {
		require.NoError(t, message.Fragment.Validate())
		merged = merged.Merge(*message.Fragment)
	}
	failures := merged.Failures(w.clock.Now())
	require.Len(t, failures, 1)
	assert.Equal(t, alert.LambdaTimeout, failures[0].Type)
	assert.Equal(t, "brief-7", failures[0].JobID)
}

func TestWithNoCollectorItOnlyDetects(t *testing.T) {
	w := newWorld(t)
	delete(w.env, deploy.CollectorEndpoint)
	require.NoError(t, w.forward(start, failed, report))
	assert.Len(t, w.messages(), 1)
	assert.Empty(t, w.Exports())
}

func TestADeadQueueFailsTheEventButNotTheExport(t *testing.T) {
	w := newWorld(t)
	w.Inject(localaws.Fault{Service: localaws.SQS})
	assert.ErrorContains(t, w.forward(start, failed, report), "send to queue observations")
	assert.Len(t, w.LogRecords(), 3)
	assert.Empty(t, w.Metrics(), "the event will come again")
}

func TestReportLinesBecomeWorkerMetrics(t *testing.T) {
	w := newWorld(t)
	other := func(line string) string { return strings.ReplaceAll(line, "6513", "7777") }
	require.NoError(t, w.forward(start, failed, report, other(start), other(report)))

	got := map[string]float64{}
	for _, metric := range w.Metrics() {
		for _, point := range metric.GetSum().GetDataPoints() {
			got[metric.GetName()] += float64(point.GetAsInt())
		}
		for _, point := range metric.GetHistogram().GetDataPoints() {
			got[metric.GetName()] += point.GetSum()
		}
	}
	assert.InDeltaMapValues(t, map[string]float64{
		telemetry.RecordsForwarded.Name: 5, telemetry.WorkerInvocations.Name: 2, telemetry.WorkerFailures.Name: 1, telemetry.WorkerDuration.Name: 16.24,
	}, got, 1e-9)
}

func TestABurstSharesMetricRequestsAndLosesNoCount(t *testing.T) {
	w := newWorld(t)
	for range 49 {
		require.NoError(t, w.forward("line"))
	}
	w.clock.Advance(time.Second)
	require.NoError(t, w.forward("line"))

	assert.Len(t, w.CallsTo(localaws.OTLP, "ExportMetrics"), 11)
	var counted int64
	for _, metric := range w.Metrics() {
		counted += metric.GetSum().GetDataPoints()[0].GetAsInt()
	}
	assert.EqualValues(t, 50, counted)
}

func TestLongFragmentsStayWithinSQSsLimit(t *testing.T) {
	w := newWorld(t)
	var lines []string
	for i := range 10 * 25 {
		line := node("ERROR", fmt.Sprintf("[av-sync][job-%d] FAILED: %s", i, strings.Repeat("<", 2000)))
		lines = append(lines, strings.Replace(line, "6513", fmt.Sprintf("%04d", i/25), 1))
	}
	require.NoError(t, w.forward(lines...))
	assert.Len(t, w.CallsTo(localaws.SQS, "SendMessageBatch"), 10)
}

func TestABadRecordDoesNotSinkTheRest(t *testing.T) {
	for name, bad := range map[string]string{
		"invalid UTF-8":       "{\"timestamp\":1,\"message\":\"a\xff\xfeb\"}",
		"half a surrogate":    `{"timestamp":1,"message":"a\ud800b"}`,
		"a broken escape":     `{"timestamp":1,"message":"a\qb"}`,
		"a bad request id":    "{\"timestamp\":1,\"message\":\"START RequestId: \xff\\u0000\"}",
		"wrong types":         `{"timestamp":"now","message":7}`,
		"an impossible time":  `{"timestamp":9000000000000000000,"message":"panic: x"}`,
		"not an object":       `null`,
		"deep nesting":        `{"timestamp":1,"message":` + strings.Repeat("[", 200_000) + strings.Repeat("]", 200_000) + `}`,
		"nesting in its text": record(0, strings.Repeat(`{"a":`, 200_000)),
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			require.NoError(t, w.forwarder.Forward(t.Context(), pack(batchOf(bad, record(1, start), record(2, failed), record(3, report)))))
			assert.Len(t, w.LogRecords(), 4)
			assert.Len(t, w.messages(), 1)
		})
	}
}

func TestAnEventThatCannotBeReadIsRefusedWithItsCause(t *testing.T) {
	w := newWorld(t)
	whole := pack(batchOf(record(0, "line")))
	for cause, payload := range map[string][]byte{
		"no awslogs.data":     []byte(`{"Records":[]}`),
		"not from a":          []byte(strings.Repeat(`{"awslogs":`, 100_000)),
		"not base64":          []byte(`{"awslogs":{"data":"!"}}`),
		"invalid header":      []byte(`{"awslogs":{"data":"bm90IGd6aXAgYXQgYWxs"}}`),
		"unexpected EOF":      []byte(string(whole[:60]) + `"}}`),
		"not JSON":            pack("hello"),
		"no logGroup":         pack(`{"logEvents":[{}]}`),
		"limit of 6 MiB":      make([]byte, 7<<20),
		"limit of 16 MiB":     pack(strings.Repeat("\x00", 17<<20)),
		"limit of 100000 rec": pack(batchOf(strings.Repeat("{},", 100_000) + "{}")),
	} {
		assert.ErrorContains(t, w.forwarder.Forward(t.Context(), payload), cause)
	}
	assert.Empty(t, w.Exports())
	require.NoError(t, w.forwarder.Forward(t.Context(), whole))
	assert.Equal(t, []string{"line"}, w.bodies())
}

func TestCloudWatchsOwnProbeIsIgnored(t *testing.T) {
	w := newWorld(t)
	require.NoError(t, w.forwarder.Forward(t.Context(), pack(`{"messageType":"CONTROL_MESSAGE","logGroup":"","logEvents":[{"message":"CWL CONTROL MESSAGE"}]}`)))
	assert.Empty(t, w.Exports())
}
