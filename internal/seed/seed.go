// Package seed owns the stand-in for a watched platform's data. It creates the
// host's tables and buckets that a configuration names, and writes rows as the host would.
//
// It shares no code with package host, so that each is a check on the other.
package seed

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/jonboulle/clockwork"

	"github.com/rrq-factory/sentinel/pkg/config"
)

// Shape chooses among the key shapes that the configuration lists for each table.
type Shape int

// In the RRQ profile, the first shapes are jobId and channelId, and the last are pk with sk, and userId.
const (
	FirstShape Shape = iota
	LastShape
)

// Host is a seeded platform.
type Host struct {
	db    *dynamodb.Client
	s3    *s3.Client
	cfg   *config.Config
	clock clockwork.Clock
	keys  map[string]config.KeyShape // by table
}

// Create makes the host's tables and buckets, all empty.
func Create(ctx context.Context, sdk aws.Config, cfg *config.Config, clock clockwork.Clock, shape Shape) (*Host, error) {
	h := &Host{db: dynamodb.NewFromConfig(sdk), s3: s3.NewFromConfig(sdk), cfg: cfg, clock: clock, keys: map[string]config.KeyShape{}}
	choose := func(table string, shapes []config.KeyShape) {
		h.keys[table] = shapes[0]
		if shape == LastShape {
			h.keys[table] = shapes[len(shapes)-1]
		}
	}
	if jobs := cfg.Host.Jobs; jobs != nil {
		choose(jobs.Table, jobs.Keys)
	}
	if channels := cfg.Host.Channels; channels != nil {
		choose(channels.Table, channels.Keys)
	}
	if users := cfg.Host.Users; users != nil {
		choose(users.Table, users.Keys)
	}
	if inbox := cfg.Host.Inbox; inbox != nil {
		h.keys[inbox.Table] = config.KeyShape{"userId": "{userId}", "notificationId": "{id}"}
	}
	if voice := h.voice(); voice.UsageTable != "" {
		choose(voice.UsageTable, voice.UsageKeys)
	}
	for _, component := range cfg.OfKind(config.KindTable) {
		if h.keys[component.Table.Name] == nil {
			h.keys[component.Table.Name] = config.KeyShape{"id": "{id}"} // only its metrics are read
		}
	}
	for table := range h.keys {
		if _, err := h.db.CreateTable(ctx, h.definition(table)); err != nil {
			return nil, fmt.Errorf("create table %s: %w", table, err)
		}
	}
	for _, component := range cfg.OfKind(config.KindBucket) {
		if _, err := h.s3.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: &component.Bucket.Name}); err != nil {
			return nil, fmt.Errorf("create bucket %s: %w", component.Bucket.Name, err)
		}
	}
	return h, nil
}

func (h *Host) voice() config.ElevenLabs {
	return *cmp.Or(h.cfg.Voice(), &config.ElevenLabs{})
}

func (h *Host) definition(table string) *dynamodb.CreateTableInput {
	in := &dynamodb.CreateTableInput{TableName: &table, BillingMode: types.BillingModePayPerRequest}
	declare := func(name string, role types.KeyType) types.KeySchemaElement {
		in.AttributeDefinitions = append(in.AttributeDefinitions, types.AttributeDefinition{AttributeName: &name, AttributeType: types.ScalarAttributeTypeS})
		return types.KeySchemaElement{AttributeName: &name, KeyType: role}
	}
	// A shape does not say which attribute is the partition key. Alphabetical order
	// is right for pk and accountId; a user's rows are kept together.
	names := slices.Sorted(maps.Keys(h.keys[table]))
	if names[len(names)-1] == "userId" {
		slices.Reverse(names)
	}
	for i, name := range names {
		in.KeySchema = append(in.KeySchema, declare(name, []types.KeyType{types.KeyTypeHash, types.KeyTypeRange}[i]))
	}
	if jobs := h.cfg.Host.Jobs; jobs != nil && jobs.Table == table && jobs.StatusIndex != "" {
		in.GlobalSecondaryIndexes = []types.GlobalSecondaryIndex{{
			IndexName:  &jobs.StatusIndex,
			KeySchema:  []types.KeySchemaElement{declare(jobs.Fields.Status, types.KeyTypeHash)},
			Projection: &types.Projection{ProjectionType: types.ProjectionTypeKeysOnly},
		}}
	}
	return in
}

// PutAsset writes an object to the first configured bucket. An empty body makes an empty asset.
func (h *Host) PutAsset(ctx context.Context, key, body string) error {
	bucket := h.cfg.OfKind(config.KindBucket)[0].Bucket.Name
	if _, err := h.s3.PutObject(ctx, &s3.PutObjectInput{Bucket: &bucket, Key: &key, Body: strings.NewReader(body)}); err != nil {
		return fmt.Errorf("put object %s: %w", key, err)
	}
	return nil
}

// PutAssets writes every asset that the job's steps before the given one should have left.
func (h *Host) PutAssets(ctx context.Context, jobID string, before int) error {
	buckets := h.cfg.OfKind(config.KindBucket)
	if len(buckets) == 0 {
		return nil
	}
	for _, asset := range buckets[0].Bucket.Assets {
		if h.cfg.Components[asset.Producer].Step < before {
			if err := h.PutAsset(ctx, asset.KeyFor(jobID), "made by "+asset.Producer); err != nil {
				return err
			}
		}
	}
	return nil
}
