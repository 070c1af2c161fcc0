package acceptance

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/internal/rig"
	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/heartbeat"
	"github.com/rrq-factory/sentinel/pkg/store"
)

func TestChecklist01_LambdaError_HaikuStrategy_RestartLambda_Resolved(t *testing.T) {
	n := begin(t, withModel)
	n.modelChooses(alert.RestartLambda)
	reruns := n.fail("av-sync", passing, nil)
	n.drain()

	a := n.alert()
	assert.Equal(t, alert.Resolved, a.Status)
	assert.Equal(t, alert.Recovered, a.Resolution)
	assert.Equal(t, alert.ByModel, a.Plan.Planner)
	assert.Equal(t, alert.RestartLambda, a.Plan.Action)
	assert.Equal(t, alert.Ref{ChannelID: "demo-channel", AlertID: a.AlertID}, a.Ref)
	assert.EqualValues(t, 1, reruns.Load())
	invocations := n.Cloud.Invocations()
	assert.Equal(t, invocations[0].Payload, invocations[1].Payload)
	assert.Empty(t, n.inbox("demo-user"))
	n.requireNobodyWoken()
}

// silentInstance is a job's instance that beat once and has been silent past its threshold.
func (n *night) silentInstance() string {
	const component = "broll-gen-ec2"
	n.t.Helper()
	n.must(n.AddJob(n.ctx, rig.Demo, job, "visual-gen"))
	id := n.AddInstance(component, job)
	n.must(n.Beat(n.ctx, heartbeat.Beat{InstanceID: id, JobID: job, Component: component}))
	silence := n.Config.Components[component].EC2.Silence.Duration
	n.pass(silence - time.Minute)
	require.Empty(n.t, n.alerts())
	n.pass(2 * time.Minute)
	return id
}

// bootReplacement has the second instance come up and beat once.
func (n *night) bootReplacement() string {
	n.t.Helper()
	id := n.Cloud.Instances()[1].ID
	n.Cloud.SetInstanceState(id, "running")
	n.must(n.Beat(n.ctx, heartbeat.Beat{InstanceID: id, JobID: job}))
	n.pass(2 * time.Minute)
	return id
}

func TestChecklist02_EC2NoHeartbeat_HaikuStrategy_RelaunchEC2_Resolved(t *testing.T) {
	n := begin(t, withModel, withAgents)
	n.modelChooses(alert.RelaunchEC2)
	n.silentInstance()

	assert.Equal(t, alert.Retrying, n.alert().Status, "a launch is not yet a recovery")
	instances := n.Cloud.Instances()
	require.Len(t, instances, 2)
	old, replacement := instances[0], instances[1]
	assert.Equal(t, "terminated", old.State)
	assert.Equal(t, n.alert().Attempt.ID, replacement.ClientToken)
	assert.Equal(t,
		[]any{old.ImageID, old.Type, old.ProfileARN, old.SubnetID, old.SecurityGroups, old.UserData, job},
		[]any{replacement.ImageID, replacement.Type, replacement.ProfileARN, replacement.SubnetID, replacement.SecurityGroups, replacement.UserData, replacement.Tags["JobId"]})

	n.bootReplacement()
	a := n.alert()
	assert.Equal(t, alert.EC2NoHeartbeat, a.Type)
	assert.Equal(t, alert.Recovered, a.Resolution)
	assert.Equal(t, alert.ByModel, a.Plan.Planner)
	n.requireNobodyWoken()
}

const quotaSpent = `ElevenLabs API error 401: {"detail":{"status":"quota_exceeded","message":"This request exceeds your quota"}}`

func TestChecklist03_ElevenLabsQuotaExhausted_RotateAccount_Resolved(t *testing.T) {
	n := begin(t)
	n.Cloud.UseVoice(rig.VoiceKey("1"), rig.VoiceLimit)
	n.AddWorker("audio-gen", func(ctx context.Context, _ *rig.Run) error {
		if used, err := n.Host.Usage(ctx, "1"); err != nil || used < rig.VoiceLimit {
			return errors.New(quotaSpent)
		}
		n.Cloud.UseVoice(rig.VoiceKey("2"), 1800)
		return nil
	})
	n.runJob(rig.Demo, job, "audio-gen")
	n.drain()

	a := n.alert()
	assert.Equal(t, alert.VoiceQuota, a.Type)
	assert.Equal(t, alert.RotateAccount, a.Plan.Action)
	assert.Equal(t, "2", a.Plan.Target.Account)
	assert.Equal(t, alert.Recovered, a.Resolution)
	n.requireNobodyWoken()
}

