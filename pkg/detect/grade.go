package detect

import (
	"slices"
	"strings"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/logline"
	"github.com/rrq-factory/sentinel/pkg/redact"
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
		r.add(u, Finding{Grade: Terminal, Signature: timeout, Final: true}, line.Text)
	case logline.Exited:
		r.add(u, Finding{Grade: Terminal, Signature: r.exitSignature(line.Text), Final: true}, line.Text)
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
	f := Finding{Grade: Terminal, Final: true, Init: line.Kind == logline.InitReport}
	switch {
	case outcome.Status == "timeout" && f.Init && outcome.Phase != "invoke":
		return // Lambda initialises again within the invocation, with more time
	case outcome.Status == "timeout":
		f.Signature = timeout
	default:
		f.Signature = r.exitSignature(outcome.ErrorType)
		if f.Signature == runtimeExit && outcome.MemoryFull() {
			f.Signature = outOfMemory
		}
	}
	r.add(u, f, describe(line))
}

// exitSignature names the cause of a death that the platform reports.
func (r *Reader) exitSignature(text string) string {
	if name := match(r.words.of(text)); name != "" {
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
	case (loud || line.Level == logline.Warn) && (tags.job != "" && losesPart(tags.rest) || changesVoice(&r.words, tags.rest)):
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
	message := line.Message()
	// Node's JSON format writes a thrown error just as it does a logged one, so that is never noise.
	if !strings.HasPrefix(line.Text, `{"errorType":`) {
		if text := r.words.of(opening(message)); text.hasAny(noise) || promisesMore(text) {
			return
		}
	}
	text := r.words.of(message)
	if f.Signature = match(text); f.Signature == "" && !text.hasAny(trouble) {
		return
	}
	if u.SucceededAt >= r.now {
		u.SucceededAt = 0 // it came first, though the clock cannot show that
	}
	f.Grade = Suspect
	r.add(u, f, message)
}

func (r *Reader) addMessage(u *run, f Finding, line *logline.Line) {
	message := line.Message()
	f.Signature = match(r.words.of(message))
	r.add(u, f, message)
}

func (r *Reader) add(u *run, f Finding, message string) {
	f.At, f.JobID = r.now, strings.Clone(f.JobID)
	f.Message = strings.Clone(alert.Clip(redact.String(message), alert.MaxMessage))
	u.Findings = strongest(append(u.Findings, f))
}
