package cli

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type signozDashboard struct {
	ID            string `json:"id"`
	Name          string `json:"name"`
	Locked        bool   `json:"locked"`
	SchemaVersion string `json:"schemaVersion"`
}

// signozStandIn accepts a second dashboard of one name, as SigNoz does, and lists two to a page.
type signozStandIn struct {
	mu         sync.Mutex
	dashboards []signozDashboard
}

func (s *signozStandIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	succeed := func(status int, data any) {
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(map[string]any{"status": "success", "data": data})
	}
	var sent signozDashboard
	_ = json.NewDecoder(r.Body).Decode(&sent)
	routes := http.NewServeMux()
	routes.HandleFunc("GET /api/v2/dashboards", func(http.ResponseWriter, *http.Request) {
		offset, _ := strconv.Atoi(r.FormValue("offset"))
		succeed(http.StatusOK, map[string]any{"total": len(s.dashboards), "dashboards": s.dashboards[offset:min(offset+2, len(s.dashboards))]})
	})
	routes.HandleFunc("POST /api/v2/dashboards", func(http.ResponseWriter, *http.Request) {
		sent.ID = strconv.Itoa(len(s.dashboards))
		s.dashboards = append(s.dashboards, sent)
		succeed(http.StatusCreated, sent)
	})
	routes.HandleFunc("PUT /api/v2/dashboards/{id}", func(_ http.ResponseWriter, r *http.Request) {
		i, _ := strconv.Atoi(r.PathValue("id"))
		sent.ID = s.dashboards[i].ID
		s.dashboards[i] = sent
		succeed(http.StatusOK, sent)
	})
	if r.Header.Get("SigNoz-Api-Key") != "editor-key" {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	routes.ServeHTTP(w, r)
}

func importInto(t *testing.T, server http.Handler, key string) outcome {
	signoz := httptest.NewServer(server)
	defer signoz.Close()
	app := offlineApp()
	app.Env[signozKeyVariable] = key
	return runCommand(t, app, "dashboards", "import", "--url", signoz.URL+"/")
}

func TestImportingDashboardsAgainReplacesThemUnlessLocked(t *testing.T) {
	signoz := &signozStandIn{dashboards: []signozDashboard{{ID: "0", Name: "someone-elses"}}}
	const report = "rrq-ec2-health: %[1]s\nrrq-lambda-health: %[1]s\nrrq-pipeline-health: %[1]s\nrrq-sentinel-alerts: %[2]s\n"
	require.Equal(t, outcome{stdout: fmt.Sprintf(report, "created", "created")}, importInto(t, signoz, "editor-key"))

	signoz.dashboards[3].SchemaVersion = "edited"
	signoz.dashboards[4].SchemaVersion, signoz.dashboards[4].Locked = "edited", true
	require.Equal(t, outcome{stdout: fmt.Sprintf(report, "replaced", "locked in SigNoz, so left as it is")}, importInto(t, signoz, "editor-key"))
	assert.Equal(t, []signozDashboard{
		{"0", "someone-elses", false, ""},
		{"1", "rrq-ec2-health", false, "v6"},
		{"2", "rrq-lambda-health", false, "v6"},
		{"3", "rrq-pipeline-health", false, "v6"},
		{"4", "rrq-sentinel-alerts", true, "edited"},
	}, signoz.dashboards)
}

func TestAFailedDashboardImportSaysWhatToDo(t *testing.T) {
	answers := func(status int, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, status) }
	}
	for want, server := range map[string]http.Handler{
		"not the ingestion key":          &signozStandIn{},
		"v0.135.0 or later":              answers(http.StatusOK, "<!doctype html>"),
		"not its collector":              answers(http.StatusNotFound, "404 page not found"),
		"400 Bad Request: unknown field": answers(http.StatusBadRequest, `{"status":"error","error":{"message":"unknown field"}}`),
		"502 Bad Gateway: try again":     answers(http.StatusBadGateway, ""),
		"redirects to /login":            http.RedirectHandler("/login", http.StatusFound),
	} {
		got := importInto(t, server, "wrong-key")
		assert.Equal(t, exitFailure, got.code)
		assert.Contains(t, got.stderr, want)
		assert.NotContains(t, got.stderr, "wrong-key")
	}
}

func TestImportingDashboardsNeedsAnAddressAndAKey(t *testing.T) {
	assert.Equal(t, exitUsage, importInto(t, &signozStandIn{}, "").code)

	app := offlineApp()
	app.Env[signozKeyVariable], app.Env[signozURLVariable] = "editor-key", "no scheme"
	assert.Contains(t, runCommand(t, app, "dashboards", "import").stderr, "is not a URL")
}
