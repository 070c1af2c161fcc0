// Package pollstate owns the record that each poll leaves behind. It stands apart
// from the poller so that whoever reads the record need not link the checks' clients.
package pollstate

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/store"
)

// State is what one poll leaves for the next, and for whoever asks how SENTINEL is.
type State struct {
	// CompletedAt is the time of the last poll that did all its work.
	CompletedAt time.Time `json:"completedAt,omitzero"`
	// Mode is the mode that is deployed, which a local file may no longer say.
	Mode alert.Mode `json:"mode"`
	// Modes are its deployed overrides for single alert types.
	Modes map[alert.Type]alert.Mode `json:"modeOverrides,omitempty"`
	// Idle says that the last poll skipped its checks, since no channel was on autopilot.
	Idle bool `json:"idle,omitempty"`
	// IdleAt is the last poll that did so. What failed before it is not caught up on.
	IdleAt time.Time `json:"idleAt,omitzero"`
	Checks []Check   `json:"checks,omitempty"`
}

// Check is how well one check sees.
type Check struct {
	Name string `json:"name"`
	// Watches are the components that nobody sees while it is blind.
	Watches []string `json:"watches,omitempty"`
	// SightedAt is its watermark: the last poll at which it saw everything and its findings were sent.
	SightedAt time.Time `json:"sightedAt,omitzero"`
	// Failures counts the polls in a row that it has failed, the first at FailingSince and the last for Reason.
	Failures     int       `json:"failures,omitempty"`
	FailingSince time.Time `json:"failingSince,omitzero"`
	Reason       string    `json:"reason,omitempty"`
	// Blind says that the failure is more than a blip, and has been raised.
	Blind bool `json:"blind,omitempty"`
}

// Check finds a check's state. One that has never run has only its name.
func (s State) Check(name string) Check {
	if i := slices.IndexFunc(s.Checks, func(c Check) bool { return c.Name == name }); i >= 0 {
		return s.Checks[i]
	}
	return Check{Name: name}
}

// Watermark is where a check should pick up.
func (s State) Watermark(name string) time.Time {
	if sighted := s.Check(name).SightedAt; sighted.After(s.IdleAt) {
		return sighted
	}
	return s.IdleAt
}

// Stale reports whether the poller has stopped completing its polls. It forgives two missed turns.
func (s State) Stale(now time.Time) bool {
	return now.Sub(s.CompletedAt) > 3*alert.PollInterval+time.Minute
}

const stateKey = "state"

func stateShelf(s *store.Store) store.Shelf[State] {
	return store.NewShelf[State](s, "poll", store.Forever)
}

// Read returns what the last poll saved. It is the zero State before the first.
func Read(ctx context.Context, s *store.Store) (State, error) {
	record, err := stateShelf(s).Get(ctx, stateKey)
	if err != nil {
		return State{}, fmt.Errorf("read the poll's state: %w", err)
	}
	return record.Value, nil
}

// Save replaces the state. Of two polls that overlap either may win: an
// older watermark only makes the next poll send some observations again.
func Save(ctx context.Context, s *store.Store, state State) error {
	if err := stateShelf(s).Put(ctx, stateKey, state); err != nil {
		return fmt.Errorf("save the poll's state: %w", err)
	}
	return nil
}
