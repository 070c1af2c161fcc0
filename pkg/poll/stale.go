package poll

import (
	"time"

	"github.com/rrq-factory/sentinel/pkg/alert"
)

// Stale reports whether the poller has stopped completing its polls. It forgives two missed turns.
func (s State) Stale(now time.Time) bool {
	return now.Sub(s.CompletedAt) > 3*alert.PollInterval+time.Minute
}
