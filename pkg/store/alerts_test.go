package store_test

import (
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/store"
)

// populate leaves no field zero, so that one added later is covered without anybody remembering to.
func populate(t *testing.T, v reflect.Value, name string) {
	switch {
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(epoch.Add(123456789 * time.Duration(len(name)))))
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			populate(t, v.Field(i), v.Type().Field(i).Name)
		}
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		populate(t, v.Index(0), name)
	case v.Kind() == reflect.String:
		v.SetString(name + ` <"é"> 動画`)
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(int64(day) + int64(len(name)))
	default:
		t.Fatalf("populate does not know field %s of type %s", name, v.Type())
	}
}

func TestEveryFieldOfAnAlertComesBack(t *testing.T) {
	onEachBackend(t, func(t *testing.T, tb table) {
		var full alert.Alert
		populate(t, reflect.ValueOf(&full).Elem(), "")
		full.Version = 0
		tb.save(t, &full)

		assert.Equal(t, full, must(tb.Get(t.Context(), full.Ref)))
		assert.Equal(t, []alert.Alert{full}, must(store.Collect(tb.OfJob(t.Context(), full.JobID))))
		assert.Equal(t, []alert.Alert{full}, must(store.Collect(tb.WithStatus(t.Context(), full.Status, time.Time{}))))
	})
}

func TestAnAlertIsStoredUnderTheNamesAndTypesThatHostsRead(t *testing.T) {
	onEachBackend(t, func(t *testing.T, tb table) {
		a := tb.draft("channel-1", "job-1")
		a.Message, a.RetryAttempts, a.Context.InstanceID = "Task timed out", 1, "i-0abc"
		item := tb.raw(t, "channel-1", tb.resolve(t, a).AlertID)

		for name, want := range (attributes{
			"alertId": text(a.AlertID), "channelId": text("channel-1"), "component": text("resize"),
			"type": text("LAMBDA_TIMEOUT"), "severity": text("HIGH"), "message": text("Task timed out"), "jobId": text("job-1"),
			"retryAttempts": number("1"), "status": text("RESOLVED"), "schemaVersion": number("1"),
			"resolved": &types.AttributeValueMemberBOOL{Value: true}, "snsSent": &types.AttributeValueMemberBOOL{Value: false},
			"createdAt": text("2027-03-04T02:00:01Z"), "resolvedAt": text("2027-03-04T02:00:01Z"),
		}) {
			assert.Equal(t, want, item[name], name)
		}
		require.IsType(t, &types.AttributeValueMemberM{}, item["context"])
		assert.Equal(t, text("i-0abc"), item["context"].(*types.AttributeValueMemberM).Value["instanceId"])

		bare := tb.raw(t, "channel-1", tb.save(t, tb.draft("channel-1", "")).AlertID)
		assert.NotContains(t, bare, "jobId")
		assert.NotContains(t, bare, "resolvedAt")
	})
}

func TestOnlyAResolvedAlertExpiresNinetyDaysAfterItsResolution(t *testing.T) {
	onEachBackend(t, func(t *testing.T, tb table) {
		ctx, a := t.Context(), tb.draft("channel-1", "job-1")
		require.NoError(t, tb.Commit(ctx, tb.Put(a), tb.Address(a)))
		assert.NotContains(t, tb.raw(t, a.ChannelID, a.AlertID), store.TTL)

		tb.clock.Advance(400 * day)
		assert.Equal(t, *a, must(tb.Find(ctx, a.AlertID)), "an open alert outlives even its address")
		tb.resolve(t, a)
		assert.Equal(t, number(strconv.FormatInt(tb.clock.Now().Add(90*day).Unix(), 10)), tb.raw(t, a.ChannelID, a.AlertID)[store.TTL])

		listings := func() []string {
			return slices.Concat(
				ids(store.Collect(tb.InChannel(ctx, a.ChannelID, time.Time{}))), ids(store.Collect(tb.OfJob(ctx, a.JobID))),
				ids(store.Collect(tb.WithStatus(ctx, alert.Resolved, time.Time{}))))
		}
		tb.clock.Advance(90*day - time.Second)
		assert.Len(t, listings(), 3)

		tb.clock.Advance(time.Second)
		tb.raw(t, a.ChannelID, a.AlertID) // DynamoDB has yet to delete it
		assert.Empty(t, listings())
		_, err := tb.Get(ctx, a.Ref)
		assert.ErrorIs(t, err, store.ErrNotFound)
	})
}

func TestReservedItemsStayOutOfTheIndexesAndOfEveryChannel(t *testing.T) {
	onEachBackend(t, func(t *testing.T, tb table) {
		ctx, a := t.Context(), tb.draft("channel-1", "job-1")
		claim := store.Record[alert.Ref]{Key: "job/job-1/step-1", Value: a.Ref}
		require.NoError(t, tb.Commit(ctx, tb.Put(a), tb.Address(a), tb.NoteVictim(a), tb.Claims().Swap(&claim)))
		// The hardest case: a record with every indexed name in it, on a shelf named like the channel.
		require.NoError(t, store.NewShelf[alert.Alert](tb.Store, a.ChannelID, day).Put(ctx, a.AlertID, *a))
		require.NoError(t, tb.Count(ctx, epoch, store.Tally{store.Accepted: 1, store.StatusKey: 1, store.JobKey: 1}))
		require.True(t, must(tb.Take(ctx, store.DailyRelaunches(1), "holder")))

		assert.Len(t, must(tb.db.Scan(ctx, &dynamodb.ScanInput{TableName: &tb.name})).Items, 7)
		for _, index := range []string{store.JobIndex, store.StatusIndex} {
			assert.Len(t, must(tb.db.Scan(ctx, &dynamodb.ScanInput{TableName: &tb.name, IndexName: aws.String(index)})).Items, 1, index)
		}
		assert.Equal(t, []string{a.AlertID}, ids(store.Collect(tb.InChannel(ctx, a.ChannelID, time.Time{}))))

		assert.Empty(t, ids(store.Collect(tb.InChannel(ctx, "#address", time.Time{}))))
		_, err := tb.Get(ctx, alert.Ref{ChannelID: "#address", AlertID: a.AlertID})
		assert.ErrorIs(t, err, store.ErrNotFound)
		assert.ErrorContains(t, tb.Commit(ctx, tb.Put(tb.draft("#operator", ""))), "may not start with")
	})
}

