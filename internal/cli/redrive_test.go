package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/internal/rig"
	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/operate"
	"github.com/rrq-factory/sentinel/pkg/queue"
)

const parkedSecret = "abcdefghijklmnop0123456789"

func (s *shift) post(name string, bodies ...string) {
	s.must(queue.Sender{API: sqs.NewFromConfig(s.SDK("test")), URL: s.Cloud.QueueURL(name)}.SendBodies(s.t.Context(), bodies...))
}

func (s *shift) letters(args ...string) []operate.Letter {
	s.t.Helper()
	return decodedLines[operate.Letter](s.t, s.run(append([]string{"redrive", "--json"}, args...)...))
}

// evidence is an observation's body, spaced as no encoder would, so that a change to it shows.
func (s *shift) evidence() string {
	return fmt.Sprintf(`{ "schema":1,  "observation":{"id":"log/1","source":"log","component":"av-sync","type":"LAMBDA_ERROR","severity":"HIGH",`+
		`"message":"Bearer %s","occurredAt":%q,"observedAt":%[2]q}}`, parkedSecret, rig.Night.Format(time.RFC3339))
}

// park has the handler give up on a body, for want of a permission that is then granted.
func (s *shift) park(body string) {
	defer s.Cloud.Inject(localaws.Fault{Service: localaws.DynamoDB, Operation: "TransactWriteItems", Code: "AccessDeniedException"})()
	s.post(s.Config.Names().Observations, body)
	for range 3 {
		s.drain()
		s.Advance(time.Minute)
	}
}

func TestARedrivenLetterIsTheSameMessageAndItsDuplicateMakesNoSecondAlert(t *testing.T) {
	s := startShift(t, alert.Auto)
	names := s.Config.Names()
	s.park(s.evidence())
	s.post(names.DeadLetters, s.evidence()) // as SQS would move it

	preview := s.run("redrive")
	assertSays(t, preview, "refused left", "moved left", "Holds LAMBDA_ERROR in av-sync", "to "+names.Observations, "AccessDenied", "Tries 3")
	assert.NotContains(t, preview+s.run("redrive", "--json"), parkedSecret)
	assertSays(t, s.run("status"), "observations empty", "dead-letters 2 waiting, 0 in flight")

	require.Len(t, s.letters("--category", "Refused", "--yes"), 1)
	sent, err := s.Receive(t.Context(), names.Observations, 0)
	s.must(err)
	require.Len(t, sent, 1)
	assert.Equal(t, s.evidence(), sent[0].Body)
	s.Advance(time.Hour)
	s.drain()
	first := s.alert()

	assert.Equal(t, operate.Resent, s.letters("--id", s.letters()[0].ID, "--yes")[0].Fate)
	s.drain()
	assert.Equal(t, first, s.alert())
	assertSays(t, s.run("status"), "1 accepted, 1 duplicate", "dead-letters empty", "Redrove 1 of the parked messages, by "+operatorARN)
}

func TestALetterOutlivesEveryFailureToRedriveIt(t *testing.T) {
	s := startShift(t, alert.Auto)
	s.park(s.evidence())
	for _, operation := range []string{"GetObject", "SendMessageBatch", "DeleteMessage"} {
		mend := s.Cloud.Inject(localaws.Fault{Operation: operation, Caller: operatorName, Code: "AccessDenied"})
		got := s.try("redrive", "--yes")
		mend()
		assert.Equal(t, exitFailure, got.code, operation)
		assertSays(t, got.stdout, "Problem", operation)
		require.Len(t, s.letters(), 1, operation)
	}
	s.run("redrive", "--yes")
	s.drain()
	assert.Equal(t, 1, s.alert().Occurrences)
}

