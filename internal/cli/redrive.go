package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rrq-factory/sentinel/pkg/operate"
)

func redriveCommand(app *App) *cobra.Command {
	var request operate.RedriveRequest
	var order orderFlags
	command := &cobra.Command{
		Use:   "redrive",
		Short: "Preview, send again or discard what could not be processed",
		Long: `Preview the dead letters and the log batches that the forwarder failed on. With --yes, send each
back unchanged: it is validated and deduplicated like any other message, so a repeat makes no
second alert. A message is deleted only once it has been taken, or with --discard --yes.`,
		Example: `  sentinel redrive                                       see what is there, and why
  sentinel redrive --yes                                 send it all again
  sentinel redrive --category logs --yes                 only the forwarder's batches
  sentinel redrive --category malformed --discard --yes  delete what can never be read`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := request.Validate(); err != nil {
				return usageErrorf("%w", err)
			}
			return app.ordering(command, order, func(ctx context.Context, console *operate.Console, signed operate.Signature) error {
				result, err := console.Redrive(ctx, request, signed)
				if err != nil && len(result.Letters) == 0 {
					return err
				}
				if order.asJSON {
					err = errors.Join(err, writeJSONLines(app.Stdout, result.Letters...))
				} else {
					err = errors.Join(err, letterSheet(app, result.Letters).writeTo(app.Stdout))
				}
				return errors.Join(err, sumUpRedrive(app, request, result))
			})
		},
	}
	order.addTo(command)
	addEnumListFlag(command, &request.Categories, "category",
		"only these `categories`: malformed, foreign, conflict, refused, exhausted, expired, moved or logs", operate.Categories)
	flags := command.Flags()
	flags.StringSliceVar(&request.IDs, "id", nil, "only the messages with these `ids`")
	flags.BoolVar(&request.Discard, "discard", false, "delete the messages instead; needs --id or --category")
	flags.BoolVar(&request.Confirmed, "yes", false, "act, instead of previewing")
	return command
}

func letterSheet(app *App, letters []operate.Letter) *factSheet {
	sheet := &factSheet{}
	for _, letter := range letters {
		sheet.section(fmt.Sprintf("%s  %s  %s", letter.ID, letter.Category, letter.Fate))
		sheet.add("Holds", letter.Holds)
		sheet.add("Sent", joinFacts(" to ", cmp.Or(timeFromNow(letter.SentAt, app.Clock.Now()), "at an unknown time"), letter.To))
		if n := len(letter.Tries); n > 0 {
			sheet.add("Last error", letter.Tries[n-1].Error)
			if n > 1 {
				sheet.add("Tries", fmt.Sprintf("%d, from %s to %s", n, utcTime(letter.Tries[0].At), utcTime(letter.Tries[n-1].At)))
			}
		}
		sheet.add("Problem", letter.Problem)
	}
	return sheet
}

// sumUpRedrive fails a run that was told to act and left something undone.
func sumUpRedrive(app *App, request operate.RedriveRequest, result operate.Redriven) error {
	total, left, troubled := len(result.Letters), result.Count(operate.Left), 0
	for _, letter := range result.Letters {
		if letter.Problem != "" {
			troubled++
		}
	}
	switch {
	case total == 0:
		fmt.Fprintln(app.Stderr, "No parked message was found.")
	case request.Confirmed && request.Discard:
		fmt.Fprintf(app.Stderr, "\nDiscarded %d of %d.\n", total-left, total)
	case request.Confirmed:
		fmt.Fprintf(app.Stderr, "\nSent %d of %d again.\n", total-left, total)
	case request.Discard:
		fmt.Fprintf(app.Stderr, "\nThis was a preview. Add --yes to delete %d for good.\n", total)
	default:
		fmt.Fprintf(app.Stderr, "\nThis was a preview. Add --yes to send %d of %d again.\n", total-troubled, total)
	}
	if result.Unseen > 0 {
		fmt.Fprintf(app.Stderr, "About %d more were not looked at: they are past one run's limit, or held by another run. Run it again.\n", result.Unseen)
	}
	if request.Confirmed && left > 0 {
		return fmt.Errorf("%d left parked: mend each one's problem and run this again, or delete it with --id ID --discard --yes", left)
	}
	return nil
}
