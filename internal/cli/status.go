package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/operate"
	"github.com/rrq-factory/sentinel/pkg/store"
)

func statusCommand(app *App) *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "status",
		Short: "Show how SENTINEL itself stands",
		Long: `Show how SENTINEL itself stands: its mode, pause and silences, its last poll and blind checks,
the open alerts, the queues, the budgets and the day's counts. It changes nothing.
A part that cannot be read is marked UNREADABLE, the rest is shown, and the exit code is 1.`,
		Example: `  sentinel status
  sentinel status --json | jq .poll.value.late`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return app.operating(command, func(ctx context.Context, console *operate.Console) error {
				status, err := console.Status(ctx)
				if err != nil {
					err = fmt.Errorf("the status is incomplete: %w", err)
				}
				if asJSON {
					return errors.Join(err, writeJSONLines(app.Stdout, status))
				}
				return errors.Join(err, statusSheet(status).writeTo(app.Stdout))
			})
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print it as JSON")
	return command
}

// addPart adds a part's facts, or else says under a label why there are none.
func addPart[T any](sheet *factSheet, label string, part operate.Part[T], add func(T)) {
	if part.Value == nil {
		sheet.add(label, "UNREADABLE: "+part.Unreadable)
		return
	}
	add(*part.Value)
}

func statusSheet(s operate.Status) *factSheet {
	sheet := &factSheet{}
	sheet.section(s.Name + " at " + utcTime(s.At))
	addPart(sheet, "Mode and last poll", s.Poll, func(poll operate.PollStatus) { addPollFacts(sheet, s, poll) })
	addPart(sheet, "Pause and silences", s.Controls, func(controls alert.Controls) {
		pause := "not paused"
		if controls.Paused() {
			pause = "PAUSED " + describePause(controls.Pause, s.At)
		}
		sheet.add("Recoveries", pause)
		for _, silence := range controls.Silences {
			sheet.add("Silence", joinFacts(": ", fmt.Sprintf("%s for %s until %s by %s",
				silence.ID, operate.Scope(silence), timeFromNow(silence.Until, s.At), silence.By), silence.Reason))
		}
	})
	addPart(sheet, "Open alerts", s.Open, func(open operate.OpenAlerts) {
		sheet.add("Open alerts", fmt.Sprintf("%d HIGH, %d MEDIUM", open.BySeverity[alert.High], open.BySeverity[alert.Medium]))
		sheet.add("OVERDUE", firstFewIDs(open.Overdue))
		sheet.add("To review", firstFewIDs(open.InReview))
	})

	sheet.section("Queues")
	for _, q := range s.Queues {
		sheet.add(q.Name, describeQueue(q))
	}

	sheet.section("Budgets")
	addPart(sheet, "In use", s.Budgets, func(b operate.Budgets) {
		sheet.add("Investigations", fmt.Sprintf("%.0f of %.0f this minute", b.Investigations.Used, b.Investigations.Limit))
		sheet.add("Relaunches", fmt.Sprintf("%.0f of %.0f today", b.Relaunches.Used, b.Relaunches.Limit))
		sheet.add("Model", fmt.Sprintf("$%.4f of $%.2f today", b.Model.Used, b.Model.Limit))
	})

	sheet.section("Today (UTC)")
	addPart(sheet, "Counts", s.Today, func(today operate.Period) {
		sheet.add("Evidence", listCounts(today, store.Accepted, store.Duplicate, store.Superseded, store.Dropped, store.Rejected, store.Conflict))
		sheet.add("Messages", listCounts(today, store.Retried, store.Expired, store.Exhausted))
		sheet.add("Alerts", listCounts(today, store.Investigated, store.Recovered))
	})

	sheet.section("Cost for each successful investigation")
	addPart(sheet, "Today", s.Today, func(p operate.Period) { sheet.add("Today", describeCost(p)) })
	addPart(sheet, "30 days", s.Month, func(p operate.Period) { sheet.add("30 days", describeCost(p)) })

	sheet.section("Recent commands")
	addPart(sheet, "Commands", s.Commands, func(entries []alert.Entry) {
		for _, entry := range entries {
			sheet.add(utcTime(entry.At), signedText(entry))
		}
	})
	return sheet
}

