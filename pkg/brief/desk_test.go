package brief_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/internal/seed"
	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/brief"
	"github.com/rrq-factory/sentinel/pkg/host"
	"github.com/rrq-factory/sentinel/pkg/pollstate"
	"github.com/rrq-factory/sentinel/pkg/store"
)

// meteredTable counts the items read from the alerts table, and can refuse writes to one partition.
type meteredTable struct {
	*dynamodb.Client
	read   atomic.Int64
	broken string
}

func (m *meteredTable) Query(ctx context.Context, in *dynamodb.QueryInput, options ...func(*dynamodb.Options)) (*dynamodb.QueryOutput, error) {
	out, err := m.Client.Query(ctx, in, options...)
	if err == nil {
		m.read.Add(int64(len(out.Items)))
	}
	return out, err
}

func (m *meteredTable) GetItem(ctx context.Context, in *dynamodb.GetItemInput, options ...func(*dynamodb.Options)) (*dynamodb.GetItemOutput, error) {
	m.read.Add(1)
	return m.Client.GetItem(ctx, in, options...)
}

func (m *meteredTable) PutItem(ctx context.Context, in *dynamodb.PutItemInput, options ...func(*dynamodb.Options)) (*dynamodb.PutItemOutput, error) {
	if in.Item[store.PartitionKey].(*types.AttributeValueMemberS).Value == m.broken {
		return nil, errors.New("hot partition")
	}
	return m.Client.PutItem(ctx, in, options...)
}

// office is a deployment with channels ada, bob and cy on autopilot, and dee not.
type office struct {
	testing.TB
	*brief.Desk
	cloud  *localaws.Cloud
	clock  *clockwork.FakeClock
	table  *meteredTable
	store  *store.Store
	seeded *seed.Host
}

func newOffice(t testing.TB) *office {
	cfg, clock := profile(), clockwork.NewFakeClockAt(now)
	cloud := localaws.New(t, clock)
	sdk := cloud.Config()
	sdk.HTTPClient = &http.Client{Transport: cloud}
	table := &meteredTable{Client: dynamodb.NewFromConfig(sdk)}
	_, err := table.CreateTable(t.Context(), store.TableDefinition(cfg.Tables.Alerts))
	require.NoError(t, err)
	seeded, err := seed.Create(t.Context(), sdk, cfg, clock, seed.FirstShape)
	require.NoError(t, err)
	for id, mode := range map[string]string{"ada": "", "bob": "", "cy": "", "dee": seed.Manual} {
		require.NoError(t, seeded.PutChannel(t.Context(), seed.Channel{ID: id, UserID: "user-" + id, Mode: mode}))
	}
	alerts := store.New(table, cfg.Tables.Alerts, clock)
	require.NoError(t, pollstate.Save(t.Context(), alerts, seeing(cfg)))
	return &office{t, brief.NewDesk(cfg, alerts, host.New(table.Client, cfg, clock), clock), cloud, clock, table, alerts, seeded}
}

func (o *office) put(alerts ...alert.Alert) {
	for i := range alerts {
		require.NoError(o, o.store.Commit(o.Context(), o.store.Put(&alerts[i])))
	}
}

func (o *office) read(channel, date string) brief.Summary {
	summary, err := o.Brief(o.Context(), brief.Reader{ChannelID: channel}, date)
	require.NoError(o, err)
	return summary
}

func (o *office) morning() brief.Morning {
	morning, err := o.RunMorning(o.Context())
	require.NoError(o, err)
	return morning
}

func (o *office) briefedAt(a alert.Alert) time.Time {
	stored, err := o.store.Get(o.Context(), a.Ref)
	require.NoError(o, err)
	return stored.BriefedAt
}

func (o *office) itemsReadForAda() int64 {
	o.table.read.Store(0)
	o.read("ada", "")
	return o.table.read.Load()
}

func TestAskingForABriefWritesNothing(t *testing.T) {
	o := newOffice(t)
	o.put(failure{}.play(), recovered(failure{}))
	o.cloud.ResetCalls()
	assert.Equal(t, 2, o.read("ada", "").Total)
	for _, call := range o.cloud.Calls() {
		assert.Contains(t, []string{"GetItem", "Query", "DescribeTable"}, call.Operation)
	}
}

