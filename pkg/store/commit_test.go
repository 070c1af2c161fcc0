package store_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/store"
)

func countOne(a *alert.Alert) error { a.Occurrences++; return nil }

func TestOfWritersOverOneVersionExactlyOneWins(t *testing.T) {
	onEachBackend(t, func(t *testing.T, tb table) {
		a := *tb.draft("channel-1", "")
		for version := 1; version <= 2; version++ { // first as a new item, then as a change
			wins := together(8, func(int) bool {
				mine := a
				err := tb.Commit(t.Context(), tb.Put(&mine))
				assert.True(t, err == nil || errors.Is(err, store.ErrConflict), err)
				return err == nil
			})
			a = must(tb.Get(t.Context(), a.Ref))
			assert.Equal(t, 1, wins)
			assert.Equal(t, version, a.Version)
		}
	})
}

func TestConcurrentUpdatesLoseNothing(t *testing.T) {
	onEachBackend(t, func(t *testing.T, tb table) {
		a := tb.save(t, tb.draft("channel-1", ""))
		assert.Equal(t, 12, together(12, func(int) bool {
			_, err := tb.Update(t.Context(), a.Ref, countOne)
			return assert.NoError(t, err)
		}))
		assert.Equal(t, 12, must(tb.Get(t.Context(), a.Ref)).Occurrences)
	})
}

func TestOfRivalsForOneIncidentOnlyTheWinnerLeavesATrace(t *testing.T) {
	onEachBackend(t, func(t *testing.T, tb table) {
		ctx := t.Context()
		wins := together(8, func(int) bool {
			a := tb.draft("channel-1", "job-1")
			err := tb.Commit(ctx, tb.Put(a), tb.Address(a), tb.Claims().Swap(&store.Record[alert.Ref]{Key: "incident", Value: a.Ref}))
			if err != nil {
				assert.ErrorIs(t, err, store.ErrConflict)
				assert.Zero(t, a.Version, "the loser's copy is as it was")
			}
			return err == nil
		})
		assert.Equal(t, 1, wins)
		_, latest, err := tb.Incident(ctx, "incident")
		require.NoError(t, err)
		assert.Equal(t, []string{latest.AlertID}, ids(tb.Open(ctx)))
		assert.Len(t, must(store.Collect(store.NewShelf[alert.Ref](tb.Store, "address", day).From(ctx, ""))), 1)
	})
}

func TestARemovalNeedsTheVersionThatWasRead(t *testing.T) {
	onEachBackend(t, func(t *testing.T, tb table) {
		ctx, stale := t.Context(), tb.save(t, tb.draft("channel-1", ""))
		fresh := must(tb.Update(ctx, stale.Ref, countOne))
		assert.ErrorIs(t, tb.Commit(ctx, tb.Put(tb.draft("channel-1", "")), tb.Remove(stale)), store.ErrConflict)
		assert.Equal(t, []string{stale.AlertID}, ids(tb.Open(ctx)))

		require.NoError(t, tb.Commit(ctx, tb.Remove(&fresh)))
		assert.ErrorIs(t, tb.Commit(ctx, tb.Put(&fresh)), store.ErrConflict, "a late writer does not bring it back")
		assert.Empty(t, ids(tb.Open(ctx)))
	})
}

func TestNothingIsWrittenWithoutAWholeAndValidChange(t *testing.T) {
	onEachBackend(t, func(t *testing.T, tb table) {
		ctx, a := t.Context(), tb.save(t, tb.draft("channel-1", ""))
		_, err := tb.Update(ctx, a.Ref, func(a *alert.Alert) error { return a.Approve("operator", "", epoch) })
		assert.ErrorIs(t, err, alert.ErrNotInReview)
		assert.Error(t, tb.Commit(ctx, tb.Put(a), tb.Put(tb.draft("#reserved", ""))))
		assert.NoError(t, tb.Commit(ctx))
		assert.Equal(t, 1, must(tb.Get(ctx, a.Ref)).Version)
	})
}

