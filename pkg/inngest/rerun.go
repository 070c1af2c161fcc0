package inngest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/rrq-factory/sentinel/pkg/rest"
)

var (
	// ErrRefused means that a rerun certainly did not start. After any other error from
	// [Client.Rerun] it may have: ask [Client.RerunOf].
	ErrRefused = errors.New("no rerun was started")
	// ErrNoFailedStep means that a run failed outside its steps, so that a rerun would repeat finished work.
	ErrNoFailedStep = errors.New("the run failed outside any step, and starting it over would repeat the steps that it finished")
)

// clockSkew is how far Inngest's clock may be behind ours.
const clockSkew = time.Minute

type span struct {
	StepID, Name       string
	Status             Status
	StartedAt, EndedAt time.Time
	Children           []span
}

// steps adds the last word on each step below s. A step's own children are its attempts.
func (s span) steps(found []span) []span {
	for _, child := range s.Children {
		if child.StepID == "" {
			found = child.steps(found)
		} else {
			found = append(slices.DeleteFunc(found, func(earlier span) bool { return earlier.StepID == child.StepID }), child)
		}
	}
	return found
}

// Trace is the steps that a run began.
type Trace []span

// Trace reads a run's steps.
func (c *Client) Trace(ctx context.Context, runID string) (Trace, error) {
	var reply struct{ Data struct{ RootSpan *span } }
	if err := c.get(ctx, runPath(runID)+"/trace", nil, &reply); err != nil {
		return nil, fmt.Errorf("read the trace of Inngest run %s: %w", runID, err)
	}
	if reply.Data.RootSpan == nil {
		return nil, fmt.Errorf("read the trace of Inngest run %s: the reply holds no trace", runID)
	}
	return reply.Data.RootSpan.steps(nil), nil
}

// Began reports whether the run began a step with this in its name.
func (steps Trace) Began(name string) bool {
	return slices.ContainsFunc(steps, func(step span) bool { return strings.Contains(strings.ToLower(step.Name), strings.ToLower(name)) })
}

// FailedStep is the step to rerun from: the first that failed and that the run did not go on after.
// It is "" if the run finished no step, so that starting over repeats nothing.
func (steps Trace) FailedStep() (stepID string, err error) {
	for _, step := range steps {
		caught := func(later span) bool { return !step.EndedAt.IsZero() && later.StartedAt.After(step.EndedAt) }
		if step.Status == Failed && !slices.ContainsFunc(steps, caught) {
			return step.StepID, nil
		}
	}
	if slices.ContainsFunc(steps, func(step span) bool { return step.Status == Completed }) {
		return "", ErrNoFailedStep
	}
	return "", nil
}

// Rerun starts the run again from a step, or from its beginning if stepID is "".
// Inngest takes no idempotency key, so the request is sent exactly once.
func (c *Client) Rerun(ctx context.Context, runID, stepID string) (newRunID string, err error) {
	var body struct {
		FromStep struct {
			StepID string `json:"stepId"`
		} `json:"fromStep,omitzero"`
	}
	body.FromStep.StepID = stepID
	request, err := c.request(ctx, runPath(runID)+"/rerun", nil)
	if err != nil {
		return "", fmt.Errorf("rerun %s: %w: %w", runID, ErrRefused, err)
	}
	var reply struct{ Data struct{ RunID string } }
	switch err := request.Post(ctx, body, &reply); {
	case refused(err):
		return "", fmt.Errorf("rerun %s: %w: %w", runID, ErrRefused, err)
	case err != nil:
		return "", fmt.Errorf("rerun %s, which may have started: %w", runID, err)
	case reply.Data.RunID == "":
		return "", fmt.Errorf("rerun %s, which may have started: the reply names no run", runID)
	}
	return reply.Data.RunID, nil
}

// refused includes 501, which is Inngest's answer for a run that a cron schedule started.
func refused(err error) bool {
	status := rest.Status(err)
	return errors.Is(err, rest.ErrNotSent) || status == http.StatusNotImplemented || status/100 == 4 && status != http.StatusRequestTimeout
}

// RerunOf finds the newest rerun of a run that was queued since the given time. The API does not
// name a rerun's original, but only a rerun is a later run of the same function on the same event.
func (c *Client) RerunOf(ctx context.Context, runID string, since time.Time) (Run, bool, error) {
	original, err := c.Run(ctx, runID)
	if err != nil || original.EventID == "" {
		return Run{}, false, err
	}
	if since = since.Add(-clockSkew); since.Before(original.QueuedAt) {
		since = original.QueuedAt
	}
	runs, err := c.Runs(ctx, Query{Functions: []string{original.Function}, QueuedSince: since})
	runs = slices.DeleteFunc(runs, func(run Run) bool { return run.EventID != original.EventID || compareAge(run, original) <= 0 })
	if len(runs) == 0 {
		return Run{}, false, err
	}
	return slices.MaxFunc(runs, compareAge), true, nil
}
