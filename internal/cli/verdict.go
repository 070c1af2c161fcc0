package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/operate"
)

func ackCommand(app *App) *cobra.Command {
	return verdictCommand(app, (*alert.Alert).Ack, &cobra.Command{
		Use:     "ack ID...",
		Short:   "Keep an alert quiet until it is resolved, for a day at most",
		Long:    "Keep an alert quiet until it is resolved. Recovery goes on. If it still stands after a day, it speaks again.",
		Example: `  sentinel ack alt_01KEQ6Z3V8R5T2W9X4Y7B0C1DF -m "looking at it"`,
	}, func(a alert.Alert) string {
		return "is acknowledged: quiet until it is resolved, or until " + utcTime(a.AckedUntil)
	})
}

func resolveCommand(app *App) *cobra.Command {
	return verdictCommand(app, (*alert.Alert).ResolveByHand, &cobra.Command{
		Use:   "resolve ID...",
		Short: "Close an alert on your word",
		Long:  "Close an alert on your word, without evidence. If the failure is seen again, it is a new alert.",
		Example: `  sentinel resolve alt_01KEQ6Z3V8R5T2W9X4Y7B0C1DF -m "renewed the token"
  sentinel alerts --component uploader --json | jq -r .alertId | xargs sentinel resolve`,
	}, func(a alert.Alert) string {
		if a.Acted() && a.Attempt.Outcome == "" {
			return fmt.Sprintf("is resolved; that does not stop its %s, which has already started", a.Plan.Action)
		}
		return "is resolved"
	})
}

func approveCommand(app *App) *cobra.Command {
	return verdictCommand(app, (*alert.Alert).Approve, &cobra.Command{
		Use:   "approve ID...",
		Short: "Let a plan that is under review run",
		Long: `Let a plan that is under review run. The handler looks again first: it does nothing if the
failure has healed, waits out a pause, and asks again if the plan has had to change.`,
		Example: `  sentinel show alt_01KEQ6Z3V8R5T2W9X4Y7B0C1DF       read the plan
  sentinel approve alt_01KEQ6Z3V8R5T2W9X4Y7B0C1DF`,
	}, func(a alert.Alert) string { return fmt.Sprintf("is approved for %s", a.Plan.Action) })
}

func rejectCommand(app *App) *cobra.Command {
	return verdictCommand(app, (*alert.Alert).Reject, &cobra.Command{
		Use:     "reject ID...",
		Short:   "Refuse a plan that is under review, which escalates the alert",
		Long:    "Refuse a plan that is under review. The alert escalates as a failed recovery would; ack it first to spare its owner the text.",
		Example: `  sentinel reject alt_01KEQ6Z3V8R5T2W9X4Y7B0C1DF -m "the input is corrupt"`,
	}, func(alert.Alert) string { return "is escalated, and its plan will not run" })
}

// verdictCommand gives one verdict on each alert named. One that it does not apply to stops no other.
func verdictCommand(app *App, verdict operate.Verdict, command *cobra.Command, outcome func(alert.Alert) string) *cobra.Command {
	var order orderFlags
	order.addTo(command)
	command.Args, command.ValidArgsFunction = cobra.MinimumNArgs(1), cobra.NoFileCompletions
	command.RunE = func(command *cobra.Command, args []string) error {
		var ids []string
		for _, arg := range args {
			id, err := operate.ParseAlertID(arg)
			if err != nil {
				return usageErrorf("%w", err)
			}
			if !slices.Contains(ids, id) {
				ids = append(ids, id)
			}
		}
		return app.ordering(command, order, func(ctx context.Context, console *operate.Console, signed operate.Signature) error {
			var errs []error
			for _, id := range ids {
				a, err := console.Decide(ctx, id, verdict, signed)
				if err == nil {
					err = tell(app, order.asJSON, a, fmt.Sprintf("%s %s.", id, outcome(a)))
				}
				errs = append(errs, err)
			}
			return errors.Join(errs...)
		})
	}
	return command
}
