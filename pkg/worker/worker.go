// Package worker is the kit that joins a Go Lambda to SENTINEL:
//
//	lambda.Start(worker.Wrap(handler))
//
// It saves each input so that a failure can be re-run, records how each run ended, and does the
// work of a re-run at most once. An ordinary invocation never fails for the kit's sake.
package worker

import (
	"cmp"
	"context"
	"io"
	"os"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-lambda-go/lambdacontext"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/jonboulle/clockwork"

	"github.com/rrq-factory/sentinel/pkg/ledger"
)

// BucketVariable is the environment variable that names the work bucket.
const BucketVariable = "SENTINEL_WORK_BUCKET"

// Options is what a [Kit] is made from.
type Options struct {
	// S3 and Bucket are the work bucket. Without both, the kit only prints its lines.
	S3     ledger.S3
	Bucket string
	// Function is the Lambda's name.
	Function string
	// JobField is the input's top-level field that names its job. The default is jobId.
	JobField string
	// Clock defaults to the real one.
	Clock clockwork.Clock
	// Out takes the kit's log lines, one Write each. The default is standard output.
	Out io.Writer
}

// Option adjusts [Wrap].
type Option func(*Options)

// JobField names the input's top-level field that holds the job's id, where that is not jobId.
func JobField(name string) Option { return func(o *Options) { o.JobField = name } }

// Wrap joins a handler, of any form that lambda.Start accepts, to the SENTINEL named by the environment.
func Wrap(handler any, adjustments ...Option) lambda.Handler {
	options := Options{Bucket: os.Getenv(BucketVariable), Function: lambdacontext.FunctionName}
	if options.Bucket != "" {
		// A worker whose AWS settings are broken still runs, as one without a bucket does.
		if sdk, err := awsconfig.LoadDefaultConfig(context.Background()); err == nil {
			options.S3 = s3.NewFromConfig(sdk)
		}
	}
	for _, adjust := range adjustments {
		adjust(&options)
	}
	return New(options).Wrap(handler)
}

// Kit wraps the handlers of one function.
type Kit struct {
	ledger   *ledger.Ledger // nil without a work bucket
	function string
	jobField string
	clock    clockwork.Clock
	log      *printer
}

// New makes a kit from explicit parts. Its handlers take the request id and client context from
// lambdacontext.NewContext, and the timeout from the context's deadline.
func New(options Options) *Kit {
	kit := &Kit{
		function: options.Function,
		jobField: cmp.Or(options.JobField, ledger.DefaultJobField),
		clock:    options.Clock,
		log:      &printer{out: options.Out},
	}
	if options.S3 != nil && options.Bucket != "" {
		kit.ledger = ledger.New(options.S3, options.Bucket)
	}
	if kit.clock == nil {
		kit.clock = clockwork.NewRealClock()
	}
	if kit.log.out == nil {
		kit.log.out = os.Stdout
	}
	return kit
}

// Wrap is the package's [Wrap] for this kit.
func (k *Kit) Wrap(handler any) lambda.Handler {
	return wrapped{kit: k, inner: lambda.NewHandler(handler)}
}
