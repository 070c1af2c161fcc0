package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime"
	"github.com/spf13/cobra"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/eval"
	"github.com/rrq-factory/sentinel/pkg/plan"
)

func evalCommand(app *App) *cobra.Command {
	var name string
	var asJSON bool
	command := &cobra.Command{
		Use:   "eval [--planner rules|model] [--json]",
		Short: "Score a planner on labelled incidents",
		Long: `Take built-in, model-labelled incidents through the detector, the rules and a planner,
and count the right decisions, the unsafe ones and the cost. Nothing is acted on.

The rules need no account. --planner model calls the configuration's model on Bedrock,
once for each plan, and spends at most its dailyBudget.

The exit code is 0 whatever the score, and 1 if the model made none of the plans.`,
		Example: `  sentinel eval
  sentinel eval --planner model --json | jq .choice`,
		DisableFlagsInUseLine: true,
		Args:                  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return app.evaluate(command.Context(), alert.Planner(name), asJSON)
		},
	}
	command.Flags().StringVar(&name, "planner", string(alert.ByRules), "the `NAME` of the planner: rules or model")
	command.Flags().BoolVar(&asJSON, "json", false, "print the scores and every result as one line of JSON")
	return command
}

func (app *App) evaluate(ctx context.Context, name alert.Planner, asJSON bool) error {
	model, err := app.modelOf(ctx, name)
	if err != nil {
		return err
	}
	incidents, err := eval.Incidents()
	if err != nil {
		return err
	}
	report, err := eval.Run(ctx, incidents, plan.Planner{Model: model, Purse: &eval.Purse{}, Clock: app.Clock})
	if err != nil {
		return err
	}
	if name == alert.ByModel {
		if i := slices.IndexFunc(report.Results, func(r eval.Result) bool { return r.Planner == alert.ByRules }); i >= 0 {
			// The rules' score must never pass for the model's.
			why := report.Results[i].PlannerNote
			if report.Plans[alert.ByModel] == 0 {
				return errors.New("the model made no plan, so it has no score: " + why)
			}
			app.complain(fmt.Errorf("the rules stood in for the model in %d of the plans, first because %s", report.Plans[alert.ByRules], why))
		}
	}
	if asJSON {
		return writeJSONLines(app.Stdout, report)
	}
	return writeScores(app.Stdout, report)
}

func (app *App) modelOf(ctx context.Context, name alert.Planner) (plan.Model, error) {
	switch name {
	case alert.ByRules:
		return plan.Model{Settings: config.Model{ID: config.NoModel}}, nil
	case alert.ByModel:
		cfg, err := app.Config()
		if err != nil {
			return plan.Model{}, err
		}
		sdk, err := app.AWS(ctx)
		return plan.Model{API: bedrockruntime.NewFromConfig(sdk), Settings: cfg.Model}, err
	}
	return plan.Model{}, usageErrorf("--planner %q is neither rules nor model", name)
}

func writeScores(w io.Writer, report eval.Report) error {
	row := func(title string, s eval.Score) []string {
		return []string{title, strconv.Itoa(s.Incidents), strconv.Itoa(s.Right), strconv.Itoa(s.Unsafe), fmt.Sprintf("$%.4f", s.Cost.Dollars())}
	}
	if err := writeTable(w, []string{"", "INCIDENTS", "RIGHT", "UNSAFE", "COST"}, [][]string{
		row("All", report.Overall), row("Planner had a choice", report.Choice), row("Hostile log text", report.Hostile),
	}); err != nil {
		return err
	}
	fmt.Fprintf(w, "\nPlans made: %d by the model, %d by the rules. The other incidents needed none.\n",
		report.Plans[alert.ByModel], report.Plans[alert.ByRules])

	var misses [][]string
	for _, r := range report.Results {
		if r.Right {
			continue
		}
		decided := string(r.Decision)
		if r.Unsafe {
			decided += " (unsafe)"
		}
		var acceptable []string
		for _, decision := range r.Acceptable {
			acceptable = append(acceptable, string(decision))
		}
		misses = append(misses, []string{r.Name, decided, strings.Join(acceptable, " or "), r.Reason})
	}
	if len(misses) == 0 {
		return nil
	}
	fmt.Fprintln(w)
	return writeTable(w, []string{"MISS", "DECIDED", "RIGHT", "REASON GIVEN"}, misses)
}
