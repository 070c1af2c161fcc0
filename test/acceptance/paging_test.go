package acceptance

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/internal/rig"
	"github.com/rrq-factory/sentinel/internal/seed"
	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
)

func TestAThrottledTextIsSentOnceSNSAnswers(t *testing.T) {
	n := begin(t)
	mend := n.Cloud.Inject(localaws.Fault{Operation: "Publish", Resource: rig.Demo.Phone, Code: "Throttled", Status: 429})
	n.fail("uploader", passing, nil)
	n.drain() // no time passes
	mend()
	n.pass(10 * time.Minute)
	assert.Len(t, n.Cloud.Texts(), 1)
}

func TestNothingIsFoldedIntoATextThatNeverWent(t *testing.T) {
	n := begin(t)
	n.AddWorker("uploader", func(_ context.Context, run *rig.Run) error {
		return errors.New("the " + word(run.JobID[4:]) + " module broke")
	})
	mend := n.Cloud.Inject(localaws.Fault{Operation: "Publish", Status: 500})
	for i := range 5 {
		n.runJob(rig.Demo, fmt.Sprint("job_", i), "uploader")
		n.drain()
	}
	for _, a := range n.alerts() {
		assert.False(t, a.Notices.Paged(), a.JobID)
	}
	mend()
	n.pass(30 * time.Minute)
	for _, a := range n.alerts() {
		assert.True(t, a.Notices.Paged(), a.JobID)
	}
}

func TestAnAckOfAMediumAlertDoesNotMuteALaterHighCause(t *testing.T) {
	n := begin(t)
	n.must(n.AddJob(n.ctx, rig.Demo, job, "av-sync"))
	n.pass(24 * time.Minute)
	require.Equal(t, alert.Medium, n.alert().Severity)
	n.update(n.alert(), func(a *alert.Alert) error { return a.Ack("oncall", "", n.Clock.Now()) })
	n.worker("av-sync", errStillBroken, errStillBroken)
	n.must(n.RunWorker(n.ctx, "av-sync", job))
	n.jump(120 * time.Minute)
	assert.Len(t, n.Cloud.Texts(), 1)
}

func TestJobsThatFailAlikeAndAllRecoverWakeNobody(t *testing.T) {
	n := begin(t)
	n.worker("av-sync", errStillBroken, nil)
	for i := range 5 {
		n.runJob(rig.Demo, fmt.Sprint("job_", i), "av-sync")
		n.drain()
		if i < 4 {
			n.must(n.Host.CompleteJob(n.ctx, fmt.Sprint("job_", i)))
		}
		n.Advance(time.Minute)
	}
	n.pass(30 * time.Minute)
	assert.Empty(t, n.Cloud.Published())
}

func TestJobsThatFailAlikeAndHealByThemselvesWakeNobody(t *testing.T) {
	n := begin(t)
	n.worker("av-sync", errStillBroken, nil)
	for i := range 5 {
		id := fmt.Sprint("job_", i)
		n.AddRun(qeon, id, localaws.RunRunning)
		n.runJob(rig.Demo, id, "av-sync")
		n.must(n.MoveOn(n.ctx, id, "av-sync")) // Inngest's own retry worked
	}
	n.drain()
	n.pass(30 * time.Minute)
	assert.Empty(t, n.Cloud.Published())
}

func TestASharedCauseIsSeenWhenItJoinsAlertsThatAreAlreadyOpen(t *testing.T) {
	n := begin(t)
	for i := range 8 {
		tenant := rig.Tenant{Channel: fmt.Sprint("channel-", i), User: fmt.Sprint("user-", i), Phone: fmt.Sprint("+1202555011", i)}
		n.must(n.AddTenant(n.ctx, tenant))
		id := fmt.Sprint("job_", i)
		n.must(n.AddJob(n.ctx, tenant, id, "uploader"))
		survived := n.logged("uploader", id, fmt.Sprint("s", i))
		survived.Survived = true
		n.observe(survived)
		n.must(n.Drain(n.ctx, n.Config.Names().Observations))
		n.observe(n.logged("uploader", id, fmt.Sprint("r", i)))
	}
	n.pass(4 * time.Minute)
	assert.Empty(t, n.Cloud.Texts())
	assert.Len(t, n.Cloud.Published(), 1)
}

func TestAutopilotIsCheckedAgainBeforeTheActionAndBeforeTheText(t *testing.T) {
	leave := func(n *night) error {
		return n.Host.PutChannel(n.ctx, seed.Channel{ID: rig.Demo.Channel, UserID: rig.Demo.User, Mode: seed.Manual})
	}
	t.Run("action", func(t *testing.T) {
		n := begin(t)
		reruns := n.fail("av-sync", passing, nil)
		n.must(n.Drain(n.ctx, n.Lanes()[:2]...))
		n.must(leave(n))
		n.pass(40 * time.Minute)
		assert.Zero(t, reruns.Load())
		n.requireNobodyWoken()
	})
	t.Run("text", func(t *testing.T) {
		n := begin(t)
		n.Cloud.OnRerun(func(run localaws.Run) {
			n.FailRun(run.ID, "failed again")
			assert.NoError(t, leave(n))
		})
		n.FailRun(n.AddRun(qeon, job, localaws.RunRunning), "failed")
		n.fail("av-sync", passing, nil)
		n.pass(40 * time.Minute)
		assert.Equal(t, alert.Failed, n.alert().Attempt.Outcome)
		assert.False(t, n.alert().Resolved)
		n.requireNobodyWoken()
	})
}

