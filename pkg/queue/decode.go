package queue

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
)

// MaxBody is the largest message that SQS carries, in bytes.
const MaxBody = 1 << 20

// FailedInvocation is the record that Lambda sends to an on-failure destination.
type FailedInvocation struct {
	Timestamp      time.Time `json:"timestamp"`
	RequestContext struct {
		RequestID   string `json:"requestId"`
		FunctionARN string `json:"functionArn"`
		Condition   string `json:"condition"`
	} `json:"requestContext"`
	RequestPayload  json.RawMessage `json:"requestPayload"`
	ResponsePayload json.RawMessage `json:"responsePayload"`
}

// Function is the bare name of the function that failed, without its version or alias.
func (f FailedInvocation) Function() string {
	_, qualified, _ := strings.Cut(f.RequestContext.FunctionARN, ":function:")
	name, _, _ := strings.Cut(qualified, ":")
	return name
}

// Decode reads and validates a message's body. Its errors are Malformed rejections.
func Decode(body string) (Message, error) {
	message, err := decode(body)
	if err != nil {
		return Message{}, Reject(Malformed, err)
	}
	return message, nil
}

func decode(body string) (Message, error) {
	if len(body) > MaxBody {
		return Message{}, errors.New("the message is larger than 1 MiB")
	}
	var wire struct {
		Message
		FailedInvocation
	}
	if err := json.Unmarshal([]byte(body), &wire); err != nil {
		return Message{}, err
	}
	message := wire.Message
	switch {
	case wire.RequestContext.FunctionARN != "":
		return Message{Failed: &wire.FailedInvocation}, nil
	case message.Schema < 1 || message.Schema > Schema:
		return Message{}, fmt.Errorf("schema version %d is not one that this release reads", message.Schema)
	case message.parts() > 1:
		return Message{}, errors.New("the message holds more than one part")
	case message.Observation != nil:
		return message, message.Observation.Validate()
	case message.Fragment != nil:
		return message, message.Fragment.Validate()
	case message.Alert != nil || message.DeadLetter != nil:
		return message, nil
	}
	return Message{}, errors.New("the message holds no observation, fragment or alert")
}
