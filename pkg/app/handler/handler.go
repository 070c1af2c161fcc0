// Package handler wires the handler function, which three queues trigger.
//
// Each queue has its own concurrency, so a slow recovery can hold up neither
// the recording of a failure nor the sending of a text.
package handler

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/deploy"
	"github.com/rrq-factory/sentinel/pkg/elevenlabs"
	"github.com/rrq-factory/sentinel/pkg/fleet"
	"github.com/rrq-factory/sentinel/pkg/heartbeat"
	"github.com/rrq-factory/sentinel/pkg/host"
	"github.com/rrq-factory/sentinel/pkg/inngest"
	"github.com/rrq-factory/sentinel/pkg/intake"
	"github.com/rrq-factory/sentinel/pkg/journal"
	"github.com/rrq-factory/sentinel/pkg/ledger"
	"github.com/rrq-factory/sentinel/pkg/notify"
	"github.com/rrq-factory/sentinel/pkg/plan"
	"github.com/rrq-factory/sentinel/pkg/queue"
	"github.com/rrq-factory/sentinel/pkg/relay"
	"github.com/rrq-factory/sentinel/pkg/remedy"
	"github.com/rrq-factory/sentinel/pkg/respond"
	"github.com/rrq-factory/sentinel/pkg/store"
	"github.com/rrq-factory/sentinel/pkg/survey"
	"github.com/rrq-factory/sentinel/pkg/telemetry"
)

// Function is the handler.
type Function struct {
	relay relay.Relay
	lanes map[string]relay.Lane
}

// New makes no network call.
func New(rt deploy.Runtime) (*Function, error) {
	if err := rt.Env.Require(deploy.HandlerNeeds); err != nil {
		return nil, err
	}
	cfg, clock, secrets := rt.Config, rt.Clock, rt.Secrets()
	db, queues := dynamodb.NewFromConfig(rt.SDK), sqs.NewFromConfig(rt.SDK)
	sender := func(url deploy.Variable) queue.Sender { return queue.Sender{API: queues, URL: rt.Env[url]} }
	alerts, world := store.New(db, rt.Env[deploy.AlertsTable], clock), newWorld(rt, db, secrets)
	book := &journal.Journal{Log: rt.Logger(), Telemetry: telemetry.New(rt, secrets, "handler"), Store: alerts, Clock: clock}

	taker := intake.Intake{
		Config: cfg, Clock: clock, Store: alerts, Host: world.Host, Ledger: world.Ledger,
		Alerts: sender(deploy.AlertsQueue), Journal: book,
	}
	responder := respond.Responder{
		Config: cfg, Clock: clock, Store: alerts, Recoveries: sender(deploy.RecoveriesQueue), Journal: book,
		Toolbox:  remedy.Toolbox{World: world, Lambda: lambda.NewFromConfig(rt.SDK), Store: alerts},
		Planner:  plan.Planner{Model: plan.Model{API: bedrockruntime.NewFromConfig(rt.SDK), Settings: cfg.Model}, Purse: alerts, Clock: clock},
		Notifier: notify.Notifier{Config: cfg, SNS: sns.NewFromConfig(rt.SDK), Topic: rt.Env[deploy.OperatorTopic], Host: world.Host, Store: alerts},
	}
	f := &Function{
		relay: relay.Relay{SQS: queues, DeadLetters: sender(deploy.DeadLettersQueue), Ledger: world.Ledger, Store: alerts, Journal: book, Clock: clock},
		lanes: map[string]relay.Lane{},
	}
	for _, lane := range []relay.Lane{
		// Observations go one at a time, since a batch is often one incident's and would only race itself.
		{URL: rt.Env[deploy.ObservationsQueue], Handle: taker.Take, Parallel: 1, Timeout: 10 * time.Second},
		{URL: rt.Env[deploy.AlertsQueue], Handle: onAlert(responder.Attend), Parallel: 10, Timeout: 100 * time.Second},
		{URL: rt.Env[deploy.RecoveriesQueue], Handle: onAlert(responder.Recover), Parallel: 10},
	} {
		lane.Name = path.Base(lane.URL)
		f.lanes[lane.Name] = lane
	}
	return f, nil
}

func newWorld(rt deploy.Runtime, db *dynamodb.Client, secrets *deploy.Secrets) survey.World {
	cfg, objects, bucket := rt.Config, s3.NewFromConfig(rt.SDK), rt.Env[deploy.WorkBucket]
	world := survey.World{
		Config: cfg, Clock: rt.Clock, Host: host.New(db, cfg, rt.Clock), Ledger: ledger.New(objects, bucket), Objects: objects,
		Fleet: fleet.New(ec2.NewFromConfig(rt.SDK), objects, bucket, cfg), Heartbeats: heartbeat.NewTable(db, rt.Env[deploy.HeartbeatTable]),
	}
	if cfg.Inngest != nil {
		world.Inngest = inngest.New(cfg, secrets.InngestKey, rt.Clock)
	}
	if voice := cfg.Voice(); voice != nil {
		world.Voice = elevenlabs.New(*voice, secrets.VoiceKey)
	}
	return world
}

func onAlert(handle func(context.Context, alert.Ref) error) func(context.Context, queue.Message) error {
	return func(ctx context.Context, message queue.Message) error {
		if message.Alert == nil {
			return queue.Reject(queue.Malformed, errors.New("the message names no alert"))
		}
		return handle(ctx, *message.Alert)
	}
}

// Invoke takes an SQS event and answers with the messages that must come again.
func (f *Function) Invoke(ctx context.Context, payload []byte) ([]byte, error) {
	var event events.SQSEvent
	if err := json.Unmarshal(payload, &event); err != nil {
		return nil, fmt.Errorf("the event is not an SQS batch: %w", err)
	}
	if len(event.Records) == 0 {
		return nil, errors.New("the event is not an SQS batch: it has no Records")
	}
	source := event.Records[0].EventSourceARN
	lane, known := f.lanes[source[strings.LastIndexByte(source, ':')+1:]]
	if !known {
		return nil, fmt.Errorf("the batch comes from %q, which is none of this deployment's queues", source)
	}
	defer f.relay.Journal.Flush(ctx)
	return json.Marshal(f.relay.Take(ctx, lane, event.Records))
}
