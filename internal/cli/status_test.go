package cli

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/deploy"
	"github.com/rrq-factory/sentinel/pkg/operate"
	"github.com/rrq-factory/sentinel/pkg/queue"
	"github.com/rrq-factory/sentinel/pkg/store"
)

func TestStatusTellsHowSentinelStands(t *testing.T) {
	s := startShift(t, alert.Auto)
	assertSays(t, s.run("status"), "Mode unknown until the first poll", "Last poll NONE has completed", "Today none yet")

	s.must(s.Store.Count(t.Context(), s.Clock.Now().AddDate(0, 0, -3), store.Tally{store.ModelSpend: 6000, store.Recovered: 3}))
	s.must(s.Store.Count(t.Context(), s.Clock.Now(), store.Tally{store.ModelSpend: 4000, store.Dropped: 7, store.Expired: 8, store.Superseded: 9}))
	s.fail(nil)
	assertSays(t, s.run("status"), "Investigations 1 of 50 this minute")
	s.Cloud.Inject(localaws.Fault{Service: localaws.Inngest, Status: 401})
	s.pass(2 * time.Minute)
	overdue := s.file("red", alert.Observation{Component: "av-sync", Type: alert.LambdaOOM, Severity: alert.High})
	s.run("pause")
	s.run("silence", "add", "--job", "job_7", "--for", "2h")
	backlog := s.Config.Names().Observations
	s.must(s.Send(t.Context(), backlog, queue.Message{}, queue.Message{}))
	for ago, age := range map[time.Duration]float64{time.Minute: 700, 3 * time.Minute: 9000} {
		s.Cloud.PutMetric(localaws.Datapoint{
			Namespace: "AWS/SQS", Metric: "ApproximateAgeOfOldestMessage", Dimensions: map[string]string{"QueueName": backlog}, At: s.Clock.Now().Add(-ago), Value: age,
		})
	}

	s.Cloud.ResetCalls()
	text := s.run("status")
	assertSays(t, text, "auto is deployed, but the local file says shadow", "Last poll LATE", "(1h00m ago)", "is BLIND since",
		"PAUSED since", "for job job_7 until", "1 HIGH, 1 MEDIUM", "OVERDUE "+overdue,
		backlog+" 2 waiting, 0 in flight; oldest 11m40s", "dead-letters empty", "Model $0.0040 of $1.00",
		"9 superseded, 7 dropped", "8 expired", "Today $0.0040 (", "30 days $0.0025 (")
	assert.Empty(t, s.Cloud.CallsTo(localaws.SQS, "ReceiveMessage"))

	status := decodedLines[operate.Status](t, s.run("status", "--json"))[0]
	assert.Equal(t, []string{overdue}, status.Open.Value.Overdue)
	assert.InDelta(t, 0.004, *status.Today.Value.CostPerRecovery, 1e-9)
}

func TestStatusShowsTheRestBesideWhatItCannotRead(t *testing.T) {
	s := startShift(t, alert.Auto)
	s.pass(2 * time.Minute)
	s.must(s.Send(t.Context(), s.Config.Names().DeadLetters, queue.Message{}))
	s.Cloud.Inject(localaws.Fault{Service: localaws.DynamoDB, Resource: store.StatusIndex, Code: "AccessDeniedException"})
	s.Cloud.Inject(localaws.Fault{Service: localaws.CloudWatch, Code: "AccessDenied"})

	got := s.try("status")
	assert.Equal(t, exitFailure, got.code)
	assertSays(t, got.stdout, "Open alerts UNREADABLE", "1 waiting, 0 in flight; age UNREADABLE", "(0s ago)", "not paused", "0 accepted")
	assert.NotContains(t, got.stdout, "0 HIGH")
	assertSays(t, got.stderr, "the status is incomplete", "permissions")
	assert.Nil(t, decodedLines[operate.Status](t, s.try("status", "--json").stdout)[0].Open.Value)
}

func TestTheEnvironmentNamesTheResourcesOfAnotherConfiguration(t *testing.T) {
	s := startShift(t, alert.Auto)
	s.app.Env[deploy.ConfigPath] = filepath.Join(t.TempDir(), "other.yaml")
	s.must(os.WriteFile(s.app.Env[deploy.ConfigPath], []byte("name: other\nmode: shadow\nmodes: {LAMBDA_OOM: shadow}\ncomponents:\n  w: {lambda: {function: w}}\n"), 0o600))
	assertSays(t, s.try("status").stderr, "is other-sentinel deployed in")

	for variable, value := range s.Env {
		s.app.Env[variable] = value
	}
	s.Config.Modes = map[alert.Type]alert.Mode{alert.EC2Hang: alert.Review}
	s.must(s.Poll(t.Context()))
	s.Cloud.ResetCalls()
	assertSays(t, s.run("status"), "rrq-sentinel-alerts empty", "review for EC2_HANG", "the local file has other modes")
	assert.Empty(t, s.Cloud.CallsTo(localaws.SQS, "GetQueueUrl"))
}
