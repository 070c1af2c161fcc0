package detect

import (
	"slices"
	"strings"
	"time"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/logline"
	"github.com/rrq-factory/sentinel/pkg/redact"
)

const (
	// maxOpen bounds the invocations followed at once. Past it the oldest is yielded as a fragment.
	maxOpen = 128
	// untimed stands in for the time of lines that came with none.
	untimed Millis = 1
)

// Reader sums up the lines of one log stream, invocation by invocation.
// A healthy line costs it no allocation.
type Reader struct {
	stream Stream
	yield  func(Invocation)

	// open holds the invocations that may have more lines, the most recently heard last.
	open  []run
	line  logline.Line
	now   Millis
	words words
}

// run is an invocation as far as one Reader has seen it.
type run struct {
	Invocation
	first, last Millis
}

func (u *run) ended() bool { return u.EndedFrom != 0 }

// NewReader returns a Reader that calls yield with each invocation once it has no more to learn of it.
func NewReader(stream Stream, yield func(Invocation)) *Reader {
	return &Reader{stream: stream, yield: yield, now: untimed}
}

// Read takes the stream's next log event, of which it may keep parts until the
// invocation is yielded. If at is zero, the time written in the line serves.
//
// It returns the parsed line, valid until the next call, with the request id
// and job id of the invocation that it belongs to, as far as those are known.
func (r *Reader) Read(at time.Time, text string) *logline.Line {
	line := &r.line
	line.Parse(text)
	if at.IsZero() {
		at, _ = line.Time()
	}
	if now := Millis(at.UnixMilli()); now > 0 && possible(now) {
		r.now = now
	}
	current := r.runOf(line)
	current.last = max(current.last, r.now)
	r.take(current, line)
	line.RequestID, line.JobID = current.RequestID, current.Job.ID
	return line
}

// Flush yields every invocation that is still open. Call it after the last line.
func (r *Reader) Flush() {
	r.release(func(*run) bool { return true })
}

// runOf finds the invocation that a line belongs to, and makes it the last of r.open.
func (r *Reader) runOf(line *logline.Line) *run {
	id := line.RequestID
	if line.Kind == logline.Start {
		// An invocation stays open past its REPORT, since the cause of its death may follow.
		r.release(func(u *run) bool { return u.ended() || u.RequestID == id && u.Started })
	}
	if n := len(r.open); n > 0 {
		latest := &r.open[n-1]
		if id == latest.RequestID {
			return latest
		}
		known := slices.IndexFunc(r.open, func(u run) bool { return u.RequestID == id })
		switch running := !latest.ended(); {
		case id == "" && running && line.Kind != logline.InitReport:
			return latest
		case known >= 0:
			found := r.open[known]
			r.open = append(slices.Delete(r.open, known, known+1), found)
			return &r.open[n-1]
		case running && id != "" && line.Kind == logline.Application && !isUUID(id) && (latest.Started || isUUID(latest.RequestID)):
			return latest // such an id is the worker's own, not Lambda's
		case running && (latest.RequestID == "" || !latest.Started && isUUID(id) && !isUUID(latest.RequestID)):
			latest.RequestID = id
			return latest
		case n == maxOpen:
			r.emit(&r.open[0])
			r.open = slices.Delete(r.open, 0, 1)
		}
	}
	r.open = append(r.open, run{Invocation: Invocation{RequestID: id}, first: r.now})
	return &r.open[len(r.open)-1]
}

func isUUID(id string) bool { return len(id) == 36 && id[8] == '-' && id[23] == '-' }

func (r *Reader) release(done func(*run) bool) {
	kept := r.open[:0]
	for i := range r.open {
		if u := &r.open[i]; done(u) {
			r.emit(u)
		} else {
			kept = append(kept, *u)
		}
	}
	r.open = kept
}

func (r *Reader) emit(u *run) {
	v := u.Invocation
	v.Component, v.LogGroup, v.LogStream = r.stream.Component, r.stream.LogGroup, r.stream.LogStream
	if len(v.Findings) > 0 || v.Fragment() {
		// This one may be kept for long, and must not hold on to the text that it came from.
		v.RequestID, v.Job.ID, v.InputDigest = strings.Clone(v.RequestID), strings.Clone(v.Job.ID), strings.Clone(v.InputDigest)
		if v.RequestID != "" && (!alert.ValidID(v.RequestID) || redact.String(v.RequestID) != v.RequestID) {
			v.RequestID = alert.Digest(v.RequestID)
		}
		for i := range v.Findings {
			v.Findings[i].ReadUntil = u.last
		}
		v.Findings = strongest(v.Findings)
	}
	r.yield(v)
}

// noteJob records the job that a line names, and returns it if the line is about that job.
func (r *Reader) noteJob(u *run, line *logline.Line, tags tagging) string {
	id, trust := jobIn(line, tags, r.stream.LogTag)
	if placeholder(id) || id != u.Job.ID && !alert.ValidID(id) {
		return ""
	}
	if trust >= u.Job.Trust {
		u.Job = Lead{ID: id, Trust: trust, At: r.now}
	}
	if trust < stated {
		return ""
	}
	return id
}
