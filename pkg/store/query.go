package store

import (
	"context"
	"fmt"
	"iter"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
)

// query selects items of one partition, newest first.
type query struct {
	index                   string
	partitionKey, partition string
	// from is the lowest sort key wanted, if any.
	sortKey, from string
}

// Pages start small and grow, so that a reader who stops early has paid for little more than it used.
const (
	firstPage   = 25
	largestPage = 1000
)

func (s *Store) items(ctx context.Context, q query) iter.Seq2[item, error] {
	return func(yield func(item, error) bool) {
		if !fitsKey(q.partition) {
			return
		}
		input := &dynamodb.QueryInput{
			TableName: &s.table, ScanIndexForward: aws.Bool(false), Limit: aws.Int32(firstPage),
			KeyConditionExpression:    aws.String("#partition = :partition"),
			ExpressionAttributeNames:  map[string]string{"#partition": q.partitionKey},
			ExpressionAttributeValues: item{":partition": text(q.partition)},
		}
		if q.from != "" {
			*input.KeyConditionExpression += " AND #sort >= :from"
			input.ExpressionAttributeNames["#sort"], input.ExpressionAttributeValues[":from"] = q.sortKey, text(q.from)
		}
		if q.index == "" {
			input.ConsistentRead = aws.Bool(true)
		} else {
			input.IndexName = &q.index
		}
		for {
			page, err := s.api.Query(ctx, input)
			if err != nil {
				yield(nil, fmt.Errorf("query table %s: %w", s.table, err))
				return
			}
			for _, stored := range page.Items {
				if !item(stored).expired(s.clock.Now()) && !yield(stored, nil) {
					return
				}
			}
			if len(page.LastEvaluatedKey) == 0 {
				return
			}
			input.ExclusiveStartKey, input.Limit = page.LastEvaluatedKey, aws.Int32(min(*input.Limit*4, largestPage))
		}
	}
}

func decoded[T any](items iter.Seq2[item, error]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for stored, err := range items {
			var value T
			if err == nil {
				value, err = decode[T](stored)
			}
			if !yield(value, err) || err != nil {
				return
			}
		}
	}
}

// Collect reads a listing to its end.
func Collect[T any](listing iter.Seq2[T, error]) ([]T, error) {
	var all []T
	for value, err := range listing {
		if err != nil {
			return nil, err
		}
		all = append(all, value)
	}
	return all, nil
}
