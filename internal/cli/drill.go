package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/rrq-factory/sentinel/pkg/drill"
)

func drillCommand(app *App) *cobra.Command {
	var (
		settings drill.Drill
		asJSON   bool
	)
	command := &cobra.Command{
		Use:   "drill",
		Short: "Send a harmless failure through the deployment and time each stage",
		Long: `Send a labelled failure through the deployed queues, handler and planner, in any mode, and
time each stage. Its recovery touches nothing, and nobody is told unless --text is given.
The forwarder is given one healthy line, and the poller's last poll is looked at.

The exit code is 1 if a stage fails or stalls.`,
		Example: "  sentinel drill\n  sentinel drill --text",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return runDrill(command.Context(), app, settings, asJSON)
		},
	}
	command.Flags().BoolVar(&settings.Text, "text", false, "also page everyone subscribed to the operator's topic")
	command.Flags().DurationVar(&settings.Timeout, "timeout", 2*time.Minute, "how long to wait for the failure to get through")
	command.Flags().BoolVar(&asJSON, "json", false, "print the report as one line of JSON")
	return command
}

func runDrill(ctx context.Context, app *App, d drill.Drill, asJSON bool) error {
	if d.Timeout <= 0 {
		return usageErrorf("--timeout must be above zero")
	}
	deployed, err := app.deployment(ctx)
	if err != nil {
		return err
	}
	d.Config, d.SDK, d.Store, d.Clock = deployed.config, deployed.sdk, deployed.store, app.Clock
	if !asJSON {
		d.OnStage = app.printStage
	}
	report, err := d.Run(ctx)
	if asJSON && len(report.Stages) > 0 {
		err = errors.Join(err, writeJSONLines(app.Stdout, report))
	}
	if err == nil && !report.Passed() {
		return &ExitError{Code: exitFailure}
	}
	return err
}

func (app *App) printStage(stage drill.Stage) {
	const row = "%-8s  %-16s  %9s  %s\n" // fixed widths, since each row is printed as it comes
	took := ""
	if stage.Millis != nil {
		took = fmt.Sprint(*stage.Millis, " ms")
	}
	fmt.Fprintf(app.Stdout, row, stage.Outcome, stage.Name, took, printable(stage.Detail))
	if stage.Look != "" {
		fmt.Fprintf(app.Stdout, row, "", "", "", "look at "+printable(stage.Look))
	}
}
