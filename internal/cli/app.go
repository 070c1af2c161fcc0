package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/jonboulle/clockwork"

	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/deploy"
)

const defaultConfigFile = "sentinel.yaml"

// App is everything that a command takes from its surroundings.
type App struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Env            deploy.Env
	Clock          clockwork.Clock
	// AWS gives the SDK's settings. Commands that work offline never call it.
	AWS func(context.Context) (aws.Config, error)
	// Version is the release; empty means whatever the Go toolchain recorded.
	Version string

	configFlag string
	// ownsProcess permits settings that hold for the whole process.
	ownsProcess bool
}

func processApp(version string) *App {
	return &App{
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
		Env:     deploy.ParseEnv(os.Environ()),
		Clock:   clockwork.NewRealClock(),
		AWS:     func(ctx context.Context) (aws.Config, error) { return awsconfig.LoadDefaultConfig(ctx) },
		Version: version,

		ownsProcess: true,
	}
}

// ConfigPath is the configuration file in force, or "" for the built-in profile.
func (app *App) ConfigPath() string {
	if path := cmp.Or(app.configFlag, app.Env[deploy.ConfigPath]); path != "" {
		return path
	}
	if _, err := os.Lstat(defaultConfigFile); errors.Is(err, fs.ErrNotExist) {
		return ""
	}
	return defaultConfigFile
}

// Config loads the configuration in force.
func (app *App) Config() (*config.Config, error) { return config.Load(app.ConfigPath()) }
