package check_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/check"
	"github.com/rrq-factory/sentinel/pkg/inngest"
)

const (
	produceFunction = "qeon-produce-workflow"
	scanFunction    = "rex-scan-workflow"
	briefFunction   = "regum-schedule-workflow"
	scanComponent   = "inngest-rexScanWorkflow"
	briefComponent  = "inngest-regumWorkflow"
)

func (p *pipeline) scheduledWorkflows() check.Check {
	key := func(context.Context) (string, error) { return localaws.InngestKey, nil }
	return check.NewWorkflows(p.cfg, inngest.New(p.cfg, key, p.clock), &p.figures)
}

// workflows expects no scans, so that a test need not keep them coming.
func (p *pipeline) workflows() check.Check {
	p.cfg.Components[scanComponent].Workflow.Every.Duration = 0
	return p.scheduledWorkflows()
}

func endedRun(status localaws.RunStatus, output string) localaws.Run {
	return localaws.Run{Status: status, Output: json.RawMessage(output)}
}

func wellSince(found check.Findings, component, condition string) time.Time {
	for _, well := range found.Well {
		if well.Component == component && well.Condition == condition {
			return well.Since
		}
	}
	return time.Time{}
}

func TestFailedRunIsRaisedForItsJobAlikeAtEveryPollAndThenNoMore(t *testing.T) {
	p := newPipeline(t)
	workflows := p.workflows()
	run := p.addRun(produceFunction, `{"briefId":"job_1"}`, endedRun(localaws.RunFailed, `{"name":"Error","message":"av-sync gave 500"}`))
	ended := p.clock.Now()

	first := p.one(workflows)
	assert.Equal(t, alert.Observation{
		ID: first.ID, Source: alert.FromWorkflow, Component: "inngest-qeonWorkflow", Type: alert.InngestStepFailure, Severity: alert.Medium,
		Message: "qeon-produce-workflow failed: av-sync gave 500", JobID: "job_1",
		Diagnosis: alert.Diagnosis{Retryable: true, Signature: first.Signature}, Evidence: alert.Evidence{RunID: run}, OccurredAt: ended, ObservedAt: ended,
	}, first)

	p.clock.Advance(12 * time.Minute)
	again := p.one(workflows)
	assert.Equal(t, []any{first.ID, first.Intent(), ended}, []any{again.ID, again.Intent(), again.OccurredAt})

	p.clock.Advance(alert.PollInterval)
	assert.Empty(t, p.poll(workflows).Failing)
	assert.Len(t, p.cloud.CallsTo(localaws.Inngest, "GetEvent"), 1)
	assert.Equal(t, 1.0, p.figures.series["sentinel.workflow.runs.finished inngest-qeonWorkflow FAILED"])
}

func TestFailedRunsMessageIsRedactedAndClipped(t *testing.T) {
	p := newPipeline(t)
	p.addRun(scanFunction, `{}`, endedRun(localaws.RunFailed, `{"error":{"message":"password=hunter2hunter2 `+strings.Repeat("so on ", 900)+`"}}`))

	message := p.one(p.workflows()).Message
	assert.NotContains(t, message, "hunter2")
	assert.Len(t, message, alert.MaxMessage)
}

func TestFailedRunWithoutAUsableJobIsTheWorkflowsUntilALaterRunCompletes(t *testing.T) {
	for function, data := range map[string]string{scanFunction: `{"briefId":"job_1"}`, produceFunction: `{"briefId":"not a job#1"}`} {
		t.Run(function, func(t *testing.T) {
			p := newPipeline(t)
			workflows := p.workflows()
			p.addRun(function, data, localaws.Run{Status: localaws.RunCompleted, EndedAt: p.ago(time.Minute)})
			p.addRun(function, data, localaws.Run{Status: localaws.RunFailed})

			found := p.poll(workflows)
			require.Len(t, found.Failing, 1)
			failure := found.Failing[0]
			assert.Equal(t, []string{"", check.RunFailed}, []string{failure.JobID, failure.Condition})
			assert.Zero(t, wellSince(found, failure.Component, check.RunFailed))

			p.clock.Advance(time.Minute)
			p.addRun(function, data, localaws.Run{Status: localaws.RunCancelled})
			assert.Zero(t, wellSince(p.poll(workflows), failure.Component, check.RunFailed))

			p.clock.Advance(time.Minute)
			p.addRun(function, data, localaws.Run{Status: localaws.RunCompleted})
			assert.Equal(t, p.clock.Now(), wellSince(p.poll(workflows), failure.Component, check.RunFailed))
		})
	}
}

