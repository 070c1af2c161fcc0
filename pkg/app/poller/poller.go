// Package poller wires the poller function: the checks, the sweep, and the events that start them.
package poller

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/rrq-factory/sentinel/pkg/check"
	"github.com/rrq-factory/sentinel/pkg/deploy"
	"github.com/rrq-factory/sentinel/pkg/elevenlabs"
	"github.com/rrq-factory/sentinel/pkg/fleet"
	"github.com/rrq-factory/sentinel/pkg/heartbeat"
	"github.com/rrq-factory/sentinel/pkg/host"
	"github.com/rrq-factory/sentinel/pkg/inngest"
	"github.com/rrq-factory/sentinel/pkg/poll"
	"github.com/rrq-factory/sentinel/pkg/queue"
	"github.com/rrq-factory/sentinel/pkg/store"
	"github.com/rrq-factory/sentinel/pkg/telemetry"
)

// Function is the poller.
type Function struct {
	poller    *poll.Poller
	instances *check.EC2
}

// New makes no network call.
func New(rt deploy.Runtime) (*Function, error) {
	if err := rt.Env.Require(deploy.PollerNeeds); err != nil {
		return nil, err
	}
	cfg, secrets := rt.Config, rt.Secrets()
	db, objects, queues := dynamodb.NewFromConfig(rt.SDK), s3.NewFromConfig(rt.SDK), sqs.NewFromConfig(rt.SDK)
	alerts, platform := store.New(db, rt.Env[deploy.AlertsTable], rt.Clock), host.New(db, cfg, rt.Clock)
	meter := telemetry.New(rt, secrets, "poller")

	instances := &check.EC2{
		Config: cfg, Host: platform, Telemetry: meter,
		Fleet:      fleet.New(ec2.NewFromConfig(rt.SDK), objects, rt.Env[deploy.WorkBucket], cfg),
		Heartbeats: heartbeat.NewTable(db, rt.Env[deploy.HeartbeatTable]),
	}
	metrics := &check.Metrics{Config: cfg, CloudWatch: cloudwatch.NewFromConfig(rt.SDK), Logged: alerts, Telemetry: meter}
	running := check.NewRunningJobs(platform)
	stalled, assets := check.NewStalledJobs(cfg, running), check.NewAssets(cfg, running, objects)
	runs := inngest.New(cfg, secrets.InngestKey, rt.Clock)

	checks := []check.Check{instances, metrics, stalled, assets, check.NewWorkflows(cfg, runs, meter)}
	if voice := cfg.Voice(); voice != nil {
		checks = append(checks, check.NewQuota(cfg, elevenlabs.New(*voice, secrets.VoiceKey), meter))
	}
	return &Function{instances: instances, poller: &poll.Poller{
		Config: cfg, Store: alerts, Host: platform,
		Checks:       needed(checks...),
		JobChecks:    needed(instances, stalled, assets, check.NewWorkflows(cfg, runs, uncounted{meter})),
		Observations: queue.Sender{API: queues, URL: rt.Env[deploy.ObservationsQueue]},
		Alerts:       queue.Sender{API: queues, URL: rt.Env[deploy.AlertsQueue]},
		Telemetry:    meter, Clock: rt.Clock, Log: rt.Logger(), Out: rt.Out,
	}}, nil
}

// needed drops the checks that the configuration gives nothing to watch.
func needed(checks ...check.Check) []check.Check {
	return slices.DeleteFunc(checks, func(each check.Check) bool { return len(each.Watches()) == 0 })
}

// uncounted keeps a poll of one channel from counting runs that the account's next poll will count.
type uncounted struct{ check.RunMeter }

func (uncounted) Count(telemetry.Counter, int64, ...telemetry.Attr) {}

// Invoke answers one event with a [poll.Result].
func (f *Function) Invoke(ctx context.Context, payload []byte) ([]byte, error) {
	trigger, err := parseTrigger(payload)
	if err != nil {
		return nil, err
	}
	defer f.poller.Telemetry.Flush(ctx)
	ctx, span := f.poller.Telemetry.Start(ctx, "poll", "")
	defer span.End()

	var result poll.Result
	switch {
	case trigger.instance != nil:
		result, err = f.onInstance(ctx, *trigger.instance)
	case trigger.channel != nil:
		result, err = f.poller.PollChannel(ctx, trigger.channel.ChannelID, trigger.channel.UserID)
	default:
		result, err = f.poller.Poll(ctx)
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(result)
}

// onInstance sends what was seen even after an error, and leaves the rest to the next poll.
func (f *Function) onInstance(ctx context.Context, event check.InstanceEvent) (poll.Result, error) {
	findings, err := f.instances.OnEvent(ctx, f.poller.Clock.Now().UTC(), event)
	return poll.Result{Failures: len(findings.Failing)}, errors.Join(err, f.poller.Report(ctx, findings.Failing))
}
