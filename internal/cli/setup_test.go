package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel"
	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/internal/rig"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/deploy"
	"github.com/rrq-factory/sentinel/pkg/doctor"
	"github.com/rrq-factory/sentinel/pkg/drill"
)

// newcomer has an account with two functions, and a configuration file yet to be written.
func newcomer(t *testing.T) (app *App, cloud *localaws.Cloud, path string) {
	app, path = offlineApp(), filepath.Join(t.TempDir(), "sentinel.yaml")
	cloud = localaws.New(t, app.Clock)
	for _, name := range []string{"shop-resize", "prod-AvSyncFunction-1"} {
		cloud.AddFunction(localaws.Function{Name: name, Timeout: time.Minute})
	}
	app.AWS = func(context.Context) (aws.Config, error) { return cloud.Config(), nil }
	app.Env[deploy.ConfigPath] = path
	return app, cloud, path
}

func TestInitValidateAndDoctorLeadToAnAccountThatIsReady(t *testing.T) {
	app, cloud, path := newcomer(t)
	got := runCommand(t, app, "init", "--name", "shop", "--match", "shop-*")
	require.Equal(t, 0, got.code, got.stderr)
	assert.Contains(t, got.stdout, `"/aws/lambda/shop-resize" does not exist yet`)
	assert.Contains(t, got.stdout, "cdk deploy -c config="+path)
	written, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Regexp(t, `^# yaml-language-server: \$schema=./sentinel.schema.json\n`, string(written))
	schema, err := os.ReadFile(filepath.Join(filepath.Dir(path), "sentinel.schema.json"))
	require.NoError(t, err)
	assert.Equal(t, sentinel.Schema, schema)

	assert.Equal(t, outcome{stdout: path + " is valid: shop-sentinel in mode shadow, components: 1 lambda\n"}, runCommand(t, app, "validate"))

	got = runCommand(t, app, "doctor")
	assert.Equal(t, exitFailure, got.code)
	assert.Regexp(t, `(?s)not deployed yet\n.*PROBLEM +log groups: .*\n +fix: .*create-log-group.*Problems: 2, unchecked: 0, warnings: 1`, got.stdout)

	cloud.AddLogGroup(localaws.LogGroup{Name: "/aws/lambda/shop-resize"})
	require.NoError(t, os.WriteFile(path, bytes.ReplaceAll(written, []byte("# id: none"), []byte("id: none")), 0o600))
	got = runCommand(t, app, "doctor", "--json")
	assert.Equal(t, 0, got.code, got.stdout)
	var report doctor.Report
	require.NoError(t, json.Unmarshal([]byte(got.stdout), &report))
	assert.Equal(t, 1, report.Count(doctor.Warning), "no operator is named")
}

func TestInitReplacesNothingWithoutForce(t *testing.T) {
	app, _, path := newcomer(t)
	schema := filepath.Join(filepath.Dir(path), sentinel.SchemaFile)
	for _, file := range []string{schema, path} {
		require.NoError(t, os.WriteFile(file, []byte("mine"), 0o600))
		got := runCommand(t, app, "init")
		assert.Equal(t, file == path, got.code == exitFailure, got.stderr)
		kept, err := os.ReadFile(file)
		require.NoError(t, err)
		assert.Equal(t, "mine", string(kept))
	}
	require.Equal(t, 0, runCommand(t, app, "init", "--force", "--profile", "RRQ").code)
	cfg, err := config.Load(path)
	require.NoError(t, err)
	assert.Equal(t, "prod-AvSyncFunction-1", cfg.Components["av-sync"].Lambda.Function)
}

func TestInitSaysWhyItWroteNothing(t *testing.T) {
	app, cloud, path := newcomer(t)
	for want, args := range map[string][]string{
		"AWS_PROFILE": {"--profile", "production"}, "--name must be": {"--name", "My Shop"},
		"syntax error in pattern": {"--match", "["}, "fits whole names": {"--match", "shop"},
	} {
		assert.Contains(t, runCommand(t, app, append([]string{"init"}, args...)...).stderr, want)
	}
	cloud.Inject(localaws.Fault{Operation: "ListTables", Code: "AccessDeniedException"})
	assert.Contains(t, runCommand(t, app, "init").stderr, "dynamodb:ListTables")
	assert.NoFileExists(t, path)
}

func TestValidateRefusesWhatSynthesisWouldAndAMissingFile(t *testing.T) {
	t.Chdir(t.TempDir())
	assert.Contains(t, runCommand(t, offlineApp(), "validate").stderr, "there is no sentinel.yaml here")
	require.NoError(t, os.WriteFile("a.yaml", []byte("name: shop\nmode: auto\ncomponents:\n  resize:\n    lambda:\n"), 0o600))
	got := runCommand(t, offlineApp(), "validate", "a.yaml")
	assert.Equal(t, exitFailure, got.code)
	assert.Contains(t, got.stderr, "a.yaml:1: operator: needs a phone or an email")
}

func TestDrillRunsThroughALiveDeployment(t *testing.T) {
	app, _, path := newcomer(t)
	app.Clock = clockwork.NewRealClock()
	require.NoError(t, os.WriteFile(path, []byte("name: shop\nmode: shadow\nmodel: {id: none}\ncomponents: {resize: {lambda: {}}}"), 0o600))
	got := runCommand(t, app, "drill")
	assert.Equal(t, exitFailure, got.code)
	assert.Contains(t, got.stderr, "whether shop-sentinel is deployed")

	cfg, err := config.Load(path)
	require.NoError(t, err)
	r := rig.New(t, rig.Options{Config: cfg, Clock: app.Clock})
	r.MakeVisible()
	require.NoError(t, r.Poll(t.Context()))
	app.AWS = func(context.Context) (aws.Config, error) { return r.SDK("operator"), nil }
	got = runCommand(t, app, "drill", "--timeout", "1ms")
	assert.Equal(t, exitFailure, got.code)
	assert.Regexp(t, `stalled +intake .*\n +look at .*shop-sentinel-handler`, got.stdout)

	serving, stop := context.WithCancel(t.Context())
	served := make(chan error)
	go func() { served <- r.Serve(serving) }()
	defer func() { stop(); assert.NoError(t, <-served) }()
	got = runCommand(t, app, "drill")
	assert.Equal(t, 0, got.code, got)
	assert.Regexp(t, `ok +plan +\d+ ms  by the rules, because no model is configured`, got.stdout)
	assert.Empty(t, r.Cloud.Published())

	var report drill.Report
	require.NoError(t, json.Unmarshal([]byte(runCommand(t, app, "drill", "--text", "--json").stdout), &report))
	require.Len(t, r.Cloud.Published(), 1)
	assert.Contains(t, r.Cloud.Published()[0].Message, report.AlertID)
}
