package telemetry

import (
	"context"
	"sync"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
)

const (
	traceParentHeader = "traceparent"
	// maxHeldSpans bounds the memory that spans take while the collector is away.
	maxHeldSpans = 4096
)

// Span is one timed piece of work. It is sent by the first Flush after its End.
type Span = trace.Span

// Start begins a span under traceParent, a W3C header that came with a message. Where that is
// empty or malformed the span is a child of ctx's, or else begins a trace.
func (t *Telemetry) Start(ctx context.Context, name, traceParent string, attrs ...Attr) (context.Context, Span) {
	ctx = propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{traceParentHeader: traceParent})
	return t.tracer.tracer.Start(ctx, name, trace.WithAttributes(attrs...))
}

// TraceParent is the W3C header that continues ctx's trace in another process, or "" outside a span.
func TraceParent(ctx context.Context) string {
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return carrier[traceParentHeader]
}

// tracer holds ended spans until they are drained. The SDK's batcher would instead send from a
// goroutine of its own, which Lambda freezes between invocations.
type tracer struct {
	tracer trace.Tracer

	mu    sync.Mutex
	ended []sdktrace.ReadOnlySpan
}

func newTracer(identity *resource.Resource) *tracer {
	t := &tracer{}
	t.tracer = sdktrace.NewTracerProvider(
		sdktrace.WithResource(identity), sdktrace.WithSampler(sdktrace.AlwaysSample()), sdktrace.WithSyncer(t),
	).Tracer(scopeName)
	return t
}

// ExportSpans implements [sdktrace.SpanExporter].
func (t *tracer) ExportSpans(_ context.Context, spans []sdktrace.ReadOnlySpan) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.ended) < maxHeldSpans {
		t.ended = append(t.ended, spans...)
	}
	return nil
}

// Shutdown implements [sdktrace.SpanExporter].
func (t *tracer) Shutdown(context.Context) error { return nil }

func (t *tracer) pending() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.ended) > 0
}

func (t *tracer) drain(ctx context.Context, to *exporters) error {
	t.mu.Lock()
	spans := t.ended
	t.ended = nil
	t.mu.Unlock()
	if to == nil {
		return nil
	}
	return to.traces.ExportSpans(ctx, spans)
}

// splitting sends spans in as many requests as it takes to keep each within maxBytes.
type splitting struct {
	otlptrace.Client
	maxBytes int
}

// UploadTraces implements [otlptrace.Client].
func (s splitting) UploadTraces(ctx context.Context, all []*tracepb.ResourceSpans) error {
	for _, owner := range all {
		for _, scope := range owner.GetScopeSpans() {
			if err := s.upload(ctx, owner, scope, scope.GetSpans()); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s splitting) upload(ctx context.Context, owner *tracepb.ResourceSpans, scope *tracepb.ScopeSpans, spans []*tracepb.Span) error {
	request := &tracepb.TracesData{ResourceSpans: []*tracepb.ResourceSpans{{
		Resource: owner.GetResource(), ScopeSpans: []*tracepb.ScopeSpans{{Scope: scope.GetScope(), Spans: spans}},
	}}}
	if len(spans) == 1 || proto.Size(request) <= s.maxBytes {
		return s.Client.UploadTraces(ctx, request.GetResourceSpans())
	}
	half := len(spans) / 2
	if err := s.upload(ctx, owner, scope, spans[:half]); err != nil {
		return err
	}
	return s.upload(ctx, owner, scope, spans[half:])
}
