package stack

import (
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsevents"
	"github.com/aws/aws-cdk-go/awscdk/v2/awseventstargets"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslogs"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsscheduler"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssqs"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/app/poller"
	"github.com/rrq-factory/sentinel/pkg/config"
)

// leastConcurrency is the lowest limit that Lambda accepts for a queue.
const leastConcurrency = 2

func (s *Sentinel) addTriggers() {
	s.subscribeToLogs()
	s.schedulePolls()
	s.scheduleBrief()
	// Each queue has its own limit, so that slow recoveries never hold up a new failure or a text.
	s.consume("Observations", s.Observations, 10, leastConcurrency)
	s.consume("Alerts", s.Alerts, 10, leastConcurrency)
	s.consume("Recoveries", s.Recoveries, 1, s.cfg.Deploy.Recoveries)
}

func (s *Sentinel) consume(id string, queue awssqs.Queue, batch, concurrency int) {
	s.Handler.AddEventSourceMapping(&id, &awslambda.EventSourceMappingOptions{
		EventSourceArn: queue.QueueArn(), ReportBatchItemFailures: new(true),
		BatchSize: new(float64(batch)), MaxConcurrency: new(float64(concurrency)),
	})
}

func (s *Sentinel) subscribeToLogs() {
	awslambda.NewCfnEventInvokeConfig(s.Construct, new("ForwarderRetries"), &awslambda.CfnEventInvokeConfigProps{
		FunctionName: s.Forwarder.FunctionName(), Qualifier: new("$LATEST"),
		DestinationConfig: &awslambda.CfnEventInvokeConfig_DestinationConfigProperty{
			OnFailure: &awslambda.CfnEventInvokeConfig_OnFailureProperty{Destination: s.FailedLogs.QueueArn()},
		},
	})
	s.Subscriptions = constructs.NewConstruct(s.Construct, new("Subscriptions"))
	workers := s.cfg.OfKind(config.KindLambda)
	if len(workers) == 0 {
		return
	}
	// One permission serves all: a function's policy holds 20 KB, which is some 50 log groups named one by one.
	permission := awslambda.NewCfnPermission(s.Construct, new("LogsMayInvoke"), &awslambda.CfnPermissionProps{
		Action: new("lambda:InvokeFunction"), FunctionName: s.Forwarder.FunctionArn(), Principal: new("logs.amazonaws.com"),
		SourceAccount: awscdk.Aws_ACCOUNT_ID(), SourceArn: new(arn("logs", "log-group:*")),
	})
	for _, worker := range workers {
		// Named for the group, a filter is left alone when its component is renamed, and so needs no spare slot.
		group := worker.Lambda.LogGroup
		awslogs.NewCfnSubscriptionFilter(s.Subscriptions, new(alert.Digest(group)), &awslogs.CfnSubscriptionFilterProps{
			FilterName: &s.names.Stack, LogGroupName: &group, FilterPattern: new(""), DestinationArn: s.Forwarder.FunctionArn(),
		}).AddResourceDependency(permission, nil)
	}
}

func (s *Sentinel) schedulePolls() {
	// A late or repeated poll would run beside the next one, which sees all that it would have.
	s.Poller.ConfigureAsyncInvoke(&awslambda.EventInvokeConfigOptions{RetryAttempts: new(0.0), MaxEventAge: duration(time.Minute)})
	rule := func(id string, props awsevents.RuleProps) {
		awsevents.NewRule(s.Construct, &id, &props).AddTarget(awseventstargets.NewLambdaFunction(s.Poller,
			&awseventstargets.LambdaFunctionProps{MaxEventAge: duration(alert.PollInterval)}))
	}
	rule("Poll", awsevents.RuleProps{Schedule: awsevents.Schedule_Rate(awscdk.Duration_Minutes(new(alert.PollInterval.Minutes())))})
	if !s.has(config.KindEC2) {
		return
	}
	rule("SpotWarning", awsevents.RuleProps{EventPattern: &awsevents.EventPattern{
		Source: jsii.Strings(poller.EC2Source), DetailType: jsii.Strings(poller.SpotWarning),
	}})
	// A running instance's blueprint is captured at once, in case it ends before the next poll.
	rule("InstanceState", awsevents.RuleProps{EventPattern: &awsevents.EventPattern{
		Source: jsii.Strings(poller.EC2Source), DetailType: jsii.Strings(poller.StateChange),
		Detail: &map[string]any{"state": []string{"running", "shutting-down", "terminated", "stopping", "stopped"}},
	}})
}

func (s *Sentinel) scheduleBrief() {
	role := awsiam.NewRole(s.Construct, new("SchedulerRole"), &awsiam.RoleProps{
		AssumedBy: awsiam.NewServicePrincipal(new("scheduler.amazonaws.com"), &awsiam.ServicePrincipalOpts{
			Conditions: &map[string]any{"StringEquals": equals{"aws:SourceAccount": *awscdk.Aws_ACCOUNT_ID()}},
		}),
	})
	policy{role}.allow("lambda:InvokeFunction", *s.Brief.FunctionArn())
	hour, minute, _ := strings.Cut(s.cfg.Brief.Time, ":")
	awsscheduler.NewCfnSchedule(s.Construct, new("BriefSchedule"), &awsscheduler.CfnScheduleProps{
		Name:                       &s.names.Brief,
		ScheduleExpression:         new(fmt.Sprintf("cron(%s %s * * ? *)", strings.TrimPrefix(minute, "0"), strings.TrimPrefix(hour, "0"))),
		ScheduleExpressionTimezone: &s.cfg.Brief.TimeZone,
		FlexibleTimeWindow:         &awsscheduler.CfnSchedule_FlexibleTimeWindowProperty{Mode: new("OFF")},
		Target: &awsscheduler.CfnSchedule_TargetProperty{
			Arn: s.Brief.FunctionArn(), RoleArn: role.RoleArn(), Input: new(`{"scheduled":true}`),
		},
	})
}
