package logfile_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/pkg/logfile"
)

const (
	id    = "6513270e-269e-4d37-b2a7-4de452e6b438"
	start = "START RequestId: " + id
	node  = "2026-03-04T02:00:42.662Z\t" + id + "\tERROR\t"
)

// transcript writes each event as its fields that are set, joined by |.
type transcript []string

func (t *transcript) Break() error { return nil }

func (t *transcript) Event(e logfile.Event) error {
	var fields []string
	if !e.Time.IsZero() {
		fields = append(fields, e.Time.UTC().Format("15:04:05.999"))
	}
	for _, field := range []string{e.Group, e.Stream, strings.TrimSpace(e.Message)} {
		if field != "" {
			fields = append(fields, field)
		}
	}
	*t = append(*t, strings.Join(fields, "|"))
	return nil
}

func zipped(text string) string {
	var file bytes.Buffer
	w := gzip.NewWriter(&file)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return file.String()
}

func wrapped(data string) string {
	return `{"awslogs":{"data":"` + base64.StdEncoding.EncodeToString([]byte(data)) + `"}}`
}

var readable = map[string]struct {
	file string
	want transcript
}{
	"nothing":   {" \n", nil},
	"no events": {`{"events": [], "searchedLogStreams": []}`, nil},
	"a subscription's control message, then its data": {
		wrapped(zipped(`{"messageType":"CONTROL_MESSAGE","logGroup":"","logEvents":[]}`)) + "\n" +
			wrapped(zipped(`{"logGroup":"g","logStream":"s","logEvents":[{"timestamp":1772589642662,"message":"a\tb"}]}`)),
		transcript{"02:00:42.662|g|s|a\tb"},
	},
	"events picked out by jq":        {`{"timestamp":1772589642662,"message":"a"}` + "\n" + `{"message":"b","logStreamName":"s"}`, transcript{"02:00:42.662|a", "s|b"}},
	"messages picked out by --query": {`["a", "b"]`, transcript{"a", "b"}},
	"JSON lines gathered in a list":  {"[{\"level\": \"ERROR\",\n \"message\": \"a\"}]", transcript{`{"level":"ERROR","message":"a"}`}},
	"JSON lines":                     {`{"level":"ERROR","timestamp":1,"message":"a"}`, transcript{`{"level":"ERROR","timestamp":1,"message":"a"}`}},
	"invalid UTF-8":                  {"{\"events\":[{\"message\":\"a\xff\\tb\"}]}", transcript{"a\ufffd\tb"}},
	"a spreadsheet's table": {
		"Logs of Tuesday\nsep=;\n\nTimestamp; Message ;Log Stream\n;;\n1,77259E+12;\"a\nb\";s\n\nTimestamp; Message ;Log Stream\n4/3/2026 2:00;c;s\n",
		transcript{"s|a\nb", "s|c"},
	},
	"tabs, unquoted":            {"time\tmessage\n1772589642662\ta\tb\n", transcript{"02:00:42.662|a\tb"}},
	"carriage returns":          {"message\ra\rb\r", transcript{"a", "b"}},
	"Insights, newest first":    {"@timestamp,@message\n2026-03-04 02:00:43.000,b\n2026-03-04 02:00:42.000,a\n", transcript{"02:00:42|a", "02:00:43|b"}},
	"Insights, sorted by query": {"@timestamp,@message\n2026-03-04 02:00:42.000,a\n2026-03-04 02:00:43.000,b\n", transcript{"02:00:42|a", "02:00:43|b"}},
	"Insights, dates respelled": {
		"@timestamp,@message\n4 Mar,2026-03-04T02:00:42Z a\n4 Mar,2026-03-04T02:00:43Z b\n", transcript{"2026-03-04T02:00:42Z a", "2026-03-04T02:00:43Z b"},
	},
	"tail in colour": {"\x1b[32m2026-03-04T02:00:42.662000+00:00\x1b[0m \x1b[36ms1\x1b[0m a\nError: b\n", transcript{"02:00:42.662|s1|a\nError: b"}},
	"tail as JSON":   {"2026-03-04T02:00:42.662000+00:00 s1 \n{\n    \"a\": 1\n}\n", transcript{`02:00:42.662|s1|{"a":1}`}},
	"sam logs":       {"2026/03/04/[$LATEST]ab 2026-03-04T02:00:42.662000 " + start, transcript{"02:00:42.662|2026/03/04/[$LATEST]ab|" + start}},
	"a browser's copy": {
		"2026-03-04T03:00:42.662+01:00\tSTART\u00a0RequestId:\u00a0" + id + " ", transcript{"02:00:42.662|" + start},
	},
	"a logger's level is no stream": {"2026-03-04T02:00:42.662000+00:00 ERROR a", transcript{"02:00:42.662|ERROR a"}},
	"plain lines": {
		start + "\nbare\nError: own\n    at x\n" + node + "a\nError: inner\n[ERROR] X: y\nTraceback (most recent call last):\n",
		transcript{start, "bare", "Error: own\n    at x", node + "a\nError: inner", "[ERROR] X: y\nTraceback (most recent call last):"},
	},
	"gzip members": {zipped(start+"\n") + zipped(node+"a\n"), transcript{start, node + "a"}},
}

