package cli

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/logline"
)

type scanCase struct {
	ID, Component string
	Lines         []string
	Expect        struct {
		Alerts          int
		Type            json.RawMessage // one type, or a list of acceptable ones
		Severity, JobID string
		Retryable       *bool
	}
}

func scanCases(t testing.TB) (cases []scanCase) {
	text, err := os.ReadFile("../../pkg/detect/testdata/detection.jsonl")
	require.NoError(t, err)
	for line := range bytes.Lines(text) {
		var c scanCase
		require.NoError(t, json.Unmarshal(line, &c))
		cases = append(cases, c)
	}
	require.NotEmpty(t, cases)
	return cases
}

func scanCaseNamed(t testing.TB, id string) scanCase {
	cases := scanCases(t)
	return cases[slices.IndexFunc(cases, func(c scanCase) bool { return c.ID == id })]
}

// events gives a line that states no time that of its neighbour.
func (c scanCase) events() []loggedEvent {
	events := make([]loggedEvent, len(c.Lines))
	at := time.Date(2026, time.March, 4, 2, 0, 0, 0, time.UTC)
	var line logline.Line
	for _, backward := range []bool{true, false} {
		for i := range events {
			if backward {
				i = len(events) - 1 - i
			}
			line.Parse(c.Lines[i])
			if own, stated := line.Time(); stated {
				at = own
			}
			events[i] = loggedEvent{at, "/aws/lambda/rrq-" + c.Component, "2026/03/04/[$LATEST]" + alert.Digest(c.ID), c.Lines[i]}
		}
	}
	return events
}

// saveFiles names the files 0, 1 and so on, in a new directory.
func saveFiles(t testing.TB, contents ...[]byte) (paths []string) {
	directory := t.TempDir()
	for i, content := range contents {
		paths = append(paths, filepath.Join(directory, fmt.Sprint(i)))
		require.NoError(t, os.WriteFile(paths[i], content, 0o600))
	}
	return paths
}

func scanned(t testing.TB, args ...string) []scannedFailure {
	got := runCommand(t, offlineApp(), append([]string{"scan", "--json"}, args...)...)
	require.Zero(t, got.code, got.stderr)
	return failuresIn(t, got)
}

func failuresIn(t testing.TB, got outcome) (failures []scannedFailure) {
	for line := range strings.Lines(got.stdout) {
		var failure scannedFailure
		require.NoError(t, json.Unmarshal([]byte(line), &failure))
		failures = append(failures, failure)
	}
	return failures
}

// verdicts leaves out what depends on how much of a time or a message a format keeps.
func verdicts(failures []scannedFailure) []scannedFailure {
	for i := range failures {
		failures[i].Time, failures[i].Message = time.Time{}, ""
	}
	return failures
}

func TestScanJudgesEveryCaseInEveryFormatHoweverItIsSplit(t *testing.T) {
	// The smallest configuration, since it is read for each of some thousands of runs.
	settings := saveFiles(t, []byte("{name: t, mode: shadow, components: {w: {lambda: {}}}}"))[0]
	for _, c := range scanCases(t) {
		t.Run(c.ID, func(t *testing.T) {
			events := c.events()
			want := verdicts(scanned(t, saveFiles(t, subscriptionEvent(events))...))
			require.Len(t, want, c.Expect.Alerts)
			for _, failure := range want {
				assert.Equal(t, c.Component, failure.Component)
				assert.Contains(t, string(c.Expect.Type), `"`+failure.Type+`"`)
				assert.Contains(t, []string{"", string(failure.Severity)}, c.Expect.Severity)
				assert.Contains(t, []string{"", failure.JobID}, c.Expect.JobID)
				assert.True(t, c.Expect.Retryable == nil || *c.Expect.Retryable == failure.Retryable, "retryable")
			}
			for _, format := range savedFormats {
				check := func(how string, paths ...string) {
					got := scanned(t, append([]string{"--config", settings, "--component", c.Component}, paths...)...)
					assert.Equal(t, want, verdicts(got), "%s, %s", format.name, how)
				}
				contents := [][]byte{format.write(events)}
				for cut := 1; cut < len(events); cut++ {
					contents = append(contents, format.write(events[:cut]), format.write(events[cut:]))
				}
				paths := saveFiles(t, contents...)
				check("whole", paths[0])
				check("twice", paths[0], paths[0])
				for cut := 1; cut < len(events); cut++ {
					check(fmt.Sprint("split at ", cut), paths[2*cut-1], paths[2*cut])
					check(fmt.Sprint("backward, split at ", cut), paths[2*cut], paths[2*cut-1])
				}
			}
		})
	}
}

