package queue

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"golang.org/x/sync/errgroup"
)

const (
	batchSize       = 10 // SQS's limit
	parallelBatches = 8
	sendTimeout     = 5 * time.Second
)

// BatchAPI is the one SQS call that sending needs.
type BatchAPI interface {
	SendMessageBatch(context.Context, *sqs.SendMessageBatchInput, ...func(*sqs.Options)) (*sqs.SendMessageBatchOutput, error)
}

// Sender puts messages on one queue.
type Sender struct {
	API BatchAPI
	URL string
}

// Send succeeds only if SQS took every message. After an error, some may have
// been sent; every receiver tolerates duplicates, so send them all again.
func (s Sender) Send(ctx context.Context, messages ...Message) error {
	bodies := make([]string, len(messages))
	for i, message := range messages {
		message.Schema = Schema
		body, err := json.Marshal(message)
		if err != nil {
			return fmt.Errorf("encode a message: %w", err)
		}
		bodies[i] = string(body)
	}
	return s.SendBodies(ctx, bodies...)
}

// SendBodies is Send for messages that are already encoded. Any ten must fit in 1 MiB.
func (s Sender) SendBodies(ctx context.Context, bodies ...string) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelBatches)
	for batch := range slices.Chunk(bodies, batchSize) {
		group.Go(func() error { return s.sendBatch(ctx, batch) })
	}
	if err := group.Wait(); err != nil {
		return fmt.Errorf("send to queue %s: %w", path.Base(s.URL), err)
	}
	return nil
}

func (s Sender) sendBatch(ctx context.Context, bodies []string) error {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	entries := make([]types.SendMessageBatchRequestEntry, len(bodies))
	for i := range bodies {
		entries[i] = types.SendMessageBatchRequestEntry{Id: aws.String(strconv.Itoa(i)), MessageBody: &bodies[i]}
	}
	reply, err := s.API.SendMessageBatch(ctx, &sqs.SendMessageBatchInput{QueueUrl: &s.URL, Entries: entries})
	if err != nil {
		return err
	}
	if len(reply.Failed) > 0 {
		return errors.New("a message was refused: " + aws.ToString(reply.Failed[0].Code))
	}
	return nil
}
