// Package demo plays a night of failures through the real functions, on the
// embedded AWS and a fake clock. The scenarios script only the platform that
// is watched; whatever SENTINEL does about it is read back from its table.
package demo

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/jonboulle/clockwork"
	"golang.org/x/sync/errgroup"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/internal/rig"
	"github.com/rrq-factory/sentinel/internal/seed"
	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/brief"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/deploy"
	"github.com/rrq-factory/sentinel/pkg/pollstate"
)

type scenario struct {
	name, story string
	play        func(*stage)
}

var scenarios = slices.Concat(workerScenarios, instanceScenarios, platformScenarios)

// Result is what came of one scenario.
type Result struct {
	Name, Story string
	Alerts      []alert.Alert
	Texts       []localaws.Text
	Pages       []localaws.TopicMessage
	Inbox       []seed.Message
	// Exports is what the embedded collector received.
	Exports []localaws.Export

	poll pollstate.State
}

// Night is the whole demo.
type Night struct {
	Results []Result
	// Brief is the demo tenant's, the morning after.
	Brief brief.Summary
}

// spacing spreads the scenarios over the hours before the morning.
const spacing = 20 * time.Minute

// Play runs every scenario, each on a platform of its own. Secrets may name a collector to export to.
func Play(ctx context.Context, morning time.Time, secrets deploy.Env) (Night, error) {
	night := Night{Results: make([]Result, len(scenarios))}
	dusk := morning.UTC().Add(-time.Duration(len(scenarios))*spacing - time.Hour).Truncate(10 * time.Minute)
	playing, ctx := errgroup.WithContext(ctx)
	playing.SetLimit(runtime.GOMAXPROCS(0))
	for i, each := range scenarios {
		playing.Go(func() (err error) {
			options := rig.Options{Config: profile(), Secrets: secrets, Clock: clockwork.NewFakeClockAt(dusk.Add(time.Duration(i) * spacing))}
			if night.Results[i], err = each.run(ctx, options, fmt.Sprintf("job_demo%04d", i+1)); err != nil {
				return fmt.Errorf("scenario %s: %w", each.name, err)
			}
			return nil
		})
	}
	if err := playing.Wait(); err != nil {
		return Night{}, err
	}
	last := night.Results[len(scenarios)-1].poll
	facts := brief.Facts{Now: last.CompletedAt, ChannelID: rig.Demo.Channel, Autopilot: true, Poll: last}
	for _, result := range night.Results {
		facts.Alerts = append(facts.Alerts, result.Alerts...)
	}
	var err error
	night.Brief, err = brief.Compile(profile(), facts)
	return night, err
}

// profile is RRQ as it will be once its instances run the heartbeat agent.
func profile() *config.Config {
	cfg := rig.Profile()
	cfg.Operator.User = "demo-operator"
	for _, component := range cfg.OfKind(config.KindEC2) {
		component.EC2.Agent = true
	}
	return cfg
}

func (each scenario) run(ctx context.Context, options rig.Options, jobID string) (Result, error) {
	r, err := rig.Start(ctx, options)
	if err != nil {
		return Result{}, err
	}
	defer r.Close()
	s := &stage{Rig: r, ctx: ctx, job: jobID}
	s.do(r.AddTenant(ctx, rig.Demo))
	each.play(s)

	result := Result{Name: each.name, Story: each.story, Texts: r.Cloud.Texts(), Pages: r.Cloud.Published(), Exports: r.Cloud.Exports()}
	result.Alerts, err = r.Alerts(ctx)
	s.do(err)
	result.poll, err = pollstate.Read(ctx, r.Store)
	s.do(err)
	for _, user := range []string{rig.Demo.User, r.Config.Operator.User} {
		inbox, err := r.Host.Inbox(ctx, user)
		s.do(err)
		result.Inbox = append(result.Inbox, inbox...)
	}
	return result, s.err
}

// stage gathers errors, so that a scenario reads as a timeline.
type stage struct {
	*rig.Rig
	ctx context.Context
	job string
	err error
}

func (s *stage) do(err error)         { s.err = errors.Join(s.err, err) }
func (s *stage) pass(d time.Duration) { s.do(s.Pass(s.ctx, d)) }

// jobAt starts the scenario's job at a component's step.
func (s *stage) jobAt(component string) { s.do(s.AddJob(s.ctx, rig.Demo, s.job, component)) }

// run has the host invoke a worker for the job, and SENTINEL deal with its log.
func (s *stage) run(component string, work rig.Work) {
	s.jobAt(component)
	s.AddWorker(component, work)
	s.do(s.RunWorker(s.ctx, component, s.job))
	s.do(s.Drain(s.ctx))
}
