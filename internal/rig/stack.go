package rig

import (
	"context"
	"encoding/json"
	"errors"
	"maps"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/pkg/deploy"
	"github.com/rrq-factory/sentinel/pkg/heartbeat"
	"github.com/rrq-factory/sentinel/pkg/store"
)

// VoiceLimit is each voice account's quota, in characters.
const VoiceLimit = 10_000

// VoiceKey is the API key of a voice account on the embedded ElevenLabs.
func VoiceKey(account string) string { return "local-voice-" + account }

// createStack makes what the CDK stack would.
func (r *Rig) createStack(ctx context.Context) error {
	sdk, names, tables := r.SDK(localaws.DefaultCaller), r.Config.Names(), r.Config.Tables
	bucket := r.Config.WorkBucket(localaws.Account, localaws.Region)
	r.Env = deploy.Env{
		deploy.AlertsTable: tables.Alerts, deploy.HeartbeatTable: tables.Heartbeats, deploy.WorkBucket: bucket,
		deploy.OperatorTopic: localaws.TopicARN(names.Topic), deploy.SecretID: names.Secret,
	}
	var failures []error
	made := func(_ any, err error) { failures = append(failures, err) }

	db, queues := dynamodb.NewFromConfig(sdk), sqs.NewFromConfig(sdk)
	made(db.CreateTable(ctx, store.TableDefinition(tables.Alerts)))
	made(db.CreateTable(ctx, heartbeat.TableDefinition(tables.Heartbeats)))
	for variable, name := range map[deploy.Variable]string{
		deploy.ObservationsQueue: names.Observations, deploy.AlertsQueue: names.Alerts, deploy.RecoveriesQueue: names.Recoveries,
		deploy.DeadLettersQueue: names.DeadLetters, deploy.FailedLogsQueue: names.FailedLogs,
	} {
		r.Env[variable] = r.Cloud.QueueURL(name)
		made(queues.CreateQueue(ctx, &sqs.CreateQueueInput{QueueName: &name, Attributes: map[string]string{"VisibilityTimeout": "1800"}}))
	}
	made(s3.NewFromConfig(sdk).CreateBucket(ctx, &s3.CreateBucketInput{Bucket: &bucket}))
	made(sns.NewFromConfig(sdk).CreateTopic(ctx, &sns.CreateTopicInput{Name: &names.Topic}))

	secret := deploy.Env{deploy.InngestKey: localaws.InngestKey}
	if !r.options.NoCollector {
		secret[deploy.CollectorEndpoint] = r.Cloud.OTLPURL()
	}
	if voice := r.Config.Voice(); voice != nil {
		for _, account := range voice.Accounts {
			secret[deploy.VoiceKey(account)] = VoiceKey(account)
			r.Cloud.SetVoiceAccount(VoiceKey(account), localaws.VoiceAccount{Limit: VoiceLimit})
		}
	}
	maps.Copy(secret, r.options.Secrets)
	encoded, err := json.Marshal(secret)
	made(nil, err)
	made(secretsmanager.NewFromConfig(sdk).CreateSecret(ctx, &secretsmanager.CreateSecretInput{Name: &names.Secret, SecretString: aws.String(string(encoded))}))
	return errors.Join(failures...)
}
