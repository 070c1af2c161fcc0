// Package forwarder wires the function that takes CloudWatch Logs subscription events.
package forwarder

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/rrq-factory/sentinel/pkg/deploy"
	"github.com/rrq-factory/sentinel/pkg/forward"
	"github.com/rrq-factory/sentinel/pkg/queue"
	"github.com/rrq-factory/sentinel/pkg/telemetry"
)

// Function is the forwarder as Lambda sees it.
type Function struct{ forwarder *forward.Forwarder }

// New makes no network call.
func New(rt deploy.Runtime) (*Function, error) {
	if err := rt.Env.Require(deploy.ForwarderNeeds); err != nil {
		return nil, err
	}
	observations := queue.Sender{API: sqs.NewFromConfig(rt.SDK), URL: rt.Env[deploy.ObservationsQueue]}
	return &Function{forward.New(rt.Config, observations, telemetry.New(rt, rt.Secrets(), "forwarder"), rt.Clock)}, nil
}

// Invoke takes one subscription event. An error makes Lambda try the event
// twice more and then keep it in the failed-logs queue, so nothing is lost in silence.
func (f *Function) Invoke(ctx context.Context, payload []byte) ([]byte, error) {
	if err := f.forwarder.Forward(ctx, payload); err != nil {
		return nil, err
	}
	return []byte("null"), nil
}
