package localaws

import (
	"cmp"
	"maps"
	"net/http"
	"path"
	"regexp"
	"slices"
	"time"

	"github.com/fxamacker/cbor/v2"
)

// Datapoint is one value of a CloudWatch metric. A query finds it only by exactly its dimensions.
type Datapoint struct {
	Namespace  string
	Metric     string
	Dimensions map[string]string
	At         time.Time // default now
	Value      float64
}

type metricState struct {
	points  history[Datapoint]
	status  string
	queried int
}

// PutMetric adds a datapoint.
func (c *Cloud) PutMetric(point Datapoint) {
	c.mu.Lock()
	defer c.mu.Unlock()
	point.At = cmp.Or(point.At, c.clock.Now())
	c.metrics.points.add(point)
}

// SetMetricStatus sets the StatusCode of every GetMetricData result, such as "InternalError".
// Empty restores the default: PartialData for a result that goes on in the next page, else Complete.
func (c *Cloud) SetMetricStatus(code string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.metrics.status = code
}

// MetricsQueried counts the metrics named by all GetMetricData calls, which is what AWS charges for.
func (c *Cloud) MetricsQueried() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.metrics.queried
}

const (
	maxMetricQueries = 500
	maxDatapoints    = 100_800
	cborEpochTag     = 1
)

type metricRequest struct {
	MetricDataQueries  []metricQuery
	StartTime, EndTime time.Time
	NextToken, ScanBy  string
	MaxDatapoints      int
}

type metricQuery struct {
	ID         string `cbor:"Id"`
	Label      string
	MetricStat struct {
		Metric struct {
			Namespace, MetricName string
			Dimensions            []struct{ Name, Value string }
		}
		Period int
		Stat   string
	}
}

var (
	validQueryID = regexp.MustCompile(`^[a-z]\w*$`)
	statistics   = map[string]func([]float64) float64{
		"Sum":         sum,
		"Average":     func(values []float64) float64 { return sum(values) / float64(len(values)) },
		"SampleCount": func(values []float64) float64 { return float64(len(values)) },
		"Maximum":     slices.Max[[]float64],
		"Minimum":     slices.Min[[]float64],
	}
)

func sum(values []float64) (total float64) {
	for _, v := range values {
		total += v
	}
	return total
}

func cborReply(document object) reply {
	return rawReply("application/cbor", encoded(cbor.Marshal(document))).with("Smithy-Protocol", "rpc-v2-cbor")
}

func cborError(status int, code, message string) reply {
	return cborReply(object{"__type": code, "message": message}).withStatus(status)
}

func (c *Cloud) routeCloudWatch(r *request) action {
	r.call.Operation = path.Base(r.URL.Path)
	r.needs(r.call.Operation, NoARN)
	if r.call.Operation != "GetMetricData" {
		return r.unsupported()
	}
	var in metricRequest
	if err := cbor.Unmarshal(r.body, &in); err != nil {
		return r.malformed(err)
	}
	if problem := in.problem(); problem != "" {
		return func() reply { return r.fail(http.StatusBadRequest, "ValidationError", problem) }
	}
	return func() reply { return c.getMetricData(in) }
}

func (in metricRequest) problem() string {
	if n := len(in.MetricDataQueries); n == 0 || n > maxMetricQueries {
		return "MetricDataQueries must hold between 1 and 500 queries"
	}
	if !in.StartTime.Before(in.EndTime) {
		return "StartTime must be before EndTime"
	}
	seen := map[string]bool{}
	for _, q := range in.MetricDataQueries {
		switch {
		case !validQueryID.MatchString(q.ID) || seen[q.ID]:
			return "each Id must be unique, start with a lower-case letter and hold only letters, digits and _: " + q.ID
		case statistics[q.MetricStat.Stat] == nil:
			return "the embedded AWS serves neither expressions nor percentiles: " + q.ID
		case q.MetricStat.Period <= 0 || q.MetricStat.Period%60 != 0:
			return "Period must be a multiple of 60: " + q.ID
		}
		seen[q.ID] = true
	}
	return ""
}

// metricRow is one period of a query's result. A result without data has one row with no values.
type metricRow struct {
	query  *metricQuery
	start  int64
	values []float64
	last   bool
}

func (c *Cloud) getMetricData(in metricRequest) reply {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.metrics.queried += len(in.MetricDataQueries)
	var rows []metricRow
	for i := range in.MetricDataQueries {
		rows = append(rows, in.rows(&in.MetricDataQueries[i], c.metrics.points)...)
	}
	rows, next := page(rows, in.NextToken, c.pageLimit(in.MaxDatapoints, maxDatapoints))

	results, timestamps, values := []object{}, []cbor.Tag{}, []float64{}
	for i, row := range rows {
		stat := row.query.MetricStat
		if row.values != nil {
			timestamps = append(timestamps, cbor.Tag{Number: cborEpochTag, Content: row.start})
			values = append(values, statistics[stat.Stat](row.values))
		}
		if !row.last && i < len(rows)-1 {
			continue
		}
		status := "PartialData"
		if row.last {
			status = "Complete"
		}
		results = append(results, object{
			"Id": row.query.ID, "Label": cmp.Or(row.query.Label, stat.Metric.MetricName),
			"StatusCode": cmp.Or(c.metrics.status, status), "Timestamps": timestamps, "Values": values,
		})
		timestamps, values = []cbor.Tag{}, []float64{}
	}
	out := object{"MetricDataResults": results}
	if next != "" {
		out["NextToken"] = next
	}
	return cborReply(out)
}

func (in metricRequest) rows(q *metricQuery, points []Datapoint) []metricRow {
	metric, dimensions := q.MetricStat.Metric, map[string]string{}
	for _, d := range metric.Dimensions {
		dimensions[d.Name] = d.Value
	}
	from, period := in.StartTime.Truncate(time.Minute), time.Duration(q.MetricStat.Period)*time.Second
	periods := map[int64][]float64{}
	for _, p := range points {
		if p.Namespace == metric.Namespace && p.Metric == metric.MetricName && maps.Equal(p.Dimensions, dimensions) &&
			!p.At.Before(from) && p.At.Truncate(time.Minute).Before(in.EndTime) {
			start := from.Add(p.At.Sub(from).Truncate(period)).Unix()
			periods[start] = append(periods[start], p.Value)
		}
	}
	var rows []metricRow
	for _, start := range slices.Sorted(maps.Keys(periods)) {
		rows = append(rows, metricRow{query: q, start: start, values: periods[start]})
	}
	if rows == nil {
		rows = []metricRow{{query: q}}
	}
	if in.ScanBy != "TimestampAscending" {
		slices.Reverse(rows)
	}
	rows[len(rows)-1].last = true
	return rows
}
