package stack_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/infra/stack/stacktest"
)

func rrq(t *testing.T) template { return read(t, stacktest.RRQ(t)) }

func TestFourGoFunctionsRunOnArmAndReserveNoConcurrency(t *testing.T) {
	tpl := rrq(t)
	require.Len(t, tpl.all("Lambda::Function", ""), 4)
	for _, id := range []string{"Forwarder", "Poller", "Handler", "Brief"} {
		function := tpl.one(t, "Lambda::Function", id)
		assert.Equal(t, `"provided.al2023"`, function.get("Runtime"))
		assert.Equal(t, `["arm64"]`, function.get("Architectures"))
		assert.Empty(t, function.get("ReservedConcurrentExecutions"))
		assert.Equal(t, "30", tpl.one(t, "Logs::LogGroup", id).get("RetentionInDays"))
	}
}

func TestTheHandlerOutlastsItsLongestWorkerByTwoMinutes(t *testing.T) {
	assert.Equal(t, "1020", rrq(t).one(t, "Lambda::Function", "Handler").get("Timeout"))
}

func TestTablesAreOnDemandExpiringAndRecoverable(t *testing.T) {
	tpl := rrq(t)
	alerts, heartbeats := tpl.one(t, "DynamoDB::Table", "Alerts"), tpl.one(t, "DynamoDB::Table", "Heartbeat")
	for _, table := range []resource{alerts, heartbeats} {
		assert.Equal(t, `"PAY_PER_REQUEST"`, table.get("BillingMode"))
		assert.JSONEq(t, `{"AttributeName":"ttl","Enabled":true}`, table.get("TimeToLiveSpecification"))
		assert.JSONEq(t, `{"PointInTimeRecoveryEnabled":true}`, table.get("PointInTimeRecoverySpecification"))
	}
	assert.JSONEq(t, `[{"AttributeName":"instanceId","KeyType":"HASH"}]`, heartbeats.get("KeySchema"))
	assert.JSONEq(t, `[{"AttributeName":"channelId","KeyType":"HASH"},{"AttributeName":"alertId","KeyType":"RANGE"}]`, alerts.get("KeySchema"))
	assert.JSONEq(t, `[
		{"IndexName":"jobId-index","Projection":{"ProjectionType":"ALL"},
		 "KeySchema":[{"AttributeName":"jobId","KeyType":"HASH"},{"AttributeName":"alertId","KeyType":"RANGE"}]},
		{"IndexName":"status-index","Projection":{"ProjectionType":"ALL"},
		 "KeySchema":[{"AttributeName":"status","KeyType":"HASH"},{"AttributeName":"statusSince","KeyType":"RANGE"}]}
	]`, alerts.get("GlobalSecondaryIndexes"))
}

func TestDataOutlivesTheStackButNotAFailedFirstDeployment(t *testing.T) {
	tpl := rrq(t)
	for _, kept := range append(tpl.all("DynamoDB::Table", ""), tpl.one(t, "S3::Bucket", ""), tpl.one(t, "SecretsManager::Secret", "")) {
		assert.Equal(t, "RetainExceptOnCreate", kept.DeletionPolicy, kept.Type)
		assert.Equal(t, "Retain", kept.UpdateReplacePolicy, kept.Type)
	}
}

func TestTheWorkBucketIsPrivateEncryptedAndEmptiesItself(t *testing.T) {
	tpl := rrq(t)
	bucket := tpl.one(t, "S3::Bucket", "")
	assert.Contains(t, bucket.get("BucketEncryption"), "AES256")
	assert.Equal(t, 4, strings.Count(bucket.get("PublicAccessBlockConfiguration"), "true"))
	assert.Contains(t, bucket.get("LifecycleConfiguration"), `"ExpirationInDays":15`)
	assert.Contains(t, tpl.one(t, "S3::BucketPolicy", "").get("PolicyDocument"), `"aws:SecureTransport":"false"`)
}

// Any change to these two would wipe the keys from every existing deployment.
func TestTheSecretsDeclaredValueNeverChanges(t *testing.T) {
	secret := rrq(t).one(t, "SecretsManager::Secret", "")
	assert.Equal(t, `"{}"`, secret.get("SecretString"))
	assert.Empty(t, secret.get("GenerateSecretString"))
}

