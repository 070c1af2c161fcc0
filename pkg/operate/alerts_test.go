package operate

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/smithy-go/middleware"
	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/deploy"
	"github.com/rrq-factory/sentinel/pkg/store"
)

var stored = flag.Int("stored", MaxPassedOver+200, "how many resolved alerts TestReadsFollowWhatIsShown stores")

// bench is a console on an empty table and empty queues.
type bench struct {
	*Console
	cloud     *localaws.Cloud
	itemsRead atomic.Int32
}

func newBench(t *testing.T) *bench {
	clock := clockwork.NewFakeClockAt(time.Date(2027, time.January, 12, 2, 0, 0, 0, time.UTC))
	b, cfg := &bench{cloud: localaws.New(t, clock)}, config.RRQ()
	sdk := b.cloud.Config()
	sdk.HTTPClient = &http.Client{Transport: b.cloud}
	sdk.APIOptions = append(sdk.APIOptions, func(stack *middleware.Stack) error {
		return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("count", b.countItems), middleware.After)
	})
	b.Console = New(deploy.Runtime{Config: cfg, SDK: sdk, Clock: clock}, func(err error) { t.Error(err) })
	_, err := dynamodb.NewFromConfig(sdk).CreateTable(t.Context(), store.TableDefinition(cfg.Tables.Alerts))
	require.NoError(t, err)
	for _, which := range slices.Concat(liveQueues, parkedQueues) {
		_, err := b.sqs.CreateQueue(t.Context(), &sqs.CreateQueueInput{QueueName: new(b.queueName(which))})
		require.NoError(t, err)
	}
	return b
}

func (b *bench) countItems(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (middleware.InitializeOutput, middleware.Metadata, error) {
	out, metadata, err := next.HandleInitialize(ctx, in)
	switch reply := out.Result.(type) {
	case *dynamodb.QueryOutput:
		b.itemsRead.Add(reply.Count) // the store's queries have no filter, so this is all that they read
	case *dynamodb.GetItemOutput:
		b.itemsRead.Add(1)
	}
	return out, metadata, err
}

// file stores an alert that opened some time ago and, unless openFor is zero, was resolved that much later.
func (b *bench) file(t *testing.T, n int, ago, openFor time.Duration) alert.Alert {
	at := b.now().Add(-ago)
	o := alert.Observation{Component: "av-sync", Type: alert.LambdaError, Severity: alert.Severities[n%2], JobID: fmt.Sprint("job_", n/3)}
	a := alert.New(store.NewAlertID(at), o, alert.Placement{ChannelID: fmt.Sprint("channel-", n%5)}, nil, at, b.config.Policy())
	if openFor > 0 {
		require.NoError(t, a.ResolveByHand("ada", "", at.Add(openFor)))
	}
	require.NoError(t, b.store.Commit(t.Context(), b.store.Put(&a)))
	return a
}

func TestReadsFollowWhatIsShown(t *testing.T) {
	b := newBench(t)
	for n := range 20 {
		b.file(t, n, time.Duration(n)*time.Hour, 0)
	}
	for n := range *stored {
		b.file(t, n, time.Duration(n+1)*time.Minute, time.Second)
	}
	_, err := b.Status(t.Context())
	require.NoError(t, err)
	t.Logf("%d stored; status: %d items read", *stored, b.itemsRead.Load())
	assert.LessOrEqual(t, b.itemsRead.Load(), int32(30))

	for _, each := range []struct {
		name        string
		filter      Filter
		shown, most int
	}{
		{"open", Filter{}, 20, 20},
		{"all", Filter{Statuses: alert.Statuses}, 50, 145},
		{"one channel", Filter{Statuses: alert.Statuses, ChannelID: "channel-1"}, 50, 145},
		{"one job", Filter{Statuses: alert.Statuses, JobID: "job_100"}, 3, 3},
		{"last ten minutes", Filter{Statuses: alert.Statuses, Since: b.now().Add(-10 * time.Minute)}, 11, 11},
		{"no match", Filter{Statuses: alert.Statuses, Type: alert.EC2Hang}, 0, 2600},
	} {
		b.itemsRead.Store(0)
		each.filter.Limit = 50
		list, err := b.Alerts(t.Context(), each.filter)
		require.NoError(t, err)
		t.Logf("%s: %d shown, %d items read", each.name, len(list.Alerts), b.itemsRead.Load())
		assert.Len(t, list.Alerts, each.shown, each.name)
		assert.LessOrEqual(t, int(b.itemsRead.Load()), each.most, each.name)
		assert.Equal(t, each.shown == 0, !list.SearchedTo.IsZero(), each.name)
	}
	assert.Empty(t, b.cloud.CallsTo(localaws.DynamoDB, "Scan"))
}

func TestStoppingEarlyListsWhatReadingEverythingWould(t *testing.T) {
	b, random := newBench(t), rand.New(rand.NewPCG(1, 2))
	var all []alert.Alert
	for n := range 90 {
		ago := time.Duration(1+random.IntN(40)) * time.Hour
		all = append(all, b.file(t, n, ago, ago*time.Duration(random.IntN(4))/4))
	}
	slices.SortFunc(all, func(a, b alert.Alert) int { return strings.Compare(b.AlertID, a.AlertID) })
	for range 30 {
		f := Filter{
			Statuses: alert.Statuses[3*random.IntN(2):], Limit: 1 + random.IntN(30), Since: b.now().Add(-time.Duration(random.IntN(60)) * time.Hour),
			Severity: []alert.Severity{"", alert.High}[random.IntN(2)], ChannelID: []string{"", "channel-2"}[random.IntN(2)],
		}
		want := slices.DeleteFunc(slices.Clone(all), func(a alert.Alert) bool { return !f.matches(&a) })
		got, err := b.Alerts(t.Context(), f)
		require.NoError(t, err)
		sameID := func(a, b alert.Alert) bool { return a.AlertID == b.AlertID }
		assert.True(t, slices.EqualFunc(want[:min(f.Limit, len(want))], got.Alerts, sameID), "%+v", f)
		assert.Equal(t, len(want) > f.Limit, got.More, "%+v", f)
	}
}

func TestAnIDIsReadAsPeopleCopyIt(t *testing.T) {
	const id = "alt_01KEQ6Z3V8R5T2W9X4Y7B0C1DF"
	for _, text := range []string{id, strings.ToUpper(id), " 01keq6z3v8r5t2w9x4y7b0c1df\r\n", "Alt_OlKEQ6Z3V8R5T2W9X4Y7BOCIDF"} {
		got, err := ParseAlertID(text)
		require.NoError(t, err)
		assert.Equal(t, id, got)
	}
}

func FuzzParseAlertID(f *testing.F) {
	f.Add("alt_01KEQ6Z3V8R5T2W9X4Y7B0C1DF")
	f.Add("#address")
	f.Fuzz(func(t *testing.T, text string) {
		if id, err := ParseAlertID(text); err == nil {
			require.Regexp(t, `^alt_[0-7][0-9A-Z]{25}$`, id)
		}
	})
}
