package demo_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	metricspb "go.opentelemetry.io/proto/otlp/metrics/v1"

	"github.com/rrq-factory/sentinel/infra/signoz"
	"github.com/rrq-factory/sentinel/internal/demo"
	"github.com/rrq-factory/sentinel/pkg/alert"
)

var play = sync.OnceValues(func() (demo.Night, error) {
	return demo.Play(context.Background(), time.Date(2027, time.March, 1, 8, 45, 0, 0, time.UTC), nil)
})

func TestEachScenarioEndsAsItsStorySays(t *testing.T) {
	type ending struct {
		Type                  alert.Type
		Action                alert.Action
		Status                alert.Status
		Texts, Pages, Notices int
	}
	want := map[string]ending{
		"recovery":          {alert.LambdaError, alert.RestartLambda, alert.Resolved, 0, 0, 0},
		"retry-fails":       {alert.LambdaTimeout, alert.RestartLambda, alert.Escalated, 1, 0, 1},
		"medium":            {alert.VoiceQuota, alert.NoAction, alert.Escalated, 0, 0, 1},
		"manual-channel":    {},
		"self-healed":       {alert.LambdaError, "", alert.Resolved, 0, 0, 0},
		"unsafe-to-repeat":  {alert.LambdaError, alert.NoAction, alert.Escalated, 1, 0, 1},
		"rotate-account":    {alert.VoiceQuota, alert.RotateAccount, alert.Resolved, 0, 0, 0},
		"upload-fails":      {alert.S3UploadFailure, alert.RetryS3Write, alert.Resolved, 0, 0, 0},
		"asset-missing":     {alert.S3AssetMissing, alert.RetryS3Write, alert.Resolved, 0, 0, 0},
		"skip-step":         {alert.LambdaOOM, alert.SkipStep, alert.Resolved, 0, 0, 1},
		"abort-job":         {alert.LambdaError, alert.AbortJob, alert.Escalated, 0, 0, 1},
		"no-heartbeat":      {alert.EC2NoHeartbeat, alert.RelaunchEC2, alert.Resolved, 0, 0, 0},
		"spot-reclaimed":    {alert.EC2SpotTermination, alert.RelaunchEC2, alert.Resolved, 0, 0, 0},
		"hang-no-capacity":  {alert.EC2Hang, alert.RelaunchEC2, alert.Escalated, 1, 0, 1},
		"clean-finish":      {},
		"workflow-fails":    {alert.InngestStepFailure, alert.RerunWorkflow, alert.Resolved, 0, 0, 0},
		"workflow-stalls":   {alert.InngestStall, alert.NoAction, alert.Escalated, 0, 0, 1},
		"table-throttled":   {alert.DynamoThrottle, alert.NoAction, alert.Resolved, 0, 0, 1},
		"table-write-fails": {alert.DynamoWriteFailure, alert.NoAction, alert.Escalated, 0, 0, 1},
		"worker-throttled":  {alert.LambdaError, alert.NoAction, alert.Escalated, 0, 0, 1},
		"blind-check":       {alert.CheckBlind, alert.NoAction, alert.Escalated, 0, 1, 2},
	}
	night, err := play()
	require.NoError(t, err)
	got := map[string]ending{}
	var types []alert.Type
	var actions []alert.Action
	for _, result := range night.Results {
		end := ending{Texts: len(result.Texts), Pages: len(result.Pages), Notices: len(result.Inbox)}
		require.LessOrEqual(t, len(result.Alerts), 1, result.Name)
		for _, a := range result.Alerts {
			end.Type, end.Action, end.Status = a.Type, a.Plan.Action, a.Status
			assert.NotEqual(t, alert.ByModel, a.Plan.Planner)
		}
		got[result.Name], types, actions = end, append(types, end.Type), append(actions, end.Action)
	}
	assert.Equal(t, want, got)
	assert.Subset(t, types, alert.Types)
	assert.Subset(t, actions, alert.Actions)
}

// emitted maps each metric that the collector received to its attributes, and those to the values seen.
func emitted(night demo.Night) map[string]map[string][]string {
	seen := map[string]map[string][]string{}
	for _, result := range night.Results {
		for _, export := range result.Exports {
			for _, resource := range export.Metrics {
				for _, scope := range resource.ScopeMetrics {
					for _, metric := range scope.Metrics {
						if seen[metric.Name] == nil {
							seen[metric.Name] = map[string][]string{}
						}
						for _, attribute := range slices.Concat(attributesOf(metric), resource.Resource.Attributes) {
							seen[metric.Name][attribute.Key] = append(seen[metric.Name][attribute.Key], attribute.Value.GetStringValue())
						}
					}
				}
			}
		}
	}
	return seen
}

func attributesOf(metric *metricspb.Metric) (attributes []*commonpb.KeyValue) {
	for _, point := range slices.Concat(metric.GetSum().GetDataPoints(), metric.GetGauge().GetDataPoints()) {
		attributes = append(attributes, point.Attributes...)
	}
	for _, point := range metric.GetHistogram().GetDataPoints() {
		attributes = append(attributes, point.Attributes...)
	}
	return attributes
}

func TestEveryPanelQueriesWhatTheDemoReallyEmits(t *testing.T) {
	night, err := play()
	require.NoError(t, err)
	seen, panelCount := emitted(night), 0
	dashboards, err := signoz.Dashboards("rrq")
	require.NoError(t, err)
	for _, dashboard := range dashboards {
		panels, err := dashboard.Panels()
		require.NoError(t, err)
		for _, panel := range panels {
			panelCount++
			require.NotEmpty(t, panel.Queries, panel.Title)
			for _, query := range panel.Queries {
				attributes, isEmitted := seen[query.Metric]
				assert.True(t, isEmitted, "%s: %s", panel.Title, query.Metric)
				for _, key := range query.Keys {
					assert.NotEmpty(t, attributes[key], "%s: %s", panel.Title, key)
				}
				for key, wanted := range query.Where {
					assert.True(t, slices.ContainsFunc(wanted, func(value string) bool { return slices.Contains(attributes[key], value) }), "%s: %s in %v", panel.Title, key, wanted)
				}
			}
		}
	}
	assert.Equal(t, 14, panelCount)
}
