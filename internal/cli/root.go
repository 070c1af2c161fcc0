// Package cli owns the sentinel command: its flags, its output and its exit codes.
//
// Each command is one file with a constructor, listed in [commands]. A command
// reaches the outside only through [App], so a test can run it in-process.
package cli

import (
	"cmp"
	"context"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"
)

// section is one heading of the help, with the commands under it.
type section struct {
	title    string
	commands []*cobra.Command
}

func commands(app *App) []section {
	return []section{
		{"Try it, without an AWS account:", []*cobra.Command{
			demoCommand(app),
			scanCommand(app),
			evalCommand(app),
			localCommand(app),
		}},
		{"Set up:", []*cobra.Command{
			initCommand(app),
			validateCommand(app),
			doctorCommand(app),
			drillCommand(app),
			dashboardsCommand(app),
		}},
		{"Operate:", []*cobra.Command{
			statusCommand(app), alertsCommand(app), showCommand(app),
			ackCommand(app), resolveCommand(app), approveCommand(app), rejectCommand(app),
			pauseCommand(app), resumeCommand(app), silenceCommand(app), redriveCommand(app),
			briefCommand(app),
		}},
		{"Workers:", []*cobra.Command{
			heartbeatCommand(app),
		}},
	}
}

// Main runs the process's command line and returns its exit code.
func Main(version string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// The first signal asks the command to end; a second one ends the process.
	context.AfterFunc(ctx, stop)
	return processApp(version).Run(ctx, os.Args[1:]...)
}

// Run executes one command line, reports any error on Stderr and returns the exit code.
func (app *App) Run(ctx context.Context, args ...string) int {
	root := app.root()
	root.SetArgs(append([]string{}, args...)) // cobra reads os.Args when given nil
	started := false
	onStart(root, func() { started = true })
	command, err := root.ExecuteContextC(ctx)
	if err != nil && !started {
		err = &ExitError{Code: exitUsage, Err: err}
	}
	return app.report(ctx, command, err)
}

func (app *App) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "sentinel",
		Short: "Watch an AWS pipeline, recover its failures, and wake a person only when that fails",
		Example: `  sentinel demo                  see failures found, recovered and escalated
  sentinel scan logs.json        find the failures in saved logs
  sentinel help scan             read about one command`,
		Version:       cmp.Or(app.Version, builtVersion()),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(app.Stdin)
	root.SetOut(app.Stdout)
	root.SetErr(app.Stderr)
	root.PersistentFlags().StringVar(&app.configFlag, "config", "",
		"configuration `file` (default: $SENTINEL_CONFIG, else ./"+defaultConfigFile+", else the built-in profile)")
	cobra.CheckErr(root.MarkPersistentFlagFilename("config", "yaml", "yml"))
	for _, s := range commands(app) {
		root.AddGroup(&cobra.Group{ID: s.title, Title: s.title})
		for _, command := range s.commands {
			command.GroupID = s.title
			root.AddCommand(command)
		}
	}
	return root
}

// onStart calls started once a command's own code begins. Whatever fails
// before that is cobra's verdict on the command line, and so a usage error.
func onStart(command *cobra.Command, started func()) {
	if run := command.RunE; run != nil {
		command.RunE = func(c *cobra.Command, args []string) error {
			started()
			return run(c, args)
		}
	} else if command.HasParent() && !command.Runnable() {
		// Left alone, cobra answers a mistyped subcommand with help and success.
		command.Args = cobra.NoArgs
		command.RunE = func(c *cobra.Command, _ []string) error { return c.Help() }
	}
	for _, child := range command.Commands() {
		onStart(child, started)
	}
}

func builtVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
