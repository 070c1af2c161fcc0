// Package stacktest gives tests the stack's template without compiling any function.
package stacktest

import (
	"os"
	"os/exec"
	"sync"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/jsii-runtime-go"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/infra/bundle"
	"github.com/rrq-factory/sentinel/infra/stack"
	"github.com/rrq-factory/sentinel/pkg/config"
)

var (
	mu        sync.Mutex // The CDK runs in one Node process, which serves one caller at a time.
	templates = map[string][]byte{}
)

// RRQ returns the built-in profile's template as JSON.
func RRQ(t testing.TB) []byte {
	t.Helper()
	return Template(t, config.RRQ())
}

// Template returns a configuration's template as JSON. Each is synthesised once, which takes seconds.
func Template(t testing.TB, cfg *config.Config) []byte {
	t.Helper()
	mu.Lock()
	defer mu.Unlock()
	key := string(cfg.Source())
	if templates[key] == nil {
		app := NewApp(t)
		_, err := stack.NewStack(app, stack.Props{Config: cfg, Build: Stub})
		require.NoError(t, err)
		path := app.Synth(nil).GetStackByName(new(cfg.Names().Stack)).TemplateFullPath()
		templates[key], err = os.ReadFile(*path)
		require.NoError(t, err)
	}
	return templates[key]
}

// NewApp starts the CDK for one test. Without Node it skips the test, except in CI.
func NewApp(t testing.TB) awscdk.App {
	t.Helper()
	if _, err := exec.LookPath("node"); err != nil {
		require.Empty(t, os.Getenv("CI"), "CI must have Node, which the CDK runs on")
		t.Skip("install Node to run this test: the CDK runs on it")
	}
	return awscdk.NewApp(&awscdk.AppProps{Outdir: new(t.TempDir())})
}

// Stub is a bundle.Builder that writes the function's name in place of its executable.
func Stub(function bundle.Function, path string) error {
	return os.WriteFile(path, []byte(function), 0o755)
}

// Close ends the CDK's process and removes its temporary files. Call it after the last synthesis.
func Close() { jsii.Close() }
