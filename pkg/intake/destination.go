package intake

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/detect"
	"github.com/rrq-factory/sentinel/pkg/queue"
)

// fromDestination saves the input that an on-failure record carries, and describes the failure.
func (in Intake) fromDestination(ctx context.Context, record queue.FailedInvocation) (alert.Observation, error) {
	request, function := record.RequestContext, record.Function()
	workers := in.Config.OfKind(config.KindLambda)
	i := slices.IndexFunc(workers, func(each config.Component) bool { return each.Lambda.Function == function })
	if i < 0 || !alert.ValidID(request.RequestID) {
		return alert.Observation{}, queue.Reject(queue.Malformed, errors.New("the on-failure record names no request, or no function in the configuration"))
	}
	now := in.Clock.Now().UTC()
	at := cmp.Or(record.Timestamp, now)
	jobID, digest, err := in.Ledger.SaveFailed(ctx, function, request.RequestID, record.RequestPayload, at)
	if err != nil {
		return alert.Observation{}, err
	}
	o := diagnose(workers[i].Name, record)
	o.ID, o.Source, o.JobID = "destination/"+o.Component+"/"+request.RequestID, alert.FromDestination, jobID
	o.Evidence, o.OccurredAt, o.ObservedAt = alert.Evidence{RequestID: request.RequestID, InputDigest: digest}, at, now
	return o, nil
}

// diagnose judges the function's error. An invocation that was throttled until it expired has none.
func diagnose(component string, record queue.FailedInvocation) alert.Observation {
	message := "Lambda gave up on the invocation: " + record.RequestContext.Condition
	var thrown bytes.Buffer
	if json.Compact(&thrown, record.ResponsePayload) == nil && thrown.String() != "null" {
		message = thrown.String()
	}
	cause := detect.Diagnose(message)
	return alert.Observation{Component: component, Type: cause.Type, Severity: alert.High, Message: cause.Message, Diagnosis: cause.Diagnosis}
}
