package store

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
)

// reserved starts the partition key of everything that is not an alert.
const reserved = "#"

// Forever is the lifetime of records that never expire.
const Forever time.Duration = 0

// Shelf holds records of one type under one reserved partition key.
type Shelf[T any] struct {
	store     *Store
	partition string
	lifetime  time.Duration
}

// NewShelf names a shelf whose records expire a lifetime after their last write.
func NewShelf[T any](s *Store, name string, lifetime time.Duration) Shelf[T] {
	return Shelf[T]{store: s, partition: reserved + name, lifetime: lifetime}
}

// Record is a value as it was read. The value is nested in its item, which keeps it out of the indexes.
type Record[T any] struct {
	Key     string `json:"alertId"`
	Value   T      `json:"record"`
	Version int    `json:"version"`
	// Found is false if the record was absent or expired; Value is then zero.
	Found bool `json:"-"`
}

// Get reads one record as it is now.
func (s Shelf[T]) Get(ctx context.Context, key string) (Record[T], error) {
	stored, err := s.store.get(ctx, s.partition, key)
	if err != nil || len(stored) == 0 || stored.expired(s.store.clock.Now()) {
		return Record[T]{Key: key, Version: int(stored.number(versionAttribute))}, err
	}
	record, err := decode[Record[T]](stored)
	record.Found = true
	return record, err
}

// Swap is the change that saves a record over the version it was read at.
func (s Shelf[T]) Swap(record *Record[T]) Change {
	stored, err := s.encode(record)
	return Change{item: stored, version: record.Version, err: err, done: func() { record.Version++ }}
}

// Remove is the change that deletes a record which has not changed since it was read.
func (s Shelf[T]) Remove(record *Record[T]) Change {
	return Change{item: key(s.partition, record.Key), version: record.Version, remove: true}
}

// Put saves a value whatever was there. It is for shelves that never use Swap or Update.
func (s Shelf[T]) Put(ctx context.Context, key string, value T) error {
	stored, err := s.encode(&Record[T]{Key: key, Value: value})
	if err != nil {
		return err
	}
	if _, err := s.store.api.PutItem(ctx, &dynamodb.PutItemInput{TableName: &s.store.table, Item: stored}); err != nil {
		return fmt.Errorf("write table %s: %w", s.store.table, err)
	}
	return nil
}

// Update reads, changes and saves a record, starting again if it loses a race.
func (s Shelf[T]) Update(ctx context.Context, key string, change func(*T) error) (Record[T], error) {
	var record Record[T]
	err := Retry(ctx, func() (err error) {
		if record, err = s.Get(ctx, key); err != nil {
			return err
		}
		if err := change(&record.Value); err != nil {
			return err
		}
		return s.store.Commit(ctx, s.Swap(&record))
	})
	return record, err
}

// From lists the records whose key is at least from, highest key first.
func (s Shelf[T]) From(ctx context.Context, from string) iter.Seq2[Record[T], error] {
	items := s.store.items(ctx, query{partitionKey: PartitionKey, partition: s.partition, sortKey: SortKey, from: from})
	return func(yield func(Record[T], error) bool) {
		for record, err := range decoded[Record[T]](items) {
			if record.Found = err == nil; !yield(record, err) {
				return
			}
		}
	}
}

func (s Shelf[T]) encode(record *Record[T]) (item, error) {
	stored, err := encode(record)
	if err != nil {
		return nil, err
	}
	stored[PartitionKey] = text(s.partition)
	if s.lifetime != Forever {
		stored[TTL] = number(s.store.clock.Now().Add(s.lifetime).Unix())
	}
	return stored, nil
}
