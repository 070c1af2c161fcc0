package drill_test

import (
	"context"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/internal/rig"
	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/drill"
	"github.com/rrq-factory/sentinel/pkg/plan"
)

// deployed is in shadow mode, and has just polled.
func deployed(t *testing.T, model string) *rig.Rig {
	t.Parallel()
	cfg := rig.Profile()
	cfg.Mode, cfg.Model.ID = alert.Shadow, model
	r := rig.New(t, rig.Options{Config: cfg})
	r.MakeVisible()
	require.NoError(t, r.Poll(t.Context()))
	return r
}

// play runs a drill. Each time that it waits, a second passes and then the lanes get one batch each, the last lane first.
func play(ctx context.Context, t *testing.T, r *rig.Rig, d drill.Drill, lanes []string) (drill.Report, error) {
	d.Config, d.SDK, d.Store, d.Timeout = r.Config, r.SDK("drill"), r.Store, 10*time.Second
	d.Clock = ticking{r.Clock, func() {
		r.Advance(time.Second)
		for i := len(lanes) - 1; i >= 0; i-- {
			_, err := r.Pump(t.Context(), lanes[i], 0)
			require.NoError(t, err)
		}
	}}
	return d.Run(ctx)
}

// ticking does the deployment's work in place of each wait.
type ticking struct {
	clockwork.Clock
	work func()
}

func (c ticking) After(time.Duration) <-chan time.Time {
	c.work()
	return c.Clock.After(0)
}

func stage(t *testing.T, report drill.Report, name string) drill.Stage {
	for _, each := range report.Stages {
		if each.Name == name {
			return each
		}
	}
	require.FailNow(t, "no stage "+name, "%+v", report)
	return drill.Stage{}
}

func onlyAlert(t *testing.T, r *rig.Rig) alert.Alert {
	alerts, err := r.Alerts(t.Context())
	require.NoError(t, err)
	require.Len(t, alerts, 1)
	return alerts[0]
}

func TestADrillTimesEachStageAndTouchesNothing(t *testing.T) {
	r := deployed(t, "test.model")
	r.Cloud.SetModel(func(context.Context, localaws.ModelRequest) localaws.ModelReply {
		r.Advance(700 * time.Millisecond)
		return localaws.ToolUse(plan.ToolName, `{"retryAction":"NONE","rootCauseHypothesis":"A drill.","rationale":"Nothing is wrong."}`, localaws.Usage{InputTokens: 1000})
	})
	report, err := play(t.Context(), t, r, drill.Drill{}, r.Lanes())
	require.NoError(t, err)

	took := map[string]int64{}
	for _, each := range report.Stages {
		assert.Equal(t, drill.Passed, each.Outcome, each)
		if each.Millis != nil {
			took[each.Name] = *each.Millis
		}
	}
	assert.Equal(t, map[string]int64{"forwarder": 0, "intake": 1000, "alerts queue": 1000, "plan": 700, "recoveries queue": 1000, "action": 0, "resolution": 0}, took)
	assert.Equal(t, "by model test.model, for $0.0011: Nothing is wrong.", stage(t, report, "plan").Detail)
	assert.Equal(t, alert.DrillDone, onlyAlert(t, r).Resolution)
	assert.Empty(t, r.Cloud.Texts())
	assert.Empty(t, r.Cloud.Published())
	assert.Len(t, r.Cloud.Invocations(), 1, "only the forwarder")
	require.Len(t, r.Cloud.LogRecords(), 1)
	assert.Contains(t, r.Cloud.LogRecords()[0].GetBody().GetStringValue(), "This is a drill")
}

func TestOnlyTheOperatorIsPagedAndDrillsCanBeRepeated(t *testing.T) {
	r := deployed(t, "none")
	const drills = 6 // past the limits on flapping, shared causes and texts
	for range drills {
		report, err := play(t.Context(), t, r, drill.Drill{Text: true}, r.Lanes())
		require.NoError(t, err)
		require.True(t, report.Passed(), report)
		assert.Equal(t, drill.Passed, stage(t, report, "page").Outcome)
		assert.Equal(t, "by the rules, because no model is configured", stage(t, report, "plan").Detail)
	}
	require.Len(t, r.Cloud.Published(), drills)
	assert.Contains(t, r.Cloud.Published()[0].Message, "RRQ DRILL")
	assert.Empty(t, r.Cloud.Texts())
}

