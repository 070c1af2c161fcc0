package forward

import (
	"context"
	"time"

	"github.com/jonboulle/clockwork"
	"golang.org/x/time/rate"

	"github.com/rrq-factory/sentinel/pkg/telemetry"
)

// Sending metrics costs as much as forwarding a small batch. So they go with
// every event until events come faster than this, when the next one is never far off.
const (
	flushEvery = time.Second
	flushBurst = 10
)

// usage is what a batch says about its worker.
type usage struct {
	records, failures int
	// seconds holds the duration of each invocation that ended.
	seconds []float64
}

type meter struct {
	telemetry *telemetry.Telemetry
	clock     clockwork.Clock
	flushes   *rate.Limiter
}

func newMeter(tel *telemetry.Telemetry, clock clockwork.Clock) *meter {
	return &meter{telemetry: tel, clock: clock, flushes: rate.NewLimiter(rate.Every(flushEvery), flushBurst)}
}

func (m *meter) record(ctx context.Context, component string, u usage) {
	of := telemetry.Component(component)
	m.telemetry.Count(telemetry.RecordsForwarded, int64(u.records), of)
	if len(u.seconds) > 0 {
		m.telemetry.Count(telemetry.WorkerInvocations, int64(len(u.seconds)), of)
		m.telemetry.Count(telemetry.WorkerFailures, int64(u.failures), of)
		m.telemetry.ObserveEach(telemetry.WorkerDuration, u.seconds, of)
	}
	if m.flushes.AllowN(m.clock.Now(), 1) {
		m.telemetry.Flush(ctx)
	}
}
