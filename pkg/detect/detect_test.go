package detect_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/detect"
)

var (
	epoch  = time.Date(2026, 3, 4, 2, 0, 0, 0, time.UTC)
	now    = epoch.Add(time.Hour)
	stream = detect.Stream{Component: "worker", LogTag: "worker", LogGroup: "/aws/lambda/worker", LogStream: "s"}
)

type event struct {
	at   time.Time
	text string
}

func spaced(texts []string, step time.Duration) []event {
	events := make([]event, len(texts))
	for i, text := range texts {
		events[i] = event{epoch.Add(time.Duration(i) * step), text}
	}
	return events
}

func formats(lines []line) (text, asJSON []string) {
	for _, each := range lines {
		text, asJSON = append(text, each.text), append(asJSON, each.json)
	}
	return text, asJSON
}

func inText(lines ...line) []event {
	text, _ := formats(lines)
	return spaced(text, time.Millisecond)
}

func read(batch []event) []detect.Invocation {
	var invocations []detect.Invocation
	reader := detect.NewReader(stream, func(v detect.Invocation) {
		v.ReadAt = detect.Millis(now.UnixMilli())
		invocations = append(invocations, v)
	})
	for _, e := range batch {
		reader.Read(e.at, e.text)
	}
	reader.Flush()
	return invocations
}

// deliver plays forwarder and handler. It returns every failure told along the way, and those that stand at the end.
func deliver(t *testing.T, batches ...[]event) (told, standing []alert.Observation) {
	t.Helper()
	table := map[string]detect.Invocation{}
	for _, batch := range batches {
		for _, v := range read(batch) {
			if !v.Fragment() {
				told, standing = append(told, v.Failures(now)...), append(standing, v.Failures(now)...)
				continue
			}
			encoded, err := json.Marshal(v)
			require.NoError(t, err)
			var received detect.Invocation
			require.NoError(t, json.Unmarshal(encoded, &received))
			require.NoError(t, received.Validate())
			table[v.RequestID] = table[v.RequestID].Merge(received)
			told = append(told, table[v.RequestID].Failures(now)...)
		}
	}
	for _, v := range table {
		at := now
		if due, waiting := v.Due(); waiting {
			at = due
		}
		standing = append(standing, v.Failures(at)...)
	}
	for _, o := range told {
		require.NoError(t, o.Validate())
	}
	return told, standing
}

func verdictOf(o alert.Observation) verdict {
	return verdict{o.Type, o.JobID, o.Retryable, o.Survived, o.Blame == alert.BlameInput}
}

// judgeEveryWay reads lines whole, twice, and split at every line in both orders, and returns the one failure or nil.
func judgeEveryWay(t *testing.T, texts []string) *alert.Observation {
	t.Helper()
	var whole []alert.Observation
	for _, step := range []time.Duration{0, time.Second, time.Millisecond} {
		events := spaced(texts, step)
		whole, _ = deliver(t, events)
		require.LessOrEqual(t, len(whole), 1)
		again, _ := deliver(t, events, events)
		require.Equal(t, slices.Concat(whole, whole), again)

		for cut := 1; cut < len(events) && step > 0; cut++ {
			a, b := events[:cut], events[cut:]
			for _, order := range [][][]event{{a, b}, {b, a}, {a, b, a, b}} {
				told, standing := deliver(t, order...)
				if len(whole) == 0 {
					require.Empty(t, told, "cut at %d", cut)
					continue
				}
				require.NotEmpty(t, told, "cut at %d", cut)
				for _, o := range standing {
					require.Equal(t, verdictOf(whole[0]), verdictOf(o), "cut at %d", cut)
				}
				for _, o := range told {
					require.True(t, o.JobID == whole[0].JobID || o.Unplaced, "cut at %d told of job %q", cut, o.JobID)
				}
			}
		}
	}
	if len(whole) == 0 {
		return nil
	}
	return &whole[0]
}

func checkStory(t *testing.T, lines []line, want verdict) {
	t.Helper()
	text, asJSON := formats(lines)
	for format, texts := range map[string][]string{"text": text, "JSON": asJSON} {
		expected := want
		// Node's JSON format does not tell a thrown error from a logged one, so it never permits an abort.
		expected.abortable = want.abortable && !strings.Contains(strings.Join(texts, ""), "stackTrace")
		var got verdict
		if failure := judgeEveryWay(t, texts); failure != nil {
			got = verdictOf(*failure)
			assert.Equal(t, got.survived, failure.Severity == alert.Medium)
		}
		assert.Equal(t, expected, got, format)
	}
}

