package remedy

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/service/lambda"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/awserr"
	"github.com/rrq-factory/sentinel/pkg/ledger"
	"github.com/rrq-factory/sentinel/pkg/survey"
)

// Invoker is the one Lambda call that recovery makes.
type Invoker interface {
	Invoke(context.Context, *lambda.InvokeInput, ...func(*lambda.Options)) (*lambda.InvokeOutput, error)
}

// pickUpTime is what an attempt gets beyond the work itself: enough for a crash to be noticed and resumed.
const pickUpTime = alert.LeaseTime + 2*alert.PollInterval

func throughWorker(s survey.Situation) (alert.Option, error) {
	worker := s.Component.Lambda
	switch {
	case worker == nil:
		return alert.Option{}, errUnrelated
	case s.Job != nil && s.Job.Failed():
		return alert.Option{}, errJobFailed
	case len(s.Alert.Works) > 1:
		return alert.Option{}, errors.New("several pieces of work failed in this step, and one re-run cannot mend them all")
	case s.Work == nil:
		return alert.Option{}, errors.New("the worker saved no input to re-run")
	}
	return alert.Option{
		Target: alert.Target{Function: worker.Function, InputKey: ledger.InputKey(worker.Function, s.Work.RequestID)},
		Limit:  worker.Timeout.Duration + pickUpTime,
	}, nil
}

func (t Toolbox) invokeWorker(ctx context.Context, a *alert.Alert) alert.Progress {
	target := a.Plan.Target
	input, err := t.Ledger.Input(ctx, target.InputKey)
	if errors.Is(err, ledger.ErrMissing) || awserr.Permanent(err) {
		return failed(err.Error())
	} else if err != nil {
		return undecided(err)
	}
	reply, err := t.Lambda.Invoke(ctx, &lambda.InvokeInput{
		FunctionName: &target.Function, Payload: input, ClientContext: aws.String(ledger.ClientContext(a.Attempt.ID)),
	}, func(o *lambda.Options) {
		o.Retryer = aws.NopRetryer{} // each retry could run the worker once more
	})
	if awserr.Permanent(err) {
		return failed("Lambda refused the invocation: " + err.Error())
	} else if err != nil {
		return undecided(err)
	}
	requestID, _ := awsmiddleware.GetRequestIDMetadata(reply.ResultMetadata)
	return withReceipt(judge(reply), requestID)
}

// judge reads the worker's real result: Lambda answers 200 whatever happened.
func judge(reply *lambda.InvokeOutput) alert.Progress {
	if reply.FunctionError != nil {
		var thrown struct{ ErrorType, ErrorMessage string }
		_ = json.Unmarshal(reply.Payload, &thrown) // it failed, whether or not it says how
		return failed(fmt.Sprintf("the worker failed again: %s: %s", thrown.ErrorType, thrown.ErrorMessage))
	}
	if ledger.IsRepeat(reply.Payload) || ledger.IsRefusal(reply.Payload) {
		return pending("the worker did no work this time; its receipt will tell")
	}
	if message, isFailure := ledger.Judge(reply.Payload, true); isFailure {
		return failed("the worker failed again: " + message)
	}
	return succeeded("the worker returned success")
}

func (t Toolbox) checkWorker(ctx context.Context, s survey.Situation) alert.Progress {
	receipt, found, err := t.Ledger.Receipt(ctx, s.Alert.Plan.Target.Function, s.Alert.Attempt.ID)
	var progress alert.Progress
	switch {
	case err != nil:
		return undecided(err)
	case !found && s.Work != nil && s.Work.ByKit:
		// The kit does no work for an attempt without first leaving a receipt.
		return resumable("the worker has no receipt for the attempt")
	case !found:
		return pending("the worker leaves no receipts, so only its reply can tell")
	case receipt.State == ledger.Succeeded:
		progress = succeeded("the worker's receipt shows success")
	case receipt.State == ledger.Failed:
		progress = failed("the worker failed again: " + receipt.Message)
	case receipt.Live(s.Now.Add(-time.Minute)):
		progress = pending("the worker is running")
	default:
		progress = failed("the worker timed out or was killed")
	}
	return withReceipt(progress, receipt.RequestID)
}
