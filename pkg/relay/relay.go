// Package relay owns taking batches off SQS: the order, the time limit of each
// message, and the decision between trying again and a dead letter.
package relay

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/jonboulle/clockwork"
	"golang.org/x/sync/errgroup"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/journal"
	"github.com/rrq-factory/sentinel/pkg/ledger"
	"github.com/rrq-factory/sentinel/pkg/queue"
	"github.com/rrq-factory/sentinel/pkg/store"
	"github.com/rrq-factory/sentinel/pkg/telemetry"
)

// Lane is one queue and the way that its messages are handled.
type Lane struct {
	Name, URL string
	Handle    func(context.Context, queue.Message) error
	// Parallel is how many messages of a batch are handled at once.
	Parallel int
	// Timeout bounds one message. Zero leaves it the whole invocation.
	Timeout time.Duration
}

// Visibility is the one SQS call that a relay makes besides sending.
type Visibility interface {
	ChangeMessageVisibilityBatch(context.Context, *sqs.ChangeMessageVisibilityBatchInput, ...func(*sqs.Options)) (*sqs.ChangeMessageVisibilityBatchOutput, error)
}

// Relay handles batches.
type Relay struct {
	SQS         Visibility
	DeadLetters queue.Sender
	Ledger      *ledger.Ledger
	Store       *store.Store
	Journal     *journal.Journal
	Clock       clockwork.Clock
}

// crashVisibility is how soon the messages of a handler that died come back. The queue's
// own setting has to outlast the longest recovery, which is far too long to lose a failure for.
const crashVisibility = 2 * time.Minute

type delivery struct {
	events.SQSMessage
	message queue.Message
	err     error
}

func (d delivery) number(attribute string) int64 {
	n, _ := strconv.ParseInt(d.Attributes[attribute], 10, 64)
	return n
}

func (d delivery) receives() int { return int(max(d.number("ApproximateReceiveCount"), 1)) }

func (d delivery) sentAt(now time.Time) time.Time {
	return time.UnixMilli(cmp.Or(d.number("SentTimestamp"), now.UnixMilli())).UTC()
}

func (d delivery) urgency() int {
	if o := d.message.Observation; o != nil && o.Severity != alert.High {
		return 1
	}
	return 0
}

// Take handles a batch, HIGH first, and names the messages that must come again. One bad message never holds up the rest.
func (r Relay) Take(ctx context.Context, lane Lane, batch []events.SQSMessage) events.SQSEventResponse {
	deliveries := make([]delivery, len(batch))
	for i, record := range batch {
		deliveries[i].SQSMessage = record
		deliveries[i].message, deliveries[i].err = queue.Decode(record.Body)
	}
	slices.SortStableFunc(deliveries, func(a, b delivery) int { return a.urgency() - b.urgency() })

	var shortening sync.WaitGroup
	if lane.Timeout > 0 {
		taken := slices.Clone(deliveries)
		shortening.Go(func() { r.hide(ctx, lane, taken, func(delivery) time.Duration { return crashVisibility }) })
	}
	var handling errgroup.Group
	handling.SetLimit(lane.Parallel)
	for i := range deliveries {
		handling.Go(func() error {
			deliveries[i].err = r.settle(ctx, lane, deliveries[i])
			return nil
		})
	}
	_ = handling.Wait() // each error is kept with its delivery
	shortening.Wait()

	again := slices.DeleteFunc(deliveries, func(d delivery) bool { return d.err == nil })
	r.hide(ctx, lane, again, backOff)
	response := events.SQSEventResponse{BatchItemFailures: []events.SQSBatchItemFailure{}}
	for _, d := range again {
		response.BatchItemFailures = append(response.BatchItemFailures, events.SQSBatchItemFailure{ItemIdentifier: d.MessageId})
	}
	return response
}

// settle returns an error only if the message must come again.
func (r Relay) settle(ctx context.Context, lane Lane, d delivery) error {
	now := r.Clock.Now()
	r.Journal.Telemetry.Observe(telemetry.QueueAge, now.Sub(d.sentAt(now)).Seconds(), telemetry.Queue(lane.Name))
	if d.err == nil {
		d.message.Deliveries = d.receives()
		d.err = r.handle(ctx, lane, d.message)
	}
	if d.err == nil {
		return nil
	}
	return r.fail(ctx, lane, d)
}

func (r Relay) handle(ctx context.Context, lane Lane, message queue.Message) (err error) {
	ctx, span := r.Journal.Telemetry.Start(ctx, lane.Name, message.TraceParent)
	defer span.End()
	if lane.Timeout > 0 {
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, lane.Timeout)
		defer cancel()
	}
	defer func() {
		if panicked := recover(); panicked != nil {
			err = fmt.Errorf("panic: %v", panicked)
		}
	}()
	return lane.Handle(ctx, message)
}

// hide sets when messages come back. If it fails they come back later, which loses nothing.
func (r Relay) hide(ctx context.Context, lane Lane, deliveries []delivery, delay func(delivery) time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	for chunk := range slices.Chunk(deliveries, 10) {
		input := &sqs.ChangeMessageVisibilityBatchInput{QueueUrl: &lane.URL}
		for i, d := range chunk {
			input.Entries = append(input.Entries, types.ChangeMessageVisibilityBatchRequestEntry{
				Id: new(strconv.Itoa(i)), ReceiptHandle: &d.ReceiptHandle, VisibilityTimeout: int32(delay(d).Seconds()),
			})
		}
		if _, err := r.SQS.ChangeMessageVisibilityBatch(ctx, input); err != nil {
			r.Journal.Log.WarnContext(ctx, "The messages' visibility was not changed", "queue", lane.Name, "error", err)
		}
	}
}
