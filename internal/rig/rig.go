// Package rig runs the four real functions in one process, against the embedded AWS.
// It stands in for what AWS itself does: the stack, the event source mappings,
// the schedule and the log subscriptions. The demo, `sentinel local` and the tests share it.
package rig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/goccy/go-yaml"
	"github.com/jonboulle/clockwork"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/internal/seed"
	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/app/brief"
	"github.com/rrq-factory/sentinel/pkg/app/forwarder"
	"github.com/rrq-factory/sentinel/pkg/app/handler"
	"github.com/rrq-factory/sentinel/pkg/app/poller"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/deploy"
	"github.com/rrq-factory/sentinel/pkg/store"
)

// Options shape a rig. The zero value is the built-in profile in mode auto, on a fake clock.
type Options struct {
	// Config is pointed at the embedded services; the caller's copy is changed.
	Config *config.Config
	Clock  clockwork.Clock
	// Log takes the functions' own log lines, from several goroutines.
	Log   io.Writer
	Shape seed.Shape
	// Secrets are added to the deployment's secret, over the rig's own.
	Secrets deploy.Env
	// NoCollector leaves the OTLP endpoint unset.
	NoCollector bool
	// Transport, if set, carries a caller's AWS calls. It is given the one that serves them in process.
	Transport func(caller string, inProcess http.RoundTripper) http.RoundTripper
}

// Rig is a deployment and the platform that it watches.
type Rig struct {
	Cloud  *localaws.Cloud
	Clock  clockwork.Clock
	Config *config.Config
	// Env holds every variable that any function needs.
	Env   deploy.Env
	Host  *seed.Host
	Store *store.Store

	Forwarder, Poller, Handler, Brief lambda.Handler

	options  Options
	lastScan map[string]time.Time
}

// Profile is the built-in profile, made Automatic.
func Profile() *config.Config { return Automatic(config.RRQ()) }

// Automatic puts a configuration in mode auto, planning by rules, and returns it.
func Automatic(cfg *config.Config) *config.Config {
	cfg.Mode, cfg.Modes, cfg.Model.ID = alert.Auto, nil, config.NoModel
	cfg.Operator.Email = cmp.Or(cfg.Operator.Email, "oncall@example.com")
	return cfg
}

// Night is when a fake clock starts.
var Night = time.Date(2027, time.January, 12, 2, 0, 0, 0, time.UTC)

// Start builds an empty, healthy platform with SENTINEL deployed on it.
func Start(ctx context.Context, options Options) (*Rig, error) {
	if options.Config == nil {
		options.Config = Profile()
	}
	options.Clock = cmp.Or[clockwork.Clock](options.Clock, clockwork.NewFakeClockAt(Night))
	options.Log = cmp.Or(options.Log, io.Discard)
	cloud, err := localaws.Start(options.Clock)
	if err != nil {
		return nil, err
	}
	r := &Rig{Cloud: cloud, Clock: options.Clock, Config: options.Config, options: options, lastScan: map[string]time.Time{}}
	if err := r.deploy(ctx); err != nil {
		cloud.Close()
		return nil, fmt.Errorf("set up the embedded AWS: %w", err)
	}
	cloud.ResetCalls()
	return r, nil
}

func (r *Rig) deploy(ctx context.Context) (err error) {
	if r.Config.Inngest != nil {
		r.Config.Inngest.URL = r.Cloud.InngestURL()
	}
	if voice := r.Config.Voice(); voice != nil {
		voice.URL = r.Cloud.ElevenLabsURL()
	}
	if err := r.createStack(ctx); err != nil {
		return err
	}
	if r.Host, err = seed.Create(ctx, r.SDK(localaws.DefaultCaller), r.Config, r.Clock, r.options.Shape); err != nil {
		return err
	}
	r.Store = store.New(dynamodb.NewFromConfig(r.SDK(localaws.DefaultCaller)), r.Env[deploy.AlertsTable], r.Clock)
	r.RunSchedules()
	var failures [4]error
	r.Forwarder, failures[0] = forwarder.New(r.Runtime("forwarder"))
	r.Poller, failures[1] = poller.New(r.Runtime("poller"))
	r.Handler, failures[2] = handler.New(r.Runtime("handler"))
	r.Brief, failures[3] = brief.New(r.Runtime("brief"))
	return errors.Join(failures[:]...)
}

// Close stops the embedded AWS.
func (r *Rig) Close() { r.Cloud.Close() }

// SDK configures clients whose calls are recorded under a caller's name.
func (r *Rig) SDK(caller string) aws.Config {
	sdk, client := r.Cloud.ConfigFor(caller), &http.Client{Transport: r.Cloud}
	if r.options.Transport != nil {
		client.Transport = r.options.Transport(caller, r.Cloud)
	}
	sdk.HTTPClient = client
	return sdk
}

// Runtime is what a function is wired from.
func (r *Rig) Runtime(function string) deploy.Runtime {
	return deploy.Runtime{Config: r.Config, Env: r.Env, SDK: r.SDK(function), Clock: r.Clock, Out: r.options.Log}
}

// ConfigFile is the configuration as it stands, for another process to load.
func (r *Rig) ConfigFile() ([]byte, error) { return yaml.MarshalWithOptions(r.Config, yaml.OmitZero()) }

// Environ is the environment of another process that is to run against the rig, with its configuration at configPath.
func (r *Rig) Environ(configPath string) []string {
	lines := append(r.Cloud.Environ(), string(deploy.ConfigPath)+"="+configPath)
	for variable, value := range r.Env {
		lines = append(lines, string(variable)+"="+value)
	}
	slices.Sort(lines)
	return lines
}

// Alerts returns every stored alert, oldest first.
func (r *Rig) Alerts(ctx context.Context) ([]alert.Alert, error) {
	var all []alert.Alert
	for _, status := range alert.Statuses {
		some, err := store.Collect(r.Store.WithStatus(ctx, status, time.Time{}))
		if err != nil {
			return nil, err
		}
		all = append(all, some...)
	}
	slices.SortFunc(all, func(a, b alert.Alert) int { return strings.Compare(a.AlertID, b.AlertID) })
	return all, nil
}
