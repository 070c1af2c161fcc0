package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/detect"
	"github.com/rrq-factory/sentinel/pkg/inngest"
	"github.com/rrq-factory/sentinel/pkg/telemetry"
)

// The conditions of a workflow that belong to no job.
const (
	RunFailed     = "failed"
	RunOverdue    = "overrun"
	RunsStopped   = "stopped"
	RunUnanswered = "unanswered"
)

const (
	// runListLag is how late a run that has ended may appear in Inngest's lists.
	runListLag = 10 * time.Minute
	// firstRunLookBack keeps a new deployment from raising old history.
	firstRunLookBack = time.Hour
)

// RunReader is what the workflow check needs of Inngest.
type RunReader interface {
	Runs(context.Context, inngest.Query) ([]inngest.Run, error)
	JobIDs(context.Context, []inngest.Run) (map[string]string, error)
	EventField(ctx context.Context, run inngest.Run, field string) (string, error)
}

// RunMeter takes the workflow check's figures.
type RunMeter interface {
	Count(telemetry.Counter, int64, ...telemetry.Attr)
	Gauge(telemetry.Gauge, float64, ...telemetry.Attr)
}

// Workflows finds runs that failed, that take too long, and that never came.
type Workflows struct {
	cfg     *config.Config
	inngest RunReader
	meter   RunMeter
}

// NewWorkflows watches every workflow component.
func NewWorkflows(cfg *config.Config, runs RunReader, meter RunMeter) *Workflows {
	return &Workflows{cfg: cfg, inngest: runs, meter: meter}
}

// Name implements [Check].
func (*Workflows) Name() string { return "workflows" }

// Watches implements [Check].
func (w *Workflows) Watches() []string { return namesOfKind(w.cfg, config.KindWorkflow) }

// Run implements [Check].
func (w *Workflows) Run(ctx context.Context, poll Poll) (Findings, error) {
	since := poll.Now.Add(-firstRunLookBack)
	if !poll.LastSighted.IsZero() {
		since = poll.Now.Add(-min(poll.Now.Sub(poll.LastSighted)+runListLag, newsHorizon))
	}
	components := w.cfg.OfKind(config.KindWorkflow)
	looks, errs := make([]*workflowLook, len(components)), make([]error, len(components))
	var group sync.WaitGroup
	for i, component := range components {
		looks[i] = &workflowLook{Workflows: w, name: component.Name, workflow: component.Workflow, now: poll.Now, since: since}
		group.Go(func() { errs[i] = looks[i].run(ctx) })
	}
	group.Wait()

	var all Findings
	for _, look := range looks {
		all.Failing = append(all.Failing, look.found.Failing...)
		all.Well = append(all.Well, look.found.Well...)
	}
	if err := errors.Join(errs...); err != nil {
		return Findings{Failing: all.Failing}, err
	}
	// Counting only on a sighted poll, and only since the last one, counts each run once.
	for _, look := range looks {
		look.countEnded(cmp.Or(poll.LastSighted, since))
	}
	return all, nil
}

// workflowLook is one poll of one workflow.
type workflowLook struct {
	*Workflows
	name       string
	workflow   *config.Workflow
	now, since time.Time

	live  []inngest.Run
	ended []inngest.Run // since the look-back began, the last first
	found Findings
}

func (l *workflowLook) run(ctx context.Context) (err error) {
	if l.live, err = l.inngest.Runs(ctx, inngest.LiveRuns(l.workflow.Function)); err != nil {
		return err
	}
	l.meter.Gauge(telemetry.WorkflowRunsActive, float64(len(l.live)), telemetry.Component(l.name))
	if l.ended, err = l.list(ctx, inngest.Query{EndedSince: l.since, Statuses: []inngest.Status{inngest.Completed, inngest.Failed}}); err != nil {
		return err
	}
	return errors.Join(l.failures(ctx), l.overruns(ctx), l.stoppage(ctx), l.unanswered(ctx))
}

