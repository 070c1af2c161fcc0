package scan

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/detect"
)

// part is what is known of an invocation, with what the files say of its place.
type part struct {
	detect.Invocation
	// tagged is the component that its own lines name.
	tagged   string
	fileTags *tagsSeen
	// first says that no invocation started before it in its run of lines, so its init lines may lie elsewhere.
	first bool
}

func (p *part) absorb(other *part) {
	p.Invocation = p.Merge(other.Invocation)
	p.tagged, p.first = cmp.Or(p.tagged, other.tagged), p.first || other.first
	if p.fileTags.sole() == "" {
		p.fileTags = other.fileTags
	}
}

func agree(a, b string) bool { return a == b || a == "" || b == "" }

func (p *part) sameWorker(other *part) bool {
	return agree(cmp.Or(p.Component, p.tagged), cmp.Or(other.Component, other.tagged))
}

// sameInvocation compares parts with one request id, which made-up and replayed logs reuse.
func (p *part) sameInvocation(other *part) bool {
	return p.sameWorker(other) && (!p.Whole || !other.Whole || agree(p.Job.ID, other.Job.ID))
}

// distanceTo says whether p, which has no request id, could be the init lines of other, and how far apart they lie.
func (p *part) distanceTo(other *part) (detect.Millis, bool) {
	if !other.first || len(other.Findings) == 0 || !p.sameWorker(other) || !agree(p.LogStream, other.LogStream) {
		return 0, false
	}
	own, theirs := p.Findings[0], other.Findings[0]
	// A failed init takes the invocation with it, and the platform says so.
	if !slices.ContainsFunc(other.Findings, func(f detect.Finding) bool { return f.Final }) || !agree(p.Job.ID, other.Job.ID) {
		return 0, false
	}
	const longestInvocation = detect.Millis(15 * time.Minute / time.Millisecond)
	if !timed(own) || !timed(theirs) {
		return longestInvocation, true
	}
	distance := max(own.At-theirs.At, theirs.At-own.At)
	return distance, distance <= longestInvocation
}

// endOfTime is when a saved log is judged: no more of its lines are on their way.
var endOfTime = time.Date(9999, time.January, 1, 0, 0, 0, 0, time.UTC)

// timed tells a real time from the detector's stand-in for none.
func timed(f detect.Finding) bool { return f.At > 1 }

// failures judges the part. OccurredAt is zero where the log gives no time.
func (p *part) failures() []alert.Observation {
	v := p.Invocation
	v.Component = cmp.Or(v.Component, p.tagged, p.fileTags.sole(), UnknownComponent)
	failures := v.Failures(endOfTime)
	for i := range failures {
		if failures[i].ObservedAt = (time.Time{}); failures[i].OccurredAt.Equal(endOfTime) {
			failures[i].OccurredAt = time.Time{}
		}
	}
	return failures
}

// identity is equal for every telling of one failure.
func identity(o alert.Observation) string {
	if o.Evidence.RequestID != "" {
		return o.Evidence.RequestID + " " + o.JobID
	}
	return o.Evidence.LogStream + " " + strconv.FormatInt(o.OccurredAt.Unix(), 10) + " " + o.JobID + " " + o.Message
}

// size estimates the memory that holding the part takes.
func (p *part) size() int {
	const overhead, perFinding = 450, 128
	size := overhead + len(p.LogGroup) + len(p.LogStream)
	for _, f := range p.Findings {
		size += perFinding + len(f.Message)
	}
	return size
}
