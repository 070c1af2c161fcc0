package stack

import (
	"regexp"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/fleet"
)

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
	p.allow("sns:CheckIfPhoneNumberIsOptedOut", anyResource)
	p.allowIf(equals{"aws:CalledViaLast": "sns.amazonaws.com"}, "sms-voice:SendTextMessage sms-voice:DescribeOptedOutNumbers", anyResource)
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
		voice := s.cfg.Voice()
		allowHostTable(p, "dynamodb:GetItem dynamodb:UpdateItem", voice.UsageTable, voice.UsageKeys)
	}
	// A hung instance is ended before its work is done again, whether by a replacement or by its workflow.
	for _, component := range s.allowing(alert.RelaunchEC2, alert.RerunWorkflow) {
		if component.EC2 != nil {
			p.allowIf(tagged("aws:ResourceTag/", component), "ec2:TerminateInstances", arn("ec2", "instance/*"))
		}
	}
	s.allowRelaunch(p)
}

func (s *Sentinel) allowRelaunch(p policy) {
	relaunched := s.allowing(alert.RelaunchEC2)
	if len(relaunched) == 0 {
		return
	}
	s.allowBlueprints(p)
	for _, component := range relaunched {
		p.allowIf(tagged("aws:RequestTag/", component), "ec2:RunInstances", arn("ec2", "instance/*"))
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
