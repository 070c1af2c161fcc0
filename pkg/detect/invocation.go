// Package detect owns the judgement of a worker's log: whether an invocation
// failed, why, and for which job.
//
// A [Reader] sums lines up as an [Invocation]. Summaries of one invocation
// merge in any order and any number of times, and [Invocation.Failures] judges
// whatever is known so far without ever having to take a failure back.
package detect

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rrq-factory/sentinel/pkg/alert"
)

const (
	maxFindings = 25
	maxName     = 512 // CloudWatch's limit for a log group or stream
	maxDigest   = 128
)

// Millis is a time in Unix milliseconds, as CloudWatch gives it. Zero means none.
type Millis int64

// Invocation sums up some, or all, of one invocation's lines.
type Invocation struct {
	Component string `json:"component"`
	// RequestID is empty for lines that no invocation could be found for.
	RequestID string `json:"requestId,omitempty"`
	LogGroup  string `json:"logGroup,omitempty"`
	LogStream string `json:"logStream,omitempty"`

	// Whole says that one run of lines went from START to REPORT.
	Whole   bool `json:"whole,omitempty"`
	Started bool `json:"started,omitempty"`
	// EndedFrom is the time of the first line in the run that reached the REPORT.
	EndedFrom Millis `json:"endedFrom,omitempty"`
	// Strained says that the REPORT, though clean, shows time or memory used up.
	// Older platforms name the failure only in a line after it.
	Strained bool `json:"strained,omitempty"`
	// SucceededAt is the time of the last line that told of success.
	SucceededAt Millis `json:"succeededAt,omitempty"`
	// KitOK is the worker kit's word that the handler returned a success.
	KitOK bool `json:"kitOk,omitempty"`

	Job         Lead      `json:"job,omitzero"`
	InputDigest string    `json:"inputDigest,omitempty"`
	Findings    []Finding `json:"findings,omitempty"`

	// ReadAt is when the forwarder read the newest of these lines. See [Invocation.Due].
	ReadAt Millis `json:"readAt,omitempty"`
}

// Grade says how much a line proves.
type Grade uint8

// The grades, in rising order.
const (
	Survived Grade = iota + 1 // a part of the work failed and the worker went on
	Suspect                   // an error that the worker may yet get over
	Terminal                  // the invocation failed
)

// Finding is one line that tells of a failure.
type Finding struct {
	Grade Grade `json:"grade"`
	// Signature names the row of the signature table that matched, if any did.
	Signature string `json:"signature,omitempty"`
	// JobID is set only when the line itself names the job.
	JobID string `json:"jobId,omitempty"`
	// Message is already redacted and clipped.
	Message string `json:"message"`
	At      Millis `json:"at"`
	// ReadUntil is the time of the last line in the run that held this one.
	ReadUntil Millis `json:"readUntil"`
	// Init says that the line was written before the invocation began.
	Init bool `json:"init,omitempty"`
	// Final says that the platform or the kit wrote the line, so nothing overrules it.
	Final bool `json:"final,omitempty"`
	// Summary says that the line is the platform's account, which tells less than the error itself.
	Summary bool `json:"summary,omitempty"`
}

// Merge combines two summaries of one invocation. It is commutative,
// associative and idempotent, and the zero Invocation changes nothing.
func (v Invocation) Merge(other Invocation) Invocation {
	return Invocation{
		Component:   max(v.Component, other.Component),
		RequestID:   max(v.RequestID, other.RequestID),
		LogGroup:    max(v.LogGroup, other.LogGroup),
		LogStream:   max(v.LogStream, other.LogStream),
		Whole:       v.Whole || other.Whole,
		Started:     v.Started || other.Started,
		EndedFrom:   earliest(v.EndedFrom, other.EndedFrom),
		Strained:    v.Strained || other.Strained,
		SucceededAt: max(v.SucceededAt, other.SucceededAt),
		KitOK:       v.KitOK || other.KitOK,
		Job:         slices.MaxFunc([]Lead{v.Job, other.Job}, compareLeads),
		InputDigest: max(v.InputDigest, other.InputDigest),
		Findings:    strongest(slices.Concat(v.Findings, other.Findings)),
		ReadAt:      max(v.ReadAt, other.ReadAt),
	}
}

