// Package operate owns what an operator can ask of, and do to, a running deployment.
//
// It changes only the table and the queues. Recoveries and notices stay the
// handler's work, so an operator's command passes the same guards as anything else.
package operate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/jonboulle/clockwork"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/awserr"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/deploy"
	"github.com/rrq-factory/sentinel/pkg/ledger"
	"github.com/rrq-factory/sentinel/pkg/queue"
	"github.com/rrq-factory/sentinel/pkg/redact"
	"github.com/rrq-factory/sentinel/pkg/store"
)

// Console reaches one deployment.
type Console struct {
	config *config.Config
	env    deploy.Env
	sdk    aws.Config
	clock  clockwork.Clock
	warn   func(error)

	store   *store.Store
	sqs     *sqs.Client
	lambda  *lambda.Client
	metrics *cloudwatch.Client
}

// New makes no call. Resources are found by the configuration's names, unless the environment
// names them. Warn hears of what went wrong beside a command that has nevertheless taken effect.
func New(rt deploy.Runtime, warn func(error)) *Console {
	table := cmp.Or(rt.Env[deploy.AlertsTable], rt.Config.Tables.Alerts)
	return &Console{
		config: rt.Config, env: rt.Env, sdk: rt.SDK, clock: rt.Clock, warn: warn,
		store: store.New(dynamodb.NewFromConfig(rt.SDK), table, rt.Clock),
		sqs:   sqs.NewFromConfig(rt.SDK), lambda: lambda.NewFromConfig(rt.SDK), metrics: cloudwatch.NewFromConfig(rt.SDK),
	}
}

func (c *Console) now() time.Time { return c.clock.Now().UTC() }

// MaxComment is the longest comment, in bytes.
const MaxComment = 400

// Signature says who gave a command, and why.
type Signature struct{ By, Comment string }

// Sign asks AWS who is calling. The comment is redacted, like everything else in the table.
func (c *Console) Sign(ctx context.Context, comment string) (Signature, error) {
	if len(comment) > MaxComment {
		return Signature{}, fmt.Errorf("the comment is %d bytes long; keep it within %d", len(comment), MaxComment)
	}
	caller, err := c.caller(ctx)
	if err != nil {
		return Signature{}, err
	}
	return Signature{By: aws.ToString(caller.Arn), Comment: safe(strings.TrimSpace(comment))}, nil
}

func (c *Console) caller(ctx context.Context) (*sts.GetCallerIdentityOutput, error) {
	caller, err := sts.NewFromConfig(c.sdk).GetCallerIdentity(ctx, &sts.GetCallerIdentityInput{})
	if err != nil {
		return nil, fmt.Errorf("ask AWS who you are: %w", err)
	}
	return caller, nil
}

func safe(text string) string { return redact.Clip(text, 500) }

func (c *Console) ledger(ctx context.Context) (*ledger.Ledger, error) {
	bucket := c.env[deploy.WorkBucket]
	if bucket == "" {
		caller, err := c.caller(ctx)
		if err != nil {
			return nil, err
		}
		bucket = c.config.WorkBucket(aws.ToString(caller.Account), c.sdk.Region)
	}
	return ledger.New(s3.NewFromConfig(c.sdk), bucket), nil
}

// liveQueues trigger the handler. An operator sends to them and never receives from them.
var liveQueues = []deploy.Variable{deploy.ObservationsQueue, deploy.AlertsQueue, deploy.RecoveriesQueue}

// parkedQueues hold what could not be processed.
var parkedQueues = []deploy.Variable{deploy.DeadLettersQueue, deploy.FailedLogsQueue}

func (c *Console) queueName(which deploy.Variable) string {
	if url := c.env[which]; url != "" {
		return path.Base(url)
	}
	names := c.config.Names()
	return map[deploy.Variable]string{
		deploy.ObservationsQueue: names.Observations, deploy.AlertsQueue: names.Alerts, deploy.RecoveriesQueue: names.Recoveries,
		deploy.DeadLettersQueue: names.DeadLetters, deploy.FailedLogsQueue: names.FailedLogs,
	}[which]
}

func (c *Console) queueURL(ctx context.Context, which deploy.Variable) (string, error) {
	if url := c.env[which]; url != "" {
		return url, nil
	}
	name := c.queueName(which)
	reply, err := c.sqs.GetQueueUrl(ctx, &sqs.GetQueueUrlInput{QueueName: &name})
	if err != nil {
		return "", fmt.Errorf("find queue %s: %w", name, err)
	}
	return aws.ToString(reply.QueueUrl), nil
}

// nudge has the handler look at alerts now instead of at the next sweep.
func (c *Console) nudge(ctx context.Context, alerts ...alert.Alert) {
	if len(alerts) == 0 {
		return
	}
	bySeverity := map[alert.Severity][]queue.Message{}
	for _, a := range alerts {
		bySeverity[a.Severity] = append(bySeverity[a.Severity], queue.Message{Alert: &a.Ref, TraceParent: a.TraceParent})
	}
	url, err := c.queueURL(ctx, deploy.AlertsQueue)
	for _, severity := range alert.Severities {
		if err == nil {
			err = queue.Sender{API: c.sqs, URL: url}.Send(ctx, bySeverity[severity]...)
		}
	}
	if err != nil {
		c.warnNotNudged(err)
	}
}

func (c *Console) warnNotNudged(err error) {
	c.warn(fmt.Errorf("the change is saved, but the handler will only see it at the next poll, within %.0f minutes: %w", alert.PollInterval.Minutes(), err))
}

// Advise adds the next step to an error that came of pointing at the wrong deployment, or of lacking a permission.
func (c *Console) Advise(err error) error {
	switch {
	case awserr.NotFound(err):
		return errors.Join(err, fmt.Errorf("is %s deployed in %s? Check --config, AWS_PROFILE and AWS_REGION", c.config.Names().Stack, c.sdk.Region))
	case awserr.Denied(err):
		return errors.Join(err, errors.New("check your credentials; docs/operating.md lists the permissions that an operator needs"))
	}
	return err
}
