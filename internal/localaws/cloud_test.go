package localaws

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go"
	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/require"
)

var (
	epoch = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	ctx   = context.Background()
)

func start(t *testing.T) (*Cloud, *clockwork.FakeClock) {
	t.Helper()
	t.Parallel()
	clock := clockwork.NewFakeClockAt(epoch)
	return New(t, clock), clock
}

func inProcess(c *Cloud) aws.Config {
	config := c.Config()
	config.HTTPClient = &http.Client{Transport: c}
	return config
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func failure[T any](_ T, err error) error { return err }

func requireCode(t *testing.T, code string, err error) {
	t.Helper()
	var api smithy.APIError
	require.ErrorAs(t, err, &api)
	require.Equal(t, code, api.ErrorCode())
}

func fetch(method, url, body string, header ...string) (status int, text string) {
	r := must(http.NewRequestWithContext(ctx, method, url, strings.NewReader(body)))
	for i := 0; i < len(header); i += 2 {
		r.Header.Set(header[i], header[i+1])
	}
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		panic(err)
	}
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}

func lastNeeds(c *Cloud) []Permission {
	calls := c.Calls()
	return calls[len(calls)-1].Needs
}

func furnish(config aws.Config, mark string) {
	db := createTable(config)
	must(db.PutItem(ctx, &dynamodb.PutItemInput{TableName: new("alerts"), Item: item("pk", mark)}))
	queues := sqs.NewFromConfig(config)
	url := must(queues.CreateQueue(ctx, &sqs.CreateQueueInput{QueueName: new("alerts")})).QueueUrl
	must(queues.SendMessage(ctx, &sqs.SendMessageInput{QueueUrl: url, MessageBody: &mark}))
	objects := s3.NewFromConfig(config)
	must(objects.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: new("alerts")}))
	must(objects.PutObject(ctx, &s3.PutObjectInput{Bucket: new("alerts"), Key: new("a b/" + mark), Body: strings.NewReader(mark)}))
	must(secretsmanager.NewFromConfig(config).CreateSecret(ctx, &secretsmanager.CreateSecretInput{Name: new("team/alerts"), SecretString: &mark}))
	must(sns.NewFromConfig(config).CreateTopic(ctx, &sns.CreateTopicInput{Name: new("alerts")}))
}

func TestCloudsWithTheSameNamesShareNothing(t *testing.T) {
	first, clock := start(t)
	clouds := map[string]*Cloud{"first": first, "second": New(t, clock)}
	for mark, c := range clouds {
		furnish(c.Config(), mark)
	}
	for mark, c := range clouds {
		config := inProcess(c)
		items := must(dynamodb.NewFromConfig(config).Scan(ctx, &dynamodb.ScanInput{TableName: new("alerts")})).Items
		require.Equal(t, []string{mark}, keys(items))
		messages := receive(c, "alerts", 0)
		require.Len(t, messages, 1)
		require.Equal(t, mark, *messages[0].Body)
		objects := must(s3.NewFromConfig(config).ListObjectsV2(ctx, &s3.ListObjectsV2Input{Bucket: new("alerts")}))
		require.Len(t, objects.Contents, 1)
		require.Equal(t, "alerts", *objects.Name)
		secret := must(secretsmanager.NewFromConfig(config).GetSecretValue(ctx, &secretsmanager.GetSecretValueInput{SecretId: new("team/alerts")}))
		require.Equal(t, mark, *secret.SecretString)
	}
}

func TestCloseLeavesNothingInKumo(t *testing.T) {
	c, _ := start(t)
	furnish(c.Config(), "mark")
	exists := func() []bool {
		name := c.kumo.qualify("alerts")
		return []bool{
			callKumoJSON(dynamoTarget+"DescribeTable", object{"TableName": name}).ok(),
			callKumoJSON(sqsTarget+"GetQueueUrl", object{"QueueName": name}).ok(),
			callKumoJSON(secretsTarget+"DescribeSecret", object{"SecretId": c.kumo.qualify("team/alerts")}).ok(),
			callKumo(http.MethodHead, "/"+name, nil, nil).ok(),
			c.callTopic("GetTopicAttributes", TopicARN("alerts")).ok(),
		}
	}
	require.NotContains(t, exists(), false)
	c.Close()
	require.NotContains(t, exists(), true)
	require.Error(t, failure(sts.NewFromConfig(inProcess(c)).GetCallerIdentity(ctx, nil)))
}

func TestCallsNameTheirCaller(t *testing.T) {
	c, _ := start(t)
	identity := must(sts.NewFromConfig(c.ConfigFor("poller")).GetCallerIdentity(ctx, nil))
	require.Equal(t, Account, *identity.Account)
	require.Equal(t, []Call{{At: epoch, Caller: "poller", Service: STS, Operation: "GetCallerIdentity"}}, c.Calls())
}

func TestHistoryKeepsTheLatest(t *testing.T) {
	var h history[int]
	for i := range historyLimit + 5 {
		h.add(i)
	}
	require.Len(t, h, historyLimit)
	require.Equal(t, 5, h[0])
}

func BenchmarkCloudWithOneOfEachResource(b *testing.B) {
	for b.Loop() {
		c := must(Start(clockwork.NewFakeClock()))
		furnish(inProcess(c), "mark")
		c.Close()
	}
}
