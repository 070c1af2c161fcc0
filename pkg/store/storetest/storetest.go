// Package storetest owns the items that past releases wrote, which every later release must still open.
//
// The files in testdata are in DynamoDB's JSON. They are never edited: a new format gets a new directory.
package storetest

import (
	"embed"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/pkg/store"
)

//go:embed testdata
var files embed.FS

// WrittenAt is when the items were written, and so a time at which none has expired.
var WrittenAt = time.Date(2027, 3, 4, 2, 0, 0, 0, time.UTC)

// Item is an item as DynamoDB holds it.
type Item = map[string]types.AttributeValue

// Load reads an item by a name such as "v1/alert".
func Load(t *testing.T, name string) Item {
	text, err := files.ReadFile("testdata/" + name + ".json")
	require.NoError(t, err)
	item, err := attributevalue.UnmarshalMapJSON(text)
	require.NoError(t, err, name)
	return item
}

// RecordOpensWhole checks that a shelf of T reads the named item, and loses nothing of it on saving it again.
func RecordOpensWhole[T any](t *testing.T, name string) {
	ctx, clock, table, old := t.Context(), clockwork.NewFakeClockAt(WrittenAt), "alerts", Load(t, name)
	db := dynamodb.NewFromConfig(localaws.New(t, clock).Config())
	_, err := db.CreateTable(ctx, store.TableDefinition(table))
	require.NoError(t, err)
	_, err = db.PutItem(ctx, &dynamodb.PutItemInput{TableName: &table, Item: old})
	require.NoError(t, err)

	partition, key := old[store.PartitionKey].(*types.AttributeValueMemberS), old[store.SortKey].(*types.AttributeValueMemberS)
	shelf := store.NewShelf[T](store.New(db, table, clock), strings.TrimPrefix(partition.Value, "#"), store.Forever)
	record, err := shelf.Get(ctx, key.Value)
	require.NoError(t, err, name)
	require.NoError(t, shelf.Put(ctx, key.Value, record.Value))

	saved, err := db.GetItem(ctx, &dynamodb.GetItemInput{TableName: &table, Key: Item{store.PartitionKey: partition, store.SortKey: key}})
	require.NoError(t, err)
	AssertKept(t, name, old["record"], saved.Item["record"])
}

// AssertKept checks that everything in old is in saved, which may have gained attributes.
func AssertKept(t *testing.T, path string, old, saved types.AttributeValue) {
	if !assert.IsType(t, old, saved, path) {
		return
	}
	switch old := old.(type) {
	case *types.AttributeValueMemberM:
		for name, value := range old.Value {
			AssertKept(t, path+"."+name, value, saved.(*types.AttributeValueMemberM).Value[name])
		}
	case *types.AttributeValueMemberL:
		list := saved.(*types.AttributeValueMemberL).Value
		require.Len(t, list, len(old.Value), path)
		for i, value := range old.Value {
			AssertKept(t, path+"[]", value, list[i])
		}
	default:
		assert.Equal(t, old, saved, path)
	}
}
