package measure

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/internal/rig"
	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
)

// List prices in us-east-1, in dollars, with no free tier.
const (
	perReadUnit    = 0.125 / 1e6
	perWriteUnit   = 0.625 / 1e6
	perQueueCall   = 0.40 / 1e6
	perTopicCall   = 0.50 / 1e6
	perObjectRead  = 0.40 / 1e6
	perObjectWrite = 5.00 / 1e6
	perSecretRead  = 5.00 / 1e6
	perMetricRead  = 10.0 / 1e6
)

// bill prices the calls that the functions have made. Paid metrics, Lambda's own time and fixed charges are not in it.
func bill(r *rig.Rig, usage *meter) float64 {
	total := usage.readUnits*perReadUnit + usage.writeUnits*perWriteUnit
	for _, call := range r.Cloud.Calls() {
		switch {
		case !slices.Contains(functions, call.Caller) && call.Caller != "worker":
		case call.Service == localaws.SQS && call.Operation == "SendMessageBatch":
			total += 3 * perQueueCall // it is received and deleted too
		case call.Service == localaws.SQS:
			total += perQueueCall
		case call.Service == localaws.SNS:
			total += perTopicCall
		case call.Service == localaws.SecretsManager:
			total += perSecretRead
		case call.Service == localaws.S3 && (strings.HasPrefix(call.Operation, "Put") || strings.HasPrefix(call.Operation, "List")):
			total += perObjectWrite
		case call.Service == localaws.S3:
			total += perObjectRead
		}
	}
	return total
}

// BenchmarkCostOfAnIdleMonth scales up six hours, with a morning brief among them.
func BenchmarkCostOfAnIdleMonth(b *testing.B) {
	for b.Loop() {
		usage := &meter{}
		r := rig.New(b, rig.Options{NoCollector: true, Transport: usage.around})
		idle := func(d time.Duration) {
			for range d / alert.PollInterval {
				// The poller's own invocations show in the account's metrics, as on AWS.
				r.Cloud.PutMetric(localaws.Datapoint{Namespace: "AWS/Lambda", Metric: "Invocations", Value: 1})
				r.Cloud.PutMetric(localaws.Datapoint{Namespace: "AWS/Lambda", Metric: "Errors"})
				r.Cloud.PutMetric(localaws.Datapoint{Namespace: "AWS/Lambda", Metric: "Throttles"})
				require.NoError(b, r.Pass(b.Context(), alert.PollInterval))
			}
		}
		idle(2 * time.Hour) // the first polls look further back
		usage.reset()
		r.Cloud.ResetCalls()
		before := r.Cloud.MetricsQueried()
		idle(6 * time.Hour)
		_, err := r.Brief.Invoke(b.Context(), []byte(`{"scheduled":true}`))
		require.NoError(b, err)
		require.Less(b, len(r.Cloud.Calls()), 20_000, "older calls are forgotten")
		b.ReportMetric(120*bill(r, usage), "calls-USD/month")
		b.ReportMetric(120*float64(r.Cloud.MetricsQueried()-before)*perMetricRead, "metrics-USD/month")
	}
}

// BenchmarkCostOfAnIncident is for a worker that fails, is run again, fails again and is texted about.
func BenchmarkCostOfAnIncident(b *testing.B) {
	for b.Loop() {
		cfg, usage, ctx := rig.Profile(), &meter{}, b.Context()
		cfg.Model.ID = config.RRQ().Model.ID
		r := rig.New(b, rig.Options{Config: cfg, NoCollector: true, Transport: usage.around})
		r.AddWorker("av-sync", func(context.Context, *rig.Run) error { return errors.New("read ECONNRESET") })
		require.NoError(b, errors.Join(r.AddJob(ctx, rig.Demo, "job_1", "av-sync"), r.RunWorker(ctx, "av-sync", "job_1"), r.Drain(ctx)))
		alerts, err := r.Alerts(ctx)
		require.NoError(b, err)
		require.True(b, alerts[0].SNSSent)
		b.ReportMetric(bill(r, usage), "calls-USD")
		// The embedded AWS has no model, so the call is charged the most that it could have cost.
		b.ReportMetric(alerts[0].Plan.Cost.Dollars(), "model-at-most-USD")
	}
}
