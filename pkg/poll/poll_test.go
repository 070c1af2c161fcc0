package poll_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/smithy-go"
	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/internal/seed"
	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/check"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/deploy"
	"github.com/rrq-factory/sentinel/pkg/host"
	"github.com/rrq-factory/sentinel/pkg/poll"
	"github.com/rrq-factory/sentinel/pkg/pollstate"
	"github.com/rrq-factory/sentinel/pkg/queue"
	"github.com/rrq-factory/sentinel/pkg/store"
	"github.com/rrq-factory/sentinel/pkg/telemetry"
)

// outbox is a queue that can refuse, and that tells a waiting check of each message.
type outbox struct {
	mu       sync.Mutex
	messages []queue.Message
	err      error
	arrived  chan struct{}
}

func (o *outbox) Send(_ context.Context, messages ...queue.Message) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(messages) == 0 {
		return nil
	}
	if o.err == nil {
		o.messages = append(o.messages, messages...)
		o.arrived <- struct{}{}
	}
	return o.err
}

// script is a check that does what the test says.
type script struct {
	name     string
	findings check.Findings
	err      error
	during   func()
	polls    []check.Poll
}

func (s *script) Name() string      { return s.name }
func (s *script) Watches() []string { return []string{"render"} }
func (s *script) Run(_ context.Context, p check.Poll) (check.Findings, error) {
	s.polls = append(s.polls, p)
	if s.during != nil {
		s.during()
	}
	return s.findings, s.err
}

type account struct {
	*poll.Poller
	t                    *testing.T
	clock                *clockwork.FakeClock
	cloud                *localaws.Cloud
	seed                 *seed.Host
	observations, alerts outbox
	out                  bytes.Buffer
}

func newAccount(t *testing.T, checks ...check.Check) *account {
	t.Parallel()
	a := &account{t: t, clock: clockwork.NewFakeClockAt(time.Date(2026, 3, 14, 2, 0, 0, 0, time.UTC))}
	a.observations.arrived, a.alerts.arrived = make(chan struct{}, 100), make(chan struct{}, 100)
	a.cloud = localaws.New(t, a.clock)
	cfg, db := config.RRQ(), dynamodb.NewFromConfig(a.cloud.Config())
	_, err := db.CreateTable(t.Context(), store.TableDefinition("alerts"))
	require.NoError(t, err)
	a.seed, err = seed.Create(t.Context(), a.cloud.Config(), cfg, a.clock, seed.FirstShape)
	require.NoError(t, err)
	a.channel("mine", "me", "")
	rt := deploy.Runtime{Config: cfg, Clock: a.clock, Out: io.Discard}
	a.Poller = &poll.Poller{
		Config: cfg, Checks: checks, JobChecks: checks, Store: store.New(db, "alerts", a.clock), Host: host.New(db, cfg, a.clock),
		Observations: &a.observations, Alerts: &a.alerts, Telemetry: telemetry.New(rt, rt.Secrets(), "poller"),
		Clock: a.clock, Log: slog.New(slog.DiscardHandler), Out: &a.out,
	}
	return a
}

func (a *account) channel(id, user, mode string) {
	require.NoError(a.t, a.seed.PutChannel(a.t.Context(), seed.Channel{ID: id, UserID: user, Mode: mode}))
}

// next runs the next poll and returns what it observed.
func (a *account) next() []alert.Observation {
	a.t.Helper()
	a.clock.Advance(alert.PollInterval)
	_, err := a.Poll(a.t.Context())
	require.NoError(a.t, err)
	return a.observed()
}

func (a *account) observed() (observations []alert.Observation) {
	for _, message := range a.observations.messages {
		require.NoError(a.t, message.Observation.Validate())
		observations = append(observations, *message.Observation)
	}
	a.observations.messages = nil
	return observations
}

func (a *account) state() pollstate.State {
	state, err := pollstate.Read(a.t.Context(), a.Store)
	require.NoError(a.t, err)
	return state
}

// open stores the alert that the handler would make of an observation.
func (a *account) open(o alert.Observation, change func(*alert.Alert)) alert.Ref {
	opened := alert.New(store.NewAlertID(a.clock.Now()), o, alert.Placement{ChannelID: "operator"}, nil, a.clock.Now(), a.Config.Policy())
	if change != nil {
		change(&opened)
	}
	require.NoError(a.t, a.Store.Commit(a.t.Context(), a.Store.Put(&opened)))
	return opened.Ref
}

func failure(jobID string) alert.Observation {
	at := time.Date(2026, 3, 14, 1, 0, 0, 0, time.UTC)
	return alert.Observation{
		ID: "failure-" + jobID, Source: alert.FromLog, Component: "render", JobID: jobID,
		Type: alert.LambdaError, Severity: alert.High, OccurredAt: at, ObservedAt: at,
	}
}

func failing(jobIDs ...string) *script {
	s := &script{name: "steady"}
	for _, id := range jobIDs {
		s.findings.Failing = append(s.findings.Failing, failure(id))
	}
	return s
}

var errBlip = errors.New("connection reset, with password=hunter2hunter2")

