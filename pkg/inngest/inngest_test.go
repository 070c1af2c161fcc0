package inngest_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/inngest"
)

const (
	produce = "qeon-produce-workflow"
	create  = "create-video-workflow"
)

var start = time.Date(2026, 3, 14, 2, 0, 0, 0, time.UTC)

type engine struct {
	*inngest.Client
	t     *testing.T
	clock *clockwork.FakeClock
	cloud *localaws.Cloud
}

func newClient(url string, clock clockwork.Clock) *inngest.Client {
	cfg := config.RRQ()
	cfg.Inngest.URL = url
	return inngest.New(cfg, func(context.Context) (string, error) { return localaws.InngestKey, nil }, clock)
}

func newEngine(t *testing.T) *engine {
	clock := clockwork.NewFakeClockAt(start)
	cloud := localaws.New(t, clock)
	return &engine{newClient(cloud.InngestURL(), clock), t, clock, cloud}
}

// answering is a client of a server that gives every request the same reply.
func answering(t *testing.T, reply string) *inngest.Client {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, reply) }))
	t.Cleanup(server.Close)
	return newClient(server.URL, clockwork.NewFakeClockAt(start))
}

// add gives the run an event of its own, and lets a minute pass.
func (e *engine) add(function, data string, run localaws.Run) string {
	defer e.clock.Advance(time.Minute)
	run.AppID, run.FunctionID = "rrq-content-factory", function
	run.EventID = e.cloud.AddEvent(localaws.Event{Data: json.RawMessage(data)})
	return e.cloud.AddRun(run)
}

func (e *engine) latest(job string) inngest.Run {
	run, found, err := e.LatestRun(e.t.Context(), job, start)
	require.NoError(e.t, err)
	require.Equal(e.t, run.ID != "", found)
	return run
}

func TestLatestRunPrefersALiveOneHoweverOldAndElseTheNewest(t *testing.T) {
	e := newEngine(t)
	e.cloud.SetPageSize(2)
	live := e.add(create, `{"jobId":"job_1"}`, localaws.Run{StartedAt: start.Add(-72 * time.Hour)})
	e.add(produce, `{"briefId":"job_1"}`, localaws.Run{Status: localaws.RunCompleted})
	failed := e.add(produce, `{"briefId":"job_1"}`, localaws.Run{Status: localaws.RunFailed, Output: json.RawMessage(`{"message":"no audio"}`)})
	for i := range 5 {
		e.add(produce, fmt.Sprintf(`{"briefId":%d,"jobId":"job_1"}`, 9007199254740993+i), localaws.Run{})
	}
	assert.Equal(t, live, e.latest("job_1").ID)

	e.cloud.SetRunStatus(live, localaws.RunCancelled)
	run := e.latest("job_1")
	assert.Equal(t, []any{failed, produce, true, "no audio"}, []any{run.ID, run.Function, run.Failed(), run.Message})
	assert.True(t, e.latest("9007199254740993").Live())
	assert.Zero(t, e.latest("job_2"))
	assert.Len(t, e.cloud.CallsTo(localaws.Inngest, "GetEvent"), 8, "each event is read once")
}

func TestLiveRunWhoseEventIsUnreadableIsNeverTakenForAnotherJobs(t *testing.T) {
	e := newEngine(t)
	e.add(produce, `{"briefId":"job_1"}`, localaws.Run{Status: localaws.RunFailed})
	e.cloud.AddRun(localaws.Run{AppID: "rrq-content-factory", FunctionID: produce, EventID: "01NOTYETLISTED"})
	_, _, err := e.LatestRun(t.Context(), "job_1", start)
	require.ErrorContains(t, err, "read the event")

	e.clock.Advance(time.Hour)
	assert.True(t, e.latest("job_1").Failed(), "by now the event is gone for good")
}

func TestLiveRunCountsQueuedRunsOfThatFunctionOnly(t *testing.T) {
	e := newEngine(t)
	e.add(produce, `{}`, localaws.Run{Status: localaws.RunQueued})
	e.add(create, `{}`, localaws.Run{Status: localaws.RunFailed})
	for function, want := range map[string]bool{produce: true, create: false} {
		live, err := e.LiveRun(t.Context(), function)
		require.NoError(t, err)
		assert.Equal(t, want, live, function)
	}
}

func TestRerunStartsFromTheFailedStepAndIsFoundAgain(t *testing.T) {
	e := newEngine(t)
	failed := e.add(produce, `{"briefId":"job_1"}`, localaws.Run{Status: localaws.RunFailed, Steps: []localaws.Step{
		{ID: "a1", Name: "audio"}, {ID: "b2", Name: "av-sync", Status: localaws.RunFailed},
	}})
	intent := e.clock.Now()
	e.add(produce, `{"briefId":"job_2"}`, localaws.Run{})
	_, found, err := e.RerunOf(t.Context(), failed, intent)
	require.NoError(t, err)
	require.False(t, found)

	trace, err := e.Trace(t.Context(), failed)
	require.NoError(t, err)
	step, err := trace.FailedStep()
	require.NoError(t, err)
	id, err := e.Rerun(t.Context(), failed, step)
	require.NoError(t, err)
	assert.Equal(t, "b2", e.cloud.Runs()[2].FromStep)
	rerun, _, err := e.RerunOf(t.Context(), failed, intent)
	require.NoError(t, err)
	assert.Equal(t, []string{id, id}, []string{rerun.ID, e.latest("job_1").ID})

	_, found, err = e.RerunOf(t.Context(), id, start)
	require.NoError(t, err)
	assert.False(t, found, "an original is not its rerun's rerun")
}

