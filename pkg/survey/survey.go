package survey

import (
	"context"
	"errors"
	"fmt"
	"sync"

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
	s := Situation{Alert: a, Now: w.Clock.Now(), Component: w.Config.Components[a.Component], CallerUnknown: w.Inngest == nil}
	if bucket, asset, declared := w.asset(a); declared && s.Component.Bucket == bucket {
		s.Component = w.Config.Components[asset.Producer]
	}
	s.Unreadable = s.read(ctx, w.readJob, w.readAsset, w.readWorkflow, w.readWork, w.readMachine, w.readQuotas)
	if s.Unreadable == nil && s.Workflow != nil && s.Workflow.Run.Failed() && mayStillAct(a) {
		s.Unreadable = s.read(ctx, w.readTrace, w.readStep)
	}
	return s
}

// read runs readers side by side. No two of them set the same field.
func (s *Situation) read(ctx context.Context, readers ...func(context.Context, *Situation) error) error {
	failures := make([]error, len(readers))
	var reading sync.WaitGroup
	for i, reader := range readers {
		reading.Go(func() { failures[i] = reader(ctx, s) })
	}
	reading.Wait()
	return errors.Join(failures...)
}

// mayStillAct spares the reads that only choosing a recovery needs.
func mayStillAct(a *alert.Alert) bool {
	return !a.Acted() && !a.Context.Survived && a.HandsOff == "" && (a.Deferred || (a.Phase != alert.Watching && a.Phase != alert.Notifying))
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
	s.Job, err = orNil(w.Host.Job(ctx, s.Alert.JobID))
	if s.JobUnread = err != nil; s.Job == nil && err == nil && s.Alert.HandsOff == "" {
		return errors.New("the job is no longer in the host's table")
	}
	return err
}

// asset finds the alert's missing asset in the configuration: evidence alone never names what is read or re-run.
func (w World) asset(a *alert.Alert) (*config.Bucket, config.Asset, bool) {
	bucket, key := a.Asset()
	for _, component := range w.Config.OfKind(config.KindBucket) {
		for _, asset := range component.Bucket.Assets {
			if component.Bucket.Name == bucket && asset.KeyFor(a.JobID) == key {
				return component.Bucket, asset, true
			}
		}
	}
	return nil, config.Asset{}, false
}

func (w World) readAsset(ctx context.Context, s *Situation) (err error) {
	if bucket, asset, declared := w.asset(s.Alert); declared {
		s.AssetPresent, err = w.Present(ctx, bucket.Name, asset.KeyFor(s.Alert.JobID))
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
