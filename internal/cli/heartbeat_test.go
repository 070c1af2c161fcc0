package cli

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/pkg/deploy"
	"github.com/rrq-factory/sentinel/pkg/heartbeat"
)

func TestHeartbeatPassesTheCommandThroughAndSignsOff(t *testing.T) {
	app := offlineApp()
	cloud := localaws.New(t, app.Clock)
	db := dynamodb.NewFromConfig(cloud.Config())
	_, err := db.CreateTable(t.Context(), heartbeat.TableDefinition("ec2-heartbeats"))
	require.NoError(t, err)
	app.AWS = func(context.Context) (aws.Config, error) { return cloud.Config(), nil }
	app.Env, app.Stdin = deploy.Env{"INSTANCE_ID": "i-1", "JOB_ID": "job_1"}, strings.NewReader("frames")

	got := runCommand(t, app, "heartbeat", "--component", "render", "sh", "-c", "cat; echo broken >&2; exit 3")
	assert.Equal(t, outcome{code: 3, stdout: "frames", stderr: "broken\n"}, got)
	beat, _, err := heartbeat.NewTable(db, "ec2-heartbeats").Get(t.Context(), "i-1")
	require.NoError(t, err)
	assert.Equal(t, []any{"job_1", "render", new(3)}, []any{beat.JobID, beat.Component, beat.ExitCode})
}

func TestHeartbeatRunsTheCommandWhateverIsWrongOnSentinelsSide(t *testing.T) {
	dir := t.TempDir()
	broken := filepath.Join(dir, "broken.yaml")
	require.NoError(t, os.WriteFile(broken, []byte("name: ["), 0o600))
	for warning, env := range map[string]deploy.Env{
		"this test has no AWS":    {"INSTANCE_ID": "i-1"},
		"set EC2_HEARTBEAT_TABLE": {"INSTANCE_ID": "i-1", deploy.ConfigPath: broken},
	} {
		var stdout strings.Builder
		stderr, err := os.CreateTemp(dir, "stderr") // The agent and the command share it.
		require.NoError(t, err)
		app := offlineApp()
		app.Env, app.Stdout, app.Stderr = env, &stdout, stderr

		assert.Zero(t, app.Run(t.Context(), "heartbeat", "--", "echo", "done"))
		assert.Equal(t, "done\n", stdout.String())
		require.NoError(t, stderr.Close())
		logged, err := os.ReadFile(stderr.Name())
		require.NoError(t, err)
		assert.Contains(t, string(logged), warning)
	}
}
