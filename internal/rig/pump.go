package rig

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/jonboulle/clockwork"
	"golang.org/x/sync/errgroup"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/poll"
	"github.com/rrq-factory/sentinel/pkg/queue"
)

func (r *Rig) queues() *sqs.Client { return sqs.NewFromConfig(r.SDK(localaws.DefaultCaller)) }

// Lanes names the queues that trigger the handler, in the order of the flow.
func (r *Rig) Lanes() []string {
	names := r.Config.Names()
	return []string{names.Observations, names.Alerts, names.Recoveries}
}

// Send puts messages on a queue, by its name.
func (r *Rig) Send(ctx context.Context, name string, messages ...queue.Message) error {
	return r.sender(name).Send(ctx, messages...)
}

func (r *Rig) sender(name string) queue.Sender {
	return queue.Sender{API: r.queues(), URL: r.Cloud.QueueURL(name)}
}

// Receive takes a batch off a queue, in the form that Lambda would hand it over.
func (r *Rig) Receive(ctx context.Context, name string, wait time.Duration) ([]events.SQSMessage, error) {
	size := int32(10)
	if name == r.Config.Names().Recoveries {
		size = 1
	}
	reply, err := r.queues().ReceiveMessage(ctx, &sqs.ReceiveMessageInput{
		QueueUrl: aws.String(r.Cloud.QueueURL(name)), MaxNumberOfMessages: size, WaitTimeSeconds: int32(wait.Seconds()),
		MessageSystemAttributeNames: []types.MessageSystemAttributeName{types.MessageSystemAttributeNameAll},
	})
	if err != nil {
		return nil, err
	}
	var batch []events.SQSMessage
	for _, message := range reply.Messages {
		batch = append(batch, events.SQSMessage{
			MessageId: *message.MessageId, ReceiptHandle: *message.ReceiptHandle, Body: *message.Body, Attributes: message.Attributes,
			EventSource: "aws:sqs", EventSourceARN: fmt.Sprintf("arn:aws:sqs:%s:%s:%s", localaws.Region, localaws.Account, name),
		})
	}
	return batch, nil
}

// Pump does one round of an event source mapping, and returns the size of the batch.
func (r *Rig) Pump(ctx context.Context, name string, wait time.Duration) (int, error) {
	batch, err := r.Receive(ctx, name, wait)
	if err != nil || len(batch) == 0 {
		return 0, err
	}
	event, err := json.Marshal(events.SQSEvent{Records: batch})
	if err != nil {
		return 0, err
	}
	reply, err := r.Handler.Invoke(ctx, event)
	if err != nil {
		return 0, err
	}
	var response events.SQSEventResponse
	if err := json.Unmarshal(reply, &response); err != nil {
		return 0, err
	}
	done := &sqs.DeleteMessageBatchInput{QueueUrl: aws.String(r.Cloud.QueueURL(name))}
	for _, message := range batch {
		if !slices.Contains(response.BatchItemFailures, events.SQSBatchItemFailure{ItemIdentifier: message.MessageId}) {
			done.Entries = append(done.Entries, types.DeleteMessageBatchRequestEntry{Id: &message.MessageId, ReceiptHandle: &message.ReceiptHandle})
		}
	}
	if len(done.Entries) > 0 {
		_, err = r.queues().DeleteMessageBatch(ctx, done)
	}
	return len(batch), err
}

// Drain runs the handler until the named queues, by default all three, have nothing visible left.
func (r *Rig) Drain(ctx context.Context, lanes ...string) error {
	if len(lanes) == 0 {
		lanes = r.Lanes()
	}
	for i := 0; i < len(lanes); {
		handled, err := r.Pump(ctx, lanes[i], 0)
		if err != nil {
			return err
		}
		if i++; handled > 0 {
			i = 0
		}
	}
	return nil
}

// Serve runs the handler as messages arrive, until the context ends.
func (r *Rig) Serve(ctx context.Context) error {
	mappings, ctx := errgroup.WithContext(ctx)
	for _, lane := range slices.Repeat(r.Lanes(), 2) {
		mappings.Go(func() (err error) {
			for err == nil {
				_, err = r.Pump(ctx, lane, 20*time.Second)
			}
			return err
		})
	}
	if err := mappings.Wait(); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

// Poll runs the poller once, and the handler on whatever comes of it.
func (r *Rig) Poll(ctx context.Context) error {
	if _, err := r.Poller.Invoke(ctx, []byte("{}")); err != nil {
		return err
	}
	return r.Drain(ctx)
}

// Sweep nudges whatever is due, as each poll does, and runs no check.
func (r *Rig) Sweep(ctx context.Context) error {
	names := r.Config.Names()
	sweeper := poll.Poller{Store: r.Store, Clock: r.Clock, Observations: r.sender(names.Observations), Alerts: r.sender(names.Alerts)}
	return sweeper.Sweep(ctx)
}

// Advance moves a fake clock on, with nothing running meanwhile.
func (r *Rig) Advance(d time.Duration) {
	if fake, isFake := r.Clock.(*clockwork.FakeClock); isFake {
		fake.Advance(d)
	}
}

// Pass lets time go by on a fake clock, with the host's schedules and the poller running as they would.
func (r *Rig) Pass(ctx context.Context, d time.Duration) error {
	for ; d > 0; d -= alert.PollInterval {
		r.Advance(min(d, alert.PollInterval))
		r.RunSchedules()
		if err := r.Poll(ctx); err != nil {
			return err
		}
	}
	return nil
}
