package cli

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/internal/rig"
	"github.com/rrq-factory/sentinel/pkg/alert"
)

const (
	operatorName = "ada"
	operatorARN  = "arn:aws:iam::" + localaws.Account + ":user/" + operatorName
)

// shift is a deployment and an operator at its command line, who has no variable set and finds everything by name.
type shift struct {
	*rig.Rig
	t   *testing.T
	app *App
}

func startShift(t *testing.T, mode alert.Mode) *shift {
	t.Parallel()
	cfg := rig.Profile()
	cfg.Mode = mode
	s := &shift{Rig: rig.New(t, rig.Options{Config: cfg}), t: t, app: offlineApp()}
	s.app.Clock = s.Clock
	s.app.AWS = func(context.Context) (aws.Config, error) { return s.SDK(operatorName), nil }
	t.Cleanup(s.checkDocumentedPolicy)
	return s
}

func (s *shift) must(err error) { s.t.Helper(); require.NoError(s.t, err) }
func (s *shift) drain()         { s.t.Helper(); s.must(s.Drain(s.t.Context())) }

func (s *shift) pass(d time.Duration) { s.t.Helper(); s.must(s.Pass(s.t.Context(), d)) }

func (s *shift) try(args ...string) outcome { return runCommand(s.t, s.app, args...) }

// run returns what a command that must succeed printed.
func (s *shift) run(args ...string) string {
	s.t.Helper()
	got := s.try(args...)
	require.Zero(s.t, got.code, got.stderr)
	return got.stdout
}

func decodedLines[T any](t *testing.T, lines string) (values []T) {
	t.Helper()
	for line := range strings.Lines(lines) {
		var value T
		require.NoError(t, json.Unmarshal([]byte(line), &value))
		values = append(values, value)
	}
	return values
}

var errTimedOut = errors.New("connect ETIMEDOUT 10.0.0.1:443")

// fail has a job fail in av-sync and lets the handler run. It counts the re-runs, which end in rerun.
func (s *shift) fail(rerun error) *atomic.Int32 {
	s.t.Helper()
	var reruns atomic.Int32
	s.AddWorker("av-sync", func(ctx context.Context, run *rig.Run) error {
		if !run.Rerun {
			return errTimedOut
		}
		if reruns.Add(1); rerun != nil {
			return rerun
		}
		return s.Host.PutAssets(ctx, run.JobID, s.Config.Components["av-sync"].Step+1)
	})
	s.must(s.AddJob(s.t.Context(), rig.Demo, "job_0001", "av-sync"))
	s.must(s.RunWorker(s.t.Context(), "av-sync", "job_0001"))
	s.drain()
	return &reruns
}

// alert is the one alert that there must be.
func (s *shift) alert() alert.Alert {
	s.t.Helper()
	all := decodedLines[alert.Alert](s.t, s.run("alerts", "--status", "all", "--json"))
	require.Len(s.t, all, 1)
	return all[0]
}

func assertSays(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		assert.Contains(t, strings.Join(strings.Fields(text), " "), want)
	}
}

func TestAPausedRecoveryRunsOnceAfterResume(t *testing.T) {
	s := startShift(t, alert.Auto)
	s.run("pause", "-m", "deploying")
	reruns := s.fail(nil)
	s.pass(4 * time.Minute)
	require.Zero(t, reruns.Load())
	assertSays(t, s.run("show", s.alert().AlertID), "Waiting: recoveries are paused by ada")
	assertSays(t, s.run("pause"), "Already paused since 2027-01-12 02:00:00Z", operatorARN+": deploying")

	s.run("resume")
	s.drain()
	assert.Equal(t, alert.Recovered, s.alert().Resolution, "without waiting for a poll")
	assertSays(t, s.run("resume"), "were not paused")
	s.pass(2 * time.Minute)
	assert.EqualValues(t, 1, reruns.Load())
	assert.Empty(t, s.Cloud.Texts())
	assertSays(t, s.run("status"), "Resumed recoveries, by "+operatorARN, "Paused recoveries (deploying), by")
}

