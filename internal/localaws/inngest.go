package localaws

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	inngestPrefix    = "_inngest"
	inngestPageSize  = 20
	maxRunsPerPage   = 100
	maxEventsPerPage = 51
)

// Each pattern captures the id in the path, if it has one.
var inngestRoutes = []struct {
	operation string
	pattern   *regexp.Regexp
	serve     func(c *Cloud, r *request, id string) reply
}{
	{"ListRuns", regexp.MustCompile(`^GET /v2/runs()$`), (*Cloud).listRuns},
	{"ListEventRuns", regexp.MustCompile(`^GET /v2/events/([^/]+)/runs$`), (*Cloud).listRuns},
	{"GetRun", regexp.MustCompile(`^GET /v2/runs/([^/]+)$`), (*Cloud).getRun},
	{"GetTrace", regexp.MustCompile(`^GET /v2/runs/([^/]+)/trace$`), (*Cloud).getRun},
	{"Rerun", regexp.MustCompile(`^POST /v2/runs/([^/]+)/rerun$`), (*Cloud).rerun},
	{"ListEvents", regexp.MustCompile(`^GET /v1/events()$`), (*Cloud).listEvents},
	{"GetEvent", regexp.MustCompile(`^GET /v1/events/([^/]+)$`), (*Cloud).getEvent},
}

func inngestV1Error(status int, code, message string) reply {
	return jsonReply(object{"error": code + ": " + message, "status": status}).withStatus(status)
}

func inngestV2Error(status int, code, message string) reply {
	return jsonReply(object{"errors": []object{{"code": code, "message": message}}}).withStatus(status)
}

func (c *Cloud) routeInngest(r *request) action {
	path := strings.TrimPrefix(r.URL.Path, "/"+inngestPrefix)
	r.call.Target = strings.TrimPrefix(r.URL.RequestURI(), "/"+inngestPrefix)
	if strings.HasPrefix(path, "/v1/") {
		r.fail = inngestV1Error
	}
	for _, route := range inngestRoutes {
		if match := route.pattern.FindStringSubmatch(r.Method + " " + path); match != nil {
			r.call.Operation = route.operation
			return func() reply {
				if r.Header.Get("Authorization") != "Bearer "+InngestKey {
					return r.fail(http.StatusUnauthorized, "unauthorized", "the key is missing or invalid")
				}
				return route.serve(c, r, match[1])
			}
		}
	}
	return r.unsupported()
}

func (r *request) notFound(id string) reply {
	return r.fail(http.StatusNotFound, "not_found", id+" was not found")
}

