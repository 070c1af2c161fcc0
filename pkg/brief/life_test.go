package brief_test

import (
	"cmp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/brief"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/pollstate"
	"github.com/rrq-factory/sentinel/pkg/store"
)

const day = 24 * time.Hour

var now = time.Date(2027, time.March, 10, 8, 45, 0, 0, time.UTC)

var policy = config.RRQ().Policy()

// failure is how an alert's life goes. The zero value is a HIGH failure of
// av-sync in channel "ada", an hour ago, whose retry fails and whose owner is texted.
type failure struct {
	ago time.Duration
	alert.Observation
	channel  string
	mode     alert.Mode
	action   alert.Action
	outcome  alert.Outcome
	takes    time.Duration
	healed   bool
	refused  []alert.Route
	cover    string
	silenced string
}

// play drives the alert through the state machine until it rests.
func (f failure) play() alert.Alert {
	at := now.Add(-cmp.Or(f.ago, time.Hour))
	o := f.Observation
	o.Component, o.Type, o.Severity = cmp.Or(o.Component, "av-sync"), cmp.Or(o.Type, alert.LambdaError), cmp.Or(o.Severity, alert.High)
	o.Source, o.Message, o.OccurredAt, o.ObservedAt = cmp.Or(o.Source, alert.FromLog), cmp.Or(o.Message, "ffmpeg exited with code 1"), at, at
	place := alert.Placement{ChannelID: cmp.Or(f.channel, "ada")}
	if place.ChannelID != "operator" {
		place.UserID, o.JobID = "user-"+place.ChannelID, cmp.Or(o.JobID, "job_1")
	}
	a := alert.New(store.NewAlertID(at), o, place, nil, at, policy)

	var event alert.Event = alert.Nudged{}
	for {
		switch effect := a.Advance(event, alert.Turn{Now: at, Holder: "test", MayAct: true, Policy: policy}).(type) {
		case alert.Look:
			event = f.look(&a, at)
		case alert.Choose:
			plan := alert.Plan{Option: effect.Options[0], Planner: alert.ByRules, Rationale: "the same call can succeed"}
			event = alert.Planned{Plan: plan, Mode: effect.Mode}
		case alert.Act:
			at = at.Add(cmp.Or(f.takes, time.Minute))
			event = alert.Acted{AttemptID: a.Attempt.ID, Progress: alert.Progress{Outcome: cmp.Or(f.outcome, alert.Failed), Detail: "the worker answered"}}
		case alert.Deliver:
			delivered := alert.Delivered{Route: effect.Route, Round: a.Notices.Round, State: alert.Sent}
			for _, route := range f.refused {
				if route == effect.Route {
					delivered.State = alert.Refused
				}
			}
			event = delivered
		default:
			return a
		}
	}
}

func (f failure) look(a *alert.Alert, at time.Time) alert.Looked {
	looked := alert.Looked{
		Basis: a.Basis(), Gate: alert.Autopilot, Mode: cmp.Or(f.mode, alert.Auto), CoveredBy: f.cover, Silenced: f.silenced,
		Options: []alert.Option{{Action: cmp.Or(f.action, alert.RestartLambda), Limit: 15 * time.Minute}},
	}
	if f.healed {
		looked.Healed = alert.Healing{At: at, Evidence: "the job moved on"}
	}
	return looked
}

func recovered(f failure) alert.Alert {
	f.outcome = alert.Succeeded
	return f.play()
}

func resolvedByHand(t testing.TB, a alert.Alert, ago time.Duration) alert.Alert {
	require.NoError(t, a.ResolveByHand("sam", "", now.Add(-ago)))
	return a
}

func drill() failure {
	return failure{outcome: alert.Succeeded, Observation: alert.Observation{Source: alert.FromDrill, Evidence: alert.Evidence{DrillTexts: true}}}
}

// profile is RRQ's with the agent installed everywhere, so that every component can be healthy.
func profile() *config.Config {
	cfg := config.RRQ()
	for _, component := range cfg.OfKind(config.KindEC2) {
		component.EC2.Agent = true
	}
	return cfg
}

// seeing is the state left by a poll, a minute ago, that saw everything. Each check is named for a kind.
func seeing(cfg *config.Config) pollstate.State {
	state := pollstate.State{CompletedAt: now.Add(-time.Minute), Mode: alert.Auto}
	for _, component := range cfg.Sorted() {
		state.Checks = append(state.Checks, pollstate.Check{Name: string(component.Kind()), Watches: []string{component.Name}, SightedAt: state.CompletedAt})
	}
	return state
}

func factsOf(channel string, alerts ...alert.Alert) brief.Facts {
	return brief.Facts{Now: now, ChannelID: channel, Autopilot: true, Poll: seeing(profile()), Alerts: alerts}
}

func compile(t testing.TB, facts brief.Facts) brief.Summary {
	summary, err := brief.Compile(profile(), facts)
	require.NoError(t, err)
	return summary
}

func ids(items []brief.Item) []string {
	var all []string
	for _, item := range items {
		all = append(all, item.AlertID)
	}
	return all
}
