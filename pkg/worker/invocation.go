package worker

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-lambda-go/lambdacontext"
	"golang.org/x/sync/errgroup"

	"github.com/rrq-factory/sentinel/pkg/awserr"
	"github.com/rrq-factory/sentinel/pkg/ledger"
)

const (
	// ordinaryPatience is the longest that S3 may delay an invocation, once before the work and once after.
	ordinaryPatience = time.Second
	// rerunPatience is longer, since a re-run's receipt is all that SENTINEL may learn of it.
	rerunPatience = 5 * time.Second
	// assumedTimeout serves where the context has no deadline, which is never so on Lambda.
	assumedTimeout = 15 * time.Minute
)

var errNoBucket = errors.New(BucketVariable + " is not set, or the AWS SDK could not be configured")

type wrapped struct {
	kit   *Kit
	inner lambda.Handler
}

// Invoke implements [lambda.Handler].
func (w wrapped) Invoke(ctx context.Context, input []byte) ([]byte, error) {
	lambda, onLambda := lambdacontext.FromContext(ctx)
	if !onLambda {
		return w.inner.Invoke(ctx, input)
	}
	current := w.kit.invocation(ctx, lambda, input)
	if current.isRerun() {
		switch claimed, err := current.claim(ctx); {
		case err != nil:
			current.note("refused", reason(err))
			return ledger.RefusalReply(reason(err)), nil
		case !claimed:
			current.note("repeat", "")
			return ledger.RepeatReply(current.run.AttemptID), nil
		}
	}
	current.begin(ctx)
	defer func() {
		if cause := recover(); cause != nil {
			current.finish(ctx, fmt.Sprint("panic: ", cause), true)
			panic(cause)
		}
	}()
	reply, err := w.inner.Invoke(context.WithValue(ctx, invocationKey{}, current), input)
	reply = bytes.Clone(reply) // The runtime library has already put these bytes back in its pool.
	message, failed := ledger.Judge(reply, current.run.AttemptID != "")
	if err != nil {
		message, failed = err.Error(), true
	}
	current.finish(ctx, message, failed)
	return reply, err
}

type invocationKey struct{}

type invocation struct {
	*Kit
	jobID string
	input []byte
	run   ledger.Run

	inputSaved bool
	begun      ledger.Version
}

func (k *Kit) invocation(ctx context.Context, lambda *lambdacontext.LambdaContext, input []byte) *invocation {
	jobID, digest := ledger.Identify(input, k.jobField)
	now := k.clock.Now().UTC()
	return &invocation{Kit: k, jobID: jobID, input: input, run: ledger.Run{
		State: ledger.Running, RequestID: lambda.AwsRequestID, JobID: jobID, Digest: digest, ByKit: true,
		AttemptID: lambda.ClientContext.Custom[ledger.AttemptField], StartedAt: now, Deadline: now.Add(remaining(ctx)),
	}}
}

func (i *invocation) isRerun() bool { return i.run.AttemptID != "" }

func (i *invocation) claim(ctx context.Context) (bool, error) {
	if i.ledger == nil {
		return false, errNoBucket
	}
	ctx, cancel := i.bounded(ctx)
	defer cancel()
	return i.ledger.Claim(ctx, i.function, i.run)
}

// begin waits for its writes, since a worker that is killed leaves no later chance to make them.
func (i *invocation) begin(ctx context.Context) {
	i.log.print(line{Sentinel: "start", RequestID: i.run.RequestID, JobID: i.jobID, Input: i.run.Digest})
	i.write(ctx, i.saveInput, func(ctx context.Context) (err error) {
		i.begun, err = i.ledger.Begin(ctx, i.function, i.run)
		return err
	})
}

func (i *invocation) finish(ctx context.Context, message string, failed bool) {
	i.run.State, i.run.FinishedAt, i.run.Message = ledger.Succeeded, i.clock.Now().UTC(), ledger.Shorten(message)
	if failed {
		i.run.State = ledger.Failed
	}
	writes := []func(context.Context) error{
		func(ctx context.Context) error { return i.ledger.Finish(ctx, i.function, i.run, i.begun) },
	}
	if failed && !i.inputSaved {
		writes = append(writes, i.saveInput)
	}
	if i.isRerun() {
		writes = append(writes, func(ctx context.Context) error { return i.ledger.Complete(ctx, i.function, i.run) })
	}
	i.write(ctx, writes...)
	// The line comes last, so that whoever acts on it finds the ledger up to date.
	i.log.print(line{Sentinel: "end", RequestID: i.run.RequestID, JobID: i.jobID, OK: new(!failed), Message: i.run.Message})
}

func (i *invocation) saveInput(ctx context.Context) error {
	err := i.ledger.SaveInput(ctx, i.function, i.run, i.input)
	i.inputSaved = err == nil
	return err
}

// write makes the writes side by side. Their failure is logged and changes nothing else.
func (i *invocation) write(ctx context.Context, writes ...func(context.Context) error) {
	if i.ledger == nil {
		return
	}
	ctx, cancel := i.bounded(ctx)
	defer cancel()
	var group errgroup.Group
	for _, write := range writes {
		group.Go(func() error { return write(ctx) })
	}
	if err := group.Wait(); err != nil {
		i.note("unsaved", reason(err))
	}
}

// bounded leaves the worker at least three quarters of the time that it has left.
func (i *invocation) bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	patience := ordinaryPatience
	if i.isRerun() {
		patience = rerunPatience
	}
	return context.WithTimeout(context.WithoutCancel(ctx), min(patience, remaining(ctx)/4))
}

func (i *invocation) note(kind, reason string) {
	i.log.print(line{Sentinel: kind, RequestID: i.run.RequestID, JobID: i.jobID, Reason: reason})
}

func remaining(ctx context.Context) time.Duration {
	if deadline, set := ctx.Deadline(); set {
		return time.Until(deadline)
	}
	return assumedTimeout
}

// reason is kept terse, so that the kit's trouble with S3 does not read like a failure of the worker's own.
func reason(err error) string {
	if errors.Is(err, context.DeadlineExceeded) {
		return "S3 was slow"
	}
	return cmp.Or(awserr.Code(err), ledger.Shorten(err.Error()))
}