func TestEachQueueHasItsOwnConcurrencyAndNoBatchingWindow(t *testing.T) {
	tpl := rrq(t)
	for id, batch := range map[string]string{"Observations": "10", "Alerts": "10", "Recoveries": "1"} {
		mapping := tpl.one(t, "Lambda::EventSourceMapping", id)
		assert.Equal(t, batch, mapping.get("BatchSize"))
		assert.JSONEq(t, `{"MaximumConcurrency":2}`, mapping.get("ScalingConfig"))
		assert.Empty(t, mapping.get("MaximumBatchingWindowInSeconds"))
		assert.Contains(t, tpl.one(t, "SQS::Queue", id).get("RedrivePolicy"), `"maxReceiveCount":20`)
	}
	for _, id := range []string{"DeadLetters", "FailedLogs"} {
		assert.Equal(t, strconv.Itoa(14*24*3600), tpl.one(t, "SQS::Queue", id).get("MessageRetentionPeriod"))
	}
}

func TestAFailedPollIsNotRepeatedBesideTheNext(t *testing.T) {
	invoke := rrq(t).one(t, "Lambda::EventInvokeConfig", "Poller")
	assert.Equal(t, "0", invoke.get("MaximumRetryAttempts"))
	assert.Equal(t, "60", invoke.get("MaximumEventAgeInSeconds"))
}

func TestASubscriptionWaitsForItsPermission(t *testing.T) {
	filters := rrq(t).all("Logs::SubscriptionFilter", "")
	require.Len(t, filters, 7)
	for _, filter := range filters {
		assert.Contains(t, strings.Join(filter.DependsOn, " "), "LogsMayInvoke")
	}
}

func TestEveryAlarmReachesTheTopicAndSaysWhatToDo(t *testing.T) {
	tpl := rrq(t)
	var names []string
	for _, alarm := range tpl.all("CloudWatch::Alarm", "") {
		name := strings.TrimPrefix(strings.Trim(alarm.get("AlarmName"), `"`), "rrq-sentinel-")
		names = append(names, name)
		assert.Contains(t, alarm.get("AlarmActions"), "SentinelTopic")
		assert.Regexp(t, `First run: (sentinel|aws) .*docs/runbook\.md#`+name+`"$`, alarm.get("AlarmDescription"))
	}
	assert.ElementsMatch(t, []string{
		"no-poll", "overdue-alert", "long-pause", "old-observations", "old-alerts", "old-recoveries", "dead-letters", "failed-logs", "sms-spend",
	}, names)
	assert.Contains(t, tpl.one(t, "SNS::TopicPolicy", "").get("PolicyDocument"), "cloudwatch.amazonaws.com")
}

func TestASilentPollerRaisesAnAlarmButANewOneDoesNot(t *testing.T) {
	alarm := rrq(t).one(t, "CloudWatch::Alarm", "nopoll")
	assert.Equal(t, `"Sentinel/rrq"`, alarm.get("Namespace"))
	assert.Equal(t, `"breaching"`, alarm.get("TreatMissingData"))
	assert.Equal(t, `"LessThanThreshold"`, alarm.get("ComparisonOperator"))
	assert.Empty(t, alarm.get("Dimensions"))
	assert.NotEmpty(t, alarm.get("WarmUpConfiguration"))
}

func TestOnlyAComponentsOwnInstancesMayBeLaunchedTerminatedOrRead(t *testing.T) {
	tpl := rrq(t)
	for action, key := range map[string]string{
		"ec2:TerminateInstances": "aws:ResourceTag", "ec2:DescribeInstanceAttribute": "aws:ResourceTag", "ec2:RunInstances": "aws:RequestTag",
	} {
		scoped := 0
		for _, statement := range tpl.granting(t, "Handler", action) {
			if strings.Contains(statement, ":instance/") {
				assert.Regexp(t, `"`+key+`/Project":"rrq","`+key+`/Worker":"(skyreels|wan2|flux-portrait)"`, statement)
				scoped++
			}
		}
		assert.Equal(t, 3, scoped, action)
	}
	passing, tagging := tpl.granting(t, "Handler", "iam:PassRole"), tpl.granting(t, "Handler", "ec2:CreateTags")
	require.Len(t, passing, 1)
	assert.Contains(t, passing[0], `:role/rrq-ec2-role"`)
	assert.Contains(t, passing[0], `"iam:PassedToService":"ec2.amazonaws.com"`)
	require.Len(t, tagging, 1)
	assert.Contains(t, tagging[0], `"ec2:CreateAction":"RunInstances"`)
}

func TestNoWorkerMayReadASavedInput(t *testing.T) {
	policy := rrq(t).one(t, "IAM::ManagedPolicy", "WorkerPolicy").get("PolicyDocument")
	_, reading, found := strings.Cut(policy, "s3:GetObject")
	require.True(t, found)
	assert.NotContains(t, reading, "inputs/")
}