func TestScanSeparatesInterleavedStreams(t *testing.T) {
	var streams [][]loggedEvent
	var want []alert.Type
	for _, c := range scanCases(t) {
		streams = append(streams, c.events())
		for _, failure := range scanned(t, saveFiles(t, subscriptionEvent(c.events()))...) {
			want = append(want, failure.Type)
		}
	}
	var mixed []loggedEvent
	for random := rand.New(rand.NewPCG(1, 1)); len(streams) > 0; {
		i := random.IntN(len(streams))
		if mixed, streams[i] = append(mixed, streams[i][0]), streams[i][1:]; len(streams[i]) == 0 {
			streams = slices.Delete(streams, i, i+1)
		}
	}
	for _, format := range savedFormats {
		if format.name == "filter-log-events" || format.name == "tail" {
			var got []alert.Type
			for _, failure := range scanned(t, saveFiles(t, format.write(mixed))...) {
				got = append(got, failure.Type)
			}
			assert.ElementsMatch(t, want, got, format.name)
		}
	}
}

func TestScanReadsFilesAsWindowsSavesThem(t *testing.T) {
	events := scanCaseNamed(t, "rrq-three-lines-one-failure").events()
	for _, format := range savedFormats {
		clean := format.write(events)
		if format.name == "s3-export" {
			continue
		}
		crlf := bytes.ReplaceAll(clean, []byte("\n"), []byte("\r\n"))
		wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(crlf)
		require.NoError(t, err)
		want := scanned(t, saveFiles(t, clean)...)
		require.Len(t, want, 1)
		for _, variant := range [][]byte{crlf, wide, append([]byte("\ufeff\n"), clean...), savedGzip(savedGzip(clean))} {
			assert.Equal(t, want, scanned(t, saveFiles(t, variant)...), format.name)
		}
	}
}

func TestScanNamesTheComponentByGroupThenTagThenPlaceholder(t *testing.T) {
	tagged, untagged := scanCaseNamed(t, "rrq-caught-and-returned").events(), scanCaseNamed(t, "oom-report-error-type").events()
	for _, format := range savedFormats {
		want := map[bool]string{true: "av-sync", false: "unknown"}[format.namesGroup]
		assert.Equal(t, want, scanned(t, saveFiles(t, format.write(untagged))...)[0].Component, format.name)
		assert.Equal(t, "audio-gen", scanned(t, saveFiles(t, format.write(tagged))...)[0].Component, format.name)
	}
}

func TestScanPrintsFailuresThenASummary(t *testing.T) {
	app := offlineApp()
	app.Stdin = strings.NewReader("2026-03-05T01:00:11.120Z\t6513270e-269e-4d37-b2a7-4de452e6b438\tERROR\t[tony][brief-7] FAILED: \x1b[2Jno password=hunter2\n")
	assert.Equal(t, outcome{stdout: `2026-03-05T01:00:11Z  HIGH  LAMBDA_ERROR  code-agent  job brief-7  request 6513270e-269e-4d37-b2a7-4de452e6b438  retryable
    \x1b[2Jno password=[REDACTED]

COMPONENT   TYPE          FAILURES
code-agent  LAMBDA_ERROR  1

1 failure in 1 log event from 1 file.
`}, runCommand(t, app, "scan"))
}

func TestScanNamesEachUnreadableFileAndGoesOn(t *testing.T) {
	good := subscriptionEvent(scanCaseNamed(t, "oom-report-error-type").events())
	paths := saveFiles(t, []byte("\nDear reader,\nError: this is a letter\n"), []byte("{\n\"events\": [\n{\"mess"), good)
	directory := filepath.Dir(paths[0])
	require.NoError(t, os.WriteFile(filepath.Join(directory, "aws-logs-write-test"), []byte("Permission Check Successful"), 0o600))

	got := runCommand(t, offlineApp(), "scan", "--json", "missing.log", directory)
	assert.Equal(t, exitFailure, got.code)
	assert.Len(t, failuresIn(t, got), 1)
	assert.Contains(t, got.stderr, "missing.log: no such file")
	assert.Contains(t, got.stderr, paths[0]+": line 2: not a log in a known format")
	assert.Contains(t, got.stderr, paths[1]+": line 3: the file ends too early")
	assert.Contains(t, got.stderr, "3 files could not be read")

	assert.NotContains(t, runCommand(t, offlineApp(), "scan", paths[0]).stdout, "0 failures")
	assert.Equal(t, exitFailure, runCommand(t, offlineApp(), "scan", t.TempDir()).code)
	assert.Contains(t, runCommand(t, offlineApp(), "scan", "-").stderr, "standard input: holds no log events")
	assert.Equal(t, exitUsage, runCommand(t, offlineApp(), "scan", "--component", "a b").code)
}

