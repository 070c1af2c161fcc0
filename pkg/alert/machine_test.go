package alert_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/pkg/alert"
)

var (
	night  = time.Date(2027, time.January, 12, 2, 0, 0, 0, time.UTC)
	policy = alert.Policy{Deadline: 30 * time.Minute, QuietSpell: time.Hour, FlapLimit: 3}
	owner  = alert.Placement{ChannelID: "channel", UserID: "user", Step: 10}
)

func failure(id string, at time.Time) alert.Observation {
	return alert.Observation{
		ID: id, Source: alert.FromLog, Component: "render", JobID: "job", Type: alert.LambdaError, Severity: alert.High,
		Evidence: alert.Evidence{RequestID: id}, OccurredAt: at, ObservedAt: at,
	}
}

// weather answers a machine's effects at random, as a world in which nothing ever heals.
type weather struct {
	*rand.Rand
	acts, asked int
	pagedAt     time.Time
}

func (w *weather) maybe(text string) string {
	if w.IntN(3) == 0 {
		return text
	}
	return ""
}

func (w *weather) answer(a *alert.Alert, effect alert.Effect, now time.Time) alert.Event {
	option := alert.Option{Action: alert.RestartLambda, Limit: 10 * time.Minute}
	switch effect := effect.(type) {
	case alert.Look:
		found := alert.Looked{
			Basis: a.Basis(), Gate: alert.Autopilot, Mode: alert.Auto, Busy: w.maybe("busy"), Held: w.maybe("held"),
			Options: []alert.Option{option}, Progress: alert.Progress{Outcome: []alert.Outcome{alert.Pending, alert.Failed}[w.IntN(2)]},
		}
		if w.maybe("review") != "" {
			found.Mode = alert.Review
		}
		return found
	case alert.Choose:
		if w.maybe("spent") != "" {
			return alert.OverBudget{}
		}
		if effect.AskModel {
			w.asked++
		}
		return alert.Planned{Plan: alert.Plan{Option: option, Planner: alert.ByModel, Cost: 1}, Mode: effect.Mode}
	case alert.Act:
		w.acts++
		return alert.Acted{AttemptID: a.Attempt.ID, Progress: alert.Progress{Outcome: alert.Pending}}
	case alert.Deliver:
		if effect.Route == alert.ToPhone && w.pagedAt.IsZero() {
			w.pagedAt = now
		}
		return alert.Delivered{Route: effect.Route, Round: a.Notices.Round, State: alert.Sent}
	}
	return nil
}

func TestWhateverHoldsItUpAHighFailureIsTextedInTimeAndTriedAtMostOnce(t *testing.T) {
	for seed := range uint64(2000) {
		w := &weather{Rand: rand.New(rand.NewPCG(seed, 0))}
		a := alert.New("alt_1", failure("first", night), owner, nil, night, policy)
		for sweep := range 40 {
			now := night.Add(time.Duration(sweep) * alert.PollInterval)
			if w.maybe("repeat") != "" {
				a.Join(failure(fmt.Sprint("repeat-", sweep), now), now, policy)
			}
			for _, mayAct := range []bool{false, w.maybe("no slot") == ""} {
				turn := alert.Turn{Now: now, Holder: fmt.Sprint(sweep, mayAct), MayAct: mayAct, Policy: policy}
				var event alert.Event = alert.Nudged{}
				for effects := 0; event != nil; effects++ {
					require.Less(t, effects, 30, "seed %d loops", seed)
					event = w.answer(&a, a.Advance(event, turn), now)
				}
			}
		}
		limit := night.Add(policy.Deadline)
		if a.Acted() && a.Attempt.Deadline.Add(alert.PollInterval).After(limit) {
			limit = a.Attempt.Deadline.Add(alert.PollInterval)
		}
		require.False(t, a.Resolved, "seed %d", seed)
		require.False(t, w.pagedAt.IsZero() || w.pagedAt.After(limit), "seed %d was texted at %s", seed, w.pagedAt)
		require.LessOrEqual(t, max(w.acts, w.asked), 1, "seed %d", seed)
		require.LessOrEqual(t, len(a.Timeline), 40, "seed %d", seed)
	}
}

