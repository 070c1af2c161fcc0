package measure

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/internal/rig"
	"github.com/rrq-factory/sentinel/internal/seed"
	"github.com/rrq-factory/sentinel/pkg/alert"
)

// BenchmarkHealthyPoll averages ten minutes of polls, which hold one reading of the paid metrics. Five jobs are running.
// The counts are the result, so run it with -benchtime 1x.
func BenchmarkHealthyPoll(b *testing.B) {
	for _, size := range []struct {
		channels, finished int
		index              string
	}{{1, 0, ""}, {100, 0, ""}, {1000, 0, ""}, {1, 100_000, ""}, {1, 100_000, "status-index"}} {
		b.Run(fmt.Sprintf("channels=%d/finished=%d/index=%t", size.channels, size.finished, size.index != ""), func(b *testing.B) {
			cfg, usage, ctx := rig.Profile(), &meter{}, b.Context()
			cfg.Host.Jobs.StatusIndex = size.index
			r := rig.New(b, rig.Options{Config: cfg, Transport: usage.around})
			for i := 1; i < size.channels; i++ {
				require.NoError(b, r.AddTenant(ctx, rig.Tenant{Channel: fmt.Sprint("channel-", i), User: fmt.Sprint("user-", i)}))
			}
			for i := range size.finished {
				require.NoError(b, r.Host.PutJob(ctx, seed.Job{ID: fmt.Sprint("done_", i), UserID: rig.Demo.User, Step: 13, Status: "complete"}))
			}
			for i := range 5 {
				require.NoError(b, r.AddJob(ctx, rig.Demo, fmt.Sprint("job_", i), "shorts-gen"))
			}
			require.NoError(b, r.Poll(ctx))
			const polls = 5
			usage.reset()
			r.Cloud.ResetCalls()
			before := r.Cloud.MetricsQueried()
			for range polls {
				r.Advance(alert.PollInterval)
				_, err := r.Poller.Invoke(ctx, []byte("{}"))
				require.NoError(b, err)
			}
			b.ReportMetric(float64(r.Cloud.MetricsQueried()-before)/polls, "paid-metrics/poll")
			b.ReportMetric(usage.itemsRead/polls, "items/poll")
			b.ReportMetric(float64(len(r.Cloud.Calls()))/polls, "calls/poll")
			b.ReportMetric(0, "ns/op")
		})
	}
}
