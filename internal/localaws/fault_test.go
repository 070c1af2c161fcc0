package localaws

import (
	"context"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/stretchr/testify/require"
)

func TestEveryClientDecodesAnInjectedCode(t *testing.T) {
	c, _ := start(t)
	c.Inject(Fault{Status: 403, Code: "Refused"})
	config := c.Config()
	for _, err := range []error{
		failure(dynamodb.NewFromConfig(config).ListTables(ctx, nil)),
		failure(sqs.NewFromConfig(config).ListQueues(ctx, nil)),
		failure(s3.NewFromConfig(config).GetObject(ctx, &s3.GetObjectInput{Bucket: new("bucket"), Key: new("k")})),
		failure(sns.NewFromConfig(config).GetSMSAttributes(ctx, nil)),
		failure(secretsmanager.NewFromConfig(config).ListSecrets(ctx, nil)),
		failure(lambda.NewFromConfig(config).ListFunctions(ctx, nil)),
		failure(bedrockruntime.NewFromConfig(config).Converse(ctx, &bedrockruntime.ConverseInput{ModelId: new("m")})),
		failure(ec2.NewFromConfig(config).DescribeInstances(ctx, nil)),
		failure(cloudwatch.NewFromConfig(config).GetMetricData(ctx, errorsQuery("f"))),
		failure(cloudwatchlogs.NewFromConfig(config).DescribeLogGroups(ctx, nil)),
		failure(sts.NewFromConfig(config).GetCallerIdentity(ctx, nil)),
	} {
		requireCode(t, "Refused", err)
	}
}

func sendText(ctx context.Context, config aws.Config, phone string) error {
	return failure(sns.NewFromConfig(config).Publish(ctx, &sns.PublishInput{PhoneNumber: &phone, Message: new("wake up")}))
}

func TestAFaultTakesOnlyItsResourceAndItsTimes(t *testing.T) {
	c, _ := start(t)
	c.Inject(Fault{Service: SNS, Operation: "Publish", Resource: "0101", Times: 4})
	require.NoError(t, sendText(ctx, c.Config(), "+12025550102"))
	require.Error(t, sendText(ctx, c.Config(), "+12025550101"), "three attempts fail")
	require.NoError(t, sendText(ctx, c.Config(), "+12025550101"), "the second attempt passes")
	require.Len(t, c.CallsTo(SNS, "Publish"), 6)
	require.Len(t, c.Texts(), 2)
}

func TestALostReplyMakesTheSDKRepeatTheEffect(t *testing.T) {
	c, _ := start(t)
	for _, config := range []aws.Config{c.Config(), inProcess(c)} {
		before := len(c.Texts())
		c.Inject(Fault{AfterEffect: true, Times: 1})
		require.NoError(t, sendText(ctx, config, "+12025550101"))
		require.Len(t, c.Texts(), before+2)
	}
}

func TestAHangLastsUntilTheCallerGivesUp(t *testing.T) {
	c, _ := start(t)
	remove := c.Inject(Fault{Hang: true})
	for _, config := range []aws.Config{c.Config(), inProcess(c)} {
		brief, cancel := context.WithTimeout(ctx, 30*time.Millisecond)
		require.ErrorIs(t, sendText(brief, config, "+12025550101"), context.DeadlineExceeded)
		cancel()
	}
	require.Empty(t, c.Texts())
	remove()
	require.NoError(t, sendText(ctx, c.Config(), "+12025550101"))
}
