package telemetry_test

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	metricspb "go.opentelemetry.io/proto/otlp/metrics/v1"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/deploy"
	"github.com/rrq-factory/sentinel/pkg/telemetry"
)

type fixture struct {
	deploy.Runtime
	cloud *localaws.Cloud
	clock *clockwork.FakeClock
	log   *bytes.Buffer
}

func setUp(t testing.TB) *fixture {
	cfg, err := config.Load("")
	require.NoError(t, err)
	f := &fixture{clock: clockwork.NewFakeClock(), log: &bytes.Buffer{}}
	f.cloud = localaws.New(t, f.clock)
	f.Runtime = deploy.Runtime{Config: cfg, Env: deploy.Env{deploy.CollectorEndpoint: f.cloud.OTLPURL()}, SDK: f.cloud.Config(), Clock: f.clock, Out: f.log}
	return f
}

func (f *fixture) start() *telemetry.Telemetry {
	return telemetry.New(f.Runtime, f.Secrets(), "poller")
}

// counted lists the value of each point received for a counter.
func (f *fixture) counted(counter telemetry.Counter) []int64 {
	var values []int64
	for _, metric := range f.cloud.Metrics() {
		if metric.GetName() == counter.Name {
			for _, point := range metric.GetSum().GetDataPoints() {
				values = append(values, point.GetAsInt())
			}
		}
	}
	return values
}

func labels(attrs []*commonpb.KeyValue) map[string]string {
	all := map[string]string{}
	for _, attr := range attrs {
		all[attr.GetKey()] = attr.GetValue().GetStringValue()
	}
	return all
}

func span(tel *telemetry.Telemetry, attrs ...telemetry.Attr) {
	_, span := tel.Start(context.Background(), "work", "", attrs...)
	span.End()
}

// recordEverything gives every metric of the catalogue so many series, with the longest attributes.
func recordEverything(tel *telemetry.Telemetry, series int) (points int) {
	for _, metric := range telemetry.Catalogue() {
		for i := range series {
			var attrs []telemetry.Attr
			for _, key := range metric.Keys {
				attrs = append(attrs, attribute.KeyValue{Key: key, Value: telemetry.Component(fmt.Sprint(i, strings.Repeat("x", 500))).Value})
			}
			switch metric.Kind {
			case telemetry.KindCounter:
				tel.Count(telemetry.Counter{Metric: &metric}, 1, attrs...)
			case telemetry.KindGauge:
				tel.Gauge(telemetry.Gauge{Metric: &metric}, 1, attrs...)
			case telemetry.KindHistogram:
				tel.Observe(telemetry.Histogram{Metric: &metric}, 1, attrs...)
			}
			if i == 0 || len(attrs) > 0 {
				points++
			}
		}
	}
	return points
}

func TestEachFlushSendsOnlyWhatIsNew(t *testing.T) {
	f := setUp(t)
	tel := f.start()
	tel.Count(telemetry.Polls, 2)
	tel.Count(telemetry.Polls, 3)
	tel.Gauge(telemetry.HeartbeatAge, 61, telemetry.Instance("i-1"))
	tel.Observe(telemetry.WorkerDuration, 0.3)
	require.Empty(t, f.cloud.Calls(), "recording is not sending")

	tel.Flush(t.Context())
	require.Len(t, f.cloud.Metrics(), 3)
	tel.Flush(t.Context())
	require.Len(t, f.cloud.Calls(), 1, "there was nothing more to send")

	tel.Count(telemetry.Polls, 0)
	tel.Flush(t.Context())
	require.Equal(t, []int64{5, 0}, f.counted(telemetry.Polls))
	require.Len(t, f.cloud.Metrics(), 4, "a gauge that was not set again must not look fresh")
}

func TestAPointKeepsItsOwnAttributesAndOnlySoundValues(t *testing.T) {
	f := setUp(t)
	tel := f.start()
	for _, seconds := range []float64{0.3, math.NaN(), math.Inf(1)} {
		tel.Observe(telemetry.WorkerDuration, seconds, telemetry.Component("ren\xffder"), telemetry.JobID("job_1"))
	}
	tel.Count(telemetry.Polls, -1)
	tel.Flush(t.Context())

	require.Len(t, f.cloud.Metrics(), 1)
	point := f.cloud.Metrics()[0].GetHistogram().GetDataPoints()[0]
	require.Equal(t, map[string]string{"component": "render"}, labels(point.GetAttributes()))
	require.Equal(t, telemetry.WorkerDuration.Buckets, point.GetExplicitBounds())
	require.Equal(t, 0.3, point.GetSum())
}

