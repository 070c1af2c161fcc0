package logline

import (
	"strconv"
	"strings"
)

// parsePlatform reads the lines that Lambda itself writes in the text format.
func (l *Line) parsePlatform(text string) bool {
	if text[0] < 'E' || text[0] > 'X' {
		return false
	}
	word, rest := cutField(text)
	switch word {
	case "START", "END", "REPORT":
		rest, named := strings.CutPrefix(rest, "RequestId: ")
		if !named {
			return false
		}
		l.RequestID, rest = cutField(rest)
		switch word {
		case "START":
			l.Kind = Start
		case "END":
			l.Kind = Platform
		default:
			l.Kind = Report
			l.Outcome.parse(rest)
		}
	case "RequestId:":
		return l.parseDeath(cutField(rest))
	case "Unknown":
		if !strings.HasPrefix(rest, "application error occurred") {
			return false
		}
		l.Kind, l.Level = Exited, Error
		return true
	case "INIT_REPORT", "RESTORE_REPORT":
		l.Kind = InitReport
		l.Outcome.parse(rest)
	case "INIT_START", "RESTORE_START", "EXTENSION", "TELEMETRY", "LOGS", "XRAY":
		l.Kind = Platform
	default:
		return false
	}
	l.levelPlatform()
	return true
}

// parseDeath reads the sentences in which the platform tells, after a request id, how it lost the runtime.
func (l *Line) parseDeath(id, sentence string) bool {
	switch cause := strings.TrimPrefix(sentence, "Error: "); {
	case strings.HasPrefix(cause, "Task timed out after "):
		l.Kind = TimedOut
	case strings.HasPrefix(cause, "Runtime exited"), strings.HasPrefix(cause, "Runtime failed"), strings.HasPrefix(cause, "Process exited "),
		strings.HasPrefix(cause, "fork/exec "), strings.HasPrefix(cause, "Couldn't find valid bootstrap"):
		l.Kind = Exited
	default:
		return false
	}
	l.Level, l.RequestID, l.Text = Error, id, sentence
	return true
}

func (l *Line) levelPlatform() {
	l.Level = Info
	if l.Outcome.Failed() {
		l.Level = Error
	}
}

// parse reads "Name: value" pairs. Tabs separate them, or spaces once a log has been through a terminal.
func (o *Outcome) parse(pairs string) {
	for {
		colon := strings.IndexByte(pairs, ':')
		if colon < 0 {
			return
		}
		name := pairs[:colon]
		var value string
		value, pairs = cutField(skipBlanks(pairs[colon+1:]))
		if strings.HasPrefix(pairs, "ms") || strings.HasPrefix(pairs, "MB") {
			pairs = skipBlanks(pairs[2:])
		}
		switch name {
		case "Duration":
			o.DurationMS = number(value)
		case "Billed Duration":
			o.BilledMS = number(value)
		case "Memory Size":
			o.MemoryMB = number(value)
		case "Max Memory Used":
			o.UsedMB = number(value)
		case "Status":
			o.Status = value
		case "Error Type":
			o.ErrorType = value
		case "Phase":
			o.Phase = value
		}
	}
}

// parseNode reads "time id LEVEL message", and the old timeout line, which has no level.
func (l *Line) parseNode(text string) bool {
	stamp, rest, stamped := cutStamp(text)
	if !stamped {
		return false
	}
	id, rest := cutField(rest)
	word, message := cutField(rest)
	l.stamp = stamp
	switch level := levelOf(word); {
	case levelOf(id) != NoLevel: // another logger's "time LEVEL message"
		l.Level, l.Text = levelOf(id), rest
	case level != NoLevel:
		l.RequestID, l.Level, l.Text = id, level, message
		l.markUncaught()
	case strings.HasPrefix(rest, `{"errorMessage":`): // before Node's runtime wrote levels
		l.Kind, l.RequestID, l.Level, l.Text = Uncaught, id, Error, rest
	case !l.parseDeath(id, rest):
		l.Text = skipBlanks(text[len(stamp):])
	}
	return true
}

