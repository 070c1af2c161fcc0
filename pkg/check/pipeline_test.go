package check_test

import (
	"context"
	"encoding/json"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/internal/seed"
	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/check"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/host"
	"github.com/rrq-factory/sentinel/pkg/telemetry"
)

// pipeline is the RRQ profile on the embedded AWS, polled as the poller would.
type pipeline struct {
	t       *testing.T
	clock   *clockwork.FakeClock
	cloud   *localaws.Cloud
	cfg     *config.Config
	seed    *seed.Host
	jobs    *check.RunningJobs
	figures pipelineFigures
	sighted map[check.Check]time.Time
}

func newPipeline(t *testing.T) *pipeline {
	t.Parallel()
	p := &pipeline{t: t, clock: clockwork.NewFakeClockAt(time.Date(2026, 3, 14, 2, 0, 0, 0, time.UTC)), cfg: config.RRQ(), sighted: map[check.Check]time.Time{}}
	p.cloud = localaws.New(t, p.clock)
	p.cfg.Inngest.URL = p.cloud.InngestURL()
	var err error
	p.seed, err = seed.Create(t.Context(), p.cloud.Config(), p.cfg, p.clock, seed.LastShape)
	require.NoError(t, err)
	p.jobs = check.NewRunningJobs(host.New(dynamodb.NewFromConfig(p.cloud.Config()), p.cfg, p.clock))
	return p
}

func (p *pipeline) assets() check.Check {
	return check.NewAssets(p.cfg, p.jobs, s3.NewFromConfig(p.cloud.Config()))
}

func (p *pipeline) ago(d time.Duration) time.Time { return p.clock.Now().Add(-d) }

func (p *pipeline) putJob(job seed.Job) { require.NoError(p.t, p.seed.PutJob(p.t.Context(), job)) }

func (p *pipeline) try(c check.Check) (check.Findings, error) {
	found, err := c.Run(context.Background(), check.Poll{Now: p.clock.Now(), LastSighted: p.sighted[c]})
	if err == nil {
		p.sighted[c] = p.clock.Now()
	}
	for _, observation := range found.Failing {
		require.NoError(p.t, observation.Validate())
	}
	return found, err
}

func (p *pipeline) poll(c check.Check) check.Findings {
	p.t.Helper()
	found, err := p.try(c)
	require.NoError(p.t, err)
	return found
}

// one polls, and expects exactly one failure.
func (p *pipeline) one(c check.Check) alert.Observation {
	p.t.Helper()
	found := p.poll(c)
	require.Len(p.t, found.Failing, 1)
	return found.Failing[0]
}

// blind polls, and expects an error that says why, and nothing to be called well.
func (p *pipeline) blind(c check.Check, why string) check.Findings {
	p.t.Helper()
	found, err := p.try(c)
	require.ErrorContains(p.t, err, why)
	require.Empty(p.t, found.Well)
	return found
}

// addRun adds a run, with an event of its own that holds data.
func (p *pipeline) addRun(function, data string, run localaws.Run) string {
	run.AppID, run.FunctionID = p.cfg.Inngest.App, function
	run.EventID = p.cloud.AddEvent(localaws.Event{Name: "started", Data: json.RawMessage(data)})
	return p.cloud.AddRun(run)
}

// pipelineFigures keeps each series under its name and attribute values.
type pipelineFigures struct {
	mu     sync.Mutex
	series map[string]float64
}

func (f *pipelineFigures) record(name string, attrs []telemetry.Attr, next func(float64) float64) {
	words := []string{name}
	for _, attr := range attrs {
		words = append(words, attr.Value.AsString())
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.series == nil {
		f.series = map[string]float64{}
	}
	key := strings.Join(words, " ")
	f.series[key] = next(f.series[key])
}

func (f *pipelineFigures) Count(counter telemetry.Counter, n int64, attrs ...telemetry.Attr) {
	f.record(counter.Name, attrs, func(sum float64) float64 { return sum + float64(n) })
}

func (f *pipelineFigures) Gauge(gauge telemetry.Gauge, value float64, attrs ...telemetry.Attr) {
	f.record(gauge.Name, attrs, func(float64) float64 { return value })
}
