package cli

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/app/forwarder"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/deploy"
)

func TestDemoPrintsTheTextAndTheNoticeAndSaysWhoPlanned(t *testing.T) {
	got := runCommand(t, offlineApp(), "demo")
	require.Zero(t, got.code, got.stderr)
	for _, want := range []string{"rule-based planner", "| RRQ ALERT [HIGH]", "In-app notice (critical)", "No alert, no action, no text."} {
		assert.Contains(t, got.stdout, want)
	}
}

func TestDemoJSONIsTheStoredAlertWithItsScenarioAndAction(t *testing.T) {
	page := filepath.Join(t.TempDir(), "brief.html")
	got := runCommand(t, offlineApp(), "demo", "--json", "--html", page)
	require.Zero(t, got.code, got.stderr)
	first, _, _ := strings.Cut(got.stdout, "\n")
	var line map[string]any
	require.NoError(t, json.Unmarshal([]byte(first), &line))
	assert.Subset(t, line, map[string]any{
		"scenario": "recovery", "retryAction": "RESTART_LAMBDA", "channelId": "demo-channel", "status": "RESOLVED", "resolved": true, "snsSent": false,
	})
	assert.FileExists(t, page)
}

func TestLocalWritesAllThatAFunctionNeedsAndItsHandlerTextsTheDemoUser(t *testing.T) {
	envFile, app := filepath.Join(t.TempDir(), "local.env"), offlineApp()
	app.Clock, app.Stdout, app.Stderr = clockwork.NewRealClock(), io.Discard, io.Discard
	ctx, stop := context.WithCancel(t.Context())
	exited := make(chan int)
	go func() { exited <- app.Run(ctx, "local", "--env-file", envFile) }()
	require.Eventually(t, func() bool { _, err := os.Stat(envFile); return err == nil }, time.Minute, 5*time.Millisecond)

	lines, err := os.ReadFile(envFile)
	require.NoError(t, err)
	env := deploy.ParseEnv(strings.Fields(string(lines)))
	cfg, err := config.Load(env[deploy.ConfigPath])
	require.NoError(t, err)
	assert.Equal(t, alert.Auto, cfg.Mode)
	endpoint := env["AWS_ENDPOINT_URL"]
	function, err := forwarder.New(deploy.Runtime{Config: cfg, Env: env, Clock: app.Clock, Out: io.Discard, SDK: aws.Config{
		Region: env["AWS_REGION"], BaseEndpoint: &endpoint, Credentials: credentials.NewStaticCredentialsProvider(env["AWS_ACCESS_KEY_ID"], env["AWS_SECRET_ACCESS_KEY"], ""),
	}})
	require.NoError(t, err)
	event, err := os.ReadFile("../../events/forwarder-failure.json")
	require.NoError(t, err)
	_, err = function.Invoke(ctx, event)
	require.NoError(t, err)

	assert.Eventually(t, func() bool {
		reply, err := http.Get(endpoint + "/_local/texts")
		if err != nil {
			return false
		}
		defer reply.Body.Close()
		texts, _ := io.ReadAll(reply.Body)
		return strings.Contains(string(texts), "job_demo0001")
	}, 20*time.Second, 5*time.Millisecond)
	stop()
	assert.Zero(t, <-exited)
}
