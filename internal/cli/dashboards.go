package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	shipped "github.com/rrq-factory/sentinel/infra/signoz"
	"github.com/rrq-factory/sentinel/pkg/signoz"
)

const (
	signozURLVariable = "SIGNOZ_URL"
	// signozKeyVariable has no flag, which would leave the key in the shell's history.
	signozKeyVariable = "SIGNOZ_DASHBOARD_KEY"
)

func dashboardsCommand(app *App) *cobra.Command {
	var address string
	importCommand := &cobra.Command{
		Use:   "import",
		Short: "Put the four dashboards into SigNoz",
		Long: `Put the four dashboards into SigNoz v0.135.0 or later, named after the deployment.

It is safe to repeat: a dashboard of the same name is replaced, along with any edits
made to it, unless it is locked in SigNoz. $` + signozKeyVariable + ` must hold a SigNoz
API key with the editor role, which is not the ingestion key.`,
		Example: "  " + signozKeyVariable + "=... sentinel dashboards import --url https://signoz.example.com",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return importDashboards(command.Context(), app, cmp.Or(address, app.Env[signozURLVariable]))
		},
	}
	importCommand.Flags().StringVar(&address, "url", "", "`address` of SigNoz's web interface (default: $"+signozURLVariable+")")

	command := &cobra.Command{Use: "dashboards", Short: "Manage the SigNoz dashboards", Example: importCommand.Example}
	command.AddCommand(importCommand)
	return command
}

func importDashboards(ctx context.Context, app *App, address string) error {
	key := app.Env[signozKeyVariable]
	if address == "" || key == "" {
		return usageErrorf("give SigNoz's address with --url and an API key in $%s", signozKeyVariable)
	}
	client, err := signoz.New(address, key)
	if err != nil {
		return usageErrorf("%w", err)
	}
	cfg, err := app.Config()
	if err != nil {
		return err
	}
	dashboards, err := shipped.Dashboards(cfg.Name)
	if err != nil {
		return err
	}
	for _, dashboard := range dashboards {
		change, err := client.Import(ctx, dashboard.Name, dashboard.JSON)
		if err != nil {
			return err
		}
		if change == signoz.Locked {
			change += " in SigNoz, so left as it is"
		}
		fmt.Fprintf(app.Stdout, "%s: %s\n", dashboard.Name, change)
	}
	return nil
}
