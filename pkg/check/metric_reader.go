package check

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"
)

const metricsPerCall = 500 // CloudWatch's limit

// metricID names one paid metric. A dimension that is empty is left out.
type metricID struct {
	namespace, name            string
	function, table, operation string
}

func lambdaMetric(name, function string) metricID {
	return metricID{namespace: "AWS/Lambda", name: name, function: function}
}

func tableMetric(name, table, operation string) metricID {
	return metricID{namespace: "AWS/DynamoDB", name: name, table: table, operation: operation}
}

func (m metricID) query(id int) types.MetricDataQuery {
	metric := &types.Metric{Namespace: &m.namespace, MetricName: &m.name}
	for _, d := range [][2]string{{"FunctionName", m.function}, {"TableName", m.table}, {"Operation", m.operation}} {
		if d[1] != "" {
			metric.Dimensions = append(metric.Dimensions, types.Dimension{Name: &d[0], Value: &d[1]})
		}
	}
	return types.MetricDataQuery{
		Id:         aws.String("m" + strconv.Itoa(id)),
		MetricStat: &types.MetricStat{Metric: metric, Period: aws.Int32(60), Stat: aws.String("Sum")},
	}
}

// series is a metric's sum for each minute, in UTC, that has a datapoint.
type series map[time.Time]float64

// active lists, in order, the minutes above zero that start in [from, until).
func (s series) active(from, until time.Time) []time.Time {
	minutes := slices.SortedFunc(maps.Keys(s), time.Time.Compare)
	return slices.DeleteFunc(minutes, func(m time.Time) bool { return s[m] <= 0 || m.Before(from) || !m.Before(until) })
}

func (s series) total(from, until time.Time) (total int64) {
	for _, minute := range s.active(from, until) {
		total += int64(s[minute] + 0.5)
	}
	return total
}

// readings holds the metrics that were read in full. One that is absent is unknown, not zero.
type readings map[metricID]series

// read adds metrics to the readings. On an error, those that were complete are still added.
func (r readings) read(ctx context.Context, api cloudwatch.GetMetricDataAPIClient, from, until time.Time, wanted []metricID) error {
	var unread []metricID
	for _, metric := range wanted {
		if r[metric] == nil && !slices.Contains(unread, metric) {
			unread = append(unread, metric)
		}
	}
	var errs []error
	for batch := range slices.Chunk(unread, metricsPerCall) {
		errs = append(errs, r.readBatch(ctx, api, from, until, batch))
	}
	return errors.Join(errs...)
}

func (r readings) readBatch(ctx context.Context, api cloudwatch.GetMetricDataAPIClient, from, until time.Time, batch []metricID) error {
	request := &cloudwatch.GetMetricDataInput{StartTime: &from, EndTime: &until}
	values, statuses := map[string]series{}, map[string]types.StatusCode{}
	for i, metric := range batch {
		query := metric.query(i)
		request.MetricDataQueries, values[*query.Id] = append(request.MetricDataQueries, query), series{}
	}
	for pages := cloudwatch.NewGetMetricDataPaginator(api, request); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return fmt.Errorf("read CloudWatch metrics: %w", err)
		}
		for _, result := range page.MetricDataResults {
			id := aws.ToString(result.Id)
			if values[id] == nil || len(result.Values) != len(result.Timestamps) {
				continue
			}
			// PartialData is made good by a later page; no other failure is.
			if statuses[id] == "" || statuses[id] == types.StatusCodeComplete || statuses[id] == types.StatusCodePartialData {
				statuses[id] = result.StatusCode
			}
			for i, at := range result.Timestamps {
				values[id][at.UTC()] = result.Values[i]
			}
		}
	}
	var err error
	for i, query := range request.MetricDataQueries {
		if status := statuses[*query.Id]; status == types.StatusCodeComplete {
			r[batch[i]] = values[*query.Id]
		} else if err == nil {
			err = fmt.Errorf("read CloudWatch metrics: %s %s came back with status %q", batch[i].namespace, batch[i].name, status)
		}
	}
	return err
}
