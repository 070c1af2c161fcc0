package check

import (
	"context"
	"sync"
	"time"

	"github.com/rrq-factory/sentinel/pkg/host"
)

// JobLister is what the stalled-job and asset checks need of the host.
type JobLister interface {
	RunningJobs(context.Context) ([]host.Job, error)
}

// RunningJobs lets several checks share one listing a poll, which may be a scan of the whole table.
type RunningJobs struct {
	host JobLister

	mu     sync.Mutex
	polled time.Time
	served map[Check]bool
	jobs   []host.Job
	err    error
}

// NewRunningJobs makes the listing to pass to both [NewStalledJobs] and [NewAssets].
func NewRunningJobs(host JobLister) *RunningJobs { return &RunningJobs{host: host} }

// list reads anew for a new poll, which a check that asks again has begun whatever the time says.
// The result is shared, and must not be changed.
func (r *RunningJobs) list(ctx context.Context, poll Poll, asker Check) ([]host.Job, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.served == nil || r.served[asker] || !r.polled.Equal(poll.Now) {
		r.jobs, r.err = r.host.RunningJobs(ctx)
		r.polled, r.served = poll.Now, map[Check]bool{}
	}
	r.served[asker] = true
	return r.jobs, r.err
}
