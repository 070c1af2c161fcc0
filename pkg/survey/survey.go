package survey

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/jonboulle/clockwork"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/awserr"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/elevenlabs"
	"github.com/rrq-factory/sentinel/pkg/fleet"
	"github.com/rrq-factory/sentinel/pkg/heartbeat"
	"github.com/rrq-factory/sentinel/pkg/host"
	"github.com/rrq-factory/sentinel/pkg/inngest"
	"github.com/rrq-factory/sentinel/pkg/ledger"
)

// World is everything that can be looked at. Inngest and Voice are nil where they are not configured.
type World struct {
	Config     *config.Config
	Clock      clockwork.Clock
	Host       *host.Host
	Ledger     *ledger.Ledger
	Inngest    *inngest.Client
	Voice      *elevenlabs.Client
	Fleet      *fleet.Fleet
	Heartbeats *heartbeat.Table
	Objects    s3.HeadObjectAPIClient
}

// Survey reads, side by side, whatever bears on the alert.
func (w World) Survey(ctx context.Context, a *alert.Alert) Situation {
	s := Situation{Alert: a, Now: w.Clock.Now(), Component: w.Config.Components[a.Component]}
	if bucket, asset, declared := w.asset(a); declared && s.Component.Bucket == bucket {
		s.Component = w.Config.Components[asset.Producer]
	}
	readers := []func(context.Context, *Situation) error{w.readJob, w.readAsset}
	if a.HandsOff == "" {
		readers = append(readers, w.readWorkflow, w.readWork, w.readMachine, w.readQuotas)
	}
	failures := make([]error, len(readers))
	var reading sync.WaitGroup
	for i, read := range readers {
		reading.Go(func() { failures[i] = read(ctx, &s) })
	}
	reading.Wait()
	if s.Unreadable = errors.Join(failures...); s.Unreadable == nil && s.Workflow != nil && s.Workflow.Run.Failed() && mayStillAct(a) {
		s.Unreadable = w.readRerun(ctx, &s)
	}
	return s
}

// mayStillAct spares the reads that only choosing a recovery needs.
func mayStillAct(a *alert.Alert) bool {
	return !a.Acted() && !a.Context.Survived && (a.Deferred || (a.Phase != alert.Watching && a.Phase != alert.Notifying))
}

func orNil[T any](value T, found bool, err error) (*T, error) {
	if !found || err != nil {
		return nil, err
	}
	return &value, nil
}

func (w World) readJob(ctx context.Context, s *Situation) (err error) {
	if s.Alert.JobID == "" || w.Config.Host.Jobs == nil {
		return nil
	}
	if s.Job, err = orNil(w.Host.Job(ctx, s.Alert.JobID)); s.Job == nil && err == nil && s.Alert.HandsOff == "" {
		return errors.New("the job is no longer in the host's table")
	}
	return err
}

// asset finds the alert's missing asset in the configuration: evidence alone never names what is read or re-run.
func (w World) asset(a *alert.Alert) (*config.Bucket, config.Asset, bool) {
	for _, component := range w.Config.OfKind(config.KindBucket) {
		for _, asset := range component.Bucket.Assets {
			if component.Bucket.Name == a.Context.Bucket && asset.KeyFor(a.JobID) == a.Context.Key {
				return component.Bucket, asset, true
			}
		}
	}
	return nil, config.Asset{}, false
}

func (w World) readAsset(ctx context.Context, s *Situation) (err error) {
	if bucket, _, declared := w.asset(s.Alert); declared {
		s.AssetPresent, err = w.Present(ctx, bucket.Name, s.Alert.Context.Key)
	}
	return err
}

// Present reports whether an object exists and is not empty. A refusal is an error, not an absence.
func (w World) Present(ctx context.Context, bucket, key string) (bool, error) {
	head, err := w.Objects.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &bucket, Key: &key})
	switch {
	case awserr.NotFound(err):
		return false, nil
	case err != nil:
		return false, fmt.Errorf("look for s3://%s/%s: %w", bucket, key, err)
	}
	return aws.ToInt64(head.ContentLength) > 0, nil
}

// runLookback is how long before an alert its job's run may have ended.
const runLookback = 24 * time.Hour