func TestChecklist04_RetryFailsHigh_SMSSent_InAppWritten(t *testing.T) {
	n := begin(t)
	n.must(n.AddTenant(n.ctx, rig.Tenant{Channel: "other-channel", User: "other-user", Phone: "+12025550199"}))
	reruns := n.fail("av-sync", passing, errStillBroken)
	n.drain()
	n.pass(10 * time.Minute)

	a := n.alert()
	assert.Equal(t, alert.Escalated, a.Status)
	assert.Equal(t, 1, a.RetryAttempts)
	assert.True(t, a.SNSSent)
	assert.EqualValues(t, 1, reruns.Load())
	texts := n.Cloud.Texts()
	require.Len(t, texts, 1)
	assert.Equal(t, rig.Demo.Phone, texts[0].PhoneNumber)
	assert.Equal(t, "Transactional", texts[0].Attributes["AWS.SNS.SMS.SMSType"])
	assert.Equal(t, "RRQ ALERT [HIGH]\nComponent: av-sync\nFailure: LAMBDA_ERROR\nJob: job_0001\n\nAuto-retry failed.\nTried: RESTART_LAMBDA\n\n"+
		"Open Mission Control to investigate.\nAlert ID: "+a.AlertID, texts[0].Message)
	inbox := n.inbox("demo-user")
	require.Len(t, inbox, 1)
	assert.Equal(t, []string{"alert", "critical", job}, []string{inbox[0].Type, inbox[0].Tier, inbox[0].JobID})
	assert.Contains(t, inbox[0].Body, "ETIMEDOUT")
	assert.Empty(t, n.inbox("other-user"))
	assert.Empty(t, n.Cloud.Published())
}

func TestChecklist05_RetryFailsMedium_NoSMS_InAppOnly(t *testing.T) {
	n := begin(t)
	n.must(n.AddJob(n.ctx, rig.Demo, job, "av-sync"))
	n.FailRun(n.AddRun(qeon, job, localaws.RunRunning), "fetch failed")
	n.Cloud.OnRerun(func(run localaws.Run) { n.FailRun(run.ID, "fetch failed") })
	n.pass(8 * time.Minute)

	a := n.alert()
	assert.Equal(t, []any{alert.Medium, alert.Escalated, alert.RerunWorkflow, alert.Failed, false},
		[]any{a.Severity, a.Status, a.Plan.Action, a.Attempt.Outcome, a.SNSSent})
	assert.Len(t, n.Cloud.CallsTo(localaws.Inngest, "Rerun"), 1)
	assert.Len(t, n.inbox("demo-user"), 1)
	n.requireNobodyWoken()
}

func requireLeftAlone(t *testing.T, mode string) {
	n := begin(t, withModel)
	manual := rig.Tenant{Channel: "manual-channel", User: "manual-user", Phone: "+12025550101", Mode: mode}
	n.must(n.AddTenant(n.ctx, manual))
	reruns := n.worker("av-sync", errStillBroken, nil)
	n.runJob(manual, job, "av-sync")
	n.drain()
	n.pass(40 * time.Minute)

	assert.Empty(t, n.alerts())
	assert.Zero(t, reruns.Load())
	assert.Zero(t, n.modelCalls())
	assert.Empty(t, n.inbox(manual.User))
	assert.NotEmpty(t, n.Cloud.LogRecords(), "logs are forwarded in every mode")
	n.requireNobodyWoken()
}

func TestChecklist06_ManualMode_SentinelDoesNotActivate(t *testing.T) { requireLeftAlone(t, "MANUAL") }

func TestChecklist07_RexManualMode_SentinelDoesNotActivate(t *testing.T) {
	requireLeftAlone(t, "REX_MANUAL")
}

