package localaws

import (
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"github.com/stretchr/testify/require"
)

func errorsQuery(functions ...string) *cloudwatch.GetMetricDataInput {
	in := &cloudwatch.GetMetricDataInput{StartTime: new(epoch.Add(500 * time.Millisecond)), EndTime: new(epoch.Add(5 * time.Minute))}
	for _, name := range functions {
		in.MetricDataQueries = append(in.MetricDataQueries, types.MetricDataQuery{Id: &name, MetricStat: &types.MetricStat{
			Period: new(int32(60)), Stat: new("Sum"),
			Metric: &types.Metric{Namespace: new("AWS/Lambda"), MetricName: new("Errors"), Dimensions: []types.Dimension{{Name: new("FunctionName"), Value: &name}}},
		}})
	}
	return in
}

func TestMetricsAreSummedByPeriodAndPaged(t *testing.T) {
	c, _ := start(t)
	client := cloudwatch.NewFromConfig(c.Config())
	for _, second := range []time.Duration{-1, 0, 59, 120, 300} {
		c.PutMetric(Datapoint{"AWS/Lambda", "Errors", map[string]string{"FunctionName": "a"}, epoch.Add(second * time.Second), 1})
	}
	c.PutMetric(Datapoint{"AWS/Lambda", "Errors", map[string]string{"FunctionName": "b", "Resource": "b"}, epoch, 1})
	in := errorsQuery("a", "b")
	results := must(client.GetMetricData(ctx, in)).MetricDataResults
	require.Equal(t, []float64{1, 2}, results[0].Values)
	require.True(t, epoch.Equal(results[0].Timestamps[1]))
	require.Empty(t, results[1].Values)
	require.Equal(t, 2, c.MetricsQueried())

	c.SetPageSize(1)
	var statuses []types.StatusCode
	for pages := cloudwatch.NewGetMetricDataPaginator(client, in); pages.HasMorePages(); {
		statuses = append(statuses, must(pages.NextPage(ctx)).MetricDataResults[0].StatusCode)
	}
	require.Equal(t, []types.StatusCode{"PartialData", "Complete", "Complete"}, statuses)

	c.SetMetricStatus("InternalError")
	require.Equal(t, types.StatusCodeInternalError, must(client.GetMetricData(ctx, in)).MetricDataResults[0].StatusCode)
	requireCode(t, "ValidationError", failure(client.GetMetricData(ctx, errorsQuery("bad-id"))))
}

func TestLogGroupsAndTheirFiltersAreDescribed(t *testing.T) {
	c, _ := start(t)
	client := cloudwatchlogs.NewFromConfig(c.Config())
	c.AddLogGroup(LogGroup{Name: "/aws/lambda/a", Filters: []SubscriptionFilter{{Name: "all", DestinationARN: FunctionARN("forwarder")}}})
	c.AddLogGroup(LogGroup{Name: "/other"})
	groups := must(client.DescribeLogGroups(ctx, &cloudwatchlogs.DescribeLogGroupsInput{LogGroupNamePrefix: new("/aws/")})).LogGroups
	require.Len(t, groups, 1)
	filters := must(client.DescribeSubscriptionFilters(ctx, &cloudwatchlogs.DescribeSubscriptionFiltersInput{LogGroupName: groups[0].LogGroupName}))
	require.Equal(t, FunctionARN("forwarder"), *filters.SubscriptionFilters[0].DestinationArn)
	requireCode(t, "ResourceNotFoundException", failure(client.DescribeSubscriptionFilters(ctx, &cloudwatchlogs.DescribeSubscriptionFiltersInput{LogGroupName: new("none")})))
}
