package acceptance

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/internal/nodeworker"
	"github.com/rrq-factory/sentinel/internal/rig"
	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/deploy"
	"github.com/rrq-factory/sentinel/pkg/heartbeat"
)

func TestASlowRecoveryDelaysNeitherAnotherAlertNorItsText(t *testing.T) {
	n := begin(t)
	working, finish, recovered := make(chan struct{}), make(chan struct{}), make(chan error)
	n.AddWorker("av-sync", func(_ context.Context, run *rig.Run) error {
		if !run.Rerun {
			return errStillBroken
		}
		close(working)
		<-finish
		return nil
	})
	n.runJob(rig.Demo, job, "av-sync")
	quickLanes := n.Lanes()[:2]
	n.must(n.Drain(n.ctx, quickLanes...))
	go func() { recovered <- n.Drain(n.ctx, n.Config.Names().Recoveries) }()
	<-working

	n.worker("uploader", errStillBroken, nil)
	n.runJob(rig.Demo, "job_0002", "uploader")
	for range 7 {
		n.Advance(2 * time.Minute)
		n.must(n.Sweep(n.ctx))
		n.must(n.Drain(n.ctx, quickLanes...))
	}
	require.Len(t, n.Cloud.Texts(), 1)
	assert.Contains(t, n.Cloud.Texts()[0].Message, "uploader")
	assert.Equal(t, alert.Retrying, n.alerts()[0].Status)

	n.Advance(50 * time.Second) // nearly all of its 15 minutes
	close(finish)
	n.must(<-recovered)
	assert.Equal(t, alert.Recovered, n.alerts()[0].Resolution)
	assert.Len(t, n.Cloud.Texts(), 1)
}

func TestALostReplyIsReadFromTheReceiptAndNeverRunAgain(t *testing.T) {
	n := begin(t)
	reruns := n.fail("av-sync", passing, nil)
	n.Cloud.Inject(localaws.Fault{Operation: "Invoke", AfterEffect: true})
	n.drain()
	assert.Equal(t, alert.Retrying, n.alert().Status)

	n.pass(2 * time.Minute)
	assert.Equal(t, alert.Recovered, n.alert().Resolution)
	assert.Equal(t, n.Cloud.Invocations()[1].RequestID, n.alert().Attempt.Receipt)
	assert.EqualValues(t, 1, reruns.Load())
	assert.Len(t, n.Cloud.Invocations(), 2, "the SDK must not retry an invocation")
}

func TestNothingIsDoneBesideALiveRunAndTheOwnerIsTextedWithinThirtyMinutes(t *testing.T) {
	n := begin(t)
	n.AddRun(qeon, job, localaws.RunRunning)
	reruns := n.fail("av-sync", passing, nil)
	n.pass(26 * time.Minute)
	n.requireNobodyWoken()

	n.pass(4 * time.Minute)
	require.Len(t, n.Cloud.Texts(), 1)
	assert.LessOrEqual(t, n.Cloud.Texts()[0].At.Sub(n.alert().CreatedAt), 30*time.Minute)
	assert.Zero(t, reruns.Load())
	assert.Empty(t, n.Cloud.CallsTo(localaws.Inngest, "Rerun"))
}

func TestAWorkflowsJobIsRecoveredOnlyOnceItPassesTheStep(t *testing.T) {
	n := begin(t)
	run := n.AddRun(qeon, job, localaws.RunRunning)
	direct := n.fail("av-sync", passing, nil)
	n.pass(2 * time.Minute)
	n.FailRun(run, "av-sync failed")
	n.pass(6 * time.Minute)

	a := n.alert()
	assert.Equal(t, []any{alert.Retrying, alert.High, alert.RerunWorkflow}, []any{a.Status, a.Severity, a.Plan.Action})
	runs := n.Cloud.Runs()
	assert.Equal(t, "work", runs[len(runs)-1].FromStep)
	n.must(n.MoveOn(n.ctx, job, "av-sync"))
	n.pass(2 * time.Minute)
	assert.Equal(t, alert.Recovered, n.alert().Resolution)
	assert.Equal(t, alert.High, n.alert().Severity, "recovery is a later fact, not a lower severity")
	assert.Zero(t, direct.Load())
}