func TestARefusedModelIsDegradedAndSaysWhy(t *testing.T) {
	r := deployed(t, "test.model")
	report, err := play(t.Context(), t, r, drill.Drill{}, r.Lanes())
	require.NoError(t, err)
	assert.True(t, report.Passed())
	assert.Equal(t, alert.ByRules, report.Planner)
	assert.Equal(t, drill.Degraded, stage(t, report, "plan").Outcome)
	assert.Contains(t, stage(t, report, "plan").Detail, "AccessDenied")
}

func TestAStallNamesItsStageAndPagesNobodyLater(t *testing.T) {
	for working, name := range []string{"intake", "alerts queue", "recoveries queue"} {
		t.Run(name, func(t *testing.T) {
			r := deployed(t, "none")
			report, err := play(t.Context(), t, r, drill.Drill{Text: working > 0}, r.Lanes()[:working])
			require.NoError(t, err)
			last := report.Stages[len(report.Stages)-1]
			assert.False(t, report.Passed())
			assert.Equal(t, name, last.Name)
			assert.Equal(t, drill.Stalled, last.Outcome)
			assert.Contains(t, last.Look, r.Lanes()[working])

			require.NoError(t, r.Pass(t.Context(), 4*time.Minute))
			assert.True(t, onlyAlert(t, r).Resolved)
			assert.Empty(t, r.Cloud.Published())
		})
	}
}

func TestAStallSaysWhatTheAlertWaitsFor(t *testing.T) {
	for want, arrange := range map[string]func(*testing.T, *rig.Rig){
		"recoveries are paused": func(t *testing.T, r *rig.Rig) {
			_, err := r.Store.UpdateControls(t.Context(), func(c *alert.Controls) error { c.Pause.Since = r.Clock.Now(); return nil })
			require.NoError(t, err)
		},
		"AuthorizationError": func(_ *testing.T, r *rig.Rig) {
			r.Cloud.Inject(localaws.Fault{Service: localaws.SNS, Operation: "Publish", Code: "AuthorizationError"})
		},
	} {
		t.Run(want, func(t *testing.T) {
			r := deployed(t, "none")
			arrange(t, r)
			report, err := play(t.Context(), t, r, drill.Drill{Text: true}, r.Lanes())
			require.NoError(t, err)
			assert.False(t, report.Passed())
			assert.Contains(t, report.Stages[len(report.Stages)-1].Detail, want)
			assert.True(t, onlyAlert(t, r).Resolved)
		})
	}
}

func TestAnInterruptedDrillClosesItsAlert(t *testing.T) {
	r := deployed(t, "none")
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	_, err := play(ctx, t, r, drill.Drill{Text: true, OnStage: func(s drill.Stage) {
		if s.Name == "intake" {
			interrupt()
		}
	}}, r.Lanes()[:1])
	require.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, alert.ByOperator, onlyAlert(t, r).Resolution)
}

func TestABrokenForwarderAndAStoppedPollerFailWithoutHidingTheRest(t *testing.T) {
	r := deployed(t, "none")
	r.Cloud.Inject(localaws.Fault{Service: localaws.OTLP, Operation: "ExportLogs", Status: 401})
	r.Advance(time.Hour)
	report, err := play(t.Context(), t, r, drill.Drill{}, r.Lanes())
	require.NoError(t, err)
	assert.False(t, report.Passed())
	assert.Equal(t, drill.Failed, stage(t, report, "forwarder").Outcome)
	assert.Equal(t, drill.Failed, stage(t, report, "poller").Outcome)
	assert.Contains(t, stage(t, report, "poller").Detail, "1h0m0s ago")
	assert.Equal(t, drill.Passed, stage(t, report, "resolution").Outcome)
}
