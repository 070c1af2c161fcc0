package logline_test

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/pkg/logline"
)

const stamp = "2026-03-04T02:00:42.662Z"

type parts struct {
	kind             logline.Kind
	level            logline.Level
	request, message string
}

var lines = map[string]parts{
	stamp + "\tr1\tINFO\thello\tworld\n":                     {logline.Application, logline.Info, "r1", "hello\tworld"},
	"\ufeff" + stamp + " r1 WARN hello\r\n":                  {logline.Application, logline.Warn, "r1", "hello"},
	stamp + "\tundefined\tERROR\tInit Error boom":            {logline.Uncaught, logline.Error, "", "Init Error boom"},
	stamp + "\tr1\tINFO\tInvoke Error is a title":            {logline.Application, logline.Info, "r1", "Invoke Error is a title"},
	stamp + " r1 Task timed out after 3.00 seconds":          {logline.TimedOut, logline.Error, "r1", "Task timed out after 3.00 seconds"},
	stamp + " ERROR Task timed out after 3.00 seconds":       {logline.Application, logline.Error, "", "Task timed out after 3.00 seconds"},
	"START RequestId: r1 Version: 3":                         {logline.Start, logline.Info, "r1", "START RequestId: r1 Version: 3"},
	"START of the show":                                      {logline.Application, logline.NoLevel, "", "START of the show"},
	"RequestId: r1 Error: Runtime exited":                    {logline.Exited, logline.Error, "r1", "Error: Runtime exited"},
	"[WARNING]\t" + stamp + "\tr1\tslow":                     {logline.Application, logline.Warn, "r1", "slow"},
	"[INFO]\t" + stamp + "\t\tloading model":                 {logline.Application, logline.Info, "", "loading model"},
	"[ERROR] OSError: x\rTraceback (most recent call last):": {logline.Uncaught, logline.Error, "", "OSError: x\rTraceback (most recent call last):"},
	"2026/03/04 02:00:42 ERROR render":                       {logline.Application, logline.Error, "", "ERROR render"},
	"time=" + stamp + " level=WARN msg=slow":                 {logline.Application, logline.Warn, "", "msg=slow"},
	"panic: boom":                                            {logline.Application, logline.Fatal, "", "panic: boom"},
	"Error rates fell":                                       {logline.Application, logline.NoLevel, "", "Error rates fell"},

	`2026/03/04 02:00:42 {"errorMessage":"boom","errorType":"errorString"}`:                          {logline.Uncaught, logline.Error, "", "errorString: boom"},
	`{"level":"INFO","requestId":"r1","message":"caf\u00e9 \"x\""}`:                                  {logline.Application, logline.Info, "r1", `café "x"`},
	`{"level":50,"msg":"render","err":"boom"}`:                                                       {logline.Application, logline.Error, "", "render: boom"},
	`{"level":"ERROR","requestId":"r1","message":"cut sh`:                                            {logline.Application, logline.Error, "r1", `{"level":"ERROR","requestId":"r1","message":"cut sh`},
	`{"sentinel":"end","requestId":"r1","ok":false,"message":"boom"}`:                                {logline.Kit, logline.Error, "r1", "boom"},
	stamp + "\tr1\tINFO\t" + `{"sentinel":"log","requestId":"r2","severity":"MEDIUM","message":"m"}`: {logline.Kit, logline.Warn, "r1", "m"},
}

func TestEachFormatGivesItsParts(t *testing.T) {
	for text, want := range lines {
		var line logline.Line
		line.Parse(text)
		assert.Equal(t, want, parts{line.Kind, line.Level, line.RequestID, line.Message()}, text)
	}
}

func TestAReportReadsTheSameInEveryForm(t *testing.T) {
	tabbed := "REPORT RequestId: r1\tDuration: 12.50 ms\tBilled Duration: 13 ms\tMemory Size: 512 MB\tMax Memory Used: 80 MB\t" +
		"Init Duration: 99.00 ms\tStatus: error\tError Type: Runtime.ExitError\nXRAY TraceId: 1-5e\tSampled: true\n"
	for _, text := range []string{tabbed, strings.ReplaceAll(tabbed, "\t", "  "),
		`{"type":"platform.report","record":{"requestId":"r1","status":"error","errorType":"Runtime.ExitError",` +
			`"metrics":{"durationMs":12.5,"billedDurationMs":13,"memorySizeMB":512,"maxMemoryUsedMB":80,"initDurationMs":99}}}`,
	} {
		var line logline.Line
		line.Parse(text)
		assert.Equal(t, logline.Report, line.Kind)
		assert.Equal(t, "r1", line.RequestID)
		assert.Equal(t, logline.Outcome{Status: "error", ErrorType: "Runtime.ExitError", DurationMS: 12.5, BilledMS: 13, MemoryMB: 512, UsedMB: 80}, line.Outcome)
	}
}

func TestALineKnowsTheTimeWrittenInIt(t *testing.T) {
	for _, text := range []string{stamp + "\tr1\tINFO\tx", `{"timestamp":"` + stamp + `"}`, "[INFO]\t" + stamp + "\tr1\tx"} {
		var line logline.Line
		line.Parse(text)
		at, found := line.Time()
		require.True(t, found, text)
		assert.Equal(t, stamp, at.Format(time.RFC3339Nano))
	}
}

func TestAJSONLinesTimeIsReadInEverySpelling(t *testing.T) {
	for _, spelling := range []string{
		"2026-03-04 02:00:42.662Z", "2026-03-04T02:00:42.662+0000", "2026-03-04 02:00:42,662+0000", "2026-03-04 03:00:42.662+01:00",
		"2026-03-03 21:00:42.662 -0500", "2026-03-04 02:00:42.662 UTC", "2026-03-04T02:00:42.662",
	} {
		var line logline.Line
		line.Parse(`{"timestamp":"` + spelling + `"}`)
		at, found := line.Time()
		require.True(t, found, spelling)
		assert.Equal(t, stamp, at.UTC().Format(time.RFC3339Nano))
	}
}

func TestFieldsAfterAMillionLevelsOfNestingAreStillRead(t *testing.T) {
	var line logline.Line
	line.Parse(`{"data":` + strings.Repeat("[", 1e6) + strings.Repeat("]", 1e6) + `,"level":"ERROR"}`)
	assert.Equal(t, logline.Error, line.Level)
}

func FuzzParse(f *testing.F) {
	for text := range lines {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var line logline.Line
		line.Parse(text)
		line.Time()
		line.Message()
		if utf8.ValidString(text) {
			require.True(t, utf8.ValidString(line.RequestID+" "+line.JobID+" "+line.Text), "a character was cut in two")
		}
	})
}
