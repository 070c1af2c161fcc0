// Package acceptance tests SENTINEL whole: the four real functions, through the
// real SDK, on the embedded AWS and a fake clock. Each test reads as a timeline.
package acceptance

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/internal/rig"
	"github.com/rrq-factory/sentinel/internal/seed"
	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/queue"
)

const (
	job     = "job_0001"
	qeon    = "inngest-qeonWorkflow"
	passing = "connect ETIMEDOUT 10.0.0.1:443"
)

// night is one test's rig, with errors turned into test failures.
type night struct {
	*rig.Rig
	t   *testing.T
	ctx context.Context
	log *syncBuffer
}

type syncBuffer struct {
	mu sync.Mutex
	bytes.Buffer
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.Buffer.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.Buffer.String()
}

func begin(t *testing.T, adjustments ...func(*config.Config)) *night {
	t.Parallel()
	cfg := rig.Profile()
	for _, adjust := range adjustments {
		adjust(cfg)
	}
	return beginWith(t, rig.Options{Config: cfg})
}

func beginWith(t *testing.T, options rig.Options) *night {
	n := &night{t: t, ctx: t.Context(), log: &syncBuffer{}}
	options.Log = n.log
	n.Rig = rig.New(t, options)
	t.Cleanup(func() {
		if all, _ := n.Alerts(context.Background()); t.Failed() {
			for _, a := range all[:min(len(all), 3)] {
				t.Logf("%s:\n%s", a.Incident, storyOf(a))
			}
		}
		if n.Config.Name == config.RRQ().Name {
			recordCalls(n.Cloud.Calls())
		}
	})
	return n
}

func withModel(cfg *config.Config) { cfg.Model.ID = config.RRQ().Model.ID }

func withAgents(cfg *config.Config) {
	for _, component := range cfg.OfKind(config.KindEC2) {
		component.EC2.Agent = true
	}
}

func inMode(mode alert.Mode) func(*config.Config) {
	return func(cfg *config.Config) { cfg.Mode = mode }
}

func (n *night) must(err error) {
	n.t.Helper()
	require.NoError(n.t, err)
}

func (n *night) drain()               { n.t.Helper(); n.must(n.Drain(n.ctx)) }
func (n *night) pass(d time.Duration) { n.t.Helper(); n.must(n.Pass(n.ctx, d)) }

// worker deploys a component whose first run of a job ends in first and whose re-runs end in rerun. It counts the re-runs.
func (n *night) worker(component string, first, rerun error) *atomic.Int32 {
	var reruns atomic.Int32
	n.AddWorker(component, func(ctx context.Context, run *rig.Run) error {
		if !run.Rerun {
			return first
		}
		if reruns.Add(1); rerun != nil {
			return rerun
		}
		return n.Host.PutAssets(ctx, run.JobID, n.Config.Components[component].Step+1)
	})
	return &reruns
}

// fail has the demo tenant's job fail in a component, and leaves the evidence on the queue.
func (n *night) fail(component, message string, rerun error) *atomic.Int32 {
	n.t.Helper()
	reruns := n.worker(component, errors.New(message), rerun)
	n.runJob(rig.Demo, job, component)
	return reruns
}

func (n *night) runJob(tenant rig.Tenant, jobID, component string) {
	n.t.Helper()
	n.must(n.AddJob(n.ctx, tenant, jobID, component))
	n.must(n.RunWorker(n.ctx, component, jobID))
}

var errStillBroken = errors.New(passing)

func (n *night) observe(observations ...alert.Observation) {
	n.t.Helper()
	for _, o := range observations {
		n.must(n.Send(n.ctx, n.Config.Names().Observations, queue.Message{Observation: &o}))
	}
}

// logged is a worker's failure as the forwarder would report it.
func (n *night) logged(component, jobID, requestID string) alert.Observation {
	return alert.Observation{
		ID: "log/" + requestID, Source: alert.FromLog, Component: component, JobID: jobID, Type: alert.LambdaError, Severity: alert.High,
		Message: passing, Diagnosis: alert.Diagnosis{Retryable: true, Signature: "network"}, Evidence: alert.Evidence{RequestID: requestID},
		OccurredAt: n.Clock.Now(), ObservedAt: n.Clock.Now(),
	}
}

func (n *night) alerts() []alert.Alert {
	n.t.Helper()
	all, err := n.Alerts(n.ctx)
	n.must(err)
	return all
}

// alert is the one alert that there must be.
func (n *night) alert() alert.Alert {
	n.t.Helper()
	all := n.alerts()
	require.Equal(n.t, 1, len(all), "alerts")
	return all[0]
}

func (n *night) inbox(user string) []seed.Message {
	n.t.Helper()
	messages, err := n.Host.Inbox(n.ctx, user)
	n.must(err)
	return messages
}

func (n *night) requireNobodyWoken() {
	n.t.Helper()
	require.Empty(n.t, n.Cloud.Texts())
	require.Empty(n.t, n.Cloud.Published())
}

func (n *night) modelCalls() int { return len(n.Cloud.CallsTo(localaws.Bedrock, "")) }

// modelChooses scripts the model's answer, and counts the questions: in a storm the record of calls overflows.
func (n *night) modelChooses(action alert.Action) *atomic.Int64 {
	var asked atomic.Int64
	n.Cloud.SetModel(func(context.Context, localaws.ModelRequest) localaws.ModelReply {
		asked.Add(1)
		return localaws.ToolUse("choose_recovery",
			`{"rootCauseHypothesis":"A scripted cause.","retryAction":"`+string(action)+`","rationale":"A scripted reason.","fallbackIfRetryFails":"Look."}`,
			localaws.Usage{InputTokens: 1000, OutputTokens: 100})
	})
	return &asked
}

func (n *night) update(a alert.Alert, change func(*alert.Alert) error) {
	n.t.Helper()
	_, err := n.Store.Update(n.ctx, a.Ref, change)
	n.must(err)
}

func (n *night) control(change func(*alert.Controls)) {
	n.t.Helper()
	_, err := n.Store.UpdateControls(n.ctx, func(c *alert.Controls) error { change(c); return nil })
	n.must(err)
}
