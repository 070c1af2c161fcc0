package queue_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/queue"
)

// Bodies in version 1, which may still be on a queue when a later release starts.
const (
	nudge       = `{"schema":1,"alert":{"channelId":"channel-1","alertId":"alt_1"},"traceParent":"00-1-2-01"}`
	observation = `{"schema":1,"observation":{"id":"log:1","source":"log","component":"resize","type":"LAMBDA_OOM","severity":"HIGH",` +
		`"jobId":"job-1","retryable":false,"occurredAt":"2027-03-04T02:00:00Z","observedAt":"2027-03-04T02:00:01Z"}}`
	fragment    = `{"schema":1,"fragment":{"component":"resize","requestId":"request-1","started":true,"readAt":1804125600000}}`
	deadLetter  = `{"schema":1,"deadLetter":{"category":"expired","queue":"alerts","messageId":"m-1","payloadKey":"dead/m-1","sentAt":"2027-03-04T02:00:00Z","tries":[]}}`
	destination = `{"version":"1.0","timestamp":"2027-03-04T02:00:00.123Z",
		"requestContext":{"requestId":"request-1","functionArn":"arn:aws:lambda:us-east-1:000000000000:function:resize:$LATEST",
			"condition":"RetriesExhausted","approximateInvokeCount":3},
		"requestPayload":{"jobId": "job-1", "frames": 12345678901234567890},
		"responseContext":{"statusCode":200,"executedVersion":"$LATEST","functionError":"Unhandled"},
		"responsePayload":{"errorMessage":"boom"}}`
)

func TestEachKindOfMessageIsReadWhole(t *testing.T) {
	for _, body := range []string{nudge, observation, fragment, deadLetter} {
		message, err := queue.Decode(body)
		require.NoError(t, err, body)
		again, err := json.Marshal(message)
		require.NoError(t, err)
		assert.JSONEq(t, body, string(again))
	}
}

func TestAnOnFailureDestinationRecordKeepsItsInputVerbatim(t *testing.T) {
	message, err := queue.Decode(destination)
	require.NoError(t, err)
	failed := message.Failed
	require.NotNil(t, failed)
	assert.Equal(t, `{"jobId": "job-1", "frames": 12345678901234567890}`, string(failed.RequestPayload))
	assert.JSONEq(t, `{"errorMessage":"boom"}`, string(failed.ResponsePayload))
	assert.Equal(t, "request-1", failed.RequestContext.RequestID)
	assert.Equal(t, "RetriesExhausted", failed.RequestContext.Condition)
	assert.Equal(t, time.Date(2027, 3, 4, 2, 0, 0, 123e6, time.UTC), failed.Timestamp)
}

func TestABodyOfTheGreatestSizeIsRead(t *testing.T) {
	message, err := queue.Decode(nudge + strings.Repeat(" ", queue.MaxBody-len(nudge)))
	require.NoError(t, err)
	assert.Equal(t, &alert.Ref{ChannelID: "channel-1", AlertID: "alt_1"}, message.Alert)
}

func TestABodyThatCannotBeReadIsRejectedForGoodWithItsReason(t *testing.T) {
	nested := strings.Repeat("[", 100_000) + strings.Repeat("]", 100_000)
	for name, c := range map[string]struct{ body, reason string }{
		"oversized":           {nudge + strings.Repeat(" ", queue.MaxBody), "larger than 1 MiB"},
		"deeply nested":       {strings.Replace(destination, `"job-1"`, nested, 1), "depth"},
		"cut short":           {nudge[:30], "unexpected end"},
		"newer":               {strings.Replace(nudge, `"schema":1`, `"schema":2`, 1), "schema version 2"},
		"someone else's":      {`{"Records":[]}`, "schema version 0"},
		"empty":               {`{"schema":1}`, "holds no"},
		"two parts":           {strings.Replace(observation, `{`, `{"alert":{"channelId":"c","alertId":"a"},`, 1), "more than one"},
		"a bad observation":   {strings.Replace(observation, "LAMBDA_OOM", "METEOR", 1), "METEOR"},
		"a job id with a way": {strings.Replace(observation, "job-1", "../job-2", 1), "jobId"},
		"a bad fragment":      {strings.Replace(fragment, "resize", "re size", 1), "component"},
	} {
		t.Run(name, func(t *testing.T) {
			message, err := queue.Decode(c.body)
			assert.ErrorContains(t, err, c.reason)
			assert.Equal(t, queue.Malformed, queue.CategoryOf(err))
			assert.Zero(t, message)
		})
	}
}

func FuzzDecode(f *testing.F) {
	for _, seed := range []string{nudge, observation, fragment, deadLetter, destination, "null", strings.Replace(nudge, `{`, `{"deadLetter":{},`, 1)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, body string) {
		m, err := queue.Decode(body)
		if err != nil {
			assert.Equal(t, queue.Malformed, queue.CategoryOf(err))
			return
		}
		parts := []bool{m.Observation != nil, m.Fragment != nil, m.Alert != nil, m.DeadLetter != nil, m.Failed != nil}
		assert.ElementsMatch(t, []bool{true, false, false, false, false}, parts)
		if m.Observation != nil {
			assert.NoError(t, m.Observation.Validate())
		}
		if m.Fragment != nil {
			assert.NoError(t, m.Fragment.Validate())
		}
	})
}
