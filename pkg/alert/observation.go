package alert

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// MaxMessage is the longest message kept, in bytes.
const MaxMessage = 2000

// Observation is one piece of evidence, in the one shape that every source yields.
type Observation struct {
	// ID names the evidence, not the delivery: seeing the same thing again must
	// give the same ID. A standing condition is new evidence at every poll.
	ID        string   `json:"id"`
	Source    Source   `json:"source"`
	Component string   `json:"component"`
	Type      Type     `json:"type,omitempty"`
	Severity  Severity `json:"severity,omitempty"`
	Message   string   `json:"message,omitempty"`

	// JobID is a lead and ChannelID a claim: the host's tables decide whose job it is.
	JobID     string `json:"jobId,omitempty"`
	ChannelID string `json:"channelId,omitempty"`
	// Step is the job's step that failed. Zero means the component's own step
	// or, where it has none, the step that the job is at.
	Step int `json:"step,omitempty"`

	// Condition tells apart the incidents of one component that belong to no
	// job, such as "throttle" and "blind". A worker's failures all share "".
	Condition string `json:"condition,omitempty"`
	// Cleared turns the observation around: the component's Condition was seen
	// to be well from OccurredAt on.
	Cleared bool `json:"cleared,omitempty"`

	Diagnosis
	Evidence Evidence `json:"evidence,omitzero"`

	// Unplaced marks a failure whose job may yet be learned: a log whose other
	// lines are still on their way, or a metric that the logs may yet explain.
	Unplaced bool `json:"unplaced,omitempty"`
	// HighAfter makes the alert HIGH once the condition has stood this long.
	HighAfter time.Duration `json:"highAfter,omitempty"`

	// TellBy brings a new alert's deadline forward.
	TellBy time.Time `json:"tellBy,omitzero"`

	OccurredAt time.Time `json:"occurredAt"`
	ObservedAt time.Time `json:"observedAt"`
}

// Diagnosis is what the rules make of a failure.
type Diagnosis struct {
	// Retryable says that the same call, unchanged, could succeed within
	// minutes. It does not say that repeating the call is safe.
	Retryable bool `json:"retryable"`
	// Survived says that the worker carried on, so there is nothing to re-run.
	Survived bool  `json:"survived,omitempty"`
	Blame    Blame `json:"blame,omitempty"`
	// Signature is equal for failures that look to have one cause, whatever their job.
	Signature string `json:"signature,omitempty"`
}

// Evidence points at the things involved in a failure.
type Evidence struct {
	RequestID string `json:"requestId,omitempty"`
	LogGroup  string `json:"logGroup,omitempty"`
	LogStream string `json:"logStream,omitempty"`
	// InputDigest identifies the worker's input, where the worker kit announced it.
	InputDigest string `json:"inputDigest,omitempty"`
	InstanceID  string `json:"instanceId,omitempty"`
	RunID       string `json:"runId,omitempty"`
	// Bucket and Key name a missing asset, and Producer the component that writes it.
	Bucket   string `json:"bucket,omitempty"`
	Key      string `json:"key,omitempty"`
	Producer string `json:"producer,omitempty"`
	Account  string `json:"account,omitempty"`
	// Latest is the newest alert of a shared cause.
	Latest Ref `json:"latest,omitzero"`
	// DrillTexts asks a drill to go all the way to a text.
	DrillTexts bool `json:"drillTexts,omitempty"`
}

// ValidID reports whether s may serve as a job, request or component name.
// Such names end up in keys and texts, so they hold no separator or space.
func ValidID(s string) bool {
	const maxLength = 128
	if s == "" || len(s) > maxLength {
		return false
	}
	for i, b := range []byte(s) {
		word := 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9' || b == '_'
		if !word && (i == 0 || strings.IndexByte(".:@=+-", b) < 0) {
			return false
		}
	}
	return true
}

// Validate reports why an observation cannot be taken in.
func (o Observation) Validate() error {
	switch {
	case o.ID == "" || len(o.ID) > 512:
		return errors.New("id is missing or longer than 512 bytes")
	case !slices.Contains(Sources, o.Source):
		return fmt.Errorf("unknown source %.40q", o.Source)
	case !ValidID(o.Component):
		return errors.New("component is not a name")
	case o.JobID != "" && !ValidID(o.JobID):
		return errors.New("jobId is not a name")
	case o.Evidence.RequestID != "" && !ValidID(o.Evidence.RequestID):
		return errors.New("requestId is not a name")
	case len(o.Condition) > 200 || len(o.Signature) > 100:
		return errors.New("condition or signature is too long")
	case len(fmt.Sprint(o.Evidence)) > 4096:
		return errors.New("evidence is longer than 4096 bytes")
	case o.OccurredAt.IsZero() || o.ObservedAt.IsZero():
		return errors.New("occurredAt or observedAt is missing")
	case o.Cleared:
		return nil
	case !slices.Contains(Types, o.Type):
		return fmt.Errorf("unknown type %.40q", o.Type)
	case !slices.Contains(Severities, o.Severity):
		return fmt.Errorf("unknown severity %.40q", o.Severity)
	}
	return nil
}

// Intent fingerprints what an observation asks for. Two observations with one
// ID and different intents are a conflict, not a duplicate. Wording and times
// are left out, since a check words the same failure anew as it ages.
func (o Observation) Intent() string {
	e := o.Evidence
	return Digest(o.Component, string(o.Type), o.JobID, o.ChannelID, o.Condition,
		e.RequestID, e.InstanceID, e.RunID, e.Bucket, e.Key, e.Account)
}

// Digest condenses parts into a short, stable name.
func Digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:12])
}

// Clip shortens text to at most limit bytes of valid UTF-8. For text that may hold secrets, use redact.Clip.
func Clip(text string, limit int) string {
	const ellipsis = "..."
	if len(text) > limit {
		text = text[:limit-len(ellipsis)] + ellipsis
	}
	return strings.ToValidUTF8(text, "")
}
