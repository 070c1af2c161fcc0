package acceptance

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/internal/rig"
	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/heartbeat"
)

func TestAnInterruptedExitZeroIsNotFinishedWork(t *testing.T) {
	n := begin(t, withAgents)
	n.must(n.AddJob(n.ctx, rig.Demo, job, "visual-gen"))
	n.AddRun(qeon, job, localaws.RunRunning)
	id := n.AddInstance("avatar-gen-ec2", job)
	n.must(n.Beat(n.ctx, heartbeat.Beat{InstanceID: id, JobID: job}))
	n.pass(2 * time.Minute)
	n.must(n.WarnOfReclaim(n.ctx, id))
	n.drain()
	n.Advance(2 * time.Minute)
	n.must(n.Beat(n.ctx, heartbeat.Beat{InstanceID: id, JobID: job, ExitCode: new(0), Interrupted: true}))
	n.Cloud.ReclaimSpot(id)
	n.pass(6 * time.Minute)
	assert.NotEmpty(t, n.open())
}

func TestASiblingInstanceHasNotTakenTheJobOver(t *testing.T) {
	n := begin(t, withAgents)
	n.must(n.AddJob(n.ctx, rig.Demo, job, "visual-gen"))
	first := n.AddInstance("broll-gen-ec2", job)
	n.Advance(time.Second)
	second := n.AddInstance("broll-gen-ec2", job)
	n.Advance(8 * time.Minute)
	n.must(n.Beat(n.ctx, heartbeat.Beat{InstanceID: first, JobID: job, ProgressAt: n.Clock.Now()}))
	n.Cloud.ReclaimSpot(first)
	for range 3 {
		n.Advance(time.Minute)
		n.must(n.Beat(n.ctx, heartbeat.Beat{InstanceID: second, JobID: job, ProgressAt: n.Clock.Now()}))
		n.pass(time.Minute)
	}
	assert.NotEqual(t, alert.SelfHealed, n.alert().Resolution)
}

func TestAnInstanceThatMakesProgressAgainIsNotTerminated(t *testing.T) {
	n := begin(t, withAgents)
	n.must(n.AddJob(n.ctx, rig.Demo, job, "visual-gen"))
	run := n.AddRun(qeon, job, localaws.RunRunning)
	id, began := n.AddInstance("avatar-gen-ec2", job), n.Clock.Now()
	n.Advance(31 * time.Minute)
	n.must(n.Beat(n.ctx, heartbeat.Beat{InstanceID: id, JobID: job, ProgressAt: began}))
	n.pass(2 * time.Minute)
	for i := range 4 {
		n.must(n.Beat(n.ctx, heartbeat.Beat{InstanceID: id, JobID: job, ProgressAt: n.Clock.Now()}))
		if i == 2 {
			n.FailRun(run, "fetch failed")
		}
		n.pass(2 * time.Minute)
	}
	assert.Empty(t, n.Cloud.CallsTo(localaws.EC2, "TerminateInstances"))
}

func TestAPausedHangThatMakesProgressAgainIsNotRelaunched(t *testing.T) {
	n := begin(t, withAgents)
	n.must(n.AddJob(n.ctx, rig.Demo, job, "visual-gen"))
	n.control(func(c *alert.Controls) { c.Pause = alert.Pause{Since: n.Clock.Now(), By: "op"} })
	id, began := n.AddInstance("avatar-gen-ec2", job), n.Clock.Now()
	n.Advance(31 * time.Minute)
	n.must(n.Beat(n.ctx, heartbeat.Beat{InstanceID: id, JobID: job, ProgressAt: began}))
	n.pass(2 * time.Minute)
	for i := range 4 {
		n.must(n.Beat(n.ctx, heartbeat.Beat{InstanceID: id, JobID: job, ProgressAt: n.Clock.Now()}))
		if i == 2 {
			n.control(func(c *alert.Controls) { c.Pause = alert.Pause{} })
		}
		n.pass(2 * time.Minute)
	}
	assert.Empty(t, n.Cloud.CallsTo(localaws.EC2, "TerminateInstances"))
}