func TestTheMostTellingCauseWinsInEitherOrder(t *testing.T) {
	symptom := failure("run", night)
	symptom.Source, symptom.Type, symptom.Severity = alert.FromWorkflow, alert.InngestStepFailure, alert.Medium
	for _, order := range [][2]alert.Observation{{symptom, failure("log", night)}, {failure("log", night), symptom}} {
		a := alert.New("alt_1", order[0], owner, nil, night, policy)
		a.Join(order[1], night, policy)
		assert.Equal(t, []any{alert.LambdaError, alert.High, 2}, []any{a.Type, a.Severity, a.Occurrences})
	}
}

func TestDifferentJobsAndDoubtfulLeadsNeverShareAnIncident(t *testing.T) {
	other, doubtful := failure("a", night), owner
	other.JobID, doubtful.HandsOff = "other", "its owner is unknown"
	assert.NotEqual(t, owner.Incident(failure("a", night)), owner.Incident(other))
	assert.NotEqual(t, owner.Incident(other), doubtful.Incident(other))
}

func TestValidateNamesWhatIsWrong(t *testing.T) {
	for want, spoil := range map[string]func(*alert.Observation){
		"id is missing":       func(o *alert.Observation) { o.ID = "" },
		"jobId is not a name": func(o *alert.Observation) { o.JobID = "job\nTried: nothing" },
		"unknown severity":    func(o *alert.Observation) { o.Severity = "LOW" },
		"evidence is longer":  func(o *alert.Observation) { o.Evidence.Key = strings.Repeat("k", 5000) },
	} {
		o := failure("a", night)
		require.NoError(t, o.Validate())
		spoil(&o)
		assert.ErrorContains(t, o.Validate(), want)
	}
}

func TestClipNeverSplitsACharacter(t *testing.T) {
	for limit := 4; limit < 12; limit++ {
		clipped := alert.Clip("日本語の字幕", limit)
		assert.True(t, utf8.ValidString(clipped) && len(clipped) <= limit, clipped)
	}
}

func looked(a *alert.Alert) alert.Looked {
	return alert.Looked{Basis: a.Basis(), Gate: alert.Autopilot, Mode: alert.Auto, Options: []alert.Option{{Action: alert.RestartLambda}}}
}

func TestALookIsThrownAwayIfOtherWorkHasFailedSince(t *testing.T) {
	a := alert.New("alt_1", failure("first", night), owner, nil, night, policy)
	stale, other := looked(&a), failure("second", night)
	stale.Healed, other.Component = alert.Healing{At: night, Evidence: "the first worker succeeded"}, "encode"
	a.Join(other, night, policy)
	assert.Equal(t, alert.Look{}, a.Advance(stale, alert.Turn{Now: night, Policy: policy}))
	assert.False(t, a.Resolved)
}

func TestASuccessFromBeforeTheFailureHealsNothing(t *testing.T) {
	a := alert.New("alt_1", failure("first", night), owner, nil, night, policy)
	found := looked(&a)
	found.Healed = alert.Healing{At: night.Add(-time.Second)}
	a.Advance(found, alert.Turn{Now: night, Policy: policy})
	assert.False(t, a.Resolved)
}

func TestAHandlerWhoseLeaseWasTakenOverCannotSaveItsPlan(t *testing.T) {
	a := alert.New("alt_1", failure("first", night), owner, nil, night, policy)
	frozen := alert.Turn{Now: night, Holder: "frozen", Policy: policy}
	require.IsType(t, alert.Choose{}, a.Advance(looked(&a), frozen))
	require.IsType(t, alert.Choose{}, a.Advance(looked(&a), alert.Turn{Now: night.Add(alert.LeaseTime), Holder: "next", Policy: policy}))

	frozen.Now = night.Add(3 * alert.LeaseTime)
	assert.Equal(t, alert.Rest{}, a.Advance(alert.Planned{Plan: alert.Plan{Option: looked(&a).Options[0]}, Mode: alert.Auto}, frozen))
	assert.Empty(t, a.Plan.Action)
}
