package store_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/store"
)

const (
	motoVariable     = "SENTINEL_TEST_MOTO_URL"
	templateVariable = "SENTINEL_TEST_TEMPLATE"
	day              = 24 * time.Hour
)

var epoch = time.Date(2027, 3, 4, 2, 0, 0, 0, time.UTC)

// table is one empty alerts table, and the means to go behind the store's back.
type table struct {
	*store.Store
	name  string
	db    *dynamodb.Client
	clock *clockwork.FakeClock
	wire  *wire
}

// onEachBackend runs one clause of the contract on the embedded AWS and, where there is one, on moto.
func onEachBackend(t *testing.T, clause func(*testing.T, table)) {
	t.Run("embedded", func(t *testing.T) {
		clock := clockwork.NewFakeClockAt(epoch)
		cloud := localaws.New(t, clock)
		clause(t, newTable(t, cloud.Config(), cloud, clock, store.TableDefinition("alerts")))
	})
	url := os.Getenv(motoVariable)
	if url == "" {
		return
	}
	t.Run("moto", func(t *testing.T) {
		clock := clockwork.NewFakeClockAt(epoch)
		sdk := localaws.New(t, clock).Config()
		sdk.BaseEndpoint = &url
		definition := synthesisedTable(t).CreateTableInput
		definition.TableName = aws.String("alerts-" + rand.Text())
		tb := newTable(t, sdk, &oneAtATime{}, clock, &definition)
		t.Cleanup(func() {
			_, err := tb.db.DeleteTable(context.Background(), &dynamodb.DeleteTableInput{TableName: &tb.name})
			assert.NoError(t, err)
		})
		clause(t, tb)
	})
}

func newTable(t *testing.T, sdk aws.Config, transport http.RoundTripper, clock *clockwork.FakeClock, definition *dynamodb.CreateTableInput) table {
	tb := table{name: *definition.TableName, clock: clock, wire: &wire{next: transport}}
	sdk.HTTPClient = &http.Client{Transport: tb.wire}
	tb.db = dynamodb.NewFromConfig(sdk)
	_, err := tb.db.CreateTable(t.Context(), definition)
	require.NoError(t, err)
	tb.Store = store.New(tb.db, tb.name, clock)
	return tb
}

// oneAtATime stands in for DynamoDB's atomicity, which moto lacks. Writers still race between a read and its write.
type oneAtATime struct{ sync.Mutex }

func (o *oneAtATime) RoundTrip(r *http.Request) (*http.Response, error) {
	o.Lock()
	defer o.Unlock()
	return http.DefaultTransport.RoundTrip(r)
}

// wire counts calls, and can lose a reply after its call has taken effect.
type wire struct {
	next      http.RoundTripper
	calls     atomic.Int64
	meanwhile atomic.Pointer[func()]
}

// loseNextReply runs meanwhile between the lost reply and the SDK's second try.
func (w *wire) loseNextReply(meanwhile func()) { w.meanwhile.Store(&meanwhile) }

func (w *wire) RoundTrip(r *http.Request) (*http.Response, error) {
	w.calls.Add(1)
	reply, err := w.next.RoundTrip(r)
	meanwhile := w.meanwhile.Swap(nil)
	if err != nil || meanwhile == nil {
		return reply, err
	}
	_, _ = io.Copy(io.Discard, reply.Body)
	_ = reply.Body.Close()
	(*meanwhile)()
	return nil, syscall.ECONNRESET
}

// declaredTable relies on CloudFormation and the API giving a table's properties the same names.
type declaredTable struct {
	dynamodb.CreateTableInput
	TimeToLiveSpecification types.TimeToLiveSpecification
}

func synthesisedTable(t *testing.T) declaredTable {
	text, err := os.ReadFile(os.Getenv(templateVariable))
	require.NoError(t, err, "set %s to the template that `make synth` writes", templateVariable)
	var template struct {
		Resources map[string]struct {
			Type       string
			Properties json.RawMessage
		}
	}
	require.NoError(t, json.Unmarshal(text, &template))
	var found []declaredTable
	for id, resource := range template.Resources {
		if resource.Type != "AWS::DynamoDB::Table" {
			continue
		}
		var declared declaredTable
		require.NoError(t, json.Unmarshal(resource.Properties, &declared), id)
		if *declared.KeySchema[0].AttributeName == store.PartitionKey {
			found = append(found, declared)
		}
	}
	require.Len(t, found, 1, "tables keyed by %s", store.PartitionKey)
	return found[0]
}

func TestTheTemplateDeclaresTheTableThatTheStoreExpects(t *testing.T) {
	if os.Getenv(templateVariable) == "" {
		t.Skip(templateVariable + " is not set")
	}
	got := synthesisedTable(t)
	want := store.TableDefinition(*got.TableName)
	assert.Equal(t, want.KeySchema, got.KeySchema)
	assert.Equal(t, want.BillingMode, got.BillingMode)
	assert.ElementsMatch(t, want.AttributeDefinitions, got.AttributeDefinitions)
	assert.ElementsMatch(t, want.GlobalSecondaryIndexes, got.GlobalSecondaryIndexes)
	assert.Equal(t, types.TimeToLiveSpecification{AttributeName: aws.String(store.TTL), Enabled: aws.Bool(true)}, got.TimeToLiveSpecification)
}

type attributes = map[string]types.AttributeValue

func text(s string) types.AttributeValue   { return &types.AttributeValueMemberS{Value: s} }
func number(n string) types.AttributeValue { return &types.AttributeValueMemberN{Value: n} }

func (tb table) raw(t *testing.T, partition, sort string) attributes {
	reply, err := tb.db.GetItem(t.Context(), &dynamodb.GetItemInput{
		TableName: &tb.name, Key: attributes{store.PartitionKey: text(partition), store.SortKey: text(sort)},
	})
	require.NoError(t, err)
	require.NotEmpty(t, reply.Item)
	return reply.Item
}

func (tb table) putRaw(t *testing.T, item attributes) {
	_, err := tb.db.PutItem(t.Context(), &dynamodb.PutItemInput{TableName: &tb.name, Item: item})
	require.NoError(t, err)
}

// draft makes an unsaved alert, a second younger than the last.
func (tb table) draft(channelID, jobID string) *alert.Alert {
	tb.clock.Advance(time.Second)
	now := tb.clock.Now()
	return &alert.Alert{
		Ref: alert.Ref{ChannelID: channelID, AlertID: store.NewAlertID(now)}, JobID: jobID,
		Component: "resize", Type: alert.LambdaTimeout, Severity: alert.High, Status: alert.Open, CreatedAt: now,
	}
}

func (tb table) save(t *testing.T, a *alert.Alert) *alert.Alert {
	require.NoError(t, tb.Commit(t.Context(), tb.Put(a)))
	return a
}

func (tb table) resolve(t *testing.T, a *alert.Alert) *alert.Alert {
	require.NoError(t, a.ResolveByHand("operator", "", tb.clock.Now()))
	return tb.save(t, a)
}

// must unwraps a result, and fails the test by a panic that shows the error.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func ids(alerts []alert.Alert, err error) []string {
	var all []string
	for _, a := range must(alerts, err) {
		all = append(all, a.AlertID)
	}
	return all
}

// together runs n rivals at once, and counts those that report a win.
func together(n int, rival func(i int) bool) int {
	var wins atomic.Int64
	var rivals sync.WaitGroup
	for i := range n {
		rivals.Go(func() {
			if rival(i) {
				wins.Add(1)
			}
		})
	}
	rivals.Wait()
	return int(wins.Load())
}
