package check_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/internal/seed"
	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/check"
)

func TestJobTooLongInOneStepIsOneFailureForThatStep(t *testing.T) {
	p := newPipeline(t)
	stalled := check.NewStalledJobs(p.cfg, p.jobs)
	p.putJob(seed.Job{ID: "job_1", Step: 4, StepName: "script", UpdatedAt: p.ago(21 * time.Minute)})

	first := p.one(stalled)
	assert.Equal(t, alert.Observation{
		ID: first.ID, Source: alert.FromJob, Component: "inngest-qeonWorkflow", Type: alert.InngestStall, Severity: alert.Medium,
		Message: "the job has stood still in step 4 (script) for 21 minutes; the limit is 20 minutes", JobID: "job_1", Step: 4,
		Diagnosis: alert.Diagnosis{Retryable: true}, OccurredAt: p.ago(time.Minute), ObservedAt: p.clock.Now(),
	}, first)

	p.clock.Advance(alert.PollInterval)
	again := p.one(stalled)
	assert.Equal(t, []any{first.ID, first.OccurredAt}, []any{again.ID, again.OccurredAt})

	require.NoError(t, p.seed.MoveJob(t.Context(), "job_1", 5, "seo"))
	assert.Empty(t, p.poll(stalled).Failing)
	p.clock.Advance(21 * time.Minute)
	assert.NotEqual(t, first.ID, p.one(stalled).ID)
}

func TestJobStalledBetweenStepsIsRaisedForAStepItHasNotPassed(t *testing.T) {
	p := newPipeline(t)
	p.putJob(seed.Job{ID: "job_1", Step: 4, StepStatus: "complete", UpdatedAt: p.ago(time.Hour)})
	assert.Equal(t, 5, p.one(check.NewStalledJobs(p.cfg, p.jobs)).Step)
}

func TestWaitingEndedMovingAndAbandonedJobsAreNotStalled(t *testing.T) {
	p := newPipeline(t)
	for _, status := range []string{"pending", "complete", "failed"} {
		p.putJob(seed.Job{ID: status, Status: status, Step: 6, UpdatedAt: p.ago(time.Hour)})
	}
	p.putJob(seed.Job{ID: "moving", Step: 10, CreatedAt: p.ago(3 * time.Hour), UpdatedAt: p.ago(20 * time.Minute)})
	p.putJob(seed.Job{ID: "abandoned", Step: 10, UpdatedAt: p.ago(30 * 24 * time.Hour)})
	assert.Empty(t, p.poll(check.NewStalledJobs(p.cfg, p.jobs)).Failing)
}

func TestJobWithNoReadableTimeIsBlindnessBesideTheOthers(t *testing.T) {
	p := newPipeline(t)
	p.putJob(seed.Job{ID: "job_1", Step: 4, UpdatedAt: p.ago(time.Hour)})
	p.putJob(seed.Job{ID: "job_2", Step: 4, UpdatedAt: p.ago(time.Hour)})
	require.NoError(t, p.seed.SetJob(t.Context(), "job_1", seed.Row{"lastUpdatedAt": "recently"}))

	seen := p.blind(check.NewStalledJobs(p.cfg, p.jobs), "host.jobs.fields.updatedAt").Failing
	require.Len(t, seen, 1)
	assert.Equal(t, "job_2", seen[0].JobID)
}

func TestFailingJobWhoseIDNoAlertCanHoldIsNotPassedOver(t *testing.T) {
	p := newPipeline(t)
	p.putJob(seed.Job{ID: "job 1", Step: 8, UpdatedAt: p.ago(time.Hour)})
	p.blind(check.NewStalledJobs(p.cfg, p.jobs), `"job 1"`)
	p.blind(p.assets(), `"job 1"`)
}

func TestJobAndAssetChecksShareOneReadAPollAndItsFailure(t *testing.T) {
	p := newPipeline(t)
	stalled, assets := check.NewStalledJobs(p.cfg, p.jobs), p.assets()
	for polls := 1; polls <= 2; polls++ {
		p.poll(stalled)
		p.poll(assets)
		assert.Len(t, p.cloud.CallsTo(localaws.DynamoDB, "Scan"), polls)
	}
	p.cloud.Inject(localaws.Fault{Operation: "Scan", Code: "AccessDeniedException"})
	p.blind(assets, "production-jobs")
	p.blind(stalled, "production-jobs")
}
