package detect

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/logline"
)

// take adds what one line says to its invocation.
func (r *Reader) take(u *run, line *logline.Line) {
	switch line.Kind {
	case logline.Start:
		u.Started = true
		for i := range u.Findings {
			u.Findings[i].Init = true
		}
	case logline.Report:
		outcome := &line.Outcome
		u.Whole, u.EndedFrom = u.Started, u.first
		u.Strained = outcome.MemoryFull() || outcome.BilledMS > 0 && outcome.DurationMS > outcome.BilledMS
		r.takeOutcome(u, line)
	case logline.RuntimeDone, logline.InitReport:
		r.takeOutcome(u, line)
	case logline.TimedOut:
		r.add(u, Finding{Grade: Terminal, Signature: timeout, Final: true, Summary: true}, line.Text)
	case logline.Exited:
		r.add(u, Finding{Grade: Terminal, Signature: r.exitSignature(line.Text), Final: true, Summary: true}, line.Text)
	case logline.Uncaught:
		job := r.noteJob(u, line, tagging{rest: line.Text})
		r.addMessage(u, Finding{Grade: Terminal, JobID: job, Final: true}, line)
	case logline.Kit:
		r.takeKit(u, line)
	case logline.Application:
		r.takeApplication(u, line)
	case logline.Platform:
	}
}

func (r *Reader) takeOutcome(u *run, line *logline.Line) {
	outcome := &line.Outcome
	if !outcome.Failed() {
		return
	}
	f := Finding{Grade: Terminal, Final: true, Summary: true, Init: line.Kind == logline.InitReport}
	switch {
	case outcome.Status == "timeout" && f.Init && outcome.Phase != "invoke":
		return // Lambda initialises again within the invocation, with more time
	case outcome.Status == "timeout":
		f.Signature = timeout
	default:
		f.Signature = r.exitSignature(outcome.ErrorType)
		if f.Signature == runtimeExit && outcome.MemoryFull() {
			f.Signature = memoryFull
		}
	}
	r.add(u, f, describe(line))
	if f.Init && outcome.Phase == "init" {
		u.awaitSecondInit()
	}
}

// awaitSecondInit makes no failure yet of a crash that may pass. Lambda
// initialises again within the invocation, and reports it if that fails too.
func (u *run) awaitSecondInit() {
	for i := range u.Findings {
		if f := &u.Findings[i]; u.RequestID == "" && !signatureNamed(f.Signature).lasting {
			f.Grade, f.Init = Suspect, true
		}
	}
}

// exitSignature names the cause of a death that the platform reports.
func (r *Reader) exitSignature(text string) string {
	if name := match(&r.words, text); name != "" {
		return name
	}
	return runtimeExit
}

func (r *Reader) takeKit(u *run, line *logline.Line) {
	f := Finding{Grade: Terminal, JobID: r.noteJob(u, line, tagging{})}
	switch kit := &line.Kit; {
	case kit.Event == "start":
		if len(kit.Input) <= maxDigest && strings.Trim(kit.Input, "0123456789abcdefABCDEF") == "" {
			u.InputDigest = kit.Input
		}
		return
	case kit.Event == "end" && kit.OK:
		u.KitOK = true
		return
	case kit.Event == "end":
		f.Final = true
	case kit.Event != "log":
		return // a note on the kit's own bookkeeping
	case kit.Severity == string(alert.Medium):
		f.Grade = Survived
	}
	r.addMessage(u, f, line)
}

func (r *Reader) takeApplication(u *run, line *logline.Line) {
	tags := cutTags(line.Text)
	f := Finding{JobID: r.noteJob(u, line, tags)}
	// Workers that print without a level can still be recognised by their tags.
	loud := line.Level >= logline.Error || line.Level == logline.NoLevel && tags.job != ""
	switch {
	case loud && declaresFailure(tags.rest) && (tags.tag != "" || f.JobID != ""):
		f.Grade = Terminal
	case (loud || line.Level == logline.Warn) && (tags.job != "" && losesPart(tags.rest) || changesVoice(&r.words, tags.rest)),
		(line.Level >= logline.Error && !mayBeThrown(line) || line.Level == logline.Warn && tags.job != "") && skipsPart(r.words.of(opening(tags.rest))):
		f.Grade = Survived
	case line.Level >= logline.Error:
		r.takeError(u, f, line)
		return
	default:
		// Success matters only as the answer to an error, which a run that began at START would have seen.
		if (!u.Started || len(u.Findings) > 0) && tellsOfSuccess(r.words.of(opening(tags.rest))) {
			u.SucceededAt = max(u.SucceededAt, r.now)
			u.Findings = slices.DeleteFunc(u.Findings, func(f Finding) bool { return f.Grade == Suspect })
		}
		return
	}
	r.addMessage(u, f, line)
}

// takeError weighs a line at error level, which for many workers only means standard error.
func (r *Reader) takeError(u *run, f Finding, line *logline.Line) {
	message := messageOf(line, f.JobID)
	if !mayBeThrown(line) && harmless(&r.words, message) {
		return
	}
	if f.Signature = match(&r.words, message); f.Signature == "" && !r.words.of(message).hasAny(trouble) {
		return
	}
	if u.SucceededAt >= r.now {
		u.SucceededAt = 0 // it came first, though the clock cannot show that
	}
	f.Grade = Suspect
	r.add(u, f, message)
}

// mayBeThrown knows how Node's JSON format writes an error, alike whether it was thrown or logged.
func mayBeThrown(line *logline.Line) bool { return strings.HasPrefix(line.Text, `{"errorType":`) }

func (r *Reader) addMessage(u *run, f Finding, line *logline.Line) {
	message := messageOf(line, f.JobID)
	f.Signature = match(&r.words, message)
	r.add(u, f, message)
}

// messageOf drops "[tag][job] FAILED:", which an alert has fields for and the kit's lines never carry.
func messageOf(line *logline.Line, jobID string) string {
	message := line.Message()
	tags := cutTags(message)
	if tags.tag != "" && (tags.job == jobID && jobID != "" || declaresFailure(tags.rest)) {
		message = tags.rest
	}
	return cmp.Or(strings.TrimSpace(strings.TrimPrefix(message, "FAILED:")), message)
}

func (r *Reader) add(u *run, f Finding, message string) {
	f.At, f.JobID = r.now, strings.Clone(f.JobID)
	f.Message = strings.Clone(tidy(message))
	u.Findings = strongest(append(u.Findings, f))
}
