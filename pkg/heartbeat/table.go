// Package heartbeat owns the table in which EC2 instances show that they are
// alive, and the agent that writes to it on behalf of a command.
package heartbeat

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/expression"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/rrq-factory/sentinel/pkg/awserr"
)

const (
	// KeyAttribute is the table's partition key, a string.
	KeyAttribute = "instanceId"
	// ExpiryAttribute is the table's time to live.
	ExpiryAttribute = "ttl"

	// Interval is the time between two beats.
	Interval = time.Minute
	// Lifetime is how long a row outlives its last beat, unless it is kept.
	Lifetime = time.Hour
)

// Beat is an instance's row. A loop that writes only the first five fields is enough.
type Beat struct {
	InstanceID string `dynamodbav:"instanceId"`
	JobID      string `dynamodbav:"jobId,omitempty"`
	Component  string `dynamodbav:"component,omitempty"`
	// LastSeen is zero in a row that [Table.All] could not read.
	LastSeen  time.Time `dynamodbav:"lastSeen"`
	ExpiresAt time.Time `dynamodbav:"ttl,unixtime,omitempty"`

	// StartedAt is when the agent started its command.
	StartedAt time.Time `dynamodbav:"startedAt,omitempty"`
	// ProgressAt is when the command last showed that it was working.
	ProgressAt time.Time `dynamodbav:"progressAt,omitempty"`
	// ExitCode is the sign-off: it is set once the command has ended.
	ExitCode *int `dynamodbav:"exitCode,omitempty"`
	// Interrupted says that the command was asked to stop before it ended.
	Interrupted bool `dynamodbav:"interrupted,omitempty"`

	// EndReason and EndedAt are what EC2 said of the instance's end, noted
	// here by the poller because EC2 forgets an instance within about an hour.
	EndReason string    `dynamodbav:"endReason,omitempty"`
	EndedAt   time.Time `dynamodbav:"endedAt,omitempty"`
}

// FromAgent reports whether the writer is one that reports progress and signs off.
func (b Beat) FromAgent() bool { return !b.StartedAt.IsZero() }

// SignedOff reports whether the command has ended, well or badly.
func (b Beat) SignedOff() bool { return b.ExitCode != nil }

// Succeeded reports whether the command ended with exit code 0.
func (b Beat) Succeeded() bool { return b.SignedOff() && *b.ExitCode == 0 }

// API is the part of DynamoDB that the table needs.
type API interface {
	dynamodb.ScanAPIClient
	GetItem(context.Context, *dynamodb.GetItemInput, ...func(*dynamodb.Options)) (*dynamodb.GetItemOutput, error)
	PutItem(context.Context, *dynamodb.PutItemInput, ...func(*dynamodb.Options)) (*dynamodb.PutItemOutput, error)
	UpdateItem(context.Context, *dynamodb.UpdateItemInput, ...func(*dynamodb.Options)) (*dynamodb.UpdateItemOutput, error)
}

// Table reads and writes heartbeats. Rows past their expiry are read like any
// other: an old heartbeat is exactly what a hang looks like.
type Table struct {
	api  API
	name string
}

// NewTable makes no call.
func NewTable(api API, name string) *Table { return &Table{api: api, name: name} }

// TableDefinition creates the table where no stack does.
func TableDefinition(name string) *dynamodb.CreateTableInput {
	return &dynamodb.CreateTableInput{
		TableName:            &name,
		BillingMode:          types.BillingModePayPerRequest,
		KeySchema:            []types.KeySchemaElement{{AttributeName: aws.String(KeyAttribute), KeyType: types.KeyTypeHash}},
		AttributeDefinitions: []types.AttributeDefinition{{AttributeName: aws.String(KeyAttribute), AttributeType: types.ScalarAttributeTypeS}},
	}
}

// Get returns an instance's latest beat, if it has sent one.
func (t *Table) Get(ctx context.Context, instanceID string) (Beat, bool, error) {
	reply, err := t.api.GetItem(ctx, &dynamodb.GetItemInput{TableName: &t.name, Key: key(instanceID), ConsistentRead: aws.Bool(true)})
	if err != nil {
		return Beat{}, false, fmt.Errorf("read the heartbeat of %s from %s: %w", instanceID, t.name, err)
	}
	if len(reply.Item) == 0 {
		return Beat{}, false, nil
	}
	beat := decode(reply.Item)
	if err := beat.Validate(); err != nil {
		return Beat{}, false, err
	}
	return beat, true, nil
}