func TestABlipIsForgivenButBlindnessIsRaisedUntilTheCheckSeesAgain(t *testing.T) {
	shaky := &script{name: "shaky"}
	a := newAccount(t, shaky)
	for _, err := range []error{errBlip, nil, errBlip} {
		shaky.err = err
		assert.Empty(t, a.next())
	}
	raised := a.next()
	require.Len(t, raised, 1)
	blind := raised[0]
	assert.Equal(t, []any{alert.CheckBlind, alert.Medium, alert.FromSentinel, "check-shaky", "blind", 30 * time.Minute},
		[]any{blind.Type, blind.Severity, blind.Source, blind.Component, blind.Condition, blind.HighAfter})
	assert.Regexp(t, "connection reset.*render", blind.Message)
	state := a.state().Check("shaky")
	assert.True(t, state.Blind)
	assert.NotContains(t, blind.Message+state.Reason, "hunter2")
	assert.Equal(t, shaky.polls[1].Now, state.SightedAt)

	a.open(blind, nil)
	assert.NotEqual(t, blind.ID, a.next()[0].ID, "blindness is new evidence at each poll")
	shaky.err = nil
	cleared := a.next()
	require.Len(t, cleared, 1)
	assert.Equal(t, []any{true, "check-shaky", "blind", a.clock.Now()}, []any{cleared[0].Cleared, cleared[0].Component, cleared[0].Condition, cleared[0].OccurredAt})
	assert.Equal(t, pollstate.Check{Name: "shaky", Watches: []string{"render"}, SightedAt: a.clock.Now()}, a.state().Check("shaky"))
}

func TestALastingFaultIsRaisedAtOnceAndStopsNoOtherCheck(t *testing.T) {
	for name, broken := range map[string]*script{
		"denied":            {err: &smithy.GenericAPIError{Code: "AccessDeniedException"}},
		"panic":             {during: func() { panic("oops") }},
		"a useless finding": {findings: check.Findings{Failing: []alert.Observation{{}}}},
	} {
		t.Run(name, func(t *testing.T) {
			broken.name = "broken"
			a := newAccount(t, broken, failing("job_1"))
			var components []string
			for _, o := range a.next() {
				components = append(components, o.Component)
			}
			assert.ElementsMatch(t, []string{"check-broken", "render"}, components)
		})
	}
}

func TestACheckThatHangsHoldsUpNeitherTheOthersNorTheSweep(t *testing.T) {
	stuck, overtaken := &script{name: "stuck"}, make(chan struct{})
	a := newAccount(t, stuck, failing("job_1"))
	a.open(failure("job_0"), nil)
	stuck.during = func() {
		<-a.observations.arrived
		<-a.alerts.arrived
		close(overtaken)
		<-t.Context().Done()
	}
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Second)
	defer cancel()
	result, err := a.Poll(ctx)
	require.NoError(t, err)
	<-overtaken
	assert.Equal(t, poll.Result{Failures: 1, Unseen: []string{"stuck"}, Nudged: 1}, result)
}

func TestACheckThatIsNotDueChangesNothing(t *testing.T) {
	paid := &script{name: "paid", err: errBlip}
	a := newAccount(t, paid)
	a.next()
	a.open(a.next()[0], nil)
	before := a.state().Check("paid")

	paid.err = check.ErrNotDue
	assert.Empty(t, a.next())
	assert.Equal(t, before, a.state().Check("paid"))
}

func TestTheBlindnessOfACheckThatWasRemovedIsCleared(t *testing.T) {
	a := newAccount(t, &script{name: "old", err: errBlip})
	a.next()
	a.open(a.next()[0], nil)
	a.Checks = nil
	observed := a.next()
	require.Len(t, observed, 1)
	assert.True(t, observed[0].Cleared)
}

func TestAWatermarkWaitsForItsObservationsAndTheSweepDoesNot(t *testing.T) {
	steady := failing("job_1")
	a := newAccount(t, steady)
	a.next()
	first := a.clock.Now()
	a.open(failure("job_0"), nil)

	a.observations.err = errors.New("queue is down")
	a.clock.Advance(alert.PollInterval)
	a.out.Reset()
	_, err := a.Poll(t.Context())
	require.ErrorContains(t, err, "queue is down")
	assert.Len(t, a.alerts.messages, 1)
	assert.Empty(t, a.out.String(), "a poll that was not completed must let the alarm see that")
	assert.Equal(t, first, a.state().CompletedAt)

	a.observations.err = nil
	a.next()
	assert.Equal(t, first, steady.polls[2].LastSighted)
}

func TestFailuresAreReportedWhileTheAlertsTableIsDown(t *testing.T) {
	a := newAccount(t, failing("job_1"))
	a.next()
	before := a.state()
	remove := a.cloud.Inject(localaws.Fault{Resource: "table/alerts"})
	a.clock.Advance(alert.PollInterval)
	_, err := a.Poll(t.Context())
	require.Error(t, err)
	assert.Len(t, a.observed(), 1)
	remove()
	assert.Equal(t, before, a.state())
}

