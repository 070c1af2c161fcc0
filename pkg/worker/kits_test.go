package worker_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/lambdacontext"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/internal/nodeworker"
	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/ledger"
	"github.com/rrq-factory/sentinel/pkg/worker"
)

const function = "render"

type (
	call   = nodeworker.Call
	does   = nodeworker.Behaviour
	invoke func(call) (nodeworker.Outcome, error)
)

// kits start a worker in each language that behaves as its call says.
var kits = map[string]func(*testing.T, *localaws.Cloud) invoke{
	"node": func(t *testing.T, cloud *localaws.Cloud) invoke { return nodeworker.Start(t, cloud).Invoke },
	"go": func(_ *testing.T, cloud *localaws.Cloud) invoke {
		client := s3.NewFromConfig(cloud.Config())
		return func(c call) (nodeworker.Outcome, error) { return invokeGo(client, c), nil }
	},
}

func invokeGo(client *s3.Client, c call) (outcome nodeworker.Outcome) {
	var log bytes.Buffer
	kit := worker.New(worker.Options{S3: client, Bucket: c.Bucket, Function: c.Function, JobField: c.JobField, Out: &log})
	handler := kit.Wrap(func(ctx context.Context) (json.RawMessage, error) {
		outcome.Worked = true
		if entry := c.Does.Ships; entry != nil {
			worker.ShipLog(ctx, worker.Entry{Severity: alert.Severity(entry.Severity), Message: entry.Message, ErrorCode: entry.ErrorCode})
		}
		if c.Does.Throws != "" {
			return nil, errors.New(c.Does.Throws)
		}
		return c.Does.Returns, nil
	})
	ctx, cancel := context.WithTimeout(onLambda(c.RequestID, c.Custom), time.Duration(c.TimeoutMS)*time.Millisecond)
	defer cancel()
	var err error
	if outcome.Payload, err = handler.Invoke(ctx, c.Event); err != nil {
		outcome.Payload, outcome.FunctionError = fmt.Appendf(nil, `{"errorMessage":%q}`, err), "Unhandled"
	}
	outcome.Logs = strings.SplitAfter(log.String(), "\n")
	return outcome
}

func onLambda(requestID string, custom map[string]string) context.Context {
	return lambdacontext.NewContext(context.Background(),
		&lambdacontext.LambdaContext{AwsRequestID: requestID, ClientContext: lambdacontext.ClientContext{Custom: custom}})
}

// bench is a worker and an empty work bucket.
type bench struct {
	*testing.T
	cloud    *localaws.Cloud
	s3       *s3.Client
	bucket   string
	ledger   *ledger.Ledger
	invoke   invoke
	requests int
}

func newBench(t *testing.T, cloud *localaws.Cloud, bucket string, invoke invoke) *bench {
	client := s3.NewFromConfig(cloud.Config())
	_, err := client.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: &bucket})
	require.NoError(t, err)
	return &bench{T: t, cloud: cloud, s3: client, bucket: bucket, ledger: ledger.New(client, bucket), invoke: invoke}
}

func goBench(t *testing.T) *bench {
	cloud := localaws.New(t, clockwork.NewRealClock())
	return newBench(t, cloud, "work", kits["go"](t, cloud))
}

// run invokes the worker as req-1, req-2 and so on.
func (b *bench) run(event string, behaviour does, adjustments ...func(*call)) nodeworker.Outcome {
	b.requests++
	c := call{
		Function: function, RequestID: fmt.Sprint("req-", b.requests), TimeoutMS: 60_000,
		Event: json.RawMessage(event), Bucket: b.bucket, Does: behaviour,
	}
	for _, adjust := range adjustments {
		adjust(&c)
	}
	outcome, err := b.invoke(c)
	require.NoError(b, err)
	return outcome
}

func asAttempt(id string) func(*call) {
	return func(c *call) { c.Custom = map[string]string{ledger.AttemptField: id} }
}

func withoutBucket(c *call) { c.Bucket = "" }

func returns(reply string) does { return does{Returns: json.RawMessage(reply)} }

func (b *bench) inject(fault localaws.Fault) (remove func()) {
	fault.Service = localaws.S3
	remove = b.cloud.Inject(fault)
	b.Cleanup(remove)
	return remove
}

func (b *bench) runs(jobID string) []ledger.Run {
	runs, err := b.ledger.Runs(b.Context(), function, jobID)
	require.NoError(b, err)
	return runs
}

func (b *bench) onlyRun(jobID string) ledger.Run {
	runs := b.runs(jobID)
	require.Len(b, runs, 1)
	return runs[0]
}

func (b *bench) receipt(attemptID string) ledger.Run {
	receipt, _, err := b.ledger.Receipt(b.Context(), function, attemptID)
	require.NoError(b, err)
	return receipt
}

func (b *bench) input(requestID string) string {
	input, err := b.ledger.Input(b.Context(), ledger.InputKey(function, requestID))
	require.NoError(b, err)
	return string(input)
}

// kitLines returns the kit's log lines without Lambda's prefix.
func kitLines(outcome nodeworker.Outcome) []string {
	var lines []string
	for _, event := range outcome.Logs {
		if at := strings.Index(event, `{"sentinel":`); at >= 0 {
			lines = append(lines, strings.TrimSuffix(event[at:], "\n"))
		}
	}
	return lines
}
