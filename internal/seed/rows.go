package seed

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/expression"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

// Row is an item's attributes as plain Go values.
type Row map[string]any

// Manual is a mode that is not autopilot.
const Manual = "STUDIO_MODE"

// Channel is a tenant.
type Channel struct {
	ID, UserID string
	Mode       string // default: the first that counts as autopilot
}

// PutChannel adds or replaces a channel.
func (h *Host) PutChannel(ctx context.Context, channel Channel) error {
	cfg := h.cfg.Host.Channels
	row := Row{cfg.ChannelField: channel.ID, cfg.UserField: channel.UserID, cfg.ModeField: cmp.Or(channel.Mode, cfg.Autopilot[0])}
	return h.put(ctx, cfg.Table, row, "{channelId}", channel.ID, "{userId}", channel.UserID)
}

// PutUser adds or replaces a user. The phone number may be "".
func (h *Host) PutUser(ctx context.Context, userID, phone string) error {
	cfg := h.cfg.Host.Users
	return h.put(ctx, cfg.Table, Row{cfg.PhoneField: phone}, "{userId}", userID)
}

// Job is a job at a step. Only ID is required.
type Job struct {
	ID, UserID, ChannelID string
	Step                  int
	StepName              string
	Status                string    // default: the last that counts as running
	StepStatus            string    // default: the same
	UpdatedAt             time.Time // default now
	CreatedAt             time.Time // default UpdatedAt
}

// PutJob adds or replaces a job. It writes no assets: see [Host.PutAssets].
func (h *Host) PutJob(ctx context.Context, job Job) error {
	cfg := h.cfg.Host.Jobs
	f, updated := cfg.Fields, cmp.Or(job.UpdatedAt, h.clock.Now())
	return h.put(ctx, cfg.Table, Row{
		f.User: job.UserID, f.Channel: job.ChannelID, f.Status: cmp.Or(job.Status, h.running()),
		f.Step: job.Step, f.StepName: job.StepName, f.StepStatus: cmp.Or(job.StepStatus, h.running()),
		f.UpdatedAt: iso(updated), f.CreatedAt: iso(cmp.Or(job.CreatedAt, updated)),
	}, "{jobId}", job.ID)
}

// MoveJob starts the job's next step.
func (h *Host) MoveJob(ctx context.Context, id string, step int, name string) error {
	f := h.cfg.Host.Jobs.Fields
	return h.SetJob(ctx, id, Row{f.Status: h.running(), f.Step: step, f.StepName: name, f.StepStatus: h.running()})
}

// CompleteStep finishes the step that the job is at, without starting another.
func (h *Host) CompleteStep(ctx context.Context, id string) error {
	return h.SetJob(ctx, id, Row{h.cfg.Host.Jobs.Fields.StepStatus: h.cfg.Host.Jobs.Complete})
}

// CompleteJob finishes the job.
func (h *Host) CompleteJob(ctx context.Context, id string) error {
	return h.SetJob(ctx, id, Row{h.cfg.Host.Jobs.Fields.Status: h.cfg.Host.Jobs.Complete})
}

// FailJob ends the job as the host's own quality gate would.
func (h *Host) FailJob(ctx context.Context, id, reason string) error {
	cfg := h.cfg.Host.Jobs
	return h.SetJob(ctx, id, Row{cfg.Fields.Status: cfg.Failed, cfg.Fields.FailureReason: reason})
}

// SetJob sets attributes of a job, and its time of update unless that is among them.
func (h *Host) SetJob(ctx context.Context, id string, attributes Row) error {
	cfg := h.cfg.Host.Jobs
	row := Row{cfg.Fields.UpdatedAt: iso(h.clock.Now())}
	maps.Copy(row, attributes)
	var update expression.UpdateBuilder
	for name, value := range row {
		update = update.Set(expression.Name(name), expression.Value(value))
	}
	built, err := expression.NewBuilder().WithUpdate(update).Build()
	if err == nil {
		_, err = h.db.UpdateItem(ctx, &dynamodb.UpdateItemInput{
			TableName: &cfg.Table, Key: h.key(cfg.Table, "{jobId}", id), UpdateExpression: built.Update(),
			ExpressionAttributeNames: built.Names(), ExpressionAttributeValues: built.Values(),
		})
	}
	if err != nil {
		return fmt.Errorf("update job %s: %w", id, err)
	}
	return nil
}

