package worker_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/internal/nodeworker"
	"github.com/rrq-factory/sentinel/pkg/ledger"
)

const (
	event   = `{"jobId":"job_1","title":"café <b> & 🎬"}`
	success = `{"statusCode":200,"body":"{\"success\":true}"}`
	failure = `{"statusCode":500,"body":"{\"success\":false,\"error\":\"ffmpeg exited\"}"}`
)

func digestOf(input string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(input)))[:24] }

func TestBothKitsKeepTheContract(t *testing.T) {
	for language, start := range kits {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			cloud := localaws.New(t, clockwork.NewRealClock())
			invoke := start(t, cloud)
			// A first call loads much of the SDK, which on a busy machine outlasts the kit's patience.
			newBench(t, cloud, "warm-up", invoke).run(event, returns(success))
			buckets := 0
			for name, check := range contract {
				buckets++
				t.Run(name, func(t *testing.T) { check(newBench(t, cloud, fmt.Sprint("work-", buckets), invoke)) })
			}
		})
	}
}

var contract = map[string]func(*bench){
	"a success leaves its input, its run and two lines": func(b *bench) {
		outcome := b.run(event, returns(success))

		require.JSONEq(b, success, string(outcome.Payload))
		require.Equal(b, event, b.input("req-1"))
		run := b.onlyRun("job_1")
		require.Equal(b, ledger.Run{
			State: ledger.Succeeded, RequestID: "req-1", JobID: "job_1", Digest: digestOf(event), ByKit: true,
			StartedAt: run.StartedAt, Deadline: run.Deadline, FinishedAt: run.FinishedAt,
		}, run)
		require.WithinRange(b, run.FinishedAt, run.StartedAt, time.Now())
		require.WithinDuration(b, run.StartedAt.Add(time.Minute), run.Deadline, 10*time.Second)
		require.Equal(b, []string{
			`{"sentinel":"start","requestId":"req-1","jobId":"job_1","input":"` + digestOf(event) + `"}`,
			`{"sentinel":"end","requestId":"req-1","jobId":"job_1","ok":true}`,
		}, kitLines(outcome))
	},

	"a thrown error is recorded and thrown on": func(b *bench) {
		outcome := b.run(event, does{Throws: "GET /a?x=1&y=2\nfailed"})

		require.Equal(b, "Unhandled", outcome.FunctionError)
		require.Contains(b, string(outcome.Payload), `"errorMessage":"GET /a?x=1&y=2\nfailed"`)
		require.Equal(b, ledger.Failed, b.onlyRun("job_1").State)
		require.Equal(b, `{"sentinel":"end","requestId":"req-1","jobId":"job_1","ok":false,"message":"GET /a?x=1&y=2\nfailed"}`, kitLines(outcome)[1])
	},

	"a returned result is judged, and returned as it is": func(b *bench) {
		for reply, message := range map[string]string{
			success:                              "",
			`null`:                               "",
			`"success: false"`:                   "",
			`[{"success":false}]`:                "",
			`{"statusCode":399}`:                 "",
			`{"statusCode":[500]}`:               "",
			`{"Success":false,"error":"unused"}`: "",
			`{"success":0,"items":{"success":false}}`: "",
			failure:                "ffmpeg exited",
			`{"statusCode":404}`:   "",
			`{"statusCode":"503"}`: "status 503",
			`{"statusCode":502,"body":"Bad Gateway"}`:                     "Bad Gateway",
			`{"statusCode":500,"body":"{\"script\":\"private\"}"}`:        "status 500",
			`{"success":false}`:                                           "success is false",
			`{"success":false,"error":{"message":"no voice"}}`:            "no voice",
			`{"statusCode":200,"body":{"success":false,"message":"gap"}}`: "gap",
		} {
			outcome := b.run(event, returns(reply))

			require.JSONEq(b, reply, string(outcome.Payload))
			run := b.onlyRun("job_1")
			require.Equal(b, message, run.Message, reply)
			require.Equal(b, message != "", run.State == ledger.Failed, reply)
		}
	},

	"a long message is cut between words": func(b *bench) {
		words := strings.Repeat("é ", 660)
		b.run(event, does{Throws: words + "key=" + strings.Repeat("s", 40)})
		require.Equal(b, words+"...", b.onlyRun("job_1").Message)
	},

	"an input that names no usable job is a job of its own": func(b *bench) {
		for _, input := range []string{`{}`, `null`, `"text"`, `[1]`, `{"jobId":"../other"}`, `{"jobId":"a\n"}`, `{"jobId":["a"]}`, `{"JobID":"a"}`, `{"jobId":1.5}`} {
			b.run(input, returns(success))
			require.True(b, ledger.IsInputJob(b.onlyRun("input-"+digestOf(input)).JobID), input)
		}
	},

	"the job may be a number in another field, which a destination record then agrees with": func(b *bench) {
		b.run(`{"order":42}`, does{Throws: "no stock"}, func(c *call) { c.JobField = "order" })

		jobID, digest, err := b.ledger.SaveFailed(b.Context(), function, "req-1", []byte(`{"order": 42}`), time.Now())
		require.NoError(b, err)
		run := b.onlyRun("42")
		require.Equal(b, []string{"42", run.Digest, "no stock"}, []string{jobID, digest, run.Message})
	},

	"a later run replaces the one on its input and no other": func(b *bench) {
		b.run(event, returns(failure))
		b.run(`{"jobId":"job_1","beat":2}`, returns(failure))
		b.run(event, returns(success))

		states := map[string]ledger.State{}
		for _, run := range b.runs("job_1") {
			states[run.RequestID] = run.State
		}
		require.Equal(b, map[string]ledger.State{"req-2": ledger.Failed, "req-3": ledger.Succeeded}, states)
	},

	"shipLog prints one line that names the invocation": func(b *bench) {
		outcome := b.run(event, does{Ships: &nodeworker.Entry{Severity: "MEDIUM", Message: "no chart", ErrorCode: "E_CHART"}})
		require.Equal(b, `{"sentinel":"log","requestId":"req-1","jobId":"job_1","severity":"MEDIUM","message":"no chart","errorCode":"E_CHART"}`, kitLines(outcome)[1])

		outcome = b.run(event, does{Ships: &nodeworker.Entry{Message: "no audio"}})
		require.Equal(b, `{"sentinel":"log","requestId":"req-2","jobId":"job_1","severity":"HIGH","message":"no audio"}`, kitLines(outcome)[1])
	},

	"a repeated attempt does the work once, whatever came of it": func(b *bench) {
		for reply, state := range map[string]ledger.State{success: ledger.Succeeded, failure: ledger.Failed} {
			attempt := "attempt-" + string(state)
			first := b.run(event, returns(reply), asAttempt(attempt))
			receipt := b.receipt(attempt)
			second := b.run(event, returns(reply), asAttempt(attempt))

			require.True(b, first.Worked)
			require.False(b, ledger.IsRepeat(first.Payload))
			require.False(b, second.Worked)
			require.True(b, ledger.IsRepeat(second.Payload))
			require.Equal(b, state, receipt.State)
			require.Equal(b, receipt, b.receipt(attempt))
			require.Equal(b, receipt, b.onlyRun("job_1"))
		}
	},

	"an attempt that another invocation is at work on is not begun": func(b *bench) {
		_, err := b.ledger.Claim(b.Context(), function, ledger.Run{State: ledger.Running, RequestID: "other", AttemptID: "attempt-1"})
		require.NoError(b, err)

		outcome := b.run(event, returns(success), asAttempt("attempt-1"))
		require.False(b, outcome.Worked)
		require.True(b, ledger.IsRepeat(outcome.Payload))
	},

	"a claim whose reply was lost still holds": func(b *bench) {
		b.inject(localaws.Fault{Operation: "PutObject", Resource: ledger.ReceiptsPrefix, AfterEffect: true, Status: http.StatusInternalServerError, Times: 1})

		require.True(b, b.run(event, returns(success), asAttempt("attempt-1")).Worked)
		require.Equal(b, ledger.Succeeded, b.receipt("attempt-1").State)
	},

	"a re-run that cannot claim its receipt refuses, and may be sent again": func(b *bench) {
		refused := func(adjustments ...func(*call)) {
			outcome := b.run(event, returns(success), adjustments...)
			_, failed := ledger.Judge(outcome.Payload, true)
			require.False(b, outcome.Worked)
			require.True(b, ledger.IsRefusal(outcome.Payload) && failed, string(outcome.Payload))
		}
		refused(asAttempt("attempt-1"), withoutBucket)
		refused(asAttempt("../attempt"))
		restore := b.inject(localaws.Fault{Status: http.StatusForbidden, Code: "AccessDenied"})
		refused(asAttempt("attempt-1"))
		restore()
		restore = b.inject(localaws.Fault{Hang: true})
		refused(asAttempt("attempt-2"), func(c *call) { c.TimeoutMS = 200 })
		restore()

		require.True(b, b.run(event, returns(success), asAttempt("attempt-1")).Worked)
	},

	"an ordinary invocation runs as before whatever ails S3": func(b *bench) {
		for reason, fault := range map[string]localaws.Fault{
			"AccessDenied": {Status: http.StatusForbidden, Code: "AccessDenied"},
			"S3 was slow":  {Hang: true},
		} {
			restore := b.inject(fault)
			timeout := func(c *call) {
				if fault.Hang {
					c.TimeoutMS = 200
				}
			}
			returned, thrown := b.run(event, returns(success), timeout), b.run(event, does{Throws: "no voice"}, timeout)
			restore()

			require.JSONEq(b, success, string(returned.Payload))
			require.Contains(b, string(thrown.Payload), `"errorMessage":"no voice"`)
			require.Contains(b, kitLines(returned)[1], `"reason":"`+reason+`"`)
		}
	},

	"without a bucket the kit only prints": func(b *bench) {
		outcome := b.run(event, returns(success), withoutBucket)

		require.JSONEq(b, success, string(outcome.Payload))
		require.Len(b, kitLines(outcome), 2)
		require.Empty(b, b.runs("job_1"))
	},

	"an input that could not be saved at first is saved on failing": func(b *bench) {
		b.inject(localaws.Fault{Resource: ledger.InputsPrefix, Status: http.StatusForbidden, Code: "AccessDenied", Times: 1})
		b.run(event, returns(failure))
		require.Equal(b, event, b.input("req-1"))
	},
}
