package detect

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/rrq-factory/sentinel/pkg/alert"
)

const (
	// Logs carry no sequence numbers, so only time shows that a batch may be
	// missing: two runs of lines no further apart than seam are taken to adjoin.
	seam Millis = 2_000
	// gapWait is how long a missing batch is waited for.
	gapWait = 5 * time.Minute
	// An error explains a failure that follows it within causeWindow.
	causeWindow Millis = 10_000
)

// Failures judges what is known so far. It gives at most one failure for each job.
func (v Invocation) Failures(observedAt time.Time) []alert.Observation {
	var failures []alert.Observation
	for _, f := range v.standing(observedAt) {
		job := v.jobOf(f)
		if !slices.ContainsFunc(failures, func(o alert.Observation) bool { return o.JobID == job }) {
			failures = append(failures, v.observe(f, observedAt))
		}
	}
	return failures
}

// Due is when Failures must be asked again even if no more lines arrive. That
// is so when an error and the invocation's end are known but a stretch between
// them is not: the success that answers the error may be in a batch still on its way.
func (v Invocation) Due() (time.Time, bool) {
	waiting := !v.failed() && slices.ContainsFunc(v.Findings, func(f Finding) bool { return v.lastWord(f) && !v.adjoinsEnd(f) })
	return v.ReadAt.time().Add(gapWait), waiting
}

// standing returns the findings that count as failures by now, the most telling first.
func (v Invocation) standing(now time.Time) []Finding {
	var standing []Finding
	for _, f := range v.Findings {
		switch f.Grade {
		case Terminal:
			if !v.fatal(f) {
				continue
			}
			if v.KitOK && !f.Final {
				f.Grade = Survived
			}
		case Suspect:
			if !v.lastWord(f) || v.failed() {
				continue
			}
			if due, _ := v.Due(); !v.adjoinsEnd(f) && now.Before(due) {
				continue
			}
		case Survived:
			// While the invocation is known to be running, it has not survived anything yet.
			if v.Started && v.EndedFrom == 0 && !v.KitOK && (v.SucceededAt < f.At || v.Job.Trust == announced) {
				continue
			}
		}
		standing = append(standing, f)
	}
	slices.SortFunc(standing, compareFindings)
	return standing
}

// fatal reports whether f ended the invocation. Lambda initialises again
// after a crash, and a job that is named later shows that it got past that.
func (v Invocation) fatal(f Finding) bool {
	return f.Grade == Terminal && (!f.Init || f.JobID != "" || v.Job.ID == "")
}

func (v Invocation) failed() bool { return slices.ContainsFunc(v.Findings, v.fatal) }

// unanswered reports whether f is an error that no success is known to have followed.
func (v Invocation) unanswered(f Finding) bool { return f.Grade == Suspect && f.At > v.SucceededAt }

// lastWord reports whether the invocation ended with f unanswered.
func (v Invocation) lastWord(f Finding) bool {
	return v.unanswered(f) && !f.Init && !v.KitOK && v.EndedFrom != 0
}

// adjoinsEnd reports whether every line from f to the REPORT has been seen.
func (v Invocation) adjoinsEnd(f Finding) bool {
	// The kit always writes a last line, so without it a batch is missing.
	return v.Whole || v.Job.Trust != announced && v.EndedFrom-f.ReadUntil <= seam
}

func (v Invocation) jobOf(f Finding) string {
	if v.Job.Trust == mentioned && !v.Started {
		return f.JobID // the opening lines may yet name a different job
	}
	return cmp.Or(f.JobID, v.Job.ID)
}

// explain joins a failure that says little to the error just before it, whose words then come first.
func (v Invocation) explain(f Finding) Finding {
	own := signatureNamed(f.Signature)
	if f.Grade != Terminal || !own.vague() && !f.Summary {
		return f
	}
	for _, cause := range v.Findings {
		if gap := f.At - cause.At; gap < 0 || gap > causeWindow || !v.unanswered(cause) || v.jobOf(cause) != v.jobOf(f) {
			continue
		}
		// No logged error changes a timeout or a memory kill into something else.
		saysMore := precedence(cause.Signature) <= precedence(f.Signature) && (own.kind == "" || own.kind == signatureNamed(cause.Signature).kind)
		if saysMore && (cause.Signature != "" || f.Summary) {
			f.Signature = cause.Signature
			f.Message = alert.Clip(alert.Clip(cause.Message, alert.MaxMessage/2)+"\n"+f.Message, alert.MaxMessage)
		}
		break
	}
	return f
}

func (v Invocation) observe(line Finding, observedAt time.Time) alert.Observation {
	f := v.explain(line)
	cause := causeOf(f.Signature, f.Message, v.jobOf(f))
	o := alert.Observation{
		Source: alert.FromLog, Component: v.Component, JobID: v.jobOf(f),
		Type: cause.Type, Severity: alert.High, Message: cause.Message, Diagnosis: cause.Diagnosis,
		Evidence: alert.Evidence{
			RequestID: v.RequestID, LogGroup: v.LogGroup, LogStream: v.LogStream, InputDigest: v.InputDigest,
		},
		OccurredAt: f.At.time(), ObservedAt: observedAt,
	}
	if f.At == untimed {
		o.OccurredAt = observedAt
	}
	if f.Grade == Survived {
		o.Severity, o.Survived = alert.Medium, true
	}
	// Blaming the input permits an abort, so it takes the failure's own line and nothing inferred.
	if o.Blame == alert.BlameInput && (line.Grade != Terminal || line.Signature != f.Signature) {
		o.Blame = ""
	}
	o.Unplaced = o.JobID == "" && !v.Whole && !f.Init && !signatureNamed(f.Signature).atInit

	name := v.RequestID
	if name == "" {
		name = alert.Digest(v.LogStream, strconv.FormatInt(int64(f.At), 10))
	}
	verdict := fmt.Sprint(o.Diagnosis, o.Unplaced)
	o.ID = "log/" + v.Component + "/" + name + "/" + alert.Digest(string(o.Type), string(o.Severity), o.JobID, v.InputDigest, verdict)
	return o
}
