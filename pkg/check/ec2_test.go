package check_test

import (
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/internal/seed"
	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/check"
	"github.com/rrq-factory/sentinel/pkg/deploy"
	"github.com/rrq-factory/sentinel/pkg/fleet"
	"github.com/rrq-factory/sentinel/pkg/heartbeat"
	"github.com/rrq-factory/sentinel/pkg/host"
	"github.com/rrq-factory/sentinel/pkg/telemetry"
)

const avatarGen = "avatar-gen-ec2"

// farm is a pipeline whose job_1 is at the step of its GPU instances, which run the agent.
type farm struct {
	*pipeline
	db    *dynamodb.Client
	check *check.EC2
}

func (p *pipeline) telemetry() *telemetry.Telemetry {
	rt := deploy.Runtime{Config: p.cfg, Clock: p.clock, Out: io.Discard}
	return telemetry.New(rt, rt.Secrets(), "poller")
}

func newFarm(t *testing.T) farm {
	f := farm{pipeline: newPipeline(t)}
	f.cfg.Components[avatarGen].EC2.Agent = true
	f.db = dynamodb.NewFromConfig(f.cloud.Config())
	objects := s3.NewFromConfig(f.cloud.Config())
	_, err := f.db.CreateTable(t.Context(), heartbeat.TableDefinition("beats"))
	require.NoError(t, err)
	_, err = objects.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: new("work")})
	require.NoError(t, err)
	f.check = &check.EC2{
		Config: f.cfg, Fleet: fleet.New(ec2.NewFromConfig(f.cloud.Config()), objects, "work", f.cfg),
		Heartbeats: heartbeat.NewTable(f.db, "beats"), Host: host.New(f.db, f.cfg, f.clock), Telemetry: f.telemetry(),
	}
	f.putJob(seed.Job{ID: "job_1", Step: 8})
	return f
}

func (f farm) minutesAgo(n int) time.Time { return f.ago(time.Duration(n) * time.Minute) }

// launch adds an instance that started some minutes ago, for job_1 unless it has tags of its own.
func (f farm) launch(minutes int, instance localaws.Instance) string {
	if instance.Tags == nil {
		instance.Tags = avatarTags("job_1")
	}
	instance.LaunchedAt, instance.ImageID = f.minutesAgo(minutes), "ami-1"
	return f.cloud.AddInstance(instance)
}

func avatarTags(jobID string) map[string]string {
	return map[string]string{"Project": "rrq", "Worker": "skyreels", "JobId": jobID}
}

func endedBy(reason string) localaws.Instance {
	return localaws.Instance{State: "terminated", StateReason: reason}
}

// beat writes the row that the agent would have left some minutes ago.
func (f farm) beat(id string, minutes int, beat heartbeat.Beat) {
	beat.InstanceID, beat.JobID, beat.Component = id, "job_1", avatarGen
	beat.StartedAt, beat.LastSeen = f.minutesAgo(200), f.minutesAgo(minutes)
	if beat.ProgressAt.IsZero() {
		beat.ProgressAt = beat.LastSeen
	}
	require.NoError(f.t, f.check.Heartbeats.Put(f.t.Context(), beat))
}

// plainBeat writes the row of a loop that knows only the five basic fields.
func (f farm) plainBeat(id, jobID string, minutes int) {
	f.putRow(map[string]any{
		"instanceId": id, "jobId": jobID, "component": "avatar-gen",
		"lastSeen": f.minutesAgo(minutes).Format("2006-01-02T15:04:05.000Z"), "ttl": f.minutesAgo(minutes - 60).Unix(),
	})
}

func (f farm) putRow(row map[string]any) {
	item, err := attributevalue.MarshalMap(row)
	require.NoError(f.t, err)
	_, err = f.db.PutItem(f.t.Context(), &dynamodb.PutItemInput{TableName: new("beats"), Item: item})
	require.NoError(f.t, err)
}

var (
	runningInstance = localaws.Instance{}
	workingBeat     = heartbeat.Beat{}
	cleanSignOff    = heartbeat.Beat{ExitCode: new(0)}
	killedSignOff   = heartbeat.Beat{ExitCode: new(143), Interrupted: true}
)

const (
	byItself = "Client.InstanceInitiatedShutdown"
	byOwner  = "Client.UserInitiatedShutdown"
)

