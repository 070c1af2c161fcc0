package stack_test

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/cdklabs/cdk-nag-go/cdknag/v2"

	"github.com/rrq-factory/sentinel/infra/stack"
)

// suppress lists each of cdk-nag's findings that is accepted, with the reason.
func suppress(s *stack.Sentinel) {
	accept := func(scope constructs.IConstruct, rule, reason string, findings ...string) {
		suppression := &cdknag.NagPackSuppression{Id: new("AwsSolutions-" + rule), Reason: &reason}
		if findings != nil {
			suppression.AppliesTo = &[]any{}
			for _, pattern := range findings {
				*suppression.AppliesTo = append(*suppression.AppliesTo, &cdknag.RegexAppliesTo{Regex: new("/" + pattern + "/")})
			}
		}
		suppressions := &[]*cdknag.NagPackSuppression{suppression}
		if scope == nil {
			cdknag.NagSuppressions_AddStackSuppressions(awscdk.Stack_Of(s.Construct), suppressions, nil)
		} else {
			cdknag.NagSuppressions_AddResourceSuppressions(scope, suppressions, new(true))
		}
	}
	// A large role's overflow policy does not exist until synthesis, so no narrower scope can name it.
	var anyPolicy constructs.IConstruct
	accept(s.WorkBucket, "S1", "Access logs would need a second bucket, to audit scratch objects that live 15 days.")
	accept(s.Secret, "SMG4", "It holds other vendors' keys, which only their owner can rotate.")
	accept(s.FailedLogs, "SQS3", "It is itself the end of the line, for the forwarder's failed events.")
	accept(anyPolicy, "IAM5", "Objects are named for requests, jobs and instances, so each grant covers one prefix or key pattern.",
		`^Resource::<\w+WorkBucket\w+\.Arn>\/(inputs|runs|receipts|dead|blueprints)\/\*$`, `^Resource::arn:<AWS::Partition>:s3:::[\w.-]+\/.*\*`)
	accept(anyPolicy, "IAM5", "Instances and their parts get their ids at launch; tags confine the grants on instances.",
		`^Resource::arn:<AWS::Partition>:ec2:`)
	accept(anyPolicy, "IAM5", "An inference profile sends requests to its one model in any region.",
		`:bedrock:\*::foundation-model\/[^*]+$`)
	accept(anyPolicy, "IAM5", "IAM cannot scope ec2:Describe, cloudwatch:GetMetricData, a text, or Lambda's network interfaces.", `^Resource::\*$`)
	accept(s.SigNoz.Network, "VPC7", "The network admits nothing from outside, and flow logs would be a record of SENTINEL's own calls.")
	accept(s.SigNoz.Instance, "IAM4", "AWS keeps this policy in step with the Session Manager agent.", `AmazonSSMManagedInstanceCore$`)
	accept(s.SigNoz.Instance, "EC28", "No alarm reads the instance's metrics, so paying for one a minute buys nothing.")
	accept(s.SigNoz.Instance, "EC29", "The data is on a retained disk, and protection would stop the stack from being removed.")
}
