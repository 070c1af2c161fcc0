// Package drill owns the proof that a deployment works: a labelled failure that
// touches nothing, sent through the real queues and functions and timed at each stage.
package drill

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/jonboulle/clockwork"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/queue"
	"github.com/rrq-factory/sentinel/pkg/store"
)

// Component is the name that a drill's alert and log line are filed under.
const Component = "sentinel-drill"

const (
	// glance is the pause between two reads of the alert.
	glance = 100 * time.Millisecond
	// callTimeout bounds a call that should answer at once.
	callTimeout = 15 * time.Second
)

// Drill exercises one deployment.
type Drill struct {
	Config *config.Config
	SDK    aws.Config
	Store  *store.Store
	Clock  clockwork.Clock
	// Text has the drill page the operator's topic.
	Text bool
	// Timeout is how long the failure may take to get all the way through.
	Timeout time.Duration
	// OnStage, if set, hears of each stage as soon as its outcome is known.
	OnStage func(Stage)
}

// Outcome is how a stage went.
type Outcome string

// The outcomes.
const (
	Passed   Outcome = "ok"
	Degraded Outcome = "degraded" // it got through, by a fallback
	Failed   Outcome = "failed"
	Stalled  Outcome = "stalled"
)

// Stage is one leg of the drill.
type Stage struct {
	Name    string  `json:"stage"`
	Outcome Outcome `json:"outcome"`
	// Millis is how long it took, or was waited for. It is nil for a stage that is only inspected.
	Millis *int64 `json:"ms,omitempty"`
	Detail string `json:"detail"`
	// Look is where to look next, unless it passed.
	Look string `json:"look,omitempty"`
}

// Report is the stages that were reached, in order.
type Report struct {
	Stages  []Stage       `json:"stages"`
	AlertID string        `json:"alertId,omitempty"`
	Planner alert.Planner `json:"planner,omitempty"`
	// PlannerNote is the model's id, or why the rules planned.
	PlannerNote string `json:"plannerNote,omitempty"`
}

// Passed reports whether every stage got through.
func (r Report) Passed() bool {
	return !slices.ContainsFunc(r.Stages, func(s Stage) bool { return s.Outcome == Failed || s.Outcome == Stalled })
}

// run is one drill under way.
type run struct {
	Drill
	id     string
	names  config.Names
	report Report
}

// Run plays the drill. An error means that it could not be sent, followed or tidied away; the report then holds what was seen.
func (d Drill) Run(ctx context.Context) (Report, error) {
	r := &run{Drill: d, id: "drill-" + rand.Text(), names: d.Config.Names()}
	observations, err := r.observations(ctx)
	if err != nil {
		return r.report, err
	}
	r.record(r.tryForwarder(ctx))
	r.record(r.inspectPoller(ctx))

	sentAt := d.Clock.Now()
	if err := r.send(ctx, observations, sentAt); err != nil {
		return r.report, err
	}
	last, err := r.follow(ctx, sentAt)
	if last != nil {
		r.report.AlertID, r.report.Planner, r.report.PlannerNote = last.AlertID, last.Plan.Planner, last.Plan.PlannerNote
		if !last.Resolved {
			err = errors.Join(err, r.callOff(ctx, last.Ref))
		}
	}
	return r.report, err
}

func (r *run) record(stage Stage) {
	if stage.Outcome == Passed {
		stage.Look = ""
	}
	r.report.Stages = append(r.report.Stages, stage)
	if r.OnStage != nil {
		r.OnStage(stage)
	}
}

func (r *run) observations(ctx context.Context) (queue.Sender, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	client := sqs.NewFromConfig(r.SDK)
	found, err := client.GetQueueUrl(ctx, &sqs.GetQueueUrlInput{QueueName: &r.names.Observations})
	if err != nil {
		return queue.Sender{}, fmt.Errorf("find queue %s in %s; `sentinel doctor` says whether %s is deployed there: %w", r.names.Observations, r.SDK.Region, r.names.Stack, err)
	}
	return queue.Sender{API: client, URL: aws.ToString(found.QueueUrl)}, nil
}

func (r *run) send(ctx context.Context, observations queue.Sender, now time.Time) error {
	// A HIGH alert that stalls sets off the overdue alarm, so only a drill that may page is one.
	severity := alert.Medium
	if r.Text {
		severity = alert.High
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	err := observations.Send(ctx, queue.Message{Observation: &alert.Observation{
		ID: r.id, Source: alert.FromDrill, Component: Component, Condition: r.id, Type: alert.LambdaError, Severity: severity,
		Message:   "This is a drill, sent by `sentinel drill`. Nothing has failed.",
		Diagnosis: alert.Diagnosis{Retryable: true}, Evidence: alert.Evidence{DrillTexts: r.Text}, OccurredAt: now, ObservedAt: now,
	}})
	if err != nil {
		return fmt.Errorf("send the drill to %s: %w", r.names.Observations, err)
	}
	return nil
}

// callOff closes an alert that did not get through, even after an interrupt, so that it cannot page somebody later.
func (r *run) callOff(ctx context.Context, ref alert.Ref) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
	defer cancel()
	_, err := r.Store.Update(ctx, ref, func(a *alert.Alert) error {
		return a.ResolveByHand(Component, "the drill was called off", r.Clock.Now().UTC())
	})
	if err != nil && !errors.Is(err, alert.ErrAlreadyResolved) {
		return fmt.Errorf("close the drill's alert; run `sentinel resolve %s`: %w", ref.AlertID, err)
	}
	return nil
}

func logsOf(function string) string { return "`aws logs tail /aws/lambda/" + function + "`" }

// millis is never negative, though two machines' clocks may differ a little.
func millis(d time.Duration) *int64 { return new(max(d.Milliseconds(), 0)) }