func TestEveryCauseIsDiagnosedWhetherThrownOrDeclared(t *testing.T) {
	for _, cause := range causes {
		t.Run(cause.message, func(t *testing.T) {
			checkStory(t, during(thrown(cause.name, cause.message)), cause.want)
			checkStory(t, during(failed(cause.message)), cause.want)
		})
	}
}

func TestEveryStoryGivesItsOneVerdictHoweverItArrives(t *testing.T) {
	for _, story := range stories {
		t.Run(story.name, func(t *testing.T) { checkStory(t, story.lines, story.want) })
	}
}

func TestCasesFromPublicReports(t *testing.T) {
	data, err := os.ReadFile("testdata/detection.jsonl")
	require.NoError(t, err)
	for row := range strings.Lines(string(data)) {
		var c struct {
			ID     string
			Lines  []string
			Expect struct {
				Alerts          int
				Type            json.RawMessage
				JobID, Severity string
				Retryable       *bool
			}
		}
		require.NoError(t, json.Unmarshal([]byte(row), &c))
		t.Run(c.ID, func(t *testing.T) {
			got := judgeEveryWay(t, c.Lines)
			require.Equal(t, c.Expect.Alerts == 1, got != nil)
			if got == nil {
				return
			}
			assert.Contains(t, string(c.Expect.Type), `"`+string(got.Type)+`"`)
			if c.Expect.Retryable != nil {
				assert.Equal(t, *c.Expect.Retryable, got.Retryable)
			}
			if c.Expect.JobID != "" {
				assert.Equal(t, c.Expect.JobID, got.JobID)
				assert.EqualValues(t, c.Expect.Severity, got.Severity)
			}
		})
	}
}

func TestNoLookAlikeAlertsWhileAnyOfItsBatchesIsMissing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, story := range stories {
		if story.want != (verdict{}) {
			continue
		}
		text, _ := formats(story.lines)
		events := spaced(text, 1500*time.Millisecond)
		for range 200 {
			cuts := []int{0, 1 + random.IntN(len(events)), 1 + random.IntN(len(events)), len(events)}
			slices.Sort(cuts)
			var batches [][]event
			for _, i := range random.Perm(3) {
				batches = append(batches, events[cuts[i]:cuts[i+1]])
			}
			told, _ := deliver(t, batches...)
			require.Empty(t, told, "%s cut at %v", story.name, cuts)
		}
	}
}

func TestAnErrorBeforeAGapIsJudgedOnceTheWaitIsOver(t *testing.T) {
	text, _ := formats(during(logged("Error: boom")))
	events := spaced(text, time.Minute)
	merged := read(events[:3])[0].Merge(read(events[3:])[0])

	due, waiting := merged.Due()
	require.True(t, waiting)
	assert.Empty(t, merged.Failures(due.Add(-time.Second)))
	assert.Len(t, merged.Failures(due), 1)
}

func TestMergeIsCommutativeAssociativeAndIdempotent(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	var pool []string
	for _, story := range stories {
		text, _ := formats(story.lines)
		pool = append(pool, text...)
	}
	for i := range 200 {
		pool = append(pool, logged(fmt.Sprintf("[worker][job-%d] FAILED: boom", i%60)).text)
	}
	some := func() (v detect.Invocation) {
		var events []event
		for range 1 + random.IntN(80) {
			events = append(events, event{epoch.Add(time.Duration(random.IntN(4)) * time.Second), pool[random.IntN(len(pool))]})
		}
		for _, each := range read(events) {
			v = v.Merge(each)
		}
		return v
	}
	for range 150 {
		a, b, c := some(), some(), some()
		require.Equal(t, a.Merge(b), b.Merge(a))
		require.Equal(t, a.Merge(b).Merge(c), a.Merge(b.Merge(c)))
		require.Equal(t, a, a.Merge(a))
	}
}

func TestADeclaredFailureIsJudgedAloneAndARefinedVerdictHasANewID(t *testing.T) {
	events := inText(start, info(kitStart), thrown("Error", "boom for me@example.com"), end, report)
	told, _ := deliver(t, events[2:3], events[2:3], events[:2])

	require.Len(t, told, 3)
	assert.True(t, told[0].Unplaced)
	assert.Equal(t, told[0].ID, told[1].ID)
	assert.NotEqual(t, told[0].ID, told[2].ID)
	assert.Equal(t, alert.Evidence{RequestID: request, LogGroup: stream.LogGroup, LogStream: "s", InputDigest: "9f86d081884c7d65"}, told[2].Evidence)
	assert.Equal(t, events[2].at, told[2].OccurredAt)
	assert.Equal(t, "Error: boom for [REDACTED]", strings.Split(told[2].Message, "\n")[0])
}