func TestScanStopsWhenInterrupted(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	app := offlineApp()
	app.Stdout, app.Stderr = io.Discard, io.Discard
	assert.Equal(t, exitInterrupted, app.Run(ctx, "scan"))
}

func TestProgressAppearsOnlyOnceReadingTakesAWhile(t *testing.T) {
	clock, screen := clockwork.NewFakeClock(), new(strings.Builder)
	p := newProgress(&App{Clock: clock, Stderr: screen})
	p.enabled = true
	file, buffer := p.watch("logs/big.log", strings.NewReader(strings.Repeat("x", 4000)), 4000), make([]byte, 1000)
	for range 2 {
		assert.Empty(t, screen.String())
		_, err := file.Read(buffer)
		require.NoError(t, err)
		clock.Advance(time.Second)
	}
	p.erase()
	assert.Equal(t, "big.log: 2.0 kB (50%)\r\x1b[K", screen.String())
}

// busyLog is a function's log in which a third of the lines are JSON and about one in a hundred is an error with a stack.
func busyLog(seed uint64, count int) (events []loggedEvent) {
	random, at := rand.New(rand.NewPCG(seed, 7)), time.Unix(1767225600+int64(seed)*86400, 0).UTC()
	add := func(format string, args ...any) {
		events = append(events, loggedEvent{at, "/aws/lambda/rrq-av-sync", fmt.Sprintf("2026/01/01/[$LATEST]%032x", seed), fmt.Sprintf(format+"\n", args...)})
	}
	for len(events) < count {
		id := fmt.Sprintf("%08x-%04x-4000-8000-%012x", random.Uint32(), random.IntN(1<<16), random.Int64N(1<<48))
		add("START RequestId: %s Version: $LATEST", id)
		for range 2 + random.IntN(9) {
			at = at.Add(time.Duration(random.IntN(40)) * time.Millisecond)
			stamp := at.Format("2006-01-02T15:04:05.000Z")
			phrase := fmt.Sprintf([]string{"render done in %d ms", "GET /v1/audio/%d 200", "cache miss script:%d", "starting jobId=job_%d"}[random.IntN(4)], random.IntN(5000))
			switch draw := random.Float64(); {
			case draw < 0.015:
				add("%s\t%s\tERROR\tTypeError: Cannot read properties of undefined (reading 'id')%s", stamp, id, strings.Repeat("\n    at renderStep (/var/task/render.js:310:24)", 6))
			case draw < 0.35:
				add(`{"timestamp":%q,"level":"INFO","requestId":%q,"message":%q}`, stamp, id, phrase)
			default:
				add("%s\t%s\tINFO\t%s", stamp, id, phrase)
			}
		}
		add("END RequestId: %s", id)
		add("REPORT RequestId: %s\tDuration: 211.07 ms\tBilled Duration: 212 ms\tMemory Size: 512 MB\tMax Memory Used: 120 MB\t", id)
	}
	return events
}

// BenchmarkScan counts compressed formats at their size once decompressed.
func BenchmarkScan(b *testing.B) {
	events := busyLog(1, 100_000)
	for _, format := range savedFormats {
		if strings.Contains(format.name, "small") {
			continue
		}
		b.Run(format.name, func(b *testing.B) {
			file := format.write(events)
			b.SetBytes(int64(len(file)))
			switch format.name {
			case "subscription":
				b.SetBytes(int64(len(decodedBatch(events))))
			case "s3-export":
				b.SetBytes(int64(binary.LittleEndian.Uint32(file[len(file)-4:])))
			}
			for b.Loop() {
				app := offlineApp()
				app.Stdin, app.Stdout, app.Stderr = bytes.NewReader(file), io.Discard, io.Discard
				require.Zero(b, app.Run(b.Context(), "scan", "--json"))
			}
		})
	}
}
