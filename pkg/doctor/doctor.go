// Package doctor owns the examination of an account before or after deployment:
// finding what would fail the deployment, blind SENTINEL or lose a page, and saying how to fix it.
//
// It writes nothing. Its one paid call of note is a single question to the model.
package doctor

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/jonboulle/clockwork"
	"golang.org/x/sync/errgroup"

	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/deploy"
	"github.com/rrq-factory/sentinel/pkg/discover"
)

// Doctor examines the account for one configuration.
type Doctor struct {
	Config *config.Config
	SDK    aws.Config
	Clock  clockwork.Clock
	// Env may hold keys to try before deployment. After it, only what the functions see counts.
	Env deploy.Env
	// Timeout is the time that the checks have, side by side.
	Timeout time.Duration
}

var checks = []struct {
	name string
	run  func(context.Context, *visit)
}{
	{"configuration", checkConfiguration},
	{"stack", checkStack},
	{"polling", checkPolling},
	{"concurrency", checkConcurrency},
	{"workers", checkWorkers},
	{"log groups", checkLogGroups},
	{"saved inputs", checkSavedInputs},
	{"instances", checkInstances},
	{"host tables", checkHostTables},
	{"jobs index", checkJobsIndex},
	{"buckets", checkBuckets},
	{"model", checkModel},
	{"operator", checkOperator},
	{"phones", checkPhones},
	{"sms", checkSMS},
	{"collector", checkCollector},
	{"inngest", checkInngest},
	{"elevenlabs", checkElevenLabs},
}

// Examine runs every check. Its error means that AWS could not be reached at all.
func (d Doctor) Examine(ctx context.Context) (Report, error) {
	limited, cancel := context.WithTimeout(ctx, d.Timeout)
	defer cancel()
	a, err := d.open(limited)
	if err != nil {
		return Report{}, err
	}
	report := Report{Stack: a.names.Stack, Account: a.id, Region: d.SDK.Region, Results: make([]Result, len(checks))}
	var running sync.WaitGroup
	for i, check := range checks {
		running.Go(func() {
			v := &visit{account: a}
			check.run(limited, v)
			report.Results[i] = v.result(check.name)
		})
	}
	running.Wait()
	if deployed, err := a.deployed(); err == nil {
		report.Deployed = &deployed
	}
	return report, ctx.Err()
}

// account is what the checks share. What several of them need is read once.
type account struct {
	Doctor
	id, partition string
	names         config.Names

	db      *dynamodb.Client
	lambda  *lambda.Client
	objects *s3.Client
	sns     *sns.Client

	functions func() (map[string]types.FunctionConfiguration, error)
	secrets   func() (*deploy.Secrets, error)
	people    func() ([]person, error)
}

func (d Doctor) open(ctx context.Context) (*account, error) {
	identity, err := sts.NewFromConfig(d.SDK).GetCallerIdentity(ctx, nil)
	if err != nil {
		return nil, fmt.Errorf("find the AWS account; sign in, or set AWS_PROFILE: %w", err)
	}
	caller, err := arn.Parse(aws.ToString(identity.Arn))
	if err != nil {
		return nil, fmt.Errorf("find the AWS account: %w", err)
	}
	a := &account{
		Doctor: d, id: caller.AccountID, partition: caller.Partition, names: d.Config.Names(),
		db: dynamodb.NewFromConfig(d.SDK), lambda: lambda.NewFromConfig(d.SDK), objects: s3.NewFromConfig(d.SDK), sns: sns.NewFromConfig(d.SDK),
	}
	a.functions = sync.OnceValues(func() (map[string]types.FunctionConfiguration, error) { return discover.Functions(ctx, a.lambda) })
	a.secrets = sync.OnceValues(a.openSecrets)
	a.people = sync.OnceValues(func() ([]person, error) { return a.readPeople(ctx) })
	return a, nil
}

func (a *account) arn(service, resource string) string {
	return arn.ARN{Partition: a.partition, Service: service, Region: a.SDK.Region, AccountID: a.id, Resource: resource}.String()
}

func (a *account) workBucket() string { return a.Config.WorkBucket(a.id, a.SDK.Region) }

// deployed reports whether any of the deployment's functions exists.
func (a *account) deployed() (bool, error) {
	functions, err := a.functions()
	for _, name := range a.names.Functions() {
		if _, exists := functions[name]; exists {
			return true, nil
		}
	}
	return false, err
}

// inParallel keeps to a few calls at a time, since some of the APIs allow only five a second.
func inParallel[T any](items []T, do func(T)) {
	var calls errgroup.Group
	calls.SetLimit(4)
	for _, item := range items {
		calls.Go(func() error { do(item); return nil })
	}
	_ = calls.Wait() // do has no error to give
}
