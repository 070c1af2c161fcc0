package intake

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/detect"
	"github.com/rrq-factory/sentinel/pkg/queue"
)

// fromDestination saves the input that an on-failure record carries, and describes the failure.
func (in Intake) fromDestination(ctx context.Context, record queue.FailedInvocation) (alert.Observation, error) {
	request := record.RequestContext
	_, qualified, _ := strings.Cut(request.FunctionARN, ":function:")
	function, _, _ := strings.Cut(qualified, ":")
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
	o := diagnose(workers[i].Name, record, at)
	o.ID, o.Source, o.JobID, o.Unplaced = "destination/"+o.Component+"/"+request.RequestID, alert.FromDestination, jobID, false
	o.Evidence, o.OccurredAt, o.ObservedAt = alert.Evidence{RequestID: request.RequestID, InputDigest: digest}, at, now
	return o, nil
}

// diagnose words the function's error as the line that the runtime would have logged, so that the one detector judges it.
func diagnose(component string, record queue.FailedInvocation, at time.Time) alert.Observation {
	o := alert.Observation{
		Component: component, Type: alert.LambdaError, Severity: alert.High, Diagnosis: alert.Diagnosis{Retryable: true},
		Message: "Lambda gave up on the invocation: " + record.RequestContext.Condition,
	}
	var thrown bytes.Buffer
	if json.Compact(&thrown, record.ResponsePayload) != nil || thrown.String() == "null" {
		return o
	}
	reader := detect.NewReader(detect.Stream{Component: component}, func(invocation detect.Invocation) {
		if failures := invocation.Failures(at); len(failures) > 0 {
			o = failures[0]
		}
	})
	reader.Read(at, at.UTC().Format("2006-01-02T15:04:05.000Z")+"\t"+record.RequestContext.RequestID+"\tERROR\tInvoke Error \t"+thrown.String())
	reader.Flush()
	return o
}
