package host

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/rrq-factory/sentinel/pkg/awserr"
	"github.com/rrq-factory/sentinel/pkg/config"
)

// The slots that a key shape may hold.
const (
	jobSlot     = "{jobId}"
	channelSlot = "{channelId}"
	userSlot    = "{userId}"
	accountSlot = "{accountId}"
	monthSlot   = "{month}"
	dateSlot    = "{date}"
)

var slot = regexp.MustCompile(`\{\w+\}`)

// ids maps slots to their values.
type ids map[string]string

// shape turns ids into a key and back.
type shape map[string]keyPart

type keyPart struct {
	template string
	slots    []string
	pattern  *regexp.Regexp
}

func newShape(declared config.KeyShape) shape {
	s := shape{}
	for name, template := range declared {
		literals := slot.Split(template, -1)
		for i, literal := range literals {
			literals[i] = regexp.QuoteMeta(literal)
		}
		s[name] = keyPart{template, slot.FindAllString(template, -1), regexp.MustCompile("(?s)^" + strings.Join(literals, "(.+?)") + "$")}
	}
	return s
}

// key is nil unless every slot has a value.
func (s shape) key(values ids) item {
	key := item{}
	for name, part := range s {
		if slices.ContainsFunc(part.slots, func(slot string) bool { return values[slot] == "" }) {
			return nil
		}
		key[name] = stringValue(slot.ReplaceAllStringFunc(part.template, func(slot string) string { return values[slot] }))
	}
	return key
}

// ids is nil for a row of another kind that shares the table.
func (s shape) ids(row item) ids {
	values := ids{}
	for name, part := range s {
		match := part.pattern.FindStringSubmatch(row.text(name))
		if match == nil {
			return nil
		}
		for i, slot := range part.slots {
			values[slot] = match[i+1]
		}
	}
	return values
}

// table reads only the fields that it was given: the rest of a row is the host's business.
type table struct {
	db     DynamoDB
	name   string
	shapes []shape
	fields []string
	fitted atomic.Pointer[shape]
}

func newTable(db DynamoDB, name string, keys []config.KeyShape, fields ...string) *table {
	t := &table{db: db, name: name, fields: fields}
	for _, declared := range keys {
		t.shapes = append(t.shapes, newShape(declared))
	}
	if len(t.shapes) == 1 {
		t.fitted.Store(&t.shapes[0])
	}
	return t
}

func (t *table) shape(ctx context.Context) (shape, error) {
	if known := t.fitted.Load(); known != nil {
		return *known, nil
	}
	described, err := t.db.DescribeTable(ctx, &dynamodb.DescribeTableInput{TableName: &t.name})
	if err != nil {
		return nil, fmt.Errorf("describe table %s: %w", t.name, err)
	}
	var names []string
	for _, part := range described.Table.KeySchema {
		names = append(names, aws.ToString(part.AttributeName))
	}
	slices.Sort(names)
	for _, candidate := range t.shapes {
		if slices.Equal(names, slices.Sorted(maps.Keys(candidate))) {
			t.fitted.Store(&candidate)
			return candidate, nil
		}
	}
	return nil, fmt.Errorf("table %s is keyed by %s, which fits none of its configured keys; add that shape", t.name, strings.Join(names, " and "))
}

// aliases stands in for attribute names in expressions. The SDK's builder would read a dot in a name as a path.
type aliases map[string]string

func (a aliases) of(name string) string {
	alias := "#n" + strconv.Itoa(len(a))
	a[alias] = name
	return alias
}

func (t *table) projection(s shape) (*string, aliases) {
	names := distinct(slices.AppendSeq(slices.Clone(t.fields), maps.Keys(s))) // DynamoDB refuses a name given twice.
	aliased := aliases{}
	for i, name := range names {
		names[i] = aliased.of(name)
	}
	return aws.String(strings.Join(names, ", ")), aliased
}

