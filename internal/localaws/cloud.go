// Package localaws is the embedded AWS that the tests, the demo and `sentinel local` run on.
//
// A [Cloud] is one account, reached through the real SDK:
//
//	cloud := localaws.New(t, clock)
//	client := dynamodb.NewFromConfig(cloud.Config())
//
// DynamoDB, SQS, S3, SNS topics and Secrets Manager are kumo's: create tables, queues, buckets,
// topics and secrets with the SDK. This package adds what kumo lacks: Lambda, SMS, Bedrock, EC2,
// CloudWatch, STS, and stand-ins for Inngest, ElevenLabs and an OTLP collector, all arranged
// through methods of Cloud. Every request is listed by [Cloud.Calls] and can be failed with
// [Cloud.Inject]. Clouds share no data, whatever names they use, and are safe for concurrent use.
//
// Queue delays, visibility timeouts and timestamps follow the Cloud's clock; a long poll waits in
// real time. Items are never deleted by their time to live. kumo gets these DynamoDB features wrong
// without an error: list_append, nested SET and REMOVE, numbers of over 15 digits, index
// projections, and paging past tied sort keys or from an item that has since gone.
//
// Signatures and permissions are not checked. Lists of past events keep the latest 20,000.
package localaws

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/jonboulle/clockwork"
)

// The account and region of every Cloud.
const (
	Account = "000000000000"
	Region  = "us-east-1"
)

// DefaultCaller is the [Call.Caller] of clients made from [Cloud.Config] or [Cloud.Environ].
const DefaultCaller = "local"

const secretKey = "local"

// Cloud is one isolated account, served on a loopback port.
type Cloud struct {
	// URL is the endpoint of every AWS service, such as http://127.0.0.1:40123.
	URL string

	clock   clockwork.Clock
	life    context.Context //nolint:containedctx // Ends work that outlives its request.
	end     context.CancelFunc
	server  *http.Server
	sockets *http.Transport
	kumo    *namespace
	serial  atomic.Uint64
	sqs     sqsState

	mu        sync.Mutex // guards everything below; never held while a caller's func runs
	calls     history[Call]
	faults    []*activeFault
	dynamo    dynamoState
	lambda    lambdaState
	sns       snsState
	ec2       ec2State
	metrics   metricState
	logGroups map[string]LogGroup
	model     Model
	inngest   inngestState
	voices    map[string]VoiceAccount
	otlp      otlpState
	modified  map[string]time.Time // S3 objects, by BUCKET/KEY
	pageSize  int
}

// Start serves a new, empty account whose timestamps and timeouts follow clock.
func Start(clock clockwork.Clock) (*Cloud, error) {
	life, end := context.WithCancel(context.Background())
	listener, err := new(net.ListenConfig).Listen(life, "tcp", "127.0.0.1:0")
	if err != nil {
		end()
		return nil, fmt.Errorf("start the embedded AWS: %w", err)
	}
	c := &Cloud{
		URL:     "http://" + listener.Addr().String(),
		clock:   clock,
		life:    life,
		end:     end,
		sockets: &http.Transport{MaxIdleConnsPerHost: 64},
		kumo:    newNamespace(),
	}
	c.server = &http.Server{Handler: c, ReadHeaderTimeout: time.Minute}
	go c.server.Serve(listener) //nolint:errcheck // It returns only once Close has been called.
	return c, nil
}

// TB is the part of testing.TB that [New] needs.
type TB interface {
	Helper()
	Cleanup(func())
	Fatal(args ...any)
}

// New starts a Cloud that is closed when the test ends.
func New(t TB, clock clockwork.Clock) *Cloud {
	t.Helper()
	c, err := Start(clock)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

// Close stops serving, cancels the contexts of running functions and frees the account's data.
func (c *Cloud) Close() {
	c.end()
	c.sockets.CloseIdleConnections()
	_ = c.server.Close() // The only possible error is that of closing the listener twice.
	c.kumo.close()
}

// Config configures SDK clients for this Cloud. They make the SDK's usual three attempts, without
// sleeping in between. To skip the sockets, set its HTTPClient to &http.Client{Transport: cloud}.
func (c *Cloud) Config() aws.Config { return c.ConfigFor(DefaultCaller) }

// ConfigFor is [Cloud.Config] for clients whose calls are recorded under the name caller, which
// travels as the access key id and so cannot hold a slash or a comma.
func (c *Cloud) ConfigFor(caller string) aws.Config {
	return aws.Config{
		Region:       Region,
		BaseEndpoint: aws.String(c.URL),
		HTTPClient:   &http.Client{Transport: c.sockets},
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: caller, SecretAccessKey: secretKey}, nil
		}),
		Retryer: func() aws.Retryer {
			return retry.NewStandard(func(o *retry.StandardOptions) {
				o.RateLimiter = ratelimit.None
				o.Backoff = retry.BackoffDelayerFunc(func(int, error) (time.Duration, error) { return 0, nil })
			})
		},
	}
}

// Environ returns the KEY=value lines that point another process's AWS SDK at this Cloud.
func (c *Cloud) Environ() []string {
	return []string{
		"AWS_ENDPOINT_URL=" + c.URL,
		"AWS_REGION=" + Region,
		"AWS_DEFAULT_REGION=" + Region,
		"AWS_ACCESS_KEY_ID=" + DefaultCaller,
		"AWS_SECRET_ACCESS_KEY=" + secretKey,
		"AWS_EC2_METADATA_DISABLED=true",
		// kumo's S3 returns no checksums, which the SDKs would warn about on every read.
		"AWS_RESPONSE_CHECKSUM_VALIDATION=when_required",
	}
}

// SetPageSize makes the listings of Lambda, EC2, CloudWatch and Inngest return at most n entries a
// page whatever was asked for, as the real services may, so that a few entries exercise paging.
func (c *Cloud) SetPageSize(n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pageSize = n
}

// pageLimit is the size of a page when asked (zero if unsaid) were requested. It needs c.mu.
func (c *Cloud) pageLimit(asked, most int) int {
	return min(cmp.Or(asked, most), cmp.Or(c.pageSize, most), most)
}

// newUUID counts rather than draws, so that a seeded simulation sees the same ids on every run.
func (c *Cloud) newUUID() string {
	return fmt.Sprintf("00000000-0000-4000-8000-%012x", c.serial.Add(1))
}

func arn(service, resource string) string {
	return "arn:aws:" + service + ":" + Region + ":" + Account + ":" + resource
}

// put sets a key of a map that may not exist yet, which lets every service start as a zero value.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}