func TestAPauseThatOutlastsTheDeadlineTextsAndStillLosesNothing(t *testing.T) {
	s := startShift(t, alert.Auto)
	s.run("pause")
	reruns := s.fail(nil)
	s.Advance(26 * time.Minute)
	s.pass(2 * time.Minute)
	require.Len(t, s.Cloud.Texts(), 1)
	inbox, err := s.Host.Inbox(t.Context(), rig.Demo.User)
	s.must(err)
	assert.Contains(t, inbox[0].Body, "paused by ada")
	assert.NotContains(t, inbox[0].Body, localaws.Account)

	s.run("resume")
	s.drain()
	assert.EqualValues(t, 1, reruns.Load())
	assert.Equal(t, alert.Recovered, s.alert().Resolution)
}

func TestAnApprovedPlanRunsAndShowTellsTheStory(t *testing.T) {
	s := startShift(t, alert.Review)
	reruns := s.fail(nil)
	id := s.alert().AlertID
	require.Zero(t, reruns.Load())
	assertSays(t, s.run("status"), "To review "+id)

	s.run("approve", strings.ToLower(strings.TrimPrefix(id, "alt_")), id, "--comment", "safe")
	s.drain()
	a := s.alert()
	assert.EqualValues(t, 1, reruns.Load())
	assert.Equal(t, alert.Recovered, a.Resolution)
	require.NotEmpty(t, a.Attempt.Receipt)
	assertSays(t, s.run("show", strings.ToUpper(id)),
		"Observation "+a.Context.ObservationID, "Alert "+id, "Attempt att_", "Ingested 2027", "Started 2027", "Completed 2027",
		"Action RESTART_LAMBDA", "Planner rules", "Receipt "+a.Attempt.Receipt, "Request for review SENT",
		"Approved RESTART_LAMBDA (safe), by "+operatorARN)
	assert.Equal(t, []alert.Alert{a}, decodedLines[alert.Alert](t, s.run("show", id, "--json")))

	again := s.try("approve", id)
	assert.Equal(t, exitFailure, again.code)
	assertSays(t, again.stderr, "not waiting for a review (it is RESOLVED")
}

func TestARejectedPlanEscalatesWithoutRunning(t *testing.T) {
	s := startShift(t, alert.Review)
	reruns := s.fail(nil)
	s.run("reject", s.alert().AlertID)
	s.drain()
	assert.Equal(t, alert.Escalated, s.alert().Status)
	assert.Len(t, s.Cloud.Texts(), 1)
	s.pass(2 * time.Minute)
	assert.Zero(t, reruns.Load())
}

func TestAnApprovalWhoseNudgeIsLostWaitsForTheSweep(t *testing.T) {
	s := startShift(t, alert.Review)
	reruns := s.fail(nil)
	s.Cloud.Inject(localaws.Fault{Service: localaws.SQS, Caller: operatorName, Code: "AccessDenied"})
	got := s.try("approve", s.alert().AlertID)
	assert.Zero(t, got.code)
	assertSays(t, got.stderr, "the change is saved", "next poll")
	s.pass(2 * time.Minute)
	assert.EqualValues(t, 1, reruns.Load())
}

func TestASilenceThatExpiresSpeaks(t *testing.T) {
	s := startShift(t, alert.Auto)
	added := decodedLines[alert.Silence](t, s.run("silence", "add", "--component", "AV_Sync", "--type", "lambda-error", "--for", "10 minutes", "--json"))[0]
	reruns := s.fail(errTimedOut)
	s.Advance(6 * time.Minute)
	s.pass(2 * time.Minute)
	assert.EqualValues(t, 1, reruns.Load(), "recovery goes on")
	require.Empty(t, s.Cloud.Texts())
	assertSays(t, s.run("show", s.alert().AlertID), "silence "+added.ID+" by ada")
	assertSays(t, s.run("silence", "list"), added.ID+" component av-sync, type LAMBDA_ERROR", operatorARN)

	s.pass(2 * time.Minute)
	assert.Len(t, s.Cloud.Texts(), 1)
	assert.Empty(t, s.run("silence", "list"))
}

