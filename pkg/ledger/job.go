package ledger

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/rrq-factory/sentinel/pkg/alert"
)

const (
	// DefaultJobField is the top-level field of an input that names its job.
	DefaultJobField = "jobId"
	// InputJobPrefix begins the job id of an input that names no job.
	InputJobPrefix = "input-"
)

var (
	inputJob = regexp.MustCompile(`^` + InputJobPrefix + `[0-9a-f]{24}$`)
	// wholeNumber stops where JavaScript's numbers stop being exact.
	wholeNumber = regexp.MustCompile(`^[0-9]{1,15}$`)
)

// Identify returns the job that an input belongs to and the input's digest: the first 24 hex digits
// of its SHA-256. An input that names no usable job in field is a job of its own.
func Identify(input []byte, field string) (jobID, digest string) {
	digest = alert.Digest(string(input))
	raw := fieldsOf(input)[field]
	if wholeNumber.Match(raw) {
		return string(raw), digest
	}
	if jobID = textOf(raw); alert.ValidID(jobID) {
		return jobID, digest
	}
	return InputJobPrefix + digest, digest
}

// IsInputJob reports whether a job id was made from an input's digest, and so is in no table of the host's.
func IsInputJob(jobID string) bool { return inputJob.MatchString(jobID) }

// fieldsOf is empty for anything but a JSON object. Unlike a struct, a map matches names by exact case.
func fieldsOf(raw []byte) map[string]json.RawMessage {
	var fields map[string]json.RawMessage
	if json.Unmarshal(raw, &fields) != nil {
		return nil
	}
	return fields
}

// textOf is empty for anything but a JSON string.
func textOf(raw []byte) string {
	var text string
	if json.Unmarshal(raw, &text) != nil {
		return ""
	}
	return text
}

// Shorten cuts a worker's message to [alert.MaxMessage] bytes. It cuts between words, since the
// reader redacts the message later and would not recognise half a secret.
func Shorten(message string) string {
	const ellipsis = "..."
	if len(message) > alert.MaxMessage {
		message = message[:strings.LastIndexAny(message[:alert.MaxMessage-len(ellipsis)], " \t\n\"")+1] + ellipsis
	}
	return strings.ToValidUTF8(message, "")
}
