package inngest

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const (
	pageSize = 100
	// maxPages stops a cursor that never ends. Reaching it is an error, never a short answer.
	maxPages = 200
)

// Query selects runs. Its zero fields select everything.
type Query struct {
	Functions []string
	Statuses  []Status
	// QueuedSince keeps the runs queued from then on, the last queued first.
	QueuedSince time.Time
	// EndedSince, in its place, keeps the runs that ended from then on, the last ended first.
	EndedSince time.Time
	// Output asks for each run's Output, and with it a failure's Message.
	Output bool
	// Limit keeps only that many.
	Limit int
}

// LiveRuns selects the functions' runs that have not ended, however old.
func LiveRuns(functions ...string) Query {
	return Query{Functions: functions, Statuses: []Status{Queued, Running}}
}

func (q Query) values(app string) url.Values {
	values := url.Values{"appId": {app}, "functionId": q.Functions, "order": {"DESC"}, "limit": {strconv.Itoa(pageSize)}}
	for _, status := range q.Statuses {
		values.Add("status", string(status))
	}
	if !q.EndedSince.IsZero() {
		values.Set("timeField", "endedAt")
		values.Set("from", q.EndedSince.UTC().Format(time.RFC3339Nano))
	} else if !q.QueuedSince.IsZero() {
		values.Set("from", q.QueuedSince.UTC().Format(time.RFC3339Nano))
	}
	if q.Output {
		values.Set("includeOutput", "true")
	}
	if q.Limit > 0 {
		values.Set("limit", strconv.Itoa(min(q.Limit, pageSize)))
	}
	return values
}

// Runs lists the runs that match, to the last page.
func (c *Client) Runs(ctx context.Context, query Query) ([]Run, error) {
	runs, err := c.list(ctx, query)
	if err != nil {
		return nil, fmt.Errorf("list Inngest runs of %s: %w", strings.Join(query.Functions, ", "), err)
	}
	return runs, nil
}

func (c *Client) list(ctx context.Context, query Query) ([]Run, error) {
	if c.cfg == nil {
		return nil, errNotConfigured
	}
	values := query.values(c.cfg.App)
	var runs []Run
	for range maxPages {
		var reply struct {
			Data     []runJSON
			Metadata *struct{}
			Page     *struct {
				Cursor  string
				HasMore bool
			}
		}
		if err := c.get(ctx, "/v2/runs", values, &reply); err != nil {
			return nil, err
		}
		// An empty list is left out, so only the envelope tells no runs from some other server's JSON.
		if reply.Data == nil && reply.Metadata == nil && reply.Page == nil {
			return nil, errors.New("the reply is not a list of runs; check inngest.url")
		}
		for _, run := range reply.Data {
			runs = append(runs, c.run(run))
		}
		switch {
		case query.Limit > 0 && len(runs) >= query.Limit:
			return runs[:query.Limit], nil
		case reply.Page == nil || !reply.Page.HasMore:
			return runs, nil
		case reply.Page.Cursor == values.Get("cursor") || reply.Page.Cursor == "":
			return nil, errors.New("the reply promises more runs but gives no new cursor")
		}
		values.Set("cursor", reply.Page.Cursor)
	}
	return nil, fmt.Errorf("there are more than %d pages of them", maxPages)
}

// Run reads one run, with its output.
func (c *Client) Run(ctx context.Context, id string) (Run, error) {
	var reply struct{ Data runJSON }
	if err := c.get(ctx, runPath(id), url.Values{"includeOutput": {"true"}}, &reply); err != nil {
		return Run{}, fmt.Errorf("read Inngest run %s: %w", id, err)
	}
	if reply.Data.ID == "" {
		return Run{}, fmt.Errorf("read Inngest run %s: the reply holds no run", id)
	}
	return c.run(reply.Data), nil
}

// LiveRun reports whether any run of the function is queued or running.
func (c *Client) LiveRun(ctx context.Context, function string) (bool, error) {
	query := LiveRuns(function)
	query.Limit = 1
	runs, err := c.Runs(ctx, query)
	return len(runs) > 0, err
}