func TestChecklist08_NoPhoneNumber_SMSSkipped_WarningLogged(t *testing.T) {
	n := begin(t)
	n.must(n.Host.PutUser(n.ctx, "demo-user", ""))
	n.fail("av-sync", passing, errStillBroken)
	n.drain()

	assert.False(t, n.alert().SNSSent)
	assert.Empty(t, n.Cloud.Texts())
	assert.Len(t, n.inbox("demo-user"), 1)
	assert.Regexp(t, `"level":"WARN","msg":"Text to the owner not delivered \(the owner has no phone number\)".*"alertId":"alt_`, n.log.String())
	require.Len(t, n.Cloud.Published(), 1)
	assert.Contains(t, n.Cloud.Published()[0].Message, "no phone number")
}

func TestChecklist09_ZeusBriefIncludesSentinelSummary(t *testing.T) {
	n := begin(t)
	n.fail("av-sync", passing, nil)
	n.worker("shorts-gen", errStillBroken, errStillBroken)
	n.runJob(rig.Demo, "job_0002", "shorts-gen")
	n.pass(2 * time.Minute)

	reply, err := n.Brief.Invoke(n.ctx, []byte(`{"channelId":"demo-channel"}`))
	n.must(err)
	var summary struct {
		TotalAlertsLast24h, ResolvedByRetry, EscalatedToUser, SNSSentCount int
		OpenAlerts, RecentResolutions                                      []alert.Alert
		ComponentHealthSummary                                             map[string]string
	}
	n.must(json.Unmarshal(reply, &summary))
	assert.Equal(t, []int{2, 1, 1, 1, 1, 1}, []int{
		summary.TotalAlertsLast24h, summary.ResolvedByRetry, summary.EscalatedToUser, summary.SNSSentCount, len(summary.OpenAlerts), len(summary.RecentResolutions),
	})
	assert.Equal(t, "DOWN", summary.ComponentHealthSummary["shorts-gen"])
	assert.Equal(t, "HEALTHY", summary.ComponentHealthSummary["uploader"])

	_, err = n.Brief.Invoke(n.ctx, []byte(`{"scheduled":true}`))
	n.must(err)
	for _, a := range n.alerts() {
		assert.False(t, a.BriefedAt.IsZero())
	}
}

func TestChecklist10_SigNozReceivesLogsFromLambdaErrorPath(t *testing.T) {
	n := begin(t)
	n.fail("av-sync", "upload refused for Bearer abcdefghijklmnop0123456789", nil)

	var failures []string
	for _, record := range n.Cloud.LogRecords() {
		if body := record.GetBody().GetStringValue(); strings.Contains(body, "FAILED") {
			failures = append(failures, record.GetSeverityText()+" "+record.String())
		}
	}
	require.Len(t, failures, 1)
	assert.True(t, strings.HasPrefix(failures[0], "ERROR"))
	assert.Contains(t, failures[0], n.Cloud.Invocations()[0].RequestID)
	assert.NotContains(t, failures[0], "abcdefghijklmnop")
}

func (n *night) storedItem(ref alert.Ref) map[string]types.AttributeValue {
	n.t.Helper()
	key, err := attributevalue.MarshalMap(map[string]string{"channelId": ref.ChannelID, "alertId": ref.AlertID})
	n.must(err)
	reply, err := dynamodb.NewFromConfig(n.SDK("test")).GetItem(n.ctx, &dynamodb.GetItemInput{TableName: &n.Config.Tables.Alerts, Key: key})
	n.must(err)
	return reply.Item
}

func TestChecklist11_DynamoDBTTL_ResolvedAlertsExpireAfter90Days(t *testing.T) {
	n := begin(t)
	n.fail("av-sync", passing, errStillBroken)
	n.drain()
	ref := n.alert().Ref
	assert.NotContains(t, n.storedItem(ref), "ttl", "an open alert never expires")

	n.Advance(72 * time.Hour)
	n.must(n.MoveOn(n.ctx, job, "av-sync"))
	n.pass(2 * time.Minute)
	expiry := n.Clock.Now().AddDate(0, 0, 90).Unix()
	assert.Equal(t, &types.AttributeValueMemberN{Value: strconv.FormatInt(expiry, 10)}, n.storedItem(ref)["ttl"])

	n.Advance(90 * 24 * time.Hour)
	_, err := n.Store.Get(n.ctx, ref)
	assert.ErrorIs(t, err, store.ErrNotFound)
}