func TestAFailingInstanceIsRaisedAlikeAtEveryPoll(t *testing.T) {
	for name, c := range map[string]struct {
		arrange func(farm)
		want    alert.Type
		says    string
	}{
		"silent":                             {func(f farm) { f.beat(f.launch(40, runningInstance), 16, workingBeat) }, alert.EC2NoHeartbeat, "no heartbeat for 16 minutes"},
		"silent plain loop, past its expiry": {func(f farm) { f.plainBeat(f.launch(100, runningInstance), "job_1", 70) }, alert.EC2NoHeartbeat, "no heartbeat"},
		"never heard":                        {func(f farm) { f.launch(16, runningInstance) }, alert.EC2NoHeartbeat, "never sent"},
		"past its time":                      {func(f farm) { f.beat(f.launch(121, runningInstance), 0, workingBeat) }, alert.EC2Hang, "running for 121 minutes"},
		"past its time, without an agent": {func(f farm) {
			f.cfg.Components[avatarGen].EC2.Agent = false
			f.launch(121, runningInstance)
		}, alert.EC2Hang, "running for"},
		"no progress": {func(f farm) {
			f.beat(f.launch(40, runningInstance), 0, heartbeat.Beat{ProgressAt: f.minutesAgo(31)})
		}, alert.EC2Hang, "no progress"},
		"non-zero exit": {func(f farm) { f.beat(f.launch(9, runningInstance), 0, heartbeat.Beat{ExitCode: new(3)}) }, alert.EC2Hang, "exit code 3"},
		"reclaimed":     {func(f farm) { f.beat(f.launch(9, endedBy(fleet.ReasonReclaimed)), 1, killedSignOff) }, alert.EC2SpotTermination, "reclaimed"},
		"reclaimed, and bowed out politely": {func(f farm) {
			f.beat(f.launch(9, endedBy(fleet.ReasonReclaimed)), 1, heartbeat.Beat{ExitCode: new(0), Interrupted: true})
		}, alert.EC2SpotTermination, "reclaimed"},
		"died":         {func(f farm) { f.beat(f.launch(9, endedBy(byItself)), 1, workingBeat) }, alert.EC2NoHeartbeat, "without signing off"},
		"died at boot": {func(f farm) { f.launch(2, endedBy(byItself)) }, alert.EC2NoHeartbeat, "without signing off"},
		"lost by EC2, without an agent": {func(f farm) {
			f.cfg.Components[avatarGen].EC2.Agent = false
			f.launch(9, endedBy("Server.InternalError"))
		}, alert.EC2NoHeartbeat, "Server.InternalError"},
		"vanished":            {func(f farm) { f.beat("i-gone", 90, workingBeat) }, alert.EC2NoHeartbeat, "vanished"},
		"vanished plain loop": {func(f farm) { f.plainBeat("i-gone", "job_1", 90) }, alert.EC2NoHeartbeat, "vanished"},
		"a replacement that failed in turn": {func(f farm) {
			f.launch(50, endedBy(fleet.ReasonReclaimed))
			f.launch(20, runningInstance)
		}, alert.EC2NoHeartbeat, "never sent"},
		"one of two that worked side by side": {func(f farm) {
			f.beat(f.launch(31, endedBy(fleet.ReasonReclaimed)), 1, workingBeat)
			f.beat(f.launch(30, runningInstance), 0, workingBeat)
		}, alert.EC2SpotTermination, "reclaimed"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFarm(t)
			c.arrange(f)
			first := f.one(f.check)
			assert.Equal(t, []any{c.want, alert.High, avatarGen, "job_1", alert.FromInstance, true},
				[]any{first.Type, first.Severity, first.Component, first.JobID, first.Source, first.Retryable})
			assert.Contains(t, first.Message, c.says)
			assert.Contains(t, first.Message, first.Evidence.InstanceID)

			f.clock.Advance(alert.PollInterval)
			again := f.one(f.check)
			assert.Equal(t, []any{first.ID, first.OccurredAt, first.Intent()}, []any{again.ID, again.OccurredAt, again.Intent()})
		})
	}
}

