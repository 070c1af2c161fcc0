package inngest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/rest"
)

const (
	parallelReads = 8
	// maxRemembered bounds the cache of events' fields, and maxField each entry.
	maxRemembered = 20_000
	maxField      = 256
	// eventLag is how long after its run was queued an event may still be on its way to the API.
	eventLag = 5 * time.Minute
	// defaultLookBack is how far LatestRun looks for ended runs when it is not told.
	defaultLookBack = 24 * time.Hour
)

type eventField struct{ event, field string }

// EventField is the text of a field, or dotted path, in the data of the event that started the run.
// It is "" if there is no such field, or the event has expired. Events never change, so each is read once.
func (c *Client) EventField(ctx context.Context, run Run, field string) (string, error) {
	if run.EventID == "" || field == "" {
		return "", nil
	}
	key := eventField{run.EventID, field}
	c.mu.Lock()
	value, known := c.fields[key]
	c.mu.Unlock()
	if known {
		return value, nil
	}

	var reply struct {
		Data *struct{ Data json.RawMessage }
	}
	err := c.get(ctx, "/v1/events/"+url.PathEscape(run.EventID), nil, &reply)
	if rest.Status(err) == http.StatusNotFound && c.clock.Since(run.QueuedAt) > eventLag {
		return "", nil
	}
	if err == nil && reply.Data == nil {
		err = errors.New("the reply holds no event")
	}
	if err != nil {
		return "", fmt.Errorf("read the event of Inngest run %s: %w", run.ID, err)
	}
	value = alert.Clip(scalar(lookUp(reply.Data.Data, field)), maxField)

	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.fields) >= maxRemembered {
		clear(c.fields)
	}
	c.fields[key] = value
	return value, nil
}

// JobIDs maps the id of each run to its job's, which is "" if it has none.
// A run whose event could not be read is left out, and is the cause of an error.
func (c *Client) JobIDs(ctx context.Context, runs []Run) (map[string]string, error) {
	found, read := make([]string, len(runs)), make([]bool, len(runs))
	var reads errgroup.Group
	reads.SetLimit(parallelReads)
	for i, run := range runs {
		reads.Go(func() (err error) {
			if workflow := c.workflows[run.Function]; workflow != nil {
				found[i], err = c.EventField(ctx, run, workflow.JobField)
			}
			read[i] = err == nil
			return err
		})
	}
	err := reads.Wait()
	jobs := make(map[string]string, len(runs))
	for i, run := range runs {
		if read[i] {
			jobs[run.ID] = found[i]
		}
	}
	return jobs, err
}

// LatestRun finds the job's live run, however old, or else the newest of its runs that ended
// since the given time (a day ago, if that is zero). Reruns count.
func (c *Client) LatestRun(ctx context.Context, jobID string, since time.Time) (Run, bool, error) {
	var functions []string
	for function, workflow := range c.workflows {
		if workflow.JobField != "" {
			functions = append(functions, function)
		}
	}
	if len(functions) == 0 || jobID == "" {
		return Run{}, false, nil
	}
	slices.Sort(functions)

	// Live runs come first, so that one which ends between the two lists is in both, not neither.
	if run, found, err := c.newestOfJob(ctx, jobID, LiveRuns(functions...)); found || err != nil {
		return run, found, err
	}
	run, found, err := c.newestOfJob(ctx, jobID, Query{
		Functions: functions, Statuses: []Status{Completed, Failed, Cancelled},
		EndedSince: cmp.Or(since, c.clock.Now().Add(-defaultLookBack)),
	})
	if run.Failed() {
		// Only the message is at stake, and other jobs' outputs are too large to list for it.
		if detailed, err := c.Run(ctx, run.ID); err == nil {
			run.Message = detailed.Message
		}
	}
	return run, found, err
}

func (c *Client) newestOfJob(ctx context.Context, jobID string, query Query) (Run, bool, error) {
	runs, err := c.Runs(ctx, query)
	if err != nil {
		return Run{}, false, err
	}
	jobs, err := c.JobIDs(ctx, runs)
	slices.SortFunc(runs, compareAge)
	for _, run := range slices.Backward(runs) {
		job, read := jobs[run.ID]
		if !read {
			return Run{}, false, err // It may be this job's.
		}
		if job == jobID {
			return run, true, nil
		}
	}
	return Run{}, false, nil
}
