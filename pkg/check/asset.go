package check

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"golang.org/x/sync/errgroup"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/awserr"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/host"
)

const parallelHeads = 8

// ObjectReader is what the asset check needs of S3.
type ObjectReader interface {
	s3.HeadObjectAPIClient
	s3.HeadBucketAPIClient
}

// Assets finds objects that are missing or empty after the step that should have made them.
type Assets struct {
	cfg  *config.Config
	jobs *RunningJobs
	s3   ObjectReader

	mu sync.Mutex
	// known holds the last poll's assets, and so shrinks as jobs end.
	known map[assetAddress]assetState
}

type assetAddress struct{ bucket, key string }

type assetState struct {
	present bool
	// dueAt is when the job had last moved at the first look, and stays put as it moves on.
	dueAt time.Time
}

// expectedAsset is an object that one job should have by now.
type expectedAsset struct {
	assetAddress
	assetState
	job       host.Job
	component string
	producer  config.Component
	fault     string // "missing", "empty", or "" if present or unknown
}

// NewAssets watches every bucket component.
func NewAssets(cfg *config.Config, jobs *RunningJobs, objects ObjectReader) *Assets {
	return &Assets{cfg: cfg, jobs: jobs, s3: objects}
}

// Name implements [Check].
func (*Assets) Name() string { return "assets" }

// Watches implements [Check].
func (a *Assets) Watches() []string { return namesOfKind(a.cfg, config.KindBucket) }

// Run implements [Check].
func (a *Assets) Run(ctx context.Context, poll Poll) (Findings, error) {
	if len(a.Watches()) == 0 {
		return Findings{}, nil
	}
	jobs, err := a.jobs.list(ctx, poll, a)
	if err != nil {
		return Findings{}, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()

	var expected []*expectedAsset
	var heads errgroup.Group
	heads.SetLimit(parallelHeads)
	for _, component := range a.cfg.OfKind(config.KindBucket) {
		bucketExists := sync.OnceValue(func() error { return a.requireBucket(ctx, component.Bucket.Name) })
		for _, asset := range a.expect(component, jobs, poll.Now) {
			expected = append(expected, asset)
			if !asset.present {
				heads.Go(func() error { return a.look(ctx, asset, bucketExists) })
			}
		}
	}
	err = heads.Wait()

	var found Findings
	a.known = make(map[assetAddress]assetState, len(expected))
	for _, asset := range expected {
		a.known[asset.assetAddress] = asset.assetState
		switch {
		case asset.fault == "":
		case !alert.ValidID(asset.job.ID):
			err = unusableJobID(asset.job)
		default:
			found.Failing = append(found.Failing, asset.observation(poll.Now))
		}
	}
	return found, err
}

func (a *Assets) expect(component config.Component, jobs []host.Job, now time.Time) []*expectedAsset {
	var expected []*expectedAsset
	for _, job := range jobs {
		moved := cmp.Or(job.UpdatedAt, now)
		if now.Sub(moved) > newsHorizon {
			continue // An abandoned job's objects may rightly have expired.
		}
		for _, asset := range component.Bucket.Assets {
			producer := a.cfg.Components[asset.Producer]
			if !job.Passed(producer.Step) || job.Skipped(producer.Name) {
				continue
			}
			address := assetAddress{component.Bucket.Name, asset.KeyFor(job.ID)}
			expected = append(expected, &expectedAsset{
				assetAddress: address, assetState: cmp.Or(a.known[address], assetState{dueAt: moved}),
				job: job, component: component.Name, producer: producer,
			})
		}
	}
	return expected
}

func (a *Assets) look(ctx context.Context, asset *expectedAsset, bucketExists func() error) error {
	object, err := a.s3.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &asset.bucket, Key: &asset.key})
	switch {
	case awserr.NotFound(err):
		if err := bucketExists(); err != nil {
			return err
		}
		asset.fault = "missing"
	case awserr.Denied(err):
		return fmt.Errorf("cannot tell whether assets exist in bucket %s; that takes s3:GetObject and s3:ListBucket: %w", asset.bucket, err)
	case err != nil:
		return fmt.Errorf("look for an asset in bucket %s: %w", asset.bucket, err)
	case aws.ToInt64(object.ContentLength) == 0:
		asset.fault = "empty"
	default:
		asset.present = true
	}
	return nil
}

// requireBucket tells a misnamed bucket from a missing object, since HeadObject gives both the same 404.
// A bucket that denies the question exists.
func (a *Assets) requireBucket(ctx context.Context, bucket string) error {
	if _, err := a.s3.HeadBucket(ctx, &s3.HeadBucketInput{Bucket: &bucket}); err != nil && !awserr.Denied(err) {
		return fmt.Errorf("find bucket %s; check its name: %w", bucket, err)
	}
	return nil
}

func (e *expectedAsset) observation(now time.Time) alert.Observation {
	return sightedAt(now, alert.Observation{
		ID:     "asset:" + alert.Digest(e.bucket, e.key),
		Source: alert.FromAsset, Component: e.component, Type: alert.S3AssetMissing, Severity: alert.High,
		JobID: e.job.ID, Step: e.producer.Step, OccurredAt: e.dueAt, Diagnosis: alert.Diagnosis{Retryable: true},
		Evidence: alert.Evidence{Bucket: e.bucket, Key: e.key, Producer: e.producer.Name},
		Message:  fmt.Sprintf("s3://%s/%s is %s, although step %d (%s) is done", e.bucket, e.key, e.fault, e.producer.Step, e.producer.Name),
	})
}
