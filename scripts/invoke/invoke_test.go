package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/infra/bundle"
)

// withFakeSAM returns a call to a sam that prints its environment and its template.
func withFakeSAM(t *testing.T, envFile string) (invocation, *strings.Builder) {
	dir, out := t.TempDir(), &strings.Builder{}
	for name, content := range map[string]string{"sam": "#!/bin/sh\nenv\ncat \"$5\"\n", "local.env": envFile, "event.json": "{}"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o755))
	}
	t.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))
	return invocation{
		function: bundle.Poller, event: filepath.Join(dir, "event.json"), envFile: filepath.Join(dir, "local.env"),
		build: func(bundle.Function, string) error { return nil }, out: out,
	}, out
}

func TestAnEndpointThatIsNotLoopbackIsRefusedBeforeSAMStarts(t *testing.T) {
	for _, envFile := range []string{
		"",
		"AWS_ENDPOINT_URL=",
		"# AWS_ENDPOINT_URL=http://127.0.0.1:1",
		"AWS_ENDPOINT_URL=https://sqs.invalid",
		"AWS_ENDPOINT_URL=http://127.0.0.1.invalid:1",
		"AWS_ENDPOINT_URL=http://127.0.0.1:1@aws.invalid",
		"AWS_ENDPOINT_URL=http://127.0.0.1:1\nAWS_ENDPOINT_URL_SNS=https://sns.invalid",
		"AWS_ENDPOINT_URL=http://127.0.0.1:1\nAWS_ENDPOINT_URL=https://aws.invalid",
	} {
		call, out := withFakeSAM(t, envFile)
		assert.ErrorContains(t, call.run(), "refusing to run", envFile)
		assert.Empty(t, out.String())
	}
}

func TestNoRealCredentialReachesSAMOrTheFunction(t *testing.T) {
	for _, name := range []string{"AWS_ACCESS_KEY_ID", "AWS_SESSION_TOKEN", "AWS_PROFILE", "AWS_ENDPOINT_URL", "SENTINEL_ALERTS_TABLE"} {
		t.Setenv(name, "the-real-one")
	}
	call, out := withFakeSAM(t, "AWS_ENDPOINT_URL=http://127.0.0.1:1\r\nAWS_SECRET_ACCESS_KEY=the-real-one\r\nSENTINEL_ALERTS_TABLE=alerts\r\n")
	require.NoError(t, call.run())
	assert.NotContains(t, out.String(), "the-real-one")
	for _, want := range []string{
		"AWS_ACCESS_KEY_ID=local\n", "AWS_SHARED_CREDENTIALS_FILE=/dev/null\n",
		`"AWS_ENDPOINT_URL":"http://127.0.0.1:1"`, `"SENTINEL_ALERTS_TABLE":"alerts"`, `"SENTINEL_CONFIG":"/var/task/sentinel.yaml"`,
	} {
		assert.Contains(t, out.String(), want)
	}
}

func TestAMissingArgumentIsNamed(t *testing.T) {
	assert.ErrorContains(t, invocation{}.run(), "FUNCTION must be one of [forwarder poller handler brief]")
	assert.ErrorContains(t, invocation{function: bundle.Brief}.run(), "events/brief-*.json")
	assert.ErrorContains(t, invocation{function: bundle.Brief, event: "main.go", envFile: "absent.env"}.run(), "sentinel local --env-file absent.env")
}
