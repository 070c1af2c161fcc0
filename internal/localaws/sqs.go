package localaws

import (
	"cmp"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	sqsTarget        = "AmazonSQS."
	maxBatchEntries  = 10
	maxQueuedBytes   = 1 << 20
	maxDelaySeconds  = 900
	maxHiddenSeconds = 43_200
	// A long poll wakes at once on a send, and this often to see whether the clock has moved.
	clockCheckInterval = 25 * time.Millisecond
	// stampAttribute carries a message's id and time of sending through kumo.
	stampAttribute = "localaws.stamp"
)

type sqsState struct {
	mu     sync.Mutex
	queues map[string]*queue
}

// QueueURL is the URL that the queue of this name has, or will have once it is created.
func (c *Cloud) QueueURL(name string) string { return c.URL + "/" + Account + "/" + name }

func (c *Cloud) routeSQS(r *request) action {
	in, err := r.readDocument()
	if err != nil {
		return r.malformed(err)
	}
	operation, batched := strings.CutSuffix(r.call.Operation, "Batch")
	if operation == "ListQueues" {
		r.needs(operation, NoARN)
		return func() reply { return c.listQueues(in.text("QueueNamePrefix")) }
	}
	name := cmp.Or(in.text("QueueName"), path.Base(in.text("QueueUrl")))
	r.needs(operation, arn("sqs", name))
	if operation == "ReceiveMessage" {
		return func() reply { return c.longPoll(r, name, in) }
	}
	return func() reply {
		c.sqs.mu.Lock()
		defer c.sqs.mu.Unlock()
		q := c.sqs.queues[name]
		switch {
		case q == nil && operation == "CreateQueue":
			return c.createQueue(name, in)
		case q == nil:
			return noSuchQueue(name)
		case batched:
			return serveBatch(r, in, func(entry document) reply { return c.serveQueue(name, operation, entry) })
		default:
			return c.serveQueue(name, operation, in)
		}
	}
}

func noSuchQueue(name string) reply {
	return jsonError(http.StatusBadRequest, "QueueDoesNotExist", "The specified queue does not exist: "+name)
}

func invalidParameter(message string) reply {
	return jsonError(http.StatusBadRequest, "InvalidParameterValue", message)
}

func (c *Cloud) listQueues(prefix string) reply {
	var urls []string
	for _, name := range c.kumo.names(SQS) {
		if strings.HasPrefix(name, prefix) {
			urls = append(urls, c.QueueURL(name))
		}
	}
	return jsonReply(object{"QueueUrls": urls})
}

func (c *Cloud) createQueue(name string, in document) reply {
	q := &queue{settings: map[string]string{"VisibilityTimeout": "30"}, arrival: make(chan struct{})}
	in.set("QueueName", c.kumo.qualify(name))
	c.takeSettings(q, in)
	out := callKumoJSON(sqsTarget+"CreateQueue", in)
	if !out.ok() {
		return c.kumo.strip(out)
	}
	q.kumoURL = out.document().text("QueueUrl")
	put(&c.sqs.queues, name, q)
	c.kumo.own(SQS, name, func() { q.call("DeleteQueue", document{}) })
	return jsonReply(object{"QueueUrl": c.QueueURL(name)})
}

// takeSettings notes a request's queue attributes and leaves in it those that kumo is to apply.
func (c *Cloud) takeSettings(q *queue, in document) {
	attributes := field[map[string]string](in, "Attributes")
	maps.Copy(q.settings, attributes)
	delete(attributes, "DelaySeconds")
	if policy, set := attributes["RedrivePolicy"]; set {
		attributes["RedrivePolicy"] = strings.ReplaceAll(policy, arn("sqs", ""), arn("sqs", c.kumo.prefix))
	}
	in.set("Attributes", attributes)
}

func (c *Cloud) serveQueue(name, operation string, in document) reply {
	q, now := c.sqs.queues[name], c.clock.Now()
	q.release(now)
	isReceipt := func(h timed[string]) bool { return h.value == in.text("ReceiptHandle") }
	switch operation {
	case "CreateQueue", "GetQueueUrl":
		return jsonReply(object{"QueueUrl": c.QueueURL(name)})
	case "SendMessage":
		return q.send(in, c.newUUID(), now)
	case "GetQueueAttributes":
		return c.kumo.strip(q.attributes(in))
	case "ChangeMessageVisibility":
		i, timeout := slices.IndexFunc(q.hidden, isReceipt), q.seconds(in, "VisibilityTimeout", "")
		if i < 0 {
			return jsonError(http.StatusBadRequest, "MessageNotInflight", "The message is not in flight")
		}
		if timeout < 0 || timeout > maxHiddenSeconds*time.Second {
			return invalidParameter("VisibilityTimeout must be between 0 and 43200")
		}
		q.hidden[i].until = now.Add(timeout)
		q.release(now)
		return jsonReply(object{})
	case "DeleteMessage":
		q.hidden = slices.DeleteFunc(q.hidden, isReceipt)
	case "PurgeQueue":
		q.hidden, q.delayed = nil, nil
	case "SetQueueAttributes":
		c.takeSettings(q, in)
	case "DeleteQueue":
		delete(c.sqs.queues, name)
		c.kumo.disown(SQS, name)
	}
	return c.kumo.strip(q.call(operation, in))
}

func serveBatch(r *request, in document, serve func(document) reply) reply {
	entries := field[[]document](in, "Entries")
	ids, size := map[string]bool{}, 0
	for _, entry := range entries {
		ids[entry.text("Id")] = true
		size += len(entry.text("MessageBody"))
	}
	switch {
	case len(entries) == 0:
		return r.fail(http.StatusBadRequest, "EmptyBatchRequest", "The batch has no entries")
	case len(entries) > maxBatchEntries:
		return r.fail(http.StatusBadRequest, "TooManyEntriesInBatchRequest", "A batch takes 10 entries at most")
	case len(ids) < len(entries) || ids[""]:
		return r.fail(http.StatusBadRequest, "BatchEntryIdsNotDistinct", "Each entry needs an Id of its own")
	case size > maxQueuedBytes:
		return r.fail(http.StatusBadRequest, "BatchRequestTooLong", "A batch takes 1 MiB at most")
	}
	successful, failed := []document{}, []object{}
	for _, entry := range entries {
		out := serve(entry)
		if answer := out.document(); out.ok() {
			answer["Id"] = entry["Id"]
			successful = append(successful, answer)
		} else {
			failed = append(failed, object{"Id": entry["Id"], "SenderFault": true, "Code": answer["__type"], "Message": answer["message"]})
		}
	}
	return jsonReply(object{"Successful": successful, "Failed": failed})
}

func (c *Cloud) longPoll(r *request, name string, in document) reply {
	started := time.Now()
	for {
		c.sqs.mu.Lock()
		q := c.sqs.queues[name]
		if q == nil {
			c.sqs.mu.Unlock()
			return noSuchQueue(name)
		}
		messages := q.receive(in, c.clock.Now())
		arrival, wait := q.arrival, q.seconds(in, "WaitTimeSeconds", "ReceiveMessageWaitTimeSeconds")
		c.sqs.mu.Unlock()
		if len(messages) > 0 || time.Since(started) >= wait {
			return jsonReply(object{"Messages": messages})
		}
		select {
		case <-arrival:
		case <-time.After(clockCheckInterval):
		case <-r.Context().Done():
		}
		if r.Context().Err() != nil {
			return lostReply
		}
	}
}
