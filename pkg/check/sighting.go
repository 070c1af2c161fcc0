package check

import (
	"fmt"
	"time"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/redact"
)

// newsHorizon is the age past which an ended run or an abandoned job is history, not a failure to raise.
const newsHorizon = 24 * time.Hour

// sightedAt makes an observation fit to leave the check.
func sightedAt(now time.Time, o alert.Observation) alert.Observation {
	o.ObservedAt = now
	o.Message = redact.Clip(o.Message, alert.MaxMessage)
	return o
}

// standingAt makes an observation this poll's evidence of a condition that goes on.
func standingAt(now time.Time, condition string, o alert.Observation) alert.Observation {
	o.ID = fmt.Sprintf("%s:%s:%d", condition, o.Component, now.UnixMilli())
	o.Condition, o.OccurredAt = condition, now
	return o
}

func namesOfKind(cfg *config.Config, kind config.Kind) []string {
	var names []string
	for _, component := range cfg.OfKind(kind) {
		names = append(names, component.Name)
	}
	return names
}

func inMinutes(d time.Duration) string {
	if d < 2*time.Minute {
		return fmt.Sprintf("%d seconds", d/time.Second)
	}
	return fmt.Sprintf("%d minutes", d/time.Minute)
}
