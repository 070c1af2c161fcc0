package cli

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/internal/seed"
	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/brief"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/deploy"
	"github.com/rrq-factory/sentinel/pkg/store"
)

// appWithOneAlert reaches a deployment in which channel "ada" has an open alert with this message.
func appWithOneAlert(t *testing.T, message string) *App {
	app, cfg := offlineApp(), config.RRQ()
	sdk := localaws.New(t, app.Clock).Config()
	app.AWS = func(context.Context) (aws.Config, error) { return sdk, nil }
	db := dynamodb.NewFromConfig(sdk)
	_, err := db.CreateTable(t.Context(), store.TableDefinition(cfg.Tables.Alerts))
	require.NoError(t, err)
	seeded, err := seed.Create(t.Context(), sdk, cfg, app.Clock, seed.FirstShape)
	require.NoError(t, err)
	require.NoError(t, seeded.PutChannel(t.Context(), seed.Channel{ID: "ada", UserID: "user-ada"}))

	now, alerts := app.Clock.Now(), store.New(db, cfg.Tables.Alerts, app.Clock)
	o := alert.Observation{Source: alert.FromLog, Component: "av-sync", Type: alert.LambdaOOM, Severity: alert.High, JobID: "job_1", Message: message, OccurredAt: now}
	a := alert.New(store.NewAlertID(now), o, alert.Placement{ChannelID: "ada", UserID: "user-ada"}, nil, now, cfg.Policy())
	require.NoError(t, alerts.Commit(t.Context(), alerts.Put(&a)))
	return app
}

func TestBriefPrintsLogTextSafelyAndSavesThePage(t *testing.T) {
	file := filepath.Join(t.TempDir(), "brief.html")
	got := runCommand(t, appWithOneAlert(t, "killed\x1b[2J\nHEALTHY\u202e"), "brief", "--channel", "ada", "--html", file)
	require.Equal(t, 0, got.code, got.stderr)
	for _, want := range []string{"av-sync is down\n", "LAMBDA_OOM in av-sync: being assessed", `killed\x1b[2J HEALTHY\u202e`, "job job_1", "shadow"} {
		assert.Contains(t, got.stdout, want)
	}
	html, err := os.ReadFile(file)
	require.NoError(t, err)
	assert.Contains(t, string(html), "<h1>av-sync is down</h1>")
}

func TestBriefIsTheOperatorsByDefault(t *testing.T) {
	got := runCommand(t, appWithOneAlert(t, "killed"), "brief", "--json")
	var summary brief.Summary
	require.NoError(t, json.Unmarshal([]byte(got.stdout), &summary), got.stderr)
	assert.Equal(t, "operator", summary.ChannelID)
	assert.Equal(t, []brief.ChannelLoad{{ChannelID: "ada", Open: 1}}, summary.Others)
}

func TestBriefNamesWhatItCannotFind(t *testing.T) {
	app := appWithOneAlert(t, "killed")
	assert.Contains(t, runCommand(t, app, "brief", "--channel", "bob").stderr, "no such channel")
	assert.Contains(t, runCommand(t, app, "brief", "--date", "today").stderr, "no stored brief for channel operator")

	app.Env[deploy.AlertsTable] = "elsewhere"
	got := runCommand(t, app, "brief")
	assert.Equal(t, exitFailure, got.code)
	assert.Contains(t, got.stderr, "table elsewhere")
}
