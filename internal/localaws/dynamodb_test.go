package localaws

import (
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/stretchr/testify/require"
)

type attributes = map[string]types.AttributeValue

func item(pairs ...string) attributes {
	out := attributes{}
	for i := 0; i < len(pairs); i += 2 {
		out[pairs[i]] = &types.AttributeValueMemberS{Value: pairs[i+1]}
	}
	return out
}

func keys(items []attributes) (out []string) {
	for _, i := range items {
		out = append(out, i["pk"].(*types.AttributeValueMemberS).Value)
	}
	return out
}

func createTable(config aws.Config, items ...attributes) *dynamodb.Client {
	db := dynamodb.NewFromConfig(config)
	var definitions []types.AttributeDefinition
	for _, name := range []string{"pk", "lane", "due"} {
		definitions = append(definitions, types.AttributeDefinition{AttributeName: &name, AttributeType: "S"})
	}
	must(db.CreateTable(ctx, &dynamodb.CreateTableInput{
		TableName: new("alerts"), BillingMode: types.BillingModePayPerRequest, AttributeDefinitions: definitions,
		KeySchema: []types.KeySchemaElement{{AttributeName: new("pk"), KeyType: "HASH"}},
		GlobalSecondaryIndexes: []types.GlobalSecondaryIndex{{
			IndexName: new("by-lane"), Projection: &types.Projection{ProjectionType: "ALL"},
			KeySchema: []types.KeySchemaElement{{AttributeName: new("lane"), KeyType: "HASH"}, {AttributeName: new("due"), KeyType: "RANGE"}},
		}},
	}))
	for _, i := range items {
		must(db.PutItem(ctx, &dynamodb.PutItemInput{TableName: new("alerts"), Item: i}))
	}
	return db
}

func TestTablesAreDescribedUnderTheirOwnNames(t *testing.T) {
	c, _ := start(t)
	db := createTable(c.Config())
	table := must(db.DescribeTable(ctx, &dynamodb.DescribeTableInput{TableName: new("alerts")})).Table
	require.Equal(t, arn("dynamodb", "table/alerts"), *table.TableArn)
	require.Equal(t, "by-lane", *table.GlobalSecondaryIndexes[0].IndexName)
	require.Equal(t, []string{"alerts"}, must(db.ListTables(ctx, nil)).TableNames)
	requireCode(t, "ResourceNotFoundException", failure(db.DescribeTable(ctx, &dynamodb.DescribeTableInput{TableName: new("other")})))

	must(db.UpdateTimeToLive(ctx, &dynamodb.UpdateTimeToLiveInput{
		TableName: new("alerts"), TimeToLiveSpecification: &types.TimeToLiveSpecification{AttributeName: new("ttl"), Enabled: new(true)},
	}))
	ttl := must(db.DescribeTimeToLive(ctx, &dynamodb.DescribeTimeToLiveInput{TableName: new("alerts")})).TimeToLiveDescription
	require.Equal(t, types.TimeToLiveStatusEnabled, ttl.TimeToLiveStatus)
	require.Equal(t, "ttl", *ttl.AttributeName)
}

func TestASparseIndexIsPagedFilteredAndProjected(t *testing.T) {
	c, _ := start(t)
	db := createTable(c.Config(),
		item("pk", "a", "lane", "x", "due", "3"), item("pk", "b", "lane", "x", "due", "2", "note", "skip"),
		item("pk", "c", "lane", "x", "due", "1"), item("pk", "d", "lane", "x"), item("pk", "e"))

	var queried, scanned []attributes
	for pages := dynamodb.NewQueryPaginator(db, &dynamodb.QueryInput{
		TableName: new("alerts"), IndexName: new("by-lane"), Limit: new(int32(1)), ProjectionExpression: new("pk"),
		KeyConditionExpression: new("lane = :x"), FilterExpression: new("attribute_not_exists(note)"), ExpressionAttributeValues: item(":x", "x"),
	}); pages.HasMorePages(); {
		queried = append(queried, must(pages.NextPage(ctx)).Items...)
	}
	require.Equal(t, []attributes{item("pk", "c"), item("pk", "a")}, queried)
	require.Equal(t, []Permission{{"dynamodb:Query", arn("dynamodb", "table/alerts/index/by-lane")}}, lastNeeds(c))

	for pages := dynamodb.NewScanPaginator(db, &dynamodb.ScanInput{
		TableName: new("alerts"), IndexName: new("by-lane"), Limit: new(int32(2)), FilterExpression: new("attribute_not_exists(note)"),
	}); pages.HasMorePages(); {
		scanned = append(scanned, must(pages.NextPage(ctx)).Items...)
	}
	require.ElementsMatch(t, []string{"a", "c"}, keys(scanned))
}

