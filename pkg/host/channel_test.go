package host_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/internal/seed"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/host"
)

func (p *platform) owner(job host.Job) host.Channel {
	p.t.Helper()
	channel, err := p.Owner(p.t.Context(), job)
	require.NoError(p.t, err)
	return channel
}

func TestOwnerIsFoundByChannelUserOrBothWithItsPresentMode(t *testing.T) {
	test := func(t *testing.T, p *platform) {
		p.putChannel("c2", "u2", "")
		for mode, on := range map[string]bool{"AUTOPILOT": true, "autopilot_mode": true, "REX_MODE": false, seed.Manual: false} {
			p.putChannel("c1", "u1", mode)
			for _, job := range []host.Job{{UserID: "u1"}, {ChannelID: "c1"}, {ChannelID: "c1", UserID: "u1"}} {
				assert.Equal(t, host.Channel{ID: "c1", UserID: "u1", Autopilot: on}, p.owner(job), "%s %+v", mode, job)
			}
		}
		all, err := p.Channels(t.Context())
		require.NoError(t, err)
		require.Len(t, all, 2)
		assert.Equal(t, host.Channel{ID: "c2", UserID: "u2", Autopilot: true}, all[1])
	}
	inBothShapes(t, test)
	test(t, newPlatform(t, seed.FirstShape, func(h *config.Host) {
		h.Channels.Keys = []config.KeyShape{{"pk": "USER#{userId}", "sk": "CHANNEL#{channelId}"}}
	}))
}

func TestRowThatHoldsOnlyTheUsersIDIsThatUsersChannel(t *testing.T) {
	for shape, key := range map[seed.Shape]string{seed.FirstShape: "channelId", seed.LastShape: "userId"} {
		p := newPlatform(t, shape)
		p.putRow("channel-settings", seed.Row{key: "u1", "channelMode": "AUTOPILOT"})
		owner := p.owner(host.Job{UserID: "u1"})
		assert.Equal(t, host.Channel{ID: "u1", UserID: "u1", Autopilot: true}, owner)

		again, found, err := p.Channel(t.Context(), owner.ID, owner.UserID)
		require.NoError(t, err)
		assert.Equal(t, []any{owner, true}, []any{again, found})
	}
}

func TestJobWhoseOwnerIsInDoubtHasNone(t *testing.T) {
	inBothShapes(t, func(t *testing.T, p *platform) {
		p.putChannel("c1", "u1", "")
		p.putChannel("c2", "u2", "")
		for _, job := range []host.Job{{}, {UserID: "u3"}, {ChannelID: "c3"}, {ChannelID: "c3", UserID: "u1"}, {ChannelID: "c2", UserID: "u1"}} {
			_, err := p.Owner(t.Context(), job)
			assert.ErrorIs(t, err, host.ErrNoOwner, "%+v", job)
			_, found, err := p.Channel(t.Context(), job.ChannelID, job.UserID)
			require.NoError(t, err)
			assert.False(t, found, "%+v", job)
		}
	})
}

func TestDirectoryKeepsCallsFlatYetNoticesChanges(t *testing.T) {
	p := newPlatform(t, seed.FirstShape)
	for i := range 20 {
		p.putChannel(fmt.Sprint("c", i), fmt.Sprint("u", i), "")
	}
	for i := range 20 {
		p.owner(host.Job{UserID: fmt.Sprint("u", i)})
	}
	assert.Equal(t, 1, p.calls("Scan"))

	p.putChannel("c1", "newcomer", "")
	_, err := p.Owner(t.Context(), host.Job{UserID: "u1"})
	assert.ErrorIs(t, err, host.ErrNoOwner, "the channel has changed hands")
	p.putChannel("c20", "u20", "")
	assert.Equal(t, "c20", p.owner(host.Job{UserID: "u20"}).ID)

	p.putChannel("second", "u2", "")
	p.clock.Advance(time.Minute)
	_, err = p.Owner(t.Context(), host.Job{UserID: "u2"})
	assert.ErrorIs(t, err, host.ErrNoOwner)
	assert.ErrorContains(t, err, "2 channels")
}

func TestUnreadableChannelsAreNotMistakenForNoOwner(t *testing.T) {
	inBothShapes(t, func(t *testing.T, p *platform) {
		p.putChannel("c1", "u1", "")
		p.owner(host.Job{UserID: "u1"})
		p.cloud.Inject(localaws.Fault{Service: localaws.DynamoDB, Code: "AccessDeniedException"})
		_, err := p.Owner(t.Context(), host.Job{UserID: "u1"})
		require.Error(t, err)
		assert.NotErrorIs(t, err, host.ErrNoOwner)
	})
}

func TestAnyAutopilotRereadsOneRowUntilItTurnsManual(t *testing.T) {
	inBothShapes(t, func(t *testing.T, p *platform) {
		anyOn := func() bool {
			on, err := p.AnyAutopilot(t.Context())
			require.NoError(t, err)
			return on
		}
		p.putChannel("c1", "u1", "")
		p.putChannel("c2", "u2", "")
		assert.Equal(t, []any{true, true, 1}, []any{anyOn(), anyOn(), p.calls("Scan")})
		p.putChannel("c1", "u1", seed.Manual)
		assert.True(t, anyOn())
		p.putChannel("c2", "u2", seed.Manual)
		assert.False(t, anyOn())
	})
}
