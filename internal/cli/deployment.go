package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/spf13/cobra"

	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/deploy"
	"github.com/rrq-factory/sentinel/pkg/host"
	"github.com/rrq-factory/sentinel/pkg/operate"
	"github.com/rrq-factory/sentinel/pkg/store"
)

// deployment is a running SENTINEL, as a command reaches it.
type deployment struct {
	config *config.Config
	sdk    aws.Config
	store  *store.Store
	host   *host.Host
}

// regionalAWS is the SDK's settings, for a command that cannot work without a region.
func (app *App) regionalAWS(ctx context.Context) (aws.Config, error) {
	sdk, err := app.AWS(ctx)
	if err != nil {
		return sdk, fmt.Errorf("configure the AWS SDK: %w", err)
	}
	if sdk.Region == "" {
		return sdk, errors.New("no AWS region is set; set AWS_REGION or AWS_PROFILE to where the pipeline runs")
	}
	return sdk, nil
}

// deployment finds the tables from the configuration alone. It makes no call.
func (app *App) deployment(ctx context.Context) (deployment, error) {
	cfg, err := app.Config()
	if err != nil {
		return deployment{}, err
	}
	sdk, err := app.regionalAWS(ctx)
	if err != nil {
		return deployment{}, err
	}
	db := dynamodb.NewFromConfig(sdk)
	table := cmp.Or(app.Env[deploy.AlertsTable], cfg.Tables.Alerts)
	return deployment{config: cfg, sdk: sdk, store: store.New(db, table, app.Clock), host: host.New(db, cfg, app.Clock)}, nil
}

// operating runs one of the operator's commands against the deployment, and adds the next step to its error.
func (app *App) operating(command *cobra.Command, run func(context.Context, *operate.Console) error) error {
	if err := refuseEmptyFlags(command); err != nil {
		return err
	}
	deployed, err := app.deployment(command.Context())
	if err != nil {
		return err
	}
	console := operate.New(deploy.Runtime{Config: deployed.config, Env: app.Env, SDK: deployed.sdk, Clock: app.Clock}, app.complain)
	return console.Advise(run(command.Context(), console))
}

// ordering is operating for a command that changes something, and so has to know who gives it.
func (app *App) ordering(command *cobra.Command, order orderFlags, run func(context.Context, *operate.Console, operate.Signature) error) error {
	return app.operating(command, func(ctx context.Context, console *operate.Console) error {
		signed, err := console.Sign(ctx, order.comment)
		if err != nil {
			return err
		}
		return run(ctx, console, signed)
	})
}
