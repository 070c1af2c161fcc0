package check_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/internal/seed"
	"github.com/rrq-factory/sentinel/pkg/alert"
)

const voiceoverKey = "jobs/job_1/audio/voiceover.mp3"

func TestAssetMissingAfterItsStepIsOneFailureOfThatStep(t *testing.T) {
	p := newPipeline(t)
	assets := p.assets()
	p.putJob(seed.Job{ID: "job_1", Step: 7, StepStatus: "complete", UpdatedAt: p.ago(time.Minute)})

	first := p.one(assets)
	assert.Equal(t, alert.Observation{
		ID: first.ID, Source: alert.FromAsset, Component: "s3-content-factory-assets", Type: alert.S3AssetMissing, Severity: alert.High,
		Message: "s3://content-factory-assets/" + voiceoverKey + " is missing, although step 7 (audio-gen) is done", JobID: "job_1", Step: 7,
		Diagnosis: alert.Diagnosis{Retryable: true}, Evidence: alert.Evidence{Bucket: "content-factory-assets", Key: voiceoverKey, Producer: "audio-gen"},
		OccurredAt: p.ago(time.Minute), ObservedAt: p.clock.Now(),
	}, first)

	p.clock.Advance(alert.PollInterval)
	require.NoError(t, p.seed.MoveJob(t.Context(), "job_1", 8, "parallel-media"))
	require.NoError(t, p.seed.PutAsset(t.Context(), voiceoverKey, ""))
	empty := p.one(assets)
	assert.Contains(t, empty.Message, "is empty")
	assert.Equal(t, []any{first.ID, first.Intent(), first.OccurredAt}, []any{empty.ID, empty.Intent(), empty.OccurredAt})

	require.NoError(t, p.seed.PutAsset(t.Context(), voiceoverKey, "sound"))
	assert.Empty(t, p.poll(assets).Failing)
}

func TestAssetsThatAreNotDueAreNotLookedFor(t *testing.T) {
	p := newPipeline(t)
	p.putJob(seed.Job{ID: "producing", Step: 7})
	p.putJob(seed.Job{ID: "rejected", Step: 11, Status: "failed"})
	p.putJob(seed.Job{ID: "abandoned", Step: 11, UpdatedAt: p.ago(48 * time.Hour)})
	p.putJob(seed.Job{ID: "skipped", Step: 8})
	require.NoError(t, p.seed.SetJob(t.Context(), "skipped", seed.Row{"skippedSteps": seed.Row{"audio-gen": "SKIPPED"}}))

	assert.Empty(t, p.poll(p.assets()).Failing)
	assert.Empty(t, p.cloud.CallsTo(localaws.S3, "HeadObject"))
}

func TestAssetOnceSeenIsNotPaidForAgain(t *testing.T) {
	p := newPipeline(t)
	assets := p.assets()
	p.putJob(seed.Job{ID: "job_1", Step: 12})
	require.NoError(t, p.seed.PutAssets(t.Context(), "job_1", 12))
	for range 3 {
		assert.Empty(t, p.poll(assets).Failing)
		p.clock.Advance(alert.PollInterval)
	}
	assert.Len(t, p.cloud.CallsTo(localaws.S3, "HeadObject"), 2)
}

func TestForbiddenAssetIsUnknownWhileOthersAreStillRaised(t *testing.T) {
	p := newPipeline(t)
	p.putJob(seed.Job{ID: "job_1", Step: 8})
	p.putJob(seed.Job{ID: "job_2", Step: 8})
	p.cloud.Inject(localaws.Fault{Operation: "HeadObject", Resource: voiceoverKey, Status: 403})

	seen := p.blind(p.assets(), "s3:ListBucket").Failing
	require.Len(t, seen, 1)
	assert.Equal(t, "job_2", seen[0].JobID)
}

func TestMisnamedBucketIsBlindnessNotEveryJobsFailure(t *testing.T) {
	p := newPipeline(t)
	p.putJob(seed.Job{ID: "job_1", Step: 12})
	p.cfg.Components["s3-content-factory-assets"].Bucket.Name = "content-factory-asets"
	assert.Empty(t, p.blind(p.assets(), "check its name").Failing)
}
