package iamcheck

import (
	"strings"

	"github.com/rrq-factory/sentinel/internal/localaws"
)

// needs maps each permission that a function needs to the reason.
type needs map[localaws.Permission]string

func (n needs) add(reason, resource string, actions ...string) {
	for _, action := range actions {
		need := localaws.Permission{Action: action, Resource: resource}
		if n[need] == "" {
			n[need] = reason
		}
	}
}

// needs lists what the function's calls need, and then what no call shows. An implicit
// need is held to the same rule as any other: the role must allow it, and only while it is one.
func (s *subject) needs(calls []localaws.Call) needs {
	all := needs{}
	for _, call := range calls {
		if call.Caller != string(s.id) {
			continue
		}
		// These include a launch's iam:PassRole and ec2:CreateTags, and each write within a transaction.
		for _, need := range call.Needs {
			all.add("it calls "+call.Operation, need.Resource, need.Action)
			all.addImpliedBy(need)
		}
	}
	s.addLambdasOwn(all)
	return all
}

func (n needs) addImpliedBy(need localaws.Permission) {
	switch {
	case need.Action == "s3:GetObject":
		bucket, _, _ := strings.Cut(need.Resource, "/")
		n.add("without it, S3 answers 403 rather than 404 for a missing object", bucket, "s3:ListBucket")
	case need.Action == "sns:Publish" && need.Resource == localaws.NoARN:
		n.add("SNS sends a text through End User Messaging with the caller's rights", localaws.NoARN, "sms-voice:SendTextMessage")
	case need.Action == "sns:CheckIfPhoneNumberIsOptedOut":
		n.add("SNS reads End User Messaging's opt-out list with the caller's rights", localaws.NoARN, "sms-voice:DescribeOptedOutNumbers")
	case need.Action == "bedrock:InvokeModel":
		n.add("Converse runs in the account's default project", arn("bedrock", "project/default"), need.Action)
	}
}

// addLambdasOwn adds what Lambda itself does with a function's role.
func (s *subject) addLambdasOwn(n needs) {
	n.add("Lambda writes the function's log", logGroupARN(s.LoggingConfig.LogGroup), "logs:CreateLogStream", "logs:PutLogEvents")
	for _, m := range s.mappings {
		if m.FunctionName == s.FunctionName {
			n.add("Lambda polls the queue", m.EventSourceArn, "sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes")
		}
	}
	if destination := s.onFailure(); destination != "" {
		n.add("Lambda keeps failed events there", destination, "sqs:SendMessage")
	}
	if s.VpcConfig != nil {
		n.add("Lambda attaches the function to its network", localaws.NoARN,
			"ec2:CreateNetworkInterface", "ec2:DeleteNetworkInterface", "ec2:DescribeNetworkInterfaces",
			"ec2:DescribeSubnets", "ec2:AssignPrivateIpAddresses", "ec2:UnassignPrivateIpAddresses")
	}
}

func (s *subject) onFailure() string {
	for _, each := range s.invokeConfigs {
		if each.FunctionName == s.FunctionName {
			return each.DestinationConfig.OnFailure.Destination
		}
	}
	return ""
}
