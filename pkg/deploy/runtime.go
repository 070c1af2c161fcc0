package deploy

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/jonboulle/clockwork"

	"github.com/rrq-factory/sentinel/pkg/config"
)

// Runtime is everything that a function is wired from. In Lambda it comes from
// [Load]; the demo and the tests fill it in with the embedded AWS and a fake clock.
type Runtime struct {
	Config *config.Config
	Env    Env
	SDK    aws.Config
	Clock  clockwork.Clock
	// Out takes the function's log, and the metrics that CloudWatch reads from it.
	Out io.Writer
}

// Load reads the process's environment and configuration file. It makes no network call.
func Load(ctx context.Context) (Runtime, error) {
	env := ParseEnv(os.Environ())
	cfg, err := config.Load(env[ConfigPath])
	if err != nil {
		return Runtime{}, err
	}
	sdk, err := awsconfig.LoadDefaultConfig(ctx)
	if err != nil {
		return Runtime{}, fmt.Errorf("configure the AWS SDK: %w", err)
	}
	return Runtime{Config: cfg, Env: env, SDK: sdk, Clock: clockwork.NewRealClock(), Out: os.Stdout}, nil
}

// Logger writes JSON lines to Out.
func (r Runtime) Logger() *slog.Logger { return slog.New(slog.NewJSONHandler(r.Out, nil)) }

// Secrets returns a reader of the deployment's secret. Share one, since it caches.
func (r Runtime) Secrets() *Secrets { return NewSecrets(r.Env, r.SDK, r.Clock) }
