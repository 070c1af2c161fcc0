package localaws

import (
	"encoding/json"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func askInngest(c *Cloud, method, path, body string) document {
	_, text := fetch(method, c.InngestURL()+path, body, "Authorization", "Bearer "+InngestKey)
	return reply{body: []byte(text)}.document()
}

func listed(answer document) (ids []string) {
	for _, entry := range field[[]document](answer, "data") {
		ids = append(ids, entry.text("id"))
	}
	return ids
}

func TestRunsAreFilteredAndPagedNewestFirst(t *testing.T) {
	c, clock := start(t)
	for _, run := range []Run{{ID: "a", Status: RunFailed}, {ID: "b"}, {ID: "c", Status: RunFailed}} {
		c.AddRun(run)
		clock.Advance(time.Minute)
	}
	first := askInngest(c, http.MethodGet, "/v2/runs?status=FAILED&limit=1", "")
	require.Equal(t, []string{"c"}, listed(first))
	second := askInngest(c, http.MethodGet, "/v2/runs?status=FAILED&limit=1&cursor="+field[document](first, "page").text("cursor"), "")
	require.Equal(t, []string{"a"}, listed(second))
	require.NotContains(t, field[document](second, "page"), "hasMore")

	c.SetRunStatus("b", RunCompleted)
	require.Equal(t, []string{"b"}, listed(askInngest(c, http.MethodGet, "/v2/runs?timeField=endedAt&from=2026-03-01T12:02:30Z", "")))
	status, _ := fetch(http.MethodGet, c.InngestURL()+"/v2/runs", "", "Authorization", "Bearer other")
	require.Equal(t, http.StatusUnauthorized, status)
}

func TestARerunIsANewRunOfTheSameEvent(t *testing.T) {
	c, _ := start(t)
	event := c.AddEvent(Event{Name: "video/create", Data: json.RawMessage(`{"job":"j1"}`)})
	failed := c.AddRun(Run{EventID: event, Status: RunFailed, Steps: []Step{{Name: "script"}, {Name: "render", Status: RunFailed}}})
	c.OnRerun(func(run Run) { c.SetRunStatus(run.ID, RunCompleted) })
	require.Contains(t, string(askInngest(c, http.MethodGet, "/v2/runs/"+failed+"/trace", "")["data"]), `"status":"FAILED","stepId":"render"`)

	require.Contains(t, askInngest(c, http.MethodPost, "/v2/runs/"+failed+"/rerun", `{"fromStep":{"stepId":"other"}}`), "errors")
	rerun := field[document](askInngest(c, http.MethodPost, "/v2/runs/"+failed+"/rerun", `{"fromStep":{"stepId":"render"}}`), "data").text("runId")
	require.Equal(t, []string{rerun, failed}, listed(askInngest(c, http.MethodGet, "/v2/events/"+event+"/runs", "")))
	require.Equal(t, "COMPLETED", field[document](askInngest(c, http.MethodGet, "/v2/runs/"+rerun, ""), "data").text("status"))

	require.Equal(t, []string{event}, listed(askInngest(c, http.MethodGet, "/v1/events?name=video/create", "")))
	require.Empty(t, listed(askInngest(c, http.MethodGet, "/v1/events?cursor="+event, "")))
	require.JSONEq(t, `{"job":"j1"}`, string(field[document](askInngest(c, http.MethodGet, "/v1/events/"+event, ""), "data")["data"]))
}
