package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/rrq-factory/sentinel/pkg/alert"
)

// ErrMovedOn means that a job was left alone because it is no longer running at the step.
var ErrMovedOn = errors.New("the job has moved on")

const maxReason = 500

// SkipStep marks the job to go on without a component. Repeating it changes nothing.
func (h *Host) SkipStep(ctx context.Context, jobID string, step int, component string) error {
	err := h.editJob(ctx, jobID, func(job Job, _ item) (item, error) {
		if job.Skipped(component) {
			return nil, nil
		}
		// The map is written whole, since a nested SET fails on a row that has no map yet.
		skipped := item{}
		maps.Copy(skipped, job.skipped)
		skipped[component] = stringValue(skippedMark)
		return item{h.cfg.Host.Jobs.Fields.Skipped: &types.AttributeValueMemberM{Value: skipped}}, job.requireRunningAt(step)
	})
	if err != nil {
		return fmt.Errorf("skip %s in job %s: %w", component, jobID, err)
	}
	return nil
}

// AbortJob ends the job as failed. Repeating it with the same reason changes nothing.
func (h *Host) AbortJob(ctx context.Context, jobID string, step int, reason string) error {
	reason = strings.TrimSpace(alert.Clip(reason, maxReason))
	err := h.editJob(ctx, jobID, func(job Job, row item) (item, error) {
		jobs := h.cfg.Host.Jobs
		f := jobs.Fields
		if job.Failed() && job.At(step) && reason != "" && row.text(f.FailureReason) == reason {
			return nil, nil
		}
		now := row.timeLike(f.UpdatedAt, h.clock.Now())
		return item{
			f.Status:        stringValue(jobs.Failed),
			f.FailedStep:    stringValue(cmp.Or(job.StepName, strconv.Itoa(step))),
			f.FailureReason: stringValue(reason),
			f.FailedAt:      now,
			f.UpdatedAt:     now,
		}, job.requireRunningAt(step)
	})
	if err != nil {
		return fmt.Errorf("abort job %s: %w", jobID, err)
	}
	return nil
}

func (j Job) requireRunningAt(step int) error {
	switch {
	case !j.Running():
		return fmt.Errorf("%w: its status is %.40q", ErrMovedOn, j.Status)
	case j.Passed(step):
		return fmt.Errorf("%w: it has passed step %d", ErrMovedOn, step)
	case !j.At(step):
		return fmt.Errorf("%w: it is at step %d, not %d", ErrMovedOn, j.Step, step)
	}
	return nil
}

// editJob guards the status, which a running job always has, and so never creates a row.
func (h *Host) editJob(ctx context.Context, id string, decide func(Job, item) (item, error)) error {
	if h.jobs == nil {
		return errors.New("host.jobs is not configured")
	}
	f := h.cfg.Host.Jobs.Fields
	return h.jobs.edit(ctx, ids{jobSlot: id}, []string{f.Status, f.Step, f.StepStatus, f.Skipped}, func(row item) (item, error) {
		if row == nil {
			return nil, fmt.Errorf("%w: it is not in table %s", ErrMovedOn, h.jobs.name)
		}
		return decide(h.readJob(id, row), row)
	})
}

// MarkSpent raises a voice account's used characters for this UTC month to at least limit.
func (h *Host) MarkSpent(ctx context.Context, account string, limit int64) error {
	if h.usage == nil {
		return fmt.Errorf("mark account %s as spent: no usageTable is configured", account)
	}
	now := h.clock.Now().UTC()
	key := ids{accountSlot: account, monthSlot: now.Format("2006-01"), dateSlot: now.Format(time.DateOnly)}
	err := h.usage.edit(ctx, key, []string{h.usedField}, func(row item) (item, error) {
		if used, known := row.number(h.usedField); known && used >= limit {
			return nil, nil
		}
		return item{h.usedField: row.numberLike(h.usedField, limit)}, nil
	})
	if err != nil {
		return fmt.Errorf("mark account %s as spent: %w", account, err)
	}
	return nil
}
