package host

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	skippedMark   = "SKIPPED"
	parallelReads = 8
)

// Job is one piece of the host's work, as its row stood when read.
type Job struct {
	ID, UserID, ChannelID string
	// Status is as the host wrote it, for display. Ask the predicates what it means.
	Status string
	// Step is 0 until the job reports a numbered step.
	Step     int
	StepName string
	// A time that is missing or unreadable is zero.
	UpdatedAt, CreatedAt time.Time

	running, complete, failed bool
	stepComplete              bool
	skipped                   item
}

// Running reports whether the job is under way.
func (j Job) Running() bool { return j.running }

// Complete reports whether the job has finished well.
func (j Job) Complete() bool { return j.complete }

// Failed reports whether the host, or an abort, has ended the job as failed.
func (j Job) Failed() bool { return j.failed }

// Passed reports whether the step is behind the job.
func (j Job) Passed(step int) bool {
	return j.complete || j.Step > step || j.Step == step && j.stepComplete
}

// At reports whether the job has reached the step and not passed it. A job that failed there is still at it.
func (j Job) At(step int) bool { return j.Step == step && !j.Passed(step) }

// Pending is the first step that the job has not passed: the one it is at or, between steps, the next number.
func (j Job) Pending() int {
	if j.stepComplete {
		return j.Step + 1
	}
	return j.Step
}

// Skipped reports whether the job is marked to go on without the component.
func (j Job) Skipped(component string) bool { return j.skipped.says(component, skippedMark) }

func (h *Host) readJob(id string, row item) Job {
	jobs := h.cfg.Host.Jobs
	f := jobs.Fields
	job := Job{
		ID: id, UserID: row.text(f.User), ChannelID: row.text(f.Channel),
		Status: row.text(f.Status), StepName: row.text(f.StepName),
		UpdatedAt: row.time(f.UpdatedAt), CreatedAt: row.time(f.CreatedAt),
		running:      row.says(f.Status, jobs.Running...),
		complete:     row.says(f.Status, jobs.Complete),
		failed:       row.says(f.Status, jobs.Failed),
		stepComplete: row.says(f.StepStatus, jobs.Complete),
		skipped:      row.nested(f.Skipped),
	}
	if step, numbered := row.number(f.Step); numbered {
		job.Step = int(step)
	} else if job.StepName == "" {
		job.StepName = row.text(f.Step)
	}
	return job
}

// Job reads a job as it stands now. Without a jobs table, none is found.
func (h *Host) Job(ctx context.Context, id string) (Job, bool, error) {
	if h.jobs == nil || id == "" {
		return Job{}, false, nil
	}
	row, err := h.jobs.get(ctx, ids{jobSlot: id})
	if err != nil {
		return Job{}, false, fmt.Errorf("read job %s: %w", id, err)
	}
	if row == nil {
		return Job{}, false, nil
	}
	return h.readJob(id, row), true, nil
}

// RunningJobs lists the jobs under way, in order of id.
func (h *Host) RunningJobs(ctx context.Context) ([]Job, error) {
	if h.jobs == nil {
		return nil, nil
	}
	list := h.scanRunning
	if h.cfg.Host.Jobs.StatusIndex != "" {
		list = h.queryRunning
	}
	jobs, err := list(ctx)
	if err != nil {
		return nil, fmt.Errorf("list running jobs: %w", err)
	}
	slices.SortFunc(jobs, func(a, b Job) int { return strings.Compare(a.ID, b.ID) })
	return jobs, nil
}

func (h *Host) scanRunning(ctx context.Context) ([]Job, error) {
	var jobs []Job
	err := h.jobs.scan(ctx, func(key ids, row item) {
		if job := h.readJob(key[jobSlot], row); job.Running() {
			jobs = append(jobs, job)
		}
	})
	return jobs, err
}

// queryRunning takes only ids from the index, which lags and may hold nothing but keys.
func (h *Host) queryRunning(ctx context.Context) ([]Job, error) {
	cfg := h.cfg.Host.Jobs
	var spellings, jobIDs []string
	for _, status := range cfg.Running {
		spellings = append(spellings, status, strings.ToLower(status), strings.ToUpper(status))
	}
	for _, status := range distinct(spellings) {
		keys, err := h.jobs.lookUp(ctx, cfg.StatusIndex, cfg.Fields.Status, status)
		if err != nil {
			return nil, err
		}
		for _, key := range keys {
			jobIDs = append(jobIDs, key[jobSlot])
		}
	}
	jobIDs = distinct(jobIDs)
	jobs := make([]Job, len(jobIDs))
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(parallelReads)
	for i, id := range jobIDs {
		reads.Go(func() (err error) {
			jobs[i], _, err = h.Job(ctx, id)
			return err
		})
	}
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(jobs, func(job Job) bool { return !job.Running() }), nil
}

func distinct(words []string) []string {
	slices.Sort(words)
	return slices.Compact(words)
}