func TestCancelledRejectedAndLiveRunsAreNoFailure(t *testing.T) {
	p := newPipeline(t)
	p.cfg.Components["inngest-createVideoWorkflow"].Workflow.Rejections = []string{"QA blocked upload"}
	p.addRun(produceFunction, `{"briefId":"job_1"}`, localaws.Run{Status: localaws.RunCancelled})
	p.addRun(produceFunction, `{"briefId":"job_2"}`, endedRun(localaws.RunCompleted, `{"status":"failed","reason":"Quality gate REJECTED"}`))
	p.addRun(produceFunction, `{"briefId":"job_3"}`, localaws.Run{StartedAt: p.ago(3 * time.Hour)})
	p.addRun(scanFunction, `{}`, localaws.Run{StartedAt: p.ago(20 * time.Minute)})
	p.addRun("create-video-workflow", `{"jobId":"job_4"}`, endedRun(localaws.RunFailed, `{"message":"[pipeline] Vera QA blocked upload: too quiet"}`))
	p.addRun("some-other-function", `{}`, localaws.Run{Status: localaws.RunFailed})

	assert.Empty(t, p.poll(p.scheduledWorkflows()).Failing)
	assert.Equal(t, 1.0, p.figures.series["sentinel.workflow.runs.active inngest-qeonWorkflow"])
}

func TestRunLookBackIsAnHourAtFirstAndADayAtMost(t *testing.T) {
	p := newPipeline(t)
	workflows := p.workflows()
	p.addRun(scanFunction, `{}`, localaws.Run{Status: localaws.RunFailed, EndedAt: p.ago(61 * time.Minute)})
	recent := p.addRun(scanFunction, `{}`, localaws.Run{Status: localaws.RunFailed, StartedAt: p.ago(5 * time.Hour), EndedAt: p.ago(59 * time.Minute)})
	assert.Equal(t, recent, p.one(workflows).Evidence.RunID)

	p.clock.Advance(72 * time.Hour)
	p.addRun(scanFunction, `{}`, localaws.Run{Status: localaws.RunFailed, EndedAt: p.ago(25 * time.Hour)})
	missed := p.addRun(scanFunction, `{}`, localaws.Run{Status: localaws.RunFailed, EndedAt: p.ago(23 * time.Hour)})
	assert.Equal(t, missed, p.one(workflows).Evidence.RunID)
}

func TestRunPastItsLimitStandsUntilOneCompletes(t *testing.T) {
	p := newPipeline(t)
	workflows := p.workflows()
	oldest := p.addRun(scanFunction, `{}`, localaws.Run{Status: localaws.RunQueued, QueuedAt: p.ago(25 * time.Minute)})
	slow := p.addRun(scanFunction, `{}`, localaws.Run{StartedAt: p.ago(21 * time.Minute)})

	first := p.one(workflows)
	assert.Equal(t, []any{alert.InngestStall, check.RunOverdue, oldest}, []any{first.Type, first.Condition, first.Evidence.RunID})
	assert.Equal(t, "rex-scan-workflow has been queued for 25 minutes; its limit is 20 minutes", first.Message)

	p.clock.Advance(alert.PollInterval)
	p.cloud.SetRunStatus(oldest, localaws.RunCompleted)
	found := p.poll(workflows)
	require.Len(t, found.Failing, 1)
	assert.NotEqual(t, first.ID, found.Failing[0].ID)
	assert.Zero(t, wellSince(found, scanComponent, check.RunOverdue))

	p.clock.Advance(alert.PollInterval)
	p.cloud.SetRunStatus(slow, localaws.RunCompleted)
	found = p.poll(workflows)
	assert.Empty(t, found.Failing)
	assert.Equal(t, p.clock.Now(), wellSince(found, scanComponent, check.RunOverdue))
}

func TestJobsRunPastItsLimitIsThatJobsFailure(t *testing.T) {
	p := newPipeline(t)
	p.cfg.Components["inngest-qeonWorkflow"].Workflow.MaxRun.Duration = time.Hour
	workflows := p.workflows()
	p.addRun(produceFunction, `{"briefId":"job_1"}`, localaws.Run{StartedAt: p.ago(61 * time.Minute)})

	first := p.one(workflows)
	assert.Equal(t, []any{"job_1", "", p.ago(time.Minute)}, []any{first.JobID, first.Condition, first.OccurredAt})
	p.clock.Advance(alert.PollInterval)
	assert.Equal(t, first.ID, p.one(workflows).ID)
}

