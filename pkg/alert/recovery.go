package alert

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// maxStarts bounds how often a resumable action is set going again.
const maxStarts = 5

// assess decides, for an alert that has not acted, between waiting, giving up, planning and acting.
func (a *Alert) assess(f Looked, t Turn) Effect {
	if len(a.Unplaced) > 0 && t.Now.Sub(a.CreatedAt) < PlacementWait && !a.outOfTime(t) {
		return a.wait(t, "the logs may yet say which job this is")
	}
	a.Unplaced = nil
	switch obstacle := f.obstacle(); {
	case a.Context.Survived:
		return a.fail(f, t, "the worker carried on, so there is nothing to re-run")
	case a.HandsOff != "" && (f.Busy == "" || a.outOfTime(t)):
		return a.fail(f, t, a.HandsOff)
	case a.flapping(t.Policy):
		return a.fail(f, t, fmt.Sprintf("the failure has come back %d times soon after being resolved", a.Returns))
	case obstacle != "" && !a.outOfTime(t):
		return a.wait(t, obstacle)
	case obstacle != "":
		a.Deferred = true
		return a.fail(f, t, "out of time: "+obstacle)
	case len(f.Options) == 0:
		return a.fail(f, t, f.WhyNone)
	}
	chosen := slices.IndexFunc(f.Options, a.Plan.sameAs)
	if a.Phase != Ready || chosen < 0 {
		// The model is asked once. If the world has changed since, or its answer was lost, the rules plan.
		effect := Choose{Options: f.Options, Mode: f.Mode, AskModel: !a.ModelAsked}
		a.Phase, a.ModelAsked = Assessing, true
		a.lease(t)
		return effect
	}
	if !t.MayAct && a.outOfTime(t) {
		a.Deferred = true
		return a.fail(f, t, "out of time: every recovery slot stayed busy")
	}
	a.Plan.Option = f.Options[chosen]
	return a.proceed(f.Mode, t)
}

// obstacle says why nothing may be started now, or is empty.
func (f Looked) obstacle() string {
	if f.Gate != Autopilot {
		return "the channel's autopilot could not be confirmed"
	}
	return cmp.Or(f.Held, f.Busy)
}

// sameAs compares what two options would do, leaving out readings that move.
func (o Option) sameAs(other Option) bool {
	o.Target.AccountUsed = other.Target.AccountUsed
	return o.Action == other.Action && o.Target == other.Target
}

// coversStep reports whether the option's success shows the whole step to be past, and not just one piece of work.
func (o Option) coversStep() bool { return o.Target.RunID != "" || o.Action.GivesUp() }

func (a *Alert) planned(e Planned, t Turn) Effect {
	if a.Phase != Assessing || a.Lease.Holder != t.Holder {
		return Rest{}
	}
	e.Plan.Cost += a.Plan.Cost
	a.Plan, a.Phase, a.Waiting = e.Plan, Ready, ""
	a.note(t.Now, fmt.Sprintf("The %s chose %s: %s", a.Plan.Planner, a.Plan.Action, a.Plan.Rationale))
	if t.MayAct {
		return Look{} // planning takes seconds, and an action needs a fresh look
	}
	return a.proceed(e.Mode, t)
}

func (a *Alert) overBudget(t Turn) Effect {
	if a.Phase != Assessing || a.Lease.Holder != t.Holder {
		return Rest{}
	}
	const reason = "this minute's investigations are spent"
	a.ModelAsked = a.Plan.Planner != "" || a.Plan.Cost > 0
	if !a.outOfTime(t) {
		return a.wait(t, reason)
	}
	a.Deferred = true
	a.giveUp(t.Now, "out of time: "+reason)
	return Look{}
}

// proceed takes a plan as far as the mode allows.
func (a *Alert) proceed(mode Mode, t Turn) Effect {
	switch {
	case mode == Shadow:
		return a.standDown(t, fmt.Sprintf("shadow mode; it would have run %s", a.Plan.Action))
	case mode == Review && a.Plan.ApprovedBy == "":
		a.Phase, a.Notices.Reviewer = InReview, Delivery{State: Due, At: t.Now}
		return Look{}
	}
	return a.act(t)
}

// act records the intent. Only once that is saved is anything touched.
func (a *Alert) act(t Turn) Effect {
	if !t.MayAct {
		a.wait(t, "")
		return HandOver{}
	}
	if !a.Acted() {
		a.Attempt = Attempt{ID: "att_" + strings.TrimPrefix(a.AlertID, IDPrefix), IntentAt: t.Now, Deadline: t.Now.Add(a.Plan.Limit)}
		a.Status, a.Phase, a.RetryAttempts = Retrying, Acting, 1
		a.note(t.Now, fmt.Sprintf("Starting %s as attempt %s", a.Plan.Action, a.Attempt.ID))
	}
	a.Attempt.Starts++
	a.Waiting = ""
	a.lease(t)
	return Act{}
}

