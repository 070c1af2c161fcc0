package forward_test

import (
	"bytes"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	collogspb "go.opentelemetry.io/proto/otlp/collector/logs/v1"
	"google.golang.org/protobuf/proto"

	"github.com/rrq-factory/sentinel/internal/localaws"
)

func answering(status int, when func(body []byte) bool) func(http.ResponseWriter, []byte) bool {
	return func(reply http.ResponseWriter, body []byte) bool {
		refused := when(body)
		if refused {
			reply.WriteHeader(status)
		}
		return refused
	}
}

func TestNoRequestExceedsTheConfiguredSize(t *testing.T) {
	w := newWorld(t)
	w.config.Telemetry.MaxPayloadBytes = 64 << 10
	w.restart()
	lines := slices.Concat([]string{start, starting}, numbered(2000, 3), numbered(300, 1000), []string{strings.Repeat("é", 100_000)})
	require.NoError(t, w.forward(lines...))

	require.Len(t, w.LogRecords(), len(lines))
	for _, export := range w.Exports() {
		assert.LessOrEqual(t, export.Size, 64<<10)
	}
	assert.Contains(t, attributes(w.LogRecords()[len(lines)-1].GetAttributes()), "truncated")
}

func TestARequestThatIsTooLargeIsHalvedAndTheLimitRemembered(t *testing.T) {
	w := newWorld(t)
	var refusals atomic.Int32
	w.behind(answering(http.StatusRequestEntityTooLarge, func(body []byte) bool { return len(body) > 100_000 && refusals.Add(1) > 0 }))
	lines := numbered(1500, 400)
	require.NoError(t, w.forward(lines...))
	assert.Equal(t, lines, w.bodies())

	require.Positive(t, refusals.Swap(0))
	require.NoError(t, w.forward(lines...))
	assert.Zero(t, refusals.Load())
}

func TestOneRecordThatIsTooLargeIsShortenedUntilItFits(t *testing.T) {
	w := newWorld(t)
	w.behind(answering(http.StatusRequestEntityTooLarge, func(body []byte) bool { return len(body) > 20_000 }))
	require.NoError(t, w.forward("before", strings.Repeat("x", 1<<20), "after"))
	require.Len(t, w.bodies(), 3)
	assert.Greater(t, len(w.bodies()[1]), 5000)
}

func TestARecordThatTheCollectorRefusesFailsTheEventAlone(t *testing.T) {
	w := newWorld(t)
	w.behind(answering(http.StatusBadRequest, func(body []byte) bool { return bytes.Contains(body, []byte("line 17 ")) }))
	assert.ErrorContains(t, w.forward(numbered(100, 1)...), "400 Bad Request")
	assert.Len(t, w.bodies(), 99)
}

func TestACollectorThatRefusesEverythingIsNotAskedForEachRecord(t *testing.T) {
	for status, most := range map[int]int{http.StatusRequestEntityTooLarge: 30, http.StatusBadRequest: 30, http.StatusForbidden: 1, http.StatusFound: 1} {
		w := newWorld(t)
		w.Inject(localaws.Fault{Service: localaws.OTLP, Status: status})
		assert.ErrorContains(t, w.forward(numbered(3000, 1)...), http.StatusText(status))
		assert.LessOrEqual(t, w.exports(), most)
	}
}

func TestABusyCollectorIsTriedAgain(t *testing.T) {
	for _, status := range []int{http.StatusTooManyRequests, http.StatusInternalServerError, http.StatusServiceUnavailable} {
		w := newWorld(t)
		w.Inject(localaws.Fault{Service: localaws.OTLP, Status: status, Times: 2})
		require.NoError(t, w.forward("line"))
		assert.Equal(t, []string{"line"}, w.bodies())
	}
}

func TestACollectorThatAsksForALongWaitIsLeftAloneAndThenDoubted(t *testing.T) {
	w := newWorld(t)
	var asked atomic.Int32
	w.behind(func(reply http.ResponseWriter, _ []byte) bool {
		if asked.Add(1) == 1 {
			reply.Header().Set("Retry-After", "120")
		} else if asked.Load() > 3 {
			return false
		}
		reply.WriteHeader(http.StatusTooManyRequests)
		return true
	})
	require.ErrorContains(t, w.forward("line"), "429")
	require.ErrorContains(t, w.forward("line"), "429")
	assert.EqualValues(t, 2, asked.Load())

	w.clock.Advance(time.Minute)
	assert.NoError(t, w.forward("line"), "retries resume")
}

func TestAHangingCollectorIsGivenUpOnWhileDetectionGoesOn(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	revive := w.Inject(localaws.Fault{Service: localaws.OTLP, Hang: true})
	for attempt := range 2 {
		require.ErrorContains(t, w.forward(append(numbered(3000, 1), start, failed, report)...), "deadline exceeded")
		assert.Equal(t, attempt+1, w.exports())
		assert.Len(t, w.messages(), 1)
	}
	revive()
	w.clock.Advance(time.Minute)
	assert.NoError(t, w.forward("line"))
}

func TestAnAnswerOf200IsBelievedOnlyIfNothingWasDropped(t *testing.T) {
	partial := func(rejected int64) string {
		body, err := proto.Marshal(&collogspb.ExportLogsServiceResponse{
			PartialSuccess: &collogspb.ExportLogsPartialSuccess{RejectedLogRecords: rejected, ErrorMessage: "old"}})
		require.NoError(t, err)
		return string(body)
	}
	for _, answer := range []struct{ contentType, body, problem string }{
		{"application/x-protobuf; charset=utf-8", partial(2), "rejected 2 records"},
		{"application/json", `{"partialSuccess":{"rejectedLogRecords":"1"}}`, "rejected 1 records"},
		{"text/html", "<html>SigNoz</html>", "web page"},
		{"application/x-protobuf", partial(0), ""},
		{"application/json", "{}", ""},
	} {
		w := newWorld(t)
		w.behind(func(reply http.ResponseWriter, _ []byte) bool {
			reply.Header().Set("Content-Type", answer.contentType)
			_, err := reply.Write([]byte(answer.body))
			return err == nil
		})
		if err := w.forward("a", "b"); answer.problem == "" {
			assert.NoError(t, err)
		} else {
			assert.ErrorContains(t, err, answer.problem)
		}
	}
}
