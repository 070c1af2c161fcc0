// Package runtime_test runs each built function on its sample events in AWS's runtime interface
// emulator, which is what `sam local invoke` runs inside its container. Set
// SENTINEL_TEST_EMULATOR to the path of aws-lambda-rie to run it.
package runtime_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/infra/bundle"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/deploy"
)

const (
	root    = "../.."
	startUp = time.Minute
)

// needs is all that the stack gives a function, besides its configuration and its secret.
var needs = map[bundle.Function][]deploy.Variable{
	bundle.Forwarder: deploy.ForwarderNeeds, bundle.Poller: deploy.PollerNeeds, bundle.Handler: deploy.HandlerNeeds, bundle.Brief: deploy.BriefNeeds,
}

func TestEachFunctionAnswersItsSampleEvents(t *testing.T) {
	emulator := os.Getenv("SENTINEL_TEST_EMULATOR")
	if emulator == "" {
		t.Skip("set SENTINEL_TEST_EMULATOR to the path of aws-lambda-rie, as .ci/run does")
	}
	local := startLocal(t)
	for _, function := range bundle.Functions {
		t.Run(string(function), func(t *testing.T) {
			events, _ := filepath.Glob(filepath.Join(root, "events", string(function)+"-*.json"))
			require.NotEmpty(t, events, "it has no sample event")
			url := startFunction(t, emulator, function, local)
			for _, path := range events {
				event, err := os.ReadFile(path)
				require.NoError(t, err)
				reply := invoke(t, url, event)
				assert.Empty(t, reply.ErrorMessage, path)
				assert.Empty(t, reply.BatchItemFailures, path)
			}
			// The emulator answers 200 either way, so this shows that a failure would have been seen.
			assert.NotEmpty(t, invoke(t, url, []byte(`["not an event"]`)).ErrorMessage)
		})
	}
}

// build differs from the stack's only in flags that would miss the build cache, at a cost of minutes.
func build(t *testing.T, source, path string) {
	out, err := exec.Command("go", "build", "-tags="+bundle.Tags, "-ldflags=-s -w", "-o", path, root+"/"+source).CombinedOutput()
	require.NoError(t, err, "%s", out)
}

func startLocal(t *testing.T) deploy.Env {
	dir := t.TempDir()
	cli, envFile := filepath.Join(dir, "sentinel"), filepath.Join(dir, "local.env")
	build(t, "cmd/sentinel", cli)
	start(t, dir, nil, cli, "local", "--env-file", envFile)
	var text []byte
	require.Eventually(t, func() bool {
		text, _ = os.ReadFile(envFile)
		return bytes.HasSuffix(text, []byte("\n"))
	}, startUp, 20*time.Millisecond, "sentinel local wrote no environment")
	env := deploy.ParseEnv(strings.Split(string(text), "\n"))
	require.Regexp(t, `^http://127\.0\.0\.1:\d+$`, env["AWS_ENDPOINT_URL"])
	return env
}

// startFunction returns the URL that invokes it.
func startFunction(t *testing.T, emulator string, function bundle.Function, local deploy.Env) string {
	cfg, err := config.Load(local[deploy.ConfigPath])
	require.NoError(t, err)
	dir := t.TempDir()
	require.NoError(t, bundle.Write(dir, function, cfg, func(function bundle.Function, path string) error {
		build(t, "functions/"+string(function), path)
		return nil
	}))

	env := []string{string(deploy.ConfigPath) + "=" + filepath.Join(dir, bundle.ConfigFile), "AWS_LAMBDA_FUNCTION_TIMEOUT=120"}
	for name, value := range local {
		ofTheSDK := strings.HasPrefix(string(name), "AWS_") && name != deploy.OperatorTopic
		if ofTheSDK || name == deploy.SecretID || slices.Contains(needs[function], name) {
			env = append(env, string(name)+"="+value)
		}
	}
	front, api := freeAddresses(t)
	start(t, dir, env, emulator, "--runtime-interface-emulator-address", front, "--runtime-api-address", api, filepath.Join(dir, bundle.Executable))
	require.Eventually(t, func() bool {
		conn, err := net.Dial("tcp", front)
		return err == nil && conn.Close() == nil
	}, startUp, 20*time.Millisecond, "the emulator did not start")
	return "http://" + front + "/2015-03-31/functions/function/invocations"
}

func freeAddresses(t *testing.T) (first, second string) {
	var addresses [2]string
	for i := range addresses {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		defer listener.Close()
		addresses[i] = listener.Addr().String()
	}
	return addresses[0], addresses[1]
}

// start runs a program, with nothing of the user's environment, until the test ends. Its output is shown if the test fails.
func start(t *testing.T, dir string, env []string, program string, args ...string) {
	command := exec.CommandContext(t.Context(), program, args...)
	command.Dir, command.Env = dir, append([]string{"AWS_EC2_METADATA_DISABLED=true"}, env...)
	var output bytes.Buffer
	command.Stdout, command.Stderr = &output, &output
	command.Cancel, command.WaitDelay = func() error { return command.Process.Signal(syscall.SIGTERM) }, 10*time.Second
	require.NoError(t, command.Start())
	t.Cleanup(func() {
		_ = command.Wait() // It was told to stop, so its exit status says nothing.
		if t.Failed() {
			t.Logf("%s:\n%s", filepath.Base(program), &output)
		}
	})
}

type reply struct {
	ErrorMessage      string
	BatchItemFailures []json.RawMessage
}

func invoke(t *testing.T, url string, event []byte) (answer reply) {
	response, err := http.Post(url, "application/json", bytes.NewReader(event))
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode, "%s", body)
	if len(body) > 0 { // the forwarder answers a success with nothing
		require.NoError(t, json.Unmarshal(body, &answer), "%s", body)
	}
	return answer
}
