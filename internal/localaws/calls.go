package localaws

import (
	"slices"
	"time"
)

// Service names a service in a [Call] or a [Fault]. For AWS it is the prefix of the IAM actions.
type Service string

// The services of a Cloud.
const (
	DynamoDB       Service = "dynamodb"
	SQS            Service = "sqs"
	S3             Service = "s3"
	SNS            Service = "sns"
	SecretsManager Service = "secretsmanager"
	Lambda         Service = "lambda"
	Bedrock        Service = "bedrock"
	EC2            Service = "ec2"
	CloudWatch     Service = "cloudwatch"
	Logs           Service = "logs"
	STS            Service = "sts"
	Inngest        Service = "inngest"
	ElevenLabs     Service = "elevenlabs"
	OTLP           Service = "otlp"
)

// Call is one HTTP request to a Cloud. Each of the SDK's attempts is a call of its own.
type Call struct {
	At        time.Time
	Caller    string // the name given to [Cloud.ConfigFor]; empty outside AWS
	Service   Service
	Operation string       // as in the SDK, such as "PutItem"
	Needs     []Permission // what a role must allow; empty outside AWS
	// Target is what the call was about when no ARN says so: the phone number of a text, the
	// path and query of a request to Inngest or the collector, or the ElevenLabs key.
	Target  string
	Faulted bool // an injected fault took the call
}

// Permission is an IAM action on a resource.
type Permission struct {
	Action   string // such as "dynamodb:PutItem"
	Resource string // an ARN, or [NoARN]
}

// NoARN is the resource of an action that names none, such as a text or ec2:DescribeInstances.
const NoARN = "*"

// Calls returns the calls so far in order of arrival, including those that failed.
func (c *Cloud) Calls() []Call {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.calls.list()
}

// CallsTo returns the calls of one operation, or of the whole service if operation is empty.
func (c *Cloud) CallsTo(service Service, operation string) []Call {
	return slices.DeleteFunc(c.Calls(), func(call Call) bool {
		return call.Service != service || !emptyOr(operation, call.Operation)
	})
}

// ResetCalls forgets the calls so far, such as those that set a test up.
func (c *Cloud) ResetCalls() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.calls = nil
}

const historyLimit = 20_000

// history keeps the latest entries, so that a Cloud left running does not grow without end.
type history[T any] []T

func (h *history[T]) add(entry T) {
	if len(*h) == historyLimit {
		*h = (*h)[1:]
	}
	*h = append(*h, entry)
}

func (h *history[T]) list() []T { return append([]T{}, *h...) }

// emptyOr reports whether got passes a filter that is either unset or exact.
func emptyOr[T ~string](want, got T) bool { return want == "" || want == got }
