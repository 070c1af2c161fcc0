package survey

import (
	"context"
	"slices"
	"time"

	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/fleet"
	"github.com/rrq-factory/sentinel/pkg/inngest"
	"github.com/rrq-factory/sentinel/pkg/ledger"
)

// Workflow is the run that owns the failed work.
type Workflow struct {
	Run inngest.Run
	// FromStep is where a rerun would start.
	FromStep string
	// NoRerun is why a rerun could repeat something that must not be repeated.
	NoRerun string
	// OtherRunLive is set when a workflow without jobs has started again by itself.
	OtherRunLive bool
	// AtWork names a worker or instance of the failed step that has outlived the run.
	AtWork string
}

// runLookback is how long before an alert its job's run may have ended.
const runLookback = 24 * time.Hour

func (w World) readWorkflow(ctx context.Context, s *Situation) error {
	a, workflow := s.Alert, s.Component.Workflow
	switch {
	case w.Inngest == nil:
	case a.JobID != "":
		run, found, err := w.Inngest.LatestRun(ctx, a.JobID, a.CreatedAt.Add(-runLookback))
		if found {
			s.Workflow = &Workflow{Run: run}
		}
		return err
	case workflow != nil && a.Context.RunID != "" && mayStillAct(a):
		run, err := w.Inngest.Run(ctx, a.Context.RunID)
		if err != nil || run.Function != workflow.Function {
			return err
		}
		s.Workflow = &Workflow{Run: run}
		s.Workflow.OtherRunLive, err = w.Inngest.LiveRun(ctx, workflow.Function)
		return err
	}
	return nil
}

func (w World) readTrace(ctx context.Context, s *Situation) error {
	trace, err := w.Inngest.Trace(ctx, s.Workflow.Run.ID)
	if err != nil {
		return err
	}
	if s.Workflow.FromStep, err = trace.FailedStep(); err != nil {
		s.Workflow.NoRerun = err.Error()
	}
	// A host can lose its own step updates, so the run's and the worker's own records are asked as well.
	for _, component := range w.Config.Sorted() {
		if !component.UnsafeToRepeat {
			continue
		}
		ran := component.WorkflowStep != "" && trace.Began(component.WorkflowStep)
		if !ran && component.Lambda != nil && s.Alert.JobID != "" {
			runs, err := w.Ledger.Runs(ctx, component.Lambda.Function, s.Alert.JobID)
			if err != nil {
				return err
			}
			ran = len(runs) > 0
		}
		if ran {
			s.Workflow.NoRerun = component.Name + " may already have run for this job, and is unsafe to repeat"
		}
	}
	return nil
}

// readStep looks for work that a rerun of the step would run beside: a run can die while what it started goes on.
func (w World) readStep(ctx context.Context, s *Situation) (err error) {
	for _, component := range w.Config.Sorted() {
		if s.Alert.JobID != "" && (component.Step == s.Alert.Step || component.Step == 0) {
			if s.Workflow.AtWork, err = w.atWork(ctx, s, component); s.Workflow.AtWork != "" || err != nil {
				break
			}
		}
	}
	return err
}

func (w World) atWork(ctx context.Context, s *Situation, component config.Component) (string, error) {
	switch component.Kind() {
	case config.KindLambda:
		runs, err := w.Ledger.Runs(ctx, component.Lambda.Function, s.Alert.JobID)
		if i := slices.IndexFunc(runs, func(run ledger.Run) bool { return run.Live(s.Now) && !s.died(run) }); i >= 0 {
			return component.Name + "'s request " + runs[i].RequestID, nil
		}
		return "", err
	case config.KindEC2:
		instances, err := w.Fleet.OfJob(ctx, component.Name, s.Alert.JobID)
		if i := slices.IndexFunc(instances, func(each fleet.Instance) bool { return !each.Gone() && each.ID != s.Alert.Context.InstanceID }); i >= 0 {
			return "instance " + instances[i].ID, nil
		}
		return "", err
	default:
		return "", nil
	}
}
