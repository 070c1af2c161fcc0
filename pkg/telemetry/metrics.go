package telemetry

import (
	"context"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/exemplar"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/sdk/resource"
)

// Count adds n to a counter. Zero is sent too, which tells "none" from "not watching".
func (t *Telemetry) Count(counter Counter, n int64, attrs ...Attr) {
	if n >= 0 {
		t.meter.record(counter.Metric, attrs, float64(n))
	}
}

// Gauge sets a gauge's present value.
func (t *Telemetry) Gauge(gauge Gauge, value float64, attrs ...Attr) {
	t.meter.record(gauge.Metric, attrs, value)
}

// Observe adds one value to a histogram.
func (t *Telemetry) Observe(histogram Histogram, value float64, attrs ...Attr) {
	t.meter.record(histogram.Metric, attrs, value)
}

// ObserveEach adds values that share their attributes, which are then worked out only once.
func (t *Telemetry) ObserveEach(histogram Histogram, values []float64, attrs ...Attr) {
	t.meter.record(histogram.Metric, attrs, values...)
}

type meter struct {
	reader *sdkmetric.ManualReader
	meter  metric.Meter
	// instruments maps a *Metric to its instrument. Each is made on first use, which spares a cold start the rest.
	instruments sync.Map
	recorded    atomic.Bool
}

type instrument func(value float64, attrs metric.MeasurementOption)

func newMeter(identity *resource.Resource) *meter {
	// Datadog refuses cumulative points, and a process that lives for minutes has no useful running total.
	reader := sdkmetric.NewManualReader(sdkmetric.WithTemporalitySelector(
		func(sdkmetric.InstrumentKind) metricdata.Temporality { return metricdata.DeltaTemporality }))
	provider := sdkmetric.NewMeterProvider(
		sdkmetric.WithReader(reader), sdkmetric.WithResource(identity), sdkmetric.WithExemplarFilter(exemplar.AlwaysOffFilter))
	return &meter{reader: reader, meter: provider.Meter(scopeName)}
}

func (m *meter) record(of *Metric, attrs []Attr, values ...float64) {
	made, found := m.instruments.Load(of)
	if !found {
		made, _ = m.instruments.LoadOrStore(of, m.instrument(of))
	}
	kept := slices.DeleteFunc(slices.Clone(attrs), func(attr Attr) bool { return !slices.Contains(of.Keys, attr.Key) })
	labels := metric.WithAttributeSet(attribute.NewSet(kept...))
	for _, value := range values {
		if !math.IsNaN(value) && !math.IsInf(value, 0) {
			made.(instrument)(value, labels)
			m.recorded.Store(true)
		}
	}
}

// instrument ignores the SDK's errors: they concern only malformed names and buckets, and come with a working instrument.
func (m *meter) instrument(of *Metric) instrument {
	ctx, unit := context.Background(), metric.WithUnit(of.Unit)
	switch of.Kind {
	case KindCounter:
		counter, _ := m.meter.Int64Counter(of.Name, unit)
		return func(value float64, attrs metric.MeasurementOption) { counter.Add(ctx, int64(value), attrs) }
	case KindGauge:
		gauge, _ := m.meter.Float64Gauge(of.Name, unit)
		return func(value float64, attrs metric.MeasurementOption) { gauge.Record(ctx, value, attrs) }
	default:
		histogram, _ := m.meter.Float64Histogram(of.Name, unit, metric.WithExplicitBucketBoundaries(of.Buckets...))
		return func(value float64, attrs metric.MeasurementOption) { histogram.Record(ctx, value, attrs) }
	}
}

func (m *meter) pending() bool { return m.recorded.Load() }

func (m *meter) drain(ctx context.Context, to *exporters) error {
	m.recorded.Store(false)
	var collected metricdata.ResourceMetrics
	if err := m.reader.Collect(ctx, &collected); err != nil || to == nil {
		return err
	}
	for _, scope := range collected.ScopeMetrics {
		for _, batch := range batches(scope.Metrics, to.maxBytes/maxPointBytes) {
			request := metricdata.ResourceMetrics{
				Resource: collected.Resource, ScopeMetrics: []metricdata.ScopeMetrics{{Scope: scope.Scope, Metrics: batch}},
			}
			if err := to.metrics.Export(ctx, &request); err != nil {
				return err
			}
		}
	}
	return nil
}

// maxPointBytes is more than any point of the catalogue takes, with its metric's name and its longest attributes.
const maxPointBytes = 1024

// batches deals the metrics out so that no batch has more than limit points.
func batches(metrics []metricdata.Metrics, limit int) [][]metricdata.Metrics {
	var all [][]metricdata.Metrics
	room := 0
	add := func(part metricdata.Metrics, data metricdata.Aggregation, points int) {
		if points > room {
			all, room = append(all, nil), limit
		}
		part.Data = data
		all[len(all)-1], room = append(all[len(all)-1], part), room-points
	}
	for _, whole := range metrics {
		switch data := whole.Data.(type) {
		case metricdata.Sum[int64]:
			for data.DataPoints = range slices.Chunk(data.DataPoints, limit) {
				add(whole, data, len(data.DataPoints))
			}
		case metricdata.Gauge[float64]:
			for data.DataPoints = range slices.Chunk(data.DataPoints, limit) {
				add(whole, data, len(data.DataPoints))
			}
		case metricdata.Histogram[float64]:
			for data.DataPoints = range slices.Chunk(data.DataPoints, limit) {
				add(whole, data, len(data.DataPoints))
			}
		}
	}
	return all
}
