package remedy

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/elevenlabs"
	"github.com/rrq-factory/sentinel/pkg/survey"
)

func offerRotation(cfg *config.Config, s survey.Situation) (alert.Option, error) {
	if s.Alert.Type != alert.VoiceQuota {
		return alert.Option{}, errUnrelated
	}
	spent, roomy := sortAccounts(cfg, s.Quotas)
	switch {
	case len(roomy) == 0:
		return alert.Option{}, errors.New("no other voice account has room")
	case len(spent) == 0:
		return alert.Option{}, errors.New("no voice account looks spent, so moving to another would not help")
	}
	option, err := again(cfg, s)
	option.Target.Account, option.Target.AccountUsed = roomy[0].Account, roomy[0].Used
	return option, err
}

// sortAccounts parts the spent accounts from those with room, the least used first as the host picks them.
func sortAccounts(cfg *config.Config, quotas []elevenlabs.Quota) (spent, roomy []elevenlabs.Quota) {
	nearLimit := cfg.Voice().NearLimit
	for _, quota := range quotas {
		if quota.Near(nearLimit) {
			spent = append(spent, quota)
		} else {
			roomy = append(roomy, quota)
		}
	}
	if len(spent) == 0 && len(roomy) > 0 {
		// A request larger than what is left fails before the count reaches the limit.
		slices.SortStableFunc(roomy, func(a, b elevenlabs.Quota) int { return cmp.Compare(a.Remaining(), b.Remaining()) })
		if fullest := roomy[0]; fullest.Near(0.5) {
			spent, roomy = []elevenlabs.Quota{fullest}, roomy[1:]
		}
	}
	slices.SortStableFunc(roomy, func(a, b elevenlabs.Quota) int { return cmp.Compare(a.Used, b.Used) })
	return spent, roomy
}

func (t Toolbox) startRotation(ctx context.Context, a *alert.Alert) alert.Progress {
	quotas, err := t.Voice.Quotas(ctx)
	if len(quotas) == 0 {
		return failed("the voice accounts could not be read: " + err.Error())
	}
	spent, _ := sortAccounts(t.Config, quotas)
	for _, quota := range spent {
		if err := t.Host.MarkSpent(ctx, quota.Account, quota.Limit); err != nil {
			return failed(err.Error())
		}
	}
	return t.startAgain(ctx, a)
}

// confirmRotation verifies by effect, since a worker may ignore the mark and fall back to another voice.
func (t Toolbox) confirmRotation(ctx context.Context, target alert.Target, detail string) alert.Progress {
	quota, err := t.Voice.Quota(ctx, target.Account)
	switch {
	case err != nil:
		return undecided(err)
	case quota.Used == target.AccountUsed:
		return failed(detail + ", but account " + target.Account + " was not used")
	}
	return succeeded(detail + ", and account " + target.Account + " was used")
}
