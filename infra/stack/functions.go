package stack

import (
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslogs"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/rrq-factory/sentinel/infra/bundle"
	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/deploy"
)

const (
	// handlerMargin is the handler's time before and after the worker that it waits for.
	handlerMargin = 2 * time.Minute
	// shortestHandler serves where no worker is waited for. It outlasts a lease.
	shortestHandler = 5 * time.Minute
	// pollerTimeout ends each poll before the next begins.
	pollerTimeout = alert.PollInterval - 20*time.Second
	// formerCeiling is the longest timeout that the template linters know of.
	formerCeiling = 15 * time.Minute
)

type function struct {
	id, name    string
	source      bundle.Function
	description string
	needs       []deploy.Variable
	timeout     time.Duration
	megabytes   float64
}

func (s *Sentinel) addFunctions(build bundle.Builder) (err error) {
	if build == nil {
		build = bundle.Go("linux", "arm64")
	}
	for _, each := range []struct {
		field *awslambda.Function
		function
	}{
		{&s.Forwarder, function{"Forwarder", s.names.Forwarder, bundle.Forwarder, "Ships the workers' logs and finds failures in them",
			deploy.ForwarderNeeds, time.Minute, 256}},
		{&s.Poller, function{"Poller", s.names.Poller, bundle.Poller, "Runs the checks and nudges overdue alerts",
			deploy.PollerNeeds, pollerTimeout, 256}},
		{&s.Handler, function{"Handler", s.names.Handler, bundle.Handler, "Records, recovers, verifies and escalates failures",
			deploy.HandlerNeeds, s.handlerTimeout(), 256}},
		{&s.Brief, function{"Brief", s.names.Brief, bundle.Brief, "Writes the morning brief",
			deploy.BriefNeeds, 5 * time.Minute, 256}},
	} {
		if *each.field, err = s.newFunction(each.function, build); err != nil {
			return err
		}
	}
	return nil
}

// handlerTimeout lets the handler wait for any worker that it may invoke.
func (s *Sentinel) handlerTimeout() time.Duration {
	timeout := shortestHandler
	for _, worker := range s.rerunnable() {
		timeout = max(timeout, worker.Lambda.Timeout.Duration+handlerMargin)
	}
	return timeout
}

// newFunction reserves no concurrency: on an account whose limit is 10, any reservation fails the deployment.
func (s *Sentinel) newFunction(f function, build bundle.Builder) (awslambda.Function, error) {
	environment, err := s.environment(f.needs)
	if err != nil {
		return nil, fmt.Errorf("declare the %s: %w", f.source, err)
	}
	code := filepath.Join(*awscdk.Stage_Of(s.Construct).Outdir(), "build", f.name)
	if err := bundle.Write(code, f.source, s.cfg, build); err != nil {
		return nil, err
	}
	scope := constructs.NewConstruct(s.Construct, &f.id)
	logs := awslogs.NewLogGroup(scope, new("Logs"), &awslogs.LogGroupProps{
		LogGroupName: new("/aws/lambda/" + f.name), Retention: awslogs.RetentionDays_ONE_MONTH, RemovalPolicy: awscdk.RemovalPolicy_DESTROY,
	})
	role := awsiam.NewRole(scope, new("Role"), &awsiam.RoleProps{AssumedBy: awsiam.NewServicePrincipal(new("lambda.amazonaws.com"), nil)})
	p := policy{role}
	p.allow("logs:CreateLogStream logs:PutLogEvents", *logs.LogGroupArn())
	props := &awslambda.FunctionProps{
		FunctionName: &f.name, Description: &f.description,
		Runtime: awslambda.Runtime_PROVIDED_AL2023(), Architecture: awslambda.Architecture_ARM_64(),
		Code: awslambda.Code_FromAsset(&code, nil), Handler: new(bundle.Executable),
		Timeout: duration(f.timeout), MemorySize: &f.megabytes,
		Environment: &environment, LogGroup: logs, Role: role,
	}
	if s.SigNoz != nil {
		props.Vpc, props.SecurityGroups = s.SigNoz.Network, &[]awsec2.ISecurityGroup{s.SigNoz.Senders}
		p.allow(`ec2:CreateNetworkInterface ec2:DeleteNetworkInterface ec2:DescribeNetworkInterfaces ec2:DescribeSubnets
			ec2:AssignPrivateIpAddresses ec2:UnassignPrivateIpAddresses`, anyResource)
	}
	declared := awslambda.NewFunction(scope, new("Default"), props)
	if f.timeout > formerCeiling {
		excuse(declared.Node().DefaultChild().(awscdk.CfnResource), "Lambda has allowed 1,800 seconds since November 2026", "E3034", "E3717")
	}
	return declared, nil
}

func (s *Sentinel) environment(needs []deploy.Variable) (map[string]*string, error) {
	values := map[deploy.Variable]*string{
		deploy.ConfigPath:        new(bundle.ConfigPath),
		deploy.SecretID:          s.Secret.SecretArn(),
		deploy.AlertsTable:       s.AlertsTable.TableName(),
		deploy.HeartbeatTable:    s.HeartbeatTable.TableName(),
		deploy.ObservationsQueue: s.Observations.QueueUrl(),
		deploy.AlertsQueue:       s.Alerts.QueueUrl(),
		deploy.RecoveriesQueue:   s.Recoveries.QueueUrl(),
		deploy.DeadLettersQueue:  s.DeadLetters.QueueUrl(),
		deploy.FailedLogsQueue:   s.FailedLogs.QueueUrl(),
		deploy.OperatorTopic:     s.Topic.TopicArn(),
		deploy.WorkBucket:        s.WorkBucket.BucketName(),
	}
	environment := map[string]*string{}
	for _, variable := range append([]deploy.Variable{deploy.ConfigPath, deploy.SecretID}, needs...) {
		if environment[string(variable)] = values[variable]; values[variable] == nil {
			return nil, errors.New("the stack has no value for " + string(variable))
		}
	}
	return environment, nil
}
