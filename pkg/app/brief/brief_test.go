package brief

import (
	"encoding/json"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/internal/seed"
	"github.com/rrq-factory/sentinel/pkg/brief"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/deploy"
	"github.com/rrq-factory/sentinel/pkg/store"
)

func start(t *testing.T, cfg *config.Config) *Function {
	clock := clockwork.NewFakeClockAt(time.Date(2027, time.March, 10, 8, 45, 0, 0, time.UTC))
	cloud := localaws.New(t, clock)
	function, err := New(deploy.Runtime{Config: cfg, Env: deploy.Env{deploy.AlertsTable: "alerts"}, SDK: cloud.Config(), Clock: clock, Out: io.Discard})
	require.NoError(t, err)
	require.Empty(t, cloud.Calls(), "starting makes no call")

	_, err = dynamodb.NewFromConfig(cloud.Config()).CreateTable(t.Context(), store.TableDefinition("alerts"))
	require.NoError(t, err)
	seeded, err := seed.Create(t.Context(), cloud.Config(), cfg, clock, seed.FirstShape)
	require.NoError(t, err)
	if cfg.Host.Channels != nil {
		require.NoError(t, seeded.PutChannel(t.Context(), seed.Channel{ID: "demo-channel", UserID: "demo-user"}))
	}
	return function
}

func invoke(t *testing.T, function *Function, payload string) map[string]any {
	reply, err := function.Invoke(t.Context(), []byte(payload))
	require.NoError(t, err, payload)
	var fields map[string]any
	require.NoError(t, json.Unmarshal(reply, &fields))
	return fields
}

func sample(t *testing.T, name string) string {
	payload, err := os.ReadFile("../../../events/brief-" + name + ".json")
	require.NoError(t, err)
	return string(payload)
}

func TestTheSampleEventsGiveTheFieldsThatTheHostReads(t *testing.T) {
	function := start(t, config.RRQ())
	live := invoke(t, function, sample(t, "channel"))
	for _, count := range []string{"totalAlertsLast24h", "resolvedByRetry", "escalatedToUser", "snsSentCount"} {
		assert.Equal(t, 0.0, live[count], count)
	}
	assert.Equal(t, []any{}, live["openAlerts"])
	assert.Equal(t, []any{}, live["recentResolutions"])
	assert.Subset(t, live["componentHealthSummary"], map[string]any{"av-sync": "DEGRADED"}, "nothing has polled yet")
	for name, value := range live {
		assert.NotNil(t, value, name)
	}

	assert.Equal(t, map[string]any{"date": "2027-03-10", "channels": 2.0, "marked": 0.0}, invoke(t, function, sample(t, "scheduled")))
	assert.Equal(t, live, invoke(t, function, sample(t, "stored")))
}

func TestAChannelIsNamedByEitherIdAtEitherLevel(t *testing.T) {
	function := start(t, config.RRQ())
	for _, payload := range []string{
		`{"userId":"demo-user"}`, `{"channelId":"demo-channel","data":null}`,
		`{"name":"the-line/morning.triggered","data":{"channelId":"demo-channel","userId":"demo-user"}}`,
	} {
		assert.Equal(t, "demo-channel", invoke(t, function, payload)["channelId"])
	}
}

func TestABadPayloadIsToldWhy(t *testing.T) {
	function := start(t, config.RRQ())
	for payload, want := range map[string]string{
		`{}`:                     "give a channelId or a userId",
		`[]`:                     "must be like",
		`{"channelId":7}`:        "must be like",
		`{"channelId":"nobody"}`: "no such channel",
		`{"channelId":"demo-channel","data":{"channelId":"other"}}`: "channelId and data.channelId differ",
		`{"channelId":"demo-channel","scheduled":true}`:             "takes no channelId",
		`{"channelId":"demo-channel","date":"03/04/2027"}`:          "is not a date",
		`{"channelId":"demo-channel","date":"2027-03-09"}`:          "no stored brief",
		strings.Repeat("[", maxPayload+1):                           "the limit is",
	} {
		_, err := function.Invoke(t.Context(), []byte(payload))
		assert.ErrorContains(t, err, want)
	}
}

func TestWithoutTenantsTheOnlyChannelIsTheOperators(t *testing.T) {
	cfg, err := config.Parse("sentinel.yaml", []byte("name: shop\nmode: shadow\ncomponents:\n  resize:\n    lambda: {}\n"))
	require.NoError(t, err)
	function := start(t, cfg)
	for _, payload := range []string{``, `{}`, `{"channelId":"operator"}`} {
		assert.Equal(t, "operator", invoke(t, function, payload)["channelId"])
	}
	assert.Equal(t, 1.0, invoke(t, function, `{"scheduled":true}`)["channels"])
	_, err = function.Invoke(t.Context(), []byte(`{"channelId":"other"}`))
	assert.ErrorIs(t, err, brief.ErrNoChannel)
}

func FuzzParseRequest(f *testing.F) {
	for _, payload := range []string{`{"scheduled":true}`, `{"channelId":"a","data":{"userId":"b","date":"today"}}`, `null`} {
		f.Add([]byte(payload))
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		req, err := parseRequest(payload)
		if err != nil {
			return
		}
		encoded, err := json.Marshal(req)
		require.NoError(t, err)
		again, err := parseRequest(encoded)
		require.NoError(t, err)
		assert.Equal(t, req, again)
	})
}