// window reads two optional RFC 3339 parameters into a test of whether a time lies between them.
func window(query url.Values, from, until string) (func(time.Time) bool, error) {
	var bounds [2]time.Time
	for i, name := range []string{from, until} {
		if query.Has(name) {
			if err := bounds[i].UnmarshalText([]byte(query.Get(name))); err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	return func(t time.Time) bool { return !t.Before(bounds[0]) && (bounds[1].IsZero() || !t.After(bounds[1])) }, nil
}

// after drops the entries up to the one that a cursor names, so that new entries shift no page.
func after[T any](entries []T, cursor string, id func(T) string) []T {
	return entries[slices.IndexFunc(entries, func(entry T) bool { return id(entry) == cursor })+1:]
}

var runTimes = map[string]func(Run) time.Time{
	"queuedAt":  func(r Run) time.Time { return r.QueuedAt },
	"startedAt": func(r Run) time.Time { return r.StartedAt },
	"endedAt":   func(r Run) time.Time { return r.EndedAt },
}

func (c *Cloud) listRuns(r *request, eventID string) reply {
	query := r.URL.Query()
	limit := cmp.Or(number(query.Get("limit")), inngestPageSize)
	timeOf := runTimes[cmp.Or(query.Get("timeField"), "queuedAt")]
	within, err := window(query, "from", "until")
	switch {
	case err != nil:
		return r.refuse("invalid_field_format", err.Error())()
	case timeOf == nil || limit < 1 || limit > maxRunsPerPage:
		return r.refuse("invalid_field_format", "timeField must be queuedAt, startedAt or endedAt, and limit at most 100")()
	case query.Has("functionId") && !query.Has("appId"):
		return r.refuse("missing_field", "functionId requires appId")()
	}
	allows := func(parameter, value string) bool {
		return !query.Has(parameter) || slices.ContainsFunc(query[parameter], func(v string) bool { return strings.EqualFold(v, value) })
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	runs := c.inngest.runs.list()
	slices.SortStableFunc(runs, func(a, b Run) int { return timeOf(a).Compare(timeOf(b)) })
	if !strings.EqualFold(query.Get("order"), "asc") {
		slices.Reverse(runs)
	}
	runs = slices.DeleteFunc(after(runs, query.Get("cursor"), func(run Run) string { return run.ID }), func(run Run) bool {
		wanted := emptyOr(eventID, run.EventID) && !timeOf(run).IsZero() && within(timeOf(run)) &&
			allows("status", string(run.Status)) && allows("appId", run.AppID) && allows("functionId", run.FunctionID)
		return !wanted
	})
	runs, more := page(runs, "", c.pageLimit(limit, maxRunsPerPage))
	out, paging := object{}, object{"limit": limit}
	if more != "" {
		paging["hasMore"], paging["cursor"] = true, runs[len(runs)-1].ID
	}
	var data []runJSON
	for _, run := range runs {
		data = append(data, c.renderRun(r, run))
		out["data"] = data // Like every empty field, it is absent when there are no runs.
	}
	out["page"], out["metadata"] = paging, object{"fetchedAt": r.call.At}
	return jsonReply(out)
}

type runJSON struct {
	ID         string          `json:"id"`
	Function   object          `json:"function"`
	App        object          `json:"app"`
	Status     RunStatus       `json:"status"`
	QueuedAt   time.Time       `json:"queuedAt"`
	StartedAt  time.Time       `json:"startedAt,omitzero"`
	EndedAt    time.Time       `json:"endedAt,omitzero"`
	DurationMs string          `json:"durationMs,omitempty"`
	Trigger    object          `json:"trigger,omitempty"`
	Output     json.RawMessage `json:"output,omitempty"`
}

type spanJSON struct {
	Name      string     `json:"name"`
	Status    RunStatus  `json:"status"`
	StepID    string     `json:"stepId,omitempty"`
	StartedAt time.Time  `json:"startedAt,omitzero"`
	EndedAt   time.Time  `json:"endedAt,omitzero"`
	Children  []spanJSON `json:"children,omitempty"`
}

func (c *Cloud) renderRun(r *request, run Run) runJSON {
	out := runJSON{
		ID: run.ID, Function: object{"id": run.FunctionID, "name": run.FunctionID}, App: object{"id": run.AppID},
		Status: run.Status, QueuedAt: run.QueuedAt.UTC(), StartedAt: run.StartedAt.UTC(), EndedAt: run.EndedAt.UTC(),
	}
	if run.EventID != "" {
		event, _ := c.event(run.EventID)
		out.Trigger = object{"eventIds": []string{run.EventID}, "eventName": event.Name}
	}
	if !run.EndedAt.IsZero() {
		out.DurationMs = strconv.FormatInt(run.EndedAt.Sub(run.StartedAt).Milliseconds(), 10)
	}
	if r.URL.Query().Get("includeOutput") == "true" {
		out.Output = run.Output
	}
	return out
}

func (s Step) id() string { return cmp.Or(s.ID, s.Name) }

func (r *Run) trace() object {
	root := spanJSON{Name: r.FunctionID, Status: r.Status, StartedAt: r.StartedAt.UTC(), EndedAt: r.EndedAt.UTC()}
	for _, step := range r.Steps {
		root.Children = append(root.Children, spanJSON{
			Name: step.Name, Status: cmp.Or(step.Status, RunCompleted), StepID: step.id(),
			StartedAt: step.StartedAt.UTC(), EndedAt: step.EndedAt.UTC(),
		})
	}
	return object{"runId": r.ID, "rootSpan": root}
}

func (r *request) data(data any) reply {
	return jsonReply(object{"data": data, "metadata": object{"fetchedAt": r.call.At}})
}

func (c *Cloud) getRun(r *request, id string) reply {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch run := c.run(id); {
	case run == nil:
		return r.notFound(id)
	case r.call.Operation == "GetTrace":
		return r.data(run.trace())
	default:
		return r.data(c.renderRun(r, *run))
	}
}

func (c *Cloud) rerun(r *request, id string) reply {
	var in struct{ FromStep struct{ StepID string } }
	if len(r.body) > 0 {
		if err := json.Unmarshal(r.body, &in); err != nil {
			return r.malformed(err)()
		}
	}
	runs := c.Runs()
	i := slices.IndexFunc(runs, func(run Run) bool { return run.ID == id })
	if i < 0 {
		return r.notFound(id)
	}
	original := runs[i]
	run := Run{AppID: original.AppID, FunctionID: original.FunctionID, EventID: original.EventID, RerunOf: id, FromStep: in.FromStep.StepID}
	if run.FromStep != "" {
		from := slices.IndexFunc(original.Steps, func(s Step) bool { return s.id() == run.FromStep })
		if from < 0 {
			return r.refuse("invalid_request", "the run has no step "+run.FromStep)()
		}
		run.Steps = slices.Clone(original.Steps[:from])
	}
	c.mu.Lock()
	run = c.addRun(run)
	notify := c.inngest.onRerun
	c.mu.Unlock()
	if notify != nil {
		notify(run)
	}
	return r.data(object{"runId": run.ID})
}

func (c *Cloud) listEvents(r *request, _ string) reply {
	query := r.URL.Query()
	if !query.Has("received_after") {
		query.Set("received_after", r.call.At.Add(-time.Hour).Format(time.RFC3339Nano))
	}
	within, err := window(query, "received_after", "received_before")
	if err != nil {
		return r.refuse("invalid_request", err.Error())()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	events := c.inngest.events.list()
	slices.SortStableFunc(events, func(a, b Event) int { return a.ReceivedAt.Compare(b.ReceivedAt) })
	slices.Reverse(events)
	data := []object{}
	for _, event := range after(events, query.Get("cursor"), func(e Event) string { return e.ID }) {
		if emptyOr(query.Get("name"), event.Name) && within(event.ReceivedAt) {
			data = append(data, event.render())
		}
	}
	data, _ = page(data, "", c.pageLimit(cmp.Or(number(query.Get("limit")), inngestPageSize), maxEventsPerPage))
	return r.data(data)
}

func (c *Cloud) getEvent(r *request, id string) reply {
	c.mu.Lock()
	defer c.mu.Unlock()
	event, found := c.event(id)
	if !found {
		return r.notFound(id)
	}
	return r.data(event.render())
}

func (e Event) render() object {
	return object{"internal_id": e.ID, "id": e.ID, "name": e.Name, "data": e.Data, "ts": e.ReceivedAt.UnixMilli(), "received_at": e.ReceivedAt.UTC()}
}
