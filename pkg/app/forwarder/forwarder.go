// Package forwarder wires the function that takes CloudWatch Logs subscription events.
package forwarder

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"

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
	client := sqs.NewFromConfig(rt.SDK, func(o *sqs.Options) { o.HTTPClient = wholeRequests{o.HTTPClient} })
	observations := queue.Sender{API: client, URL: rt.Env[deploy.ObservationsQueue]}
	return &Function{forward.New(rt.Config, observations, telemetry.New(rt, rt.Secrets(), "forwarder"), rt.Clock)}, nil
}

// Invoke takes one subscription event. An error makes Lambda try the event
// twice more and then keep it in the failed-logs queue, so nothing is lost in silence.
// The answer is empty: nobody reads it, and any other takes the runtime three writes.
func (f *Function) Invoke(ctx context.Context, payload []byte) ([]byte, error) {
	return nil, f.forwarder.Forward(ctx, payload)
}

// wholeRequests sends each request in one write. net/http sends the headers
// by themselves unless it can see that the body is in memory, which the SDK hides.
type wholeRequests struct{ next sqs.HTTPClient }

func (w wholeRequests) Do(request *http.Request) (*http.Response, error) {
	if request.ContentLength > 0 {
		body := make([]byte, request.ContentLength)
		_, err := io.ReadFull(request.Body, body)
		if err = errors.Join(err, request.Body.Close()); err != nil {
			return nil, err
		}
		request.Body = io.NopCloser(bytes.NewReader(body))
	}
	return w.next.Do(request)
}
