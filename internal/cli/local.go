package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/internal/rig"
	"github.com/rrq-factory/sentinel/pkg/alert"
)

func localCommand(app *App) *cobra.Command {
	var envFile string
	command := &cobra.Command{
		Use:   "local --env-file PATH",
		Short: "Keep the handler running on an embedded AWS",
		Long: `Keep an embedded AWS and the handler running on loopback, in mode auto and with the
rule-based planner, until interrupted. The poller runs every two minutes. Texts and
pages are printed instead of sent.

It is seeded with channel demo-channel (user demo-user, on autopilot) and its job
job_demo0001, which nothing moves on, so that it stalls after 20 minutes. Once ready,
it writes the variables that any function or command needs to PATH, and the
configuration that they name to PATH.yaml. Each worker is a stand-in that fails until
SENTINEL runs it again.`,
		Example: `  sentinel local --env-file local.env &
  env $(cat local.env) sentinel drill
  env $(cat local.env) aws lambda invoke --function-name rrq-av-sync \
    --cli-binary-format raw-in-base64-out --payload '{"jobId":"job_demo0001"}' /dev/stdout`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return app.runLocal(command.Context(), envFile) },
	}
	command.Flags().StringVar(&envFile, "env-file", "", "where to write the KEY=value lines (`path`)")
	cobra.CheckErr(command.MarkFlagRequired("env-file"))
	return command
}

func (app *App) runLocal(ctx context.Context, envFile string) error {
	cfg, err := app.Config()
	if err != nil {
		return err
	}
	r, err := rig.Start(ctx, rig.Options{Config: rig.Automatic(cfg), Clock: app.Clock, Log: app.Stderr})
	if err != nil {
		return err
	}
	defer r.Close()
	if err := r.Seed(ctx); err != nil {
		return err
	}
	r.MakeVisible()
	if err := r.Poll(ctx); err != nil {
		return err
	}
	r.Cloud.OnText(func(sms localaws.Text) { app.printQuoted("SMS to "+sms.PhoneNumber, sms.Message) })
	r.Cloud.OnPublish(func(page localaws.TopicMessage) { app.printQuoted("To the operator's topic", page.Message) })
	if err := writeEnvFile(r, envFile); err != nil {
		return fmt.Errorf("write the environment: %w", err)
	}
	fmt.Fprintf(app.Stdout, "The embedded AWS is at %s, and its variables are in %s. Press Ctrl-C to stop.\n", r.Cloud.URL, printable(envFile))

	running, runningCtx := errgroup.WithContext(ctx)
	running.Go(func() error { return r.Serve(runningCtx) })
	running.Go(func() error {
		for {
			select {
			case <-runningCtx.Done():
				return nil
			case <-app.Clock.After(alert.PollInterval):
				r.RunSchedules()
				if _, err := r.Poller.Invoke(runningCtx, nil); err != nil {
					fmt.Fprintln(app.Stderr, "The poll failed:", printable(err.Error()))
				}
			}
		}
	})
	if err := running.Wait(); !errors.Is(ctx.Err(), context.Canceled) {
		return err
	}
	return nil
}

// printQuoted makes one write, since several handlers may print at once.
func (app *App) printQuoted(title, body string) {
	var text strings.Builder
	writeQuoted(&text, title, body)
	fmt.Fprint(app.Stdout, text.String())
}

// writeEnvFile renames the file into place, so that whoever waits for it never reads half.
func writeEnvFile(r *rig.Rig, path string) error {
	configPath, err := filepath.Abs(path + ".yaml")
	if err != nil {
		return err
	}
	configuration, err := r.ConfigFile()
	if err != nil {
		return err
	}
	if existing, err := os.ReadFile(configPath); err == nil && !strings.HasPrefix(string(existing), localHeader) {
		return fmt.Errorf("%s exists and is not from `sentinel local`; choose another --env-file", configPath)
	}
	if err := os.WriteFile(configPath, append([]byte(localHeader), configuration...), 0o600); err != nil {
		return err
	}
	if err := os.WriteFile(path+".tmp", []byte(strings.Join(r.Environ(configPath), "\n")+"\n"), 0o600); err != nil {
		return err
	}
	return os.Rename(path+".tmp", path)
}

const localHeader = "# Written by `sentinel local` for one run.\n"