func TestATableThatCannotBeReadGivesNoBriefAtAll(t *testing.T) {
	for _, operation := range []string{"Query", "GetItem"} {
		o := newOffice(t)
		o.cloud.Inject(localaws.Fault{Operation: operation, Resource: "sentinel-alerts", Code: "AccessDeniedException"})
		_, err := o.Brief(t.Context(), brief.Reader{ChannelID: "ada"}, "")
		assert.ErrorContains(t, err, "AccessDenied", operation)
	}
}

func TestABriefIsFoundOnlyByItsOwnIds(t *testing.T) {
	o := newOffice(t)
	for reader, want := range map[brief.Reader]string{
		{UserID: "user-bob"}: "bob", {ChannelID: "ada", UserID: "user-ada"}: "ada", {ChannelID: "dee"}: "dee", {ChannelID: "operator"}: "operator",
		{}: "", {ChannelID: "nobody"}: "", {ChannelID: "#poll"}: "", {ChannelID: "ada", UserID: "user-bob"}: "", {ChannelID: "operator", UserID: "user-bob"}: "",
	} {
		summary, err := o.Brief(t.Context(), reader, "")
		assert.Equal(t, want, summary.ChannelID, reader)
		assert.Equal(t, want == "", errors.Is(err, brief.ErrNoChannel), reader)
	}
}

func TestOldAlertsAreFoundWhateverTheAgeOfTheLastMorningRun(t *testing.T) {
	for _, since := range []time.Duration{0, day, 49 * time.Hour, 51 * time.Hour, 9 * day} {
		o := newOffice(t)
		var open []string
		for _, ago := range []time.Duration{time.Hour, 5 * day, 5*day + 2*time.Hour, 7 * day, 200 * day} {
			a := failure{ago: ago}.play()
			o.put(a)
			open = append(open, a.AlertID)
		}
		closing := failure{ago: 30 * day}.play()
		o.put(closing, failure{channel: "operator", ago: 30 * day, Observation: alert.Observation{Component: "uploader"}}.play())
		o.morning()
		o.clock.Advance(since)
		_, err := o.store.Update(t.Context(), closing.Ref, func(a *alert.Alert) error { return a.ResolveByHand("sam", "", o.clock.Now()) })
		require.NoError(t, err)

		summary := o.read("ada", "")
		assert.Equal(t, open, ids(summary.OpenAlerts), since)
		assert.Equal(t, []string{closing.AlertID}, ids(summary.RecentResolutions), since)
		assert.Equal(t, brief.Down, summary.Health["uploader"], since)
	}
}

// history is n long-resolved alerts, half of them ada's.
func history(n int) (alerts []alert.Alert) {
	for i := range n {
		alerts = append(alerts, recovered(failure{channel: []string{"ada", "bob"}[i%2], ago: 8*day + time.Duration(i)*time.Minute}))
	}
	return alerts
}

func TestReadsFollowNeitherHistoryNorOtherTenants(t *testing.T) {
	o := newOffice(t)
	o.put(failure{}.play(), failure{ago: 30 * day}.play(), recovered(failure{}))
	first := o.itemsReadForAda()
	o.put(history(100)...)
	assert.Equal(t, first, o.itemsReadForAda(), "before any morning run")

	o.morning()
	usual := o.itemsReadForAda()
	assert.LessOrEqual(t, usual, int64(6), "three alerts, the poll, the controls and the roster")
	for range 20 {
		o.put(failure{channel: "bob"}.play(), failure{channel: "bob", ago: 30 * day}.play(), recovered(failure{channel: "bob"}))
	}
	o.morning()
	assert.Equal(t, usual, o.itemsReadForAda())
}

func TestTheMorningRunStoresEachBriefAndMarksItsAlerts(t *testing.T) {
	o := newOffice(t)
	included := []alert.Alert{failure{ago: 30 * day}.play(), recovered(failure{}), failure{channel: "bob"}.play(), failure{channel: "operator"}.play()}
	left := []alert.Alert{recovered(failure{ago: 2 * day}), recovered(failure{ago: 3 * day}), failure{channel: "dee"}.play()}
	o.put(slices.Concat(included, left)...)
	live := map[string]brief.Summary{}
	for _, channel := range []string{"ada", "bob", "cy", "operator"} {
		live[channel] = o.read(channel, "")
	}
	require.Len(t, live["ada"].Risks, 1)

	assert.Equal(t, brief.Morning{Date: "2027-03-10", Channels: 4, Marked: 4}, o.morning())
	for _, a := range included {
		assert.Equal(t, now, o.briefedAt(a))
	}
	for _, a := range left {
		assert.Zero(t, o.briefedAt(a))
	}
	o.clock.Advance(3 * day)
	for channel, want := range live {
		assert.Equal(t, want, o.read(channel, "2027-03-10"), channel)
	}
	for channel, date := range map[string]string{"dee": "2027-03-10", "cy": brief.Today} {
		_, err := o.Brief(t.Context(), brief.Reader{ChannelID: channel}, date)
		assert.ErrorIs(t, err, brief.ErrNotStored)
	}
}

