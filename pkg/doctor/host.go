package doctor

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/rrq-factory/sentinel/pkg/awserr"
	"github.com/rrq-factory/sentinel/pkg/config"
)

// table is nil for one that does not exist.
func (v *visit) table(ctx context.Context, name string) (table *types.TableDescription, seen bool) {
	described, err := v.db.DescribeTable(ctx, &dynamodb.DescribeTableInput{TableName: &name})
	if awserr.NotFound(err) {
		return nil, true
	} else if !v.saw(err, "table "+name, "dynamodb:DescribeTable") {
		return nil, false
	}
	return described.Table, true
}

// keyNames begins with the partition key.
func keyNames(schema []types.KeySchemaElement) (names []string) {
	for _, key := range schema {
		names = append(names, aws.ToString(key.AttributeName))
	}
	return names
}

func keyList(schema []types.KeySchemaElement) string { return strings.Join(keyNames(schema), ", ") }

// hostTable is a table that the file names at nameKey. One without shapes may have any key.
type hostTable struct {
	name, nameKey string
	shapes        []config.KeyShape
	// shapesKey is empty where the key is fixed.
	shapesKey string
}

func hostTables(cfg *config.Config) (tables []hostTable) {
	if jobs := cfg.Host.Jobs; jobs != nil {
		tables = append(tables, hostTable{jobs.Table, "host.jobs.table", jobs.Keys, "host.jobs.keys"})
	}
	if channels := cfg.Host.Channels; channels != nil {
		tables = append(tables, hostTable{channels.Table, "host.channels.table", channels.Keys, "host.channels.keys"})
	}
	if users := cfg.Host.Users; users != nil {
		tables = append(tables, hostTable{users.Table, "host.users.table", users.Keys, "host.users.keys"})
	}
	if inbox := cfg.Host.Inbox; inbox != nil {
		tables = append(tables, hostTable{inbox.Table, "host.inbox.table", []config.KeyShape{{"userId": "", "notificationId": ""}}, ""})
	}
	for _, component := range cfg.Sorted() {
		key := "components." + component.Name
		if voice := component.ElevenLabs; voice != nil && voice.UsageTable != "" {
			tables = append(tables, hostTable{voice.UsageTable, key + ".elevenlabs.usageTable", voice.UsageKeys, key + ".elevenlabs.usageKeys"})
		} else if component.Table != nil {
			tables = append(tables, hostTable{name: component.Table.Name, nameKey: key + ".table.name"})
		}
	}
	return tables
}

func checkHostTables(ctx context.Context, v *visit) {
	tables := hostTables(v.Config)
	if v.skipIf(len(tables) == 0, "none is configured") {
		return
	}
	inParallel(tables, func(want hostTable) {
		table, seen := v.table(ctx, want.name)
		if seen && table == nil {
			v.add(Problem, fmt.Sprintf("table %s does not exist in %s", want.name, v.SDK.Region), "correct `"+want.nameKey+"`, or create the table")
		} else if seen && len(want.shapes) > 0 {
			v.tableKey(want, table)
		}
	})
}

func (v *visit) tableKey(want hostTable, table *types.TableDescription) {
	names := keyNames(table.KeySchema)
	fits := slices.ContainsFunc(want.shapes, func(shape config.KeyShape) bool {
		return slices.Equal(slices.Sorted(slices.Values(names)), slices.Sorted(maps.Keys(shape)))
	})
	if !fits {
		fix := fmt.Sprintf("add a shape with those attributes to `%s`, such as { %s: \"...\" }, with the id in braces where it goes", want.shapesKey, strings.Join(names, `: "...", `))
		if want.shapesKey == "" {
			fix = "set `" + want.nameKey + "` to a table keyed by userId and notificationId, or remove it"
		}
		v.add(Problem, fmt.Sprintf("table %s has key (%s), which is not a configured one", want.name, keyList(table.KeySchema)), fix)
	}
	for _, attribute := range table.AttributeDefinitions {
		if slices.Contains(names, *attribute.AttributeName) && attribute.AttributeType != types.ScalarAttributeTypeS {
			v.add(Problem, fmt.Sprintf("key attribute %s of table %s has type %s, and SENTINEL addresses rows by strings", *attribute.AttributeName, want.name, attribute.AttributeType),
				"set `"+want.nameKey+"` to a table with string keys, or remove it")
		}
	}
}

