package acceptance

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/internal/rig"
	"github.com/rrq-factory/sentinel/internal/seed"
	"github.com/rrq-factory/sentinel/pkg/alert"
)

func (n *night) open() (open []string) {
	for _, a := range n.alerts() {
		if !a.Resolved {
			open = append(open, a.Incident+" "+string(a.Status))
		}
	}
	return open
}

func (n *night) health(channel, component string) string {
	reply, err := n.Brief.Invoke(n.ctx, []byte(`{"channelId":"`+channel+`"}`))
	n.must(err)
	var s struct{ ComponentHealthSummary map[string]string }
	n.must(json.Unmarshal(reply, &s))
	return s.ComponentHealthSummary[component]
}

// jump is pass with one poll in five, for long stretches.
func (n *night) jump(d time.Duration) {
	for ; d > 0; d -= 10 * time.Minute {
		n.Advance(8 * time.Minute)
		n.pass(2 * time.Minute)
	}
}

func TestEveryAlertOfAConditionClosesWhenItClears(t *testing.T) {
	n := begin(t)
	for range 2 {
		run := n.AddRun("inngest-rexScanWorkflow", "", localaws.RunCompleted)
		n.Cloud.UpdateRun(run, func(r *localaws.Run) { r.Output = json.RawMessage(`{"greenlights":2}`) })
		n.Advance(30 * time.Minute)
		n.pass(4 * time.Minute)
		n.Advance(56 * time.Minute)
		n.RunSchedules()
	}
	n.AddRun("inngest-regumWorkflow", "", localaws.RunCompleted)
	n.pass(10 * time.Minute)
	assert.Empty(t, n.open())
}

func TestTwoAlertsOfOneIncidentDoNotBothActOnResume(t *testing.T) {
	n := begin(t)
	n.control(func(c *alert.Controls) { c.Pause = alert.Pause{Since: n.Clock.Now()} })
	reruns := n.fail("av-sync", passing, errStillBroken)
	n.drain()
	n.jump(90 * time.Minute)
	n.must(n.RunWorker(n.ctx, "av-sync", job))
	n.pass(2 * time.Minute)
	n.control(func(c *alert.Controls) { c.Pause = alert.Pause{} })
	n.pass(4 * time.Minute)
	assert.EqualValues(t, 1, reruns.Load())
}

func TestASupersededOwnerlessAlertClosesToo(t *testing.T) {
	n := begin(t)
	for i := range 2 {
		id := fmt.Sprintf("%s%02d", request[:34], i)
		n.must(n.Ship(n.ctx, "av-sync", "INIT_REPORT Init Duration: 161.20 ms\tPhase: invoke\tStatus: error\tError Type: Runtime.ImportModuleError\n",
			started(id), reported(id, "Status: error\tError Type: Runtime.ImportModuleError")))
		n.drain()
		n.jump(70 * time.Minute)
	}
	for range 6 {
		n.CountInLambda("av-sync", "Invocations", 3)
		n.jump(30 * time.Minute)
	}
	for _, a := range n.alerts() {
		assert.True(t, a.Resolved)
	}
}

func TestOneWorkersSelfHealingDoesNotSwallowAnothersFailure(t *testing.T) {
	n := begin(t)
	n.fail("research-visual", passing, nil)
	other := n.logged("code-agent", job, "other-request") // same step; its log is late
	n.worker("research-visual", nil, nil)
	n.must(n.RunWorker(n.ctx, "research-visual", job))
	n.drain()
	require.Equal(t, alert.SelfHealed, n.alert().Resolution)
	n.observe(other)
	n.pass(40 * time.Minute)
	assert.NotEmpty(t, n.Cloud.Texts())
}

func TestAJobThatStaysStillAfterALateRecoveryIsRaised(t *testing.T) {
	n := begin(t, inMode(alert.Review))
	n.fail("av-sync", passing, nil)
	n.drain()
	n.pass(24 * time.Minute)
	n.update(n.alert(), func(a *alert.Alert) error { return a.Approve("oncall", "", n.Clock.Now()) })
	n.pass(2 * time.Minute)
	n.jump(180 * time.Minute)
	assert.NotEmpty(t, n.inbox(rig.Demo.User))
}

