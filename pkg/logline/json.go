package logline

import (
	"strings"
	"unsafe"

	"github.com/buger/jsonparser"
)

// parseJSON reads Lambda's JSON format, the lines of structured loggers and the worker kit's.
// A line that was cut short gives the fields before the cut.
func (l *Line) parseJSON(text string) {
	var platformType, record string
	var hasMessage, fromPythonRuntime bool
	eachField(text, func(name, value string, kind jsonparser.ValueType) {
		switch name {
		case "timestamp", "time":
			l.stamp = value
		case "level", "levelname", "severity":
			l.Kit.Severity = value
			l.Level = max(l.Level, levelOf(value))
		case "log_level":
			l.Level, fromPythonRuntime = levelOf(value), true
		case "requestId", "AWSRequestId", "function_request_id", "aws_request_id":
			l.RequestID = value
		case "jobId", "jobID", "job_id":
			l.JobID = value
		case "message", "msg":
			l.Text, l.escaped, hasMessage = value, kind == jsonparser.String, true
		case "errorType", "errorCode":
			l.errorType = value
		case "errorMessage", "error", "err":
			l.errorMessage = value
		case "stackTrace", "stack", "trace", "exception":
			l.stack = value
		case "type":
			platformType = value
		case "record":
			record = value
		case "sentinel":
			l.Kit.Event = value
		case "input":
			l.Kit.Input = value
		case "ok":
			l.Kit.OK = value == "true"
		}
	})
	describesError := l.errorType != "" && l.errorMessage != ""
	switch {
	case l.Kit.known():
		l.Kind, l.Level = Kit, l.Kit.level()
	case strings.HasPrefix(platformType, "platform.") && record != "" && !hasMessage && l.Level == NoLevel:
		l.parseRecord(platformType, record)
	case describesError && !hasMessage && (l.Level == NoLevel || fromPythonRuntime):
		// Go's runtime and Python's write the error alone; a logger would add a level and a message.
		l.Kind, l.Level, l.Text = Uncaught, Error, ""
	default:
		l.markUncaught()
	}
}

func (k *KitFields) known() bool {
	switch k.Event {
	case "start", "end", "log", "unsaved", "repeat", "refused":
		return true
	}
	return false
}

func (k *KitFields) level() Level {
	switch {
	case k.Event == "log" && k.Severity == "MEDIUM", k.Event == "unsaved", k.Event == "refused":
		return Warn
	case k.Event == "log", k.Event == "end" && !k.OK:
		return Error
	}
	return Info
}

// parseWrappedKit reads a kit line that Node's console has made the message of another.
func (l *Line) parseWrappedKit() {
	inner := l.Text
	switch {
	case l.escaped && strings.HasPrefix(inner, `{\"sentinel\":`):
		inner = unescape(inner)
	case !strings.HasPrefix(inner, `{"sentinel":`):
		return
	}
	kit := Line{Text: inner}
	if kit.parseJSON(inner); kit.Kind != Kit {
		return
	}
	if l.RequestID != "" {
		kit.RequestID = l.RequestID
	}
	kit.stamp = l.stamp
	*l = kit
}

func (l *Line) parseRecord(platformType, record string) {
	switch platformType {
	case "platform.start":
		l.Kind = Start
	case "platform.report":
		l.Kind = Report
	case "platform.runtimeDone":
		l.Kind = RuntimeDone
	case "platform.initReport", "platform.initRuntimeDone", "platform.restoreReport":
		l.Kind = InitReport
	default:
		l.Kind = Platform
	}
	eachField(record, func(name, value string, _ jsonparser.ValueType) {
		switch name {
		case "requestId":
			l.RequestID = value
		case "status":
			l.Outcome.Status = value
		case "errorType":
			l.Outcome.ErrorType = value
		case "phase":
			l.Outcome.Phase = value
		case "metrics":
			l.Outcome.parseMetrics(value)
		}
	})
	l.levelPlatform()
}

func (o *Outcome) parseMetrics(metrics string) {
	eachField(metrics, func(name, value string, _ jsonparser.ValueType) {
		switch name {
		case "durationMs":
			o.DurationMS = number(value)
		case "billedDurationMs":
			o.BilledMS = number(value)
		case "memorySizeMB":
			o.MemoryMB = number(value)
		case "maxMemoryUsedMB":
			o.UsedMB = number(value)
		}
	})
}

// eachField visits an object's own fields, other than nulls, without descending
// into them, so that nesting costs no stack. Strings come unquoted but still escaped.
func eachField(object string, visit func(name, value string, kind jsonparser.ValueType)) {
	// The parser only reads, so viewing the string as bytes, and its parts as strings, is safe.
	data := unsafe.Slice(unsafe.StringData(object), len(object))                                 //nolint:gosec // see above
	view := func(part []byte) string { return unsafe.String(unsafe.SliceData(part), len(part)) } //nolint:gosec // see above
	_ = jsonparser.ObjectEach(data, func(name, value []byte, kind jsonparser.ValueType, _ int) error {
		if kind != jsonparser.Null {
			visit(view(name), view(value), kind)
		}
		return nil
	})
}

// unescape decodes a string. It leaves one with a broken escape as it is, and
// likewise an object or a list, whose quotes would no longer pair up.
func unescape(text string) string {
	if !strings.Contains(text, `\`) || strings.HasPrefix(text, `["`) || strings.HasPrefix(text, `{"`) {
		return text
	}
	plain, err := jsonparser.ParseString([]byte(text))
	if err != nil {
		return text
	}
	return plain
}