func checkJobsIndex(ctx context.Context, v *visit) {
	jobs := v.Config.Host.Jobs
	if v.skipIf(jobs == nil, "there is no jobs table") {
		return
	}
	table, seen := v.table(ctx, jobs.Table)
	if !seen || v.skipIf(table == nil, "the jobs table is missing") {
		return
	}
	byStatus := slices.DeleteFunc(slices.Clone(table.GlobalSecondaryIndexes), func(index types.GlobalSecondaryIndexDescription) bool {
		return keyNames(index.KeySchema)[0] != jobs.Fields.Status
	})
	fix := addIndex(jobs, table)
	if len(byStatus) > 0 {
		fix = fmt.Sprintf("set `host.jobs.statusIndex: %s`, which is keyed by %s, and deploy", *byStatus[0].IndexName, jobs.Fields.Status)
	}
	configured := slices.IndexFunc(byStatus, func(index types.GlobalSecondaryIndexDescription) bool { return *index.IndexName == jobs.StatusIndex })
	switch {
	case jobs.StatusIndex == "":
		v.add(Warning, fmt.Sprintf("table %s is used without a status index, so each listing of the running jobs pays to scan all of its history", jobs.Table), fix)
	case configured < 0:
		v.add(Problem, fmt.Sprintf("table %s has no index %s whose partition key is %s", jobs.Table, jobs.StatusIndex, jobs.Fields.Status), fix)
	case byStatus[configured].IndexStatus == types.IndexStatusCreating:
		v.add(Problem, fmt.Sprintf("index %s is still being built, and cannot be read", jobs.StatusIndex), "wait until it is active before deploying")
	}
}

func addIndex(jobs *config.Jobs, table *types.TableDescription) string {
	const name = "by-status"
	attribute, _ := json.Marshal(jobs.Fields.Status) // a string always encodes
	capacity := ""
	if has := table.ProvisionedThroughput; has != nil && aws.ToInt64(has.WriteCapacityUnits) > 0 {
		capacity = fmt.Sprintf(`,"ProvisionedThroughput":{"ReadCapacityUnits":%d,"WriteCapacityUnits":%d}`, aws.ToInt64(has.ReadCapacityUnits), *has.WriteCapacityUnits)
	}
	definitions := fmt.Sprintf(`[{"AttributeName":%s,"AttributeType":"S"}]`, attribute)
	updates := fmt.Sprintf(`[{"Create":{"IndexName":%q,"KeySchema":[{"AttributeName":%s,"KeyType":"HASH"}],"Projection":{"ProjectionType":"KEYS_ONLY"}%s}}]`, name, attribute, capacity)
	return fmt.Sprintf("run `aws dynamodb update-table --table-name %s --attribute-definitions %s --global-secondary-index-updates %s`; once the index is active, set `host.jobs.statusIndex: %s` and deploy",
		shellWord(jobs.Table), shellWord(definitions), shellWord(updates), name)
}

func checkBuckets(ctx context.Context, v *visit) {
	components := v.Config.OfKind(config.KindBucket)
	if v.skipIf(len(components) == 0, "none is configured") {
		return
	}
	inParallel(components, func(component config.Component) {
		name := component.Bucket.Name
		if _, err := v.objects.HeadBucket(ctx, &s3.HeadBucketInput{Bucket: &name}); awserr.NotFound(err) {
			v.add(Problem, "bucket "+name+" does not exist", "correct `components."+component.Name+".bucket.name`")
		} else {
			v.saw(err, "bucket "+name, "s3:ListBucket, and check that the bucket is this account's")
		}
	})
}
