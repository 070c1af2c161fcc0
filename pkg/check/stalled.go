package check

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/host"
)

// StalledJobs finds running jobs that have stopped moving.
type StalledJobs struct {
	cfg       *config.Config
	jobs      *RunningJobs
	component string
	limit     time.Duration
}

// NewStalledJobs watches for the workflow that has a MaxStep. A job's row does not
// name its workflow, so of several the most patient one speaks for all.
func NewStalledJobs(cfg *config.Config, jobs *RunningJobs) *StalledJobs {
	s := &StalledJobs{cfg: cfg, jobs: jobs}
	for _, component := range cfg.OfKind(config.KindWorkflow) {
		if limit := component.Workflow.MaxStep.Duration; limit > s.limit {
			s.component, s.limit = component.Name, limit
		}
	}
	return s
}

// Name implements [Check].
func (*StalledJobs) Name() string { return "jobs" }

// Watches implements [Check].
func (s *StalledJobs) Watches() []string {
	if s.limit == 0 {
		return nil
	}
	return []string{s.component}
}

// Run implements [Check].
func (s *StalledJobs) Run(ctx context.Context, poll Poll) (Findings, error) {
	if s.limit == 0 {
		return Findings{}, nil
	}
	jobs, err := s.jobs.list(ctx, poll, s)
	var found Findings
	for _, job := range jobs {
		moved := cmp.Or(job.UpdatedAt, job.CreatedAt)
		switch overdue := poll.Now.Sub(moved.Add(s.limit)); {
		case !moved.IsZero() && (overdue <= 0 || overdue > newsHorizon):
		case moved.IsZero() || job.UpdatedAt.IsZero() && job.Step > 0:
			// When it was created says nothing of how long it has been at a later step.
			err = fmt.Errorf("running job %.128q has no readable time in %s; check host.jobs.fields.updatedAt", job.ID, s.cfg.Host.Jobs.Fields.UpdatedAt)
		case !alert.ValidID(job.ID):
			err = unusableJobID(job)
		default:
			found.Failing = append(found.Failing, s.stall(job, moved, poll.Now))
		}
	}
	return found, err
}

func (s *StalledJobs) stall(job host.Job, moved, now time.Time) alert.Observation {
	place := "in step " + strconv.Itoa(job.Step)
	if job.Passed(job.Step) {
		place = "after step " + strconv.Itoa(job.Step)
	}
	if job.StepName != "" {
		place += " (" + job.StepName + ")"
	}
	// Between steps the incident is the next one's: the finished step would read as already recovered.
	step := job.Pending()
	// Each further spell is new evidence, or a job that stays still after a worker's recovery would never be heard of again.
	spells := now.Sub(moved) / s.limit
	return sightedAt(now, alert.Observation{
		ID:     "job:stalled:" + alert.Digest(job.ID, strconv.Itoa(step), job.StepName, stamp(moved.Add(spells*s.limit))),
		Source: alert.FromJob, Component: s.component, Type: alert.InngestStall, Severity: alert.Medium,
		JobID: job.ID, Step: step, OccurredAt: moved.Add(spells * s.limit), Diagnosis: alert.Diagnosis{Retryable: true},
		Message: fmt.Sprintf("the job has stood still %s for %s; the limit is %s", place, inMinutes(now.Sub(moved)), inMinutes(s.limit)),
	})
}

// unusableJobID keeps a failing job whose id no observation can carry from passing in silence.
func unusableJobID(job host.Job) error {
	return fmt.Errorf("job %.128q is failing, but an alert can name only ids of up to 128 letters, digits and _.:@=+-", job.ID)
}