func addPollFacts(sheet *factSheet, s operate.Status, poll operate.PollStatus) {
	switch poll.Mode {
	case s.File.Mode:
		sheet.add("Mode", string(poll.Mode))
	case "":
		sheet.add("Mode", fmt.Sprintf("unknown until the first poll; the local file says %s", s.File.Mode))
	default:
		sheet.add("Mode", fmt.Sprintf("%s is deployed, but the local file says %s", poll.Mode, s.File.Mode))
	}
	for _, kind := range slices.Sorted(maps.Keys(poll.Overrides)) {
		sheet.add("", fmt.Sprintf("%s for %s", poll.Overrides[kind], kind))
	}
	if poll.Mode != "" && !maps.Equal(poll.Overrides, s.File.Overrides) {
		sheet.add("", "the local file has other modes for single types than are deployed")
	}

	switch last := timeFromNow(poll.CompletedAt, s.At); {
	case last == "":
		sheet.add("Last poll", "NONE has completed")
	case poll.Late:
		sheet.add("Last poll", "LATE: "+last)
	default:
		sheet.add("Last poll", last)
	}
	if poll.Idle {
		sheet.add("Checks", "skipped, since no channel is on autopilot")
	} else if poll.Checks > 0 {
		sheet.add("Checks", fmt.Sprintf("%d of %d could see", poll.Checks-len(poll.Failing), poll.Checks))
	}
	for _, check := range poll.Failing {
		state := "failing"
		if check.Blind {
			state = "BLIND"
		}
		sheet.add("", fmt.Sprintf("%s is %s since %s: %s", check.Name, state, timeFromNow(check.FailingSince, s.At), check.Reason))
	}
}

func firstFewIDs(ids []string) string {
	const few = 3
	if len(ids) > few {
		return fmt.Sprintf("%s and %d more", strings.Join(ids[:few], ", "), len(ids)-few)
	}
	return strings.Join(ids, ", ")
}

func describeQueue(q operate.QueueStatus) string {
	var depth, oldest, next string
	switch d := q.Depth.Value; {
	case d == nil:
		depth = "UNREADABLE: " + q.Depth.Unreadable
	case d.Total() == 0:
		return "empty"
	default:
		depth = fmt.Sprintf("%d waiting, %d in flight", d.Waiting, d.InFlight)
		if q.Parked {
			next = "see `sentinel redrive`"
		}
	}
	switch age := q.Oldest.Value; {
	case age == nil:
		oldest = "age UNREADABLE: " + q.Oldest.Unreadable
	case age.Seconds == nil:
		oldest = "no age in CloudWatch yet"
	default:
		oldest = fmt.Sprintf("oldest %s at %s", roughSpan(time.Duration(*age.Seconds)*time.Second), age.MeasuredAt.Format("15:04Z"))
	}
	return joinFacts("; ", depth, oldest, next)
}

func listCounts(p operate.Period, counters ...store.Counter) string {
	counts := make([]string, len(counters))
	for i, counter := range counters {
		counts[i] = fmt.Sprintf("%d %s", p.Counts[counter], counter)
	}
	return strings.Join(counts, ", ")
}

func describeCost(p operate.Period) string {
	basis := fmt.Sprintf("$%.4f on the model, %d recovered", alert.MicroUSD(p.Counts[store.ModelSpend]).Dollars(), p.Counts[store.Recovered])
	if p.CostPerRecovery == nil {
		return "none yet (" + basis + ")"
	}
	return fmt.Sprintf("$%.4f (%s)", *p.CostPerRecovery, basis)
}