func TestTheUploaderIsNeverRerunDirectlyOrThroughItsWorkflow(t *testing.T) {
	for name, arrange := range map[string]func(*night){
		"its log": func(n *night) { n.fail("uploader", passing, nil) },
		"only its workflow": func(n *night) {
			n.must(n.AddJob(n.ctx, rig.Demo, job, "uploader"))
			n.FailRun(n.AddRun(qeon, job, localaws.RunRunning), "socket hang up")
		},
		"a job whose step was not updated": func(n *night) {
			n.worker("uploader", nil, nil)
			n.runJob(rig.Demo, job, "uploader")
			n.must(n.AddJob(n.ctx, rig.Demo, job, "shorts-gen"))
			n.FailRun(n.AddRun(qeon, job, localaws.RunRunning), "socket hang up")
		},
	} {
		t.Run(name, func(t *testing.T) {
			n := begin(t)
			arrange(n)
			before := len(n.Cloud.Invocations())
			n.pass(4 * time.Minute)
			assert.Equal(t, alert.Escalated, n.alert().Status)
			assert.Contains(t, n.alert().Attempt.Detail, "unsafe to repeat")
			assert.Len(t, n.Cloud.Invocations(), before)
			assert.Empty(t, n.Cloud.CallsTo(localaws.Inngest, "Rerun"))
		})
	}
}

func TestASuccessThatLeavesNoObjectIsNoRecovery(t *testing.T) {
	n := begin(t)
	n.AddWorker("audio-gen", func(context.Context, *rig.Run) error { return nil })
	n.runJob(rig.Demo, job, "audio-gen")
	n.must(n.Host.CompleteStep(n.ctx, job))
	n.pass(6 * time.Minute)

	a := n.alert()
	assert.Equal(t, []any{alert.Escalated, alert.RetryS3Write}, []any{a.Status, a.Plan.Action})
	assert.Contains(t, a.Attempt.Detail, "still missing")
	assert.Len(t, n.Cloud.Texts(), 1)
}

func TestOneWorkersSuccessDoesNotResolveAnothersFailureInTheSameStep(t *testing.T) {
	n := begin(t)
	n.worker("code-agent", errStillBroken, nil)
	n.AddWorker("visual-gen", func(ctx context.Context, run *rig.Run) error {
		if !run.Rerun {
			return errStillBroken
		}
		return errors.Join(n.RunWorker(ctx, "code-agent", job), n.Drain(ctx, n.Config.Names().Observations))
	})
	n.runJob(rig.Demo, job, "visual-gen")
	n.drain()
	assert.Equal(t, alert.Escalated, n.alert().Status)
	assert.Len(t, n.Cloud.Texts(), 1)
}

func TestEveryVoiceAccountSpentWakesSomebody(t *testing.T) {
	n := begin(t)
	for _, account := range []string{"1", "2", "3", "4"} {
		n.Cloud.UseVoice(rig.VoiceKey(account), rig.VoiceLimit)
	}
	reruns := n.fail("audio-gen", quotaSpent, nil)
	n.drain()
	assert.Contains(t, n.alert().Attempt.Detail, "no other voice account has room")
	assert.Len(t, n.Cloud.Texts(), 1)
	assert.Zero(t, reruns.Load())
}

func TestNoAccountIsMarkedSpentWhileAllHaveMostOfTheirQuota(t *testing.T) {
	n := begin(t)
	n.Cloud.UseVoice(rig.VoiceKey("1"), rig.VoiceLimit/4)
	n.fail("audio-gen", quotaSpent, nil)
	n.drain()
	used, err := n.Host.Usage(n.ctx, "1")
	n.must(err)
	assert.Zero(t, used)
	assert.Len(t, n.Cloud.Texts(), 1)
}

