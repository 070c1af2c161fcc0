package ledger_test

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/ledger"
)

var (
	noon  = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	input = []byte(`{"jobId":"job_1"}`)
)

func open(t *testing.T) (*ledger.Ledger, *localaws.Cloud, *s3.Client) {
	cloud := localaws.New(t, clockwork.NewFakeClockAt(noon))
	client := s3.NewFromConfig(cloud.Config())
	_, err := client.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: aws.String("work")})
	require.NoError(t, err)
	return ledger.New(client, "work"), cloud, client
}

func TestADestinationRecordLeavesAnInputAndAFailedRun(t *testing.T) {
	book, _, _ := open(t)
	for range 2 {
		jobID, digest, err := book.SaveFailed(t.Context(), localaws.FunctionARN("render:live"), "req-1", input, noon)
		require.NoError(t, err)

		runs, err := book.Runs(t.Context(), "render", "job_1")
		require.NoError(t, err)
		require.Equal(t, []ledger.Run{{State: ledger.Failed, RequestID: "req-1", JobID: jobID, Digest: digest, StartedAt: noon, FinishedAt: noon}}, runs)
	}
	saved, err := book.Input(t.Context(), ledger.InputKey("render", "req-1"))
	require.NoError(t, err)
	require.Equal(t, input, saved)

	runs, err := book.Runs(t.Context(), "render", "job_")
	require.NoError(t, err)
	require.Empty(t, runs, "another job's id is a prefix of this one's")
}

func TestADestinationRecordNeverHidesBetterKnowledge(t *testing.T) {
	before, after := noon.Add(-time.Minute), noon.Add(time.Minute)
	for name, c := range map[string]struct {
		latest    ledger.Run
		state     ledger.State
		requestID string
		byKit     bool
	}{
		"a later success":        {ledger.Run{State: ledger.Succeeded, RequestID: "other", FinishedAt: after}, ledger.Succeeded, "other", true},
		"a live run":             {ledger.Run{State: ledger.Running, RequestID: "other", Deadline: after}, ledger.Running, "other", true},
		"an earlier success":     {ledger.Run{State: ledger.Succeeded, RequestID: "other", FinishedAt: before}, ledger.Failed, "req-1", false},
		"its own run, killed":    {ledger.Run{State: ledger.Running, RequestID: "req-1", Deadline: after}, ledger.Failed, "req-1", true},
		"its own run, delivered": {ledger.Run{State: ledger.Running, RequestID: "req-1", StartedAt: after}, ledger.Running, "req-1", true},
	} {
		t.Run(name, func(t *testing.T) {
			book, _, _ := open(t)
			c.latest.ByKit = true
			c.latest.JobID, c.latest.Digest = ledger.Identify(input, ledger.DefaultJobField)
			_, err := book.Begin(t.Context(), "render", c.latest)
			require.NoError(t, err)

			jobID, digest, err := book.SaveFailed(t.Context(), "render", "req-1", input, noon)
			require.NoError(t, err)

			run, found, err := book.Run(t.Context(), "render", jobID, digest)
			require.NoError(t, err)
			require.True(t, found)
			require.Equal(t, []any{c.state, c.requestID, c.byKit}, []any{run.State, run.RequestID, run.ByKit})
		})
	}
}

func TestOnlyAMissingKeyReadsAsMissing(t *testing.T) {
	book, cloud, client := open(t)
	_, found, err := book.Receipt(t.Context(), "render", "attempt-1")
	require.NoError(t, err)
	require.False(t, found)
	_, err = book.Input(t.Context(), ledger.InputKey("render", "req-1"))
	require.ErrorIs(t, err, ledger.ErrMissing)

	_, _, err = ledger.New(client, "no-such-bucket").Receipt(t.Context(), "render", "attempt-1")
	require.ErrorContains(t, err, "NoSuchBucket")

	_, err = client.PutObject(t.Context(), &s3.PutObjectInput{Bucket: aws.String("work"), Key: aws.String("runs/render/job_1/abc"), Body: strings.NewReader("{}")})
	require.NoError(t, err)
	_, err = book.Runs(t.Context(), "render", "job_1")
	require.ErrorContains(t, err, "s3://work/runs/render/job_1/abc: it is not the record of a run")

	cloud.Inject(localaws.Fault{Status: http.StatusForbidden, Code: "AccessDenied"})
	_, _, err = book.Receipt(t.Context(), "render", "attempt-1")
	require.ErrorContains(t, err, "AccessDenied")
}

func TestADeadLetterIsKeptUnderItsOwnPrefix(t *testing.T) {
	book, _, _ := open(t)
	key, err := book.Keep(t.Context(), "../inputs/a b", []byte("\xff raw"))
	require.NoError(t, err)
	require.Equal(t, 1, strings.Count(key, "/"))

	body, err := book.Kept(t.Context(), key)
	require.NoError(t, err)
	require.Equal(t, "\xff raw", string(body))
	_, err = book.Input(t.Context(), key)
	require.ErrorContains(t, err, "not under inputs/")
}

func TestTheClientContextCarriesTheAttempt(t *testing.T) {
	decoded, err := base64.StdEncoding.DecodeString(ledger.ClientContext("attempt-1"))
	require.NoError(t, err)
	require.JSONEq(t, `{"custom":{"sentinelAttemptId":"attempt-1"}}`, string(decoded))
}

func FuzzAnyPayloadGivesAUsableJobAndMessage(f *testing.F) {
	for _, seed := range []string{`{"jobId":"a/b"}`, `{"jobId":7}`, `{"statusCode":500,"body":"{\"error\":\"x\"}"}`, `{"success":false,"error":"` + strings.Repeat("é", 1500) + `"}`, "\xff"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		jobID, _ := ledger.Identify(payload, ledger.DefaultJobField)
		require.True(t, alert.ValidID(jobID))

		message, failed := ledger.Judge(payload, false)
		require.Equal(t, failed, message != "")
		require.True(t, !failed || json.Valid(payload))
		require.True(t, utf8.ValidString(message) && len(message) <= alert.MaxMessage)
	})
}
