package localaws

import (
	"cmp"
	"path"
	"strings"
)

const sqsTarget = "AmazonSQS."

// QueueURL is the URL that the queue of this name has, or will have once it is created.
func (c *Cloud) QueueURL(name string) string { return c.URL + "/" + Account + "/" + name }

func (c *Cloud) routeSQS(r *request) action {
	in, err := r.readDocument()
	if err != nil {
		return r.malformed(err)
	}
	operation := r.call.Operation
	name := cmp.Or(in.text("QueueName"), path.Base(in.text("QueueUrl")))
	r.needs(strings.TrimSuffix(operation, "Batch"), arn("sqs", name))
	in.set("QueueName", c.kumo.qualify(name))
	in.set("QueueUrl", "http://localhost:4566/"+Account+"/"+c.kumo.qualify(name))
	return func() reply {
		out := c.kumo.strip(callKumoJSON(sqsTarget+operation, in))
		if out.ok() && (operation == "CreateQueue" || operation == "GetQueueUrl") {
			c.kumo.own(SQS, name, func() { callKumoJSON(sqsTarget+"DeleteQueue", in) })
			return jsonReply(object{"QueueUrl": c.QueueURL(name)})
		}
		return out
	}
}