func TestAnAbortNeverUndoesAJobThatHasMovedOn(t *testing.T) {
	n := begin(t)
	n.fail("visual-gen", "Parse error on line 3: Expecting 'SQE', got 'PS'", nil)
	n.must(n.Drain(n.ctx, n.Lanes()[:2]...))
	require.Equal(t, alert.AbortJob, n.alert().Plan.Action)
	n.must(n.MoveOn(n.ctx, job, "visual-gen"))
	n.drain()

	row, err := n.Host.JobRow(n.ctx, job)
	n.must(err)
	assert.Equal(t, "in_progress", row["status"])
	assert.Equal(t, alert.SelfHealed, n.alert().Resolution)
}

func TestAJobWhoseInputIsAtFaultIsAbortedAndToldInAppOnly(t *testing.T) {
	n := begin(t)
	reruns := n.fail("visual-gen", "Parse error on line 3: Expecting 'SQE', got 'PS'", nil)
	n.pass(4 * time.Minute)
	row, err := n.Host.JobRow(n.ctx, job)
	n.must(err)
	assert.Equal(t, "failed", row["status"])
	assert.False(t, n.alert().Resolved, "an aborted job has not recovered")
	assert.Len(t, n.inbox(rig.Demo.User), 1)
	assert.Zero(t, reruns.Load())
	n.requireNobodyWoken()
}

func TestASkippedStepIsResolvedOnlyOnceTheJobGoesOn(t *testing.T) {
	n := begin(t)
	n.worker("research-visual", rig.OutOfMemory, nil)
	n.runJob(rig.Demo, job, "research-visual")
	n.pass(4 * time.Minute)
	require.Equal(t, []any{alert.SkipStep, alert.Retrying}, []any{n.alert().Plan.Action, n.alert().Status})
	n.must(n.MoveOn(n.ctx, job, "research-visual"))
	n.pass(2 * time.Minute)
	assert.Equal(t, alert.Skipped, n.alert().Resolution)
	assert.Len(t, n.inbox(rig.Demo.User), 1)
	n.requireNobodyWoken()
}

func TestASpotWarningAndTheLaterPollGiveOneReplacementThoughTheOldInstanceVanishes(t *testing.T) {
	n := begin(t, withAgents)
	n.must(n.AddJob(n.ctx, rig.Demo, job, "visual-gen"))
	old := n.AddInstance("avatar-gen-ec2", job)
	n.must(n.WarnOfReclaim(n.ctx, old))
	n.drain()
	require.Len(t, n.Cloud.Instances(), 1, "an instance that never beat is not terminated")

	n.Cloud.ReclaimSpot(old)
	n.Cloud.RemoveInstance(old)
	n.pass(4 * time.Minute)
	require.Len(t, n.Cloud.Instances(), 1)
	assert.Contains(t, n.Cloud.Instances()[0].UserData, job)
	assert.Equal(t, []any{alert.EC2SpotTermination, n.Cloud.Instances()[0].ID}, []any{n.alert().Type, n.alert().Attempt.Receipt})
}

func TestAnInstanceThatNoPollHasSeenIsCapturedBeforeItIsReplaced(t *testing.T) {
	n := begin(t, withAgents)
	n.must(n.AddJob(n.ctx, rig.Demo, job, "visual-gen"))
	old := n.AddInstance("avatar-gen-ec2", job)
	n.must(n.Beat(n.ctx, heartbeat.Beat{InstanceID: old}))
	hang := n.logged("avatar-gen-ec2", job, "")
	hang.Source, hang.Type, hang.Evidence = alert.FromInstance, alert.EC2Hang, alert.Evidence{InstanceID: old}
	n.observe(hang)
	n.drain()
	instances := n.Cloud.Instances()
	require.Len(t, instances, 2)
	assert.Equal(t, instances[0].Volumes[0].SizeGiB, instances[1].Volumes[0].SizeGiB)
}

