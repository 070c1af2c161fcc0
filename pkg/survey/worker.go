package survey

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/ledger"
)

func (w World) readWork(ctx context.Context, s *Situation) (err error) {
	a, lambda := s.Alert, s.Component.Lambda
	if lambda == nil || a.JobID == "" {
		return nil
	}
	if len(a.Works) > 1 {
		if s.EachWork, err = w.eachWork(ctx, a); err != nil {
			return err
		}
	}
	if a.Context.InputDigest != "" {
		s.Work, err = orNil(w.Ledger.Run(ctx, lambda.Function, a.JobID, a.Context.InputDigest))
		return err
	}
	runs, err := w.Ledger.Runs(ctx, lambda.Function, a.JobID)
	if i := slices.IndexFunc(runs, func(run ledger.Run) bool { return run.RequestID == a.Context.RequestID }); i >= 0 {
		s.Work = &runs[i]
	} else if len(runs) == 1 {
		s.Work = &runs[0]
	}
	return err
}

// eachWork is nil unless every piece of work that died has a run on record.
func (w World) eachWork(ctx context.Context, a *alert.Alert) (runs []ledger.Run, err error) {
	for _, work := range a.Works {
		lambda := w.Config.Components[work.Component].Lambda
		if lambda == nil || work.InputDigest == "" {
			return nil, nil
		}
		run, found, err := w.Ledger.Run(ctx, lambda.Function, a.JobID, work.InputDigest)
		if !found {
			return nil, err
		}
		runs = append(runs, run)
	}
	return runs, nil
}

// redone returns the evidence that every piece of work that died has since been done.
func (s Situation) redone() (evidence alert.Healing) {
	runs, attempt := s.EachWork, s.Alert.Attempt
	if s.Work != nil && len(s.Alert.Works) <= 1 {
		runs = []ledger.Run{*s.Work}
	}
	for _, run := range runs {
		// Our own re-run's word is no evidence once its effects have belied it.
		if run.State != ledger.Succeeded || (attempt.Outcome == alert.Failed && run.AttemptID == attempt.ID && s.Alert.Acted() && len(runs) == 1) {
			return alert.Healing{}
		}
		// A worker's clock can trail its own last log line by a moment.
		if at := run.FinishedAt.Add(time.Second); at.After(evidence.At) {
			evidence = alert.Healing{At: at, Evidence: "request " + run.RequestID + " succeeded on the same input", Partial: true}
		}
	}
	return evidence
}

// died recognises the run that failed, which never signs off if it timed out or was killed. Lambda's own retries reuse its id, and start after it.
func (s Situation) died(run ledger.Run) bool {
	return run.RequestID == s.Alert.Context.RequestID && !run.StartedAt.After(s.Alert.LastSeenAt)
}

// retryGap outlasts the longest pause between Lambda's own retries, two minutes.
const retryGap = 3 * time.Minute

func (s Situation) workerBusy() string {
	lastFailure := s.Alert.LastSeenAt
	if work := s.Work; work != nil && !s.died(*work) {
		if work.Live(s.Now) {
			return "request " + work.RequestID + " is running on the same input"
		}
		if ended := cmp.Or(work.FinishedAt, work.Deadline); ended.After(lastFailure) {
			lastFailure = ended
		}
	}
	mayRetry := (s.Component.Lambda.Async || s.CallerUnknown) && s.Alert.JobID != "" && s.Alert.Context.Source != alert.FromDestination
	if mayRetry && s.Now.Sub(lastFailure) < retryGap {
		return "Lambda, or the worker's caller, may still retry by itself"
	}
	return ""
}
