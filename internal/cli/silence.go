package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/operate"
)

func silenceCommand(app *App) *cobra.Command {
	command := &cobra.Command{
		Use:   "silence",
		Short: "Hold back the notices of matching alerts for a while",
		Long: `Hold back the texts, pages and in-app notices of matching alerts for a while. Recovery goes on.
When a silence ends, what is still failing speaks.`,
		Example: `  sentinel silence add --component uploader --for 2h -m "YouTube is down"
  sentinel silence list
  sentinel silence lift sil_K3QX7M2A`,
	}
	command.AddCommand(silenceAddCommand(app), silenceListCommand(app), silenceLiftCommand(app))
	return command
}

func silenceAddCommand(app *App) *cobra.Command {
	var request operate.SilenceRequest
	var order orderFlags
	command := &cobra.Command{
		Use:   "add --for DURATION (--component NAME | --type TYPE | --channel ID | --job ID | --all)",
		Short: "Add a silence",
		Long:  "Add a silence. It covers the alerts that match everything you name.",
		Example: `  sentinel silence add --component av-sync --type lambda_oom --for 90m
  sentinel silence add --all --for 30m -m "maintenance"`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := request.Validate(); err != nil {
				return usageErrorf("%w", err)
			}
			return app.ordering(command, order, func(ctx context.Context, console *operate.Console, signed operate.Signature) error {
				silence, covered, err := console.Silence(ctx, request, signed)
				if err != nil {
					return err
				}
				return tell(app, order.asJSON, silence, fmt.Sprintf("Added %s for %s until %s. Open alerts that it covers: %d.",
					silence.ID, operate.Scope(silence), timeFromNow(silence.Until, app.Clock.Now()), covered))
			})
		},
	}
	order.addTo(command)
	addEnumFlag(command, &request.Type, "type", "match this `type`, such as lambda_timeout", alert.Types)
	flags := command.Flags()
	flags.Func("for", "how long it lasts: a `duration` such as 2h, of 7 days at most", func(text string) (err error) {
		request.For, err = config.ParseDuration(text)
		return err
	})
	flags.StringVar(&request.Component, "component", "", "match this component, by `name`")
	flags.StringVar(&request.ChannelID, "channel", "", "match this channel, by `id`")
	flags.StringVar(&request.JobID, "job", "", "match this job, by `id`")
	flags.BoolVar(&request.All, "all", false, "match every alert")
	return command
}

func silenceListCommand(app *App) *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:     "list",
		Short:   "List the silences in force",
		Example: "  sentinel silence list --json | jq -r .id",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return app.operating(command, func(ctx context.Context, console *operate.Console) error {
				controls, err := console.Controls(ctx)
				switch {
				case err != nil:
					return err
				case asJSON:
					return writeJSONLines(app.Stdout, controls.Silences...)
				case len(controls.Silences) == 0:
					fmt.Fprintln(app.Stderr, "No silence is in force.")
					return nil
				}
				var rows [][]string
				for _, s := range controls.Silences {
					rows = append(rows, []string{s.ID, operate.Scope(s), timeFromNow(s.Until, app.Clock.Now()), s.By, cmp.Or(s.Reason, "-")})
				}
				return writeTable(app.Stdout, []string{"ID", "MATCHES", "UNTIL", "BY", "COMMENT"}, rows)
			})
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print each silence as a line of JSON")
	return command
}

func silenceLiftCommand(app *App) *cobra.Command {
	var order orderFlags
	command := &cobra.Command{
		Use:               "lift ID...",
		Short:             "End a silence early",
		Example:           "  sentinel silence lift sil_K3QX7M2A",
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, ids []string) error {
			return app.ordering(command, order, func(ctx context.Context, console *operate.Console, signed operate.Signature) error {
				var errs []error
				for _, id := range ids {
					lifted, err := console.Lift(ctx, id, signed)
					if err == nil {
						err = tell(app, order.asJSON, lifted, fmt.Sprintf("Lifted %s. What it held back and is still failing speaks now.", lifted.ID))
					}
					errs = append(errs, err)
				}
				return errors.Join(errs...)
			})
		},
	}
	order.addTo(command)
	return command
}
