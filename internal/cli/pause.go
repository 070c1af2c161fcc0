package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/operate"
)

// pauseResult is what pause and resume print for scripts.
type pauseResult struct {
	Paused  bool        `json:"paused"`
	Changed bool        `json:"changed"`
	Pause   alert.Pause `json:"pause,omitzero"`
}

func pauseCommand(app *App) *cobra.Command {
	var order orderFlags
	command := &cobra.Command{
		Use:   "pause",
		Short: "Hold back new recoveries",
		Long: `Hold back new recoveries until resume. Those under way finish. Failures are still recorded,
and still escalate by their deadline; to keep them quiet, see silence. An alarm fires after an hour.`,
		Example: `  sentinel pause -m "deploying the workers"`,
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return app.ordering(command, order, func(ctx context.Context, console *operate.Console, signed operate.Signature) error {
				pause, began, err := console.Pause(ctx, signed)
				if err != nil {
					return err
				}
				sentence := "Paused: no recovery starts until `sentinel resume`. Failures still escalate by their deadline."
				if !began {
					sentence = "Already paused " + describePause(pause, app.Clock.Now())
				}
				return tell(app, order.asJSON, pauseResult{Paused: true, Changed: began, Pause: pause}, sentence)
			})
		},
	}
	order.addTo(command)
	return command
}

func resumeCommand(app *App) *cobra.Command {
	var order orderFlags
	command := &cobra.Command{
		Use:     "resume",
		Short:   "End a pause",
		Long:    "End a pause. Each recovery that it held back runs once, unless its failure has healed meanwhile.",
		Example: `  sentinel resume -m "deployed"`,
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return app.ordering(command, order, func(ctx context.Context, console *operate.Console, signed operate.Signature) error {
				ended, err := console.Resume(ctx, signed)
				if err != nil {
					return err
				}
				result, sentence := pauseResult{Changed: !ended.Since.IsZero(), Pause: ended}, "Recoveries were not paused."
				if result.Changed {
					sentence = fmt.Sprintf("Resumed after %s. Held recoveries go ahead now.", roughSpan(app.Clock.Since(ended.Since)))
				}
				return tell(app, order.asJSON, result, sentence)
			})
		},
	}
	order.addTo(command)
	return command
}

func describePause(pause alert.Pause, now time.Time) string {
	return joinFacts(": ", fmt.Sprintf("since %s by %s", timeFromNow(pause.Since, now), pause.By), pause.Reason)
}
