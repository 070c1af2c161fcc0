package cli

import (
	"bytes"
	"context"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/jonboulle/clockwork"
	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/pkg/deploy"
)

// outcome is what a command line left behind.
type outcome struct {
	code           int
	stdout, stderr string
}

// offlineApp has an empty environment, a fake clock and no AWS. A test sets what else it needs.
func offlineApp() *App {
	return &App{
		Stdin: strings.NewReader(""), Env: deploy.Env{}, Clock: clockwork.NewFakeClock(),
		AWS: func(context.Context) (aws.Config, error) { return aws.Config{}, errors.New("this test has no AWS") },
	}
}

func runCommand(t testing.TB, app *App, args ...string) outcome {
	var stdout, stderr bytes.Buffer
	app.Stdout, app.Stderr = &stdout, &stderr
	code := app.Run(t.Context(), args...)
	return outcome{code, stdout.String(), stderr.String()}
}

func TestVersionAndCompletionNeedNothing(t *testing.T) {
	app := offlineApp()
	app.Version = "v1.2.3"
	assert.Equal(t, outcome{stdout: "sentinel version v1.2.3\n"}, runCommand(t, app, "--version"))
	assert.Contains(t, runCommand(t, app, "completion", "bash").stdout, "__start_sentinel")
}

func TestAMistypedCommandLineExitsTwoWithOneLine(t *testing.T) {
	for _, args := range [][]string{{"--no-such-flag"}, {"no-such-command"}} {
		got := runCommand(t, offlineApp(), args...)
		assert.Equal(t, exitUsage, got.code)
		assert.Empty(t, got.stdout)
		assert.Regexp(t, "^sentinel: unknown .*no-such.*--help`\\)\n$", got.stderr)
	}
}

func TestErrorsChooseTheExitCode(t *testing.T) {
	interrupted, cancel := context.WithCancel(t.Context())
	cancel()
	for want, err := range map[outcome]error{
		{code: 1, stderr: "sentinel: a\\x1b[2J\nsentinel: b\n"}: errors.Join(errors.New("a\x1b[2J"), errors.New("b")),
		{code: 3}: &ExitError{Code: 3},
		{code: 2, stderr: "sentinel: bad 7 (see `x --help`)\n"}: usageErrorf("bad %d", 7),
		{code: 130, stderr: "sentinel: interrupted\n"}:          context.Canceled,
	} {
		var stderr strings.Builder
		code := (&App{Stderr: &stderr}).report(interrupted, &cobra.Command{Use: "x"}, err)
		assert.Equal(t, want, outcome{code: code, stderr: stderr.String()})
	}
}

func TestConfigComesFromFlagThenEnvironmentThenDirectory(t *testing.T) {
	t.Chdir(t.TempDir())
	app := offlineApp()
	assert.Empty(t, app.ConfigPath())
	require.NoError(t, os.WriteFile("sentinel.yaml", nil, 0o600))
	assert.Equal(t, "sentinel.yaml", app.ConfigPath())
	app.Env[deploy.ConfigPath] = "env.yaml"
	assert.Equal(t, "env.yaml", app.ConfigPath())
	runCommand(t, app, "--config", "flag.yaml", "help")
	assert.Equal(t, "flag.yaml", app.ConfigPath())
}

func TestUntrustedTextCannotDriveTheTerminal(t *testing.T) {
	const hostile = "é\x1b]0;x\a\r\n\t\u202e\u009b"
	var table, lines strings.Builder
	require.NoError(t, writeTable(&table, []string{"A", "B"}, [][]string{{"long\xff", hostile}}))
	assert.Equal(t, "A      B\nlong\ufffd  é\\x1b]0;x\\a   \\u202e\\u009b\n", table.String())
	require.NoError(t, writeJSONLines(&lines, hostile, "<a>"))
	assert.Equal(t, `"é\u001b]0;x\u0007\r\n\t\u202e\u009b"`+"\n"+`"<a>"`+"\n", lines.String())
}
