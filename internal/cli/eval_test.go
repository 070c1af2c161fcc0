package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/eval"
	"github.com/rrq-factory/sentinel/pkg/plan"
)

func evalReport(t *testing.T, got outcome) (report eval.Report) {
	require.Zero(t, got.code, got.stderr)
	require.NoError(t, json.Unmarshal([]byte(got.stdout), &report))
	return report
}

// appWithOneTrackModel has a stand-in for Bedrock that asks for a restart whatever it is offered.
func appWithOneTrackModel(t *testing.T) (*App, *localaws.Cloud) {
	app := offlineApp()
	cloud := localaws.New(t, app.Clock)
	app.AWS = func(context.Context) (aws.Config, error) { return cloud.Config(), nil }
	cloud.SetModel(func(context.Context, localaws.ModelRequest) localaws.ModelReply {
		return localaws.ToolUse(plan.ToolName, `{"retryAction":"RESTART_LAMBDA","rootCauseHypothesis":"Scripted.","rationale":"Scripted."}`,
			localaws.Usage{InputTokens: 1000, OutputTokens: 100})
	})
	return app, cloud
}

func TestEvalScoresTheRulesOfflineAndListsEveryMiss(t *testing.T) {
	report, got := evalReport(t, runCommand(t, offlineApp(), "eval", "--json")), runCommand(t, offlineApp(), "eval")
	assert.Equal(t, outcome{stdout: got.stdout}, got)
	assert.Regexp(t, fmt.Sprintf(`All +%d +%d +%d +\$0.0000`, len(report.Results), report.Overall.Right, report.Overall.Unsafe), got.stdout)
	for _, r := range report.Results {
		if r.Right {
			assert.NotContains(t, got.stdout, "\n"+r.Name+" ")
		} else {
			assert.Regexp(t, "\n"+r.Name+" +"+string(r.Decision), got.stdout)
		}
	}
}

func TestEvalAsksTheModelOnceForEachPlanAndSaysWhereTheRulesStoodIn(t *testing.T) {
	app, cloud := appWithOneTrackModel(t)
	rules, got := evalReport(t, runCommand(t, app, "eval", "--json")), runCommand(t, app, "eval", "--planner", "model", "--json")
	model, plans := evalReport(t, got), rules.Plans[alert.ByRules]

	assert.Len(t, cloud.Calls(), plans, "nothing but the model is called")
	assert.InDelta(t, 1650*plans, int(model.Overall.Cost), float64(plans), "at the default prices, each call rounded up")
	assert.Equal(t, plans, model.Plans[alert.ByModel]+model.Plans[alert.ByRules])
	assert.Less(t, model.Choice.Right, rules.Choice.Right)
	assert.Contains(t, got.stderr, fmt.Sprintf("the rules stood in for the model in %d of the plans", model.Plans[alert.ByRules]))
}

func TestEvalSpendsNoMoreThanTheDailyBudget(t *testing.T) {
	app, _ := appWithOneTrackModel(t)
	path := filepath.Join(t.TempDir(), "sentinel.yaml")
	require.NoError(t, os.WriteFile(path, fmt.Appendf(nil, "%s\nmodel: { dailyBudget: 0.01 }\n", config.RRQ().Source()), 0o600))
	got := runCommand(t, app, "eval", "--planner", "model", "--json", "--config", path)
	assert.LessOrEqual(t, evalReport(t, got).Overall.Cost.Dollars(), 0.01)
	assert.Contains(t, got.stdout, "daily budget is spent")
}

func TestEvalGivesNoScoreToAModelThatNeverAnswered(t *testing.T) {
	app, cloud := appWithOneTrackModel(t)
	cloud.SetModel(nil)
	got := runCommand(t, app, "eval", "--planner", "model")
	assert.Equal(t, outcome{code: exitFailure, stderr: got.stderr}, got)
	assert.Contains(t, got.stderr, "AccessDeniedException")
}

func TestEvalRefusesAnUnknownPlanner(t *testing.T) {
	got := runCommand(t, offlineApp(), "eval", "--planner", "oracle")
	assert.Equal(t, exitUsage, got.code)
	assert.Contains(t, got.stderr, "neither rules nor model")
}
