// Package logline owns the formats of a Lambda function's log: text and JSON,
// the platform's old and new lines, and those of the Node, Python and Go runtimes.
//
// It says who wrote a line and what its fields are, never what it means.
// Parsing allocates nothing: a Line's strings are parts of the text given.
package logline

import (
	"strings"
	"time"
)

// Kind says who wrote a line, and for the platform, which line it is.
type Kind uint8

// The kinds.
const (
	Application Kind = iota // the function's own output
	Uncaught                // the runtime's account of an error that the function let escape
	Kit                     // the worker kit's structured line
	Start
	Report      // the invocation's last line, with its Outcome
	RuntimeDone // the Outcome ahead of the report
	InitReport
	TimedOut // "Task timed out after", which Report's status has replaced
	Exited   // "Runtime exited", likewise
	Platform // any other line of Lambda's own
)

// Level is a line's severity. The zero value means that the line states none.
type Level uint8

// The levels, in rising order.
const (
	NoLevel Level = iota
	Trace
	Debug
	Info
	Warn
	Error
	Fatal
)

// Line is one log event, taken apart.
type Line struct {
	Kind      Kind
	Level     Level
	RequestID string
	// JobID is set when a structured line has a field for it.
	JobID string
	// Text is the message without the runtime's prefix. From a JSON line it is
	// still escaped, which is enough to search it; Message decodes it.
	Text    string
	Outcome Outcome
	Kit     KitFields

	stamp   string
	escaped bool
	// The fields in which JSON loggers describe an error, as written.
	errorType, errorMessage, stack string
}

// Outcome is what the platform reports of an invocation or of its initialisation.
type Outcome struct {
	// Status is empty or "success" unless the platform itself saw a failure.
	Status, ErrorType string
	// Phase is "init", or "invoke" when initialisation was repeated within an invocation.
	Phase                string
	DurationMS, BilledMS float64
	MemoryMB, UsedMB     float64
}

// Failed reports whether the platform saw a failure. An error that the handler threw is not one.
func (o *Outcome) Failed() bool { return o.Status != "" && o.Status != "success" }

// MemoryFull reports whether the function used all its memory, as a healthy one also may.
func (o *Outcome) MemoryFull() bool { return o.MemoryMB > 0 && o.UsedMB >= o.MemoryMB }

// KitFields are the fields particular to the worker kit's lines.
type KitFields struct {
	// Event is "start", "end" or "log", or one of the kit's notes: "unsaved", "repeat" or "refused".
	Event    string
	Input    string
	OK       bool
	Severity string
}

// Parse replaces l with the parts of one log event. Text in no known format is an Application line.
func (l *Line) Parse(text string) {
	text = trimEnd(strings.TrimPrefix(text, "\ufeff"))
	*l = Line{Text: text}
	if text == "" {
		return
	}
	if text[0] == '{' {
		l.parseJSON(text)
	} else if !l.parsePlatform(text) && !l.parseNode(text) && !l.parsePython(text) {
		l.parseBare(text)
	}
	if l.Kind == Application {
		l.parseWrappedKit()
	}
	if l.RequestID == "undefined" || l.RequestID == "-" {
		l.RequestID = "" // as Node writes it during initialisation
	}
}

// Message is the line's message in full, with the error that its other fields describe.
func (l *Line) Message() string {
	message := l.Text
	if l.escaped {
		message = unescape(message)
	} else if brace := strings.Index(message, `{"error`); brace >= 0 && (brace == 0 || l.Kind == Uncaught) {
		// Node writes an error as an object. Its gist goes first, for whoever reads only one line.
		var object Line
		object.parseJSON(message[brace:])
		message = strings.TrimPrefix(object.gist()+"\n"+message, "\n")
	}
	if gist := l.gist(); !strings.Contains(message, gist) {
		message = strings.TrimPrefix(message+": ", ": ") + gist
	}
	if stack := unescape(l.stack); !strings.Contains(message, stack) {
		message = strings.TrimPrefix(message+"\nstack: ", "\n") + stack
	}
	return message
}

func (l *Line) gist() string {
	if l.errorType == "" || l.errorMessage == "" {
		return unescape(l.errorType + l.errorMessage)
	}
	return unescape(l.errorType + ": " + l.errorMessage)
}

// zones are the ways in which loggers end a time. With none it is UTC, as Lambda's clock is.
var zones = [...]string{"Z07:00", "Z0700", " Z07:00", " Z0700", " UTC", ""}

// Time is the time written in the line, if there is one.
func (l *Line) Time() (time.Time, bool) {
	const date = len(time.DateOnly)
	if len(l.stamp) < len(time.DateTime) {
		return time.Time{}, false
	}
	if at, err := time.Parse(time.RFC3339Nano, l.stamp); err == nil {
		return at, true
	}
	for _, zone := range zones {
		if at, err := time.Parse(time.DateTime+zone, l.stamp[:date]+" "+l.stamp[date+1:]); err == nil {
			return at, true
		}
	}
	return time.Time{}, false
}

func trimEnd(text string) string {
	for text != "" && text[len(text)-1] <= ' ' {
		text = text[:len(text)-1]
	}
	return text
}

func levelOf(word string) Level {
	switch word {
	case "INFO", "info", "Info":
		return Info
	case "DEBUG", "debug", "Debug":
		return Debug
	case "WARN", "WARNING", "warn", "warning", "Warning", "40":
		return Warn
	case "ERROR", "error", "Error", "50":
		return Error
	case "FATAL", "CRITICAL", "PANIC", "fatal", "critical", "panic", "60":
		return Fatal
	case "TRACE", "trace":
		return Trace
	}
	return NoLevel
}