func TestARepeatedMorningRunMarksOnlyWhatIsNew(t *testing.T) {
	o := newOffice(t)
	first, second := failure{}.play(), failure{channel: "cy"}.play()
	o.put(first)
	o.morning()
	o.clock.Advance(time.Minute)
	o.put(second)
	assert.Equal(t, 1, o.morning().Marked)
	assert.Equal(t, now, o.briefedAt(first))
	assert.Equal(t, []string{second.AlertID}, ids(o.read("cy", brief.Today).OpenAlerts))
}

func TestOneChannelsFailureStopsNoOtherAndMarksNothingOfItsOwn(t *testing.T) {
	o := newOffice(t)
	adas, bobs := failure{}.play(), failure{channel: "bob"}.play()
	o.put(adas, bobs)
	o.table.broken = "#brief#ada"
	morning, err := o.RunMorning(t.Context())
	require.ErrorContains(t, err, "channel ada")
	assert.Equal(t, 3, morning.Channels)
	assert.Zero(t, o.briefedAt(adas))
	assert.Equal(t, now, o.briefedAt(bobs))

	o.table.broken = ""
	assert.Equal(t, 1, o.morning().Marked)
}

func TestTheOperatorsBriefIsStoredWhenTheTenantsCannotBeListed(t *testing.T) {
	o := newOffice(t)
	o.cloud.Inject(localaws.Fault{Resource: "channel-settings", Code: "AccessDeniedException"})
	_, err := o.RunMorning(t.Context())
	require.ErrorContains(t, err, "list channels")
	assert.Equal(t, now, o.read("operator", brief.Today).GeneratedAt)
}

func TestQuietTenantsCostTheMorningRunNoCalls(t *testing.T) {
	o := newOffice(t)
	calls := func() int {
		o.cloud.ResetCalls()
		o.morning()
		return len(o.cloud.Calls())
	}
	calls() // the first also learns the host table's key
	few := calls()
	for i := range 200 {
		require.NoError(t, o.seeded.PutChannel(t.Context(), seed.Channel{ID: fmt.Sprint("quiet-", i)}))
	}
	assert.Equal(t, few, calls())
	assert.Equal(t, "quiet-7", o.read("quiet-7", brief.Today).ChannelID)
}

func TestAStormIsStoredWithinOneItemAndOnlyWhatFitsIsMarked(t *testing.T) {
	o := newOffice(t)
	const storm = 60
	for range storm {
		o.put(failure{Observation: alert.Observation{Message: strings.Repeat("<", alert.MaxMessage)}}.play())
	}
	morning := o.morning()
	stored := o.read("ada", brief.Today)
	assert.Equal(t, storm, stored.Total)
	assert.Positive(t, stored.Omitted)
	assert.Equal(t, storm-stored.Omitted, morning.Marked)
	assert.Len(t, o.read("ada", "").OpenAlerts, storm)
}

var storedAlerts = flag.Int("stored", 2000, "the number of old alerts in BenchmarkBrief's table")

// The embedded table looks at every item for each query, so the items read say more than the time.
func BenchmarkBrief(b *testing.B) {
	o := newOffice(b)
	o.put(history(*storedAlerts)...)
	for range 5 {
		o.put(failure{}.play(), recovered(failure{}), failure{channel: "bob"}.play(), recovered(failure{channel: "bob"}))
	}
	for _, step := range []struct {
		name string
		run  func()
	}{{"morning", func() { o.morning() }}, {"tenant", func() { o.read("ada", "") }}, {"operator", func() { o.read("operator", "") }}} {
		b.Run(step.name, func(b *testing.B) {
			step.run()
			o.table.read.Store(0)
			o.cloud.ResetCalls()
			for b.Loop() {
				step.run()
			}
			b.ReportMetric(float64(o.table.read.Load())/float64(b.N), "items/op")
			b.ReportMetric(float64(len(o.cloud.Calls()))/float64(b.N), "calls/op")
		})
	}
}