func TestWhatCannotBeSentStaysUntilItIsDiscarded(t *testing.T) {
	s := startShift(t, alert.Auto)
	names := s.Config.Names()
	s.park("password=" + parkedSecret)
	s.park(s.evidence())
	kept := s.letters("--category", "refused")[0].ID
	s.must(s.Send(t.Context(), names.DeadLetters,
		queue.Message{DeadLetter: &queue.DeadLetter{Category: queue.Expired, MessageID: "gone", Queue: names.Alerts, PayloadKey: "dead/gone"}},
		queue.Message{DeadLetter: &queue.DeadLetter{Category: queue.Expired, MessageID: "astray", Queue: names.FailedLogs, PayloadKey: "dead/" + kept}}))

	got := s.try("redrive", "--category", "malformed,expired", "--yes")
	assert.Equal(t, exitFailure, got.code)
	assertSays(t, got.stdout, "Problem malformed:", "has expired", "not this deployment's")
	assert.NotContains(t, got.stdout, parkedSecret)
	assertSays(t, s.run("status"), "observations empty", "failed-logs empty", "dead-letters 4 waiting")

	assertSays(t, s.try("redrive", "--discard", "--category", "malformed").stderr, "Add --yes to delete 1")
	require.Len(t, s.letters(), 4)
	s.run("redrive", "--discard", "--category", "malformed", "--yes")
	s.run("redrive", "--discard", "--id", "GONE,astray", "--yes")
	assertSays(t, s.run("status"), "observations empty", "dead-letters 1 waiting", "Discarded 2")
	assertSays(t, s.try("redrive", "--id", "gone").stderr, `no parked message matches id "gone"`)
}

func TestRedriveTakesMoreThanOneBatch(t *testing.T) {
	s := startShift(t, alert.Auto)
	s.post(s.Config.Names().DeadLetters, slices.Repeat([]string{`{"schema":1,"alert":{"channelId":"c","alertId":"alt_1"}}`}, 25)...)
	require.Len(t, s.letters(), 25)
	s.run("redrive", "--yes")
	assertSays(t, s.run("status"), "sentinel-alerts 25 waiting", "dead-letters empty")
}

// failedLogs takes the forwarder's place, and parks each event as Lambda does after its retries.
type failedLogs struct{ *shift }

func (f failedLogs) Invoke(_ context.Context, event []byte) ([]byte, error) {
	names := f.Config.Names()
	f.post(names.FailedLogs, fmt.Sprintf(`{"version":"1.0","timestamp":"2027-01-12T02:00:00.000Z","requestPayload":%s,"responsePayload":{"errorMessage":"collector refused Bearer %s"},`+
		`"requestContext":{"requestId":"r1","functionArn":"%s:$LATEST","condition":"RetriesExhausted"}}`, event, parkedSecret, localaws.FunctionARN(names.Forwarder)))
	return nil, nil
}

func TestFailedLogsAreDeletedOnlyOnceTheForwarderSucceeds(t *testing.T) {
	s := startShift(t, alert.Auto)
	var forwarder lambda.Handler
	forwarder, s.Forwarder = s.Forwarder, failedLogs{s}
	s.fail(errTimedOut)
	s.Forwarder = forwarder
	var mended atomic.Bool
	s.Cloud.AddFunction(localaws.Function{Name: s.Config.Names().Forwarder, Handler: func(ctx context.Context, in localaws.Invocation) localaws.Result {
		err := errors.New("still down")
		if mended.Load() {
			_, err = forwarder.Invoke(ctx, in.Payload)
		}
		if err == nil {
			return localaws.Result{}
		}
		reply, _ := json.Marshal(map[string]string{"errorMessage": err.Error()})
		return localaws.Result{FunctionError: "Unhandled", Payload: reply}
	}})

	preview := s.run("redrive")
	assertSays(t, preview, "logs left", "collector refused")
	assert.NotContains(t, preview, parkedSecret)
	failed := s.try("redrive", "--yes")
	assert.Equal(t, exitFailure, failed.code)
	assertSays(t, failed.stdout, "the forwarder failed again: still down")
	require.Empty(t, s.run("alerts"))

	mended.Store(true)
	s.run("redrive", "--category", "logs", "--yes")
	s.drain()
	assert.Equal(t, "job_0001", s.alert().JobID)
	assert.NotEmpty(t, s.Cloud.LogRecords())
	assert.Empty(t, s.letters())
}
