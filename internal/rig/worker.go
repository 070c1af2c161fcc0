package rig

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-lambda-go/lambdacontext"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/pkg/deploy"
	"github.com/rrq-factory/sentinel/pkg/subscription"
	"github.com/rrq-factory/sentinel/pkg/worker"
)

// Run is one invocation of a stand-in worker, which logs and answers as the built-in profile's Node workers do.
type Run struct {
	JobID string
	// Rerun says that SENTINEL made the invocation.
	Rerun bool

	rig            *Rig
	requestID, tag string
	lines          []events.CloudwatchLogsLogEvent
}

// Work is what a worker does. An error is caught, logged as FAILED, and returned as a 500.
type Work func(ctx context.Context, run *Run) error

// Killed is an error with which Lambda ends an invocation from outside. Its value is the end of the REPORT line.
type Killed string

// The ways to be killed.
const (
	TimedOut    Killed = "Status: timeout"
	OutOfMemory Killed = "Status: error\tError Type: Runtime.OutOfMemory"
)

func (k Killed) Error() string { return string(k) }

// Log prints one line about the job.
func (run *Run) Log(level, text string) {
	run.console(level, fmt.Sprintf("[%s][%s] %s", run.tag, run.JobID, text))
}

func (run *Run) console(level, text string) {
	run.print(fmt.Sprintf("%s\t%s\t%s\t%s\n", run.rig.Clock.Now().UTC().Format("2006-01-02T15:04:05.000Z"), run.requestID, level, text))
}

func (run *Run) print(line string) {
	run.lines = append(run.lines, events.CloudwatchLogsLogEvent{Timestamp: run.rig.Clock.Now().UnixMilli(), Message: line})
}

// Write takes the worker kit's lines.
func (run *Run) Write(line []byte) (int, error) {
	run.print(string(line))
	return len(line), nil
}

// AddWorker deploys a Lambda component, wrapped in the real worker kit, with its logs subscribed to the forwarder.
func (r *Rig) AddWorker(component string, work Work) {
	settings := r.Config.Components[component].Lambda
	r.Cloud.AddFunction(localaws.Function{
		Name: settings.Function, Timeout: settings.Timeout.Duration, LogGroup: settings.LogGroup,
		Environment: map[string]string{worker.BucketVariable: r.Env[deploy.WorkBucket]},
		Handler: func(ctx context.Context, invocation localaws.Invocation) localaws.Result {
			run := &Run{rig: r, requestID: invocation.RequestID, tag: settings.LogTag, Rerun: len(invocation.ClientContext.Custom) > 0}
			started := r.Clock.Now()
			run.print("START RequestId: " + run.requestID + " Version: $LATEST\n")
			result, killed := r.runInKit(ctx, component, invocation, run, work)
			run.print("END RequestId: " + run.requestID + "\n")
			took := r.Clock.Since(started).Milliseconds()
			run.print(fmt.Sprintf("REPORT RequestId: %s\tDuration: %d.00 ms\tBilled Duration: %d ms\tMemory Size: 2048 MB\tMax Memory Used: 310 MB\t%s\n", run.requestID, took, took, killed))
			if err := r.ShipEvents(ctx, component, run.lines); err != nil {
				fmt.Fprintln(r.options.Log, "the forwarder failed:", err)
			}
			return result
		},
	})
}

func (r *Rig) runInKit(ctx context.Context, component string, invocation localaws.Invocation, run *Run, work Work) (localaws.Result, Killed) {
	settings := r.Config.Components[component].Lambda
	ctx, cancel := context.WithTimeout(ctx, settings.Timeout.Duration)
	defer cancel()
	ctx = lambdacontext.NewContext(ctx, &lambdacontext.LambdaContext{
		AwsRequestID: invocation.RequestID, ClientContext: lambdacontext.ClientContext{Custom: invocation.ClientContext.Custom},
	})
	kit := worker.New(worker.Options{
		S3: s3.NewFromConfig(r.SDK("worker")), Bucket: r.Env[deploy.WorkBucket], Function: settings.Function, Clock: r.Clock, Out: run,
	})
	type reply struct {
		StatusCode int    `json:"statusCode"`
		Body       string `json:"body"`
	}
	ended, killed := make(chan []byte, 1), make(chan Killed, 1)
	wrapped := kit.Wrap(func(ctx context.Context, input struct{ JobID string }) (reply, error) {
		run.JobID = input.JobID
		run.console("INFO", fmt.Sprintf("[%s] Starting job %s", run.tag, run.JobID))
		r.Advance(5 * time.Second)
		err := work(ctx, run)
		if death, died := errors.AsType[Killed](err); died {
			// A killed process runs no more code, not even the kit's deferred calls, so this goroutine never goes on.
			killed <- death
			select {}
		}
		if err != nil {
			run.Log("ERROR", "FAILED: "+err.Error())
			body, _ := json.Marshal(map[string]any{"success": false, "error": err.Error()}) // plain data always encodes
			return reply{StatusCode: 500, Body: string(body)}, nil
		}
		run.Log("INFO", "Complete.")
		return reply{StatusCode: 200, Body: `{"success":true}`}, nil
	})
	go func() {
		payload, _ := wrapped.Invoke(ctx, invocation.Payload) // the handler above returns no error
		ended <- payload
	}()
	select {
	case payload := <-ended:
		return localaws.Result{Payload: payload}, ""
	case death := <-killed:
		return localaws.Result{FunctionError: "Unhandled", Payload: fmt.Appendf(nil, `{"errorType":"Sandbox.Failure","errorMessage":%q}`, death)}, death
	}
}

// RunWorker invokes a worker for a job, as the host would.
func (r *Rig) RunWorker(ctx context.Context, component, jobID string) error {
	_, err := lambda.NewFromConfig(r.SDK(localaws.DefaultCaller)).Invoke(ctx, &lambda.InvokeInput{
		FunctionName: &r.Config.Components[component].Lambda.Function, Payload: fmt.Appendf(nil, `{"jobId":%q}`, jobID),
	})
	return err
}

// Ship hands the forwarder one batch of a component's log lines, all written now.
func (r *Rig) Ship(ctx context.Context, component string, lines ...string) error {
	run := Run{rig: r}
	for _, line := range lines {
		run.print(line)
	}
	return r.ShipEvents(ctx, component, run.lines)
}

// ShipEvents hands the forwarder one batch of a component's log events.
func (r *Rig) ShipEvents(ctx context.Context, component string, lines []events.CloudwatchLogsLogEvent) error {
	payload, err := subscription.Event(events.CloudwatchLogsData{
		Owner: localaws.Account, SubscriptionFilters: []string{"sentinel"}, LogEvents: lines,
		LogGroup: r.Config.Components[component].Lambda.LogGroup, LogStream: r.Clock.Now().Format("2006/01/02") + "/[$LATEST]0",
	})
	if err == nil {
		_, err = r.Forwarder.Invoke(ctx, payload)
	}
	return err
}
