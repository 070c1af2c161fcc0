package logfile

import (
	"bufio"
	"bytes"
	"errors"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/rrq-factory/sentinel/pkg/logline"
)

// maxMessage is CloudWatch's limit for one event, past which lines cannot be of the same message.
const maxMessage = 1 << 20

// joiner puts together the events of a text file, whose messages may span lines.
type joiner struct {
	sink Sink

	// open says that event is still taking lines, which gather in more.
	open  bool
	event Event
	more  []byte
	// exported says that event had a prefix from the tool that saved it, as the next one will.
	exported bool

	line logline.Line
}

// readText reads `aws logs tail`, an S3 export, or the lines as the function wrote them.
func readText(in *source, sink Sink) error {
	lines := bufio.NewScanner(in)
	lines.Buffer(make([]byte, 64<<10), 2*maxValue) // the source's limit comes first
	j := joiner{sink: sink}
	var sense comprehension
	number := 0
	for lines.Scan() {
		in.claim()
		number++
		text := tidy(lines.Text())
		if err := j.take(text); err != nil {
			return errorAt(number, err)
		}
		sense.note(number, text, j.event.Message, j.exported)
	}
	if err := errors.Join(lines.Err(), j.send()); err != nil {
		return errorAt(max(number, 1), err)
	}
	return sense.err()
}

func (j *joiner) take(text string) error {
	event, exported := cutPrefix(text)
	if !exported && j.open && len(j.more) < maxMessage && j.continues(text) {
		j.more = append(append(j.more, '\n'), text...)
		return nil
	}
	err := j.send()
	j.event, j.exported, j.open = event, exported, strings.TrimSpace(text) != ""
	return err
}

// continues decides whether a line with no prefix is part of the open message.
func (j *joiner) continues(text string) bool {
	switch {
	case text == "" || text[0] <= ' ':
		return true
	case j.exported && j.event.Message == "":
		return true // `aws logs tail --format json` starts a document on the next line
	case opensEvent(text):
		return false
	case j.exported:
		return true
	}
	// Nothing marks the end of a message, so go by what the two lines are.
	j.line.Parse(text)
	kind, level := j.line.Kind, j.line.Level
	if kind != logline.Application || text[0] == '[' {
		return false
	}
	j.line.Parse(opening(j.event.Message))
	switch {
	case j.line.Kind != logline.Application && j.line.Kind != logline.Uncaught, isJSONLine(j.event.Message):
		return false
	case j.line.Level >= logline.Warn:
		return true // the rest of an error, whatever it looks like
	}
	return level == logline.NoLevel
}

func (j *joiner) send() error {
	if !j.open {
		return nil
	}
	if rest := jsontext.Value(bytes.TrimRight(j.more, "\n")); len(rest) > 0 {
		if j.event.Message == "" && rest.Compact() != nil {
			rest = bytes.TrimSpace(rest)
		}
		j.event.Message += string(rest)
	}
	j.open, j.more = false, j.more[:0]
	return j.sink.Event(j.event)
}

// opensEvent recognises, at little cost, the lines that can only be the first of an event.
func opensEvent(text string) bool {
	return isJSONLine(text) || beginsWithDate(text) || isPlatformLine(text)
}

func isPlatformLine(text string) bool {
	for _, opening := range [...]string{"START RequestId: ", "END RequestId: ", "REPORT RequestId: ", "RequestId: ", "INIT_"} {
		if strings.HasPrefix(text, opening) {
			return true
		}
	}
	return false
}

func isJSONLine(text string) bool { return strings.HasPrefix(text, `{"`) }

func beginsWithDate(text string) bool {
	return len(text) > len("2006-01-02") && text[0] == '2' && (text[4] == '-' || text[4] == '/') && text[7] == text[4]
}

// opening is enough of a message to tell who wrote it, and cheap to parse again for each of its lines.
func opening(message string) string { return message[:min(len(message), 512)] }