func earliest(a, b Millis) Millis {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}

// strongest sorts findings, the most telling first, and keeps one of each kind, up to the limit.
func strongest(findings []Finding) []Finding {
	slices.SortFunc(findings, compareFindings)
	kept := findings[:0]
	for _, f := range findings {
		alike := func(k Finding) bool {
			return k.Grade == f.Grade && k.Signature == f.Signature && k.JobID == f.JobID && k.Final == f.Final && k.Summary == f.Summary
		}
		if len(kept) < maxFindings && !slices.ContainsFunc(kept, alike) {
			kept = append(kept, f)
		}
	}
	return kept
}

// compareFindings is a total order, which is what makes Merge indifferent to its own order.
func compareFindings(a, b Finding) int {
	return cmp.Or(
		cmp.Compare(b.Grade, a.Grade),
		cmp.Compare(precedence(a.Signature), precedence(b.Signature)),
		compareFlags(a.Summary, b.Summary),
		cmp.Compare(b.At, a.At),
		cmp.Compare(b.ReadUntil, a.ReadUntil),
		cmp.Compare(a.Signature, b.Signature),
		cmp.Compare(a.JobID, b.JobID),
		cmp.Compare(b.Message, a.Message),
		compareFlags(b.Init, a.Init),
		compareFlags(b.Final, a.Final),
	)
}

func compareFlags(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

// Fragment reports whether the summary must be merged with the invocation's
// other lines: it is not the full story, and it says something that they may need.
// Any other summary is judged as it stands.
func (v Invocation) Fragment() bool {
	switch {
	case v.RequestID == "":
		return false
	case v.Whole:
		return v.Strained && v.Job.ID != "" && !v.failed()
	}
	return len(v.Findings) > 0 || v.Job.ID != "" || v.InputDigest != "" || v.KitOK ||
		!v.Started && (v.EndedFrom != 0 || v.SucceededAt != 0)
}

// Validate reports why a summary that came off a queue cannot be taken in.
func (v Invocation) Validate() error {
	switch {
	case !alert.ValidID(v.Component):
		return errors.New("component is not a name")
	case !alert.ValidID(v.RequestID):
		return errors.New("requestId is not a name")
	case v.Job != Lead{} && (!alert.ValidID(v.Job.ID) || v.Job.Trust < mentioned || v.Job.Trust > announced):
		return errors.New("job is not a name, or its trust is unknown")
	case len(v.LogGroup) > maxName || len(v.LogStream) > maxName || len(v.InputDigest) > maxDigest:
		return errors.New("logGroup, logStream or inputDigest is too long")
	case !possible(v.EndedFrom, v.SucceededAt, v.ReadAt, v.Job.At):
		return errors.New("a time is out of range")
	case len(v.Findings) > maxFindings:
		return fmt.Errorf("more than %d findings", maxFindings)
	}
	for i, f := range v.Findings {
		if err := f.validate(); err != nil {
			return fmt.Errorf("finding %d: %w", i+1, err)
		}
	}
	return nil
}

func (f Finding) validate() error {
	switch {
	case f.Grade < Survived || f.Grade > Terminal:
		return fmt.Errorf("unknown grade %d", f.Grade)
	case f.JobID != "" && !alert.ValidID(f.JobID):
		return errors.New("jobId is not a name")
	case f.Signature != "" && (!alert.ValidID(f.Signature) || len(f.Signature) > 100):
		return errors.New("signature is not a name")
	case len(f.Message) > alert.MaxMessage:
		return fmt.Errorf("message is longer than %d bytes", alert.MaxMessage)
	case !possible(f.At, f.ReadUntil):
		return errors.New("a time is out of range")
	}
	return nil
}

// possible reports whether the times lie between 1970 and 9000, and so can be written as JSON.
func possible(times ...Millis) bool {
	const year9000 = 221_845_392_000_000
	return slices.Min(times) >= 0 && slices.Max(times) < year9000
}

func (m Millis) time() time.Time { return time.UnixMilli(int64(m)).UTC() }