func TestABlindCheckThatSawInBetweenDoesNotPage(t *testing.T) {
	n := begin(t)
	for range 5 {
		mend := n.Cloud.Inject(localaws.Fault{Service: localaws.EC2, Code: "UnauthorizedOperation", Status: 403})
		n.pass(2 * time.Minute)
		mend()
		n.pass(2 * time.Minute)
		n.jump(30 * time.Minute)
	}
	assert.Empty(t, n.Cloud.Published())
}

func TestAOneMinuteHostBlipCostsNeitherTheRecoveryNorAPage(t *testing.T) {
	n := begin(t)
	reruns := n.fail("av-sync", passing, nil)
	n.Advance(61 * time.Second) // the queue is a minute behind
	n.Cloud.Inject(localaws.Fault{Resource: "production-jobs", Status: 500, Times: 3})
	n.drain()
	n.pass(10 * time.Minute)
	assert.EqualValues(t, 1, reruns.Load())
}

func TestARedeliveredLogExplainsOnlyOneMetricError(t *testing.T) {
	n := begin(t)
	n.must(n.AddTenant(n.ctx, rig.Tenant{Channel: "manual-channel", User: "manual-user", Mode: seed.Manual}))
	n.must(n.AddJob(n.ctx, rig.Tenant{User: "manual-user"}, job, "av-sync"))
	for i := range 2 {
		n.observe(alert.Observation{ID: fmt.Sprint("metric:", i), Source: alert.FromMetric, Component: "av-sync", Type: alert.LambdaError, Severity: alert.High,
			Unplaced: true, OccurredAt: n.Clock.Now(), ObservedAt: n.Clock.Now()})
		n.drain()
		n.Advance(time.Minute)
	}
	o := n.logged("av-sync", job, "r1")
	n.observe(o, o)
	n.drain()
	assert.Len(t, n.alerts(), 1)
}

func TestTheModelsChoiceCannotSkipTheObjectCheck(t *testing.T) {
	for _, action := range []alert.Action{alert.RetryS3Write, alert.RestartLambda} {
		t.Run(string(action), func(t *testing.T) {
			n := begin(t, withModel)
			n.modelChooses(action)
			n.AddWorker("av-sync", func(_ context.Context, run *rig.Run) error {
				if run.Rerun {
					return nil // says success, writes nothing
				}
				return errors.New("S3 PutObject failed: SlowDown: Please reduce your request rate")
			})
			n.runJob(rig.Demo, job, "av-sync")
			n.drain()
			n.pass(40 * time.Minute)
			assert.Len(t, n.Cloud.Texts(), 1)
		})
	}
}

func TestARotationThatWasNotUsedIsNotResolved(t *testing.T) {
	n := begin(t)
	n.Cloud.UseVoice(rig.VoiceKey("1"), rig.VoiceLimit)
	n.fail("audio-gen", `ElevenLabs 401: {"detail":{"status":"quota_exceeded"}}`, nil)
	n.drain()
	assert.False(t, n.alert().Resolved)
}

func TestOneTenantsErrorNeverReachesAnother(t *testing.T) {
	other := rig.Tenant{Channel: "other-channel", User: "other-user", Phone: "+12025550111"}
	for i, text := range []string{`{"jobId":"job_0002"}`, "jobId=job_0002", "jobs/job_0002/audio/voiceover.mp3", "[av-sync][job_0002] FAILED: x", "x\n[av-sync][job_0002] FAILED: x", "for job job_0002"} {
		for _, kit := range []bool{true, false} {
			t.Run(fmt.Sprint(i, kit), func(t *testing.T) {
				n := begin(t)
				n.must(n.AddTenant(n.ctx, other))
				n.must(n.AddJob(n.ctx, other, "job_0002", "av-sync"))
				if kit {
					n.fail("av-sync", "Secret Title: "+text, errStillBroken)
				} else {
					n.must(n.AddJob(n.ctx, rig.Demo, job, "av-sync"))
					n.must(n.Ship(n.ctx, "av-sync", started(request), n.line("INFO", "[av-sync] Starting job "+job),
						n.line("ERROR", `Invoke Error 	{"errorType":"Error","errorMessage":`+fmt.Sprintf("%q", "Secret Title: "+text)+`}`), reported(request, "")))
				}
				n.drain()
				assert.Empty(t, n.inbox(other.User))
			})
		}
	}
}
