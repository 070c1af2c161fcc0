package subscription_test

import (
	"encoding/json"
	"testing"

	"github.com/aws/aws-lambda-go/events"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/pkg/subscription"
)

func TestAnEventOpensWithAWSsOwnDecoder(t *testing.T) {
	batch := events.CloudwatchLogsData{LogGroup: "/aws/lambda/resize", LogStream: "s",
		LogEvents: []events.CloudwatchLogsLogEvent{{ID: "1", Timestamp: 1, Message: "a \"quoted\" line\n"}}}
	payload, err := subscription.Event(batch)
	require.NoError(t, err)

	var event events.CloudwatchLogsEvent
	require.NoError(t, json.Unmarshal(payload, &event))
	opened, err := event.AWSLogs.Parse()
	require.NoError(t, err)
	batch.MessageType = "DATA_MESSAGE"
	assert.Equal(t, batch, opened)
}
