package stack

import (
	"slices"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/ledger"
	"github.com/rrq-factory/sentinel/pkg/store"
)

func (s *Sentinel) grantForwarder() {
	p := policy{s.Forwarder.Role()}
	p.allow("sqs:SendMessage", *s.Observations.QueueArn())
	p.allow("sqs:SendMessage", *s.FailedLogs.QueueArn())
	s.allowSecret(p)
}

func (s *Sentinel) grantPoller() {
	p := policy{s.Poller.Role()}
	p.allow("dynamodb:GetItem dynamodb:PutItem dynamodb:Query", *s.AlertsTable.TableArn())
	p.allow("dynamodb:Query", s.statusIndex())
	p.allow("sqs:SendMessage", *s.Observations.QueueArn())
	p.allow("sqs:SendMessage", *s.Alerts.QueueArn())
	if s.has(config.KindLambda) || s.has(config.KindTable) {
		p.allow("cloudwatch:GetMetricData", anyResource)
	}
	if s.has(config.KindEC2) {
		p.allow("dynamodb:GetItem dynamodb:Scan dynamodb:UpdateItem", *s.HeartbeatTable.TableArn())
		p.allow("ec2:DescribeInstances", anyResource)
		s.allowBlueprints(p)
	}
	s.allowReadingJobs(p)
	s.allowListingJobs(p)
	s.allowReadingChannels(p)
	s.allowAssets(p)
	s.allowSecret(p)
}

func (s *Sentinel) grantHandler() {
	p := policy{s.Handler.Role()}
	p.allow("sqs:ReceiveMessage sqs:DeleteMessage sqs:GetQueueAttributes sqs:ChangeMessageVisibility",
		*s.Observations.QueueArn(), *s.Alerts.QueueArn(), *s.Recoveries.QueueArn())
	p.allow("sqs:SendMessage", *s.Alerts.QueueArn(), *s.Recoveries.QueueArn(), *s.DeadLetters.QueueArn())
	p.allow("dynamodb:GetItem dynamodb:PutItem dynamodb:UpdateItem dynamodb:DeleteItem dynamodb:Query", *s.AlertsTable.TableArn())
	p.allow("s3:PutObject", s.objects(ledger.DeadPrefix)...)
	if s.has(config.KindLambda) {
		p.allow("s3:GetObject", s.objects(ledger.InputsPrefix, ledger.RunsPrefix, ledger.ReceiptsPrefix)...)
		p.allow("s3:PutObject", s.objects(ledger.InputsPrefix, ledger.RunsPrefix)...)
		p.allow("s3:ListBucket", *s.WorkBucket.BucketArn())
	}
	if s.has(config.KindEC2) {
		p.allow("dynamodb:GetItem", *s.HeartbeatTable.TableArn())
		p.allow("ec2:DescribeInstances", anyResource)
	}
	s.allowReadingJobs(p)
	s.allowReadingChannels(p)
	s.allowAssets(p)
	s.allowModel(p)
	s.allowRecoveries(p)
	s.allowNotifying(p)
	s.allowSecret(p)
}

func (s *Sentinel) grantBrief() {
	p := policy{s.Brief.Role()}
	p.allow("dynamodb:GetItem dynamodb:PutItem dynamodb:Query", *s.AlertsTable.TableArn())
	p.allow("dynamodb:Query", s.statusIndex())
	s.allowReadingChannels(p)
}

// addWatchedPolicies declares what the pipeline's own roles need. No worker may read a saved input.
func (s *Sentinel) addWatchedPolicies() {
	managed := func(id, description string, statements ...awsiam.PolicyStatement) awsiam.ManagedPolicy {
		return awsiam.NewManagedPolicy(s.Construct, &id, &awsiam.ManagedPolicyProps{Description: &description, Statements: &statements})
	}
	s.WorkerPolicy = managed("WorkerPolicy", "Lets a Lambda leave what SENTINEL needs to re-run it",
		statement(nil, "s3:PutObject", s.objects(ledger.InputsPrefix, ledger.RunsPrefix, ledger.ReceiptsPrefix)...),
		// S3 counts a write with If-Match as a read too.
		statement(nil, "s3:GetObject", s.objects(ledger.RunsPrefix, ledger.ReceiptsPrefix)...),
		statement(nil, "sqs:SendMessage", *s.Observations.QueueArn()))
	s.InstancePolicy = managed("InstancePolicy", "Lets an instance send heartbeats to SENTINEL",
		statement(nil, "dynamodb:PutItem", *s.HeartbeatTable.TableArn()))
}

func (s *Sentinel) has(kind config.Kind) bool { return len(s.cfg.OfKind(kind)) > 0 }

// allowing lists the components that allow any of the actions.
func (s *Sentinel) allowing(actions ...alert.Action) []config.Component {
	return slices.DeleteFunc(s.cfg.Sorted(), func(c config.Component) bool { return !slices.ContainsFunc(actions, c.Allows) })
}

// rerunnable lists the workers that the handler may invoke.
func (s *Sentinel) rerunnable() []config.Component {
	return s.allowing(alert.RestartLambda, alert.RetryS3Write, alert.RotateAccount)
}

func (s *Sentinel) objects(prefixes ...string) []string {
	var arns []string
	for _, prefix := range prefixes {
		arns = append(arns, *s.WorkBucket.ArnForObjects(new(prefix + "*")))
	}
	return arns
}

func (s *Sentinel) statusIndex() string {
	return *s.AlertsTable.TableArn() + "/index/" + store.StatusIndex
}

func (s *Sentinel) allowSecret(p policy) {
	p.allow("secretsmanager:GetSecretValue", *s.Secret.SecretArn())
}

// allowHostTable adds DescribeTable where it takes a look to choose between the key's shapes.
func allowHostTable(p policy, actions, table string, keys []config.KeyShape) {
	if len(keys) > 1 {
		actions += " dynamodb:DescribeTable"
	}
	p.allow(actions, tableARN(table))
}

func (s *Sentinel) allowReadingJobs(p policy) {
	if jobs := s.cfg.Host.Jobs; jobs != nil {
		allowHostTable(p, "dynamodb:GetItem", jobs.Table, jobs.Keys)
	}
}

func (s *Sentinel) allowListingJobs(p policy) {
	switch jobs := s.cfg.Host.Jobs; {
	case jobs == nil:
	case jobs.StatusIndex == "":
		p.allow("dynamodb:Scan", tableARN(jobs.Table))
	default:
		p.allow("dynamodb:Query", tableARN(jobs.Table)+"/index/"+jobs.StatusIndex)
	}
}

func (s *Sentinel) allowReadingChannels(p policy) {
	if channels := s.cfg.Host.Channels; channels != nil {
		allowHostTable(p, "dynamodb:GetItem dynamodb:Scan", channels.Table, channels.Keys)
	}
}

func (s *Sentinel) allowAssets(p policy) {
	for _, component := range s.cfg.OfKind(config.KindBucket) {
		bucket := bucketARN(component.Bucket.Name)
		var assets []string
		for _, asset := range component.Bucket.Assets {
			assets = append(assets, bucket+"/"+asset.KeyFor("*"))
		}
		p.allow("s3:GetObject", assets...)
		p.allow("s3:ListBucket", bucket)
	}
}
