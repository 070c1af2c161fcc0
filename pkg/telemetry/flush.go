package telemetry

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"

	"github.com/rrq-factory/sentinel/pkg/alert"
)

const (
	metricsPath = "/v1/metrics"
	tracesPath  = "/v1/traces"

	flushTimeout = time.Second
	// restAfterFailure keeps a dead collector from costing every invocation the whole timeout.
	restAfterFailure = 30 * time.Second
	// maxRequestBytes is Datadog's limit, the lowest known.
	maxRequestBytes = 500_000
	// idleTimeout is below load balancers' usual minute: a frozen Lambda does not notice a connection closing.
	idleTimeout = 30 * time.Second
)

// outlet is one signal's way out. Each rests by itself, since a collector may take metrics and refuse traces.
type outlet struct {
	name      string
	source    source
	restUntil time.Time
}

// Flush sends what has been recorded; call it before each invocation ends. It takes at most about a
// second, even if ctx has been cancelled. What fails to send is logged and lost, since sending it
// again could count it twice; what is recorded during the rest that follows waits for a later Flush.
func (t *Telemetry) Flush(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
	defer cancel()
	t.flushing.Lock()
	defer t.flushing.Unlock()

	var due []*outlet
	for _, each := range []*outlet{&t.metricsOutlet, &t.tracesOutlet} {
		if each.source.pending() && !t.clock.Now().Before(each.restUntil) {
			due = append(due, each)
		}
	}
	if len(due) == 0 {
		return
	}
	to, unreachable := t.connect(ctx)
	failures := make([]error, len(due))
	var sending sync.WaitGroup
	for i, each := range due {
		if failures[i] = unreachable; unreachable == nil {
			sending.Go(func() { failures[i] = each.source.drain(ctx, to) })
		}
	}
	sending.Wait()
	for i, err := range failures {
		if err != nil {
			due[i].restUntil = t.clock.Now().Add(restAfterFailure)
			t.log.WarnContext(ctx, "telemetry was not sent; `sentinel doctor` checks the collector",
				"signal", due[i].name, "error", alert.Clip(err.Error(), alert.MaxMessage))
		}
	}
}

type exporters struct {
	target   Target
	maxBytes int
	metrics  *otlpmetrichttp.Exporter
	traces   *otlptrace.Exporter
}

// connect returns exporters for the present target, or nil if there is none.
func (t *Telemetry) connect(ctx context.Context) (*exporters, error) {
	target, err := t.Target(ctx)
	if err != nil || target.Endpoint == "" {
		return nil, err
	}
	if t.exporters == nil || !t.exporters.target.Equal(target) {
		t.exporters, err = newExporters(ctx, target, min(t.settings.MaxPayloadBytes, maxRequestBytes))
	}
	return t.exporters, err
}

// newExporters leaves out compression, which costs more than it saves on requests of a few kilobytes.
func newExporters(ctx context.Context, target Target, maxBytes int) (*exporters, error) {
	client := &http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: idleTimeout},
		// A redirect would carry the key to wherever it points.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	metrics, err := otlpmetrichttp.New(ctx,
		otlpmetrichttp.WithEndpointURL(target.Endpoint+metricsPath), otlpmetrichttp.WithHeaders(target.Headers),
		otlpmetrichttp.WithHTTPClient(client), otlpmetrichttp.WithRetry(otlpmetrichttp.RetryConfig{}))
	if err != nil {
		return nil, fmt.Errorf("set up the metric exporter: %w", err)
	}
	traces, err := otlptrace.New(ctx, splitting{maxBytes: maxBytes, Client: otlptracehttp.NewClient(
		otlptracehttp.WithEndpointURL(target.Endpoint+tracesPath), otlptracehttp.WithHeaders(target.Headers),
		otlptracehttp.WithHTTPClient(client), otlptracehttp.WithRetry(otlptracehttp.RetryConfig{}))})
	if err != nil {
		return nil, fmt.Errorf("set up the trace exporter: %w", err)
	}
	return &exporters{target: target, maxBytes: maxBytes, metrics: metrics, traces: traces}, nil
}