func TestAReclaimedReplacementIsNotARecovery(t *testing.T) {
	n := begin(t, withAgents)
	n.silentInstance()
	id := n.Cloud.Instances()[1].ID
	n.Cloud.SetInstanceState(id, "running")
	n.Advance(30 * time.Second)
	n.must(n.Beat(n.ctx, heartbeat.Beat{InstanceID: id, JobID: job}))
	n.Advance(30 * time.Second)
	n.must(n.WarnOfReclaim(n.ctx, id))
	n.drain()
	n.pass(time.Minute)
	n.Advance(time.Minute)
	n.Cloud.ReclaimSpot(id)
	n.pass(60 * time.Minute)
	assert.NotEmpty(t, n.Cloud.Texts())
}

func TestAnInstanceWhoseJobHasNoRowClosesWhenItFinishes(t *testing.T) {
	n := begin(t, withAgents)
	id := n.AddInstance("portrait-gen-ec2", "portrait-1")
	n.must(n.Beat(n.ctx, heartbeat.Beat{InstanceID: id}))
	n.pass(12 * time.Minute)
	n.must(n.Beat(n.ctx, heartbeat.Beat{InstanceID: id, ExitCode: new(0)}))
	n.pass(10 * time.Minute)
	assert.Empty(t, n.open())
}

func TestASpotWarningAndTheLaterPollGiveOneReplacementThoughTheOldInstanceVanishes(t *testing.T) {
	n := begin(t, withAgents)
	n.must(n.AddJob(n.ctx, rig.Demo, job, "visual-gen"))
	old := n.AddInstance("avatar-gen-ec2", job)
	n.must(n.WarnOfReclaim(n.ctx, old))
	n.drain()
	require.Len(t, n.Cloud.Instances(), 1, "an instance that never beat is not terminated")

	n.Cloud.ReclaimSpot(old)
	n.Cloud.RemoveInstance(old)
	n.pass(4 * time.Minute)
	require.Len(t, n.Cloud.Instances(), 1)
	assert.Contains(t, n.Cloud.Instances()[0].UserData, job)
	assert.Equal(t, []any{alert.EC2SpotTermination, n.Cloud.Instances()[0].ID}, []any{n.alert().Type, n.alert().Attempt.Receipt})
}

func TestAnInstanceThatNoPollHasSeenIsCapturedBeforeItIsReplaced(t *testing.T) {
	n := begin(t, withAgents)
	n.must(n.AddJob(n.ctx, rig.Demo, job, "visual-gen"))
	old := n.AddInstance("avatar-gen-ec2", job)
	n.must(n.Beat(n.ctx, heartbeat.Beat{InstanceID: old}))
	hang := n.logged("avatar-gen-ec2", job, "")
	hang.Source, hang.Type, hang.Evidence = alert.FromInstance, alert.EC2Hang, alert.Evidence{InstanceID: old}
	n.observe(hang)
	n.drain()
	instances := n.Cloud.Instances()
	require.Len(t, instances, 2)
	assert.Equal(t, instances[0].Volumes[0].SizeGiB, instances[1].Volumes[0].SizeGiB)
}

func TestAReplacementWaitsForTheOldInstanceToEnd(t *testing.T) {
	n := begin(t, withAgents)
	n.Cloud.HoldTerminations(true)
	old := n.silentInstance()
	n.pass(2 * time.Minute)
	require.Len(t, n.Cloud.Instances(), 1)

	n.Cloud.SetInstanceState(old, "terminated")
	n.pass(2 * time.Minute)
	assert.Len(t, n.Cloud.Instances(), 2)
}

func TestAnInstanceThatNeverBeatIsReportedAndLeftRunning(t *testing.T) {
	n := begin(t, withAgents)
	n.must(n.AddJob(n.ctx, rig.Demo, job, "visual-gen"))
	n.AddInstance("broll-gen-ec2", job)
	n.pass(26 * time.Minute)
	assert.Contains(t, n.alert().Attempt.Detail, "never sent a heartbeat")
	assert.Len(t, n.Cloud.Texts(), 1)
	assert.Empty(t, n.Cloud.CallsTo(localaws.EC2, "TerminateInstances"))
}