func TestConcurrentProcessesHaveSeriesOfTheirOwn(t *testing.T) {
	f := setUp(t)
	var identities []map[string]string
	for i := range 2 {
		tel := f.start()
		tel.Count(telemetry.Polls, 1)
		tel.Flush(t.Context())
		identities = append(identities, labels(f.cloud.Exports()[i].Metrics[0].GetResource().GetAttributes()))
	}
	require.NotEqual(t, identities[0]["service.instance.id"], identities[1]["service.instance.id"])
	require.Equal(t, f.Config.Telemetry.Service, identities[0]["service.namespace"])
}

func TestNothingIsLostWhenRecordingAndFlushingOverlap(t *testing.T) {
	f := setUp(t)
	tel := f.start()
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			for range 50 {
				tel.Count(telemetry.Work, 1, telemetry.Result("accepted"))
				span(tel)
			}
			tel.Flush(t.Context())
		})
	}
	group.Wait()

	var total int64
	for _, n := range f.counted(telemetry.Work) {
		total += n
	}
	require.EqualValues(t, 200, total)
	require.Len(t, f.cloud.Spans(), 200)
}

func TestOneTraceCrossesProcesses(t *testing.T) {
	f := setUp(t)
	sender, receiver := f.start(), f.start()
	require.Empty(t, telemetry.TraceParent(t.Context()))

	ctx, observe := sender.Start(t.Context(), "observe", "")
	intakeCtx, intake := receiver.Start(t.Context(), "intake", telemetry.TraceParent(ctx))
	_, act := receiver.Start(intakeCtx, "act", "not a header")
	observe.End()
	intake.End()
	act.End()
	sender.Flush(t.Context())
	receiver.Flush(t.Context())

	spans := f.cloud.Spans()
	require.Len(t, spans, 3)
	for i := 1; i < len(spans); i++ {
		require.Equal(t, spans[0].GetTraceId(), spans[i].GetTraceId())
		require.Equal(t, spans[i-1].GetSpanId(), spans[i].GetParentSpanId())
	}
}

func TestWithoutACollectorFlushIsSilent(t *testing.T) {
	f := setUp(t)
	clear(f.Env)
	tel := f.start()
	recordEverything(tel, 1)
	span(tel)
	tel.Flush(t.Context())

	require.Empty(t, f.cloud.Calls())
	require.Empty(t, f.log.String())
}

func TestACancelledInvocationStillFlushes(t *testing.T) {
	f := setUp(t)
	tel := f.start()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	tel.Count(telemetry.Polls, 1)
	tel.Flush(ctx)
	require.Equal(t, []int64{1}, f.counted(telemetry.Polls))
}

func TestAFailingSignalRestsWhileTheOtherGoesOn(t *testing.T) {
	for name, fault := range map[string]localaws.Fault{"refusing": {Status: http.StatusServiceUnavailable}, "hanging": {Hang: true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := setUp(t)
			tel := f.start()
			fault.Operation = "ExportMetrics"
			restore := f.cloud.Inject(fault)
			for range 3 {
				tel.Count(telemetry.Polls, 1)
				span(tel)
				tel.Flush(t.Context())
			}
			require.Len(t, f.cloud.CallsTo(localaws.OTLP, "ExportMetrics"), 1)
			require.Len(t, f.cloud.Spans(), 3)
			require.Equal(t, 1, strings.Count(f.log.String(), `"level":"WARN"`))

			restore()
			f.clock.Advance(time.Minute)
			tel.Flush(t.Context())
			require.Equal(t, []int64{2}, f.counted(telemetry.Polls), "what was recorded during the rest")
		})
	}
}

func TestDatadogAcceptsEverythingWithConfigurationAlone(t *testing.T) {
	f := setUp(t)
	f.Env = deploy.Env{deploy.CollectorEndpoint: f.cloud.DatadogURL(), deploy.CollectorKey: localaws.DatadogKey}
	send := func() {
		tel := f.start()
		recordEverything(tel, 1)
		span(tel)
		tel.Flush(t.Context())
	}
	send()
	require.Empty(t, f.cloud.Exports(), "SigNoz's header is refused")
	require.NotContains(t, f.log.String(), localaws.DatadogKey)

	f.Config.Telemetry.KeyHeader = "dd-api-key"
	f.Config.Telemetry.Headers = map[string]string{"dd-otel-metric-config": `{"resource_attributes_as_tags":true}`}
	send()
	require.Len(t, f.cloud.Metrics(), len(telemetry.Catalogue()))
	require.Len(t, f.cloud.Spans(), 1)
	require.JSONEq(t, `{"resource_attributes_as_tags":true}`, f.cloud.Exports()[0].Header.Get("dd-otel-metric-config"))
}

