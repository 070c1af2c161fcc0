package localaws

import (
	"crypto/md5" //nolint:gosec // SQS clients check a body against its MD5.
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// queue puts one of kumo's queues on the Cloud's clock. Delayed messages are held back here, and
// received ones stay hidden in kumo until their visibility timeout has passed.
type queue struct {
	kumoURL  string
	settings map[string]string
	delayed  []timed[document]
	hidden   []timed[string] // receipt handles
	arrival  chan struct{}   // closed and replaced when a message becomes visible
}

type timed[T any] struct {
	value T
	until time.Time
}

func (q *queue) call(operation string, in document) reply {
	in.set("QueueUrl", q.kumoURL)
	return callKumoJSON(sqsTarget+operation, in)
}

// seconds reads a request's parameter, or else the queue's attribute that is its default.
func (q *queue) seconds(in document, parameter, attribute string) time.Duration {
	if _, given := in[parameter]; given {
		return time.Duration(field[int](in, parameter)) * time.Second
	}
	return time.Duration(number(q.settings[attribute])) * time.Second
}

func (q *queue) send(in document, id string, now time.Time) reply {
	body, delay := in.text("MessageBody"), q.seconds(in, "DelaySeconds", "DelaySeconds")
	if body == "" || len(body) > maxQueuedBytes {
		return invalidParameter("MessageBody must hold between 1 byte and 1 MiB")
	}
	if delay < 0 || delay > maxDelaySeconds*time.Second {
		return invalidParameter("DelaySeconds must be between 0 and 900")
	}
	attributes := document{}
	maps.Copy(attributes, field[document](in, "MessageAttributes"))
	attributes.set(stampAttribute, object{"DataType": "String", "StringValue": fmt.Sprint(id, " ", now.UnixMilli())})
	in.set("MessageAttributes", attributes)
	delete(in, "DelaySeconds")
	if delay > 0 {
		q.delayed = append(q.delayed, timed[document]{in, now.Add(delay)})
	} else if out := q.reveal("SendMessage", in); !out.ok() {
		return out
	}
	return jsonReply(object{"MessageId": id, "MD5OfMessageBody": fmt.Sprintf("%x", md5.Sum([]byte(body)))}) //nolint:gosec // See the import.
}

// reveal makes a call after which a message is visible, and wakes the long polls.
func (q *queue) reveal(operation string, in document) reply {
	close(q.arrival)
	q.arrival = make(chan struct{})
	return q.call(operation, in)
}

// release reveals the messages whose delay or visibility timeout is over.
func (q *queue) release(now time.Time) {
	q.delayed = takeDue(q.delayed, now, func(message document) { q.reveal("SendMessage", message) })
	q.hidden = takeDue(q.hidden, now, func(handle string) {
		in := document{}
		in.set("ReceiptHandle", handle)
		in.set("VisibilityTimeout", 0)
		q.reveal("ChangeMessageVisibility", in)
	})
}

func takeDue[T any](waiting []timed[T], now time.Time, take func(T)) []timed[T] {
	remaining := waiting[:0]
	for _, w := range waiting {
		if w.until.After(now) {
			remaining = append(remaining, w)
		} else {
			take(w.value)
		}
	}
	return remaining
}

func (q *queue) attributes(in document) reply {
	wanted := field[[]string](in, "AttributeNames")
	in.set("AttributeNames", []string{"All"})
	all := map[string]string{}
	maps.Copy(all, field[map[string]string](q.call("GetQueueAttributes", in).document(), "Attributes"))
	// kumo counts a released message as hidden until the next receive.
	stored := number(all["ApproximateNumberOfMessages"]) + number(all["ApproximateNumberOfMessagesNotVisible"])
	all["ApproximateNumberOfMessages"] = strconv.Itoa(stored - len(q.hidden))
	all["ApproximateNumberOfMessagesNotVisible"] = strconv.Itoa(len(q.hidden))
	all["ApproximateNumberOfMessagesDelayed"] = strconv.Itoa(len(q.delayed))
	maps.Copy(all, q.settings)
	if !slices.Contains(wanted, "All") {
		maps.DeleteFunc(all, func(name, _ string) bool { return !slices.Contains(wanted, name) })
	}
	return jsonReply(object{"Attributes": all})
}

func (q *queue) receive(in document, now time.Time) []document {
	q.release(now)
	out := callKumoJSON(sqsTarget+"ReceiveMessage", object{
		"QueueUrl": q.kumoURL, "MaxNumberOfMessages": max(field[int](in, "MaxNumberOfMessages"), 1),
		"VisibilityTimeout": maxHiddenSeconds, "WaitTimeSeconds": 0,
		"AttributeNames": []string{"All"}, "MessageAttributeNames": []string{"All"},
	})
	until := now.Add(q.seconds(in, "VisibilityTimeout", "VisibilityTimeout"))
	messages := field[[]document](out.document(), "Messages")
	for _, message := range messages {
		q.hidden = append(q.hidden, timed[string]{message.text("ReceiptHandle"), until})
		own, system := field[document](message, "MessageAttributes"), field[map[string]string](message, "Attributes")
		id, sent, _ := strings.Cut(field[document](own, stampAttribute).text("StringValue"), " ")
		delete(own, stampAttribute)
		delete(system, "ApproximateFirstReceiveTimestamp")
		delete(message, "MD5OfMessageAttributes")
		put(&system, "SentTimestamp", sent)
		message.set("MessageId", id)
		message.set("MessageAttributes", own)
		message.set("Attributes", system)
	}
	return messages
}