func TestEvidenceCannotPointARelaunchAtAnotherJobsInstance(t *testing.T) {
	n := begin(t, withAgents)
	n.must(n.AddJob(n.ctx, rig.Demo, job, "visual-gen"))
	other := n.AddInstance("broll-gen-ec2", "job_other")
	n.must(n.Beat(n.ctx, heartbeat.Beat{InstanceID: other}))
	forged := n.logged("broll-gen-ec2", job, "r1")
	forged.Source, forged.Type, forged.Evidence = alert.FromInstance, alert.EC2Hang, alert.Evidence{InstanceID: other}
	n.observe(forged)
	n.drain()
	assert.Contains(t, n.alert().Attempt.Detail, "not tagged as this job's")
	assert.Equal(t, "running", n.Cloud.Instances()[0].State)
}

func TestAnInstanceThatComesBackIsLeftToWorkAndDoesNotResolveItsDeadWorkflow(t *testing.T) {
	for name, gap := range map[string]time.Duration{"it beats after the run has failed": time.Second, "it last beat as the run failed": 0} {
		t.Run(name, func(t *testing.T) {
			n := begin(t, withAgents)
			run := n.AddRun(qeon, job, localaws.RunRunning)
			id := n.silentInstance()
			n.FailRun(run, "socket hang up")
			n.Advance(gap)
			n.must(n.Beat(n.ctx, heartbeat.Beat{InstanceID: id, JobID: job}))
			n.pass(2 * time.Minute)
			require.False(t, n.alert().Resolved)
			require.Empty(t, n.Cloud.CallsTo(localaws.EC2, "TerminateInstances"))

			n.must(n.Beat(n.ctx, heartbeat.Beat{InstanceID: id, JobID: job, ExitCode: new(0)}))
			n.pass(4 * time.Minute)
			assert.Len(t, n.reruns(), 1)
		})
	}
}

func TestWorkThatALaterInstanceHasDoneIsNotLaunchedAgain(t *testing.T) {
	n := begin(t)
	n.must(n.AddJob(n.ctx, rig.Demo, job, "visual-gen"))
	old := n.AddInstance("broll-gen-ec2", job)
	n.pass(2 * time.Minute)
	n.must(n.WarnOfReclaim(n.ctx, old))
	n.Cloud.ReclaimSpot(old)
	replacement := n.AddInstance("broll-gen-ec2", job) // the host's own
	n.jump(40 * time.Minute)
	n.Cloud.SetInstanceState(replacement, "terminated")
	n.pass(4 * time.Minute)
	assert.Empty(t, n.Cloud.CallsTo(localaws.EC2, "RunInstances"))
}

func TestNoReplacementForAJobThatIsEndedWhileItsInstanceShutsDown(t *testing.T) {
	n := begin(t, withAgents)
	n.Cloud.HoldTerminations(true)
	old := n.silentInstance()
	n.must(n.Host.FailJob(n.ctx, job, "cancelled by its owner"))
	n.Cloud.SetInstanceState(old, "terminated")
	n.pass(4 * time.Minute)
	assert.Empty(t, n.Cloud.CallsTo(localaws.EC2, "RunInstances"))
}

func TestARelaunchIsFollowedAfterAGraverCauseHasTakenItsAlertOver(t *testing.T) {
	n := begin(t, withAgents, func(cfg *config.Config) {
		cfg.Severities = map[alert.Type]alert.Severity{alert.EC2NoHeartbeat: alert.Medium}
	})
	n.silentInstance()
	n.observe(n.logged("visual-gen", job, "r1"))
	n.drain()
	n.Cloud.ReclaimSpot(n.Cloud.Instances()[1].ID)
	n.pass(2 * time.Minute)
	assert.Len(t, n.Cloud.Texts(), 1)
}
