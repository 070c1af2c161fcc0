package store

import (
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

// SchemaVersion is the format of the items that this release writes.
const SchemaVersion = 1

const (
	schemaAttribute  = "schemaVersion"
	versionAttribute = "version"
	// writeAttribute lets a write that the SDK retried recognise its own first try.
	writeAttribute = "writeId"
)

type item map[string]types.AttributeValue

func key(partition, sort string) item {
	return item{PartitionKey: text(partition), SortKey: text(sort)}
}

func text(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }

func number(n int64) types.AttributeValue {
	return &types.AttributeValueMemberN{Value: strconv.FormatInt(n, 10)}
}

// number is zero for an absent attribute.
func (i item) number(name string) int64 {
	var n int64
	if value, isNumber := i[name].(*types.AttributeValueMemberN); isNumber {
		n, _ = strconv.ParseInt(value.Value, 10, 64)
	}
	return n
}

// name lets an operator find the item.
func (i item) name() string {
	var partition, sort string
	_, _ = attributevalue.Unmarshal(i[PartitionKey], &partition), attributevalue.Unmarshal(i[SortKey], &sort) // keys are strings
	return partition + "/" + sort
}

// expired is needed because DynamoDB goes on returning an item for days after its time to live.
func (i item) expired(now time.Time) bool {
	ttl := i.number(TTL)
	return ttl != 0 && ttl <= now.Unix()
}

// sortable writes a time so that the order of the text is the order of the times.
func sortable(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

// encode goes through JSON, so that one set of tags names a field in the table, on a queue and in the CLI.
func encode[T any](value T) (item, error) {
	encoded, err := json.Marshal(value)
	if err != nil {
		return nil, fmt.Errorf("encode an item: %w", err)
	}
	var tree map[string]any
	if err := json.Unmarshal(encoded, &tree); err != nil {
		return nil, fmt.Errorf("encode an item: %w", err)
	}
	attributes, err := attributevalue.MarshalMap(tree)
	if err != nil {
		return nil, fmt.Errorf("encode an item: %w", err)
	}
	attributes[schemaAttribute] = number(SchemaVersion)
	return attributes, nil
}

func decode[T any](stored item) (T, error) {
	var value T
	if schema := stored.number(schemaAttribute); schema > SchemaVersion {
		// Saving it again would drop whatever this release does not know.
		return value, fmt.Errorf("item %s has schema version %d, newer than this release's %d; upgrade SENTINEL", stored.name(), schema, SchemaVersion)
	}
	var tree map[string]any
	err := attributevalue.UnmarshalMap(stored, &tree)
	if err == nil {
		encoded, _ := json.Marshal(tree) // attribute values hold nothing that JSON cannot
		err = json.Unmarshal(encoded, &value)
	}
	if err != nil {
		return value, fmt.Errorf("decode item %s: %w", stored.name(), err)
	}
	return value, nil
}
