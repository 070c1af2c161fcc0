package poller

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/internal/seed"
	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/deploy"
	"github.com/rrq-factory/sentinel/pkg/heartbeat"
	"github.com/rrq-factory/sentinel/pkg/pollstate"
	"github.com/rrq-factory/sentinel/pkg/queue"
	"github.com/rrq-factory/sentinel/pkg/store"
)

type deployment struct {
	*Function
	t     *testing.T
	cloud *localaws.Cloud
	seed  *seed.Host
}

func deployed(t *testing.T, cfg *config.Config) deployment {
	t.Parallel()
	ctx, clock := t.Context(), clockwork.NewFakeClockAt(time.Date(2027, 1, 2, 3, 4, 6, 0, time.UTC))
	d := deployment{t: t, cloud: localaws.New(t, clock)}
	sdk := d.cloud.Config()
	env := deploy.Env{
		deploy.AlertsTable: "alerts", deploy.HeartbeatTable: "beats", deploy.WorkBucket: "work",
		deploy.ObservationsQueue: d.cloud.QueueURL("observations"), deploy.AlertsQueue: d.cloud.QueueURL("alerts"),
		deploy.InngestKey: localaws.InngestKey, deploy.CollectorEndpoint: d.cloud.OTLPURL(),
	}
	if cfg.Inngest != nil {
		cfg.Inngest.URL = d.cloud.InngestURL()
	}
	for _, voice := range cfg.OfKind(config.KindElevenLabs) {
		voice.ElevenLabs.URL = d.cloud.ElevenLabsURL()
		for _, account := range voice.ElevenLabs.Accounts {
			env[deploy.VoiceKey(account)] = "voice-key-" + account
			d.cloud.SetVoiceAccount("voice-key-"+account, localaws.VoiceAccount{Limit: 10_000})
		}
	}
	var err error
	d.Function, err = New(deploy.Runtime{Config: cfg, Env: env, SDK: sdk, Clock: clock, Out: io.Discard})
	require.NoError(t, err)
	require.Empty(t, d.cloud.Calls(), "wiring makes no call")

	for _, table := range []*dynamodb.CreateTableInput{store.TableDefinition("alerts"), heartbeat.TableDefinition("beats")} {
		_, err = dynamodb.NewFromConfig(sdk).CreateTable(ctx, table)
		require.NoError(t, err)
	}
	_, err = sqs.NewFromConfig(sdk).CreateQueue(ctx, &sqs.CreateQueueInput{QueueName: new("observations")})
	require.NoError(t, err)
	_, err = s3.NewFromConfig(sdk).CreateBucket(ctx, &s3.CreateBucketInput{Bucket: new("work")})
	require.NoError(t, err)
	d.seed, err = seed.Create(ctx, sdk, cfg, clock, seed.FirstShape)
	require.NoError(t, err)
	return d
}

// rendering is RRQ in good health, with a job on the instance that the sample events name.
func rendering(t *testing.T) (d deployment, instanceID string) {
	d = deployed(t, config.RRQ())
	require.NoError(t, d.seed.PutChannel(t.Context(), seed.Channel{ID: "demo-channel", UserID: "demo-user"}))
	require.NoError(t, d.seed.PutJob(t.Context(), seed.Job{ID: "job_1", UserID: "demo-user", Step: 8}))
	require.NoError(t, d.seed.PutAssets(t.Context(), "job_1", 8))
	d.cloud.AddRun(localaws.Run{AppID: "rrq-content-factory", FunctionID: "rex-scan-workflow", Status: localaws.RunCompleted, Output: json.RawMessage(`{"greenlights": 0}`)})
	return d, d.cloud.AddInstance(localaws.Instance{ID: "i-0123456789abcdef0", Tags: map[string]string{"Project": "rrq", "Worker": "wan2", "JobId": "job_1"}})
}

func sample(t testing.TB, name string) []byte {
	payload, err := os.ReadFile(filepath.Join("../../../events", "poller-"+name+".json"))
	require.NoError(t, err)
	return payload
}

func (d deployment) invoke(payload []byte) string {
	answer, err := d.Invoke(d.t.Context(), payload)
	require.NoError(d.t, err)
	return string(answer)
}

func (d deployment) observed() (observations []alert.Observation) {
	reply, err := sqs.NewFromConfig(d.cloud.Config()).ReceiveMessage(d.t.Context(), &sqs.ReceiveMessageInput{QueueUrl: new(d.cloud.QueueURL("observations")), MaxNumberOfMessages: 10})
	require.NoError(d.t, err)
	for _, received := range reply.Messages {
		var message queue.Message
		require.NoError(d.t, json.Unmarshal([]byte(*received.Body), &message))
		observations = append(observations, *message.Observation)
	}
	return observations
}

func (d deployment) watched() (components []string) {
	state, err := pollstate.Read(d.t.Context(), d.poller.Store)
	require.NoError(d.t, err)
	for _, each := range state.Checks {
		assert.Equal(d.t, state.CompletedAt, each.SightedAt, each.Name)
		components = append(components, each.Watches...)
	}
	return components
}