func TestACrashAtInitIsNotLaidOnAJobThatThenRan(t *testing.T) {
	told, _ := deliver(t, inText(append([]line{initReport("init", "error", "Runtime.ExitError")}, during(complete)...)...))
	assert.Empty(t, told)
}

func TestJobsThatFailInOneInvocationStayApart(t *testing.T) {
	told, _ := deliver(t, inText(start, logged("[worker][a-1] FAILED: boom"), logged("[worker][b-2] FAILED: boom"), thrown("Error", "two failed"), end, report))
	require.Len(t, told, 2)
	assert.ElementsMatch(t, []string{"a-1", "b-2"}, []string{told[0].JobID, told[1].JobID})
}

func TestInterleavedInvocationsKeepTheirOwnJobs(t *testing.T) {
	const other = "892f902b-d23f-4824-928b-2f330c5c7fd0"
	told, _ := deliver(t, inText(start, raw("START RequestId: "+other), starting, nodeLine(other, "INFO", "[worker] Starting job b-2"),
		ending("timeout", "", 200), raw("REPORT RequestId: "+other+"\tDuration: 1 ms")))
	require.Len(t, told, 1)
	assert.Equal(t, job, told[0].JobID)
}

func TestUnrecognisedErrorsShareASignatureWhenOnlyTheirIDsDiffer(t *testing.T) {
	signature := func(jobID, message string) string {
		told, _ := deliver(t, inText(start, logged("[worker]["+jobID+"] FAILED: "+message), report))
		return told[0].Signature
	}
	assert.Equal(t, signature("alpha", "scene 4 of alpha wilted (ref a81f)"), signature("beta", "scene 17 of beta wilted (ref 09bc)"))
	assert.NotEqual(t, signature("alpha", "scene 4 wilted"), signature("alpha", "scene 4 melted"))
}

func TestValidateNamesWhatIsWrong(t *testing.T) {
	for problem, spoil := range map[string]func(*detect.Invocation){
		"component": func(v *detect.Invocation) { v.Component = "a/b" },
		"requestId": func(v *detect.Invocation) { v.RequestID = "" },
		"job":       func(v *detect.Invocation) { v.Job.ID = "a b" },
		"too long":  func(v *detect.Invocation) { v.LogStream = strings.Repeat("s", 600) },
		"range":     func(v *detect.Invocation) { v.Findings[0].At = 1 << 60 },
		"grade":     func(v *detect.Invocation) { v.Findings[0].Grade = 9 },
		"message":   func(v *detect.Invocation) { v.Findings[0].Message = strings.Repeat("m", 3000) },
		"findings":  func(v *detect.Invocation) { v.Findings = slices.Repeat(v.Findings, 100) },
	} {
		v := read(inText(failed("boom")))[0]
		spoil(&v)
		assert.ErrorContains(t, v.Validate(), problem)
	}
}

func TestTheComponentComesFromTheLogGroup(t *testing.T) {
	cfg, err := config.Load("")
	require.NoError(t, err)
	assert.Equal(t, detect.Stream{Component: "code-agent", LogTag: "tony", LogGroup: "/aws/lambda/rrq-code-agent"}, detect.StreamOf(cfg, "/aws/lambda/rrq-code-agent", ""))
	assert.Equal(t, "stranger", detect.StreamOf(cfg, "/aws/lambda/stranger", "").Component)
	assert.True(t, alert.ValidID(detect.StreamOf(cfg, "#odd group", "").Component))
}

func healthy() []event {
	text, asJSON := formats(during(info(`title "café" ✓`), raw("plain output"), warn("slow"), complete))
	return spaced(append(text, asJSON...), time.Millisecond)
}

func TestHealthyLinesAllocateNothing(t *testing.T) {
	reader, events := detect.NewReader(stream, func(detect.Invocation) {}), healthy()
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		for _, e := range events {
			reader.Read(e.at, e.text)
		}
	}))
}

func BenchmarkHealthyLines(b *testing.B) {
	reader, events, size := detect.NewReader(stream, func(detect.Invocation) {}), healthy(), 0
	for _, e := range events {
		size += len(e.text)
	}
	b.SetBytes(int64(size))
	for b.Loop() {
		for _, e := range events {
			reader.Read(e.at, e.text)
		}
	}
}

func FuzzReader(f *testing.F) {
	for _, story := range stories {
		text, asJSON := formats(story.lines)
		f.Add(strings.Join(text, "\x00"))
		f.Add(strings.Join(asJSON[1:], "\x00"))
	}
	f.Fuzz(func(t *testing.T, log string) {
		deliver(t, spaced(strings.Split(log, "\x00"), time.Millisecond))
	})
}
