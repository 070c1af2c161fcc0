package acceptance

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/internal/rig"
	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
)

func TestShadowModeRecordsWhatItWouldDoAndTouchesNothing(t *testing.T) {
	n := begin(t, inMode(alert.Shadow))
	reruns := n.fail("av-sync", passing, nil)
	n.worker("uploader", errStillBroken, nil)
	n.runJob(rig.Demo, "job_0002", "uploader")
	n.pass(40 * time.Minute)

	for _, a := range n.alerts() {
		assert.Equal(t, alert.Open, a.Status)
		assert.Contains(t, storyOf(a), map[string]string{job: "would have run RESTART_LAMBDA", "job_0002": "would have sent a text"}[a.JobID])
		assert.False(t, a.Overdue(n.Clock.Now()))
	}
	assert.Zero(t, reruns.Load())
	assert.Empty(t, n.inbox(rig.Demo.User))
	n.requireNobodyWoken()
}

func storyOf(a alert.Alert) string {
	story := ""
	for _, entry := range a.Timeline {
		story += entry.Text + "\n"
	}
	return story
}

func TestLeavingShadowModeDoesNotSetOffOldFailures(t *testing.T) {
	n := begin(t, inMode(alert.Shadow))
	reruns := n.fail("av-sync", passing, nil)
	n.drain()
	n.Advance(3 * time.Hour)
	n.Config.Mode = alert.Auto
	n.pass(4 * time.Minute)
	assert.Zero(t, reruns.Load())
	n.requireNobodyWoken()
}

func TestAModeForOneTypeOverridesTheOverallMode(t *testing.T) {
	n := begin(t, func(cfg *config.Config) { cfg.Modes = map[alert.Type]alert.Mode{alert.LambdaError: alert.Review} })
	reruns := n.fail("av-sync", passing, nil)
	n.pass(4 * time.Minute)
	require.Len(t, n.Cloud.Published(), 1)
	assert.Contains(t, n.Cloud.Published()[0].Message, "sentinel approve "+n.alert().AlertID)
	assert.Zero(t, reruns.Load())

	n.update(n.alert(), func(a *alert.Alert) error { return a.Approve("oncall", "", n.Clock.Now()) })
	n.pass(2 * time.Minute)
	assert.Equal(t, alert.Recovered, n.alert().Resolution)
}

func TestAnUnansweredReviewEscalates(t *testing.T) {
	n := begin(t, inMode(alert.Review))
	reruns := n.fail("av-sync", passing, nil)
	n.drain()
	n.pass(30 * time.Minute)
	assert.Zero(t, reruns.Load())
	assert.Len(t, n.Cloud.Texts(), 1)
}

func TestAnApprovalAtTheLastMomentIsHonoured(t *testing.T) {
	n := begin(t, inMode(alert.Review))
	n.fail("av-sync", passing, nil)
	n.drain()
	n.pass(26 * time.Minute)
	n.Advance(70 * time.Second)
	n.update(n.alert(), func(a *alert.Alert) error { return a.Approve("oncall", "", n.Clock.Now()) })
	n.must(n.Poll(n.ctx))
	assert.Equal(t, alert.Recovered, n.alert().Resolution)
	assert.Empty(t, n.Cloud.Texts())
}

func TestResumingRunsTheRecoveryOfAnAlertThatIsBeingKeptQuiet(t *testing.T) {
	for name, quieten := range map[string]func(*night){
		"silenced": func(n *night) {
			n.control(func(c *alert.Controls) { c.Silences = []alert.Silence{{Until: n.Clock.Now().Add(time.Hour)}} })
		},
		"acknowledged": func(n *night) {
			n.update(n.alert(), func(a *alert.Alert) error { return a.Ack("oncall", "", n.Clock.Now()) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			n := begin(t)
			n.control(func(c *alert.Controls) { c.Pause = alert.Pause{Since: n.Clock.Now()} })
			n.fail("av-sync", passing, nil)
			n.drain()
			quieten(n)
			n.Advance(30 * time.Minute)
			n.pass(2 * time.Minute)
			n.control(func(c *alert.Controls) { c.Pause = alert.Pause{} })
			n.pass(2 * time.Minute)
			assert.Equal(t, alert.Recovered, n.alert().Resolution)
			n.requireNobodyWoken()
		})
	}
}

func TestAPauseHoldsTheRecoveryButNotTheDeadlineAndLosesNothing(t *testing.T) {
	n := begin(t)
	n.control(func(c *alert.Controls) { c.Pause = alert.Pause{Since: n.Clock.Now(), By: "oncall"} })
	reruns := n.fail("av-sync", passing, nil)
	n.drain()
	n.pass(30 * time.Minute)
	assert.Len(t, n.Cloud.Texts(), 1)
	n.Advance(3 * time.Hour)
	n.pass(2 * time.Minute)
	assert.Zero(t, reruns.Load())

	n.control(func(c *alert.Controls) { c.Pause = alert.Pause{} })
	n.pass(2 * time.Minute)
	assert.Equal(t, alert.Recovered, n.alert().Resolution)
	assert.EqualValues(t, 1, reruns.Load())
	assert.Len(t, n.Cloud.Texts(), 1)
}

func TestWhatIsStillFailingSpeaksWhenItsSilenceEnds(t *testing.T) {
	n := begin(t)
	n.control(func(c *alert.Controls) {
		c.Silences = []alert.Silence{{Component: "uploader", Until: n.Clock.Now().Add(time.Hour)}}
	})
	n.fail("uploader", passing, nil)
	n.runJob(rig.Demo, "job_healed", "uploader")
	n.pass(4 * time.Minute)
	n.must(n.Host.CompleteJob(n.ctx, "job_healed"))
	n.Advance(50 * time.Minute)
	n.pass(2 * time.Minute)
	n.requireNobodyWoken()

	n.pass(6 * time.Minute)
	require.Len(t, n.Cloud.Texts(), 1)
	assert.Contains(t, n.Cloud.Texts()[0].Message, job)
}

func TestAnAcknowledgementLastsADayAtMost(t *testing.T) {
	n := begin(t)
	n.fail("uploader", passing, nil)
	n.drain()
	n.update(n.alert(), func(a *alert.Alert) error { return a.Ack("oncall", "", n.Clock.Now()) })
	n.Advance(23*time.Hour + 50*time.Minute)
	n.pass(2 * time.Minute)
	assert.Len(t, n.Cloud.Texts(), 1)

	n.pass(20 * time.Minute)
	assert.Len(t, n.Cloud.Texts(), 2)
}
