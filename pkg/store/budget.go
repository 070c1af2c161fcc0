package store

import (
	"context"
	"crypto/rand"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/awserr"
)

const (
	budgetPartition = reserved + "budget"
	tallyPartition  = reserved + "tally"
	day             = 24 * time.Hour
)

// Budget is a number of slots, shared by every handler, in each window of the UTC clock.
type Budget struct {
	Name  string
	Slots int
	// Window is zero for a budget that does not renew.
	Window time.Duration
}

// Investigations is the budget of plans. MEDIUM alerts may use only part of it, so that HIGH ones go first.
func Investigations(perMinute int, severity alert.Severity) Budget {
	if severity != alert.High {
		perMinute = max(perMinute*3/5, 1)
	}
	return Budget{Name: "investigations", Slots: perMinute, Window: time.Minute}
}

// DailyRelaunches is the budget of replacement instances for the whole account.
func DailyRelaunches(perDay int) Budget {
	return Budget{Name: "relaunches", Slots: perDay, Window: day}
}

func (b Budget) key(now time.Time) string {
	if b.Window == 0 {
		return b.Name
	}
	return b.Name + "#" + sortable(now.Truncate(b.Window))
}

// Take claims a slot and reports whether there was one. A holder that asks
// again in the same window keeps its slot, so a crash spends nothing twice.
func (s *Store) Take(ctx context.Context, budget Budget, holder string) (bool, error) {
	if budget.Slots <= 0 {
		return false, nil
	}
	return s.add(ctx, update{
		partition: budgetPartition, key: budget.key(s.clock.Now()), lifetime: Memory,
		add:       "#holders :holders",
		condition: "attribute_not_exists(#holders) OR contains(#holders, :holder) OR size(#holders) < :slots",
		names:     map[string]string{"#holders": "holders"},
		values: item{
			":holders": &types.AttributeValueMemberSS{Value: []string{holder}},
			":holder":  text(holder), ":slots": number(int64(budget.Slots)),
		},
	})
}

// Taken counts the slots that are in use in the current window.
func (s *Store) Taken(ctx context.Context, budget Budget) (int, error) {
	stored, err := s.get(ctx, budgetPartition, budget.key(s.clock.Now()))
	if holders, found := stored["holders"].(*types.AttributeValueMemberSS); found {
		return len(holders.Value), nil
	}
	return 0, err
}

// Counter names one of the daily counts.
type Counter string

// The counts. Every observation that arrives ends in exactly one of the first six.
const (
	Accepted   Counter = "accepted"
	Duplicate  Counter = "duplicate"
	Conflict   Counter = "conflict"   // a known id with other content
	Dropped    Counter = "dropped"    // no channel concerned is on autopilot
	Superseded Counter = "superseded" // it came after the recovery
	Rejected   Counter = "rejected"   // malformed, oversized or another tenant's

	Retried   Counter = "retried"   // deliveries that failed and will come again
	Expired   Counter = "expired"   // messages past the maximum retry age
	Exhausted Counter = "exhausted" // messages out of tries

	Investigated Counter = "investigated" // plans made
	Recovered    Counter = "recovered"    // alerts that a recovery resolved
	ModelSpend   Counter = "modelMicroUsd"
)

// Tally holds counts.
type Tally map[Counter]int64

const counterPrefix = "n_"

func dayOf(t time.Time) string { return t.UTC().Format(time.DateOnly) }

// Count adds to the counts of the UTC day that holds a time.
func (s *Store) Count(ctx context.Context, at time.Time, tally Tally) error {
	if len(tally) == 0 {
		return nil
	}
	change := update{partition: tallyPartition, key: dayOf(at), lifetime: alert.Retention, names: map[string]string{}, values: item{}, once: true}
	var additions []string
	for counter, n := range tally {
		alias := "n" + strconv.Itoa(len(additions))
		change.names["#"+alias], change.values[":"+alias] = counterPrefix+string(counter), number(n)
		additions = append(additions, "#"+alias+" :"+alias)
	}
	change.add = strings.Join(additions, ", ")
	_, err := s.add(ctx, change)
	return err
}

// Reserve adds an amount to a day's model spend if that keeps it within the limit, and reports whether it did.
// A lost reply can reserve the amount twice, which errs on the safe side.
func (s *Store) Reserve(ctx context.Context, at time.Time, amount, limit alert.MicroUSD) (bool, error) {
	if amount > limit {
		return false, nil
	}
	return s.add(ctx, update{
		partition: tallyPartition, key: dayOf(at), lifetime: alert.Retention,
		add: "#spent :amount", condition: "attribute_not_exists(#spent) OR #spent <= :room",
		names:  map[string]string{"#spent": counterPrefix + string(ModelSpend)},
		values: item{":amount": number(int64(amount)), ":room": number(int64(limit - amount))},
	})
}

// Counts sums the daily counts from the UTC day that holds a time until now.
func (s *Store) Counts(ctx context.Context, since time.Time) (Tally, error) {
	tally := Tally{}
	for stored, err := range s.items(ctx, query{partitionKey: PartitionKey, partition: tallyPartition, sortKey: SortKey, from: dayOf(since)}) {
		if err != nil {
			return nil, err
		}
		for name := range stored {
			if counter, isCounter := strings.CutPrefix(name, counterPrefix); isCounter {
				tally[Counter(counter)] += stored.number(name)
			}
		}
	}
	return tally, nil
}

// update is an atomic ADD, which needs no read and so never loses a race.
type update struct {
	partition, key string
	lifetime       time.Duration
	add, condition string
	// once, in place of a condition, keeps the SDK's retry of a lost reply from adding twice, unless another such update came between.
	once   bool
	names  map[string]string
	values item
}

// add reports whether the condition held.
func (s *Store) add(ctx context.Context, u update) (bool, error) {
	u.names["#ttl"], u.values[":ttl"] = TTL, number(s.clock.Now().Add(u.lifetime).Unix())
	u.names["#schema"], u.values[":schema"] = schemaAttribute, number(SchemaVersion)
	set := "#ttl = :ttl, #schema = :schema"
	if u.once {
		u.names["#write"], u.values[":write"] = writeAttribute, text(rand.Text())
		set, u.condition = set+", #write = :write", "attribute_not_exists(#write) OR #write <> :write"
	}
	expression := "SET " + set + " ADD " + u.add
	input := &dynamodb.UpdateItemInput{
		TableName: &s.table, Key: key(u.partition, u.key), UpdateExpression: &expression,
		ExpressionAttributeNames: u.names, ExpressionAttributeValues: u.values,
	}
	if u.condition != "" {
		input.ConditionExpression = &u.condition
	}
	_, err := s.api.UpdateItem(ctx, input)
	if err != nil && !awserr.ConditionFailed(err) {
		return false, fmt.Errorf("write table %s: %w", s.table, err)
	}
	return err == nil, nil
}
