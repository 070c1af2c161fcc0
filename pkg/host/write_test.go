package host_test

import (
	"context"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/internal/seed"
	"github.com/rrq-factory/sentinel/pkg/host"
)

// overtaken lets something else happen between a read and the first write.
type overtaken struct {
	*dynamodb.Client
	meanwhile func()
}

func (o *overtaken) UpdateItem(ctx context.Context, in *dynamodb.UpdateItemInput, options ...func(*dynamodb.Options)) (*dynamodb.UpdateItemOutput, error) {
	if o.meanwhile != nil {
		o.meanwhile()
		o.meanwhile = nil
	}
	return o.Client.UpdateItem(ctx, in, options...)
}

func (p *platform) overtakenBy(meanwhile func() error) *host.Host {
	return host.New(&overtaken{p.db, func() { require.NoError(p.t, meanwhile()) }}, p.cfg, p.clock)
}

func TestSkipKeepsOtherSkipsEvenOneMadeAtTheSameTime(t *testing.T) {
	inBothShapes(t, func(t *testing.T, p *platform) {
		p.putJob(seed.Job{ID: "job_1", Step: 8})
		require.NoError(t, p.SkipStep(t.Context(), "job_1", 8, "a"))
		racing := p.overtakenBy(func() error { return p.SkipStep(t.Context(), "job_1", 8, "b") })
		require.NoError(t, racing.SkipStep(t.Context(), "job_1", 8, "c.v2"))
		assert.Equal(t, map[string]any{"a": "SKIPPED", "b": "SKIPPED", "c.v2": "SKIPPED"}, p.row("job_1")["skippedSteps"])

		require.NoError(t, p.seed.MoveJob(t.Context(), "job_1", 10, "av-sync"))
		assert.NoError(t, p.SkipStep(t.Context(), "job_1", 8, "a"), "a repeat is harmless")
		assert.Equal(t, []bool{true, false}, []bool{p.job("job_1").Skipped("a"), p.job("job_1").Skipped("d")})
	})
}

func TestNullAndEmptyAttributesDoNotBlockAWrite(t *testing.T) {
	p := newPlatform(t, seed.FirstShape)
	for _, skipped := range []any{nil, seed.Row{}} {
		p.putRow("production-jobs", seed.Row{"jobId": "job_1", "status": "in_progress", "currentStep": 8, "stepStatus": nil, "skippedSteps": skipped})
		require.NoError(t, p.SkipStep(t.Context(), "job_1", 8, "a"))
		assert.True(t, p.job("job_1").Skipped("a"))
	}
}

func TestAbortFailsTheJobOnce(t *testing.T) {
	inBothShapes(t, func(t *testing.T, p *platform) {
		p.putJob(seed.Job{ID: "job_1", Step: 10, StepName: "av-sync"})
		require.NoError(t, p.AbortJob(t.Context(), "job_1", 10, "corrupt input"))
		row := p.row("job_1")
		assert.Subset(t, row, seed.Row{"status": "failed", "failedStep": "av-sync", "failureReason": "corrupt input", "failedAt": "2026-03-14T02:00:00.000Z"})

		p.clock.Advance(time.Minute)
		require.NoError(t, p.AbortJob(t.Context(), "job_1", 10, "corrupt input"))
		assert.Equal(t, row, p.row("job_1"))
	})
}

func TestAbortWritesTimesAsTheHostDoes(t *testing.T) {
	p := newPlatform(t, seed.FirstShape)
	p.putRow("production-jobs", seed.Row{"jobId": "job_1", "status": "IN_PROGRESS", "currentStep": "10", "lastUpdatedAt": start.UnixMilli()})
	p.clock.Advance(time.Minute)
	require.NoError(t, p.AbortJob(t.Context(), "job_1", 10, "corrupt input"))
	assert.EqualValues(t, p.clock.Now().UnixMilli(), p.row("job_1")["lastUpdatedAt"])
}

func TestJobThatMovesOnIsLeftAloneEvenAtTheLastMoment(t *testing.T) {
	p := newPlatform(t, seed.LastShape)
	ctx := t.Context()
	moves := map[string]func() error{
		"next step":     func() error { return p.seed.MoveJob(ctx, "job_1", 10, "av-sync") },
		"earlier step":  func() error { return p.seed.MoveJob(ctx, "job_1", 7, "audio") },
		"step complete": func() error { return p.seed.CompleteStep(ctx, "job_1") },
		"complete":      func() error { return p.seed.CompleteJob(ctx, "job_1") },
		"failed":        func() error { return p.seed.FailJob(ctx, "job_1", "rejected") },
	}
	for _, write := range []func(*host.Host, context.Context, string, int, string) error{(*host.Host).SkipStep, (*host.Host).AbortJob} {
		for name, move := range moves {
			p.putJob(seed.Job{ID: "job_1", Step: 8})
			var moved seed.Row
			racing := p.overtakenBy(func() error {
				defer func() { moved = p.row("job_1") }()
				return move()
			})
			assert.ErrorIs(t, write(racing, ctx, "job_1", 8, "text"), host.ErrMovedOn, name)
			assert.Equal(t, moved, p.row("job_1"), name)
		}
		assert.ErrorIs(t, write(p.Host, ctx, "job_2", 8, "text"), host.ErrMovedOn)
		assert.Empty(t, p.row("job_2"))
	}
}

func TestMarkSpentOnlyEverRaisesThisMonthsUsage(t *testing.T) {
	inBothShapes(t, func(t *testing.T, p *platform) {
		usage := func() int64 {
			used, err := p.seed.Usage(t.Context(), "1")
			require.NoError(t, err)
			return used
		}
		require.NoError(t, p.MarkSpent(t.Context(), "1", 10_000))
		require.NoError(t, p.MarkSpent(t.Context(), "1", 9_000))
		assert.EqualValues(t, 10_000, usage())

		racing := p.overtakenBy(func() error { return p.seed.PutUsage(t.Context(), "1", 12_000) })
		require.NoError(t, racing.MarkSpent(t.Context(), "1", 11_000))
		assert.EqualValues(t, 12_000, usage())

		p.clock.Advance(31 * 24 * time.Hour)
		assert.Zero(t, usage())
	})
}
