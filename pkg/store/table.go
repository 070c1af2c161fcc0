// Package store owns the alerts table, which is the truth about every alert.
//
// Alerts are keyed by channel and id. Everything else that SENTINEL must
// remember lives under partition keys that start with '#' and has none of the
// indexed attributes, so a query by channel or through an index returns alerts only.
package store

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/jonboulle/clockwork"
)

// The table's key attributes and indexes, which the stack declares too.
const (
	PartitionKey = "channelId"
	SortKey      = "alertId"
	TTL          = "ttl"

	// JobIndex is keyed by JobKey and SortKey, and is sparse.
	JobIndex = "jobId-index"
	JobKey   = "jobId"

	// StatusIndex is keyed by StatusKey and StatusSortKey: the time of
	// resolution, or else of creation, followed by the alert's id.
	StatusIndex   = "status-index"
	StatusKey     = "status"
	StatusSortKey = "statusSince"
)

// API is the part of DynamoDB that the store uses.
type API interface {
	dynamodb.QueryAPIClient
	GetItem(context.Context, *dynamodb.GetItemInput, ...func(*dynamodb.Options)) (*dynamodb.GetItemOutput, error)
	PutItem(context.Context, *dynamodb.PutItemInput, ...func(*dynamodb.Options)) (*dynamodb.PutItemOutput, error)
	UpdateItem(context.Context, *dynamodb.UpdateItemInput, ...func(*dynamodb.Options)) (*dynamodb.UpdateItemOutput, error)
	TransactWriteItems(context.Context, *dynamodb.TransactWriteItemsInput, ...func(*dynamodb.Options)) (*dynamodb.TransactWriteItemsOutput, error)
}

// Store reads and writes one alerts table.
type Store struct {
	api   API
	table string
	clock clockwork.Clock
}

// New makes no call.
func New(api API, table string, clock clockwork.Clock) *Store {
	return &Store{api: api, table: table, clock: clock}
}

// TableDefinition describes the table for creating it outside CloudFormation.
func TableDefinition(name string) *dynamodb.CreateTableInput {
	keys := func(partition, sort string) []types.KeySchemaElement {
		return []types.KeySchemaElement{{AttributeName: &partition, KeyType: types.KeyTypeHash}, {AttributeName: &sort, KeyType: types.KeyTypeRange}}
	}
	everything := &types.Projection{ProjectionType: types.ProjectionTypeAll}
	definition := &dynamodb.CreateTableInput{
		TableName: &name, BillingMode: types.BillingModePayPerRequest, KeySchema: keys(PartitionKey, SortKey),
		GlobalSecondaryIndexes: []types.GlobalSecondaryIndex{
			{IndexName: aws.String(JobIndex), KeySchema: keys(JobKey, SortKey), Projection: everything},
			{IndexName: aws.String(StatusIndex), KeySchema: keys(StatusKey, StatusSortKey), Projection: everything},
		},
	}
	for _, attribute := range []string{PartitionKey, SortKey, JobKey, StatusKey, StatusSortKey} {
		definition.AttributeDefinitions = append(definition.AttributeDefinitions,
			types.AttributeDefinition{AttributeName: &attribute, AttributeType: types.ScalarAttributeTypeS})
	}
	return definition
}

// fitsKey reports whether DynamoDB takes a name as a key. No item goes by any other, and asking for one is an error.
func fitsKey(name string) bool { return name != "" && len(name) <= 1024 }

func (s *Store) get(ctx context.Context, partition, sort string) (item, error) {
	if !fitsKey(partition) || !fitsKey(sort) {
		return nil, nil
	}
	reply, err := s.api.GetItem(ctx, &dynamodb.GetItemInput{TableName: &s.table, Key: key(partition, sort), ConsistentRead: aws.Bool(true)})
	if err != nil {
		return nil, fmt.Errorf("read table %s: %w", s.table, err)
	}
	return reply.Item, nil
}
