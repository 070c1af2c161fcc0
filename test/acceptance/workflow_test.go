package acceptance

import (
	"fmt"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/internal/rig"
	"github.com/rrq-factory/sentinel/internal/seed"
	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/deploy"
	"github.com/rrq-factory/sentinel/pkg/heartbeat"
	"github.com/rrq-factory/sentinel/pkg/ledger"
)

func (n *night) reruns() (from []string) {
	for _, run := range n.Cloud.Runs() {
		if run.RerunOf != "" {
			from = append(from, run.FromStep)
		}
	}
	return from
}

func (n *night) qeonAt(step string) string {
	id := n.AddRun(qeon, job, localaws.RunRunning)
	n.Cloud.UpdateRun(id, func(r *localaws.Run) { r.Steps[1].Name, r.Steps[1].ID = step, step })
	return id
}

func (n *night) failLive() {
	for _, run := range n.Cloud.Runs() {
		if run.Status == localaws.RunRunning {
			n.FailRun(run.ID, passing)
		}
	}
}

func TestARunWhoseJobIsUnknownIsNotRerun(t *testing.T) {
	n := begin(t)
	n.must(n.AddJob(n.ctx, rig.Demo, job, "uploader"))
	run := n.qeonAt("step-13-upload")
	n.Advance(6 * time.Minute)
	n.Cloud.Inject(localaws.Fault{Service: localaws.Inngest, Operation: "GetEvent", Status: 404})
	n.FailRun(run, "socket hang up")
	n.pass(4 * time.Minute)
	assert.Empty(t, n.reruns())
}

func TestARunThatBeganTheUploadIsNotRerunWhateverTheJobsRowSays(t *testing.T) {
	n := begin(t)
	n.must(n.AddJob(n.ctx, rig.Demo, job, "shorts-gen"))
	run := n.qeonAt("step-13-upload")
	n.must(n.Ship(n.ctx, "uploader", started(request), n.line("INFO", "[uploader] Starting job "+job),
		n.line("INFO", "[uploader]["+job+"] Main video uploaded: abc"), reported(request, "Status: timeout")))
	n.drain()
	n.FailRun(run, "Lambda rrq-uploader error: Task timed out after 300.00 seconds")
	n.pass(4 * time.Minute)
	assert.Empty(t, n.reruns())
}

func TestTheOwnerIsToldWhenAJobGoesOnWithoutOptionalWork(t *testing.T) {
	n := begin(t)
	n.qeonAt("step-8-9-parallel-media")
	n.fail("visual-gen", "Failed to launch the browser process", nil)
	n.pass(2 * time.Minute)
	n.must(n.MoveOn(n.ctx, job, "visual-gen"))
	n.pass(4 * time.Minute)
	assert.Equal(t, alert.Skipped, n.alert().Resolution)
	assert.Len(t, n.inbox(rig.Demo.User), 1)
	n.requireNobodyWoken()
}

func TestNoRerunBesideTheJobsHealthyInstance(t *testing.T) {
	n := begin(t, withAgents)
	n.must(n.AddJob(n.ctx, rig.Demo, job, "visual-gen"))
	id := n.AddInstance("avatar-gen-ec2", job)
	n.must(n.Beat(n.ctx, heartbeat.Beat{InstanceID: id, JobID: job}))
	n.FailRun(n.qeonAt("step-8-9-parallel-media"), "socket hang up")
	n.pass(4 * time.Minute)
	assert.Empty(t, n.reruns())
}

func TestNoRerunBesideTheStepsLiveWorker(t *testing.T) {
	n := begin(t)
	n.must(n.AddJob(n.ctx, rig.Demo, job, "av-sync"))
	_, err := ledger.New(s3.NewFromConfig(n.SDK("worker")), n.Env[deploy.WorkBucket]).Begin(n.ctx, "rrq-av-sync", ledger.Run{
		State: ledger.Running, RequestID: request, JobID: job, Digest: "abc", ByKit: true, StartedAt: n.Clock.Now(), Deadline: n.Clock.Now().Add(15 * time.Minute)})
	n.must(err)
	n.FailRun(n.qeonAt("step-10-av-sync"), "socket hang up")
	n.pass(4 * time.Minute)
	assert.Empty(t, n.reruns())
}

