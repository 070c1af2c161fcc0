package forward

import (
	"context"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/log"
	sdklog "go.opentelemetry.io/otel/sdk/log"
	"go.opentelemetry.io/otel/sdk/resource"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/detect"
	"github.com/rrq-factory/sentinel/pkg/logline"
	"github.com/rrq-factory/sentinel/pkg/redact"
)

const (
	maxIDBytes = 128
	// recordOverhead and requestOverhead are upper bounds on the encoding of all
	// but a record's body and ids, and of all but a request's records.
	recordOverhead  = 112
	requestOverhead = 2 << 10
)

var severities = [...]struct {
	number log.Severity
	text   string
}{
	logline.NoLevel: {log.SeverityInfo, "INFO"},
	logline.Trace:   {log.SeverityTrace, "TRACE"},
	logline.Debug:   {log.SeverityDebug, "DEBUG"},
	logline.Info:    {log.SeverityInfo, "INFO"},
	logline.Warn:    {log.SeverityWarn, "WARN"},
	logline.Error:   {log.SeverityError, "ERROR"},
	logline.Fatal:   {log.SeverityFatal, "FATAL"},
}

// recorder turns one stream's entries into OTLP records.
type recorder struct {
	stream detect.Stream
	// template carries the resource, and the ids of the last entry, which the next one usually shares.
	template         sdklog.Record
	requestID, jobID string
}

// newRecorder catches a record as a provider emits it, the only way to give one a resource.
func newRecorder(ctx context.Context, settings config.Telemetry, stream detect.Stream) *recorder {
	r := &recorder{stream: stream}
	provider := sdklog.NewLoggerProvider(
		sdklog.WithProcessor(catcher{&r.template}), sdklog.WithAllowKeyDuplication(),
		sdklog.WithResource(resource.NewSchemaless(
			attribute.String("service.name", settings.Service),
			attribute.String("deployment.environment", settings.Environment),
			attribute.String("component", stream.Component),
			attribute.String("aws.log.group.name", stream.LogGroup),
			attribute.String("aws.log.stream.name", stream.LogStream),
		)))
	provider.Logger("sentinel").Emit(ctx, log.Record{})
	return r
}

func (r *recorder) observedAt(now time.Time) { r.template.SetObservedTimestamp(now) }

// fill makes record the redacted form of e, and returns a bound on its encoded size.
func (r *recorder) fill(record *sdklog.Record, e *entry) int {
	if e.requestID != r.requestID || e.jobID != r.jobID {
		r.requestID, r.jobID = strings.Clone(e.requestID), strings.Clone(e.jobID)
		ids := make([]attribute.KeyValue, 0, 2)
		if e.requestID != "" { // a structured logger can put anything in this field
			ids = append(ids, attribute.String("requestId", redact.Clip(r.requestID, maxIDBytes)))
		}
		if e.jobID != "" {
			ids = append(ids, attribute.String("jobId", r.jobID))
		}
		r.template.SetAttributes(ids...)
	}
	body := redact.String(strings.TrimSuffix(e.body, "\n"))
	*record = r.template
	record.SetTimestamp(e.at)
	record.SetSeverity(severities[e.level].number)
	record.SetSeverityText(severities[e.level].text)
	record.SetBody(attribute.StringValue(body))
	return sizeOf(record)
}

func sizeOf(record *sdklog.Record) int {
	size := recordOverhead + len(record.Body().AsString())
	record.WalkAttributes(func(each attribute.KeyValue) bool {
		size += len(each.Value.AsString())
		return true
	})
	return size
}

// shorten cuts a record's body to limit bytes and marks it. CloudWatch still has the whole line.
func shorten(record *sdklog.Record, limit int) {
	const mark = "truncated"
	record.SetBody(attribute.StringValue(alert.Clip(record.Body().AsString(), limit)))
	marked := false
	record.WalkAttributes(func(each attribute.KeyValue) bool {
		marked = each.Key == mark
		return !marked
	})
	if !marked {
		record.AddAttributes(attribute.Bool(mark, true))
	}
}

type catcher struct{ into *sdklog.Record }

func (c catcher) OnEmit(_ context.Context, record *sdklog.Record) error {
	*c.into = record.Clone()
	return nil
}

func (catcher) Enabled(context.Context, sdklog.EnabledParameters) bool { return true }
func (catcher) Shutdown(context.Context) error                         { return nil }
func (catcher) ForceFlush(context.Context) error                       { return nil }
