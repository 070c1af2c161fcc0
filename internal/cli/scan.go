package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/logfile"
	"github.com/rrq-factory/sentinel/pkg/scan"
)

const (
	standardInput = "-"
	// scanMemory has garbage collected sooner when a log that is all failures fills the scanner's tables.
	scanMemory = 42 << 20
)

func scanCommand(app *App) *cobra.Command {
	var component string
	var asJSON bool
	command := &cobra.Command{
		Use:   "scan [--component NAME] [--json] FILE...",
		Short: "Find the failures in saved logs",
		Long: `Run the forwarder's detector over saved logs, offline, and list each failure once.

A FILE may hold subscription events, the output of aws logs filter-log-events,
get-log-events or tail, a CSV or JSON export from the console or Logs Insights,
an export to S3, or a function's own lines, gzipped or not. A directory stands
for every file under it, and - or no FILE for standard input.

The exit code is 0 when all the input was read, whether or not it shows failures.`,
		Example: `  aws logs tail /aws/lambda/resize --since 1d | sentinel scan --component resize
  sentinel scan log-events-viewer-result.csv
  sentinel scan --json export/ | jq -r .jobId`,
		DisableFlagsInUseLine: true,
		RunE: func(command *cobra.Command, paths []string) error {
			if component != "" && !alert.ValidID(component) {
				return usageErrorf("--component %q is not a name: use letters, digits, - and _", component)
			}
			if len(paths) == 0 && isTerminal(app.Stdin) {
				return usageErrorf("name a file to scan, or pipe a log in")
			} else if len(paths) == 0 {
				paths = []string{standardInput}
			}
			cfg, err := app.Config()
			if err != nil {
				return err
			}
			if app.ownsProcess {
				debug.SetMemoryLimit(scanMemory)
			}
			run := &scanRun{
				app: app, asJSON: asJSON, out: bufio.NewWriter(app.Stdout),
				progress: newProgress(app), counts: map[failureKind]int{},
			}
			run.scanner = scan.New(cfg, component, run.print)
			return run.scanAll(command.Context(), paths)
		},
	}
	command.Flags().StringVar(&component, "component", "", "the `NAME` of the component that wrote the logs (default: from the log group, else the lines' tags)")
	command.Flags().BoolVar(&asJSON, "json", false, "print a line of JSON for each failure, and the summary on standard error")
	return command
}

// scanRun is one use of the scan command.
type scanRun struct {
	app      *App
	asJSON   bool
	out      *bufio.Writer
	progress *progress
	scanner  *scan.Scanner

	counts                map[failureKind]int
	files, events, unread int
}

type failureKind struct {
	component string
	kind      alert.Type
}

// scannedFailure is a line of --json.
type scannedFailure struct {
	Component string         `json:"component"`
	Type      alert.Type     `json:"type"`
	Severity  alert.Severity `json:"severity"`
	JobID     string         `json:"jobId"`
	Retryable bool           `json:"retryable"`
	Message   string         `json:"message"`
	RequestID string         `json:"requestId,omitempty"`
	Time      time.Time      `json:"time,omitzero"`
}

func (r *scanRun) scanAll(ctx context.Context, paths []string) error {
	for _, path := range paths {
		if path == standardInput {
			r.scanFile(ctx, "standard input", r.app.Stdin, 0)
		} else {
			r.scanPath(ctx, path)
		}
	}
	if err := cmp.Or(r.scanner.Finish(), r.out.Flush(), r.summarise(), r.out.Flush()); err != nil {
		return fmt.Errorf("write the results: %w", err)
	}
	if ctx.Err() == nil && r.unread > 0 {
		return &ExitError{Code: exitFailure}
	}
	return ctx.Err()
}

func (r *scanRun) scanPath(ctx context.Context, path string) {
	file, err := os.Open(path)
	if err != nil {
		r.refuse(path, err)
		return
	}
	defer file.Close()
	switch info, err := file.Stat(); {
	case err != nil:
		r.refuse(path, err)
	case info.IsDir():
		r.scanDirectory(ctx, path)
	default:
		r.scanFile(ctx, path, file, info.Size())
	}
}

