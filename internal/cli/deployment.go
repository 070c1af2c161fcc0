package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/deploy"
	"github.com/rrq-factory/sentinel/pkg/host"
	"github.com/rrq-factory/sentinel/pkg/store"
)

// deployment is a running SENTINEL, as a command reaches it.
type deployment struct {
	config *config.Config
	sdk    aws.Config
	store  *store.Store
	host   *host.Host
}

// deployment finds the tables from the configuration alone. It makes no call.
func (app *App) deployment(ctx context.Context) (deployment, error) {
	cfg, err := app.Config()
	if err != nil {
		return deployment{}, err
	}
	sdk, err := app.AWS(ctx)
	if err != nil {
		return deployment{}, fmt.Errorf("configure the AWS SDK: %w", err)
	}
	if sdk.Region == "" {
		return deployment{}, fmt.Errorf("no AWS region is set; set AWS_REGION or AWS_PROFILE to where %s is deployed", cfg.Names().Stack)
	}
	db := dynamodb.NewFromConfig(sdk)
	table := cmp.Or(app.Env[deploy.AlertsTable], cfg.Tables.Alerts)
	return deployment{config: cfg, sdk: sdk, store: store.New(db, table, app.Clock), host: host.New(db, cfg, app.Clock)}, nil
}