func TestRerunIsSentOnceAndSaysWhetherItMayHaveHappened(t *testing.T) {
	for name, c := range map[string]struct {
		fault            localaws.Fault
		refused, started bool
	}{
		"bad step":     {fault: localaws.Fault{Status: 400}, refused: true},
		"rate limited": {fault: localaws.Fault{Status: 429}, refused: true},
		"cron run":     {fault: localaws.Fault{Status: 501}, refused: true},
		"server fault": {fault: localaws.Fault{Status: 500}},
		"late fault":   {fault: localaws.Fault{Status: 502, AfterEffect: true}, started: true},
		"lost reply":   {fault: localaws.Fault{AfterEffect: true}, started: true},
	} {
		t.Run(name, func(t *testing.T) {
			e := newEngine(t)
			failed := e.add(produce, `{"briefId":"job_1"}`, localaws.Run{Status: localaws.RunFailed})
			e.latest("job_1") // Go repeats some requests that fail on a used connection.
			c.fault.Operation = "Rerun"
			e.cloud.Inject(c.fault)

			_, err := e.Rerun(t.Context(), failed, "")
			require.Error(t, err)
			assert.Equal(t, c.refused, errors.Is(err, inngest.ErrRefused))
			assert.Len(t, e.cloud.CallsTo(localaws.Inngest, "Rerun"), 1)
			_, started, err := e.RerunOf(t.Context(), failed, e.clock.Now())
			require.NoError(t, err)
			assert.Equal(t, c.started, started)
		})
	}
}

func TestFailedStepNeverRepeatsFinishedWork(t *testing.T) {
	span := func(id, status string, from, to int, children string) string {
		return fmt.Sprintf(`{"stepId":%q,"status":%q,"startedAt":"2026-03-14T02:0%d:00Z","endedAt":"2026-03-14T02:0%d:00Z","children":[%s]}`, id, status, from, to, children)
	}
	failedAttempt := span("a", "FAILED", 0, 1, "")
	for name, c := range map[string]struct {
		spans, step string
		err         error
	}{
		"attempts as children": {spans: span("a", "COMPLETED", 0, 3, failedAttempt) + "," + span("b", "FAILED", 3, 4, ""), step: "b"},
		"attempts as siblings": {spans: failedAttempt + "," + span("a", "COMPLETED", 1, 1, "") + "," + span("b", "FAILED", 1, 4, ""), step: "b"},
		"inside a group":       {spans: span("", "FAILED", 0, 1, failedAttempt), step: "a"},
		"in parallel":          {spans: failedAttempt + "," + span("b", "FAILED", 0, 4, ""), step: "a"},
		"caught earlier":       {spans: failedAttempt + "," + span("b", "COMPLETED", 2, 3, "") + "," + span("c", "FAILED", 4, 5, ""), step: "c"},
		"outside any step":     {spans: failedAttempt + "," + span("b", "COMPLETED", 2, 3, ""), err: inngest.ErrNoFailedStep},
		"before any step":      {},
	} {
		trace, err := answering(t, `{"data":{"rootSpan":{"status":"FAILED","children":[`+c.spans+`]}}}`).Trace(t.Context(), "run")
		require.NoError(t, err)
		step, err := trace.FailedStep()
		assert.ErrorIs(t, err, c.err, name)
		assert.Equal(t, c.step, step, name)
	}
}

func TestServersPlaceholdersAndPrefixesAreNotTakenAtFaceValue(t *testing.T) {
	run, err := answering(t, `{"data":{"id":"01A","function":{"id":"rrq-content-factory-rex-scan-workflow"},"status":"PAUSED",
		"queuedAt":"2026-03-14T02:00:00Z","startedAt":"1970-01-01T00:00:00Z","durationMs":"5",
		"trigger":{"eventIds":["00000000000000000000000000"]}}}`).Run(t.Context(), "01A")
	require.NoError(t, err)
	assert.Equal(t, inngest.Run{ID: "01A", Function: "rex-scan-workflow", Status: "PAUSED", QueuedAt: start}, run)
	assert.True(t, run.Live())
}

func TestListThatIsForeignOrCutShortIsAnErrorNotAnEmptyAnswer(t *testing.T) {
	for _, reply := range []string{`{}`, `null`, `{"page":{"hasMore":true}}`, `{"page":{"hasMore":true,"cursor":"same"}}`} {
		_, err := answering(t, reply).Runs(t.Context(), inngest.LiveRuns(produce))
		assert.Error(t, err, reply)
	}
}

func TestOutputReportsWorkAsACountAListOrAFlag(t *testing.T) {
	for value, want := range map[string]bool{`2`: true, `"2"`: true, `[{}]`: true, `true`: true, `0`: false, `[]`: false, `false`: false, `null`: false, `"none"`: false} {
		assert.Equal(t, want, inngest.Run{Output: json.RawMessage(`{"found":{"topics":` + value + `}}`)}.Reports("found.topics"), value)
	}
}

func FuzzOnlyJSONReportsWork(f *testing.F) {
	f.Add([]byte(`{"a":{"b":[1]}}`), "a.b")
	f.Add([]byte(`{"a":1`), "a")
	f.Fuzz(func(t *testing.T, output []byte, field string) {
		if (inngest.Run{Output: output}).Reports(field) {
			require.True(t, json.Valid(output))
		}
	})
}