func TestAWriteWhoseReplyWasLostSucceedsOnce(t *testing.T) {
	onEachBackend(t, func(t *testing.T, tb table) {
		ctx, a, lost := t.Context(), tb.draft("channel-1", ""), 0
		claim := store.Record[alert.Ref]{Key: "incident", Value: a.Ref}

		tb.wire.loseNextReply(func() { lost++ })
		require.NoError(t, tb.Commit(ctx, tb.Put(a), tb.Claims().Swap(&claim)))
		updated, err := tb.Update(ctx, a.Ref, func(a *alert.Alert) error {
			tb.wire.loseNextReply(func() { lost++ })
			return countOne(a)
		})
		require.NoError(t, err)

		assert.Equal(t, 2, lost)
		assert.Equal(t, updated, must(tb.Get(ctx, a.Ref)))
		assert.Equal(t, []int{1, 2, 1}, []int{updated.Occurrences, updated.Version, claim.Version})
	})
}

func TestARetriedWriteNeverUndoesALaterOne(t *testing.T) {
	onEachBackend(t, func(t *testing.T, tb table) {
		ctx, a := t.Context(), tb.save(t, tb.draft("channel-1", ""))
		a.Message = "mine"
		tb.wire.loseNextReply(func() { must(tb.Update(ctx, a.Ref, countOne)) })
		assert.ErrorIs(t, tb.Commit(ctx, tb.Put(a)), store.ErrConflict)

		stored := must(tb.Get(ctx, a.Ref))
		assert.Equal(t, "mine", stored.Message)
		assert.Equal(t, 1, stored.Occurrences)
	})
}

func TestAnExpiredRecordIsAbsentAndItsKeyCanBeUsedAgain(t *testing.T) {
	onEachBackend(t, func(t *testing.T, tb table) {
		ctx, shelf := t.Context(), store.NewShelf[int](tb.Store, "counts", time.Hour)
		increment := func(n *int) error { *n++; return nil }
		must(shelf.Update(ctx, "key", increment))
		tb.clock.Advance(59 * time.Minute)
		must(shelf.Update(ctx, "key", increment))
		tb.clock.Advance(59 * time.Minute)
		assert.Equal(t, []store.Record[int]{{Key: "key", Value: 2, Version: 2, Found: true}}, must(store.Collect(shelf.From(ctx, ""))))

		tb.clock.Advance(time.Minute)
		assert.False(t, must(shelf.Get(ctx, "key")).Found)
		assert.Empty(t, must(store.Collect(shelf.From(ctx, ""))))
		assert.Equal(t, 1, must(shelf.Update(ctx, "key", increment)).Value)
	})
}

func TestAPauseNeverExpiresButSilencesDo(t *testing.T) {
	onEachBackend(t, func(t *testing.T, tb table) {
		ctx := t.Context()
		must(tb.UpdateControls(ctx, func(c *alert.Controls) error {
			c.Pause, c.Silences = alert.Pause{Since: epoch}, []alert.Silence{{ID: "short", Until: epoch.Add(day)}, {ID: "long", Until: epoch.Add(999 * day)}}
			return nil
		}))
		tb.clock.Advance(500 * day)
		must(tb.UpdateControls(ctx, func(*alert.Controls) error { return nil }))

		controls := must(tb.Controls(ctx))
		assert.True(t, controls.Paused())
		assert.Equal(t, []alert.Silence{{ID: "long", Until: epoch.Add(999 * day)}}, controls.Silences)
	})
}

func TestFailuresCountOnceForEachInvocationAndVictimsOnceForEachJob(t *testing.T) {
	onEachBackend(t, func(t *testing.T, tb table) {
		ctx, minute := t.Context(), func(n int) time.Time { return epoch.Add(time.Duration(n) * time.Minute) }
		for n, request := range []string{"early", "a", "b", "b", "", "", "late"} {
			require.NoError(t, tb.NoteLoggedFailure(ctx, "resize", alert.Sighting{RequestID: request, At: minute(n)}))
		}
		assert.Equal(t, []time.Time{minute(1), minute(3), minute(4), minute(5)}, must(tb.LoggedFailures(ctx, "resize", minute(1), minute(5))))

		for _, job := range []string{"early", "a", "b", "b", "c"} {
			require.NoError(t, tb.Commit(ctx, tb.NoteVictim(tb.draft("channel-1", job))))
		}
		since := epoch.Add(2 * time.Second)
		victims := must(store.Collect(tb.Victims(ctx, "resize", "", since)))
		require.Len(t, victims, 4)
		assert.Equal(t, "c", victims[0].Value.JobID)
		assert.Empty(t, must(store.Collect(tb.Victims(ctx, "resize", "another cause", since))))
	})
}
