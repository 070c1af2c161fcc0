package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rrq-factory/sentinel/pkg/doctor"
)

func doctorCommand(app *App) *cobra.Command {
	var (
		timeout time.Duration
		asJSON  bool
	)
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Check the account before or after deploying, and give the fix for each finding",
		Long: `Check the account against the configuration, before or after ` + "`cdk deploy`" + `, and give the fix
for each finding. It changes nothing, and asks the model one short question.

The exit code is 1 if it finds a problem, or if a check could not see.`,
		Example: "  sentinel doctor\n  sentinel doctor --config staging.yaml --json",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return runDoctor(command.Context(), app, timeout, asJSON)
		},
	}
	command.Flags().DurationVar(&timeout, "timeout", 90*time.Second, "how long the checks may take")
	command.Flags().BoolVar(&asJSON, "json", false, "print the report as one line of JSON")
	return command
}

func runDoctor(ctx context.Context, app *App, timeout time.Duration, asJSON bool) error {
	if timeout <= 0 {
		return usageErrorf("--timeout must be above zero")
	}
	deployed, err := app.deployment(ctx)
	if err != nil {
		return err
	}
	report, err := doctor.Doctor{Config: deployed.config, SDK: deployed.sdk, Clock: app.Clock, Env: app.Env, Timeout: timeout}.Examine(ctx)
	if err != nil {
		return err
	}
	if asJSON {
		err = writeJSONLines(app.Stdout, report)
	} else {
		err = printExamination(app.Stdout, report, cmp.Or(app.ConfigPath(), "the built-in profile"))
	}
	if err == nil && !report.Passed() {
		return &ExitError{Code: exitFailure}
	}
	return err
}

func printExamination(w io.Writer, report doctor.Report, source string) error {
	state := ""
	if report.Deployed != nil {
		state = map[bool]string{true: ": deployed", false: ": not deployed yet"}[*report.Deployed]
	}
	fmt.Fprintf(w, "%s from %s, in account %s, %s%s\n\n", report.Stack, printable(source), report.Account, report.Region, state)
	var rows [][]string
	for _, result := range report.Results {
		if result.Skipped != "" {
			rows = append(rows, []string{"skipped", result.Check + ": " + result.Skipped})
		} else if len(result.Findings) == 0 {
			rows = append(rows, []string{"ok", result.Check})
		}
		for _, finding := range result.Findings {
			rows = append(rows, []string{strings.ToUpper(string(finding.Severity)), result.Check + ": " + finding.Message}, []string{"", "  fix: " + finding.Fix})
		}
	}
	if err := writeTable(w, nil, rows); err != nil {
		return err
	}
	_, err := fmt.Fprintf(w, "\nProblems: %d, unchecked: %d, warnings: %d, notes: %d\n",
		report.Count(doctor.Problem), report.Count(doctor.Unchecked), report.Count(doctor.Warning), report.Count(doctor.Note))
	return err
}
