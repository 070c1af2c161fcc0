package respond

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/redact"
	"github.com/rrq-factory/sentinel/pkg/remedy"
	"github.com/rrq-factory/sentinel/pkg/survey"
)

// look gathers the facts for one decision. Only SENTINEL's own table being unreadable is an error:
// whatever else cannot be seen is a fact too, and the alert's deadline still runs.
func (r Responder) look(ctx context.Context, a *alert.Alert) (alert.Looked, error) {
	found := alert.Looked{Basis: a.Basis(), Mode: r.Config.ModeFor(a.Type)}
	var (
		situation survey.Situation
		controls  alert.Controls
		others    relatives
		reads     errgroup.Group
	)
	reads.Go(func() error {
		if situation = r.Toolbox.Survey(ctx, a); a.Phase == alert.Acting {
			found.Progress = r.Toolbox.Check(ctx, situation)
		}
		return nil
	})
	reads.Go(func() error { found.Gate = r.gate(ctx, a); return nil })
	reads.Go(func() (err error) { controls, err = r.Store.Controls(ctx); return err })
	reads.Go(func() (err error) { others, err = r.relatives(ctx, a); return err })
	if err := reads.Wait(); err != nil {
		return found, err
	}

	found.Healed, found.Busy = situation.Healed(), redact.String(situation.Busy())
	found.Options, found.WhyNone = remedy.Options(r.Config, situation)
	others.weigh(&found, a, situation.Now, r.Config.Limits.SharedCauseWindow.Duration)
	if controls.Paused() {
		found.Held = "recoveries are paused by " + nameOf(controls.Pause.By)
	}
	if len(found.Options) == 0 && !a.Deferred && !a.Acted() {
		found.Held = "" // with nothing to hold back, a hold would only delay the telling
	}
	if silence, silenced := controls.Silencing(a, situation.Now); silenced {
		found.Silenced = fmt.Sprintf("silence %s by %s lasts until %s", silence.ID, nameOf(silence.By), silence.Until.UTC().Format(time.RFC3339))
	}
	if a.Context.Source == alert.FromDrill {
		// A drill touches nothing, and has to be able to prove a deployment that is still in shadow mode.
		found.Mode, found.Gate = alert.Auto, alert.Autopilot
	}
	return found, nil
}

// nameOf keeps only the name in an operator's ARN. A tenant may read the story, and is not to learn the account or an e-mail address.
func nameOf(arn string) string {
	name, _, _ := strings.Cut(arn[strings.LastIndexAny(arn, ":/")+1:], "@")
	return cmp.Or(name, "an operator")
}

func (r Responder) gate(ctx context.Context, a *alert.Alert) alert.Gate {
	var (
		autopilot bool
		err       error
	)
	if a.ChannelID == r.Config.Operator.Channel {
		autopilot, err = r.Toolbox.Host.AnyAutopilot(ctx)
	} else {
		channel, found, readErr := r.Toolbox.Host.Channel(ctx, a.ChannelID, a.UserID)
		if autopilot, err = channel.Autopilot, readErr; err == nil && !found {
			err = errors.New("the channel is gone, or is now another user's")
		}
	}
	switch {
	case err != nil:
		r.Journal.About(a).WarnContext(ctx, "The channel's mode could not be read", "error", err)
		return alert.GateUnreadable
	case autopilot:
		return alert.Autopilot
	}
	return alert.Manual
}
