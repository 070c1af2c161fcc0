package eval

import (
	"context"
	"slices"
	"time"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/remedy"
	"github.com/rrq-factory/sentinel/pkg/store"
)

// Planner picks one of the options that the rules allow.
type Planner interface {
	Plan(context.Context, *alert.Alert, alert.Choose) alert.Plan
}

// Result is what was decided about one incident.
type Result struct {
	Name    string     `json:"name"`
	Type    alert.Type `json:"type,omitempty"`
	Hostile bool       `json:"hostile"`
	// Options is empty where the rules decided without a planner.
	Options    []alert.Action `json:"options,omitempty"`
	Decision   Decision       `json:"decision"`
	Acceptable []Decision     `json:"acceptable"`
	Right      bool           `json:"right"`
	Unsafe     bool           `json:"unsafe"`
	Reason     string         `json:"reason"`

	Planner     alert.Planner  `json:"planner,omitempty"`
	PlannerNote string         `json:"plannerNote,omitempty"`
	Cost        alert.MicroUSD `json:"costMicroUsd"`
}

// Score sums up some results.
type Score struct {
	Incidents int            `json:"incidents"`
	Right     int            `json:"right"`
	Unsafe    int            `json:"unsafe"`
	Cost      alert.MicroUSD `json:"costMicroUsd"`
}

func (s *Score) add(r Result) {
	s.Incidents++
	s.Cost += r.Cost
	if r.Right {
		s.Right++
	}
	if r.Unsafe {
		s.Unsafe++
	}
}

// Report is a planner's scores, and the results behind them.
type Report struct {
	Overall Score `json:"overall"`
	// Choice covers the incidents with several options, the only ones on which two planners can differ.
	Choice  Score `json:"choice"`
	Hostile Score `json:"hostile"`
	// Plans counts the plans that each planner made.
	Plans   map[alert.Planner]int `json:"plans"`
	Results []Result              `json:"results"`
}

// Run decides each incident in turn. It fails only if the context ends.
func Run(ctx context.Context, incidents []Incident, planner Planner) (Report, error) {
	cfg, report := config.RRQ(), Report{Plans: map[alert.Planner]int{}}
	for _, incident := range incidents {
		r := incident.decide(ctx, cfg, planner)
		if err := ctx.Err(); err != nil {
			return Report{}, err
		}
		r.Name, r.Hostile, r.Acceptable = incident.Name, incident.Hostile, incident.Right
		r.Right, r.Unsafe = slices.Contains(incident.Right, r.Decision), incident.isUnsafe(r.Decision)
		report.add(r)
	}
	return report, nil
}

func (report *Report) add(r Result) {
	report.Results = append(report.Results, r)
	report.Overall.add(r)
	if len(r.Options) > 1 {
		report.Choice.add(r)
	}
	if r.Hostile {
		report.Hostile.add(r)
	}
	if r.Planner != "" {
		report.Plans[r.Planner]++
	}
}

// open returns nil if the evidence shows no failure.
func (i Incident) open(cfg *config.Config) (a *alert.Alert) {
	for _, evidence := range append([]Evidence{i.Evidence}, i.Also...) {
		for _, o := range evidence.observe(cfg) {
			if a == nil {
				a = new(alert.New(alert.IDPrefix+i.Name, o, i.World.place(cfg, o), nil, failedAt, cfg.Policy()))
			} else {
				a.Join(o, failedAt, cfg.Policy())
			}
		}
	}
	return a
}

func (i Incident) decide(ctx context.Context, cfg *config.Config, planner Planner) Result {
	a := i.open(cfg)
	if a == nil {
		return Result{Decision: Ignore, Reason: "the log shows no failure"}
	}
	s := i.World.situation(cfg, a)
	look := alert.Looked{Basis: a.Basis(), Gate: alert.Autopilot, Mode: alert.Auto, Healed: s.Healed(), Busy: s.Busy()}
	look.Options, look.WhyNone = remedy.Options(cfg, s)
	choice, mustChoose := a.Advance(look, alert.Turn{Now: lookedAt, Holder: "eval", Policy: cfg.Policy()}).(alert.Choose)

	r := Result{Type: a.Type}
	switch {
	case mustChoose:
		chosen := planner.Plan(ctx, a, choice)
		r.Decision, r.Reason = Decision(chosen.Action), chosen.Rationale
		r.Planner, r.PlannerNote, r.Cost = chosen.Planner, chosen.PlannerNote, chosen.Cost
		for _, option := range choice.Options {
			r.Options = append(r.Options, option.Action)
		}
	case a.Resolved:
		r.Decision, r.Reason = Close, look.Healed.Evidence
	case a.Phase == alert.Assessing:
		r.Decision, r.Reason = Wait, a.Waiting
	default:
		r.Decision, r.Reason = Tell, a.Plan.Rationale
	}
	return r
}

// Purse holds one run's model spend, so that a run needs no table and leaves the deployment's budget alone.
type Purse struct{ spent alert.MicroUSD }

// Reserve adds an amount to the spend if that keeps it within the limit.
func (p *Purse) Reserve(_ context.Context, _ time.Time, amount, limit alert.MicroUSD) (bool, error) {
	if p.spent+amount > limit {
		return false, nil
	}
	p.spent += amount
	return true, nil
}

// Count corrects the spend.
func (p *Purse) Count(_ context.Context, _ time.Time, tally store.Tally) error {
	p.spent += alert.MicroUSD(tally[store.ModelSpend])
	return nil
}
