package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"golang.org/x/sync/errgroup"
)

// State is how a run stands.
type State string

// The states. A run that timed out or was killed stays Running; see [Run.Live].
const (
	Running   State = "running"
	Succeeded State = "succeeded"
	Failed    State = "failed"
)

// Run is the record of one invocation.
type Run struct {
	State     State  `json:"state"`
	RequestID string `json:"requestId"`
	JobID     string `json:"jobId"`
	// Digest identifies the input.
	Digest string `json:"digest"`
	// AttemptID is set on SENTINEL's own re-runs.
	AttemptID string `json:"attemptId,omitempty"`
	// ByKit is false for a run learned from an on-failure destination. Such a
	// worker may leave no receipts, and its later successes go unrecorded.
	ByKit     bool      `json:"byKit"`
	StartedAt time.Time `json:"startedAt"`
	// Deadline is when Lambda ends the invocation.
	Deadline   time.Time `json:"deadline,omitzero"`
	FinishedAt time.Time `json:"finishedAt,omitzero"`
	// Message says why it failed. It is the worker's own text: redact it before use.
	Message string `json:"message,omitempty"`
}

// Live reports whether the invocation may still be at work.
func (r Run) Live(now time.Time) bool { return r.State == Running && now.Before(r.Deadline) }

const (
	// maxRuns is the most distinct inputs that one job may give one function.
	maxRuns       = 2000
	parallelReads = 16
)

// Runs returns the latest run on each input that a job gave a function, in order of starting.
func (l *Ledger) Runs(ctx context.Context, function, jobID string) ([]Run, error) {
	keys, err := l.list(ctx, runKey(function, jobID, ""))
	if err != nil {
		return nil, err
	}
	runs := make([]Run, len(keys))
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(parallelReads)
	for i, key := range keys {
		reads.Go(func() (err error) {
			runs[i], _, err = l.getRun(ctx, key)
			return err
		})
	}
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	runs = slices.DeleteFunc(runs, func(run Run) bool { return run.State == "" }) // expired since the listing
	slices.SortStableFunc(runs, func(a, b Run) int { return a.StartedAt.Compare(b.StartedAt) })
	return runs, nil
}

// Run returns the latest run on one input, and whether there is one.
func (l *Ledger) Run(ctx context.Context, function, jobID, digest string) (Run, bool, error) {
	run, _, err := l.getRun(ctx, runKey(function, jobID, digest))
	return run, run.State != "", err
}

// Receipt returns the run that claimed an attempt, and whether any has.
func (l *Ledger) Receipt(ctx context.Context, function, attemptID string) (Run, bool, error) {
	run, _, err := l.getRun(ctx, receiptKey(function, attemptID))
	return run, run.State != "", err
}

// getRun returns the zero Run where there is none.
func (l *Ledger) getRun(ctx context.Context, key string) (run Run, etag *string, err error) {
	found, err := l.get(ctx, key)
	if errors.Is(err, ErrMissing) {
		return Run{}, nil, nil
	}
	if err != nil {
		return Run{}, nil, err
	}
	if json.Unmarshal(found.body, &run) != nil || !slices.Contains([]State{Running, Succeeded, Failed}, run.State) {
		return Run{}, nil, l.failure("read", key, errors.New("it is not the record of a run"))
	}
	return run, found.etag, nil
}

func (l *Ledger) list(ctx context.Context, prefix string) ([]string, error) {
	var keys []string
	pages := s3.NewListObjectsV2Paginator(l.client, &s3.ListObjectsV2Input{Bucket: &l.bucket, Prefix: &prefix})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, l.failure("list", prefix, err)
		}
		for _, entry := range page.Contents {
			keys = append(keys, aws.ToString(entry.Key))
		}
		if len(keys) > maxRuns {
			return nil, l.failure("list", prefix, fmt.Errorf("the job has more than %d inputs; give each job an id of its own", maxRuns))
		}
	}
	return keys, nil
}
