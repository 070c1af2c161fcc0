package operate

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	metrics "github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
)

// QueueStatus is how far behind one queue is.
type QueueStatus struct {
	Name string `json:"name"`
	// Parked says that nothing takes the queue's messages until they are redriven.
	Parked bool        `json:"parked"`
	Depth  Part[Depth] `json:"depth"`
	// Oldest is not read for a queue that is known to be empty.
	Oldest Part[Age] `json:"oldest,omitzero"`
}

// Depth is SQS's estimate of a queue's messages.
type Depth struct {
	Waiting  int `json:"waiting"`
	InFlight int `json:"inFlight"`
}

// Total counts the messages in either state.
func (d Depth) Total() int { return d.Waiting + d.InFlight }

// Age is CloudWatch's latest word on a queue's oldest message. It is zero until CloudWatch has one.
type Age struct {
	Seconds    *float64  `json:"seconds"`
	MeasuredAt time.Time `json:"measuredAt,omitzero"`
}

func (c *Console) readQueues(ctx context.Context, r *reading) []QueueStatus {
	all := slices.Concat(liveQueues, parkedQueues)
	queues := make([]QueueStatus, len(all))
	for i, which := range all {
		q := &queues[i]
		q.Name, q.Parked = c.queueName(which), slices.Contains(parkedQueues, which)
		r.Go(func() {
			readPart(ctx, r, &q.Depth, func(ctx context.Context) (Depth, error) {
				url, err := c.queueURL(ctx, which)
				if err != nil {
					return Depth{}, err
				}
				return c.depth(ctx, url)
			})
			if depth := q.Depth.Value; depth == nil || depth.Total() > 0 {
				readPart(ctx, r, &q.Oldest, func(ctx context.Context) (Age, error) { return c.oldest(ctx, q.Name) })
			}
		})
	}
	return queues
}

func (c *Console) depth(ctx context.Context, url string) (Depth, error) {
	const waiting, inFlight = types.QueueAttributeNameApproximateNumberOfMessages, types.QueueAttributeNameApproximateNumberOfMessagesNotVisible
	reply, err := c.sqs.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{QueueUrl: &url, AttributeNames: []types.QueueAttributeName{waiting, inFlight}})
	var depth Depth
	if err == nil {
		depth.Waiting, err = strconv.Atoi(reply.Attributes[string(waiting)])
	}
	if err == nil {
		depth.InFlight, err = strconv.Atoi(reply.Attributes[string(inFlight)])
	}
	if err != nil {
		return Depth{}, fmt.Errorf("count the messages of queue %s: %w", path.Base(url), err)
	}
	return depth, nil
}

// metricLag is how far back to look for a queue's latest datapoint.
const metricLag = 15 * time.Minute

// oldest asks CloudWatch, because SQS tells a message's age only to whoever receives it, which would delay it.
func (c *Console) oldest(ctx context.Context, name string) (Age, error) {
	reply, err := c.metrics.GetMetricData(ctx, &cloudwatch.GetMetricDataInput{
		StartTime: new(c.now().Add(-metricLag)), EndTime: new(c.now().Add(time.Minute)), ScanBy: metrics.ScanByTimestampDescending,
		MetricDataQueries: []metrics.MetricDataQuery{{Id: new("age"), MetricStat: &metrics.MetricStat{
			Period: aws.Int32(60), Stat: new("Maximum"),
			Metric: &metrics.Metric{
				Namespace: new("AWS/SQS"), MetricName: new("ApproximateAgeOfOldestMessage"),
				Dimensions: []metrics.Dimension{{Name: new("QueueName"), Value: &name}},
			},
		}}},
	})
	if err != nil {
		return Age{}, fmt.Errorf("read the age of queue %s: %w", name, err)
	}
	for _, result := range reply.MetricDataResults {
		if len(result.Values) > 0 && len(result.Timestamps) > 0 {
			return Age{Seconds: &result.Values[0], MeasuredAt: result.Timestamps[0].UTC()}, nil
		}
		if result.StatusCode != metrics.StatusCodeComplete {
			return Age{}, fmt.Errorf("read the age of queue %s: CloudWatch answered %s", name, result.StatusCode)
		}
	}
	return Age{}, nil
}