// get reads one row consistently; nil if there is none.
func (t *table) get(ctx context.Context, values ids) (item, error) {
	s, err := t.shape(ctx)
	if err != nil {
		return nil, err
	}
	in := &dynamodb.GetItemInput{TableName: &t.name, Key: s.key(values), ConsistentRead: aws.Bool(true)}
	if in.Key == nil {
		return nil, fmt.Errorf("the configured key of table %s holds something other than %s", t.name, strings.Join(slices.Sorted(maps.Keys(values)), ", "))
	}
	in.ProjectionExpression, in.ExpressionAttributeNames = t.projection(s)
	out, err := t.db.GetItem(ctx, in)
	if err != nil {
		return nil, fmt.Errorf("table %s: %w", t.name, err)
	}
	if len(out.Item) == 0 {
		return nil, nil
	}
	return out.Item, nil
}

// scan visits every row that has the table's shape.
func (t *table) scan(ctx context.Context, visit func(ids, item)) error {
	s, err := t.shape(ctx)
	if err != nil {
		return err
	}
	in := &dynamodb.ScanInput{TableName: &t.name, ConsistentRead: aws.Bool(true)}
	in.ProjectionExpression, in.ExpressionAttributeNames = t.projection(s)
	for pages := dynamodb.NewScanPaginator(t.db, in); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return fmt.Errorf("scan table %s: %w", t.name, err)
		}
		for _, row := range page.Items {
			if values := s.ids(row); values != nil {
				visit(values, row)
			}
		}
	}
	return nil
}

// lookUp lists the rows that an index files under a value. It reads only their keys, which every index holds.
func (t *table) lookUp(ctx context.Context, index, field, value string) ([]ids, error) {
	s, err := t.shape(ctx)
	if err != nil {
		return nil, err
	}
	var found []ids
	for pages := dynamodb.NewQueryPaginator(t.db, &dynamodb.QueryInput{
		TableName: &t.name, IndexName: &index, KeyConditionExpression: aws.String("#field = :value"),
		ExpressionAttributeNames: aliases{"#field": field}, ExpressionAttributeValues: item{":value": stringValue(value)},
	}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("query index %s of table %s: %w", index, t.name, err)
		}
		for _, row := range page.Items {
			if values := s.ids(row); values != nil {
				found = append(found, values)
			}
		}
	}
	return found, nil
}

const maxEdits = 5

// edit sets the attributes that decide returns for the row, provided that the guarded ones are
// still as decide saw them; if they are not, it decides again. With no attributes, nothing is written.
func (t *table) edit(ctx context.Context, values ids, guarded []string, decide func(row item) (item, error)) error {
	s, err := t.shape(ctx)
	if err != nil {
		return err
	}
	for range maxEdits {
		row, err := t.get(ctx, values)
		if err != nil {
			return err
		}
		changes, err := decide(row)
		if err != nil || len(changes) == 0 {
			return err
		}
		if _, err = t.db.UpdateItem(ctx, t.update(s.key(values), row, guarded, changes)); !awserr.ConditionFailed(err) {
			return err
		}
	}
	return fmt.Errorf("its row in table %s changed under each of %d tries", t.name, maxEdits)
}

func (t *table) update(key, row item, guarded []string, changes item) *dynamodb.UpdateItemInput {
	names, values := aliases{}, item{}
	equals := func(operand string, value types.AttributeValue) string {
		placeholder := ":v" + strconv.Itoa(len(values))
		values[placeholder] = value
		return operand + " = " + placeholder
	}
	var sets, conditions []string
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		sets = append(sets, equals(names.of(name), changes[name]))
	}
	for _, name := range guarded {
		switch value := row[name].(type) {
		case nil:
			conditions = append(conditions, "attribute_not_exists("+names.of(name)+")")
		case *types.AttributeValueMemberM:
			// The one guarded map only ever gains entries, so its size is its version.
			conditions = append(conditions, equals("size("+names.of(name)+")", numberValue(int64(len(value.Value)))))
		default:
			conditions = append(conditions, equals(names.of(name), value))
		}
	}
	return &dynamodb.UpdateItemInput{
		TableName: &t.name, Key: key, ExpressionAttributeNames: names, ExpressionAttributeValues: values,
		UpdateExpression:    aws.String("SET " + strings.Join(sets, ", ")),
		ConditionExpression: aws.String(strings.Join(conditions, " AND ")),
	}
}