func TestAReplacementWaitsForTheOldInstanceToEnd(t *testing.T) {
	n := begin(t, withAgents)
	n.Cloud.HoldTerminations(true)
	old := n.silentInstance("broll-gen-ec2")
	n.pass(2 * time.Minute)
	require.Len(t, n.Cloud.Instances(), 1)

	n.Cloud.SetInstanceState(old, "terminated")
	n.pass(2 * time.Minute)
	assert.Len(t, n.Cloud.Instances(), 2)
}

func TestAnInstanceThatNeverBeatIsReportedAndLeftRunning(t *testing.T) {
	n := begin(t, withAgents)
	n.must(n.AddJob(n.ctx, rig.Demo, job, "visual-gen"))
	n.AddInstance("broll-gen-ec2", job)
	n.pass(26 * time.Minute)
	assert.Contains(t, n.alert().Attempt.Detail, "never sent a heartbeat")
	assert.Len(t, n.Cloud.Texts(), 1)
	assert.Empty(t, n.Cloud.CallsTo(localaws.EC2, "TerminateInstances"))
}

func TestEvidenceCannotPointARelaunchAtAnotherJobsInstance(t *testing.T) {
	n := begin(t, withAgents)
	n.must(n.AddJob(n.ctx, rig.Demo, job, "visual-gen"))
	other := n.AddInstance("broll-gen-ec2", "job_other")
	n.must(n.Beat(n.ctx, heartbeat.Beat{InstanceID: other}))
	forged := n.logged("broll-gen-ec2", job, "r1")
	forged.Source, forged.Type, forged.Evidence = alert.FromInstance, alert.EC2Hang, alert.Evidence{InstanceID: other}
	n.observe(forged)
	n.drain()
	assert.Contains(t, n.alert().Attempt.Detail, "not tagged as this job's")
	assert.Equal(t, "running", n.Cloud.Instances()[0].State)
}

func TestAJobThatFailedInTheNodeKitIsRecovered(t *testing.T) {
	t.Parallel()
	n := beginWith(t, rig.Options{Clock: clockwork.NewRealClock()})
	node, worked := nodeworker.Start(t, n.Cloud), 0
	n.Cloud.AddFunction(localaws.Function{Name: "rrq-av-sync", Handler: func(ctx context.Context, in localaws.Invocation) localaws.Result {
		does := nodeworker.Behaviour{Throws: passing}
		if worked > 0 {
			does = nodeworker.Behaviour{Returns: json.RawMessage(`{"statusCode":200,"body":"{\"success\":true}"}`)}
		}
		out, err := node.Invoke(nodeworker.Call{
			Function: in.Function, RequestID: in.RequestID, Event: in.Payload, Custom: in.ClientContext.Custom, Bucket: n.Env[deploy.WorkBucket], Does: does,
		})
		if assert.NoError(t, err) && out.Worked {
			worked++
		}
		assert.NoError(t, n.Ship(ctx, "av-sync", out.Logs...))
		return localaws.Result{Payload: out.Payload, FunctionError: out.FunctionError}
	}})
	n.runJob(rig.Demo, job, "av-sync")
	n.drain()
	assert.Equal(t, alert.Recovered, n.alert().Resolution)
	assert.Equal(t, job, n.alert().JobID)
	assert.Equal(t, 2, worked)
}

// beginPlain starts from the smallest documented configuration: one Lambda, and no host at all.
func beginPlain(t *testing.T, async bool) *night {
	t.Parallel()
	cfg, err := config.Load("../../examples/plain-lambda.yaml")
	require.NoError(t, err)
	cfg.Components["resize"].Lambda.Async = async
	return beginWith(t, rig.Options{Config: cfg})
}