func TestNoRerunUntilTheTerminatedInstanceIsGone(t *testing.T) {
	n := begin(t, withAgents)
	n.Cloud.HoldTerminations(true)
	run := n.AddRun(qeon, job, localaws.RunRunning)
	n.silentInstance()
	n.FailRun(run, "socket hang up")
	n.pass(2 * time.Minute)
	assert.Empty(t, n.reruns())

	n.Cloud.SetInstanceState(n.Cloud.Instances()[0].ID, "terminated")
	n.pass(6 * time.Minute)
	assert.Len(t, n.reruns(), 1)
}

func TestNoRerunOfAJobThatWasEndedAsFailed(t *testing.T) {
	n := begin(t)
	n.must(n.AddJob(n.ctx, rig.Demo, job, "av-sync"))
	n.FailRun(n.qeonAt("step-10-av-sync"), "socket hang up")
	n.Advance(90 * time.Second)
	n.must(n.Host.FailJob(n.ctx, job, "cancelled by its owner"))
	n.pass(4 * time.Minute)
	assert.Empty(t, n.reruns())
}

func TestAJobThatTheHostMarksFailedAsItsRunEndsIsRerun(t *testing.T) {
	n := begin(t)
	n.must(n.AddJob(n.ctx, rig.Demo, job, "av-sync"))
	n.FailRun(n.qeonAt("step-10-av-sync"), "socket hang up")
	n.must(n.Host.FailJob(n.ctx, job, "socket hang up"))
	n.pass(2 * time.Minute)
	assert.Len(t, n.reruns(), 1)
}

func TestARunListedLateStillGetsItsJobResumed(t *testing.T) {
	n := begin(t)
	n.fail("av-sync", passing, nil)
	ended := n.Clock.Now()
	n.drain()
	n.pass(2 * time.Minute)
	run := n.qeonAt("step-10-av-sync")
	n.FailRun(run, "socket hang up")
	n.Cloud.UpdateRun(run, func(r *localaws.Run) {
		r.QueuedAt, r.StartedAt, r.EndedAt = ended.Add(-time.Hour), ended.Add(-time.Hour), ended
	})
	n.pass(40 * time.Minute)
	assert.Len(t, n.reruns(), 1)
}

func TestASlowRerunThatFailsIsNotRerunAgain(t *testing.T) {
	for _, logged := range []bool{false, true} {
		t.Run(fmt.Sprint("workerLogs=", logged), func(t *testing.T) {
			n := begin(t)
			n.must(n.AddJob(n.ctx, rig.Demo, job, "av-sync"))
			n.AddRun(qeon, job, localaws.RunRunning)
			for i := range 5 {
				if logged {
					n.observe(n.logged("av-sync", job, fmt.Sprint("r", i)))
				}
				n.failLive()
				n.pass(2 * time.Minute)
				n.jump(90 * time.Minute)
			}
			assert.Len(t, n.reruns(), 1)
		})
	}
}

func TestAWorkerAndItsWorkflowAreOneIncidentWithoutSteps(t *testing.T) {
	n := begin(t, func(cfg *config.Config) {
		c := cfg.Components["shorts-gen"]
		c.Step = 0
		cfg.Components["shorts-gen"] = c
		delete(cfg.Components, "uploader")
	})
	n.must(n.Host.PutJob(n.ctx, seed.Job{ID: job, UserID: rig.Demo.User, StepName: "shorts"}))
	n.worker("shorts-gen", errStillBroken, nil)
	n.AddRun(qeon, job, localaws.RunRunning)
	n.must(n.RunWorker(n.ctx, "shorts-gen", job))
	n.drain()
	for range 3 {
		n.failLive()
		n.pass(4 * time.Minute)
	}
	assert.Len(t, n.reruns(), 1)
}

