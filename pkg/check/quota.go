package check

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/elevenlabs"
	"github.com/rrq-factory/sentinel/pkg/telemetry"
)

// QuotaLow is the condition of voice accounts that are all near their limit, or at it.
const QuotaLow = "quota"

// QuotaReader is what the quota check needs of ElevenLabs.
type QuotaReader interface {
	Quotas(context.Context) ([]elevenlabs.Quota, error)
}

// QuotaMeter takes the quota check's figures.
type QuotaMeter interface {
	Gauge(telemetry.Gauge, float64, ...telemetry.Attr)
}

// Quota finds that the voice accounts are running out, all of them at once.
type Quota struct {
	cfg      *config.Config
	accounts QuotaReader
	meter    QuotaMeter
}

// NewQuota watches the elevenlabs component.
func NewQuota(cfg *config.Config, accounts QuotaReader, meter QuotaMeter) *Quota {
	return &Quota{cfg: cfg, accounts: accounts, meter: meter}
}

// Name implements [Check].
func (*Quota) Name() string { return "quota" }

// Watches implements [Check].
func (q *Quota) Watches() []string { return namesOfKind(q.cfg, config.KindElevenLabs) }

// Run implements [Check].
func (q *Quota) Run(ctx context.Context, poll Poll) (Findings, error) {
	components := q.cfg.OfKind(config.KindElevenLabs)
	if len(components) == 0 {
		return Findings{}, nil
	}
	name, nearLimit := components[0].Name, components[0].ElevenLabs.NearLimit
	quotas, err := q.accounts.Quotas(ctx)
	var remaining int64
	var reset time.Time
	for _, quota := range quotas {
		q.meter.Gauge(telemetry.VoiceQuotaRemaining, float64(quota.Remaining()), telemetry.Account(quota.Account))
		remaining += quota.Remaining()
		if quota.ResetsAt.After(poll.Now) && (reset.IsZero() || quota.ResetsAt.Before(reset)) {
			reset = quota.ResetsAt
		}
	}
	if err != nil || len(quotas) == 0 {
		return Findings{}, err // An account that could not be read may have room.
	}
	if i := slices.IndexFunc(quotas, func(quota elevenlabs.Quota) bool { return !quota.Near(nearLimit) }); i >= 0 {
		evidence := fmt.Sprintf("account %s has room", quotas[i].Account)
		return Findings{Well: []Well{{Component: name, Condition: QuotaLow, Since: poll.Now, Evidence: evidence}}}, nil
	}

	low := alert.Observation{
		Source: alert.FromQuota, Component: name, Type: alert.VoiceQuota, Severity: alert.High,
		Message: "every ElevenLabs account is spent",
	}
	if slices.ContainsFunc(quotas, func(quota elevenlabs.Quota) bool { return !quota.Spent() }) {
		low.Severity = alert.Medium
		low.Message = fmt.Sprintf("every ElevenLabs account is near its limit, with %d included characters left in all", remaining)
	}
	if !reset.IsZero() {
		low.Message += "; the next reset is on " + reset.Format("2 January at 15:04 UTC")
	}
	return Findings{Failing: []alert.Observation{sightedAt(poll.Now, standingAt(poll.Now, QuotaLow, low))}}, nil
}