func TestFifteenLinesOfConfigurationWatchAndRecoverAPlainLambda(t *testing.T) {
	n := beginPlain(t, false)
	reruns := n.worker("resize", errStillBroken, nil)
	n.must(n.RunWorker(n.ctx, "resize", "")) // an input that names no job
	n.pass(2 * time.Minute)
	assert.Equal(t, alert.Recovered, n.alert().Resolution)
	assert.Equal(t, alert.ByRules, n.alert().Plan.Planner, "the embedded AWS has no model")
	assert.EqualValues(t, 1, reruns.Load())
	n.requireNobodyWoken()

	n.worker("resize", errStillBroken, errStillBroken)
	n.must(n.RunWorker(n.ctx, "resize", "photo-2"))
	n.drain()
	assert.Len(t, n.Cloud.Published(), 1)
}

func TestAFailureThatLambdasOwnRetryMendsIsLeftAlone(t *testing.T) {
	n := beginPlain(t, true)
	reruns := n.worker("resize", errStillBroken, nil)
	n.must(n.RunWorker(n.ctx, "resize", "photo-1"))
	n.pass(time.Minute)
	n.worker("resize", nil, nil)
	n.must(n.RunWorker(n.ctx, "resize", "photo-1"))
	n.pass(4 * time.Minute)
	assert.Equal(t, alert.SelfHealed, n.alert().Resolution)
	assert.Zero(t, reruns.Load())
}

func (n *night) sendRaw(body string) {
	n.t.Helper()
	_, err := sqs.NewFromConfig(n.SDK("test")).SendMessage(n.ctx, &sqs.SendMessageInput{QueueUrl: new(n.Env[deploy.ObservationsQueue]), MessageBody: &body})
	n.must(err)
}

// failWithoutKit has an asynchronous worker that lacks the kit fail, leaving a log and an on-failure record.
func (n *night) failWithoutKit(component, input string) {
	function := n.Config.Components[component].Lambda.Function
	n.Cloud.AddFunction(localaws.Function{Name: function})
	thrown := `{"errorType":"Error","errorMessage":"` + passing + `"}`
	n.must(n.Ship(n.ctx, component, started(request), n.line(request, "ERROR", "Invoke Error \t"+thrown), reported(request, "")))
	n.drain()
	n.sendRaw(fmt.Sprintf(`{"version":"1.0","timestamp":%q,"requestContext":{"requestId":%q,"functionArn":"%s:$LATEST","condition":"RetriesExhausted"},"requestPayload":%s,"responsePayload":%s}`,
		n.Clock.Now().Format(time.RFC3339), request, localaws.FunctionARN(function), input, thrown))
}

func TestAnOnFailureRecordSuppliesTheInputOfAWorkerWithoutTheKit(t *testing.T) {
	n := beginPlain(t, true)
	n.failWithoutKit("resize", `{"photo":7}`)
	n.drain()
	assert.Equal(t, alert.Recovered, n.alert().Resolution)
	assert.JSONEq(t, `{"photo":7}`, string(n.Cloud.Invocations()[0].Payload))
}

func TestAnOnFailureRecordThatNamesATenantsJobRecoversIt(t *testing.T) {
	n := begin(t, func(cfg *config.Config) { cfg.Components["av-sync"].Lambda.Async = true })
	n.must(n.AddJob(n.ctx, rig.Demo, job, "av-sync"))
	n.failWithoutKit("av-sync", `{"jobId":"`+job+`"}`)
	n.drain()
	assert.Equal(t, []any{rig.Demo.Channel, alert.Recovered}, []any{n.alert().ChannelID, n.alert().Resolution})
}

func TestAWorkerThatLeavesNoReceiptIsEscalatedAsUnknownRatherThanRunTwice(t *testing.T) {
	n := beginPlain(t, true)
	n.Cloud.Inject(localaws.Fault{Operation: "Invoke", AfterEffect: true})
	n.failWithoutKit("resize", `{"photo":7}`)
	n.pass(30 * time.Minute)
	assert.Equal(t, []any{alert.Escalated, alert.Unknown}, []any{n.alert().Status, n.alert().Attempt.Outcome})
	assert.Len(t, n.Cloud.Invocations(), 1)
	assert.Len(t, n.Cloud.Published(), 1)
}
