package host_test

import (
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/internal/seed"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/host"
)

var start = time.Date(2026, 3, 14, 2, 0, 0, 0, time.UTC)

type platform struct {
	*host.Host
	t     *testing.T
	clock *clockwork.FakeClock
	cloud *localaws.Cloud
	cfg   *config.Config
	db    *dynamodb.Client
	seed  *seed.Host
}

func newPlatform(t *testing.T, shape seed.Shape, changes ...func(*config.Host)) *platform {
	p := &platform{t: t, clock: clockwork.NewFakeClockAt(start), cfg: config.RRQ()}
	for _, change := range changes {
		change(&p.cfg.Host)
	}
	p.cloud = localaws.New(t, p.clock)
	p.db = dynamodb.NewFromConfig(p.cloud.Config())
	var err error
	p.seed, err = seed.Create(t.Context(), p.cloud.Config(), p.cfg, p.clock, shape)
	require.NoError(t, err)
	p.Host = host.New(p.db, p.cfg, p.clock)
	return p
}

func inBothShapes(t *testing.T, test func(*testing.T, *platform), changes ...func(*config.Host)) {
	t.Run("first shape", func(t *testing.T) { test(t, newPlatform(t, seed.FirstShape, changes...)) })
	t.Run("last shape", func(t *testing.T) { test(t, newPlatform(t, seed.LastShape, changes...)) })
}

func (p *platform) putJob(job seed.Job) { require.NoError(p.t, p.seed.PutJob(p.t.Context(), job)) }

func (p *platform) putChannel(id, user, mode string) {
	require.NoError(p.t, p.seed.PutChannel(p.t.Context(), seed.Channel{ID: id, UserID: user, Mode: mode}))
}

func (p *platform) putRow(table string, row seed.Row) {
	item, err := attributevalue.MarshalMap(row)
	require.NoError(p.t, err)
	_, err = p.db.PutItem(p.t.Context(), &dynamodb.PutItemInput{TableName: &table, Item: item})
	require.NoError(p.t, err)
}

func (p *platform) job(id string) host.Job {
	job, found, err := p.Job(p.t.Context(), id)
	require.NoError(p.t, err)
	require.True(p.t, found)
	return job
}

func (p *platform) row(id string) seed.Row {
	row, err := p.seed.JobRow(p.t.Context(), id)
	require.NoError(p.t, err)
	return row
}

func (p *platform) calls(operation string) int {
	return len(p.cloud.CallsTo(localaws.DynamoDB, operation))
}

func TestPhoneIsReadAfresh(t *testing.T) {
	p := newPlatform(t, seed.FirstShape)
	phone := func() string {
		number, err := p.Phone(t.Context(), "u1")
		require.NoError(t, err)
		return number
	}
	assert.Empty(t, phone())
	for _, number := range []string{"+12025550100", "+12025550101", ""} {
		require.NoError(t, p.seed.PutUser(t.Context(), "u1", number))
		assert.Equal(t, number, phone())
	}
	assert.Zero(t, p.calls("DescribeTable"), "one shape needs no describing")
}

func TestWithoutTablesEverythingIsTheOperatorsAndNoCallIsMade(t *testing.T) {
	p := newPlatform(t, seed.FirstShape, func(h *config.Host) { *h = config.Host{} })
	p.cloud.ResetCalls()

	_, found, err := p.Job(t.Context(), "job_1")
	require.NoError(t, err)
	assert.False(t, found)
	owner, err := p.Owner(t.Context(), host.Job{ID: "job_1", UserID: "u1"})
	require.NoError(t, err)
	assert.Equal(t, host.Channel{ID: "operator", Autopilot: true}, owner)
	on, err := p.AnyAutopilot(t.Context())
	require.NoError(t, err)
	assert.True(t, on)
	phone, err := p.Phone(t.Context(), "u1")
	require.NoError(t, err)
	assert.Empty(t, phone)
	assert.ErrorIs(t, p.Notify(t.Context(), host.Notice{UserID: "u1", ID: "a"}), host.ErrNoInbox)
	assert.Empty(t, p.cloud.Calls())
}

func TestNoticesListNewestFirstAboveTheHostsOwnAndARepeatChangesNothing(t *testing.T) {
	p := newPlatform(t, seed.FirstShape)
	p.putRow("notifications", seed.Row{"userId": "u1", "notificationId": "f47ac10b-58cc-4372-a567-0e02b2c3d479", "title": "the host's"})
	older := host.Notice{UserID: "u1", ID: "01KKN0A", Title: "older", Body: "av-sync failed", Tier: host.TierHigh, JobID: "job_1", At: start}
	require.NoError(t, p.Notify(t.Context(), older))
	require.NoError(t, p.Notify(t.Context(), host.Notice{UserID: "u1", ID: "01KKN0B", Title: "newer"}))

	inbox, err := p.seed.Inbox(t.Context(), "u1")
	require.NoError(t, err)
	require.Len(t, inbox, 3)
	assert.Equal(t, "newer", inbox[0].Title)
	assert.Equal(t, seed.Message{
		ID: "sentinel-01KKN0A", Type: "alert", Tier: "high", Title: "older", Body: "av-sync failed", JobID: "job_1", CreatedAt: "2026-03-14T02:00:00.000Z",
	}, inbox[1])

	p.putRow("notifications", seed.Row{"userId": "u1", "notificationId": inbox[1].ID, "read": true})
	require.NoError(t, p.Notify(t.Context(), older))
	inbox, err = p.seed.Inbox(t.Context(), "u1")
	require.NoError(t, err)
	require.Len(t, inbox, 3)
	assert.True(t, inbox[1].Read)
}