func (r *scanRun) scanDirectory(ctx context.Context, path string) {
	before := r.files + r.unread
	// The separator at the end has a link to a directory followed.
	root := strings.TrimSuffix(path, string(filepath.Separator)) + string(filepath.Separator)
	err := filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			r.refuse(name, err)
		case name != root && strings.HasPrefix(entry.Name(), ".") && entry.IsDir():
			return fs.SkipDir
		case strings.HasPrefix(entry.Name(), "."), entry.Name() == "aws-logs-write-test": // an export to S3 leaves that behind
		default:
			// Links to files are followed. Links to directories could loop, and a pipe could block.
			if info, err := os.Stat(name); err != nil || info.Mode().IsRegular() {
				r.scanPath(ctx, name)
			}
		}
		return ctx.Err()
	})
	if err == nil && r.files+r.unread == before {
		r.refuse(path, errors.New("the directory holds no files"))
	}
}

func (r *scanRun) scanFile(ctx context.Context, name string, file io.Reader, size int64) {
	events, err := r.scanner.Read(ctx, r.progress.watch(name, file, size))
	r.progress.erase()
	r.events += events
	switch {
	case ctx.Err() != nil || r.scanner.Err() != nil:
		r.unread++ // scanAll says why
	case err != nil:
		r.refuse(name, err)
	case events == 0:
		r.app.complain(fmt.Errorf("%s: holds no log events", printable(name)))
		fallthrough
	default:
		r.files++
	}
}

func (r *scanRun) refuse(name string, err error) {
	r.unread++
	if located, ok := errors.AsType[*logfile.Error](err); ok {
		name, err = fmt.Sprintf("%s: line %d", name, located.Line), located.Err
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	r.app.complain(fmt.Errorf("%s: %w", printable(name), err))
}

func (r *scanRun) print(o alert.Observation) error {
	r.counts[failureKind{o.Component, o.Type}]++
	if r.progress.erase(); r.progress.enabled {
		defer r.out.Flush() // before the progress line returns; a later Flush reports any error
	}
	if r.asJSON {
		return writeJSONLines(r.out, scannedFailure{o.Component, o.Type, o.Severity, o.JobID, o.Retryable, o.Message, o.Evidence.RequestID, o.OccurredAt})
	}
	when, retry := "(no time)", "not retryable"
	if !o.OccurredAt.IsZero() {
		when = o.OccurredAt.Format(time.RFC3339)
	}
	if o.Retryable {
		retry = "retryable"
	}
	const shownMessage = 240
	_, err := fmt.Fprintf(r.out, "%s  %s  %s  %s  job %s  request %s  %s\n    %s\n", when, o.Severity, o.Type, o.Component,
		cmp.Or(o.JobID, "-"), cmp.Or(o.Evidence.RequestID, "-"), retry, printable(alert.Clip(o.Message, shownMessage)))
	return err
}

func (r *scanRun) summarise() error {
	if r.files == 0 && len(r.counts) == 0 {
		return nil // nothing was understood, which "0 failures" would hide
	}
	var rows [][]string
	total, unplaced := 0, false
	for _, k := range slices.SortedFunc(maps.Keys(r.counts), func(a, b failureKind) int {
		return cmp.Or(cmp.Compare(a.component, b.component), cmp.Compare(a.kind, b.kind))
	}) {
		rows = append(rows, []string{k.component, string(k.kind), humanize.Comma(int64(r.counts[k]))})
		total, unplaced = total+r.counts[k], unplaced || k.component == scan.UnknownComponent
	}
	var text strings.Builder
	if total > 0 {
		text.WriteString("\n")
		if err := writeTable(&text, []string{"COMPONENT", "TYPE", "FAILURES"}, rows); err != nil {
			return err
		}
		text.WriteString("\n")
	}
	fmt.Fprintf(&text, "%s in %s from %s.\n", english.Plural(total, "failure", ""), english.Plural(r.events, "log event", ""), english.Plural(r.files+r.unread, "file", ""))
	if r.unread > 0 {
		fmt.Fprintf(&text, "%s could not be read to the end, so there may be more.\n", english.Plural(r.unread, "file", ""))
	}
	if unplaced {
		text.WriteString("Where a log does not name its component, --component does.\n")
	}
	var to io.Writer = r.out
	if r.asJSON {
		to = r.app.Stderr
	}
	_, err := io.WriteString(to, text.String())
	return err
}
