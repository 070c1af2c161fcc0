package logfile

import (
	"slices"
	"strings"
	"time"
)

// cutPrefix takes off what a tool put in front of a message, and reports whether there was any:
//
//	2026-03-04T02:00:42.662000+00:00 STREAM message   aws logs tail
//	2026-03-04T02:00:42 message                       aws logs tail --format short
//	2026-03-04T02:00:42.662Z message                  an export to S3, or a copy from the console
//	STREAM 2026-03-04T02:00:42.662000 message         sam logs
func cutPrefix(line string) (Event, bool) {
	var e Event
	text := line
	if word, rest := cutWord(text, isLambdaStream(text)); word != "" {
		e.Stream, text = word, rest
	}
	if !beginsWithDate(text) || writtenByRuntime(text) {
		return Event{Message: line}, false
	}
	at, n := cutTime(text)
	if n == 0 {
		return Event{Message: line}, false
	}
	e.Time, e.Message = at, strings.TrimLeft(text[n:], " \t")
	// Python's loggers spell a time as tail does, but follow it with a level, not a stream.
	const tailLength = len("2006-01-02T15:04:05.000000+00:00")
	if word, rest := cutWord(e.Message, n == tailLength || isLambdaStream(e.Message)); strings.ContainsAny(word, "/0123456789") || word != strings.ToUpper(word) {
		e.Stream, e.Message = word, rest
	}
	if n == secondsLength && beginsWithDate(e.Message) {
		e.Time = time.Time{} // the message's own is finer
	}
	return e, true
}

// cutWord cuts off the first word if one is expected.
func cutWord(text string, expected bool) (word, rest string) {
	if !expected {
		return "", text
	}
	word, rest, _ = strings.Cut(text, " ")
	if tab := strings.IndexByte(word, '\t'); tab >= 0 {
		return text[:tab], text[tab+1:]
	}
	return word, rest
}

// isLambdaStream reports whether text begins like 2026/03/04/[$LATEST]0123.
func isLambdaStream(text string) bool {
	return beginsWithDate(text) && text[4] == '/' && text[10] == '/'
}

// writtenByRuntime recognises "time requestId ...", where the time is part of the message.
func writtenByRuntime(text string) bool {
	const timeLength, idLength = len("2006-01-02T15:04:05.000Z"), 36
	if len(text) <= timeLength || text[timeLength-1] != 'Z' {
		return false
	}
	id := strings.TrimLeft(text[timeLength:], " \t")
	return strings.HasPrefix(id, "undefined") || strings.HasPrefix(id, "-\t") ||
		len(id) > idLength && id[8] == '-' && id[23] == '-' && id[idLength] <= ' ' ||
		text[timeLength] == '\t' && hasLevelColumn(id)
}

// hasLevelColumn recognises Node's line when a local emulator has made up the request id.
func hasLevelColumn(text string) bool {
	id, rest, _ := strings.Cut(text, "\t")
	level, _, _ := strings.Cut(rest, "\t")
	return !strings.Contains(id, " ") && slices.Contains([]string{"TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL"}, level)
}

// tidy undoes what a terminal, a browser or the joining of files does to a line.
func tidy(line string) string {
	line = withoutColour(strings.TrimPrefix(line, "\ufeff"))
	return strings.TrimRight(strings.ReplaceAll(line, "\u00a0", " "), " ")
}

// withoutColour removes the codes of --color on from a line that begins with one.
func withoutColour(line string) string {
	if !strings.HasPrefix(line, "\x1b[") {
		return line
	}
	var plain strings.Builder
	for line != "" {
		before, code, _ := strings.Cut(line, "\x1b[")
		plain.WriteString(before)
		_, line, _ = strings.Cut(code, "m")
	}
	return plain.String()
}
