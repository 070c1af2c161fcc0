package operate

import (
	"context"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/deploy"
	"github.com/rrq-factory/sentinel/pkg/queue"
)

const (
	nudgeBody = `{"schema":1,"alert":{"channelId":"c","alertId":"alt_1"}}`
	logsBody  = `{"requestContext":{"functionArn":"arn:aws:lambda:us-east-1:0:function:rrq-sentinel-forwarder:$LATEST"},"requestPayload":{"awslogs":{"data":"H4sI"}}}`
)

func TestAMovedMessageGoesBackOnlyToTheOwnQueueThatSQSNames(t *testing.T) {
	console := &Console{config: config.RRQ()}
	for source, want := range map[string]deploy.Variable{
		"arn:aws:sqs:us-east-1:0:rrq-sentinel-recoveries": deploy.RecoveriesQueue,
		"arn:aws:sqs:us-east-1:0:payments":                "",
		"":                                                deploy.AlertsQueue,
	} {
		letter := label(deploy.DeadLettersQueue, types.Message{Body: new(nudgeBody), Attributes: map[string]string{string(sourceAttribute): source}})
		err := console.open(t.Context(), &letter, nil)
		assert.Equal(t, want, letter.origin, source)
		assert.Equal(t, want == "", err != nil, source)
	}
}

func TestAnInterruptedRedriveLeavesItsLettersVisible(t *testing.T) {
	b := newBench(t)
	url := b.cloud.QueueURL(b.config.Names().FailedLogs)
	require.NoError(t, queue.Sender{API: b.sqs, URL: url}.SendBodies(t.Context(), logsBody))
	ctx, interrupt := context.WithCancel(t.Context())
	b.cloud.AddFunction(localaws.Function{Name: b.config.Names().Forwarder, Handler: func(running context.Context, _ localaws.Invocation) localaws.Result {
		interrupt()
		<-running.Done()
		return localaws.Result{}
	}})

	_, err := b.Redrive(ctx, RedriveRequest{Confirmed: true}, Signature{})
	require.ErrorIs(t, err, context.Canceled)
	depth, err := b.depth(t.Context(), url)
	require.NoError(t, err)
	assert.Equal(t, Depth{Waiting: 1}, depth)
}

func FuzzALetterGoesNowhereButHome(f *testing.F) {
	f.Add(nudgeBody, "", false)
	f.Add(logsBody, "", true)
	f.Add(`{"schema":1,"deadLetter":{"category":"logs","queue":"rrq-sentinel-alerts"}}`, logsBody, false)
	console := &Console{config: config.RRQ()}
	f.Fuzz(func(t *testing.T, body, kept string, ofLogs bool) {
		from := deploy.DeadLettersQueue
		if ofLogs {
			from = deploy.FailedLogsQueue
		}
		letter := label(from, types.Message{Body: &body})
		if console.open(t.Context(), &letter, func(context.Context, string) ([]byte, error) { return []byte(kept), nil }) != nil {
			return
		}
		if ofLogs {
			require.Equal(t, "rrq-sentinel-forwarder", letter.To)
			return
		}
		require.Contains(t, liveQueues, letter.origin)
		require.Contains(t, []string{body, kept}, string(letter.body))
	})
}
