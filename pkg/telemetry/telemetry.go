// Package telemetry owns SENTINEL's OTLP metrics and traces.
//
// Recording touches memory only. [Telemetry.Flush] sends what was recorded, within a fixed time and
// without ever failing, so a collector that is down or absent cannot hold up a recovery.
package telemetry

import (
	"context"
	"crypto/rand"
	"log/slog"
	"sync"

	"github.com/jonboulle/clockwork"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/resource"

	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/deploy"
)

const scopeName = "github.com/rrq-factory/sentinel"

// Telemetry records for one process. It is safe for concurrent use.
type Telemetry struct {
	settings config.Telemetry
	secrets  *deploy.Secrets
	clock    clockwork.Clock
	log      *slog.Logger

	meter  *meter
	tracer *tracer

	flushing      sync.Mutex
	metricsOutlet outlet
	tracesOutlet  outlet
	exporters     *exporters
}

// New makes no network call. function says which part of SENTINEL this process is, such as "poller".
func New(rt deploy.Runtime, secrets *deploy.Secrets, function string) *Telemetry {
	settings := rt.Config.Telemetry
	identity := resource.NewSchemaless(
		attribute.String("service.namespace", settings.Service),
		attribute.String("service.name", rt.Config.Name+"-sentinel-"+function),
		// Backends keep one point per series and second, so concurrent Lambdas need a series each.
		attribute.String("service.instance.id", rand.Text()),
		attribute.String("deployment.environment", settings.Environment),
	)
	t := &Telemetry{
		settings: settings, secrets: secrets, clock: rt.Clock, log: rt.Logger(),
		meter: newMeter(identity), tracer: newTracer(identity),
	}
	t.metricsOutlet = outlet{name: "metrics", source: t.meter}
	t.tracesOutlet = outlet{name: "traces", source: t.tracer}
	return t
}

// source is one signal's store of what has been recorded and not yet sent.
type source interface {
	pending() bool
	// drain empties the store into to, or into nothing if to is nil.
	drain(ctx context.Context, to *exporters) error
}
