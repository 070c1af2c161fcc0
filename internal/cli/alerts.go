package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/brief"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/operate"
)

const anyStatus alert.Status = "ALL"

func alertsCommand(app *App) *cobra.Command {
	var filter operate.Filter
	var asJSON bool
	command := &cobra.Command{
		Use:   "alerts",
		Short: "List alerts, by default those that are not resolved",
		Long:  "List alerts, newest first. Without --status, those that are open, retrying or escalated.",
		Example: `  sentinel alerts                                  what is wrong now
  sentinel alerts --status all --since 12h         last night
  sentinel alerts --status all --job job_0001      one job's history
  sentinel alerts --severity high --json | jq -r .alertId`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if filter.Limit < 0 {
				return usageErrorf("--limit is a number of alerts, or 0 for all")
			}
			if slices.Contains(filter.Statuses, anyStatus) {
				filter.Statuses = alert.Statuses
			}
			return app.operating(command, func(ctx context.Context, console *operate.Console) error {
				list, err := console.Alerts(ctx, filter)
				if err != nil {
					return err
				}
				defer explainListing(app.Stderr, filter, list)
				if asJSON || len(list.Alerts) == 0 {
					return writeJSONLines(app.Stdout, list.Alerts...)
				}
				return writeAlerts(app.Stdout, list.Alerts, app.Clock.Now())
			})
		},
	}
	addEnumListFlag(command, &filter.Statuses, "status", "only these `statuses`: open, retrying, escalated, resolved or all", append(slices.Clone(alert.Statuses), anyStatus))
	addEnumFlag(command, &filter.Severity, "severity", "only this `severity`: high or medium", alert.Severities)
	addEnumFlag(command, &filter.Type, "type", "only this `type`, such as lambda_timeout", alert.Types)
	flags := command.Flags()
	flags.StringVar(&filter.Component, "component", "", "only this component's, by `name`")
	flags.StringVar(&filter.ChannelID, "channel", "", "only this channel's, by `id`")
	flags.StringVar(&filter.JobID, "job", "", "only this job's, by `id`")
	flags.Func("since", "only those opened since a `time`: 12h, 2 days, 2027-01-31 (UTC) or RFC 3339", func(text string) (err error) {
		filter.Since, err = parseSince(text, app.Clock.Now())
		return err
	})
	flags.IntVar(&filter.Limit, "limit", 50, "list at most this `number`; 0 for all")
	flags.BoolVar(&asJSON, "json", false, "print each stored alert as a line of JSON")
	return command
}

// parseSince also reads a time as the commands print it.
func parseSince(text string, now time.Time) (time.Time, error) {
	text = strings.TrimSpace(text)
	since := time.Time{}
	if ago, err := config.ParseDuration(strings.TrimSuffix(text, " ago")); err == nil {
		since = now.Add(-ago)
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if at, err := time.Parse(layout, strings.ToUpper(strings.Replace(text, " ", "T", 1))); err == nil {
			since = at
		}
	}
	switch {
	case since.IsZero():
		return since, fmt.Errorf("write a length of time such as 12h, or a date such as %s", now.UTC().Format(time.DateOnly))
	case since.After(now):
		return since, fmt.Errorf("that is in the future; it is now %s", utcTime(now))
	case since.Unix() < 0:
		return time.Unix(0, 0), nil // an id holds no earlier time
	}
	return since, nil
}

// explainListing keeps a short or empty list from passing for the whole truth.
func explainListing(w io.Writer, filter operate.Filter, list operate.Listing) {
	switch {
	case list.More:
		fmt.Fprintf(w, "These are the newest %d; raise --limit for more.\n", filter.Limit)
	case len(list.Alerts) > 0:
	case len(filter.Statuses) == 0:
		fmt.Fprintln(w, "No unresolved alert matches; --status all includes the resolved.")
	default:
		fmt.Fprintln(w, "No alert matches.")
	}
	if !list.SearchedTo.IsZero() {
		fmt.Fprintf(w, "Resolved alerts were searched back to %s; give --since to go further.\n", utcTime(list.SearchedTo))
	}
}

func writeAlerts(w io.Writer, alerts []alert.Alert, now time.Time) error {
	rows := make([][]string, len(alerts))
	for i, a := range alerts {
		rows[i] = []string{
			a.AlertID, roughSpan(now.Sub(a.CreatedAt)), string(a.Severity), string(a.Type), a.Component, a.ChannelID, cmp.Or(a.JobID, "-"),
			string(a.Status), alertStanding(a, now),
		}
	}
	return writeTable(w, []string{"ID", "AGE", "SEVERITY", "TYPE", "COMPONENT", "CHANNEL", "JOB", "STATUS", "STANDING"}, rows)
}

func alertStanding(a alert.Alert, now time.Time) string {
	const longest = 70
	standing := brief.Item{Alert: a}.Outcome()
	if a.Waiting != "" && a.Phase != alert.InReview {
		standing = alert.Clip("waiting: "+a.Waiting, longest)
	} else if !a.Resolved && a.AckedUntil.After(now) {
		standing += ", acknowledged"
	}
	if a.Overdue(now) {
		standing = "OVERDUE, " + standing
	}
	return standing
}