func TestALargeFlushIsSplitWithinThePayloadLimit(t *testing.T) {
	for configured, limit := range map[int]int{64 << 10: 64 << 10, 4 << 20: 500_000} {
		f := setUp(t)
		f.Config.Telemetry.MaxPayloadBytes = configured
		tel := f.start()
		points, spans := recordEverything(tel, 20), 30
		for range spans {
			span(tel, attribute.String("detail", strings.Repeat("x", 20_000)))
		}
		tel.Flush(t.Context())

		for _, export := range f.cloud.Exports() {
			require.LessOrEqual(t, export.Size, limit)
		}
		require.Equal(t, points, pointsIn(f.cloud.Metrics()))
		require.Len(t, f.cloud.Spans(), spans)
	}
}

func pointsIn(metrics []*metricspb.Metric) (points int) {
	for _, m := range metrics {
		points += len(m.GetSum().GetDataPoints()) + len(m.GetGauge().GetDataPoints()) + len(m.GetHistogram().GetDataPoints())
	}
	return points
}

func TestARotatedKeyIsUsedWithoutARestart(t *testing.T) {
	f := setUp(t)
	secret := func(key string) *string {
		return aws.String(fmt.Sprintf(`{"SIGNOZ_ENDPOINT":%q,"SIGNOZ_API_KEY":%q}`, f.cloud.OTLPURL(), key))
	}
	client, id := secretsmanager.NewFromConfig(f.SDK), "settings"
	_, err := client.CreateSecret(t.Context(), &secretsmanager.CreateSecretInput{Name: &id, SecretString: secret("old")})
	require.NoError(t, err)
	f.Env = deploy.Env{deploy.SecretID: id}
	tel := f.start()
	tel.Count(telemetry.Polls, 1)
	tel.Flush(t.Context())

	_, err = client.PutSecretValue(t.Context(), &secretsmanager.PutSecretValueInput{SecretId: &id, SecretString: secret("new")})
	require.NoError(t, err)
	f.clock.Advance(time.Hour)
	tel.Count(telemetry.Polls, 1)
	tel.Flush(t.Context())

	require.Equal(t, "old", f.cloud.Exports()[0].Header.Get("signoz-ingestion-key"))
	require.Equal(t, "new", f.cloud.Exports()[1].Header.Get("signoz-ingestion-key"))
}

func TestTheEndpointIsReadAsPeoplePasteIt(t *testing.T) {
	f := setUp(t)
	base := f.cloud.OTLPURL()
	for _, pasted := range []string{base + "/", " " + base + "\n", base + "/v1/logs", base + "/v1/traces/"} {
		f.Env[deploy.CollectorEndpoint] = pasted
		target, err := f.start().Target(t.Context())
		require.NoError(t, err)
		require.Equal(t, telemetry.Target{Endpoint: base, Headers: map[string]string{}}, target)
	}

	f.Env[deploy.CollectorEndpoint] = "a-pasted-key"
	_, err := f.start().Target(t.Context())
	require.ErrorContains(t, err, "SIGNOZ_ENDPOINT is not a URL")
	require.NotContains(t, err.Error(), "a-pasted-key")
}

func TestARedirectIsNotFollowed(t *testing.T) {
	f := setUp(t)
	redirector := httptest.NewServer(http.RedirectHandler(f.cloud.OTLPURL()+"/v1/metrics", http.StatusTemporaryRedirect))
	defer redirector.Close()
	f.Env[deploy.CollectorEndpoint] = redirector.URL
	tel := f.start()
	tel.Count(telemetry.Polls, 1)
	tel.Flush(t.Context())

	require.Empty(t, f.cloud.Calls())
	require.Contains(t, f.log.String(), "307")
}

func BenchmarkNew(b *testing.B) {
	f := setUp(b)
	for b.Loop() {
		f.start()
	}
}

func BenchmarkObserve(b *testing.B) {
	tel := setUp(b).start()
	for b.Loop() {
		tel.Observe(telemetry.WorkerDuration, 1.5, telemetry.Component("render"))
	}
}

// BenchmarkFlush includes the local collector's own work.
func BenchmarkFlush(b *testing.B) {
	for name, collector := range map[string]bool{"collector": true, "none": false} {
		b.Run(name, func(b *testing.B) {
			f := setUp(b)
			if !collector {
				clear(f.Env)
			}
			tel := f.start()
			for b.Loop() {
				tel.Count(telemetry.RecordsForwarded, 10, telemetry.Component("render"))
				tel.Observe(telemetry.WorkerDuration, 1.5, telemetry.Component("render"))
				tel.Flush(b.Context())
			}
		})
	}
}
