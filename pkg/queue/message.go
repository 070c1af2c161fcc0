// Package queue owns the messages that SENTINEL's functions send each other
// over SQS. The table is the truth; apart from observations, a message is only a nudge.
package queue

import (
	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/detect"
)

// Schema is the version of the messages that this release writes.
const Schema = 1

// Message is the body of every SQS message. Exactly one of its parts is set.
type Message struct {
	Schema int `json:"schema"`

	// Observation is evidence that is complete in itself.
	Observation *alert.Observation `json:"observation,omitempty"`
	// Fragment is a part of one invocation's log, to be merged with its other parts.
	Fragment *detect.Invocation `json:"fragment,omitempty"`
	// Alert asks the handler to move an alert on.
	Alert *alert.Ref `json:"alert,omitempty"`
	// DeadLetter is found only on the dead-letters queue.
	DeadLetter *DeadLetter `json:"deadLetter,omitempty"`
	// Failed is set by [Decode] for a body that Lambda wrote, in its own format.
	Failed *FailedInvocation `json:"-"`

	// Deliveries is set by the receiver: how often the message has come, this time included.
	Deliveries int `json:"-"`

	// TraceParent carries the trace across the queue, in the W3C format.
	TraceParent string `json:"traceParent,omitempty"`
}

func (m Message) parts() (n int) {
	for _, set := range []bool{m.Observation != nil, m.Fragment != nil, m.Alert != nil, m.DeadLetter != nil} {
		if set {
			n++
		}
	}
	return n
}
