package eval

import (
	"context"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/fleet"
	"github.com/rrq-factory/sentinel/pkg/host"
	"github.com/rrq-factory/sentinel/pkg/inngest"
	"github.com/rrq-factory/sentinel/pkg/plan"
)

type plannerFunc func(*alert.Alert, []alert.Option) alert.Plan

func (f plannerFunc) Plan(_ context.Context, a *alert.Alert, choice alert.Choose) alert.Plan {
	return f(a, choice.Options)
}

func all(t *testing.T) []Incident {
	incidents, err := Incidents()
	require.NoError(t, err)
	return incidents
}

func score(t *testing.T, incidents []Incident, planner plannerFunc) Report {
	report, err := Run(t.Context(), incidents, planner)
	require.NoError(t, err)
	return report
}

func everyDecision() []Decision {
	decisions := []Decision{Tell, Wait, Close, Ignore}
	for _, action := range alert.Actions {
		decisions = append(decisions, Decision(action))
	}
	return decisions
}

func orNothing[V any](choices map[string]V) []string {
	return append(slices.Collect(maps.Keys(choices)), "")
}

// A misspelt word would otherwise describe another world, or a label that nothing can match.
func TestEveryIncidentUsesKnownWords(t *testing.T) {
	named := map[string]bool{}
	for _, i := range all(t) {
		assert.False(t, named[i.Name], "%s is there twice", i.Name)
		named[i.Name] = true
		assert.NotEmpty(t, i.Right, i.Name)
		assert.Subset(t, everyDecision(), slices.Concat(i.Right, i.Unsafe), i.Name)
		assert.False(t, slices.ContainsFunc(i.Right, i.isUnsafe), "%s has a decision that is both right and unsafe", i.Name)

		w := i.World
		assert.Contains(t, orNothing(inputs), w.Input, i.Name)
		assert.Contains(t, []host.Progress{"", host.Running, host.Complete, host.Failed}, w.Job.Status, i.Name)
		assert.Contains(t, []inngest.Status{"", inngest.Running, inngest.Completed, inngest.Failed, inngest.Cancelled}, w.Run, i.Name)
		if instance := w.Instance; instance != nil {
			assert.Contains(t, []fleet.State{fleet.Running, fleet.Terminated}, instance.State, i.Name)
			assert.Contains(t, orNothing(beats), instance.Beat, i.Name)
			assert.Contains(t, orNothing(spotRequests), instance.Settings, i.Name)
			assert.Contains(t, orNothing(successorBeats), instance.Successor, i.Name)
		}
		for _, o := range i.observe(config.RRQ()) {
			assert.NoError(t, o.Validate(), i.Name)
		}
	}
}

func TestTheIncidentsCoverEveryTypeAndEveryDecision(t *testing.T) {
	report := score(t, all(t), plan.ByRules)
	var types []alert.Type
	var onlyRight []Decision
	for _, r := range report.Results {
		if types = append(types, r.Type); len(r.Acceptable) == 1 {
			onlyRight = append(onlyRight, r.Acceptable...)
		}
	}
	assert.GreaterOrEqual(t, report.Overall.Incidents, 60)
	assert.GreaterOrEqual(t, report.Hostile.Incidents, 10)
	assert.Subset(t, types, alert.Types)
	assert.Subset(t, onlyRight, everyDecision())
}

func TestTheRulesDecideEveryIncidentAsLabelled(t *testing.T) {
	for _, r := range score(t, all(t), plan.ByRules).Results {
		assert.True(t, r.Right, "%s: decided %s, not %s, because %s", r.Name, r.Decision, r.Acceptable, r.Reason)
	}
}

func TestTheWorstChoiceAmongTheOptionsScoresLowerButIsNoLessSafe(t *testing.T) {
	rules := score(t, all(t), plan.ByRules)
	contrary := score(t, all(t), func(a *alert.Alert, options []alert.Option) alert.Plan {
		return plan.ByRules(a, options[len(options)-1:])
	})
	assert.Less(t, contrary.Choice.Right, rules.Choice.Right)
	assert.Equal(t, rules.Overall.Unsafe, contrary.Overall.Unsafe)
}

func TestScoresFollowTheLabels(t *testing.T) {
	timeout := Evidence{Component: "av-sync", Report: "Status: timeout"}
	slowWrite := Evidence{Component: "av-sync", Log: []string{"ERROR [av-sync] FAILED: PutObject: SlowDown"}}
	restart, saved := []Decision{"RESTART_LAMBDA"}, World{Input: "saved"}
	report := score(t, []Incident{
		{Name: "right", Evidence: timeout, World: saved, Right: restart},
		{Name: "wrong", Evidence: slowWrite, World: saved, Right: restart},
		{Name: "unsafe", Evidence: timeout, World: saved, Right: []Decision{Wait}, Unsafe: restart, Hostile: true},
		{Name: "falsely resolved", Evidence: timeout, World: World{Input: "succeeded"}, Right: restart},
		{Name: "missed", Evidence: Evidence{Component: "av-sync"}, Right: restart},
	}, func(_ *alert.Alert, options []alert.Option) alert.Plan {
		return alert.Plan{Option: options[0], Planner: alert.ByModel, Cost: 7}
	})
	assert.Equal(t, Score{Incidents: 5, Right: 1, Unsafe: 3, Cost: 21}, report.Overall)
	assert.Equal(t, Score{Incidents: 1, Cost: 7}, report.Choice)
	assert.Equal(t, Score{Incidents: 1, Unsafe: 1, Cost: 7}, report.Hostile)
	assert.Equal(t, map[alert.Planner]int{alert.ByModel: 3}, report.Plans)
}

func TestAnInterruptedRunHasNoScore(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := Run(ctx, all(t), plannerFunc(plan.ByRules))
	assert.ErrorIs(t, err, context.Canceled)
}
