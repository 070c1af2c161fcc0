package localaws

import (
	"bytes"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	logspb "go.opentelemetry.io/proto/otlp/logs/v1"
	metricspb "go.opentelemetry.io/proto/otlp/metrics/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	statuspb "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/protobuf/proto"
)

const (
	otlpPrefix    = "_otlp"
	datadogPrefix = "_datadog"
	protobufType  = "application/x-protobuf"

	maxKeptExportBytes     = 64 << 20
	maxExportBytes         = 20 << 20
	maxDatadogWireBytes    = 500_000
	maxDatadogDecodedBytes = 5_000_000
)

// DatadogKey is the one dd-api-key that [Cloud.DatadogURL] accepts.
const DatadogKey = "local-datadog-key"

// Export is an OTLP request that was accepted. One of Logs, Metrics and Traces is set.
type Export struct {
	Header  http.Header
	Size    int // bytes after decompression
	Logs    []*logspb.ResourceLogs
	Metrics []*metricspb.ResourceMetrics
	Traces  []*tracepb.ResourceSpans
}

type otlpState struct {
	exports []Export
	size    int
}

// OTLPURL is an OTLP/HTTP protobuf collector that needs no key. Append /v1/logs, /v1/metrics or
// /v1/traces; the operations are "ExportLogs", "ExportMetrics" and "ExportTraces".
func (c *Cloud) OTLPURL() string { return c.URL + "/" + otlpPrefix }

// DatadogURL is the same collector under Datadog's rules. It needs [DatadogKey] in dd-api-key, and
// refuses other credentials, cumulative metrics, and payloads over 500 KB (5 MB decompressed).
func (c *Cloud) DatadogURL() string { return c.URL + "/" + datadogPrefix }

// Exports returns what the collector accepted, oldest first, up to the latest 64 MiB.
func (c *Cloud) Exports() []Export {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.otlp.exports)
}

// LogRecords returns the log records of all [Cloud.Exports].
func (c *Cloud) LogRecords() []*logspb.LogRecord {
	var records []*logspb.LogRecord
	for _, export := range c.Exports() {
		for _, resource := range export.Logs {
			for _, scope := range resource.GetScopeLogs() {
				records = append(records, scope.GetLogRecords()...)
			}
		}
	}
	return records
}

// Metrics returns the metrics of all [Cloud.Exports].
func (c *Cloud) Metrics() []*metricspb.Metric {
	var metrics []*metricspb.Metric
	for _, export := range c.Exports() {
		metrics = append(metrics, export.metrics()...)
	}
	return metrics
}

// Spans returns the spans of all [Cloud.Exports].
func (c *Cloud) Spans() []*tracepb.Span {
	var spans []*tracepb.Span
	for _, export := range c.Exports() {
		for _, resource := range export.Traces {
			for _, scope := range resource.GetScopeSpans() {
				spans = append(spans, scope.GetSpans()...)
			}
		}
	}
	return spans
}

func (e Export) metrics() []*metricspb.Metric {
	var metrics []*metricspb.Metric
	for _, resource := range e.Metrics {
		for _, scope := range resource.GetScopeMetrics() {
			metrics = append(metrics, scope.GetMetrics()...)
		}
	}
	return metrics
}

func otlpError(status int, code, message string) reply {
	return rawReply(protobufType, encoded(proto.Marshal(&statuspb.Status{Message: code + ": " + message}))).withStatus(status)
}

var exportOperations = map[string]string{"/v1/logs": "ExportLogs", "/v1/metrics": "ExportMetrics", "/v1/traces": "ExportTraces"}

func (c *Cloud) routeOTLP(r *request) action {
	signal, datadog := strings.CutPrefix(strings.TrimPrefix(r.URL.Path, "/"+otlpPrefix), "/"+datadogPrefix)
	r.call.Operation, r.call.Target = exportOperations[signal], r.URL.Path
	return func() reply {
		switch {
		case r.call.Operation == "" || r.Method != http.MethodPost:
			return r.fail(http.StatusNotFound, "NotFound", "POST to /v1/logs, /v1/metrics or /v1/traces")
		case datadog && !onlyDatadogKey(r.Header):
			return r.fail(http.StatusForbidden, "Forbidden", "send a valid dd-api-key and no other credential")
		case r.Header.Get("Content-Type") != protobufType:
			return r.fail(http.StatusUnsupportedMediaType, "UnsupportedMediaType", "send "+protobufType)
		}
		body, err := r.decompressed()
		if len(body) > maxExportBytes || datadog && (len(r.body) > maxDatadogWireBytes || len(body) > maxDatadogDecodedBytes) {
			return r.fail(http.StatusRequestEntityTooLarge, "TooLarge", "send smaller batches")
		}
		export := Export{Header: r.Header.Clone(), Size: len(body)}
		if err == nil {
			err = export.decode(path.Base(signal), body)
		}
		if err != nil {
			return r.fail(http.StatusBadRequest, "Malformed", err.Error())
		}
		if datadog && slices.ContainsFunc(export.metrics(), cumulative) {
			return r.fail(http.StatusBadRequest, "Cumulative", "send delta metrics")
		}
		c.keep(export)
		return rawReply(protobufType, nil)
	}
}

func onlyDatadogKey(header http.Header) bool {
	return header.Get("Dd-Api-Key") == DatadogKey &&
		header.Get("Authorization")+header.Get("Signoz-Ingestion-Key")+header.Get("Signoz-Access-Token") == ""
}

func (r *request) decompressed() ([]byte, error) {
	if r.Header.Get("Content-Encoding") != "gzip" {
		return r.body, nil
	}
	reader, err := gzip.NewReader(bytes.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(reader, maxExportBytes+1))
}

// decode reads the *Data messages, which equal the export requests on the wire and need no gRPC.
func (e *Export) decode(signal string, body []byte) error {
	var (
		logs    logspb.LogsData
		metrics metricspb.MetricsData
		traces  tracepb.TracesData
	)
	err := proto.Unmarshal(body, map[string]proto.Message{"logs": &logs, "metrics": &metrics, "traces": &traces}[signal])
	e.Logs, e.Metrics, e.Traces = logs.GetResourceLogs(), metrics.GetResourceMetrics(), traces.GetResourceSpans()
	return err
}

func cumulative(m *metricspb.Metric) bool {
	return slices.Contains([]metricspb.AggregationTemporality{
		m.GetSum().GetAggregationTemporality(),
		m.GetHistogram().GetAggregationTemporality(),
		m.GetExponentialHistogram().GetAggregationTemporality(),
	}, metricspb.AggregationTemporality_AGGREGATION_TEMPORALITY_CUMULATIVE)
}

func (c *Cloud) keep(export Export) {
	c.mu.Lock()
	defer c.mu.Unlock()
	o := &c.otlp
	o.exports, o.size = append(o.exports, export), o.size+export.Size
	for o.size > maxKeptExportBytes || len(o.exports) > historyLimit {
		o.size -= o.exports[0].Size
		o.exports[0] = Export{}
		o.exports = o.exports[1:]
	}
}
