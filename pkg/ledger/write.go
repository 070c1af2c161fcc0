package ledger

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/awserr"
)

// jobMetadata records an input's job beside it, since only the worker knows which field names it.
const jobMetadata = "job"

// SaveInput saves the input of a run.
func (l *Ledger) SaveInput(ctx context.Context, function string, run Run, input []byte) error {
	_, err := l.put(ctx, InputKey(function, run.RequestID), input, s3.PutObjectInput{Metadata: map[string]string{jobMetadata: run.JobID}})
	return err
}

// Version identifies the record that [Ledger.Begin] wrote. The zero value means that none is known.
type Version struct{ etag *string }

// Begin records run as the latest on its input.
func (l *Ledger) Begin(ctx context.Context, function string, run Run) (Version, error) {
	etag, err := l.putRun(ctx, runKey(function, run.JobID, run.Digest), run, s3.PutObjectInput{})
	return Version{etag}, err
}

// Finish records how a run ended. A success always stands, for the work is then done. A failure
// yields to whatever an overlapping run has written since begun: hiding a live run or a success
// would invite a needless re-run.
func (l *Ledger) Finish(ctx context.Context, function string, run Run, begun Version) error {
	var request s3.PutObjectInput
	if run.State == Failed {
		request.IfMatch = begun.etag
	}
	_, err := l.putRun(ctx, runKey(function, run.JobID, run.Digest), run, request)
	if awserr.ConditionFailed(err) {
		return nil
	}
	return err
}

// Claim takes the receipt of run's attempt, and reports false if another invocation has it.
func (l *Ledger) Claim(ctx context.Context, function string, run Run) (bool, error) {
	if !alert.ValidID(run.AttemptID) {
		return false, errors.New("the attempt id is not a name")
	}
	_, err := l.putRun(ctx, receiptKey(function, run.AttemptID), run, ifAbsent())
	if !awserr.ConditionFailed(err) {
		return err == nil, err
	}
	// After a lost reply, the SDK's second try collides with its own first.
	holder, _, err := l.Receipt(ctx, function, run.AttemptID)
	return holder.RequestID == run.RequestID && holder.State == Running, err
}

// Complete puts run's outcome on the receipt that it claimed.
func (l *Ledger) Complete(ctx context.Context, function string, run Run) error {
	_, err := l.putRun(ctx, receiptKey(function, run.AttemptID), run, s3.PutObjectInput{})
	return err
}

// SaveFailed saves the input of an on-failure destination record, and a run that failed at the
// given time. It is safe to repeat, and never hides what the kit or a later run has recorded.
func (l *Ledger) SaveFailed(ctx context.Context, function, requestID string, payload []byte, at time.Time) (jobID, digest string, err error) {
	if !alert.ValidID(requestID) {
		return "", "", fmt.Errorf("save a failed input: request id %.40q is not a name", requestID)
	}
	run := Run{State: Failed, RequestID: requestID, StartedAt: at, FinishedAt: at}
	if run.JobID, run.Digest, err = l.saveInputOnce(ctx, InputKey(function, requestID), payload); err != nil {
		return "", "", err
	}
	key := runKey(function, run.JobID, run.Digest)
	latest, etag, err := l.getRun(ctx, key)
	if err != nil {
		return "", "", err
	}
	request := s3.PutObjectInput{IfMatch: etag}
	switch {
	case latest.State == "":
		request = ifAbsent()
	case latest.RequestID == requestID && latest.State == Running && !latest.StartedAt.After(at):
		run = latest // It was killed before the kit could say so.
		run.State, run.FinishedAt = Failed, at
	case latest.RequestID == requestID, latest.Live(at), latest.FinishedAt.After(at):
		return run.JobID, run.Digest, nil
	}
	if _, err := l.putRun(ctx, key, run, request); err != nil && !awserr.ConditionFailed(err) {
		return "", "", err
	}
	return run.JobID, run.Digest, nil
}

// saveInputOnce prefers a copy that the kit has saved. The record's payload has been through
// Lambda's own encoder, so it could have another digest and make one failure look like two.
func (l *Ledger) saveInputOnce(ctx context.Context, key string, payload []byte) (jobID, digest string, err error) {
	jobID, digest = Identify(payload, DefaultJobField)
	request := ifAbsent()
	request.Metadata = map[string]string{jobMetadata: jobID}
	if _, err = l.put(ctx, key, payload, request); !awserr.ConditionFailed(err) {
		return jobID, digest, err
	}
	saved, err := l.get(ctx, key)
	jobID, digest = Identify(saved.body, DefaultJobField)
	if named := saved.metadata[jobMetadata]; alert.ValidID(named) {
		jobID = named
	}
	return jobID, digest, err
}
