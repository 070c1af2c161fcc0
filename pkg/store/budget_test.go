package store_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/store"
)

func TestACrowdGetsExactlyABudgetsSlotsInEachWindow(t *testing.T) {
	onEachBackend(t, func(t *testing.T, tb table) {
		crowd := func(severity alert.Severity) int {
			return together(12, func(i int) bool {
				return must(tb.Take(t.Context(), store.Investigations(5, severity), string(severity)+strconv.Itoa(i)))
			})
		}
		assert.Equal(t, 3, crowd(alert.Medium))
		assert.Equal(t, 2, crowd(alert.High), "MEDIUM alerts leave room for HIGH ones")
		assert.Equal(t, 5, must(tb.Taken(t.Context(), store.Investigations(5, alert.High))))

		tb.clock.Advance(time.Minute)
		assert.Equal(t, 5, crowd(alert.High))
	})
}

func TestAHolderKeepsItsSlotThroughLostRepliesAndRepeats(t *testing.T) {
	onEachBackend(t, func(t *testing.T, tb table) {
		ctx, budget := t.Context(), store.Budget{Name: "once", Slots: 1}
		tb.wire.loseNextReply(func() {})
		assert.True(t, must(tb.Take(ctx, budget, "attempt-10")))
		tb.clock.Advance(2 * day)
		assert.True(t, must(tb.Take(ctx, budget, "attempt-10")))
		assert.False(t, must(tb.Take(ctx, budget, "attempt-1")))
		assert.Equal(t, 1, must(tb.Taken(ctx, budget)))
	})
}

func TestABudgetOfNoSlotsGrantsNone(t *testing.T) {
	onEachBackend(t, func(t *testing.T, tb table) {
		assert.False(t, must(tb.Take(t.Context(), store.DailyRelaunches(0), "holder")))
	})
}

func TestTheModelsPurseIsNeverOverdrawn(t *testing.T) {
	onEachBackend(t, func(t *testing.T, tb table) {
		ctx := t.Context()
		assert.False(t, must(tb.Reserve(ctx, epoch, 1001, 1000)))
		assert.Equal(t, 3, together(12, func(int) bool { return must(tb.Reserve(ctx, epoch, 300, 1000)) }))

		require.NoError(t, tb.Count(ctx, epoch, store.Tally{store.ModelSpend: -200}))
		assert.False(t, must(tb.Reserve(ctx, epoch, 301, 1000)))
		assert.True(t, must(tb.Reserve(ctx, epoch, 300, 1000)), "a refund makes room, to the last unit")
		assert.Equal(t, store.Tally{store.ModelSpend: 1000}, must(tb.Counts(ctx, epoch)))
		assert.True(t, must(tb.Reserve(ctx, epoch.Add(22*time.Hour), 1000, 1000)), "the next UTC day")
	})
}

func TestCountsAddUpAcrossWritersAndDays(t *testing.T) {
	onEachBackend(t, func(t *testing.T, tb table) {
		ctx := t.Context()
		together(12, func(i int) bool {
			return assert.NoError(t, tb.Count(ctx, epoch.Add(time.Duration(i%2)*day), store.Tally{store.Accepted: 1, store.Duplicate: 2}))
		})
		assert.Equal(t, store.Tally{store.Accepted: 12, store.Duplicate: 24}, must(tb.Counts(ctx, epoch)))
		assert.Equal(t, store.Tally{store.Accepted: 6, store.Duplicate: 12}, must(tb.Counts(ctx, epoch.Add(day))))
	})
}

func TestARefundWhoseReplyWasLostIsPaidOnce(t *testing.T) {
	onEachBackend(t, func(t *testing.T, tb table) {
		ctx := t.Context()
		require.True(t, must(tb.Reserve(ctx, epoch, 300, 1000)))
		tb.wire.loseNextReply(func() {})
		require.NoError(t, tb.Count(ctx, epoch, store.Tally{store.ModelSpend: -200}))
		assert.Equal(t, store.Tally{store.ModelSpend: 100}, must(tb.Counts(ctx, epoch)))
	})
}