func (l *workflowLook) list(ctx context.Context, query inngest.Query) ([]inngest.Run, error) {
	query.Functions = []string{l.workflow.Function}
	return l.inngest.Runs(ctx, query)
}

func (l *workflowLook) failures(ctx context.Context) error {
	if len(l.ended) > 0 && l.ended[0].Completed() {
		l.well(RunFailed, l.ended[0].EndedAt, "run "+l.ended[0].ID+" completed")
	}
	if !slices.ContainsFunc(l.ended, inngest.Run.Failed) {
		return nil
	}
	// Outputs can be megabytes, so only those of failures are fetched.
	failed, err := l.list(ctx, inngest.Query{EndedSince: l.since, Statuses: []inngest.Status{inngest.Failed}, Output: true})
	if err != nil {
		return err
	}
	failed = slices.DeleteFunc(failed, l.rejected)
	jobs, err := l.jobsOf(ctx, failed)
	for _, run := range slices.Backward(failed) {
		job, known := jobs[run.ID]
		if !known {
			continue // Raised without its job, it would be a second alert once the job is known.
		}
		failure := alert.Observation{
			ID: "workflow:failed:" + run.ID, Type: alert.InngestStepFailure, JobID: job, OccurredAt: run.EndedAt,
			Message:   fmt.Sprintf("%s failed: %s", l.workflow.Function, cmp.Or(run.Message, "Inngest gives no reason")),
			Diagnosis: DiagnoseRun(run.Message), Evidence: alert.Evidence{RunID: run.ID},
		}
		if job == "" {
			failure.Condition = RunFailed
		}
		if job == "" && l.workflow.Every.Duration > 0 {
			failure.HighAfter = l.cfg.Limits.HighAfter.Duration // runs that come on time and all fail do no more than runs that stop coming
		}
		l.raise(failure)
	}
	return err
}

// DiagnoseRun reads a failed run's error. It never blames the input, which would
// permit an abort: a run only passes on, at second hand, what some step was told.
func DiagnoseRun(message string) alert.Diagnosis {
	cause := detect.Diagnose(message)
	if cause.Blame == alert.BlameInput {
		cause.Blame = ""
	}
	return cause.Diagnosis
}

func (l *workflowLook) rejected(run inngest.Run) bool {
	return slices.ContainsFunc(l.workflow.Rejections, func(phrase string) bool { return phrase != "" && strings.Contains(run.Message, phrase) })
}

// jobsOf treats an id that could not be a job's as none: an event's data is anybody's text.
func (l *workflowLook) jobsOf(ctx context.Context, runs []inngest.Run) (map[string]string, error) {
	jobs, err := l.inngest.JobIDs(ctx, runs)
	for run, job := range jobs {
		if !alert.ValidID(job) {
			jobs[run] = ""
		}
	}
	return jobs, err
}

func (l *workflowLook) raise(o alert.Observation) {
	o.Source, o.Component, o.Severity = alert.FromWorkflow, l.name, alert.Medium
	l.found.Failing = append(l.found.Failing, sightedAt(l.now, o))
}

func (l *workflowLook) well(condition string, since time.Time, evidence string) {
	l.found.Well = append(l.found.Well, Well{Component: l.name, Condition: condition, Since: since, Evidence: evidence})
}

func (l *workflowLook) countEnded(after time.Time) {
	counts := map[alert.Outcome]int64{alert.Succeeded: 0, alert.Failed: 0}
	for _, run := range l.ended {
		switch {
		case !run.EndedAt.After(after) || run.EndedAt.After(l.now):
		case run.Failed():
			counts[alert.Failed]++
		default:
			counts[alert.Succeeded]++
		}
	}
	for outcome, n := range counts {
		l.meter.Count(telemetry.WorkflowRunsFinished, n, telemetry.Component(l.name), telemetry.Outcome(outcome))
	}
}