func TestAPauseThatOutlastsALiveRunLosesNothing(t *testing.T) {
	n := begin(t)
	n.control(func(c *alert.Controls) { c.Pause = alert.Pause{Since: n.Clock.Now()} })
	n.AddRun(qeon, job, localaws.RunRunning)
	n.fail("av-sync", passing, nil)
	n.drain()
	n.pass(32 * time.Minute)
	n.failLive()
	n.pass(4 * time.Minute)
	n.control(func(c *alert.Controls) { c.Pause = alert.Pause{} })
	n.pass(10 * time.Minute)
	assert.Len(t, n.reruns(), 1)
}

func TestAJobWithoutARowPagesNobodyWhileItsRunRetriesAndThenCloses(t *testing.T) {
	n := begin(t)
	run := n.AddRun("inngest-createVideoWorkflow", job, localaws.RunRunning)
	n.worker("av-sync", errStillBroken, nil)
	n.must(n.RunWorker(n.ctx, "av-sync", job))
	n.drain()
	assert.Empty(t, n.Cloud.Published())
	n.worker("av-sync", nil, nil)
	n.must(n.RunWorker(n.ctx, "av-sync", job))
	n.Cloud.SetRunStatus(run, localaws.RunCompleted)
	n.Advance(72 * time.Hour)
	n.pass(4 * time.Minute)
	assert.Empty(t, n.open())
}

func TestScansThatAllFailWakeSomeone(t *testing.T) {
	n := begin(t)
	n.Cloud.OnRerun(func(run localaws.Run) { n.FailRun(run.ID, "fetch failed") })
	for range 12 {
		n.Advance(30 * time.Minute)
		n.FailRun(n.AddRun("inngest-rexScanWorkflow", "", localaws.RunRunning), "fetch failed")
		n.must(n.Poll(n.ctx))
	}
	assert.NotEmpty(t, n.Cloud.Published())
}

func TestNothingIsDoneBesideALiveRunAndTheOwnerIsTextedWithinThirtyMinutes(t *testing.T) {
	n := begin(t)
	n.AddRun(qeon, job, localaws.RunRunning)
	reruns := n.fail("av-sync", passing, nil)
	n.pass(26 * time.Minute)
	n.requireNobodyWoken()

	n.pass(4 * time.Minute)
	require.Len(t, n.Cloud.Texts(), 1)
	assert.LessOrEqual(t, n.Cloud.Texts()[0].At.Sub(n.alert().CreatedAt), 30*time.Minute)
	assert.Zero(t, reruns.Load())
	assert.Empty(t, n.Cloud.CallsTo(localaws.Inngest, "Rerun"))
}

func TestAWorkflowsJobIsRecoveredOnlyOnceItPassesTheStep(t *testing.T) {
	n := begin(t)
	run := n.AddRun(qeon, job, localaws.RunRunning)
	direct := n.fail("av-sync", passing, nil)
	n.pass(2 * time.Minute)
	n.FailRun(run, "av-sync failed")
	n.pass(6 * time.Minute)

	a := n.alert()
	assert.Equal(t, []any{alert.Retrying, alert.High, alert.RerunWorkflow}, []any{a.Status, a.Severity, a.Plan.Action})
	runs := n.Cloud.Runs()
	assert.Equal(t, "work", runs[len(runs)-1].FromStep)
	n.must(n.MoveOn(n.ctx, job, "av-sync"))
	n.pass(2 * time.Minute)
	assert.Equal(t, alert.Recovered, n.alert().Resolution)
	assert.Equal(t, alert.High, n.alert().Severity, "recovery is a later fact, not a lower severity")
	assert.Zero(t, direct.Load())
}

