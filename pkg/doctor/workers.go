package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/awserr"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/discover"
	"github.com/rrq-factory/sentinel/pkg/fleet"
	"github.com/rrq-factory/sentinel/pkg/ledger"
	"github.com/rrq-factory/sentinel/pkg/worker"
)

// filterSlots is how many subscription filters a log group is documented to take.
const filterSlots = 2

func checkWorkers(_ context.Context, v *visit) {
	components := v.Config.OfKind(config.KindLambda)
	if v.skipIf(len(components) == 0, "no Lambda is configured") {
		return
	}
	functions, err := v.functions()
	if !v.saw(err, "the workers", "lambda:ListFunctions") {
		return
	}
	for _, component := range components {
		want, key := component.Lambda, "components."+component.Name+".lambda"
		function, exists := functions[want.Function]
		if !exists {
			v.add(Problem, fmt.Sprintf("function %s does not exist in %s", want.Function, v.SDK.Region), "correct `"+key+".function`; `sentinel init` finds the real names")
			continue
		}
		if group := discover.LogGroup(function); group != want.LogGroup {
			v.add(Problem, fmt.Sprintf("%s logs to %s, and SENTINEL reads %s", want.Function, group, want.LogGroup), fmt.Sprintf("set `%s.logGroup: %q` and deploy", key, group))
		}
		if timeout := (config.Duration{Duration: discover.Timeout(function)}); timeout != want.Timeout {
			severity := Warning
			if timeout.Duration > want.Timeout.Duration {
				severity = Problem // SENTINEL would give up on a run that is still working
			}
			v.add(severity, fmt.Sprintf("%s has a timeout of %s, and SENTINEL waits for %s", want.Function, timeout, want.Timeout), fmt.Sprintf("set `%s.timeout: %s` and deploy", key, timeout))
		}
		v.logLevels(function)
	}
}

func (v *visit) logLevels(function types.FunctionConfiguration) {
	name, logging := *function.FunctionName, function.LoggingConfig
	if logging == nil || logging.LogFormat != types.LogFormatJson {
		return
	}
	// The command replaces the whole logging configuration, so the group is named again.
	fix := fmt.Sprintf("run `aws lambda update-function-configuration --function-name %s --logging-config %s`",
		shellWord(name), shellWord("LogFormat=JSON,SystemLogLevel=INFO,ApplicationLogLevel=INFO,LogGroup="+discover.LogGroup(function)))
	if logging.SystemLogLevel == types.SystemLogLevelWarn {
		v.add(Problem, name+" has system log level WARN, which hides the START and REPORT lines by which SENTINEL follows a run to its end", fix)
	}
	switch level := logging.ApplicationLogLevel; level {
	case types.ApplicationLogLevelFatal:
		v.add(Problem, name+" has application log level FATAL, which hides its errors", fix)
	case types.ApplicationLogLevelWarn, types.ApplicationLogLevelError:
		v.add(Warning, fmt.Sprintf("%s has application log level %s, which hides the INFO lines that tie a timeout to its job", name, level), fix)
	default:
	}
}

func checkLogGroups(ctx context.Context, v *visit) {
	components := v.Config.OfKind(config.KindLambda)
	if v.skipIf(len(components) == 0, "no Lambda is configured") {
		return
	}
	deployed, _ := v.isDeployed() // the groups and their slots can be checked either way
	logs, forwarder := cloudwatchlogs.NewFromConfig(v.SDK), v.arn("lambda", "function:"+v.names.Forwarder)
	inParallel(components, func(component config.Component) {
		group := component.Lambda.LogGroup
		reply, err := logs.DescribeSubscriptionFilters(ctx, &cloudwatchlogs.DescribeSubscriptionFiltersInput{LogGroupName: &group})
		if awserr.NotFound(err) {
			v.add(Problem, "log group "+group+" does not exist, and the stack cannot subscribe to one that is missing",
				fmt.Sprintf("correct `components.%s.lambda.logGroup` or, if the function has never run, run `aws logs create-log-group --log-group-name %s`", component.Name, shellWord(group)))
			return
		} else if !v.saw(err, "log group "+group, "logs:DescribeSubscriptionFilters") {
			return
		}
		var others []string
		for _, filter := range reply.SubscriptionFilters {
			if aws.ToString(filter.DestinationArn) == forwarder {
				return
			}
			others = append(others, aws.ToString(filter.FilterName))
		}
		if len(others) >= filterSlots {
			v.add(Problem, fmt.Sprintf("log group %s has no free subscription slot: it has %s", group, strings.Join(others, ", ")),
				fmt.Sprintf("remove one with `aws logs delete-subscription-filter --log-group-name %s --filter-name NAME`, then deploy", shellWord(group)))
		} else if deployed {
			v.add(Problem, "log group "+group+" is not subscribed to the forwarder, so its failures go unseen", restore)
		}
	})
}

