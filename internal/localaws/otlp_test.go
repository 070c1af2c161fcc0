package localaws

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	logspb "go.opentelemetry.io/proto/otlp/logs/v1"
	metricspb "go.opentelemetry.io/proto/otlp/metrics/v1"
	"google.golang.org/protobuf/proto"
)

func TestTheCollectorKeepsACompressedExport(t *testing.T) {
	c, _ := start(t)
	exporter := must(otlptracehttp.New(ctx, otlptracehttp.WithEndpointURL(c.OTLPURL()+"/v1/traces"), otlptracehttp.WithCompression(otlptracehttp.GzipCompression)))
	require.NoError(t, exporter.ExportSpans(ctx, tracetest.SpanStubs{{Name: "recover"}}.Snapshots()))
	require.Equal(t, "recover", c.Spans()[0].GetName())
}

func TestDatadogRefusesWhatDatadogWould(t *testing.T) {
	c, _ := start(t)
	post := func(signal string, message proto.Message, header ...string) int {
		status, _ := fetch(http.MethodPost, c.DatadogURL()+"/v1/"+signal, string(must(proto.Marshal(message))), append(header, "Content-Type", protobufType)...)
		return status
	}
	logs := func(size int) proto.Message {
		records := []*logspb.LogRecord{{SeverityText: strings.Repeat("x", size)}}
		return &logspb.LogsData{ResourceLogs: []*logspb.ResourceLogs{{ScopeLogs: []*logspb.ScopeLogs{{LogRecords: records}}}}}
	}
	counter := func(temporality metricspb.AggregationTemporality) proto.Message {
		metrics := []*metricspb.Metric{{Data: &metricspb.Metric_Sum{Sum: &metricspb.Sum{AggregationTemporality: temporality}}}}
		return &metricspb.MetricsData{ResourceMetrics: []*metricspb.ResourceMetrics{{ScopeMetrics: []*metricspb.ScopeMetrics{{Metrics: metrics}}}}}
	}
	require.Equal(t, 403, post("logs", logs(1)))
	require.Equal(t, 403, post("logs", logs(1), "dd-api-key", DatadogKey, "signoz-ingestion-key", "k"))
	require.Equal(t, 413, post("logs", logs(500_000), "dd-api-key", DatadogKey))
	require.Equal(t, 200, post("logs", logs(1), "dd-api-key", DatadogKey))
	require.Equal(t, 400, post("metrics", counter(metricspb.AggregationTemporality_AGGREGATION_TEMPORALITY_CUMULATIVE), "dd-api-key", DatadogKey))
	require.Equal(t, 200, post("metrics", counter(metricspb.AggregationTemporality_AGGREGATION_TEMPORALITY_DELTA), "dd-api-key", DatadogKey))
	require.Len(t, c.LogRecords(), 1)
	require.Len(t, c.Metrics(), 1)
}