func TestTheUploaderIsNeverRerunDirectlyOrThroughItsWorkflow(t *testing.T) {
	for name, arrange := range map[string]func(*night){
		"its log": func(n *night) { n.fail("uploader", passing, nil) },
		"only its workflow": func(n *night) {
			n.must(n.AddJob(n.ctx, rig.Demo, job, "uploader"))
			n.FailRun(n.AddRun(qeon, job, localaws.RunRunning), "socket hang up")
		},
		"a job whose step was not updated": func(n *night) {
			n.worker("uploader", nil, nil)
			n.runJob(rig.Demo, job, "uploader")
			n.must(n.AddJob(n.ctx, rig.Demo, job, "shorts-gen"))
			n.FailRun(n.AddRun(qeon, job, localaws.RunRunning), "socket hang up")
		},
	} {
		t.Run(name, func(t *testing.T) {
			n := begin(t)
			arrange(n)
			before := len(n.Cloud.Invocations())
			n.pass(4 * time.Minute)
			assert.Equal(t, alert.Escalated, n.alert().Status)
			assert.Contains(t, n.alert().Attempt.Detail, "unsafe to repeat")
			assert.Len(t, n.Cloud.Invocations(), before)
			assert.Empty(t, n.Cloud.CallsTo(localaws.Inngest, "Rerun"))
		})
	}
}

func TestAnUnreadableJobIsNotTakenForOneThatHasNoRow(t *testing.T) {
	n := begin(t)
	run := n.AddRun(qeon, job, localaws.RunRunning)
	n.fail("av-sync", passing, nil)
	n.pass(2 * time.Minute)
	n.Cloud.SetRunStatus(run, localaws.RunCompleted) // it caught the error, and left the job at the step
	mend := n.Cloud.Inject(localaws.Fault{Resource: "production-jobs", Status: 500})
	n.pass(2 * time.Minute)
	mend()
	n.pass(4 * time.Minute)
	assert.Len(t, n.Cloud.Texts(), 1)
}

func TestNoRerunOfAJobThatIsEndedWhileItsInstanceShutsDown(t *testing.T) {
	n := begin(t, withAgents)
	n.Cloud.HoldTerminations(true)
	run := n.AddRun(qeon, job, localaws.RunRunning)
	id := n.silentInstance()
	n.FailRun(run, "socket hang up")
	n.pass(4 * time.Minute)
	n.must(n.Host.FailJob(n.ctx, job, "cancelled by its owner"))
	n.Cloud.SetInstanceState(id, "terminated")
	n.pass(4 * time.Minute)
	assert.Empty(t, n.reruns())
}

func TestAFailureDaysAfterAnUnknownOutcomeIsTextedAgain(t *testing.T) {
	n := begin(t)
	n.FailRun(n.AddRun(qeon, job, localaws.RunRunning), passing)
	n.fail("av-sync", passing, nil)
	n.jump(50 * time.Minute)
	require.Equal(t, alert.Unknown, n.alert().Attempt.Outcome)
	require.Len(t, n.Cloud.Texts(), 1)
	n.failLive()
	n.pass(2 * time.Minute)

	n.Advance(72 * time.Hour)
	n.AddRun(qeon, job, localaws.RunRunning)
	n.runJob(rig.Demo, job, "av-sync")
	n.jump(40 * time.Minute)
	assert.Len(t, n.Cloud.Texts(), 2)
}

func TestANoticeThatAWorkerCarriedOnDoesNotStandForItsWorkBeingLost(t *testing.T) {
	n := begin(t)
	n.qeonAt("step-8-9-parallel-media")
	n.must(n.AddJob(n.ctx, rig.Demo, job, "visual-gen"))
	survived := n.logged("visual-gen", job, "first")
	survived.Survived = true
	n.observe(survived)
	n.pass(2 * time.Minute)
	n.observe(n.logged("visual-gen", job, "second"))
	n.pass(2 * time.Minute)
	n.must(n.MoveOn(n.ctx, job, "visual-gen"))
	n.pass(2 * time.Minute)
	assert.Equal(t, alert.Skipped, n.alert().Resolution)
	assert.Len(t, n.inbox(rig.Demo.User), 2)
}