func (a *Alert) review(f Looked, t Turn) Effect {
	switch {
	case f.Mode != Review:
		a.Phase = Ready
		return Look{}
	case a.outOfTime(t):
		return a.fail(f, t, fmt.Sprintf("nobody reviewed %s in time", a.Plan.Action))
	case a.Notices.Reviewer.State == Due && a.muted(f, t) == "":
		a.lease(t)
		return Deliver{ToReviewer}
	}
	return a.waitForReview(t)
}

func (a *Alert) waitForReview(t Turn) Effect {
	return a.wait(t, fmt.Sprintf("an operator must approve or reject %s", a.Plan.Action))
}

// follow acts on what the receiver says of an attempt under way. It is also
// how a crash is picked up: the receiver is asked, and never assumed to have failed.
func (a *Alert) follow(f Looked, t Turn) Effect {
	progress := f.Progress
	unfinished := progress.Outcome == Pending || progress.Outcome == Resumable
	switch {
	case progress.Outcome == Resumable && a.believes(f.Healed, t.Now, t.Policy):
		a.heal(f.Healed, t.Now)
		return Rest{}
	case unfinished && t.Now.After(a.Attempt.Deadline):
		progress = Progress{Outcome: Unknown, Detail: "no result within its time limit: " + progress.Detail}
	case progress.Outcome == Resumable && a.Attempt.Starts >= maxStarts:
		progress = Progress{Outcome: Failed, Detail: "it could not be started: " + progress.Detail}
	case progress.Outcome == Resumable && (f.obstacle() != "" || f.Mode == Shadow):
		return a.wait(t, cmp.Or(f.obstacle(), "shadow mode"))
	case progress.Outcome == Resumable:
		return a.act(t)
	}
	a.recordProgress(Acted{AttemptID: a.Attempt.ID, Progress: progress}, t.Now)
	switch a.Phase {
	case Acting:
		return a.wait(t, progress.Detail)
	case Closed:
		return Rest{}
	default:
		return Look{}
	}
}

func (a *Alert) recordProgress(e Acted, now time.Time) {
	lateSuccess := a.Attempt.Outcome == Unknown && e.Outcome == Succeeded
	if e.AttemptID != a.Attempt.ID || (a.Attempt.Outcome != "" && !lateSuccess) {
		return
	}
	a.Attempt.Receipt = cmp.Or(e.Receipt, a.Attempt.Receipt)
	if e.Outcome == Pending || e.Outcome == Resumable {
		return
	}
	if e.Outcome == Succeeded && len(a.Works) > 1 && !a.Plan.coversStep() {
		e.Outcome, e.Detail = Failed, e.Detail+", but other work in the same step has failed too"
	}
	a.Attempt.Outcome, a.Attempt.Detail, a.Attempt.FinishedAt = e.Outcome, Clip(e.Detail, maxEntry), now
	a.note(now, fmt.Sprintf("%s %s: %s", a.Plan.Action, outcomeWords[e.Outcome], e.Detail))
	switch {
	case a.Resolved:
	case a.Context.Source == FromDrill:
		a.Resolution = DrillDone
		a.escalate(now)
	case e.Outcome != Succeeded || a.Plan.Action == AbortJob:
		a.escalate(now) // an aborted job has ended, not recovered
	case a.Plan.Action == SkipStep:
		a.Resolution = Skipped
		a.escalate(now)
	default:
		a.Partial = a.JobID != "" && !a.Plan.coversStep()
		a.close(Recovered, now, now)
	}
}

var outcomeWords = map[Outcome]string{Succeeded: "succeeded", Failed: "failed", Unknown: "ended with its outcome unknown"}

func (a *Alert) fail(f Looked, t Turn, reason string) Effect {
	a.giveUp(t.Now, reason)
	return a.notify(f, t)
}

// giveUp records that no recovery was safe or possible as the one failed attempt.
func (a *Alert) giveUp(now time.Time, reason string) {
	reason = Clip(reason, maxEntry)
	a.RetryAttempts = 1
	a.Attempt = Attempt{Outcome: Failed, Detail: reason, FinishedAt: now}
	a.Plan = Plan{
		Option: Option{Action: NoAction}, Planner: ByRules, Rationale: reason,
		RootCause: a.Plan.RootCause, Cost: a.Plan.Cost,
	}
	a.note(now, "No recovery: "+reason)
	a.escalate(now)
}
