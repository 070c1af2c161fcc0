package operate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"golang.org/x/sync/errgroup"

	"github.com/rrq-factory/sentinel/pkg/deploy"
	"github.com/rrq-factory/sentinel/pkg/ledger"
	"github.com/rrq-factory/sentinel/pkg/queue"
)

const (
	// One run takes at most this much off each queue, since it holds all of it at once.
	maxHeld      = 5000
	maxHeldBytes = 128 << 20
	// hold is how long letters stay hidden if the command is killed. Work on them stops a minute sooner.
	hold          = 10 * time.Minute
	parallelCalls = 4
	sqsBatch      = 10
)

// RedriveRequest selects parked messages and says what to do with them. Its zero value previews them all.
type RedriveRequest struct {
	IDs        []string
	Categories []queue.Category
	// Discard deletes the letters instead of sending them again.
	Discard bool
	// Confirmed lets the request act.
	Confirmed bool
}

// Validate needs no deployment.
func (r RedriveRequest) Validate() error {
	if r.Discard && len(r.IDs)+len(r.Categories) == 0 {
		return errors.New("say what to discard, with --id or --category")
	}
	return nil
}

func (l *Letter) answersTo(id string) bool {
	id = strings.TrimSpace(id)
	return strings.EqualFold(id, l.ID) || strings.EqualFold(id, aws.ToString(l.parked.MessageId))
}

func (r RedriveRequest) selects(l *Letter) bool {
	return (len(r.IDs) == 0 || slices.ContainsFunc(r.IDs, l.answersTo)) && (len(r.Categories) == 0 || slices.Contains(r.Categories, l.Category))
}

// reaches spares a queue that cannot hold anything of the chosen categories.
func (r RedriveRequest) reaches(from deploy.Variable) bool {
	return len(r.Categories) == 0 || slices.ContainsFunc(r.Categories, func(c queue.Category) bool { return (c == Logs) == (from == deploy.FailedLogsQueue) })
}

// Redriven is what came of a redrive.
type Redriven struct {
	// Letters are those selected, oldest first.
	Letters []Letter
	// Unseen estimates the messages that were not looked at: beyond one run's limit, or held by another run.
	Unseen int
}

// Count counts the letters that met a fate.
func (r Redriven) Count(fate Fate) (n int) {
	for i := range r.Letters {
		if r.Letters[i].Fate == fate {
			n++
		}
	}
	return n
}

// redrive is one run.
type redrive struct {
	*Console
	RedriveRequest
	kept keeper
	urls map[deploy.Variable]func() (string, error)
}

// Redrive sends parked messages back unchanged, so that they are validated and deduplicated like any other.
// Whatever it does not delete is visible again when it returns. The result stands even beside an error.
func (c *Console) Redrive(ctx context.Context, request RedriveRequest, signed Signature) (Redriven, error) {
	if err := request.Validate(); err != nil {
		return Redriven{}, err
	}
	bucket := sync.OnceValues(func() (*ledger.Ledger, error) { return c.ledger(ctx) })
	run := redrive{Console: c, RedriveRequest: request, urls: map[deploy.Variable]func() (string, error){}}
	run.kept = func(ctx context.Context, key string) ([]byte, error) {
		work, err := bucket()
		if err != nil {
			return nil, err
		}
		return work.Kept(ctx, key)
	}
	for _, which := range liveQueues {
		run.urls[which] = sync.OnceValues(func() (string, error) { return c.queueURL(ctx, which) })
	}

	var result Redriven
	var errs []error
	for _, from := range parkedQueues {
		if request.reaches(from) {
			errs = append(errs, run.work(ctx, from, &result))
		}
	}
	slices.SortStableFunc(result.Letters, func(a, b Letter) int { return a.SentAt.Compare(b.SentAt) })
	for _, id := range request.IDs {
		if !slices.ContainsFunc(result.Letters, func(l Letter) bool { return l.answersTo(id) }) {
			errs = append(errs, fmt.Errorf("no parked message matches id %.60q", id))
		}
	}
	if done := len(result.Letters) - result.Count(Left); done > 0 {
		verb := "Redrove"
		if request.Discard {
			verb = "Discarded"
		}
		c.record(ctx, signed, fmt.Sprintf("%s %d of the parked messages", verb, done))
	}
	return result, errors.Join(errs...)
}

