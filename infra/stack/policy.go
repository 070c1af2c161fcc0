package stack

import (
	"slices"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/jsii-runtime-go"
)

// anyResource is for actions that IAM cannot scope.
const anyResource = "*"

// resourcesPerStatement keeps a statement small enough for the CDK to move to a
// managed policy when a role outgrows its inline one.
const resourcesPerStatement = 30

// equals is a StringEquals condition.
type equals map[string]string

// policy writes a role's statements one action at a time, since the CDK's own grants allow whole families.
type policy struct{ role awsiam.IRole }

// allow grants actions, separated by spaces. With no resources it grants nothing.
func (p policy) allow(actions string, resources ...string) { p.allowIf(nil, actions, resources...) }

func (p policy) allowIf(condition equals, actions string, resources ...string) {
	for some := range slices.Chunk(resources, resourcesPerStatement) {
		p.role.AddToPrincipalPolicy(statement(condition, actions, some...))
	}
}

// allowExcept grants actions on everything but one pattern.
func (p policy) allowExcept(actions, pattern string) {
	except := statement(nil, actions)
	except.AddNotResources(&pattern)
	p.role.AddToPrincipalPolicy(except)
}

func statement(condition equals, actions string, resources ...string) awsiam.PolicyStatement {
	props := &awsiam.PolicyStatementProps{Actions: jsii.Strings(strings.Fields(actions)...), Resources: jsii.Strings(resources...)}
	if condition != nil {
		props.Conditions = &map[string]any{"StringEquals": condition}
	}
	return awsiam.NewPolicyStatement(props)
}

// arn names a resource in the stack's own account and region.
func arn(service, resource string) string {
	return arnIn(service, *awscdk.Aws_REGION(), *awscdk.Aws_ACCOUNT_ID(), resource)
}

func arnIn(service, region, account, resource string) string {
	return strings.Join([]string{"arn", *awscdk.Aws_PARTITION(), service, region, account, resource}, ":")
}

func tableARN(name string) string { return arn("dynamodb", "table/"+name) }

func bucketARN(name string) string { return arnIn("s3", "", "", name) }