func TestReadsEachFormat(t *testing.T) {
	for name, c := range readable {
		var got transcript
		assert.NoError(t, logfile.Read(iotest.OneByteReader(strings.NewReader(c.file)), &got), name)
		assert.Equal(t, c.want, got, name)
	}
}

func TestSaysWhereAndWhyAFileCannotBeRead(t *testing.T) {
	lines, endless := zipped(strings.Repeat(start+"\n", 3)), strings.Repeat("a", 9<<20)
	for _, c := range []struct {
		file, want string
		kept       int
	}{
		{"\nhello\n", "line 2: not a log in a known format", 1},
		{"2026-03-04T02:00:42Z | web | " + start, "line 1: not a log in a known format: something unknown precedes", 1},
		{"PK\x03\x04\x14\x00", "line 1: not text", 0},
		{lines[:len(lines)-6], "line 3: the file ends too early", 3},
		{lines[:len(lines)-8] + "\x00\x00\x00\x00\x00\x00\x00\x00", "line 3: gzip: invalid checksum", 3},
		{"{\"events\": [\n{\"message\": \"a\"},\n{\"message\": \"b\"", "line 3: the file ends too early", 1},
		{"{\"events\": [\n{\"message\": \"a\"}\n\n{}\n]\n}\n", "line 4: not valid JSON", 1},
		{"{\n\"name\": \"x\"\n}", `line 3: JSON with no "events"`, 0},
		{`{"events":[7]}`, "line 1: JSON that is not a log event", 0},
		{`{"results":[[{"field":"count","value":"7"}]]}`, "line 1: a result has no @message", 0},
		{`{"events":` + strings.Repeat("[", 100), "line 1: JSON is nested deeper", 0},
		{`{"awslogs":{}}`, `line 1: "awslogs" does not hold`, 0},
		{wrapped("not gzip at all"), "line 1: awslogs.data is not a gzipped batch", 0},
		{wrapped(zipped(wrapped(zipped("[]")))), "line 1: awslogs.data is not a gzipped batch", 0},
		{"Title\ntimestamp,message\n1,a\n2,\"b\nc", "line 4: the row is cut short", 1},
		{"timestamp,message\n1,a\n2", "line 3: the row has 1 columns and the header 2", 1},
		{"message\na\n\"" + endless, "line 3: one value is longer than the limit", 1},
		{`{"events":["` + endless, "line 1: one value is longer than the limit", 0},
		{start + "\n" + endless, "line 2: one value is longer than the limit", 2},
	} {
		var got transcript
		err := logfile.Read(strings.NewReader(c.file), &got)
		assert.ErrorContains(t, err, c.want)
		assert.Len(t, got, c.kept, c.want)
	}
}

func TestAFailingDiskIsNotTheEndOfTheFile(t *testing.T) {
	broken := errors.New("input/output error")
	for name, c := range readable {
		assert.ErrorIs(t, logfile.Read(io.MultiReader(strings.NewReader(c.file), iotest.ErrReader(broken)), new(transcript)), broken, name)
	}
}

// runs checks that time never goes back between breaks.
type runs struct {
	last           time.Time
	events, breaks int
}

func (r *runs) Break() error {
	r.last, r.breaks = time.Time{}, r.breaks+1
	return nil
}

func (r *runs) Event(e logfile.Event) error {
	if e.Time.Before(r.last) {
		return errors.New("out of order")
	}
	r.last, r.events = e.Time, r.events+1
	return nil
}

func TestALongNewestFirstExportIsTurnedRoundPieceByPiece(t *testing.T) {
	const rows = 50_000
	file := []byte("@timestamp,@message\n")
	for i := range rows {
		file = fmt.Appendf(file, "%d,a\n", 1772589642662-i)
	}
	var got runs
	require.NoError(t, logfile.Read(bytes.NewReader(file), &got))
	assert.Equal(t, rows, got.events)
	assert.Greater(t, got.breaks, 1)
}

func FuzzRead(f *testing.F) {
	for _, c := range readable {
		f.Add([]byte(c.file))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		if err := logfile.Read(bytes.NewReader(file), new(transcript)); err != nil {
			located, ok := errors.AsType[*logfile.Error](err)
			require.True(t, ok)
			require.Positive(t, located.Line)
		}
	})
}
