package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/awserr"
	"github.com/rrq-factory/sentinel/pkg/config/deployable"
	"github.com/rrq-factory/sentinel/pkg/heartbeat"
	"github.com/rrq-factory/sentinel/pkg/pollstate"
	"github.com/rrq-factory/sentinel/pkg/store"
)

const restore = "run `cdk deploy`; if it finds no change, this was deleted by hand, and `cdk drift` shows what else was"

func checkConfiguration(_ context.Context, v *visit) {
	if err := deployable.Check(v.Config); err != nil {
		for line := range strings.SplitSeq(err.Error(), "\n") {
			v.add(Problem, line, "correct the file; `cdk deploy` refuses it as it is")
		}
	}
}

// checkStack wants the stack's names free before deployment, and its resources present after.
func checkStack(ctx context.Context, v *visit) {
	deployed, known := v.isDeployed()
	if !known {
		return
	}
	v.ownTable(ctx, "tables.alerts", store.TableDefinition(v.Config.Tables.Alerts), deployed)
	v.ownTable(ctx, "tables.heartbeats", heartbeat.TableDefinition(v.Config.Tables.Heartbeats), deployed)

	// CloudFormation adopts only what is retained, named in plain text and identified by that name, which leaves the tables.
	resource := func(what, action string, err error, free string) {
		missing := awserr.NotFound(err)
		switch {
		case !missing && !v.saw(err, what, action):
		case missing && deployed:
			v.add(Problem, what+" is missing", restore)
		case !missing && !deployed:
			v.add(Problem, what+" exists already, which will fail the deployment", "if an earlier deployment left it, "+free+"; otherwise change `name`")
		}
	}
	_, err := v.objects.HeadBucket(ctx, &s3.HeadBucketInput{Bucket: aws.String(v.workBucket())})
	resource("bucket "+v.workBucket(), "s3:ListBucket", err,
		"copy out what you want of it and run `aws s3 rb --force s3://"+v.workBucket()+"`")
	_, err = secretsmanager.NewFromConfig(v.SDK).DescribeSecret(ctx, &secretsmanager.DescribeSecretInput{SecretId: &v.names.Secret})
	resource("secret "+v.names.Secret, "secretsmanager:DescribeSecret", err,
		"copy out its keys and run `aws secretsmanager delete-secret --secret-id "+v.names.Secret+" --force-delete-without-recovery`")
	queues := sqs.NewFromConfig(v.SDK)
	inParallel([]string{v.names.Observations, v.names.Alerts, v.names.Recoveries, v.names.DeadLetters, v.names.FailedLogs}, func(name string) {
		_, err := queues.GetQueueUrl(ctx, &sqs.GetQueueUrlInput{QueueName: &name})
		resource("queue "+name, "sqs:GetQueueUrl", err, "delete it")
	})
	functions, _ := v.functions() // known to have been read
	for _, name := range v.names.Functions() {
		if _, exists := functions[name]; deployed && !exists {
			v.add(Problem, "function "+name+" is missing", restore)
		}
	}
}

func (v *visit) ownTable(ctx context.Context, key string, want *dynamodb.CreateTableInput, deployed bool) {
	name := *want.TableName
	table, seen := v.table(ctx, name)
	switch {
	case !seen:
	case table == nil:
		if deployed {
			v.add(Problem, "table "+name+" is missing", "check `"+key+"`, and "+restore)
		}
	case !slices.Equal(keyNames(table.KeySchema), keyNames(want.KeySchema)):
		v.add(Problem, fmt.Sprintf("table %s exists already with key (%s), where SENTINEL needs its own with (%s)", name, keyList(table.KeySchema), keyList(want.KeySchema)),
			fmt.Sprintf("set `%s` to another name or, if nothing uses that table, delete it with `aws dynamodb delete-table --table-name %s`", key, shellWord(name)))
	case !deployed:
		v.add(Problem, "table "+name+" exists already, which will fail the deployment",
			"if an earlier deployment left it, adopt it with `cdk deploy --import-existing-resources`; otherwise set `"+key+"` to another name")
	default:
		for _, index := range want.GlobalSecondaryIndexes {
			if !slices.ContainsFunc(table.GlobalSecondaryIndexes, func(has types.GlobalSecondaryIndexDescription) bool { return *has.IndexName == *index.IndexName }) {
				v.add(Problem, fmt.Sprintf("index %s of table %s is missing", *index.IndexName, name), restore)
			}
		}
	}
}

func checkPolling(ctx context.Context, v *visit) {
	if !v.afterDeployment() {
		return
	}
	state, err := pollstate.Read(ctx, store.New(v.db, v.Config.Tables.Alerts, v.Clock))
	if !v.saw(err, "the last poll", "dynamodb:GetItem") {
		return
	}
	look := fmt.Sprintf("read `aws logs tail /aws/lambda/%s`; if it is empty, check that the stack's EventBridge rule is enabled", v.names.Poller)
	if state.CompletedAt.IsZero() {
		v.add(Problem, "no poll has completed yet", fmt.Sprintf("wait %.0f minutes after deploying, then %s", alert.PollInterval.Minutes(), look))
	} else if state.Stale(v.Clock.Now()) {
		v.add(Problem, fmt.Sprintf("the last complete poll was %s ago", v.Clock.Since(state.CompletedAt).Round(time.Second)), look)
	}
	for _, check := range state.Checks {
		if check.Blind {
			v.add(Problem, fmt.Sprintf("the poller's %s check is blind: %s", check.Name, check.Reason),
				"remove that cause; if it is a denied call, `cdk deploy` grants what this configuration needs")
		}
	}
	if state.Mode != "" && state.Mode != v.Config.Mode {
		v.add(Warning, fmt.Sprintf("the deployment is in mode %s, and this file says %s", state.Mode, v.Config.Mode), "run `cdk deploy` to apply the file")
	}
	if state.Idle {
		v.add(Note, "no channel is on autopilot, so SENTINEL raises no alerts", "switch a channel to autopilot, or check `host.channels.modeField` and `host.channels.autopilot`")
	}
}

func checkConcurrency(ctx context.Context, v *visit) {
	const (
		// The forwarder, the poller, and two handlers on each of the two quick queues.
		besideRecoveries = 6
		forThePipeline   = 20
	)
	settings, err := v.lambda.GetAccountSettings(ctx, nil)
	if !v.saw(err, "the concurrency limit", "lambda:GetAccountSettings") {
		return
	}
	// A recovery holds a handler and the worker that it waits for.
	peak, free := besideRecoveries+2*v.Config.Deploy.Recoveries, int(aws.ToInt32(settings.AccountLimit.UnreservedConcurrentExecutions))
	message := fmt.Sprintf("the account has %d unreserved concurrent executions, and SENTINEL at its busiest takes %d", free, peak)
	fix := fmt.Sprintf("run `aws service-quotas request-service-quota-increase --service-code lambda --quota-code L-B99A9384 --desired-value %d`, or free reserved concurrency",
		max(1000, int(settings.AccountLimit.ConcurrentExecutions)+peak+forThePipeline))
	if free < peak {
		v.add(Problem, message, fix)
	} else if free < peak+forThePipeline {
		v.add(Warning, message+", so it and the pipeline may throttle each other", fix)
	}
}
