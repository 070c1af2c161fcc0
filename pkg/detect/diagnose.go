package detect

import (
	"cmp"
	"strings"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/logline"
	"github.com/rrq-factory/sentinel/pkg/redact"
)

// Cause is what an error says of itself.
type Cause struct {
	Type alert.Type
	// Message is redacted and clipped.
	Message string
	alert.Diagnosis
}

// Diagnose reads an error that came without a log, by the same signatures as one that is logged.
// The message is plain text, or the JSON object in which Lambda describes a function's error.
func Diagnose(message string) Cause {
	var line logline.Line
	var text words
	if strings.HasPrefix(message, "{") {
		line.Parse(message)
		message = line.Message()
	}
	name := match(&text, message)
	// Older platforms give a timeout no error type, only the sentence from the log.
	if line.Parse(message); line.Kind == logline.TimedOut {
		name = timeout
	}
	return causeOf(name, tidy(message), "")
}

func causeOf(name, message, jobID string) Cause {
	known := signatureNamed(name)
	if name == "" {
		name = fingerprint(message, jobID)
	}
	return Cause{
		Type: cmp.Or(known.kind, alert.LambdaError), Message: message,
		Diagnosis: alert.Diagnosis{Retryable: !known.lasting, Blame: known.blame, Signature: name},
	}
}

func tidy(message string) string { return redact.Clip(message, alert.MaxMessage) }

// match names the first signature that a message bears in its own words, or none. It leaves those words in text.
//
// A lasting cause leads to a skipped step, an aborted job or an account marked
// as spent, and a passing one only to a retry. So where both show, it passes.
func match(text *words, message string) string {
	text.of(string(appendOwnWords(make([]byte, 0, len(message)), message, 0)))
	passes, slowed := text.hasAny(fleeting), text.hasAny(toldToWait)
	for i := range signatures {
		s := &signatures[i]
		if s.lasting && (passes || slowed && !s.asThrottle) {
			continue
		}
		if text.hasAny(s.any) && (s.with == nil || text.hasAny(s.with)) {
			return s.name
		}
	}
	return ""
}
