package operate

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/rrq-factory/sentinel/pkg/deploy"
	"github.com/rrq-factory/sentinel/pkg/queue"
)

// The categories of what the handler did not park itself.
const (
	Moved queue.Category = "moved" // SQS moved it, after the handler had died on it or never answered
	Logs  queue.Category = "logs"  // a batch of logs that the forwarder failed on
)

// Categories lists every category of Letter.
var Categories = []queue.Category{queue.Malformed, queue.Foreign, queue.Conflict, queue.Refused, queue.Exhausted, queue.Expired, Moved, Logs}

// Letter describes a parked message. Its text is redacted, and it never shows the body.
type Letter struct {
	// ID is the message's first id, by which the handler's log knows it.
	ID       string         `json:"id"`
	Category queue.Category `json:"category"`
	SentAt   time.Time      `json:"sentAt,omitzero"`
	// To is the queue or function that it goes back to.
	To    string      `json:"to,omitempty"`
	Holds string      `json:"holds,omitempty"`
	Tries []queue.Try `json:"tries,omitempty"`
	// Problem is why it cannot be sent again, or why sending or discarding it failed.
	Problem string `json:"problem,omitempty"`
	Fate    Fate   `json:"fate"`

	from   deploy.Variable
	parked types.Message
	// origin is the live queue that the body goes back to; it is empty for the forwarder.
	origin deploy.Variable
	// body is nil until it has been read from payloadKey.
	body       []byte
	payloadKey string
}

// Fate is what a redrive did with a letter.
type Fate string

// The fates.
const (
	Left      Fate = "left"
	Resent    Fate = "resent"
	Discarded Fate = "discarded"
)

const (
	sentAttribute   = types.MessageSystemAttributeNameSentTimestamp
	sourceAttribute = types.MessageSystemAttributeNameDeadLetterQueueSourceArn
)

// label reads what a message says of itself, which is enough to select it by.
func label(from deploy.Variable, parked types.Message) Letter {
	letter := Letter{ID: aws.ToString(parked.MessageId), Category: Moved, Fate: Left, from: from, parked: parked, body: []byte(aws.ToString(parked.Body))}
	if millis, err := strconv.ParseInt(parked.Attributes[string(sentAttribute)], 10, 64); err == nil {
		letter.SentAt = time.UnixMilli(millis).UTC()
	}
	if from == deploy.FailedLogsQueue {
		letter.Category = Logs
		return letter
	}
	source := parked.Attributes[string(sourceAttribute)]
	letter.To = source[strings.LastIndexByte(source, ':')+1:]
	if message, err := queue.Decode(aws.ToString(parked.Body)); err == nil && message.DeadLetter != nil && source == "" {
		record := message.DeadLetter
		letter.ID, letter.Category, letter.SentAt = safe(cmp.Or(record.MessageID, letter.ID)), queue.Category(safe(string(record.Category))), record.SentAt
		letter.To, letter.payloadKey, letter.body = safe(record.Queue), record.PayloadKey, nil
		for _, try := range record.Tries {
			letter.Tries = append(letter.Tries, queue.Try{At: try.At, Error: safe(try.Error)})
		}
	}
	return letter
}

// keeper gives back the bodies that the handler kept.
type keeper func(ctx context.Context, key string) ([]byte, error)

// open finds a letter's body and where it goes, or says why it can go nowhere.
func (c *Console) open(ctx context.Context, letter *Letter, kept keeper) (err error) {
	if letter.body == nil {
		if letter.body, err = kept(ctx, letter.payloadKey); err != nil {
			return err
		}
	}
	message, err := queue.Decode(string(letter.body))
	if err != nil {
		return err
	}
	if letter.from == deploy.FailedLogsQueue {
		return c.openLogs(letter, message.Failed)
	}
	usual := deploy.ObservationsQueue
	switch {
	case message.Observation != nil:
		o := message.Observation
		letter.Holds = fmt.Sprintf("%s in %s", cmp.Or(string(o.Type), "an all-clear"), o.Component)
		if o.JobID != "" {
			letter.Holds += ", job " + o.JobID
		}
	case message.Fragment != nil:
		letter.Holds = "part of an invocation's log"
	case message.Failed != nil:
		letter.Holds = "a failed invocation of " + message.Failed.Function()
	case message.Alert != nil:
		letter.Holds, usual = "a nudge for "+message.Alert.AlertID, deploy.AlertsQueue
	default:
		return errors.New("it holds another dead letter, which no queue takes")
	}
	letter.Holds, letter.To = safe(letter.Holds), cmp.Or(letter.To, c.queueName(usual))
	i := slices.IndexFunc(liveQueues, func(which deploy.Variable) bool { return c.queueName(which) == letter.To })
	if i < 0 {
		return errors.New("it came from a queue that is not this deployment's")
	}
	letter.origin = liveQueues[i]
	return nil
}

func (c *Console) openLogs(letter *Letter, record *queue.FailedInvocation) error {
	letter.To = c.config.Names().Forwarder
	if record == nil || record.Function() != letter.To {
		return errors.New("it is not a failed invocation of this deployment's forwarder")
	}
	letter.Tries = []queue.Try{{At: record.Timestamp, Error: safe(cmp.Or(errorMessage(record.ResponsePayload), record.RequestContext.Condition))}}
	var event events.CloudwatchLogsEvent
	if json.Unmarshal(record.RequestPayload, &event) != nil || event.AWSLogs.Data == "" {
		return errors.New("it holds no log subscription event")
	}
	letter.Holds, letter.body = "a batch of logs", record.RequestPayload
	return nil
}

// errorMessage is empty for a reply that is not a function's error.
func errorMessage(reply []byte) string {
	var failure struct{ ErrorMessage string }
	if json.Unmarshal(reply, &failure) != nil {
		return ""
	}
	return failure.ErrorMessage
}
