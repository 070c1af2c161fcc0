package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mitchellh/go-wordwrap"
	"github.com/spf13/cobra"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/brief"
	"github.com/rrq-factory/sentinel/pkg/brief/page"
)

func briefCommand(app *App) *cobra.Command {
	var channel, date, htmlFile string
	var asJSON bool
	command := &cobra.Command{
		Use:   "brief",
		Short: "Sum up a channel's last 24 hours",
		Long: `Sum up a channel's last 24 hours: what failed, what was recovered, who was told,
how each component stands and what keeps coming back. It changes nothing.`,
		Example: `  sentinel brief                                   the operator's brief
  sentinel brief --channel UC123 --html brief.html a tenant's, also as a page
  sentinel brief --date 2027-01-31 --json          the one stored that morning`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			deployed, err := app.deployment(command.Context())
			if err != nil {
				return err
			}
			desk := brief.NewDesk(deployed.config, deployed.store, deployed.host, app.Clock)
			summary, err := desk.Brief(command.Context(), brief.Reader{ChannelID: cmp.Or(channel, deployed.config.Operator.Channel)}, date)
			if err != nil {
				return err
			}
			if htmlFile != "" {
				if err := saveBriefPage(htmlFile, summary); err != nil {
					return err
				}
				defer fmt.Fprintln(app.Stderr, "Wrote", printable(htmlFile))
			}
			if asJSON {
				return writeJSONLines(app.Stdout, summary)
			}
			return writeBrief(app.Stdout, summary)
		},
	}
	flags := command.Flags()
	flags.StringVar(&channel, "channel", "", "the channel's `id` (default: the operator's channel)")
	flags.StringVar(&date, "date", "", "show the brief stored on this `day`: today, or like 2027-01-31")
	flags.StringVar(&htmlFile, "html", "", "also write a self-contained page to this `file`")
	flags.BoolVar(&asJSON, "json", false, "print the summary that the host receives")
	return command
}

// saveBriefPage keeps the file private, since it quotes logs.
func saveBriefPage(path string, summary brief.Summary) error {
	var html bytes.Buffer
	if err := page.HTML(&html, summary); err != nil {
		return err
	}
	if err := os.WriteFile(path, html.Bytes(), 0o600); err != nil {
		return fmt.Errorf("save the page: %w", err)
	}
	return nil
}

const (
	briefWidth   = 100
	briefExcerpt = 160
)

func writeBrief(w io.Writer, s brief.Summary) error {
	zone, err := s.Zone()
	if err != nil {
		return err
	}
	var text bytes.Buffer
	fmt.Fprintf(&text, "%s\nChannel %s, 24 hours to %s\n\n%s\n", printable(s.Headline()), printable(s.ChannelID),
		s.GeneratedAt.In(zone).Format("15:04 MST on Mon 2 Jan 2006"), wordwrap.WrapString(printable(s.Paragraph), briefWidth))

	writeBriefAlerts(&text, "Still open", s.OpenAlerts, zone)
	writeBriefAlerts(&text, "Resolved", s.RecentResolutions, zone)
	if s.Omitted > 0 {
		fmt.Fprintf(&text, "\nAlerts left out of this stored copy for lack of room: %d\n", s.Omitted)
	}

	var health, risks, others [][]string
	for _, each := range s.Standings() {
		// A row's last cell is not padded.
		health = append(health, slices.DeleteFunc([]string{string(each.Health), each.Component, each.Reason}, func(cell string) bool { return cell == "" }))
	}
	for _, risk := range s.Risks {
		risks = append(risks, []string{risk.Component, string(risk.Type), fmt.Sprintf("%d alerts on %d days", risk.Alerts, len(risk.Days)), "latest " + risk.LatestID})
	}
	for _, load := range s.Others {
		others = append(others, []string{load.ChannelID, strconv.Itoa(load.Open) + " open", strconv.Itoa(load.Resolved) + " resolved"})
	}
	for _, table := range []struct {
		title string
		rows  [][]string
	}{{"Systemic risks", risks}, {"Other channels (see --channel)", others}, {"Health", health}} {
		if len(table.rows) == 0 {
			continue
		}
		fmt.Fprintf(&text, "\n%s\n", table.title)
		for _, row := range table.rows {
			row[0] = "  " + row[0]
		}
		if err := writeTable(&text, nil, table.rows); err != nil {
			return err
		}
	}
	_, err = text.WriteTo(w)
	return err
}

func writeBriefAlerts(text *bytes.Buffer, title string, items []brief.Item, zone *time.Location) {
	if len(items) > 0 {
		fmt.Fprintf(text, "\n%s\n", title)
	}
	for _, item := range items {
		label := string(item.Severity)
		if item.Drill {
			label = "DRILL"
		}
		where := []string{item.CreatedAt.In(zone).Format("2 Jan 15:04"), item.AlertID}
		if item.JobID != "" {
			where = append(where, "job "+item.JobID)
		}
		fmt.Fprintf(text, "  %-6s  %s\n", printable(label), printable(fmt.Sprintf("%s in %s: %s", item.Type, item.Component, item.Outcome())))
		for _, line := range []string{alert.Clip(item.Message, briefExcerpt), strings.Join(where, ", ")} {
			fmt.Fprintf(text, "  %-6s  %s\n", "", printable(line))
		}
	}
}
