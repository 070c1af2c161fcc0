package drill

import (
	"context"
	"fmt"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/service/lambda"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/pollstate"
	"github.com/rrq-factory/sentinel/pkg/redact"
	"github.com/rrq-factory/sentinel/pkg/subscription"
)

// forwarderTimeout outlasts the function's own.
const forwarderTimeout = time.Minute + callTimeout

// tryForwarder hands the forwarder one healthy line. The call is synchronous, so a failure is not retried or kept.
func (r *run) tryForwarder(ctx context.Context) Stage {
	stage := Stage{Name: "forwarder", Outcome: Failed, Look: logsOf(r.names.Forwarder) + " and `sentinel doctor`"}
	payload, err := subscription.Event(events.CloudwatchLogsData{
		LogGroup: Component, LogStream: r.id,
		LogEvents: []events.CloudwatchLogsLogEvent{{ID: r.id, Timestamp: r.Clock.Now().UnixMilli(), Message: "INFO This is a drill, sent by `sentinel drill`."}},
	})
	if err != nil {
		stage.Detail = err.Error()
		return stage
	}
	ctx, cancel := context.WithTimeout(ctx, forwarderTimeout)
	defer cancel()
	began := r.Clock.Now()
	reply, err := lambda.NewFromConfig(r.SDK).Invoke(ctx, &lambda.InvokeInput{FunctionName: &r.names.Forwarder, Payload: payload})
	stage.Millis = millis(r.Clock.Since(began))
	switch {
	case err != nil:
		stage.Detail = "it could not be invoked: " + err.Error()
	case reply.FunctionError != nil:
		stage.Detail = "it failed on a healthy line: " + redact.Clip(string(reply.Payload), 400)
	default:
		stage.Outcome, stage.Detail = Passed, "took a labelled line, which the collector accepted if there is one"
	}
	return stage
}

// inspectPoller reads what the poller last left. Invoking it would start real checks, and prove nothing of its schedule.
func (r *run) inspectPoller(ctx context.Context) Stage {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	stage := Stage{Name: "poller", Outcome: Failed, Look: logsOf(r.names.Poller) + " and `sentinel doctor`"}
	state, err := pollstate.Read(ctx, r.Store)
	switch {
	case err != nil:
		stage.Detail = err.Error()
	case state.CompletedAt.IsZero():
		stage.Detail = fmt.Sprintf("no poll has completed; the first comes within %.0f minutes of deploying", alert.PollInterval.Minutes())
	default:
		stage.Detail = fmt.Sprintf("last completed a poll %s ago, in mode %s", max(r.Clock.Since(state.CompletedAt), 0).Round(time.Second), state.Mode)
		if state.Stale(r.Clock.Now()) {
			break
		}
		stage.Outcome = Passed
		for _, check := range state.Checks {
			if check.Blind {
				stage.Outcome, stage.Detail = Degraded, stage.Detail+"; its "+check.Name+" check is blind"
			}
		}
	}
	return stage
}
