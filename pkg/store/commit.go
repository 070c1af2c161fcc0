package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/cenkalti/backoff/v5"

	"github.com/rrq-factory/sentinel/pkg/awserr"
)

// ErrConflict means that someone else wrote first, and nothing was changed. Rarely, it means that the
// write landed, its reply was lost, and someone wrote over it before the SDK tried again: so read before repeating it.
var ErrConflict = errors.New("the item changed since it was read")

// Change is a write that happens only over the version that was read.
type Change struct {
	item item
	// version is the one read; zero if there was no item.
	version int
	remove  bool
	err     error
	// done brings the caller's copy up to date.
	done func()
}

// Commit makes all the changes or none.
func (s *Store) Commit(ctx context.Context, changes ...Change) error {
	if len(changes) == 0 {
		return nil
	}
	writes := make([]types.TransactWriteItem, len(changes))
	for i, change := range changes {
		if change.err != nil {
			return change.err
		}
		writes[i] = change.write(s.table)
	}
	var err error
	if put := writes[0].Put; len(writes) == 1 && put != nil {
		// A transaction costs twice as much.
		_, err = s.api.PutItem(ctx, &dynamodb.PutItemInput{
			TableName: put.TableName, Item: put.Item, ConditionExpression: put.ConditionExpression,
			ExpressionAttributeNames: put.ExpressionAttributeNames, ExpressionAttributeValues: put.ExpressionAttributeValues,
		})
	} else {
		_, err = s.api.TransactWriteItems(ctx, &dynamodb.TransactWriteItemsInput{TransactItems: writes})
	}
	if lostRace(err) {
		return ErrConflict
	} else if err != nil {
		return fmt.Errorf("write table %s: %w", s.table, err)
	}
	for _, change := range changes {
		if change.done != nil {
			change.done()
		}
	}
	return nil
}

func (c Change) write(table string) types.TransactWriteItem {
	id := text(rand.Text())
	names := map[string]string{"#version": versionAttribute, "#write": writeAttribute}
	values := item{":write": id}
	condition := "attribute_not_exists(#version) OR #write = :write"
	if c.version > 0 {
		condition, values[":version"] = "#version = :version OR #write = :write", number(int64(c.version))
	}
	if c.remove {
		return types.TransactWriteItem{Delete: &types.Delete{
			TableName: &table, Key: c.item, ConditionExpression: &condition, ExpressionAttributeNames: names, ExpressionAttributeValues: values,
		}}
	}
	c.item[versionAttribute], c.item[writeAttribute] = number(int64(c.version+1)), id
	return types.TransactWriteItem{Put: &types.Put{
		TableName: &table, Item: c.item, ConditionExpression: &condition, ExpressionAttributeNames: names, ExpressionAttributeValues: values,
	}}
}

func lostRace(err error) bool {
	if cancelled, ok := errors.AsType[*types.TransactionCanceledException](err); ok {
		return slices.ContainsFunc(cancelled.CancellationReasons, func(reason types.CancellationReason) bool {
			code := aws.ToString(reason.Code)
			return code == "ConditionalCheckFailed" || code == "TransactionConflict"
		})
	}
	_, collided := errors.AsType[*types.TransactionConflictException](err)
	return collided || awserr.ConditionFailed(err)
}

// Retry repeats a read and write for as long as it loses races, within reason.
func Retry(ctx context.Context, readAndWrite func() error) error {
	pauses := &backoff.ExponentialBackOff{InitialInterval: time.Millisecond, RandomizationFactor: 1, Multiplier: 1.5, MaxInterval: 100 * time.Millisecond}
	var last error
	_, _ = backoff.Retry(ctx, func() (struct{}, error) {
		if last = readAndWrite(); errors.Is(last, ErrConflict) {
			return struct{}{}, last
		}
		return struct{}{}, nil
	}, backoff.WithBackOff(pauses), backoff.WithMaxTries(30))
	return last
}
