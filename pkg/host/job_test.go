package host_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/internal/seed"
	"github.com/rrq-factory/sentinel/pkg/awserr"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/host"
)

func TestJobIsReadUnderEitherKeyAfterOneDescribe(t *testing.T) {
	inBothShapes(t, func(t *testing.T, p *platform) {
		p.putJob(seed.Job{ID: "job_1", UserID: "u1", Step: 10, StepName: "av-sync"})
		job := p.job("job_1")
		assert.Equal(t, []any{"job_1", "u1", 10, "av-sync", start, true}, []any{job.ID, job.UserID, job.Step, job.StepName, job.UpdatedAt, job.Running()})

		_, found, err := p.Job(t.Context(), "job_2")
		require.NoError(t, err)
		assert.False(t, found)
		assert.Equal(t, 1, p.calls("DescribeTable"))
	})
}

func TestJobKnowsWhichStepsAreBehindIt(t *testing.T) {
	p := newPlatform(t, seed.FirstShape)
	for _, c := range []struct {
		job        seed.Job
		at, passed bool
	}{
		{seed.Job{Step: 7}, false, false},
		{seed.Job{Step: 7, StepStatus: "complete"}, false, false},
		{seed.Job{Step: 8}, true, false},
		{seed.Job{Step: 8, Status: "failed"}, true, false},
		{seed.Job{Step: 8, StepStatus: "complete"}, false, true},
		{seed.Job{Step: 8, Status: "complete"}, false, true},
		{seed.Job{Step: 10}, false, true},
	} {
		c.job.ID = "job_1"
		p.putJob(c.job)
		job := p.job("job_1")
		assert.Equal(t, []bool{c.at, c.passed}, []bool{job.At(8), job.Passed(8)}, "%+v", c.job)
	}
}

func TestValuesAreReadHoweverTheHostWroteThem(t *testing.T) {
	p := newPlatform(t, seed.FirstShape)
	for i, when := range []any{
		"2026-03-14T02:00:00Z", "2026-03-14t02:00:00.000z", "2026-03-14T07:30:00+05:30", "2026-03-13T21:00:00-0500",
		"2026-03-14 02:00:00", "2026-03-14 02:00:00.000000+00", start.Unix(), start.UnixMilli(), fmt.Sprint(start.UnixMilli()), fmt.Sprint(start.UnixMicro()),
	} {
		p.putRow("production-jobs", seed.Row{
			"jobId": "job_1", "lastUpdatedAt": when,
			"status":      []string{"IN_PROGRESS", " In Progress", "in-progress", "inProgress"}[i%4],
			"currentStep": []any{8, "8", " 08 "}[i%3],
		})
		job := p.job("job_1")
		assert.Equal(t, []any{start, true, 8}, []any{job.UpdatedAt, job.Running(), job.Step}, "%v", when)
	}
}

func TestRunningJobsAreTheSameByScanAndByIndex(t *testing.T) {
	for _, index := range []string{"", "by-status"} {
		inBothShapes(t, func(t *testing.T, p *platform) {
			for i, status := range []string{"pending", "picked_up", "IN_PROGRESS", "complete", "failed", "in_progress"} {
				p.putJob(seed.Job{ID: fmt.Sprint("job_", i), Status: status, Step: i})
			}
			jobs, err := p.RunningJobs(t.Context())
			require.NoError(t, err)
			assert.Equal(t, []host.Job{p.job("job_1"), p.job("job_2"), p.job("job_5")}, jobs)
			assert.Equal(t, index == "", p.calls("Scan") > 0)
		}, func(h *config.Host) { h.Jobs.StatusIndex = index })
	}
}

type smallPages struct{ *dynamodb.Client }

func (s smallPages) Scan(ctx context.Context, in *dynamodb.ScanInput, options ...func(*dynamodb.Options)) (*dynamodb.ScanOutput, error) {
	in.Limit = aws.Int32(2)
	return s.Client.Scan(ctx, in, options...)
}

func TestScanPagesToTheEndAndLeavesOtherKindsOfRowAlone(t *testing.T) {
	p := newPlatform(t, seed.FirstShape, func(h *config.Host) { h.Jobs.Keys = []config.KeyShape{{"pk": "JOB#{jobId}", "sk": "STATE"}} })
	for i := range 7 {
		p.putJob(seed.Job{ID: fmt.Sprint("job_", i)})
	}
	p.putRow("production-jobs", seed.Row{"pk": "JOB#job_1", "sk": "REVIEW", "status": "in_progress"})

	jobs, err := host.New(smallPages{p.db}, p.cfg, p.clock).RunningJobs(t.Context())
	require.NoError(t, err)
	require.Len(t, jobs, 7)
	assert.Equal(t, "job_6", jobs[6].ID)
	assert.Greater(t, p.calls("Scan"), 1)
}

func TestUnreadableTableIsAnErrorThatIsNotRemembered(t *testing.T) {
	p := newPlatform(t, seed.FirstShape)
	p.putJob(seed.Job{ID: "job_1"})
	restore := p.cloud.Inject(localaws.Fault{Operation: "DescribeTable", Code: "AccessDeniedException"})
	_, _, err := p.Job(t.Context(), "job_1")
	assert.True(t, awserr.Permanent(err), "%v", err)

	restore()
	assert.True(t, p.job("job_1").Running())
}

func TestTableThatFitsNoShapeSaysHowItIsKeyed(t *testing.T) {
	p := newPlatform(t, seed.FirstShape, func(h *config.Host) { h.Jobs.Keys = []config.KeyShape{{"id": "{jobId}"}} })
	_, _, err := host.New(p.db, config.RRQ(), p.clock).Job(t.Context(), "job_1")
	assert.ErrorContains(t, err, "production-jobs is keyed by id")
}
