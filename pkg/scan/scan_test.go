package scan

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
)

func request(n int) string { return fmt.Sprintf("%08x-0000-4000-8000-000000000000", n) }

func started(n int) string {
	return fmt.Sprintf("START RequestId: %s\n2026-03-04T02:00:00.000Z\t%[1]s\tINFO\tstarting jobId=job_%d\n", request(n), n)
}

func reported(n int, status string) string {
	return fmt.Sprintf("REPORT RequestId: %s\tDuration: 1 ms\tStatus: %s\n", request(n), status)
}

func logged(n int, message string) string {
	return fmt.Sprintf("2026-03-04T02:00:01.000Z\t%s\tERROR\t%s\n", request(n), message)
}

func failuresOf(t *testing.T, files ...string) (failures []alert.Observation) {
	s := New(config.RRQ(), "", func(o alert.Observation) error {
		failures = append(failures, o)
		return nil
	})
	for _, file := range files {
		_, err := s.Read(t.Context(), strings.NewReader(file))
		require.NoError(t, err)
	}
	require.NoError(t, s.Finish())
	return failures
}

func TestThreePartsGiveOneFailureInAnyOrder(t *testing.T) {
	parts := []string{started(1), logged(1, "TypeError: x is not a function"), reported(1, "success")}
	for _, order := range [][3]int{{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}} {
		failures := failuresOf(t, parts[order[0]], parts[order[1]], parts[order[2]])
		require.Len(t, failures, 1, order)
		assert.Equal(t, "job_1", failures[0].JobID, order)
	}
}

func TestInitErrorsJoinOnlyAnInvocationThatTheyCouldHaveEnded(t *testing.T) {
	initError := func(hour string) string {
		return "2026-03-04T" + hour + ":00:00.000Z\tundefined\tERROR\tUncaught Exception \t{\"errorType\":\"Error\",\"errorMessage\":\"no table\"}\n"
	}
	died := started(1) + reported(1, "error")
	assert.Len(t, failuresOf(t, initError("02"), initError("02")), 1, "alone, twice")
	assert.Len(t, failuresOf(t, died, initError("02")), 1, "just before")
	assert.Len(t, failuresOf(t, died, initError("01")), 2, "an hour before")
	assert.Len(t, failuresOf(t, started(2)+reported(2, "success")+died, initError("02")), 2, "another invocation between")
}

func TestAnUntaggedInvocationTakesItsFilesOnlyTag(t *testing.T) {
	tagged := func(n int, tag string) string {
		return started(n) + strings.Replace(logged(n, "["+tag+"] working"), "ERROR", "INFO", 1) + reported(n, "success")
	}
	timedOut := started(1) + reported(1, "timeout")
	assert.Equal(t, "code-agent", failuresOf(t, timedOut+tagged(2, "tony")+tagged(3, "ffmpeg"))[0].Component)
	assert.Equal(t, UnknownComponent, failuresOf(t, timedOut+tagged(2, "tony")+tagged(3, "av-sync"))[0].Component)
}

func TestManyFailuresStreamOutOnceEachInBoundedMemory(t *testing.T) {
	const count = 2000
	var file strings.Builder
	for n := range count {
		file.WriteString(started(n) + reported(n, "timeout") + started(count+n))
	}
	jobs := map[string]int{}
	s := New(config.RRQ(), "", func(o alert.Observation) error {
		jobs[o.JobID]++
		return nil
	})
	s.ledger.whole.limit, s.ledger.quiet.limit = 10_000, 10_000
	for range 2 {
		_, err := s.Read(t.Context(), strings.NewReader(file.String()))
		require.NoError(t, err)
		assert.Less(t, len(s.ledger.byRequest), 50)
	}
	require.NoError(t, s.Finish())
	for n := range count {
		require.Equal(t, 1, jobs[fmt.Sprint("job_", n)], n)
	}
	assert.Len(t, jobs, count)
}

func TestAFailedWriteEndsTheScan(t *testing.T) {
	full := errors.New("no space left")
	s := New(config.RRQ(), "", func(alert.Observation) error { return full })
	s.ledger.partial.limit = 0
	events, err := s.Read(t.Context(), strings.NewReader(started(1)+reported(1, "timeout")+strings.Repeat(started(2), 100)))
	assert.ErrorIs(t, err, full)
	assert.Less(t, events, 10)
	assert.ErrorIs(t, s.Finish(), full)
}

func TestInitErrorsJoinAnInvocationThatLeavesTheLedgerEarly(t *testing.T) {
	found := 0
	s := New(config.RRQ(), "", func(alert.Observation) error {
		found++
		return nil
	})
	s.ledger.partial.limit = 0
	for _, file := range []string{"INIT_REPORT Phase: init\tStatus: error\n", started(1) + reported(1, "error")} {
		_, err := s.Read(t.Context(), strings.NewReader(file))
		require.NoError(t, err)
	}
	require.NoError(t, s.Finish())
	assert.Equal(t, 1, found)
}