// markUncaught knows the words with which Node's runtime introduces an error that escaped.
func (l *Line) markUncaught() {
	if l.Level < Error {
		return
	}
	for _, opening := range [...]string{"Invoke Error", "Uncaught Exception", "Unhandled Promise Rejection", "Init Error", `{"errorType":"Runtime.`} {
		if strings.HasPrefix(l.Text, opening) {
			l.Kind = Uncaught
		}
	}
}

// parsePython reads the logger's "[LEVEL] time id message" and the runtime's "[ERROR] Type: message".
func (l *Line) parsePython(text string) bool {
	if text[0] != '[' {
		return false
	}
	word, rest := cutField(text)
	level := levelOf(strings.TrimSuffix(word[1:], "]"))
	if level == NoLevel {
		return false
	}
	l.Level, l.Text = level, rest
	if stamp, after, stamped := cutStamp(rest); stamped {
		l.stamp, l.Text = stamp, after
		// During initialisation the id is empty, and two tabs meet.
		if !strings.HasPrefix(rest[len(stamp):], "\t\t") {
			l.RequestID, l.Text = cutField(after)
		}
	} else if name, _ := cutField(rest); level == Error && strings.HasSuffix(name, ":") &&
		(strings.HasPrefix(name, "Runtime.") || strings.Contains(rest, "Traceback (most recent call last)")) {
		l.Kind = Uncaught
	}
	return true
}

// parseBare reads what reaches the log with no runtime's prefix: Go's loggers, and anything's standard error.
func (l *Line) parseBare(text string) {
	const goStamp = "2006/01/02 15:04:05"
	if len(text) > len(goStamp) && text[4] == '/' && text[7] == '/' && text[13] == ':' {
		_, text = cutField(text[len("2006/01/02 "):])
		l.Text = text
		if strings.HasPrefix(text, "{") {
			l.parseJSON(text)
			return
		}
	}
	word, rest := cutField(text)
	if strings.HasPrefix(word, "time=") {
		word, rest = cutField(rest)
	}
	name, labelled := strings.CutSuffix(word, ":")
	switch {
	case strings.HasPrefix(word, "level="):
		l.Level, l.Text = levelOf(word[len("level="):]), rest
	case labelled && (strings.HasSuffix(name, "Error") || strings.HasSuffix(name, "Exception")),
		strings.HasPrefix(text, "Traceback (most recent call last)"):
		l.Level = Error
	case strings.HasSuffix(text, "Error\nnull"), strings.HasSuffix(text, "errorString\nnull"): // the go1.x runtime's "message: type"
		l.Kind, l.Level = Uncaught, Error
	case strings.HasPrefix(text, "fatal error:"), strings.HasPrefix(skipBlanks(text), "<--- Last few GCs"):
		l.Level = Fatal
	case len(name) > 3 && (labelled || name[1] <= 'Z' || name[0] == '['): // a label or capitals, not a sentence's first word
		l.Level = levelOf(strings.Trim(name, "[]"))
	}
}

// cutStamp cuts an RFC 3339 time off the front of text.
func cutStamp(text string) (stamp, rest string, found bool) {
	const shortest = len("2006-01-02T15:04:05Z")
	if len(text) < shortest || text[4] != '-' || text[10] != 'T' || text[13] != ':' {
		return "", text, false
	}
	tail, rest := cutField(text[shortest:])
	return text[:shortest+len(tail)], rest, true
}

// cutField cuts text at its first run of blanks.
func cutField(text string) (field, rest string) {
	for i := range len(text) {
		if text[i] <= ' ' {
			return text[:i], skipBlanks(text[i:])
		}
	}
	return text, ""
}

func skipBlanks(text string) string {
	for text != "" && text[0] <= ' ' {
		text = text[1:]
	}
	return text
}

// number is zero for anything but a plain, finite quantity.
func number(text string) float64 {
	if text == "" || text[0] < '0' || text[0] > '9' {
		return 0
	}
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return 0
	}
	return value
}
