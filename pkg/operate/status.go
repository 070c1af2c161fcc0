package operate

import (
	"context"
	"sync"
	"time"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/pollstate"
	"github.com/rrq-factory/sentinel/pkg/store"
)

// Part is something that was read, or the reason that it could not be. Never both, so a zero is always a real zero.
type Part[T any] struct {
	Value      *T     `json:"value,omitempty"`
	Unreadable string `json:"unreadable,omitempty"`
}

// Status is how a deployment stands.
type Status struct {
	Name string    `json:"name"`
	At   time.Time `json:"at"`
	// File is what the local configuration says, which need not be what is deployed.
	File     Modes                `json:"file"`
	Poll     Part[PollStatus]     `json:"poll"`
	Controls Part[alert.Controls] `json:"controls"`
	Open     Part[OpenAlerts]     `json:"open"`
	Queues   []QueueStatus        `json:"queues"`
	Budgets  Part[Budgets]        `json:"budgets"`
	// Today is the UTC day so far, and Month that and the 29 days before it.
	Today    Part[Period]        `json:"today"`
	Month    Part[Period]        `json:"last30Days"`
	Commands Part[[]alert.Entry] `json:"recentCommands"`
}

// Modes is a mode and its exceptions.
type Modes struct {
	Mode      alert.Mode                `json:"mode,omitempty"`
	Overrides map[alert.Type]alert.Mode `json:"modeOverrides,omitempty"`
}

// PollStatus is what the deployed poller last said.
type PollStatus struct {
	// Modes are those deployed. They are empty before the first poll.
	Modes
	CompletedAt time.Time `json:"completedAt,omitzero"`
	// Late says that polls have stopped completing, or that none ever has.
	Late bool `json:"late"`
	// Idle says that the checks were skipped, since no channel is on autopilot.
	Idle   bool `json:"idle"`
	Checks int  `json:"checks"`
	// Failing are the checks that did not see everything; those that have gone on failing are Blind.
	Failing []pollstate.Check `json:"failingChecks"`
}

// OpenAlerts sums up what is unresolved.
type OpenAlerts struct {
	BySeverity map[alert.Severity]int `json:"bySeverity"`
	Overdue    []string               `json:"overdue"`
	InReview   []string               `json:"inReview"`
}

// Budgets are the account's shared allowances. The limits are the local file's.
type Budgets struct {
	Investigations Allowance `json:"investigationsThisMinute"`
	Relaunches     Allowance `json:"relaunchesToday"`
	Model          Allowance `json:"modelUsdToday"`
}

// Allowance is how much of a budget is in use.
type Allowance struct {
	Used  float64 `json:"used"`
	Limit float64 `json:"limit"`
}

// Period is the work of some UTC days.
type Period struct {
	Counts store.Tally `json:"counts"`
	// CostPerRecovery divides all model spend, failed calls and failed recoveries
	// included, by the recoveries that succeeded. Without one it is nil.
	CostPerRecovery *float64 `json:"usdPerSuccessfulInvestigation"`
}

// counters are all reported, so that a script need not tell absent from zero.
var counters = []store.Counter{
	store.Accepted, store.Duplicate, store.Conflict, store.Dropped, store.Superseded, store.Rejected,
	store.Retried, store.Expired, store.Exhausted, store.Investigated, store.Recovered, store.ModelSpend,
}

// partTimeout keeps a service that hangs from hiding what the others said.
const partTimeout = 15 * time.Second

// reading runs the reads of one status side by side, and keeps the first error.
type reading struct {
	sync.WaitGroup
	first sync.Once
	err   error
}

func readPart[T any](ctx context.Context, r *reading, part *Part[T], read func(context.Context) (T, error)) {
	ctx, cancel := context.WithTimeout(ctx, partTimeout)
	defer cancel()
	value, err := read(ctx)
	if err != nil {
		part.Unreadable = safe(err.Error())
		r.first.Do(func() { r.err = err })
		return
	}
	part.Value = &value
}

// Status always returns every part that could be read. The error is the first of those that could not.
func (c *Console) Status(ctx context.Context) (Status, error) {
	s := Status{Name: c.config.Names().Stack, At: c.now(), File: Modes{Mode: c.config.Mode, Overrides: c.config.Modes}}
	r := &reading{}
	r.Go(func() { readPart(ctx, r, &s.Poll, c.pollStatus) })
	r.Go(func() { readPart(ctx, r, &s.Controls, c.Controls) })
	r.Go(func() { readPart(ctx, r, &s.Open, c.openAlerts) })
	r.Go(func() { readPart(ctx, r, &s.Budgets, c.budgets) })
	r.Go(func() { readPart(ctx, r, &s.Today, c.period(1)) })
	r.Go(func() { readPart(ctx, r, &s.Month, c.period(30)) })
	r.Go(func() { readPart(ctx, r, &s.Commands, c.recent) })
	s.Queues = c.readQueues(ctx, r)
	r.Wait()
	return s, r.err
}

func (c *Console) pollStatus(ctx context.Context) (PollStatus, error) {
	state, err := pollstate.Read(ctx, c.store)
	status := PollStatus{
		Modes: Modes{Mode: state.Mode, Overrides: state.Modes}, CompletedAt: state.CompletedAt, Idle: state.Idle, Checks: len(state.Checks), Failing: []pollstate.Check{},
		Late: state.Stale(c.now()),
	}
	for _, check := range state.Checks {
		if check.Failures > 0 {
			status.Failing = append(status.Failing, check)
		}
	}
	return status, err
}

func (c *Console) openAlerts(ctx context.Context) (OpenAlerts, error) {
	open, err := c.store.Open(ctx)
	sum := OpenAlerts{BySeverity: map[alert.Severity]int{alert.High: 0, alert.Medium: 0}, Overdue: []string{}, InReview: []string{}}
	for _, a := range open {
		sum.BySeverity[a.Severity]++
		if a.Overdue(c.now()) {
			sum.Overdue = append(sum.Overdue, a.AlertID)
		}
		if a.Phase == alert.InReview {
			sum.InReview = append(sum.InReview, a.AlertID)
		}
	}
	return sum, err
}

func (c *Console) budgets(ctx context.Context) (b Budgets, err error) {
	if b.Investigations, err = c.allowance(ctx, store.Investigations(c.config.Limits.InvestigationsPerMinute, alert.High)); err != nil {
		return b, err
	}
	if b.Relaunches, err = c.allowance(ctx, store.DailyRelaunches(c.config.Limits.RelaunchesPerDay)); err != nil {
		return b, err
	}
	today, err := c.store.Counts(ctx, c.now())
	b.Model = Allowance{Used: alert.MicroUSD(today[store.ModelSpend]).Dollars(), Limit: c.config.Model.DailyBudget}
	return b, err
}

func (c *Console) allowance(ctx context.Context, budget store.Budget) (Allowance, error) {
	taken, err := c.store.Taken(ctx, budget)
	return Allowance{Used: float64(taken), Limit: float64(budget.Slots)}, err
}

func (c *Console) period(days int) func(context.Context) (Period, error) {
	return func(ctx context.Context) (Period, error) {
		counted, err := c.store.Counts(ctx, c.now().AddDate(0, 0, 1-days))
		period := Period{Counts: store.Tally{}}
		for _, counter := range counters {
			period.Counts[counter] = counted[counter]
		}
		if recovered := counted[store.Recovered]; recovered > 0 {
			period.CostPerRecovery = new(alert.MicroUSD(counted[store.ModelSpend]).Dollars() / float64(recovered))
		}
		return period, err
	}
}
