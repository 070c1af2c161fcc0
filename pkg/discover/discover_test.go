package discover_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/discover"
	"github.com/rrq-factory/sentinel/pkg/heartbeat"
)

func TestADraftHoldsWhatAWSReportsAndNeverSentinelItself(t *testing.T) {
	cloud := localaws.New(t, clockwork.NewFakeClock())
	cloud.SetPageSize(2)
	for _, function := range []localaws.Function{
		{Name: "resize", Timeout: 90 * time.Second, LogGroup: "/shop/resize"},
		{Name: "never-run"},
		{Name: "one", LogGroup: "/shared"}, {Name: "two", LogGroup: "/shared"},
		{Name: "marathon", Timeout: 30 * time.Minute},
		{Name: "other-sentinel-forwarder"},
		{Name: "shop-sentinel-poller", Environment: map[string]string{"SENTINEL_ALERTS_TABLE": "its-own"}},
	} {
		cloud.AddFunction(function)
	}
	for _, group := range []string{"/a", "/b", "/shared", "/shop/resize"} {
		cloud.AddLogGroup(localaws.LogGroup{Name: group})
	}
	for _, table := range []string{"resize", "its-own"} {
		_, err := dynamodb.NewFromConfig(cloud.Config()).CreateTable(t.Context(), heartbeat.TableDefinition(table))
		require.NoError(t, err)
	}

	found, err := discover.Read(t.Context(), cloud.Config())
	require.NoError(t, err)
	draft, err := discover.Fresh("shop", found)
	require.NoError(t, err)

	assert.Equal(t, alert.Shadow, draft.Config.Mode)
	var names []string
	for _, component := range draft.Config.Sorted() {
		names = append(names, component.Name)
		assert.Empty(t, component.Actions)
	}
	assert.Equal(t, []string{"never-run", "resize", "table.resize"}, names)
	resize := draft.Config.Components["resize"].Lambda
	assert.Equal(t, "/shop/resize", resize.LogGroup)
	assert.Equal(t, 90*time.Second, resize.Timeout.Duration)
	require.Len(t, draft.Notes, 4)
	for i, want := range []string{`"marathon": its timeout of 30m`, `"one": "two" also`, `"two": "one" also`, `"/aws/lambda/never-run" does not exist`} {
		assert.Contains(t, draft.Notes[i], want)
	}

	_, err = discover.Fresh("shop", discover.Filter{"ON?"}.Apply(found))
	assert.ErrorContains(t, err, `"two" also writes to its log group`, "a function outside the filter still shares the group")
	_, err = discover.Fresh("shop", discover.Filter{"nothing-*"}.Apply(found))
	assert.ErrorIs(t, err, discover.ErrNothing)
}

func TestNamesThatLookLikeYAMLStayText(t *testing.T) {
	var found discover.Inventory
	for _, name := range []string{"007", "1e3", "null", "true", "no", "0x1F", "2027-01-01", "-", "---", "_"} {
		found.Functions = append(found.Functions, discover.Function{Name: name, LogGroup: "#" + name, Timeout: time.Second})
	}
	found.Tables = []string{"1.50", "...", ".inf", strings.Repeat("t", 254) + "1", strings.Repeat("t", 254) + "2"}
	draft, err := discover.Fresh("no", found)
	require.NoError(t, err)
	var got discover.Inventory
	for _, component := range draft.Config.Sorted() {
		if worker := component.Lambda; worker != nil {
			got.Functions = append(got.Functions, discover.Function{Name: worker.Function, LogGroup: worker.LogGroup, Timeout: worker.Timeout.Duration})
		} else {
			got.Tables = append(got.Tables, component.Table.Name)
		}
	}
	assert.ElementsMatch(t, found.Functions, got.Functions)
	assert.ElementsMatch(t, found.Tables, got.Tables)

	found.Functions[0].SharesWith = "x\nmode: auto"
	draft, err = discover.Fresh("shop", found)
	require.NoError(t, err)
	assert.Equal(t, alert.Shadow, draft.Config.Mode)
}

func TestTheLargestDraftLoadsAndALargerOneAsksForAFilter(t *testing.T) {
	var found discover.Inventory
	for i := range 300 {
		found.Functions = append(found.Functions, discover.Function{Name: fmt.Sprintf("%064d", i), LogGroup: fmt.Sprintf("%0512d", i), Timeout: time.Second, NoLogGroup: true})
		found.Tables = append(found.Tables, fmt.Sprintf("%0255d", i))
	}
	_, err := discover.Fresh("shop", found)
	require.NoError(t, err)
	found.Functions = append(found.Functions, discover.Function{Name: "more"})
	_, err = discover.Fresh("shop", found)
	assert.ErrorContains(t, err, "--match")
}

func TestAProfileTakesTheRealWorkersAndKeepsTheRest(t *testing.T) {
	found := discover.Inventory{Functions: []discover.Function{
		{Name: "factory-prod-CodeAgentFunction-x1", LogGroup: "/aws/lambda/generated", Timeout: 3 * time.Minute},
		{Name: "rrq-av-sync", LogGroup: "/video", Timeout: 14 * time.Minute},
		{Name: "rrq-av-sync-old", LogGroup: "/old", Timeout: time.Minute},
	}}
	draft, err := discover.FromProfile(config.RRQ(), "rrq-prod", found)
	require.NoError(t, err)

	want := config.RRQ().Components
	for component, function := range map[string]discover.Function{"code-agent": found.Functions[0], "av-sync": found.Functions[1]} {
		worker := want[component].Lambda
		worker.Function, worker.LogGroup, worker.Timeout.Duration = function.Name, function.LogGroup, function.Timeout
	}
	assert.Equal(t, want, draft.Config.Components)
	assert.Equal(t, "rrq-prod", draft.Config.Name)
	assert.Contains(t, string(draft.Text), "# a second run can publish a second copy")
	assert.Contains(t, draft.Notes, `Took "factory-prod-CodeAgentFunction-x1" to be code-agent.`)
	assert.Contains(t, draft.Notes, "Found no function for uploader: correct its name or delete the component.")

	found.Functions = append(found.Functions, discover.Function{Name: "factory-dev-CodeAgentFunction-y2"})
	_, err = discover.FromProfile(config.RRQ(), "rrq", found)
	assert.ErrorContains(t, err, "code-agent could be")
	_, err = discover.FromProfile(config.RRQ(), "rrq", discover.Filter{"*-prod-*"}.Apply(found))
	assert.NoError(t, err)
}

func TestAProfileUnderAnotherNameGetsTablesOfItsOwn(t *testing.T) {
	for name, want := range map[string]config.Tables{
		"rrq":   config.RRQ().Tables,
		"stage": {Alerts: "stage-sentinel-alerts", Heartbeats: "stage-ec2-heartbeats"},
	} {
		draft, err := discover.FromProfile(config.RRQ(), name, discover.Inventory{})
		require.NoError(t, err)
		assert.Equal(t, want, draft.Config.Tables)
	}
}
