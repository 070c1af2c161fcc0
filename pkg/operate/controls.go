package operate

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/poll"
	"github.com/rrq-factory/sentinel/pkg/pollstate"
)

// Controls reads the pause and the silences that have yet to expire.
func (c *Console) Controls(ctx context.Context) (alert.Controls, error) {
	controls, err := c.store.Controls(ctx)
	controls.Silences = slices.DeleteFunc(controls.Silences, func(s alert.Silence) bool { return !c.now().Before(s.Until) })
	return controls, err
}

// Pause holds back new recoveries, and returns the pause in force. One that was
// there already is kept, so that pausing again cannot put off the alarm for a forgotten pause.
func (c *Console) Pause(ctx context.Context, signed Signature) (pause alert.Pause, began bool, err error) {
	controls, err := c.store.UpdateControls(ctx, func(controls *alert.Controls) error {
		if began = !controls.Paused(); began {
			controls.Pause = alert.Pause{Since: c.now(), By: signed.By, Reason: signed.Comment}
		}
		return nil
	})
	if err != nil {
		return pause, false, fmt.Errorf("pause: %w", err)
	}
	if began {
		c.record(ctx, signed, "Paused recoveries")
	}
	return controls.Pause, began, nil
}

// Resume ends the pause and returns it; its Since is zero if there was none.
func (c *Console) Resume(ctx context.Context, signed Signature) (ended alert.Pause, err error) {
	_, err = c.store.UpdateControls(ctx, func(controls *alert.Controls) error {
		ended, controls.Pause = controls.Pause, alert.Pause{}
		return nil
	})
	if err != nil {
		return alert.Pause{}, fmt.Errorf("resume: %w", err)
	}
	if !ended.Since.IsZero() {
		c.record(ctx, signed, "Resumed recoveries")
		c.nudgeOpen(ctx, func(a *alert.Alert) bool { return a.Phase != alert.Watching || a.Deferred })
	}
	return ended, nil
}

func (c *Console) nudgeOpen(ctx context.Context, mayMove func(*alert.Alert) bool) {
	open, err := c.store.Open(ctx)
	if err != nil {
		c.warnNotNudged(err)
		return
	}
	c.nudge(ctx, slices.DeleteFunc(open, func(a alert.Alert) bool { return !mayMove(&a) })...)
}

const (
	// MaxSilence is the longest that a silence lasts.
	MaxSilence = 7 * 24 * time.Hour
	// maxSilences keeps small the one item that the handler reads at every look.
	maxSilences   = 100
	maxMatcher    = 256
	silencePrefix = "sil_"
)

// SilenceRequest says which alerts to keep quiet. They must match every matcher that is set.
type SilenceRequest struct {
	Component, ChannelID, JobID string
	Type                        alert.Type
	// All stands in for the matchers, so that nobody silences everything by leaving them out.
	All bool
	For time.Duration
}

// Validate needs no deployment.
func (r SilenceRequest) Validate() error {
	matchers := r.Component + r.ChannelID + r.JobID + string(r.Type)
	switch {
	case r.For <= 0:
		return errors.New("a silence needs an expiry, such as --for 2h")
	case r.For > MaxSilence:
		return fmt.Errorf("a silence lasts %.0f days at most", MaxSilence.Hours()/24)
	case matchers == "" && !r.All:
		return errors.New("name a --component, --type, --channel or --job to silence, or say --all")
	case matchers != "" && r.All:
		return errors.New("--all silences everything, so it takes no --component, --type, --channel or --job")
	case r.JobID != "" && !alert.ValidID(r.JobID):
		return fmt.Errorf("%.60q is not a job's id", r.JobID)
	case len(r.ChannelID) > maxMatcher:
		return fmt.Errorf("a channel's id is %d bytes at most", maxMatcher)
	}
	return nil
}