func checkSavedInputs(ctx context.Context, v *visit) {
	rerun := slices.DeleteFunc(v.Config.OfKind(config.KindLambda), func(c config.Component) bool {
		return !c.Allows(alert.RestartLambda) && !c.Allows(alert.RetryS3Write) && !c.Allows(alert.RotateAccount)
	})
	if v.skipIf(len(rerun) == 0, "no Lambda may be invoked again") {
		return
	}
	deployed, known := v.isDeployed()
	if !known {
		return
	}
	functions, _ := v.functions() // known to have been read
	rerun = slices.DeleteFunc(rerun, func(c config.Component) bool { return functions[c.Lambda.Function].FunctionName == nil })
	v.skipIf(len(rerun) == 0, "the functions are missing")
	inParallel(rerun, func(component config.Component) {
		v.savedInputs(ctx, component, functions[component.Lambda.Function], deployed)
	})
}

func (v *visit) savedInputs(ctx context.Context, component config.Component, function types.FunctionConfiguration, deployed bool) {
	name, bucket := component.Lambda.Function, v.workBucket()
	environment := cmp.Or(function.Environment, &types.EnvironmentResponse{})
	if failure := environment.Error; failure != nil {
		v.saw(errors.New(aws.ToString(failure.Message)), "the environment of "+name, "kms:Decrypt")
		return
	}
	join := fmt.Sprintf("set %s=%s on the function, attach the stack's WorkerPolicy to its role, and wrap its handler in the worker kit (docs/workers.md)", worker.BucketVariable, bucket)
	switch target := environment.Variables[worker.BucketVariable]; {
	case target == "":
		v.withoutKit(ctx, component, deployed, join)
	case target != bucket:
		v.add(Problem, fmt.Sprintf("%s saves its inputs in %s, where this deployment does not look", name, target), join)
	case deployed:
		saved, err := v.objects.ListObjectsV2(ctx, &s3.ListObjectsV2Input{Bucket: &bucket, Prefix: aws.String(ledger.InputKey(name, "")), MaxKeys: aws.Int32(1)})
		if v.saw(err, "the inputs of "+name, "s3:ListBucket") && len(saved.Contents) == 0 {
			v.add(Warning, name+" names the work bucket but has no input saved in it",
				"let it run once; if this stays, check that its handler is wrapped in the worker kit and that its role has the stack's WorkerPolicy")
		}
	}
}

// withoutKit accepts an on-failure destination in the kit's place, for an asynchronous worker.
func (v *visit) withoutKit(ctx context.Context, component config.Component, deployed bool, join string) {
	name := component.Lambda.Function
	if component.Lambda.Async {
		settings, err := v.lambda.GetFunctionEventInvokeConfig(ctx, &lambda.GetFunctionEventInvokeConfigInput{FunctionName: &name})
		if !awserr.NotFound(err) && !v.saw(err, "the on-failure destination of "+name, "lambda:GetFunctionEventInvokeConfig") {
			return
		}
		queue := v.arn("sqs", v.names.Observations)
		if err == nil && settings.DestinationConfig != nil && settings.DestinationConfig.OnFailure != nil &&
			aws.ToString(settings.DestinationConfig.OnFailure.Destination) == queue {
			return
		}
		join += ", or make " + queue + " its on-failure destination"
	}
	message := name + " saves no input, so SENTINEL cannot invoke it again"
	if deployed {
		v.add(Problem, message, join)
	} else {
		v.add(Warning, message, "after deploying, "+join)
	}
}

func checkInstances(ctx context.Context, v *visit) {
	components := v.Config.OfKind(config.KindEC2)
	if v.skipIf(len(components) == 0, "no EC2 component is configured") {
		return
	}
	instances := fleet.New(ec2.NewFromConfig(v.SDK), v.objects, v.workBucket(), v.Config)
	inParallel(components, func(component config.Component) {
		key := "components." + component.Name + ".ec2"
		if !component.EC2.Agent {
			v.add(Note, component.Name+" has no heartbeat agent, so an instance that hangs is not noticed by its silence",
				"run its job under `sentinel heartbeat` (docs/ec2.md), then set `"+key+".agent: true`")
		}
		found, err := instances.OfComponent(ctx, component.Name)
		if v.saw(err, "the instances of "+component.Name, "ec2:DescribeInstances") && len(found) == 0 {
			v.add(Note, "no instance has the tags of "+component.Name+", which is as expected between jobs",
				"run doctor again during a job; if this stays, correct `"+key+".tags`")
		}
	})
}
