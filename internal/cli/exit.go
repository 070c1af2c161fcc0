package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

const (
	exitFailure     = 1
	exitUsage       = 2
	exitInterrupted = 130
)

// ExitError ends the process with a chosen code. Without Err nothing is
// printed, for a command that has already said what went wrong.
type ExitError struct {
	Code int
	Err  error
}

func (e *ExitError) Error() string {
	if e.Err == nil {
		return fmt.Sprintf("exit status %d", e.Code)
	}
	return e.Err.Error()
}

func (e *ExitError) Unwrap() error { return e.Err }

// usageErrorf reports a mistake in the command line.
func usageErrorf(format string, args ...any) error {
	return &ExitError{Code: exitUsage, Err: fmt.Errorf(format, args...)}
}

// report prints a command's error and chooses the exit code.
func (app *App) report(ctx context.Context, command *cobra.Command, err error) int {
	code := exitFailure
	if exit, ok := errors.AsType[*ExitError](err); ok {
		code, err = exit.Code, exit.Err
	} else if err == nil {
		return 0
	}
	switch {
	case err == nil:
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		app.complain(errors.New("interrupted"))
		return exitInterrupted
	case code == exitUsage:
		app.complain(fmt.Errorf("%s (see `%s --help`)", strings.Join(strings.Fields(err.Error()), " "), command.CommandPath()))
	default:
		app.complain(err)
	}
	return code
}

// complain prints an error on Stderr, a line for each problem that it joins.
func (app *App) complain(err error) {
	for line := range strings.Lines(err.Error()) {
		fmt.Fprintln(app.Stderr, "sentinel:", printable(strings.TrimRight(line, "\n")))
	}
}