func TestExpectedRunsThatStopAreRaisedAfterSomeGrace(t *testing.T) {
	p := newPipeline(t)
	workflows := p.scheduledWorkflows()
	never := p.one(workflows)
	assert.Equal(t, []any{scanComponent, alert.InngestStall, check.RunsStopped, alert.Medium, 30 * time.Minute},
		[]any{never.Component, never.Type, never.Condition, never.Severity, never.HighAfter})

	p.addRun(scanFunction, `{}`, localaws.Run{Status: localaws.RunCompleted})
	p.clock.Advance(34 * time.Minute)
	found := p.poll(workflows)
	assert.Empty(t, found.Failing)
	assert.Equal(t, p.clock.Now(), wellSince(found, scanComponent, check.RunsStopped))

	p.addRun(scanFunction, `{}`, localaws.Run{Status: localaws.RunQueued})
	p.clock.Advance(alert.PollInterval)
	assert.Equal(t, check.RunsStopped, p.one(workflows).Condition, "a run that never starts does not count")
}

func TestGreenlightWithNoFollowerIsRaisedUntilOneCompletes(t *testing.T) {
	p := newPipeline(t)
	workflows := p.workflows()
	p.addRun(briefFunction, `{}`, localaws.Run{Status: localaws.RunCompleted, EndedAt: p.ago(time.Minute)})
	p.addRun(scanFunction, `{"channelMode":"AUTOPILOT_MODE"}`, endedRun(localaws.RunCompleted, `{"greenlights":2}`))
	for range 15 {
		p.clock.Advance(alert.PollInterval)
		require.Empty(t, p.poll(workflows).Failing)
	}

	p.clock.Advance(alert.PollInterval)
	late := p.one(workflows)
	assert.Equal(t, []any{briefComponent, alert.InngestStall, check.RunUnanswered}, []any{late.Component, late.Type, late.Condition})
	for range 3 {
		p.clock.Advance(time.Hour)
		require.Zero(t, wellSince(p.poll(workflows), briefComponent, check.RunUnanswered))
	}

	p.addRun(briefFunction, `{}`, localaws.Run{Status: localaws.RunCompleted})
	assert.Equal(t, p.clock.Now(), wellSince(p.poll(workflows), briefComponent, check.RunUnanswered))
}

func TestScanThatNeedsNoFollowerOrGotOneRaisesNoStall(t *testing.T) {
	for name, c := range map[string]struct {
		event, output string
		follower      localaws.RunStatus
		failures      int
	}{
		"no greenlights":            {event: `{}`, output: `{"greenlights":0}`},
		"a person decides":          {event: `{"channelMode":"REX_MODE"}`, output: `{"greenlights":3}`},
		"follower wrote no brief":   {event: `{}`, output: `{"greenlights":1}`, follower: localaws.RunCompleted},
		"follower is its own alert": {event: `{}`, output: `{"greenlights":1}`, follower: localaws.RunFailed, failures: 1},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPipeline(t)
			p.addRun(scanFunction, c.event, localaws.Run{
				Status: localaws.RunCompleted, Output: json.RawMessage(c.output), StartedAt: p.ago(50 * time.Minute), EndedAt: p.ago(40 * time.Minute),
			})
			if c.follower != "" {
				p.addRun(briefFunction, `{}`, localaws.Run{Status: c.follower, Output: json.RawMessage(`{"briefs":0}`), EndedAt: p.ago(41 * time.Minute)})
			}
			found := p.poll(p.workflows())
			assert.Len(t, found.Failing, c.failures)
			for _, failure := range found.Failing {
				assert.Equal(t, alert.InngestStepFailure, failure.Type)
			}
		})
	}
}

func TestWorkflowCheckThatCannotListIsBlindNotSilentOrWell(t *testing.T) {
	p := newPipeline(t)
	p.cloud.Inject(localaws.Fault{Service: localaws.Inngest, Status: 401})
	assert.Empty(t, p.blind(p.scheduledWorkflows(), "INNGEST_SIGNING_KEY").Failing)
}

func TestFailedRunWhoseEventIsUnreadableWaitsWhileOthersAreRaised(t *testing.T) {
	p := newPipeline(t)
	workflows := p.scheduledWorkflows()
	p.addRun(produceFunction, `{"briefId":"job_1"}`, localaws.Run{Status: localaws.RunFailed})
	scan := p.addRun(scanFunction, `{}`, localaws.Run{Status: localaws.RunFailed})
	restore := p.cloud.Inject(localaws.Fault{Operation: "GetEvent", Status: 403})

	seen := p.blind(workflows, "read the event").Failing
	require.Len(t, seen, 1)
	assert.Equal(t, scan, seen[0].Evidence.RunID)

	restore()
	assert.Equal(t, "job_1", p.poll(workflows).Failing[0].JobID)
	assert.Equal(t, 1.0, p.figures.series["sentinel.workflow.runs.finished inngest-rexScanWorkflow FAILED"])
}