func TestATextThatCannotGoStillGivesTheNoticeAndReachesTheOperator(t *testing.T) {
	for name, arrange := range map[string]func(*night){
		"refused": func(n *night) {
			n.Cloud.Inject(localaws.Fault{Operation: "Publish", Resource: rig.Demo.Phone, Code: "InvalidParameter"})
		},
		"SNS down": func(n *night) {
			n.Cloud.Inject(localaws.Fault{Operation: "Publish", Resource: rig.Demo.Phone, Status: 500})
		},
		"opted out":  func(n *night) { n.Cloud.SetSMSAccount(localaws.SMSAccount{OptedOut: []string{rig.Demo.Phone}}) },
		"bad number": func(n *night) { n.must(n.Host.PutUser(n.ctx, rig.Demo.User, "555-0100")) },
	} {
		t.Run(name, func(t *testing.T) {
			n := begin(t)
			arrange(n)
			n.fail("uploader", passing, nil)
			n.drain()
			assert.False(t, n.alert().SNSSent)
			assert.Len(t, n.Cloud.Published(), 1)
			assert.Len(t, n.inbox(rig.Demo.User), 1)
			assert.Contains(t, n.log.String(), `"level":"WARN","msg":"Text to the owner not delivered`)
		})
	}
}

func TestABrokenInboxHoldsUpNoTextAndIsRetried(t *testing.T) {
	n := begin(t)
	mend := n.Cloud.Inject(localaws.Fault{Resource: "notifications", Status: 500})
	n.fail("uploader", passing, nil)
	n.pass(4 * time.Minute)
	mend()
	n.pass(2 * time.Minute)
	assert.Len(t, n.Cloud.Texts(), 1)
	assert.Len(t, n.inbox(rig.Demo.User), 1)
}

func TestASeverityCanBeOverridden(t *testing.T) {
	n := begin(t, func(cfg *config.Config) {
		cfg.Severities = map[alert.Type]alert.Severity{alert.LambdaError: alert.Medium}
	})
	n.fail("uploader", passing, nil)
	n.drain()
	assert.Equal(t, alert.Medium, n.alert().Severity)
	n.requireNobodyWoken()
}

// storm has eight tenants' jobs fail alike in av-sync.
func (n *night) storm(rerun error) *atomic.Int32 {
	reruns := n.worker("av-sync", errStillBroken, rerun)
	for i := range 8 {
		tenant := rig.Tenant{Channel: fmt.Sprint("channel-", i), User: fmt.Sprint("user-", i), Phone: fmt.Sprint("+1202555011", i)}
		n.must(n.AddTenant(n.ctx, tenant))
		n.runJob(tenant, fmt.Sprint("job_", i), "av-sync")
	}
	n.drain()
	return reruns
}

func TestASharedCauseThatPassesHoldsRecoveriesAndThenWakesNobody(t *testing.T) {
	n := begin(t)
	reruns := n.storm(nil)
	n.pass(8 * time.Minute)
	assert.Zero(t, reruns.Load())

	n.pass(8 * time.Minute)
	assert.EqualValues(t, 8, reruns.Load())
	assert.Empty(t, n.open())
	n.requireNobodyWoken()
}

func TestASharedCauseThatLastsSendsOneTextAndHoldsRecoveriesUntilItClears(t *testing.T) {
	n := begin(t)
	reruns := n.storm(errStillBroken)
	n.pass(30 * time.Minute)
	assert.EqualValues(t, 1, reruns.Load(), "one job is tried, to see whether the cause has cleared")
	assert.Len(t, n.Cloud.Published(), 1)
	var tried string
	for _, a := range n.alerts() {
		assert.True(t, a.Notices.Paged() || a.Severity == alert.Medium, a.Incident)
		if a.Acted() {
			tried = a.JobID
		}
	}

	mended := n.worker("av-sync", nil, nil)
	n.must(n.Host.CompleteJob(n.ctx, tried))
	n.pass(8 * time.Minute)
	assert.EqualValues(t, 7, mended.Load())
	assert.Len(t, n.Cloud.Published(), 1)
	assert.Empty(t, n.Cloud.Texts())
}

func TestAVictimThatCannotBeTriedHoldsNoOtherBack(t *testing.T) {
	n := begin(t)
	reruns := n.storm(nil)
	n.must(n.AddJob(n.ctx, rig.Demo, "job_unsaved", "av-sync"))
	n.Advance(time.Second)
	n.observe(n.logged("av-sync", "job_unsaved", "no-input-was-saved"))
	n.drain()
	n.pass(16 * time.Minute)
	assert.EqualValues(t, 8, reruns.Load())
	assert.Len(t, n.Cloud.Published(), 1)
	assert.Empty(t, n.Cloud.Texts())
}