// Silence holds back the notices of matching alerts, and counts the open ones that it covers. Recovery goes on.
func (c *Console) Silence(ctx context.Context, r SilenceRequest, signed Signature) (silence alert.Silence, covered int, err error) {
	if err := r.Validate(); err != nil {
		return silence, 0, err
	}
	open, err := c.store.Open(ctx)
	if err == nil && r.Component != "" {
		r.Component, err = c.component(ctx, r.Component, open)
	}
	if err != nil {
		return silence, 0, err
	}
	silence = alert.Silence{
		ID: silencePrefix + rand.Text()[:8], Component: r.Component, Type: r.Type, ChannelID: r.ChannelID, JobID: r.JobID,
		Until: c.now().Add(r.For), By: signed.By, Reason: signed.Comment,
	}
	_, err = c.store.UpdateControls(ctx, func(controls *alert.Controls) error {
		if len(controls.Silences) >= maxSilences {
			return fmt.Errorf("there are %d already; lift some", maxSilences)
		}
		controls.Silences = append(controls.Silences, silence)
		return nil
	})
	if err != nil {
		return alert.Silence{}, 0, fmt.Errorf("add the silence: %w", err)
	}
	c.record(ctx, signed, fmt.Sprintf("Added silence %s of %s", silence.ID, Scope(silence)))
	for i := range open {
		if c.covers(silence, &open[i]) {
			covered++
		}
	}
	return silence, covered, nil
}

// component refuses a name that no alert could bear, since a misspelt silence would let its author be woken.
func (c *Console) component(ctx context.Context, name string, open []alert.Alert) (string, error) {
	state, err := pollstate.Read(ctx, c.store)
	if err != nil {
		return "", err
	}
	known := slices.Collect(maps.Keys(c.config.Components))
	for _, check := range state.Checks {
		known = append(known, poll.CheckComponent(check.Name))
	}
	for i := range open {
		known = append(known, open[i].Component)
	}
	if slices.Contains(known, name) {
		return name, nil
	}
	slices.Sort(known)
	if name, err = config.Choose(name, slices.Compact(known)); err != nil {
		return "", fmt.Errorf("component: %w", err)
	}
	return name, nil
}

func (c *Console) covers(silence alert.Silence, a *alert.Alert) bool {
	_, covered := alert.Controls{Silences: []alert.Silence{silence}}.Silencing(a, c.now())
	return covered
}

// Lift ends a silence early, after which what is still failing speaks. The id may be in any case, and lack its prefix.
func (c *Console) Lift(ctx context.Context, id string, signed Signature) (lifted alert.Silence, err error) {
	id = strings.TrimSpace(id)
	_, err = c.store.UpdateControls(ctx, func(controls *alert.Controls) error {
		i := slices.IndexFunc(controls.Silences, func(s alert.Silence) bool {
			return strings.EqualFold(s.ID, id) || strings.EqualFold(s.ID, silencePrefix+id)
		})
		if i < 0 {
			return errors.New("no such silence is in force; see `sentinel silence list`")
		}
		lifted = controls.Silences[i]
		controls.Silences = slices.Delete(controls.Silences, i, i+1)
		return nil
	})
	if err != nil {
		return alert.Silence{}, fmt.Errorf("lift %.60s: %w", id, err)
	}
	c.record(ctx, signed, fmt.Sprintf("Lifted silence %s of %s", lifted.ID, Scope(lifted)))
	c.nudgeOpen(ctx, func(a *alert.Alert) bool { return a.Phase != alert.Watching && c.covers(lifted, a) })
	return lifted, nil
}

// Scope says in words what a silence matches.
func Scope(s alert.Silence) string {
	var matchers []string
	for _, m := range [][2]string{{"component", s.Component}, {"type", string(s.Type)}, {"channel", s.ChannelID}, {"job", s.JobID}} {
		if m[1] != "" {
			matchers = append(matchers, m[0]+" "+m[1])
		}
	}
	if len(matchers) == 0 {
		return "every alert"
	}
	return strings.Join(matchers, ", ")
}