func (w World) readWorkflow(ctx context.Context, s *Situation) error {
	a, workflow := s.Alert, s.Component.Workflow
	switch {
	case w.Inngest == nil:
	case a.JobID != "":
		run, found, err := w.Inngest.LatestRun(ctx, a.JobID, a.CreatedAt.Add(-runLookback))
		if found {
			s.Workflow = &Workflow{Run: run}
		}
		return err
	case workflow != nil && a.Context.RunID != "" && mayStillAct(a):
		run, err := w.Inngest.Run(ctx, a.Context.RunID)
		if err != nil || run.Function != workflow.Function {
			return err
		}
		s.Workflow = &Workflow{Run: run}
		s.Workflow.OtherRunLive, err = w.Inngest.LiveRun(ctx, workflow.Function)
		return err
	}
	return nil
}

func (w World) readRerun(ctx context.Context, s *Situation) (err error) {
	s.Workflow.FromStep, err = w.Inngest.FailedStep(ctx, s.Workflow.Run.ID)
	if errors.Is(err, inngest.ErrNoFailedStep) {
		s.Workflow.NoRerun = err.Error()
		return nil
	}
	if err != nil || s.Alert.JobID == "" {
		return err
	}
	// A host can lose its own step updates, so the worker's record is asked as well.
	for _, component := range w.Config.OfKind(config.KindLambda) {
		if !component.UnsafeToRepeat {
			continue
		}
		runs, err := w.Ledger.Runs(ctx, component.Lambda.Function, s.Alert.JobID)
		if err != nil {
			return err
		}
		if len(runs) > 0 {
			s.Workflow.NoRerun = component.Name + " has already run for this job and is unsafe to repeat"
		}
	}
	return nil
}

func (w World) readWork(ctx context.Context, s *Situation) (err error) {
	a, lambda := s.Alert, s.Component.Lambda
	if lambda == nil || a.JobID == "" {
		return nil
	}
	if a.Context.InputDigest != "" {
		s.Work, err = orNil(w.Ledger.Run(ctx, lambda.Function, a.JobID, a.Context.InputDigest))
		return err
	}
	runs, err := w.Ledger.Runs(ctx, lambda.Function, a.JobID)
	if i := slices.IndexFunc(runs, func(run ledger.Run) bool { return run.RequestID == a.Context.RequestID }); i >= 0 {
		s.Work = &runs[i]
	} else if len(runs) == 1 {
		s.Work = &runs[0]
	}
	return err
}

func (w World) readMachine(ctx context.Context, s *Situation) error {
	a, id := s.Alert, s.Alert.Context.InstanceID
	if s.Component.EC2 == nil || a.JobID == "" || id == "" {
		return nil
	}
	// Only instances tagged as this job's are listed, so no other can become a target.
	instances, err := w.Fleet.OfJob(ctx, a.Component, a.JobID)
	if err != nil {
		return err
	}
	machine, failedAt := &Machine{}, a.Context.OccurredAt
	if i := slices.IndexFunc(instances, func(each fleet.Instance) bool { return each.ID == id }); i >= 0 {
		machine.Instance, failedAt = &instances[i], instances[i].LaunchedAt
	}
	for i, each := range instances {
		if each.LaunchedAt.After(failedAt) {
			machine.Successor = &instances[i]
		}
	}
	if machine.Beat, err = orNil(w.Heartbeats.Get(ctx, id)); err != nil {
		return err
	}
	if machine.Successor != nil {
		if machine.SuccessorBeat, err = orNil(w.Heartbeats.Get(ctx, machine.Successor.ID)); err != nil {
			return err
		}
	}
	if mayStillAct(a) && s.Component.Allows(alert.RelaunchEC2) {
		if machine.Blueprint, err = orNil(w.Fleet.Blueprint(ctx, id)); err != nil {
			return err
		}
	}
	s.Machine = machine
	return nil
}

func (w World) readQuotas(ctx context.Context, s *Situation) (err error) {
	if s.Alert.Type != alert.VoiceQuota || !s.Component.Allows(alert.RotateAccount) || !mayStillAct(s.Alert) {
		return nil
	}
	// One account's bad key is the quota check's news, and no reason to leave the others unused.
	if s.Quotas, err = w.Voice.Quotas(ctx); len(s.Quotas) > 0 {
		return nil
	}
	return err
}
