package acceptance

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/internal/nodeworker"
	"github.com/rrq-factory/sentinel/internal/rig"
	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/deploy"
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

type transport func(*http.Request) (*http.Response, error)

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) { return t(request) }

func TestAnAbortNeverUndoesAJobThatHasMovedOn(t *testing.T) {
	t.Parallel()
	var moved func()
	n := beginWith(t, rig.Options{Transport: func(caller string, next http.RoundTripper) http.RoundTripper {
		return transport(func(request *http.Request) (*http.Response, error) {
			if caller == "handler" && strings.HasSuffix(request.Header.Get("X-Amz-Target"), "UpdateItem") && moved != nil {
				moved()
				moved = nil
			}
			return next.RoundTrip(request)
		})
	}})
	n.fail("visual-gen", "Parse error on line 3: Expecting 'SQE', got 'PS'", nil)
	n.must(n.Drain(n.ctx, n.Lanes()[:2]...))
	require.Equal(t, alert.AbortJob, n.alert().Plan.Action)
	// The job moves on at the last moment: after the look, and before the write.
	moved = func() { n.must(n.MoveOn(n.ctx, job, "visual-gen")) }
	n.drain()

	row, err := n.Host.JobRow(n.ctx, job)
	n.must(err)
	assert.Equal(t, "in_progress", row["status"])
	assert.Contains(t, n.alert().Attempt.Detail, "moved on")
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