// work takes all the letters first, so that one which fails again at once is not sent round and round.
func (r redrive) work(ctx context.Context, from deploy.Variable, result *Redriven) (err error) {
	ctx, cancel := context.WithTimeout(ctx, hold-time.Minute)
	defer cancel()
	url, err := r.queueURL(ctx, from)
	if err != nil {
		return err
	}
	depth, err := r.depth(ctx, url)
	if err != nil {
		return err
	}
	letters, err := r.take(ctx, from, url, depth.Total())
	defer func() { err = errors.Join(err, r.release(ctx, url, letters)) }()
	if err != nil {
		return err
	}
	result.Unseen += max(depth.Total()-len(letters), 0)

	var selected []*Letter
	var working errgroup.Group
	working.SetLimit(parallelCalls)
	for _, letter := range letters {
		if r.selects(letter) {
			selected = append(selected, letter)
			working.Go(func() error {
				if err := r.settle(ctx, url, letter); err != nil {
					letter.Problem = safe(err.Error())
				}
				letter.body = nil
				return nil
			})
		}
	}
	_ = working.Wait() // each error is kept with its letter
	for _, letter := range selected {
		result.Letters = append(result.Letters, *letter)
	}
	return ctx.Err()
}

func (r redrive) take(ctx context.Context, from deploy.Variable, url string, expected int) (letters []*Letter, err error) {
	taken := map[string]*Letter{}
	for size := 0; len(letters) < maxHeld && size < maxHeldBytes; {
		input := &sqs.ReceiveMessageInput{
			QueueUrl: &url, MaxNumberOfMessages: sqsBatch, VisibilityTimeout: int32(hold.Seconds()),
			MessageSystemAttributeNames: []types.MessageSystemAttributeName{sentAttribute, sourceAttribute},
		}
		if len(letters) < expected {
			input.WaitTimeSeconds = 2 // without a wait, SQS asks only some of its servers
		}
		reply, err := r.sqs.ReceiveMessage(ctx, input)
		if err != nil {
			return letters, fmt.Errorf("read queue %s: %w", path.Base(url), err)
		}
		if len(reply.Messages) == 0 {
			break
		}
		for _, message := range reply.Messages {
			if twice := taken[aws.ToString(message.MessageId)]; twice != nil {
				twice.parked = message // only the latest receipt deletes it
				continue
			}
			letter := label(from, message)
			taken[aws.ToString(message.MessageId)], letters, size = &letter, append(letters, &letter), size+len(aws.ToString(message.Body))
		}
	}
	return letters, nil
}

// settle deletes a letter only once its body has been taken, or on an order to discard it.
func (r redrive) settle(ctx context.Context, url string, letter *Letter) error {
	unsendable := r.open(ctx, letter, r.kept)
	if !r.Confirmed || (unsendable != nil && !r.Discard) {
		return unsendable
	}
	fate := Discarded
	if !r.Discard {
		if err := r.send(ctx, letter); err != nil {
			return err
		}
		fate = Resent
	}
	if _, err := r.sqs.DeleteMessage(ctx, &sqs.DeleteMessageInput{QueueUrl: &url, ReceiptHandle: letter.parked.ReceiptHandle}); err != nil {
		if fate == Resent {
			return fmt.Errorf("it was sent but is still parked; redriving it again makes no second alert: %w", err)
		}
		return fmt.Errorf("delete it: %w", err)
	}
	letter.Fate = fate
	return nil
}

func (r redrive) send(ctx context.Context, letter *Letter) error {
	if letter.origin != "" {
		url, err := r.urls[letter.origin]()
		if err != nil {
			return err
		}
		return queue.Sender{API: r.sqs, URL: url}.SendBodies(ctx, string(letter.body))
	}
	reply, err := r.lambda.Invoke(ctx, &lambda.InvokeInput{FunctionName: &letter.To, Payload: letter.body})
	if err != nil {
		return fmt.Errorf("invoke %s: %w", letter.To, err)
	}
	if reply.FunctionError != nil {
		return fmt.Errorf("the forwarder failed again: %s", cmp.Or(errorMessage(reply.Payload), *reply.FunctionError))
	}
	return nil
}

// release makes what is left visible again, even after an interruption.
func (r redrive) release(ctx context.Context, url string, letters []*Letter) error {
	left := slices.DeleteFunc(slices.Clone(letters), func(l *Letter) bool { return l.Fate != Left })
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
	defer cancel()
	var releasing errgroup.Group
	releasing.SetLimit(parallelCalls)
	for batch := range slices.Chunk(left, sqsBatch) {
		input := &sqs.ChangeMessageVisibilityBatchInput{QueueUrl: &url}
		for i, letter := range batch {
			input.Entries = append(input.Entries, types.ChangeMessageVisibilityBatchRequestEntry{Id: new(strconv.Itoa(i)), ReceiptHandle: letter.parked.ReceiptHandle})
		}
		releasing.Go(func() error {
			reply, err := r.sqs.ChangeMessageVisibilityBatch(ctx, input)
			if err == nil && len(reply.Failed) > 0 {
				return errors.New(aws.ToString(reply.Failed[0].Code))
			}
			return err
		})
	}
	if err := releasing.Wait(); err != nil {
		return fmt.Errorf("some messages of queue %s stay hidden for up to %.0f minutes; none is lost: %w", path.Base(url), hold.Minutes(), err)
	}
	return nil
}
