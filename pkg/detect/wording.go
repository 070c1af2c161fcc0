package detect

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rrq-factory/sentinel/pkg/logline"
)

// The lists here are matched against folded text: see [words].

// noise marks an error-level line as no sign of failure. Only its opening is searched.
var noise = phrases(
	// Node's and the SDK's warnings.
	"deprecationwarning", "experimentalwarning", "maxlistenersexceededwarning", "^ node ", "^ warning ",
	"^ note ", "maintenance mode", "trace warnings", "trace deprecation", "userwarning", "futurewarning",
	"end of support", "socket usage at capacity", "stream of unknown length",
	// Telemetry that could not be sent, and the runtime's complaint as its sandbox is shut down.
	"dd extension", " nr ext ", "exporting failed dropping", "exporting failed no more retries", "exporting failed the error is not",
	"exporterhelper", "otlpexporter", "failed to export span", "failed to export trace",
	"current sub segment", "trace data for x ray", "lambda insights", "failed to get next invocation",
	// How a duplicate delivery is meant to be dropped.
	"conditionalcheckfailed", "conditional request failed",
)

var (
	// chatter is the ordinary standard error of FFmpeg and Chromium, which also opens their last words.
	chatter = phrases(
		"ffmpeg version", "ffprobe version", "^ input 0 ", "^ output 0 ", "^ stream 0 ", "muxing overhead", "kbits s ", " kb s ",
		"non monoton", "deprecated pixel format", "error while decoding mb", "past duration", "last message repeated", "no accelerated colorspace",
		"connect to the bus", " dbus ", "gpu init", "gpu process", "gpu memory buffer", "fontconfig", "devtools listening",
		"failed to load resource the server", "failed to load resource net",
	)
	lastWords = phrases("exited with code", "command failed", "conversion failed", "was killed", "failed to launch", "no space left", "moov atom")
)

// trouble is the vocabulary without which an error-level line that matches no signature is mere output.
var trouble = phrases(
	"error", "exception", "fail", "fatal", "panic", "crash", "traceback", " err ", "abort", "cannot", " can t ",
	" couldn t ", " not ", " no ", "unable", "denied", "refused", "reject", "invalid", "illegal", "unexpected",
	"unknown", "unhandled", "unsupported", "unavailable", "unreachable", "missing", "timeout", "timed out", "expired",
	"exceed", "exhaust", "wrong", "broke", "corrupt", " bad ", "giving up", "gave up", "killed", "died", "exited",
	" lost ", " empty ", "too many", "too large", "too long", " econn", "hang up", "problem", " status ", " http ",
)

var (
	success = phrases(
		" complete ", " completed ", " finished ", " done ", " succeeded ", " success ", " successful ",
		" successfully ", " recovered ", " uploaded ", " ok ", " nothing to do ", " already ",
	)
	// Tidying up succeeds after a failure too.
	notSuccess = phrases(
		" failed ", " failure ", " with error", " status error", " not ", " false ", " abort", " cancel",
		" clean", " closed ", " closing ", " flush", " shutdown ", " teardown ", " rollback ", " released ",
	)
	wonThrough = phrases(" succeeded after ", " recovered after ", " 0 failed ")
	leavesOut  = phrases(" skipping ", " skipped ", "continuing without", "leaving out", " omitting ", "using a placeholder", "using placeholder")
	mishap     = phrases(" fail", "error", "could not", "couldn t", "cannot", "unable to", "timeout", "timed out")
	carriesOn  = phrases(" retrying ", "backing off", " will retry", "trying again", "falling back", "non fatal", " ignoring ", " ignored ", " continuing ")
	givesUp    = phrases("not retrying", "after retrying", "before trying again", "not continuing", "giving up", "gave up", "exhausted")
	fallback   = phrases("falling back", "fallback", "switching to", "switched to")
	voice      = phrases("elevenlabs", "eleven labs")
)

// parts are the pieces of a job that a worker can lose and still finish.
var parts = []string{"asset", "beat", "chart", "clip", "image", "item", "scene", "section", "segment", "slide", "thumbnail"}

var namedParts = func() (list []phrase) {
	for _, part := range parts {
		list = append(list, phrases(" "+part+" ")...)
	}
	return list
}()

// harmless reports whether a message at error level is no sign of failure.
func harmless(buffer *words, message string) bool {
	text := buffer.of(opening(message))
	if text.hasAny(noise) || promisesMore(text) {
		return true
	}
	fromChromium := strings.Contains(cutTags(message).tag, ".cc") // its prefix names a source file
	return (fromChromium || text.hasAny(chatter)) && !buffer.of(message).hasAny(lastWords)
}

func tellsOfSuccess(text *words) bool {
	return text.hasAny(success) && (!text.hasAny(notSuccess) || text.hasAny(wonThrough)) || promisesMore(text)
}

// promisesMore knows a worker that says it is not done yet. If it fails after all, it will say so again.
func promisesMore(text *words) bool { return text.hasAny(carriesOn) && !text.hasAny(givesUp) }

// declaresFailure knows "FAILED: why" and "All 3 attempts failed".
func declaresFailure(text string) bool {
	if rest, found := strings.CutPrefix(text, "All "); found {
		_, rest, _ = strings.Cut(rest, " ")
		return strings.HasPrefix(rest, "attempts failed") || strings.HasPrefix(rest, "retries failed")
	}
	return strings.HasPrefix(text, "FAILED")
}

// losesPart knows "Asset chart-2 failed: why".
func losesPart(text string) bool {
	noun, rest, _ := strings.Cut(text, " ")
	_, rest, _ = strings.Cut(rest, " ")
	return strings.HasPrefix(rest, "failed") && slices.ContainsFunc(parts, func(part string) bool { return strings.EqualFold(part, noun) })
}

// skipsPart knows "Failed to render chart 3, skipping".
func skipsPart(text *words) bool {
	return text.hasAny(leavesOut) && text.hasAny(namedParts) && text.hasAny(mishap)
}

// changesVoice knows the line with which a worker turns from ElevenLabs to a lesser voice.
func changesVoice(buffer *words, text string) bool {
	if !strings.Contains(text, "leven") {
		return false
	}
	line := buffer.of(text)
	return line.hasAny(voice) && line.hasAny(fallback)
}

// opening is the start of a message's first line, where it says what it is about.
func opening(text string) string {
	line, _, _ := strings.Cut(text[:min(len(text), 200)], "\n")
	return line
}

// describe puts a failed outcome into words, the same for both log formats.
func describe(line *logline.Line) string {
	o := line.Outcome
	text := "The invocation"
	if line.Kind == logline.InitReport {
		text = "Initialisation"
	}
	text += " ended with status " + o.Status
	if o.ErrorType != "" {
		text += " (" + o.ErrorType + ")"
	}
	if line.Kind != logline.InitReport && o.DurationMS > 0 {
		text += fmt.Sprintf(" after %.2f seconds", o.DurationMS/1000)
	}
	if o.MemoryMB > 0 {
		text += fmt.Sprintf(", having used %.0f of %.0f MB", o.UsedMB, o.MemoryMB)
	}
	return text
}
