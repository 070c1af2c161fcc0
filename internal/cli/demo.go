package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rrq-factory/sentinel/internal/demo"
	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/deploy"
)

func demoCommand(app *App) *cobra.Command {
	var asJSON bool
	var htmlFile, collector string
	command := &cobra.Command{
		Use:   "demo",
		Short: "Play a night of failures through the real functions",
		Long: `Play a night of failures through the real functions and the real AWS SDK, on an
embedded AWS and a fake clock, and show each alert's timeline. It always uses the
built-in profile and the rule-based planner, and needs no account.`,
		Example: `  sentinel demo
  sentinel demo --json | jq -r '[.scenario, .type, .retryAction, .status] | @tsv'
  sentinel demo --html brief.html`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			secrets := deploy.Env{}
			if collector != "" {
				secrets = deploy.Env{deploy.CollectorEndpoint: collector, deploy.CollectorKey: app.Env[deploy.CollectorKey]}
			}
			night, err := demo.Play(command.Context(), app.Clock.Now(), secrets)
			if err != nil {
				return err
			}
			if htmlFile != "" {
				if err := saveBriefPage(htmlFile, night.Brief); err != nil {
					return err
				}
			}
			if asJSON {
				return writeJSONLines(app.Stdout, demoLines(night)...)
			}
			return writeNight(app.Stdout, night)
		},
	}
	flags := command.Flags()
	flags.BoolVar(&asJSON, "json", false, "print one line for each alert")
	flags.StringVar(&htmlFile, "html", "", "also write the morning's brief to this `file`")
	flags.StringVar(&collector, "collector", "", "export the night's logs, metrics and traces to this OTLP/HTTP `url`")
	return command
}

type demoLine struct {
	Scenario    string       `json:"scenario"`
	RetryAction alert.Action `json:"retryAction"`
	alert.Alert
}

func demoLines(night demo.Night) []demoLine {
	var lines []demoLine
	for _, result := range night.Results {
		for _, a := range result.Alerts {
			lines = append(lines, demoLine{Scenario: result.Name, RetryAction: cmp.Or(a.Plan.Action, alert.NoAction), Alert: a})
		}
	}
	return lines
}

func writeNight(w io.Writer, night demo.Night) error {
	var text bytes.Buffer
	text.WriteString("A night of failures, through the real functions on an embedded AWS. Times are UTC, on a fake clock.\n" +
		"No model is called here: every plan comes from the rule-based planner.\n")
	var summary [][]string
	for _, result := range night.Results {
		fmt.Fprintf(&text, "\n== %s: %s\n", result.Name, result.Story)
		if len(result.Alerts) == 0 {
			text.WriteString("   No alert, no action, no text.\n")
			summary = append(summary, []string{result.Name, "-", "-", "-", "no alert", "nobody"})
		}
		for _, a := range result.Alerts {
			fmt.Fprintf(&text, "   %s %s in %s: %s\n", a.Severity, a.Type, a.Component, printable(alert.Clip(a.Message, 110)))
			for _, entry := range a.Timeline {
				fmt.Fprintf(&text, "   %s  %s\n", entry.At.Format("15:04:05"), printable(entry.Text))
			}
			summary = append(summary, []string{
				result.Name, string(a.Severity), string(a.Type), string(cmp.Or(a.Plan.Action, alert.NoAction)), string(a.Status), toldBy(result),
			})
		}
		for _, sms := range result.Texts {
			writeQuoted(&text, "SMS to "+sms.PhoneNumber, sms.Message)
		}
		for _, page := range result.Pages {
			writeQuoted(&text, "To the operator's topic", page.Message)
		}
		for _, notice := range result.Inbox {
			writeQuoted(&text, fmt.Sprintf("In-app notice (%s): %s", notice.Tier, notice.Title), notice.Body)
		}
	}
	text.WriteString("\n")
	if err := writeTable(&text, []string{"SCENARIO", "SEVERITY", "TYPE", "ACTION", "STATUS", "TOLD"}, summary); err != nil {
		return err
	}
	_, err := text.WriteTo(w)
	return err
}

func toldBy(result demo.Result) string {
	switch {
	case len(result.Texts) > 0:
		return "owner, by SMS"
	case len(result.Pages) > 0:
		return "operator"
	case len(result.Inbox) > 0:
		return "in-app"
	}
	return "nobody"
}

func writeQuoted(w io.Writer, title, body string) {
	fmt.Fprintf(w, "\n   %s\n", printable(title))
	for line := range strings.SplitSeq(body, "\n") {
		fmt.Fprintln(w, strings.TrimRight("   | "+printable(line), " "))
	}
}