func TestALiftedSilenceSpeaksAtOnce(t *testing.T) {
	s := startShift(t, alert.Auto)
	added := decodedLines[alert.Silence](t, s.run("silence", "add", "--all", "--for", "1d", "--json"))[0]
	s.fail(errTimedOut)
	assertSays(t, s.run("silence", "add", "--job", "job_0002", "--for", "1h"), "covers: 0")
	require.Empty(t, s.Cloud.Texts())

	s.run("silence", "lift", strings.ToLower(strings.TrimPrefix(added.ID, "sil_")))
	s.drain()
	assert.Len(t, s.Cloud.Texts(), 1)
	assertSays(t, s.try("silence", "lift", added.ID).stderr, "no such silence")
	assertSays(t, s.run("silence", "add", "--job", "job_0001", "--for", "1h"), "covers: 1")
	assertSays(t, s.try("silence", "add", "--component", "av-synk", "--for", "1h").stderr, "did you mean av-sync")
}

func TestAnAcknowledgedAlertIsQuietForADay(t *testing.T) {
	s := startShift(t, alert.Review)
	s.fail(nil)
	id := s.alert().AlertID
	s.run("ack", id)
	s.run("reject", id)
	s.drain()
	assert.Empty(t, s.Cloud.Texts())
	s.Advance(alert.MaxAck)
	s.pass(2 * time.Minute)
	assert.Len(t, s.Cloud.Texts(), 1)
}

func TestResolveGoesOnPastAnUnknownIDAndRedactsItsComment(t *testing.T) {
	s := startShift(t, alert.Auto)
	s.fail(errTimedOut)
	id := s.alert().AlertID
	got := s.try("resolve", "alt_01KEQ6Z3V8R5T2W9X4Y7B0C1DF", id, "-m", "new key, Bearer abcdefghijklmnop0123456789 \x1b[2J")
	assert.Equal(t, exitFailure, got.code)
	assertSays(t, got.stderr, "alt_01KEQ6Z3V8R5T2W9X4Y7B0C1DF: no such alert")
	assert.Equal(t, alert.ByOperator, s.alert().Resolution)
	story := s.run("show", id)
	assertSays(t, story, "Resolved by hand (new key", `\x1b[2J), by `+operatorARN)
	assert.NotContains(t, story, "abcdefghijklmnop")
}

func TestNothingChangesWithoutKnowingWhoAsks(t *testing.T) {
	s := startShift(t, alert.Auto)
	s.Cloud.Inject(localaws.Fault{Service: localaws.STS, Status: 403, Code: "ExpiredToken"})
	assertSays(t, s.try("pause").stderr, "ask AWS who you are", "check your credentials")
	assertSays(t, s.run("status"), "not paused")
}

func TestOperatorsMistakesAreRefusedBeforeAnyCall(t *testing.T) {
	for want, args := range map[string][]string{
		"needs an expiry":        {"silence", "add", "--all"},
		"7 days at most":         {"silence", "add", "--all", "--for", "8d"},
		"with its unit":          {"silence", "add", "--all", "--for", "30"},
		"or say --all":           {"silence", "add", "--for", "1h"},
		"it takes no":            {"silence", "add", "--all", "--job", "j", "--for", "1h"},
		"--job is empty":         {"silence", "add", "--component", "av-sync", "--job", "", "--for", "1h"},
		"--id is empty":          {"redrive", "--id", "", "--yes"},
		"say what to discard":    {"redrive", "--discard", "--yes"},
		"did you mean ESCALATED": {"alerts", "--status", "open,escalted"},
		"such as 12h":            {"alerts", "--since", "01/02/2027"},
		"in the future":          {"alerts", "--since", "2999-01-01"},
		"0 for all":              {"alerts", "--limit", "-1"},
		"is not an alert's id":   {"ack", "job_0001"},
	} {
		got := runCommand(t, offlineApp(), args...)
		assert.Equal(t, exitUsage, got.code, args)
		assert.Contains(t, got.stderr, want)
	}
}

func TestEnumFlagsComplete(t *testing.T) {
	assert.Contains(t, runCommand(t, offlineApp(), "__complete", "alerts", "--status", "").stdout, "escalated\n")
	assert.Contains(t, runCommand(t, offlineApp(), "__complete", "silence", "add", "--type", "").stdout, "lambda_oom\n")
	assert.Contains(t, runCommand(t, offlineApp(), "__complete", "redrive", "--category", "").stdout, "logs\n")
}
