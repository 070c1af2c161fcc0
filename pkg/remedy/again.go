package remedy

import (
	"context"
	"errors"
	"fmt"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/survey"
)

// again works out how to run the failed work once more. Work that a workflow
// still waits for goes through the workflow, since a re-run worker resumes nothing.
func again(cfg *config.Config, s survey.Situation) (option alert.Option, err error) {
	if awaitedByWorkflow(s) {
		option, err = throughWorkflow(cfg, s)
	} else {
		option, err = throughWorker(s)
	}
	option.Target.Bucket, option.Target.Key = assetAtStake(cfg, s)
	return option, err
}

// assetAtStake is the same for every action, so that no choice of one escapes the check.
func assetAtStake(cfg *config.Config, s survey.Situation) (bucket, key string) {
	if s.Alert.Type == alert.S3UploadFailure && s.Alert.Context.Key == "" {
		for _, component := range cfg.OfKind(config.KindBucket) {
			for _, asset := range component.Bucket.Assets {
				if asset.Producer == s.Component.Name {
					return component.Bucket.Name, asset.KeyFor(s.Alert.JobID)
				}
			}
		}
	}
	return s.Alert.Context.Bucket, s.Alert.Context.Key
}

func awaitedByWorkflow(s survey.Situation) bool { return s.Workflow != nil && !s.StepPassed() }

var (
	errWouldFailAgain = errors.New("the same call would fail the same way")
	errJobFailed      = errors.New("the host has ended the job as failed")
)

func offerRestart(cfg *config.Config, s survey.Situation) (alert.Option, error) {
	switch {
	case awaitedByWorkflow(s):
		return alert.Option{}, errUnrelated
	case !s.Alert.Context.Retryable:
		return alert.Option{}, errWouldFailAgain
	}
	return again(cfg, s)
}

func offerRerun(cfg *config.Config, s survey.Situation) (alert.Option, error) {
	switch {
	case !awaitedByWorkflow(s):
		return alert.Option{}, errUnrelated
	case !s.Alert.Context.Retryable:
		return alert.Option{}, errWouldFailAgain
	}
	return again(cfg, s)
}

// offerRewrite re-runs an object's producer, since the bytes are gone, and then looks for the object.
func offerRewrite(cfg *config.Config, s survey.Situation) (alert.Option, error) {
	switch {
	case s.Alert.Type != alert.S3UploadFailure && s.Alert.Context.Key == "":
		return alert.Option{}, errUnrelated
	case !s.Alert.Context.Retryable:
		return alert.Option{}, errWouldFailAgain
	}
	return again(cfg, s)
}

func (t Toolbox) startAgain(ctx context.Context, a *alert.Alert) alert.Progress {
	if a.Plan.Target.RunID != "" {
		return t.rerunWorkflow(ctx, a)
	}
	return t.confirm(ctx, a, t.invokeWorker(ctx, a))
}

func (t Toolbox) checkAgain(ctx context.Context, s survey.Situation) alert.Progress {
	if s.Alert.Plan.Target.RunID != "" {
		return t.confirm(ctx, s.Alert, t.checkWorkflow(ctx, s))
	}
	return t.confirm(ctx, s.Alert, t.checkWorker(ctx, s))
}

// confirm holds a reported success against the effects that it should have had.
func (t Toolbox) confirm(ctx context.Context, a *alert.Alert, reported alert.Progress) alert.Progress {
	target := a.Plan.Target
	target.Bucket, target.Key = a.Asset() // it may have been reported missing after the plan was made
	if reported.Outcome == alert.Succeeded && target.Key != "" {
		switch present, err := t.Present(ctx, target.Bucket, target.Key); {
		case err != nil:
			return withReceipt(undecided(err), reported.Receipt)
		case !present:
			return withReceipt(failed(fmt.Sprintf("%s, but %s is still missing or empty", reported.Detail, target.Key)), reported.Receipt)
		}
		reported.Detail += ", and " + target.Key + " is there"
	}
	if reported.Outcome == alert.Succeeded && target.Account != "" {
		return withReceipt(t.confirmRotation(ctx, target, reported.Detail), reported.Receipt)
	}
	return reported
}