func TestAStringSetGrowsUpToItsCondition(t *testing.T) {
	c, _ := start(t)
	db := createTable(c.Config())
	add := func(member string) error {
		values := item(":member", member)
		values[":set"], values[":most"] = &types.AttributeValueMemberSS{Value: []string{member}}, &types.AttributeValueMemberN{Value: "2"}
		return failure(db.UpdateItem(ctx, &dynamodb.UpdateItemInput{
			TableName: new("alerts"), Key: item("pk", "budget"), UpdateExpression: new("ADD spent :set"), ExpressionAttributeValues: values,
			ConditionExpression: new("attribute_not_exists(spent) OR size(spent) < :most OR contains(spent, :member)"),
		}))
	}
	for _, member := range []string{"a", "b", "a"} {
		require.NoError(t, add(member))
	}
	requireCode(t, "ConditionalCheckFailedException", add("c"))
}

func TestPlaceholdersThatBeginAlikeStayApart(t *testing.T) {
	c, _ := start(t)
	want, names, assignments := item("pk", "a"), map[string]string{}, []string{}
	for i := range 30 {
		name := fmt.Sprintf("field%dx", i)
		names[fmt.Sprint("#", i)], want[name] = name, want["pk"]
		assignments = append(assignments, fmt.Sprintf("#%d = :v", i))
	}
	got := must(createTable(c.Config()).UpdateItem(ctx, &dynamodb.UpdateItemInput{
		TableName: new("alerts"), Key: item("pk", "a"), UpdateExpression: new("SET " + strings.Join(assignments, ", ")),
		ExpressionAttributeNames: names, ExpressionAttributeValues: item(":v", "a"), ReturnValues: types.ReturnValueAllNew,
	}))
	require.Equal(t, want, got.Attributes)
}

func TestATransactionSurvivesALostReplyAndExplainsARefusal(t *testing.T) {
	c, _ := start(t)
	db := createTable(c.Config())
	claim := func() error {
		return failure(db.TransactWriteItems(ctx, &dynamodb.TransactWriteItemsInput{TransactItems: []types.TransactWriteItem{
			{ConditionCheck: &types.ConditionCheck{TableName: new("alerts"), Key: item("pk", "b"), ConditionExpression: new("attribute_not_exists(pk)")}},
			{Put: &types.Put{TableName: new("alerts"), Item: item("pk", "a"), ConditionExpression: new("attribute_not_exists(pk)")}},
		}}))
	}
	c.Inject(Fault{AfterEffect: true, Times: 1})
	require.NoError(t, claim())
	table := arn("dynamodb", "table/alerts")
	require.Equal(t, []Permission{{"dynamodb:ConditionCheckItem", table}, {"dynamodb:PutItem", table}}, lastNeeds(c))

	var cancelled *types.TransactionCanceledException
	require.ErrorAs(t, claim(), &cancelled)
	require.Equal(t, "None", aws.ToString(cancelled.CancellationReasons[0].Code))
	require.Equal(t, "ConditionalCheckFailed", aws.ToString(cancelled.CancellationReasons[1].Code))

	batch := must(db.BatchGetItem(ctx, &dynamodb.BatchGetItemInput{RequestItems: map[string]types.KeysAndAttributes{"alerts": {Keys: []attributes{item("pk", "a")}}}}))
	require.Equal(t, []string{"a"}, keys(batch.Responses["alerts"]))
}