// JobRow reads a job's whole item, which is empty if there is none.
func (h *Host) JobRow(ctx context.Context, id string) (Row, error) {
	return h.get(ctx, h.cfg.Host.Jobs.Table, "{jobId}", id)
}

// PutUsage sets a voice account's used characters for this month.
func (h *Host) PutUsage(ctx context.Context, account string, used int64) error {
	return h.put(ctx, h.voice().UsageTable, Row{h.voice().UsedField: used}, h.usageSlots(account)...)
}

// Usage reads a voice account's used characters for this month.
func (h *Host) Usage(ctx context.Context, account string) (int64, error) {
	row, err := h.get(ctx, h.voice().UsageTable, h.usageSlots(account)...)
	used, _ := row[h.voice().UsedField].(float64)
	return int64(used), err
}

func (h *Host) usageSlots(account string) []string {
	now := h.clock.Now().UTC()
	return []string{"{accountId}", account, "{month}", now.Format("2006-01"), "{date}", now.Format(time.DateOnly)}
}

// Message is a notification as the host's inbox reads it.
type Message struct {
	ID        string `dynamodbav:"messageId"`
	Type      string `dynamodbav:"type"`
	Tier      string `dynamodbav:"tier"`
	Title     string `dynamodbav:"title"`
	Body      string `dynamodbav:"body"`
	JobID     string `dynamodbav:"relatedJobId"`
	Read      bool   `dynamodbav:"read"`
	CreatedAt string `dynamodbav:"createdAt"`
}

// Inbox lists a user's notifications in the host's order: by sort key, descending.
func (h *Host) Inbox(ctx context.Context, userID string) ([]Message, error) {
	var items []map[string]types.AttributeValue
	for pages := dynamodb.NewQueryPaginator(h.db, &dynamodb.QueryInput{
		TableName: &h.cfg.Host.Inbox.Table, KeyConditionExpression: aws.String("userId = :user"), ScanIndexForward: aws.Bool(false),
		ExpressionAttributeValues: map[string]types.AttributeValue{":user": &types.AttributeValueMemberS{Value: userID}},
	}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("read the inbox of %s: %w", userID, err)
		}
		items = slices.Concat(items, page.Items)
	}
	var messages []Message
	err := attributevalue.UnmarshalListOfMaps(items, &messages)
	return messages, err
}

func (h *Host) running() string {
	statuses := h.cfg.Host.Jobs.Running
	return statuses[len(statuses)-1]
}

func iso(at time.Time) string { return at.UTC().Format("2006-01-02T15:04:05.000Z") }

// key fills the table's key shape from pairs of slot and value.
func (h *Host) key(table string, slots ...string) map[string]types.AttributeValue {
	key := map[string]types.AttributeValue{}
	for name, template := range h.keys[table] {
		key[name] = &types.AttributeValueMemberS{Value: strings.NewReplacer(slots...).Replace(template)}
	}
	return key
}

// put leaves out empty strings, as a host leaves out what it does not know.
func (h *Host) put(ctx context.Context, table string, row Row, slots ...string) error {
	maps.DeleteFunc(row, func(_ string, value any) bool { return value == "" })
	item, err := attributevalue.MarshalMap(row)
	if err == nil {
		maps.Copy(item, h.key(table, slots...))
		_, err = h.db.PutItem(ctx, &dynamodb.PutItemInput{TableName: &table, Item: item})
	}
	if err != nil {
		return fmt.Errorf("put a row in %s: %w", table, err)
	}
	return nil
}

func (h *Host) get(ctx context.Context, table string, slots ...string) (Row, error) {
	out, err := h.db.GetItem(ctx, &dynamodb.GetItemInput{TableName: &table, Key: h.key(table, slots...), ConsistentRead: aws.Bool(true)})
	if err != nil {
		return nil, fmt.Errorf("read a row of %s: %w", table, err)
	}
	var row Row
	err = attributevalue.UnmarshalMap(out.Item, &row)
	return row, err
}