// All returns every row by instance id. One bad row must not hide the others,
// so it is returned with its id alone and fails [Beat.Validate].
func (t *Table) All(ctx context.Context) (map[string]Beat, error) {
	beats := map[string]Beat{}
	pages := dynamodb.NewScanPaginator(t.api, &dynamodb.ScanInput{TableName: &t.name, ConsistentRead: aws.Bool(true)})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("read the heartbeats in %s: %w", t.name, err)
		}
		for _, item := range page.Items {
			beat := decode(item)
			beats[beat.InstanceID] = beat
		}
	}
	return beats, nil
}

// Validate reports a row that says nothing of when its instance was alive.
func (b Beat) Validate() error {
	if b.LastSeen.IsZero() {
		return errors.New("the heartbeat of " + b.InstanceID + " cannot be read; lastSeen must be a time such as 2027-01-02T03:04:05Z, and ttl a number")
	}
	return nil
}

func decode(item map[string]types.AttributeValue) Beat {
	var beat Beat
	if attributevalue.UnmarshalMap(item, &beat) != nil {
		beat = Beat{}
		_ = attributevalue.Unmarshal(item[KeyAttribute], &beat.InstanceID) // The key is always a string.
	}
	return beat
}

// Put writes a beat. One that was delayed on its way never undoes the sign-off of the same run.
func (t *Table) Put(ctx context.Context, beat Beat) error {
	beat.ExpiresAt = beat.LastSeen.Add(Lifetime)
	item, err := attributevalue.MarshalMapWithOptions(beat, func(o *attributevalue.EncoderOptions) { o.OmitEmptyTime = true })
	if err != nil {
		return fmt.Errorf("encode a heartbeat: %w", err)
	}
	put := &dynamodb.PutItemInput{TableName: &t.name, Item: item}
	if beat.FromAgent() {
		put.ConditionExpression = aws.String("attribute_not_exists(exitCode) OR startedAt <> :run")
		put.ExpressionAttributeValues = map[string]types.AttributeValue{":run": item["startedAt"]}
	}
	if _, err := t.api.PutItem(ctx, put); err != nil && !awserr.ConditionFailed(err) {
		return fmt.Errorf("write a heartbeat to %s: %w", t.name, err)
	}
	return nil
}

// Keep puts off a row's expiry, so that an instance which fell silent is not
// later taken for one that never spoke.
func (t *Table) Keep(ctx context.Context, instanceID string, until time.Time) error {
	return t.amend(ctx, instanceID, expression.Set(expression.Name(ExpiryAttribute), expression.Value(until.Unix())))
}

// NoteEnd records why and when EC2 says that an instance ended. The time may be zero.
func (t *Table) NoteEnd(ctx context.Context, instanceID, reason string, at time.Time) error {
	update := expression.Set(expression.Name("endReason"), expression.Value(reason))
	if !at.IsZero() {
		update = update.Set(expression.Name("endedAt"), expression.Value(at))
	}
	return t.amend(ctx, instanceID, update)
}

// amend changes a row if it is still there.
func (t *Table) amend(ctx context.Context, instanceID string, update expression.UpdateBuilder) error {
	expr, err := expression.NewBuilder().WithUpdate(update).WithCondition(expression.Name(KeyAttribute).AttributeExists()).Build()
	if err == nil {
		_, err = t.api.UpdateItem(ctx, &dynamodb.UpdateItemInput{
			TableName: &t.name, Key: key(instanceID),
			UpdateExpression: expr.Update(), ConditionExpression: expr.Condition(),
			ExpressionAttributeNames: expr.Names(), ExpressionAttributeValues: expr.Values(),
		})
	}
	if err != nil && !awserr.ConditionFailed(err) {
		return fmt.Errorf("amend the heartbeat of %s in %s: %w", instanceID, t.name, err)
	}
	return nil
}

func key(instanceID string) map[string]types.AttributeValue {
	return map[string]types.AttributeValue{KeyAttribute: &types.AttributeValueMemberS{Value: instanceID}}
}