func TestListingsSelectByChannelJobStatusAndTime(t *testing.T) {
	onEachBackend(t, func(t *testing.T, tb table) {
		ctx := t.Context()
		early, retrying := tb.save(t, tb.draft("channel-1", "job-1")), tb.draft("channel-2", "job-2")
		escalated, open := tb.draft("channel-1", "job-1"), tb.save(t, tb.draft("channel-1", ""))
		retrying.Status, escalated.Status = alert.Retrying, alert.Escalated
		require.NoError(t, tb.Commit(ctx, tb.Put(retrying), tb.Put(escalated)))
		tb.clock.Advance(time.Hour)
		tb.resolve(t, early)

		assert.Equal(t, []string{retrying.AlertID, escalated.AlertID, open.AlertID}, ids(tb.Open(ctx)))
		assert.Equal(t, []string{escalated.AlertID, early.AlertID}, ids(store.Collect(tb.OfJob(ctx, "job-1"))))
		assert.Equal(t, []string{open.AlertID, escalated.AlertID}, ids(store.Collect(tb.InChannel(ctx, "channel-1", escalated.CreatedAt))))
		assert.Len(t, ids(store.Collect(tb.InChannel(ctx, "channel-1", epoch.AddDate(-100, 0, 0)))), 3, "a time before 1970")
		assert.Equal(t, []string{early.AlertID}, ids(store.Collect(tb.WithStatus(ctx, alert.Resolved, early.ResolvedAt))), "by resolution, not creation")
		assert.Empty(t, ids(store.Collect(tb.WithStatus(ctx, alert.Resolved, early.ResolvedAt.Add(time.Second)))))
	})
}

func TestANameThatNoKeyCanHoldFindsNothing(t *testing.T) {
	onEachBackend(t, func(t *testing.T, tb table) {
		ctx := t.Context()
		for _, name := range []string{"", strings.Repeat("x", 3000)} {
			_, err := tb.Find(ctx, name)
			assert.ErrorIs(t, err, store.ErrNotFound)
			_, err = tb.Get(ctx, alert.Ref{ChannelID: name, AlertID: name})
			assert.ErrorIs(t, err, store.ErrNotFound)
			assert.Empty(t, ids(store.Collect(tb.OfJob(ctx, name))))
			assert.Empty(t, ids(store.Collect(tb.InChannel(ctx, name, time.Time{}))))
		}
	})
}

func TestListingsCrossPagesAndStopWithTheirReader(t *testing.T) {
	onEachBackend(t, func(t *testing.T, tb table) {
		ctx := t.Context()
		var newestFirst []string
		for range 130 {
			newestFirst = slices.Insert(newestFirst, 0, tb.save(t, tb.draft("channel-1", "job-1")).AlertID)
		}
		before := tb.wire.calls.Load()
		assert.Equal(t, newestFirst, ids(store.Collect(tb.InChannel(ctx, "channel-1", time.Time{}))))
		assert.Greater(t, tb.wire.calls.Load()-before, int64(2), "pages read")
		assert.Equal(t, newestFirst, ids(store.Collect(tb.OfJob(ctx, "job-1"))))
		assert.Equal(t, newestFirst, ids(store.Collect(tb.WithStatus(ctx, alert.Open, time.Time{}))))

		before = tb.wire.calls.Load()
		for newest, err := range tb.InChannel(ctx, "channel-1", time.Time{}) {
			assert.Equal(t, newestFirst[0], must(newest, err).AlertID)
			break
		}
		assert.Equal(t, before+1, tb.wire.calls.Load())
	})
}

func TestAnItemFromANewerReleaseIsRefusedAndLeftAsItIs(t *testing.T) {
	onEachBackend(t, func(t *testing.T, tb table) {
		ctx, a := t.Context(), tb.save(t, tb.draft("channel-1", ""))
		must(tb.UpdateControls(ctx, func(*alert.Controls) error { return nil }))
		newer, controls := tb.raw(t, a.ChannelID, a.AlertID), tb.raw(t, "#operator", "controls")
		for _, item := range []attributes{newer, controls} {
			item["schemaVersion"], item["novelty"] = number(strconv.Itoa(store.SchemaVersion+1)), text("kept")
			tb.putRaw(t, item)
		}

		_, err := tb.Update(ctx, a.Ref, func(*alert.Alert) error { return nil })
		assert.ErrorContains(t, err, "upgrade SENTINEL")
		assert.ErrorContains(t, err, a.AlertID)
		_, err = tb.Open(ctx)
		assert.ErrorContains(t, err, "upgrade SENTINEL")
		_, err = tb.UpdateControls(ctx, func(*alert.Controls) error { return nil })
		assert.ErrorContains(t, err, "upgrade SENTINEL")
		assert.Equal(t, newer, tb.raw(t, a.ChannelID, a.AlertID))
		assert.Equal(t, controls, tb.raw(t, "#operator", "controls"))
	})
}