func TestAHealthyLookAlikeOfAFailingInstanceRaisesNothing(t *testing.T) {
	silent := func(f farm) {
		f.beat(f.launch(40, runningInstance), 20, workingBeat)
		f.beat("i-gone", 90, workingBeat)
	}
	for name, arrange := range map[string]func(farm){
		"beating": func(f farm) { f.beat(f.launch(119, runningInstance), 14, workingBeat) },
		"booting": func(f farm) { f.launch(14, runningInstance) },
		"booting, under a short silence": func(f farm) {
			f.cfg.Components[avatarGen].EC2.Silence.Duration = 3 * time.Minute
			f.launch(9, runningInstance)
		},
		"silent and then ended, where no agent is installed": func(f farm) {
			f.cfg.Components[avatarGen].EC2.Agent = false
			f.launch(60, runningInstance)
			f.launch(60, endedBy(byItself))
		},
		"signed off and still up":       func(f farm) { f.beat(f.launch(300, runningInstance), 100, cleanSignOff) },
		"signed off and then reclaimed": func(f farm) { f.beat(f.launch(40, endedBy(fleet.ReasonReclaimed)), 5, cleanSignOff) },
		"shutting down, not yet signed off": func(f farm) {
			f.beat(f.launch(40, localaws.Instance{State: "shutting-down"}), 1, workingBeat)
		},
		"stopped by the shutdown that ends its script": func(f farm) { f.beat(f.launch(40, endedBy(byItself)), 1, killedSignOff) },
		"a plain loop that shut itself down":           func(f farm) { f.plainBeat(f.launch(60, endedBy(byItself)), "job_1", 30) },
		"not yet listed by EC2":                        func(f farm) { f.beat("i-new", 0, workingBeat) },
		"job finished":                                 func(f farm) { silent(f); require.NoError(f.t, f.seed.CompleteJob(f.t.Context(), "job_1")) },
		"job failed":                                   func(f farm) { silent(f); require.NoError(f.t, f.seed.FailJob(f.t.Context(), "job_1", "rejected")) },
		"job moved on":                                 func(f farm) { silent(f); require.NoError(f.t, f.seed.MoveJob(f.t.Context(), "job_1", 10, "av-sync")) },
		"step finished":                                func(f farm) { silent(f); require.NoError(f.t, f.seed.CompleteStep(f.t.Context(), "job_1")) },
		"replaced": func(f farm) {
			f.beat(f.launch(40, endedBy(fleet.ReasonReclaimed)), 4, workingBeat)
			f.launch(5, runningInstance)
		},
		"someone else's, with a row that claims otherwise": func(f farm) {
			f.beat(f.launch(300, localaws.Instance{Tags: map[string]string{"Project": "other", "Worker": "skyreels", "JobId": "job_1"}}), 20, workingBeat)
		},
		"ended by its owner, for a job that the host does not track": func(f farm) {
			f.beat(f.launch(9, localaws.Instance{State: "terminated", StateReason: byOwner, Tags: avatarTags("portrait-7")}), 1, killedSignOff)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFarm(t)
			arrange(f)
			assert.Empty(t, f.poll(f.check).Failing)
		})
	}
}

func TestAnInstanceIsJudgedTheSameAfterEC2HasForgottenIt(t *testing.T) {
	f := newFarm(t)
	f.putJob(seed.Job{ID: "job_2", Step: 8})
	reclaimed := f.launch(9, endedBy(fleet.ReasonReclaimed))
	finished := f.launch(9, localaws.Instance{State: "terminated", StateReason: byItself, Tags: avatarTags("job_2")})
	f.beat(reclaimed, 1, workingBeat)
	f.plainBeat(finished, "job_2", 1)
	first := f.one(f.check)

	f.clock.Advance(time.Hour)
	f.cloud.RemoveInstance(reclaimed)
	f.cloud.RemoveInstance(finished)
	later := f.one(f.check)
	assert.Equal(t, []any{first.ID, first.OccurredAt, first.Intent()}, []any{later.ID, later.OccurredAt, later.Intent()})
}

func TestTheRowsOfListedInstancesAreKeptPastTheirExpiry(t *testing.T) {
	f := newFarm(t)
	id := f.launch(40, runningInstance)
	f.plainBeat(id, "job_1", 16)
	finished := f.launch(90, localaws.Instance{State: "stopped", StateReason: byItself})
	f.beat(finished, 50, cleanSignOff)
	f.one(f.check)
	f.cloud.ResetCalls()
	f.clock.Advance(alert.PollInterval)
	f.one(f.check)

	for _, id := range []string{id, finished} {
		beat, _, err := f.check.Heartbeats.Get(t.Context(), id)
		require.NoError(t, err)
		assert.Greater(t, beat.ExpiresAt.Sub(f.clock.Now()), 23*time.Hour)
	}
	assert.Empty(t, f.cloud.CallsTo(localaws.DynamoDB, "UpdateItem"), "once is enough")
}