func TestVictimsTextForThemselvesIfTheirCauseIsSilenced(t *testing.T) {
	n := begin(t)
	n.control(func(c *alert.Controls) {
		c.Silences = []alert.Silence{{ChannelID: "operator", Until: n.Clock.Now().Add(time.Hour)}}
	})
	n.storm(errStillBroken)
	n.pass(30 * time.Minute)
	assert.Len(t, n.Cloud.Texts(), 8)
}

func TestAHostTableThatHangsEndsWithTheOperatorBeingTold(t *testing.T) {
	n := begin(t)
	n.fail("av-sync", passing, nil)
	mend := n.Cloud.Inject(localaws.Fault{Resource: "production-jobs", Status: 500})
	for range 3 {
		n.drain()
		n.Advance(time.Minute)
	}
	require.Empty(t, n.alerts(), "a passing fault is waited out first")
	mend()
	n.Cloud.Inject(localaws.Fault{Resource: "production-jobs", Hang: true, Times: 1})
	n.drain()
	assert.Contains(t, n.alert().HandsOff, "could not be read")
	assert.Len(t, n.Cloud.Published(), 1)
}

func TestAChannelThatChangesHandsIsNotTakenForAManualOne(t *testing.T) {
	n := begin(t)
	n.AddRun(qeon, job, localaws.RunRunning)
	n.fail("av-sync", passing, nil)
	n.drain()
	n.must(n.Host.PutChannel(n.ctx, seed.Channel{ID: rig.Demo.Channel, UserID: "new-owner"}))
	n.pass(30 * time.Minute)
	assert.Empty(t, n.Cloud.Texts())
	assert.Len(t, n.Cloud.Published(), 1)
}

func TestRunsThatFailForDifferentReasonsShareNoCause(t *testing.T) {
	n := begin(t)
	for i, reason := range []string{passing, passing, passing, passing, "TypeError: Cannot read properties of undefined (reading 'title')"} {
		id := fmt.Sprint("job_", i)
		n.must(n.AddJob(n.ctx, rig.Demo, id, "av-sync"))
		n.FailRun(n.AddRun(qeon, id, localaws.RunRunning), reason)
		n.Advance(time.Second)
	}
	n.jump(40 * time.Minute)
	assert.Len(t, n.reruns(), 4)
}

func TestAFoldingTextThatWasGivenUpOnHoldsUpNoOther(t *testing.T) {
	n := begin(t)
	n.AddWorker("uploader", func(_ context.Context, run *rig.Run) error {
		return errors.New("the " + word(run.JobID[4:]) + " module broke")
	})
	for i := range 5 {
		if i == 3 {
			n.Cloud.Inject(localaws.Fault{Operation: "Publish", Resource: rig.Demo.Phone, Status: 500, Times: 2})
		}
		n.runJob(rig.Demo, fmt.Sprint("job_", i), "uploader")
		n.drain()
	}
	n.pass(4 * time.Minute)
	require.Len(t, n.Cloud.Texts(), 4)
	assert.Contains(t, n.Cloud.Texts()[3].Message, "More is failing")
}

func TestATextThatGoesAtItsSecondTryAtTheDeadlinePagesNoOperator(t *testing.T) {
	n := begin(t)
	n.AddRun(qeon, job, localaws.RunRunning)
	n.fail("av-sync", passing, nil)
	n.Cloud.Inject(localaws.Fault{Operation: "Publish", Resource: rig.Demo.Phone, Status: 500, Times: 1})
	n.pass(32 * time.Minute)
	assert.Len(t, n.Cloud.Texts(), 1)
	assert.Empty(t, n.Cloud.Published())
}

func TestATextThatIsThrottledAtTheDeadlineReachesTheOperatorInTime(t *testing.T) {
	n := begin(t)
	n.AddRun(qeon, job, localaws.RunRunning)
	n.fail("av-sync", passing, nil)
	n.drain()
	n.Cloud.Inject(localaws.Fault{Operation: "Publish", Resource: rig.Demo.Phone, Code: "Throttled", Status: 429})
	n.Advance(30 * time.Second) // so that the last sweep before the deadline is at 28.5 minutes
	n.pass(28 * time.Minute)
	assert.Len(t, n.Cloud.Published(), 1)
}

func TestAnEndingThatWakesNobodyIsNotOverdueWhileTheInboxIsDown(t *testing.T) {
	n := begin(t)
	n.Cloud.Inject(localaws.Fault{Resource: "notifications", Status: 500})
	n.AddRun(qeon, job, localaws.RunRunning)
	n.fail("visual-gen", passing, nil)
	n.drain()
	n.must(n.MoveOn(n.ctx, job, "visual-gen"))
	n.pass(2 * time.Minute)
	a := n.alert()
	require.Equal(t, alert.Skipped, a.Resolution)
	assert.False(t, a.Overdue(a.Deadline.Add(time.Minute)))
}
