package cli

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/spf13/cobra"

	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/deploy"
	"github.com/rrq-factory/sentinel/pkg/heartbeat"
	"github.com/rrq-factory/sentinel/pkg/telemetry"
)

type heartbeatFlags struct{ table, instanceID, jobID, component, progressFile string }

func heartbeatCommand(app *App) *cobra.Command {
	var flags heartbeatFlags
	command := &cobra.Command{
		Use:   "heartbeat [flags] -- COMMAND [ARG...]",
		Short: "Run a command on an EC2 instance, and show that it is alive",
		Long: `Run a command, write a heartbeat at once and every minute, and sign off with its exit code.

Signals and the exit code are passed through. If heartbeats cannot be written, the command runs
all the same. With SIGNOZ_ENDPOINT set, GPU memory is reported too.`,
		Example: "  sentinel heartbeat --component render --job \"$JOB_ID\" -- python3 render.py",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(c *cobra.Command, args []string) error {
			signals := make(chan os.Signal, 8)
			signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2)
			defer signal.Stop(signals)
			// Otherwise the loss of whatever reads the output would end the agent, and the command with it.
			brokenPipes := make(chan os.Signal, 1)
			signal.Notify(brokenPipes, syscall.SIGPIPE)
			defer signal.Stop(brokenPipes)

			work := exec.Command(args[0], args[1:]...)
			work.Stdin, work.Stdout, work.Stderr = app.Stdin, app.Stdout, app.Stderr
			code, err := app.heartbeatAgent(flags).Run(c.Context(), work, signals)
			if code == 0 {
				return nil
			}
			return &ExitError{Code: code, Err: err}
		},
	}
	set := command.Flags()
	set.SetInterspersed(false) // The command's own flags are not ours.
	set.StringVar(&flags.component, "component", "", "the component's `name` in the configuration (default: $COMPONENT)")
	set.StringVar(&flags.jobID, "job", "", "the job's `id` (default: $JOB_ID)")
	set.StringVar(&flags.instanceID, "instance-id", "", "this instance's `id` (default: $INSTANCE_ID, else the metadata service's answer)")
	set.StringVar(&flags.table, "table", "", "the heartbeat table's `name` (default: $EC2_HEARTBEAT_TABLE, else the configuration's)")
	set.StringVar(&flags.progressFile, "progress-file", "", "count only changes to this `file` as progress")
	return command
}

// heartbeatAgent cannot fail: whatever is wrong with SENTINEL's settings is reported beside the running command.
func (app *App) heartbeatAgent(flags heartbeatFlags) *heartbeat.Agent {
	cfg, configErr := app.Config()
	if configErr != nil {
		cfg = &config.Config{}
	}
	table := cmp.Or(flags.table, app.Env[deploy.HeartbeatTable], cfg.Tables.Heartbeats)
	// The deployment's secret holds keys that an instance has no business reading.
	env := maps.Clone(app.Env)
	delete(env, deploy.SecretID)
	runtime := deploy.Runtime{Config: cfg, Env: env, Clock: app.Clock, Out: app.Stderr}
	log := slog.New(slog.NewTextHandler(app.Stderr, nil)).With("from", "sentinel heartbeat")
	if configErr != nil {
		log.Warn("the configuration cannot be used", "error", configErr)
	}
	return &heartbeat.Agent{
		JobID: cmp.Or(flags.jobID, app.Env["JOB_ID"]), Component: cmp.Or(flags.component, app.Env["COMPONENT"]),
		ProgressFile: flags.progressFile, Machine: heartbeat.ThisMachine,
		Gauges: telemetry.New(runtime, runtime.Secrets(), "agent"), Clock: app.Clock, Log: log,
		Connect: func(ctx context.Context) (heartbeat.Destination, error) {
			if table == "" {
				return heartbeat.Destination{}, fmt.Errorf("no table is named; set %s", deploy.HeartbeatTable)
			}
			sdk, err := app.AWS(ctx)
			if err != nil {
				return heartbeat.Destination{}, fmt.Errorf("configure the AWS SDK: %w", err)
			}
			return heartbeat.Connect(ctx, sdk, imds.NewFromConfig(sdk), table, cmp.Or(flags.instanceID, app.Env["INSTANCE_ID"]))
		},
	}
}