func TestASpotWarningIsRaisedAtOnceAndIsTheFailureThatPollingFinds(t *testing.T) {
	f := newFarm(t)
	id := f.launch(9, runningInstance)
	found, err := f.check.OnEvent(t.Context(), f.clock.Now(), check.InstanceEvent{InstanceID: id, ReclaimedAt: f.clock.Now()})
	require.NoError(t, err)
	require.Len(t, found.Failing, 1)
	warned := found.Failing[0]
	assert.Equal(t, alert.EC2SpotTermination, warned.Type)

	f.clock.Advance(2 * time.Minute)
	f.cloud.ReclaimSpot(id)
	polled := f.one(f.check)
	assert.Equal(t, []string{warned.ID, warned.Intent()}, []string{polled.ID, polled.Intent()})
	_, captured, err := f.check.Fleet.Blueprint(t.Context(), id)
	require.NoError(t, err)
	assert.True(t, captured, "the warning was the only chance to see how it was built")
}

func TestAWarningForSomeoneElsesInstanceRaisesNothing(t *testing.T) {
	f := newFarm(t)
	for _, id := range []string{f.launch(9, localaws.Instance{Tags: map[string]string{"JobId": "job_1"}}), "i-unknown"} {
		found, err := f.check.OnEvent(t.Context(), f.clock.Now(), check.InstanceEvent{InstanceID: id, ReclaimedAt: f.clock.Now()})
		require.NoError(t, err)
		assert.Empty(t, found.Failing)
	}
}

func TestAnInstanceWithoutAJobIsAConditionThatStandsUntilItBeatsAgain(t *testing.T) {
	f := newFarm(t)
	id := f.launch(40, localaws.Instance{Tags: avatarTags("")})
	f.plainBeat(id, "", 20)
	found := f.poll(f.check)
	require.Len(t, found.Failing, 1)
	assert.Equal(t, f.clock.Now(), found.Failing[0].OccurredAt)
	assert.Empty(t, found.Well)

	f.clock.Advance(alert.PollInterval)
	f.plainBeat(id, "", 0)
	found = f.poll(f.check)
	assert.Empty(t, found.Failing)
	assert.Equal(t, f.clock.Now(), wellSince(found, avatarGen, ""))
}

func TestLingeringRowsAddNoCalls(t *testing.T) {
	f := newFarm(t)
	f.beat(f.launch(5, runningInstance), 0, workingBeat)
	rows := 0
	callsWith := func(total int) int {
		for ; rows < total; rows++ {
			f.plainBeat(fmt.Sprint("i-old", rows), fmt.Sprint("job_old", rows), 600)
		}
		f.poll(f.check)
		f.cloud.ResetCalls()
		assert.Empty(t, f.poll(f.check).Failing)
		return len(f.cloud.Calls())
	}
	assert.Equal(t, callsWith(1), callsWith(250))
}

func TestAnEC2CheckThatCannotSeeSaysSoAndInventsNothing(t *testing.T) {
	for why, fault := range map[string]localaws.Fault{
		"list EC2 instances":  {Service: localaws.EC2, Code: "UnauthorizedOperation"},
		"read the heartbeats": {Resource: "table/beats", Code: "AccessDeniedException"},
		"read job job_1":      {Resource: "table/production-jobs", Code: "AccessDeniedException"},
	} {
		t.Run(why, func(t *testing.T) {
			f := newFarm(t)
			f.launch(40, runningInstance)
			f.cloud.Inject(fault)
			assert.Empty(t, f.blind(f.check, why).Failing)
		})
	}
}

func TestAnUnreadableRowHidesNoOtherInstance(t *testing.T) {
	f := newFarm(t)
	garbled := f.launch(40, localaws.Instance{Tags: avatarTags("job_2")})
	f.putRow(map[string]any{"instanceId": garbled, "lastSeen": "yesterday"})
	unheard := f.launch(40, runningInstance)
	f.cloud.SetPageSize(1)

	found := f.blind(f.check, "the heartbeat of "+garbled)
	require.Len(t, found.Failing, 1)
	assert.Equal(t, unheard, found.Failing[0].Evidence.InstanceID)
}
