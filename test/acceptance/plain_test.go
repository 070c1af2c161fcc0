package acceptance

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/lambdacontext"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/internal/rig"
	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/deploy"
	"github.com/rrq-factory/sentinel/pkg/worker"
)

func TestOneDeadInputDoesNotKeepAFunctionDown(t *testing.T) {
	n := beginPlain(t, false)
	n.worker("resize", errStillBroken, errStillBroken)
	n.must(n.RunWorker(n.ctx, "resize", "photo-1"))
	n.pass(4 * time.Minute)
	require.Equal(t, "DOWN", n.health("operator", "resize"))
	n.worker("resize", nil, nil)
	for i := range 7 {
		n.Advance(24 * time.Hour)
		n.must(n.RunWorker(n.ctx, "resize", fmt.Sprint("ok-", i)))
		n.CountInLambda("resize", "Invocations", 100)
		n.pass(2 * time.Minute)
	}
	assert.Equal(t, "DEGRADED", n.health("operator", "resize"))
}

func TestAnOrdinary404IsNoFailure(t *testing.T) {
	n := beginPlain(t, false)
	calls := 0
	n.Cloud.AddFunction(localaws.Function{Name: "shop-resize", Handler: func(ctx context.Context, in localaws.Invocation) localaws.Result {
		var out syncBuffer
		kit := worker.New(worker.Options{S3: s3.NewFromConfig(n.SDK("worker")), Bucket: n.Env[deploy.WorkBucket], Function: "shop-resize", Clock: n.Clock, Out: &out})
		reply, _ := kit.Wrap(func() (map[string]any, error) {
			calls++
			return map[string]any{"statusCode": 404, "body": `{"message":"no such photo"}`}, nil
		}).Invoke(lambdacontext.NewContext(ctx, &lambdacontext.LambdaContext{AwsRequestID: in.RequestID, ClientContext: lambdacontext.ClientContext{Custom: in.ClientContext.Custom}}), in.Payload)
		lines := append([]string{started(in.RequestID)}, strings.Split(strings.TrimSpace(out.String()), "\n")...)
		assert.NoError(t, n.Ship(ctx, "resize", append(lines, reported(in.RequestID, ""))...))
		return localaws.Result{Payload: reply}
	}})
	_, err := lambda.NewFromConfig(n.SDK("test")).Invoke(n.ctx, &lambda.InvokeInput{FunctionName: new("shop-resize"), Payload: []byte(`{"path":"/photo/9"}`)})
	n.must(err)
	n.pass(2 * time.Minute)
	assert.Equal(t, 1, calls)
	assert.Empty(t, n.Cloud.Published())
}

func TestACallersOwnRetryIsNotRacedEvenIfNobodyDeclaredIt(t *testing.T) {
	n := beginPlain(t, false)
	done, tries := 0, 0
	n.AddWorker("resize", func(context.Context, *rig.Run) error {
		if tries++; tries == 1 {
			return errStillBroken
		}
		done++
		return nil
	})
	n.must(n.RunWorker(n.ctx, "resize", "photo-1"))
	n.drain()
	n.Advance(time.Minute)
	n.must(n.RunWorker(n.ctx, "resize", "photo-1")) // stands for Lambda's own retry
	n.pass(6 * time.Minute)
	assert.Equal(t, 1, done)
}

func TestTwoInputsOfOneJobThatBothHealAreLeftAlone(t *testing.T) {
	n := beginPlain(t, true)
	for _, outcome := range []error{errStillBroken, nil} {
		n.worker("resize", outcome, nil)
		for _, size := range []string{"s", "l"} {
			_, err := lambda.NewFromConfig(n.SDK("test")).Invoke(n.ctx, &lambda.InvokeInput{FunctionName: new("shop-resize"), Payload: []byte(`{"jobId":"photo-1","size":"` + size + `"}`)})
			n.must(err)
		}
		n.pass(time.Minute)
	}
	n.pass(10 * time.Minute)
	assert.Empty(t, n.Cloud.Published())
	assert.Empty(t, n.open())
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
	n.pass(4 * time.Minute)
	assert.Equal(t, alert.Recovered, n.alert().Resolution)
	assert.Equal(t, alert.ByRules, n.alert().Plan.Planner, "the embedded AWS has no model")
	assert.EqualValues(t, 1, reruns.Load())
	n.requireNobodyWoken()

	n.worker("resize", errStillBroken, errStillBroken)
	n.must(n.RunWorker(n.ctx, "resize", "photo-2"))
	n.pass(4 * time.Minute)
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
	n.must(n.Ship(n.ctx, component, started(request), n.line("ERROR", "Invoke Error \t"+thrown), reported(request, "")))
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
