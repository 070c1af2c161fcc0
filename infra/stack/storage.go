package stack

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsdynamodb"
	"github.com/aws/aws-cdk-go/awscdk/v2/awss3"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssecretsmanager"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/rrq-factory/sentinel/pkg/heartbeat"
	"github.com/rrq-factory/sentinel/pkg/store"
)

// objectLifetime lets a dead letter's payload outlive the letter.
const objectLifetime = messageLifetime + day

func (s *Sentinel) addStorage() {
	s.AlertsTable = s.newTable("AlertsTable", store.TableDefinition(s.cfg.Tables.Alerts), store.TTL)
	s.HeartbeatTable = s.newTable("HeartbeatTable", heartbeat.TableDefinition(s.cfg.Tables.Heartbeats), heartbeat.ExpiryAttribute)

	s.WorkBucket = awss3.NewBucket(s.Construct, new("WorkBucket"), &awss3.BucketProps{
		BucketName:        new(s.cfg.WorkBucket(*awscdk.Aws_ACCOUNT_ID(), *awscdk.Aws_REGION())),
		Encryption:        awss3.BucketEncryption_S3_MANAGED,
		EnforceSSL:        new(true),
		BlockPublicAccess: awss3.BlockPublicAccess_BLOCK_ALL(),
		LifecycleRules:    &[]*awss3.LifecycleRule{{Expiration: duration(objectLifetime), AbortIncompleteMultipartUploadAfter: duration(day)}},
		RemovalPolicy:     kept,
	})

	// CloudFormation rewrites a secret when its declared value changes, so this
	// one must never depend on the configuration, or be edited.
	s.Secret = awssecretsmanager.NewSecret(s.Construct, new("Secret"), &awssecretsmanager.SecretProps{
		SecretName:        &s.names.Secret,
		SecretStringValue: awscdk.SecretValue_UnsafePlainText(new("{}")),
		RemovalPolicy:     kept,
	})
}

// newTable declares the very table that its package's tests run on.
func (s *Sentinel) newTable(id string, definition *dynamodb.CreateTableInput, expiry string) awsdynamodb.Table {
	table := awsdynamodb.NewTable(s.Construct, &id, &awsdynamodb.TableProps{
		TableName:                        definition.TableName,
		PartitionKey:                     stringKey(definition.KeySchema, types.KeyTypeHash),
		SortKey:                          stringKey(definition.KeySchema, types.KeyTypeRange),
		TimeToLiveAttribute:              &expiry,
		BillingMode:                      awsdynamodb.BillingMode_PAY_PER_REQUEST,
		PointInTimeRecoverySpecification: &awsdynamodb.PointInTimeRecoverySpecification{PointInTimeRecoveryEnabled: new(true)},
		RemovalPolicy:                    kept,
	})
	for _, index := range definition.GlobalSecondaryIndexes {
		table.AddGlobalSecondaryIndex(&awsdynamodb.GlobalSecondaryIndexProps{
			IndexName:      index.IndexName,
			PartitionKey:   stringKey(index.KeySchema, types.KeyTypeHash),
			SortKey:        stringKey(index.KeySchema, types.KeyTypeRange),
			ProjectionType: awsdynamodb.ProjectionType(index.Projection.ProjectionType),
		})
	}
	return table
}

func stringKey(schema []types.KeySchemaElement, role types.KeyType) *awsdynamodb.Attribute {
	for _, key := range schema {
		if key.KeyType == role {
			return &awsdynamodb.Attribute{Name: key.AttributeName, Type: awsdynamodb.AttributeType_STRING}
		}
	}
	return nil
}
