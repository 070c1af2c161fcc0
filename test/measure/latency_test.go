package measure

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/internal/rig"
)

// milestones reads the handler's log for the moments at which an alert is stored and resolved.
type milestones struct{ stored, resolved chan time.Time }

func (m milestones) Write(line []byte) (int, error) {
	switch {
	case bytes.Contains(line, []byte(`"msg":"Opened:`)):
		m.stored <- time.Now()
	case bytes.Contains(line, []byte(`"status":"RESOLVED"`)):
		m.resolved <- time.Now()
	}
	return len(line), nil
}

// react fails one job after another over loopback sockets, each AWS call taking an extra delay, and
// returns the sorted times from the failure to the stored alert and to the worker's second start.
func react(b *testing.B, failures int, delay time.Duration) (toAlert, toRecovery []time.Duration) {
	cfg, seen := rig.Profile(), milestones{make(chan time.Time, 1), make(chan time.Time, 1)}
	cfg.Limits.InvestigationsPerMinute, cfg.Limits.SharedCauseWindow.Duration = 100_000, time.Millisecond
	sockets := &http.Transport{MaxIdleConnsPerHost: 32}
	r := rig.New(b, rig.Options{Config: cfg, Clock: clockwork.NewRealClock(), Log: seen, Transport: func(caller string, _ http.RoundTripper) http.RoundTripper {
		return transport(func(request *http.Request) (*http.Response, error) {
			if slices.Contains(functions, caller) {
				time.Sleep(delay)
			}
			return sockets.RoundTrip(request)
		})
	}})
	ctx, stop := context.WithCancel(b.Context())
	defer stop()
	go func() { _ = r.Serve(ctx) }() // a handler that stops shows as a wait without end

	failed, restarted := make(chan time.Time, 1), make(chan time.Time, 1)
	r.AddWorker("av-sync", func(_ context.Context, run *rig.Run) error {
		if run.Rerun {
			restarted <- time.Now()
			return nil
		}
		failed <- time.Now()
		return errors.New("read ECONNRESET")
	})
	for i := range failures {
		job := fmt.Sprint("job_", i)
		require.NoError(b, r.AddJob(ctx, rig.Demo, job, "av-sync"))
		require.NoError(b, r.RunWorker(ctx, "av-sync", job))
		start := <-failed
		toAlert, toRecovery = append(toAlert, (<-seen.stored).Sub(start)), append(toRecovery, (<-restarted).Sub(start))
		<-seen.resolved
	}
	slices.Sort(toAlert)
	slices.Sort(toRecovery)
	return toAlert, toRecovery
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

func BenchmarkFailureToAlertAndRecovery(b *testing.B) {
	const failures = 300
	for b.Loop() {
		toAlert, toRecovery := react(b, failures, 0)
		b.ReportMetric(milliseconds(toAlert[failures/2]), "alert-p50-ms")
		b.ReportMetric(milliseconds(toAlert[failures*99/100]), "alert-p99-ms")
		b.ReportMetric(milliseconds(toRecovery[failures/2]), "recovery-p50-ms")
		b.ReportMetric(milliseconds(toRecovery[failures*99/100]), "recovery-p99-ms")
	}
}

// BenchmarkRoundTrips counts the AWS calls that follow one another on the way, by making each one slow.
func BenchmarkRoundTrips(b *testing.B) {
	const delay = 100 * time.Millisecond
	for b.Loop() {
		toAlert, toRecovery := react(b, 3, delay)
		b.ReportMetric(float64(toAlert[0]/delay), "to-alert")
		b.ReportMetric(float64(toRecovery[0]/delay), "to-recovery")
	}
}
