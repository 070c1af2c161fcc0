package check_test

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/check"
	"github.com/rrq-factory/sentinel/pkg/elevenlabs"
)

func (p *pipeline) quota() check.Check {
	voice := *p.cfg.Components["elevenlabs"].ElevenLabs
	voice.URL = p.cloud.ElevenLabsURL()
	key := func(_ context.Context, account string) (string, error) { return "key-" + account, nil }
	return check.NewQuota(p.cfg, elevenlabs.New(voice, key), &p.figures)
}

// useVoices sets what accounts 1, 2 and so on have used of 10,000 characters.
func (p *pipeline) useVoices(used ...int) {
	for i, characters := range used {
		resets := p.clock.Now().Add(time.Duration(10-i) * 24 * time.Hour)
		p.cloud.SetVoiceAccount("key-"+strconv.Itoa(i+1), localaws.VoiceAccount{Used: characters, Limit: 10_000, ResetsAt: resets})
	}
}

func TestQuotaIsMediumWhenAllAreNearAndHighWhenAllAreSpent(t *testing.T) {
	p := newPipeline(t)
	quota := p.quota()
	p.useVoices(9_000, 9_500, 10_000, 10_000)
	near := p.one(quota)
	assert.Equal(t, []any{alert.FromQuota, alert.VoiceQuota, alert.Medium, ""}, []any{near.Source, near.Type, near.Severity, near.JobID})
	assert.Equal(t, "every ElevenLabs account is near its limit, with 1500 included characters left in all; the next reset is on 21 March at 02:00 UTC", near.Message)
	assert.Equal(t, 500.0, p.figures.series["sentinel.voice.quota.remaining 2"])

	p.clock.Advance(alert.PollInterval)
	p.useVoices(10_000, 10_040)
	spent := p.one(quota)
	assert.Equal(t, []any{alert.High, near.Condition, p.clock.Now()}, []any{spent.Severity, spent.Condition, spent.OccurredAt})
	assert.NotEqual(t, near.ID, spent.ID)
}

func TestSpentAccountsBesideOneWithRoomAreWell(t *testing.T) {
	for name, account := range map[string]localaws.VoiceAccount{
		"below the mark":    {Used: 8_999, Limit: 10_000},
		"a larger plan":     {Used: 40_000, Limit: 100_000},
		"overage to spare":  {Used: 10_000, Limit: 10_000, Overage: 5_000},
		"unlimited overage": {Used: 90_000, Limit: 10_000, Overage: -1},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPipeline(t)
			p.useVoices(10_000, 10_000, 10_000)
			p.cloud.SetVoiceAccount("key-4", account)
			well := check.Well{Component: "elevenlabs", Condition: check.QuotaLow, Since: p.clock.Now(), Evidence: "account 4 has room"}
			assert.Equal(t, check.Findings{Well: []check.Well{well}}, p.poll(p.quota()))
		})
	}
}

func TestBadVoiceKeyIsBlindnessThatNamesTheAccount(t *testing.T) {
	p := newPipeline(t)
	for _, used := range []int{0, 10_000} {
		p.useVoices(used, used, used)
		assert.Empty(t, p.blind(p.quota(), "ELEVENLABS_API_KEY_4").Failing)
	}
}
