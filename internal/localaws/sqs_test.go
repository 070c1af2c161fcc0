package localaws

import (
	"fmt"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/stretchr/testify/require"
)

func receive(c *Cloud, queue string, wait int32) []types.Message {
	return must(sqs.NewFromConfig(c.Config()).ReceiveMessage(ctx, &sqs.ReceiveMessageInput{
		QueueUrl: new(c.QueueURL(queue)), MaxNumberOfMessages: 10, WaitTimeSeconds: wait,
	})).Messages
}

func TestAMessageIsDelayedRedeliveredAndDeadLetteredByTheClock(t *testing.T) {
	c, clock := start(t)
	client := sqs.NewFromConfig(c.Config())
	must(client.CreateQueue(ctx, &sqs.CreateQueueInput{QueueName: new("dead")}))
	url := must(client.CreateQueue(ctx, &sqs.CreateQueueInput{QueueName: new("work"), Attributes: map[string]string{
		"VisibilityTimeout": "600", "RedrivePolicy": `{"deadLetterTargetArn":"` + arn("sqs", "dead") + `","maxReceiveCount":2}`,
	}})).QueueUrl
	sent := must(client.SendMessage(ctx, &sqs.SendMessageInput{QueueUrl: url, MessageBody: new("<hi>"), DelaySeconds: 60}))
	require.Empty(t, receive(c, "work", 0))

	clock.Advance(time.Minute)
	first := receive(c, "work", 0)[0]
	require.Equal(t, sent.MessageId, first.MessageId)
	require.Empty(t, first.MessageAttributes)
	require.Equal(t, map[string]string{"ApproximateReceiveCount": "1", "SentTimestamp": fmt.Sprint(epoch.UnixMilli())}, first.Attributes)

	must(client.ChangeMessageVisibility(ctx, &sqs.ChangeMessageVisibilityInput{QueueUrl: url, ReceiptHandle: first.ReceiptHandle, VisibilityTimeout: 10}))
	clock.Advance(9 * time.Second)
	require.Empty(t, receive(c, "work", 0))
	clock.Advance(time.Second)
	depth := must(client.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{QueueUrl: url, AttributeNames: []types.QueueAttributeName{"ApproximateNumberOfMessages"}}))
	require.Equal(t, map[string]string{"ApproximateNumberOfMessages": "1"}, depth.Attributes)
	require.Equal(t, "2", receive(c, "work", 0)[0].Attributes["ApproximateReceiveCount"])

	clock.Advance(10 * time.Minute)
	require.Empty(t, receive(c, "work", 0))
	dead := receive(c, "dead", 0)[0]
	require.Equal(t, "<hi>", *dead.Body)
	must(client.DeleteMessage(ctx, &sqs.DeleteMessageInput{QueueUrl: new(c.QueueURL("dead")), ReceiptHandle: dead.ReceiptHandle}))
	clock.Advance(time.Hour)
	require.Empty(t, receive(c, "dead", 0))
}

func TestALongPollWakesOnABatch(t *testing.T) {
	c, _ := start(t)
	client := sqs.NewFromConfig(c.Config())
	url := must(client.CreateQueue(ctx, &sqs.CreateQueueInput{QueueName: new("work")})).QueueUrl
	received := make(chan []types.Message)
	go func() { received <- receive(c, "work", 20) }()
	require.Eventually(t, func() bool { return len(c.CallsTo(SQS, "ReceiveMessage")) == 1 }, 10*time.Second, time.Millisecond)

	out := must(client.SendMessageBatch(ctx, &sqs.SendMessageBatchInput{QueueUrl: url, Entries: []types.SendMessageBatchRequestEntry{
		{Id: new("good"), MessageBody: new("hello"), MessageAttributes: map[string]types.MessageAttributeValue{"trace": {DataType: new("String"), StringValue: new("t1")}}},
		{Id: new("late"), MessageBody: new("hello"), DelaySeconds: 901},
	}}))
	require.Equal(t, "late", *out.Failed[0].Id)
	require.Equal(t, "t1", *(<-received)[0].MessageAttributes["trace"].StringValue)
	require.Equal(t, []Permission{{"sqs:SendMessage", arn("sqs", "work")}}, lastNeeds(c))

	var missing *types.QueueDoesNotExist
	require.ErrorAs(t, failure(client.GetQueueUrl(ctx, &sqs.GetQueueUrlInput{QueueName: new("other")})), &missing)
}
