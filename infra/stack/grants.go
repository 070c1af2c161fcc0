package stack

import (
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/fleet"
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

func (s *Sentinel) allowBlueprints(p policy) {
	relaunched := s.allowing(alert.RelaunchEC2)
	if len(relaunched) == 0 {
		return
	}
	p.allow("s3:GetObject s3:PutObject", s.objects(fleet.BlueprintPrefix)...)
	p.allow("s3:ListBucket", *s.WorkBucket.BucketArn())
	p.allow("ec2:DescribeVolumes ec2:DescribeSpotInstanceRequests", anyResource)
	for _, component := range relaunched {
		// User data can hold secrets, so no other instance's may be read.
		p.allowIf(tagged("aws:ResourceTag/", component), "ec2:DescribeInstanceAttribute", arn("ec2", "instance/*"))
	}
}

func tagged(conditionKey string, component config.Component) equals {
	condition := equals{}
	for key, value := range component.EC2.Tags {
		condition[conditionKey+key] = value
	}
	return condition
}

// profileID matches an inference profile's id, which is a geography and then a model's id.
var profileID = regexp.MustCompile(`^(?:us|us-gov|eu|apac|jp|au|ca|in|global)\.(.+\..+)$`)

func (s *Sentinel) allowModel(p policy) {
	id := s.cfg.Model.ID
	if id == config.NoModel {
		return
	}
	// A profile sends each request on to its model in any of several regions.
	everywhere := func(model string) string { return arnIn("bedrock", "*", "", "foundation-model/"+model) }
	name := id[strings.LastIndexByte(id, '/')+1:]
	var resources []string
	switch profile := profileID.FindStringSubmatch(name); {
	case profile != nil && name == id:
		resources = []string{arn("bedrock", "inference-profile/"+id), everywhere(profile[1])}
	case profile != nil:
		resources = []string{id, everywhere(profile[1])}
	case strings.Contains(id, ":application-inference-profile/"):
		// Its ARN does not say which model is behind it.
		resources = []string{id}
		p.allowIf(equals{"bedrock:InferenceProfileArn": id}, "bedrock:InvokeModel", everywhere("*"))
	case name != id:
		resources = []string{id}
	default:
		resources = []string{arnIn("bedrock", *awscdk.Aws_REGION(), "", "foundation-model/"+id)}
	}
	p.allow("bedrock:InvokeModel", append(resources, arn("bedrock", "project/default"))...)
}

func (s *Sentinel) allowNotifying(p policy) {
	p.allow("sns:Publish", *s.Topic.TopicArn())
	if inbox := s.cfg.Host.Inbox; inbox != nil {
		p.allow("dynamodb:PutItem", tableARN(inbox.Table))
	}
	users := s.cfg.Host.Users
	if users == nil {
		return // With no owners' numbers, every page goes through the topic.
	}
	allowHostTable(p, "dynamodb:GetItem", users.Table, users.Keys)
	// A phone number has no ARN, so it is granted as whatever is not a topic.
	p.allowExcept("sns:Publish", arnIn("sns", "*", "*", "*"))
	p.allowIf(equals{"aws:CalledViaLast": "sns.amazonaws.com"}, "sms-voice:SendTextMessage", anyResource)
}

func (s *Sentinel) allowRecoveries(p policy) {
	var workers []string
	for _, worker := range s.rerunnable() {
		workers = append(workers, arn("lambda", "function:"+worker.Lambda.Function))
	}
	p.allow("lambda:InvokeFunction", workers...)
	if len(s.allowing(alert.SkipStep, alert.AbortJob)) > 0 {
		p.allow("dynamodb:UpdateItem", tableARN(s.cfg.Host.Jobs.Table))
	}
	if len(s.allowing(alert.RotateAccount)) > 0 {
		voice := s.cfg.OfKind(config.KindElevenLabs)[0].ElevenLabs
		allowHostTable(p, "dynamodb:GetItem dynamodb:UpdateItem", voice.UsageTable, voice.UsageKeys)
	}
	s.allowRelaunch(p)
}

func (s *Sentinel) allowRelaunch(p policy) {
	relaunched := s.allowing(alert.RelaunchEC2)
	if len(relaunched) == 0 {
		return
	}
	s.allowBlueprints(p)
	instances := arn("ec2", "instance/*")
	for _, component := range relaunched {
		p.allowIf(tagged("aws:ResourceTag/", component), "ec2:TerminateInstances", instances)
		p.allowIf(tagged("aws:RequestTag/", component), "ec2:RunInstances", instances)
		p.allowIf(equals{"iam:PassedToService": "ec2.amazonaws.com"}, "iam:PassRole",
			arnIn("iam", "", *awscdk.Aws_ACCOUNT_ID(), "role/"+component.EC2.Role))
	}
	// A launch needs the right on each of its parts too. These come from the instance
	// replaced, so they are not known here; a subnet or an image may be another account's.
	var parts []string
	for _, kind := range []string{"image", "snapshot", "subnet", "security-group", "network-interface", "volume", "key-pair", "launch-template", "spot-instances-request"} {
		parts = append(parts, arnIn("ec2", *awscdk.Aws_REGION(), "*", kind+"/*"))
	}
	p.allow("ec2:RunInstances", parts...)
	p.allowIf(equals{"ec2:CreateAction": "RunInstances"}, "ec2:CreateTags", arn("ec2", "*/*"))
}