func TestOnlyAWaitingAlertWithoutAJobIsCleared(t *testing.T) {
	watcher := &script{name: "watcher"}
	a := newAccount(t, watcher)
	for _, condition := range []string{"waiting", "seen since", "a job's", "no alert"} {
		watcher.findings.Well = append(watcher.findings.Well, check.Well{Component: "render", Condition: condition, Since: a.clock.Now()})
	}
	a.open(failure(""), func(x *alert.Alert) { x.Context.Condition = "waiting" })
	a.open(failure(""), func(x *alert.Alert) { x.Context.Condition, x.LastSeenAt = "seen since", a.clock.Now() })
	a.open(failure("job_1"), func(x *alert.Alert) { x.Context.Condition = "a job's" })
	observed := a.next()
	require.Len(t, observed, 1)
	assert.Equal(t, []any{true, "waiting"}, []any{observed[0].Cleared, observed[0].Condition})
}

func TestTheSweepNudgesWhatIsDueHighFirst(t *testing.T) {
	a := newAccount(t)
	medium := a.open(failure("job_1"), func(x *alert.Alert) { x.Severity = alert.Medium })
	a.clock.Advance(time.Second)
	a.open(failure("job_2"), func(x *alert.Alert) { x.DueAt = a.clock.Now().Add(time.Hour) })
	high := a.open(failure("job_3"), func(x *alert.Alert) { x.TraceParent = "00-trace" })
	a.next()
	assert.Equal(t, []queue.Message{{Alert: &high, TraceParent: "00-trace"}, {Alert: &medium}}, a.alerts.messages)
}

func TestWithNoChannelOnAutopilotAPollOnlySweepsAndReports(t *testing.T) {
	steady := failing("job_1")
	a := newAccount(t, steady)
	a.channel("mine", "me", seed.Manual)
	a.open(failure("job_0"), nil)
	_, err := a.Store.UpdateControls(t.Context(), func(c *alert.Controls) error {
		c.Pause.Since = a.clock.Now()
		return nil
	})
	require.NoError(t, err)
	a.clock.Advance(45 * time.Minute)

	result, err := a.Poll(t.Context())
	require.NoError(t, err)
	assert.Equal(t, poll.Result{Skipped: true, Reason: poll.NotAutopilot, Nudged: 1}, result)
	assert.Empty(t, steady.polls)
	assert.JSONEq(t, `{"OverdueAlerts": 1, "PausedMinutes": 45, "_aws": {"Timestamp": 1773456300000, "CloudWatchMetrics": [{
		"Namespace": "Sentinel/rrq", "Dimensions": [[]],
		"Metrics": [{"Name": "OverdueAlerts", "Unit": "Count"}, {"Name": "PausedMinutes", "Unit": "None"}]}]}}`, a.out.String())
	idle := a.state()
	assert.Equal(t, []any{true, alert.Shadow, a.clock.Now()}, []any{idle.Idle, idle.Mode, idle.CompletedAt})

	a.channel("mine", "me", "")
	a.next()
	assert.Equal(t, idle.CompletedAt, steady.polls[0].LastSighted, "what failed under manual control is not caught up on")
}

func TestTheStateRecordsTheDeployedModeOverrides(t *testing.T) {
	a := newAccount(t)
	a.Config.Modes = map[alert.Type]alert.Mode{alert.EC2Hang: alert.Review}
	a.next()
	assert.Equal(t, a.Config.Modes, a.state().Modes)

	a.Config.Modes = nil
	a.next()
	assert.Empty(t, a.state().Modes)
}

func TestModesThatCannotBeReadAreRaisedAndTheChecksRun(t *testing.T) {
	a := newAccount(t, failing("job_1"))
	a.cloud.Inject(localaws.Fault{Resource: "table/channel-settings", Code: "AccessDeniedException"})
	assert.Len(t, a.next(), 2)
	assert.True(t, a.state().Check("channels").Blind)
}

func TestAChannelsPollReportsItsOwnJobsOnly(t *testing.T) {
	a := newAccount(t, failing("job_mine", "job_theirs", "job_unknown", ""))
	a.channel("theirs", "them", "")
	a.channel("manual", "artisan", seed.Manual)
	for job, user := range map[string]string{"job_mine": "me", "job_theirs": "them"} {
		require.NoError(t, a.seed.PutJob(t.Context(), seed.Job{ID: job, UserID: user}))
	}

	result, err := a.PollChannel(t.Context(), "manual", "artisan")
	require.NoError(t, err)
	assert.Equal(t, poll.Result{Skipped: true, Reason: "NOT_AUTOPILOT_MODE"}, result)
	for _, channel := range []string{"theirs", "manual", "missing"} {
		_, err = a.PollChannel(t.Context(), channel, "me")
		require.ErrorIs(t, err, poll.ErrNotOwner)
	}
	assert.Empty(t, a.observed())

	result, err = a.PollChannel(t.Context(), "mine", "me")
	require.NoError(t, err)
	assert.Equal(t, poll.Result{Failures: 1}, result)
	assert.Equal(t, []alert.Observation{failure("job_mine")}, a.observed())
	assert.Zero(t, a.state())
	assert.Empty(t, a.out.String())
}