func TestAHealthyPollSeesEveryComponentAndRaisesNothing(t *testing.T) {
	d, _ := rendering(t)
	assert.JSONEq(t, `{"healthy": true}`, d.invoke(sample(t, "schedule")))
	assert.Empty(t, d.observed())
	watched := d.watched()
	for name := range d.poller.Config.Components {
		assert.Contains(t, watched, name)
	}
	var exported []string
	for _, metric := range d.cloud.Metrics() {
		exported = append(exported, metric.GetName())
	}
	assert.Subset(t, exported, []string{"sentinel.polls", "sentinel.alerts.open", "sentinel.checks.blind", "sentinel.lambda.throttles"})
}

func TestAReclaimIsOneFailureWhicheverEventRevealsIt(t *testing.T) {
	d, id := rendering(t)
	d.invoke(sample(t, "state-change"))
	assert.Empty(t, d.observed(), "EC2 says that it still runs")
	d.invoke(sample(t, "spot-warning"))
	d.cloud.ReclaimSpot(id)
	for _, name := range []string{"state-change", "schedule", "channel"} {
		assert.JSONEq(t, `{"failures": 1}`, d.invoke(sample(t, name)))
	}
	observed := d.observed()
	require.Len(t, observed, 4)
	for _, o := range observed {
		assert.Equal(t, []any{alert.EC2SpotTermination, observed[0].ID, observed[0].Intent()}, []any{o.Type, o.ID, o.Intent()})
	}
}

func TestAManualChannelIsSkippedAndCostsNothing(t *testing.T) {
	d := deployed(t, config.RRQ())
	require.NoError(t, d.seed.PutChannel(t.Context(), seed.Channel{ID: "c", UserID: "u", Mode: seed.Manual}))
	d.cloud.ResetCalls()
	for _, payload := range []string{`{}`, `{"channelId": "c", "userId": "u"}`, `{"name": "poll", "data": {"channelId": "c", "userId": "u"}}`} {
		assert.JSONEq(t, `{"skipped": true, "reason": "NOT_AUTOPILOT_MODE"}`, d.invoke([]byte(payload)))
	}
	for _, call := range d.cloud.Calls() {
		assert.Contains(t, []localaws.Service{localaws.DynamoDB, localaws.OTLP}, call.Service)
	}
}

func TestOneLambdaNeedsNothingButItsMetrics(t *testing.T) {
	cfg, err := config.Parse("small.yaml", []byte("name: shop\nmode: shadow\ncomponents:\n  resize:\n    lambda: {timeout: 1m}\n"))
	require.NoError(t, err)
	d := deployed(t, cfg)
	d.cloud.PutMetric(localaws.Datapoint{
		Namespace: "AWS/Lambda", Metric: "Errors", Dimensions: map[string]string{"FunctionName": "resize"},
		At: d.poller.Clock.Now().Add(-10 * time.Minute), Value: 1,
	})
	assert.JSONEq(t, `{"failures": 1}`, d.invoke(nil))
	assert.Equal(t, []string{"resize"}, d.watched())
	assert.Empty(t, d.cloud.CallsTo(localaws.EC2, ""))
}

var badPayloads = map[string]string{
	`[1]`:                   "unreadable payload",
	`{"channelId": 7}`:      "unreadable payload",
	`{"Records": []}`:       "unknown payload",
	`{"channelId": ""}`:     "unknown payload",
	`{"channelId": "mine"}`: "needs both",
	`{"channelId": "a", "userId": "u", "data": {"channelId": "b", "userId": "u"}}`:                  "names one channel",
	`{"source": "aws.ec2", "detail-type": "EBS Volume Notification"}`:                               "unknown payload",
	`{"source": "aws.ec2", "detail-type": "` + StateChange + `", "detail": {"instance-id": "i-*"}}`: "no instance id",
	`{"source": "aws.ec2", "detail-type": "` + SpotWarning + `", "detail": {"instance-id": "i-1"}}`: "no time",
}

func TestAnyOtherPayloadIsRefusedBeforeAnyCall(t *testing.T) {
	d := deployed(t, config.RRQ())
	d.cloud.ResetCalls()
	for payload, why := range badPayloads {
		_, err := d.Invoke(t.Context(), []byte(payload))
		assert.ErrorContains(t, err, why, payload)
	}
	assert.Empty(t, d.cloud.Calls())
}

func FuzzParseTrigger(f *testing.F) {
	for payload := range badPayloads {
		f.Add([]byte(payload))
	}
	for _, name := range []string{"schedule", "spot-warning", "state-change", "channel"} {
		f.Add(sample(f, name))
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		got, err := parseTrigger(payload)
		switch {
		case err != nil:
			require.Zero(t, got)
		case got.instance != nil:
			require.True(t, alert.ValidID(got.instance.InstanceID))
		case got.channel != nil:
			require.NotContains(t, []string{got.channel.ChannelID, got.channel.UserID}, "")
		}
	})
}
