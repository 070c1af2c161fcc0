package plan

import (
	"context"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/store"
)

// Purse is the day's model spend, shared by every handler.
type Purse interface {
	Reserve(ctx context.Context, at time.Time, amount, limit alert.MicroUSD) (bool, error)
	Count(ctx context.Context, at time.Time, tally store.Tally) error
}

// Planner asks the model where it can, and the rules where it cannot.
type Planner struct {
	Model Model
	Purse Purse
	Clock clockwork.Clock
}

// Plan always has an answer.
func (p Planner) Plan(ctx context.Context, a *alert.Alert, choice alert.Choose) alert.Plan {
	byRules := func(why string, cost alert.MicroUSD) alert.Plan {
		plan := ByRules(a, choice.Options)
		plan.PlannerNote, plan.Cost = sentence(why), cost
		return plan
	}
	if p.Model.Settings.ID == config.NoModel {
		return byRules("no model is configured", 0)
	}
	if !choice.AskModel {
		return byRules("the model has already been asked once about this alert", 0)
	}
	// Reserving the most that it can cost first means that neither a crash nor a crowd can overspend.
	now, reserved := p.Clock.Now(), p.Model.MostItCosts(a, choice.Options)
	granted, err := p.Purse.Reserve(ctx, now, reserved, alert.MicroUSD(p.Model.Settings.DailyBudget*1e6))
	if err != nil {
		return byRules("the model's budget could not be read: "+err.Error(), 0)
	} else if !granted {
		return byRules("the model's daily budget is spent", 0)
	}
	plan, err := p.Model.Ask(ctx, a, choice.Options)
	if plan.Cost != reserved {
		// If the refund is lost the budget errs on the safe side.
		_ = p.Purse.Count(ctx, now, store.Tally{store.ModelSpend: int64(plan.Cost - reserved)})
	}
	if err != nil {
		return byRules("the model failed: "+err.Error(), plan.Cost)
	}
	return plan
}
