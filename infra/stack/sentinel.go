// Package stack owns SENTINEL's AWS resources, as a CDK construct that any app can import:
//
//	cfg, err := config.Load("sentinel.yaml")
//	...
//	sentinel, err := stack.New(myStack, "Sentinel", stack.Props{Config: cfg})
//	...
//	worker.Role().AddManagedPolicy(sentinel.WorkerPolicy)
//
// Every physical name derives from the configuration, and nothing is looked up, so
// synthesis needs no account. It relies on no feature flag.
package stack

import (
	"errors"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsdynamodb"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awss3"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssecretsmanager"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssns"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssqs"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/rrq-factory/sentinel/infra/bundle"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/config/deployable"
)

// Props says what to deploy.
type Props struct {
	// Config comes from config.Load or config.Parse. The functions read the text
	// that it was parsed from, so a change made to it afterwards never reaches them.
	Config *config.Config
	// Build defaults to the local Go toolchain.
	Build bundle.Builder
}

// Sentinel is one deployment.
type Sentinel struct {
	constructs.Construct

	Forwarder, Poller, Handler, Brief awslambda.Function
	AlertsTable, HeartbeatTable       awsdynamodb.Table
	WorkBucket                        awss3.Bucket
	Secret                            awssecretsmanager.Secret
	// Topic is the operator's feed.
	Topic awssns.Topic
	// Observations may be the on-failure destination of any watched worker.
	Observations       awssqs.Queue
	Alerts, Recoveries awssqs.Queue
	// DeadLetters and FailedLogs hold what could not be processed.
	DeadLetters, FailedLogs awssqs.Queue
	// WorkerPolicy is for the roles of watched Lambdas, and InstancePolicy for those of watched instances.
	WorkerPolicy, InstancePolicy awsiam.ManagedPolicy
	// Subscriptions holds the log subscriptions. Make it depend on any watched log group that the same stack creates.
	Subscriptions constructs.Construct
	// SigNoz is nil unless the configuration asks for it.
	SigNoz *SigNoz

	cfg   *config.Config
	names config.Names
}

// New adds a deployment to the stack that holds scope. Its error names the key and line of each fault in the configuration.
func New(scope constructs.Construct, id string, props Props) (*Sentinel, error) {
	if props.Config == nil {
		return nil, errors.New("stack.Props.Config is required")
	}
	if err := deployable.Check(props.Config); err != nil {
		return nil, err
	}
	s := &Sentinel{Construct: constructs.NewConstruct(scope, &id), cfg: props.Config, names: props.Config.Names()}
	s.addStorage()
	s.addQueues()
	if err := s.addTopic(); err != nil {
		return nil, err
	}
	if s.cfg.Deploy.SigNoz {
		s.SigNoz = NewSigNoz(s.Construct, "SigNoz")
	}
	if err := s.addFunctions(props.Build); err != nil {
		return nil, err
	}
	s.grantForwarder()
	s.grantPoller()
	s.grantHandler()
	s.grantBrief()
	s.addWatchedPolicies()
	s.addTriggers()
	s.addAlarms()
	return s, nil
}

// NewStack gives a deployment a stack of its own, for whichever account and region the CDK CLI is pointed at.
func NewStack(app constructs.Construct, props Props) (*Sentinel, error) {
	stack := awscdk.NewStack(app, new(props.Config.Names().Stack), &awscdk.StackProps{
		Description: new("SENTINEL watches a pipeline, recovers its failures, and wakes a person only when that fails"),
	})
	s, err := New(stack, "Sentinel", props)
	if err != nil {
		return nil, err
	}
	output := func(name string, value *string, description string) {
		awscdk.NewCfnOutput(stack, &name, &awscdk.CfnOutputProps{Value: value, Description: &description})
	}
	output("WorkBucket", s.WorkBucket.BucketName(), "The value of SENTINEL_WORK_BUCKET in each watched Lambda")
	output("WorkerPolicy", s.WorkerPolicy.ManagedPolicyArn(), "Attach to the role of each watched Lambda")
	output("InstancePolicy", s.InstancePolicy.ManagedPolicyArn(), "Attach to the role of each instance that sends heartbeats")
	output("OnFailureDestination", s.Observations.QueueArn(), "The on-failure destination for asynchronous workers")
	output("OperatorTopic", s.Topic.TopicArn(), "Carries the alarms, and the pages that reach no owner")
	output("Secret", &s.names.Secret, "Holds the keys of the collector, Inngest and ElevenLabs as one JSON object")
	if s.SigNoz != nil {
		output("SigNozEndpoint", s.SigNoz.Endpoint(), "The value of SIGNOZ_ENDPOINT in the secret")
		output("SigNozInstance", s.SigNoz.Instance.InstanceId(), "The target for aws ssm start-session")
	}
	return s, nil
}

// kept outlives the stack, yet lets a first deployment that fails roll back without leaving its name taken.
const kept = awscdk.RemovalPolicy_RETAIN_ON_UPDATE_OR_DELETE

const day = 24 * time.Hour

func duration(d time.Duration) awscdk.Duration {
	return awscdk.Duration_Seconds(new(d.Round(time.Second).Seconds()))
}

// excuse turns off rules for one resource, in both cfn-lint and the CDK's own validation, which share their ids.
func excuse(resource awscdk.CfnResource, reason string, rules ...string) {
	resource.AddMetadata(new("cfn-lint"), map[string]any{"config": map[string]any{"ignore_checks": rules}, "reason": reason})
	for _, rule := range rules {
		awscdk.Validations_Of(resource).Acknowledge(&awscdk.Acknowledgment{Id: new("CloudFormation-Validate::" + rule), Reason: &reason})
	}
}
