package stack

import (
	"fmt"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatch"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssqs"

	"github.com/rrq-factory/sentinel/pkg/poll"
)

const (
	// alarmPeriod holds at least two polls.
	alarmPeriod = 5 * time.Minute
	// oldMessage is far more than the seconds that an observation or an alert takes.
	oldMessage = 10 * time.Minute
	// nearSMSLimit is the share of the month's limit at which there is still money to text the warning.
	nearSMSLimit = 0.8
)

// alarm fires when its metric reaches the threshold.
type alarm struct {
	// name ends the alarm's own, and is its heading in the runbook.
	name          string
	meaning, step string
	metric        metric
	threshold     float64
	// onSilence turns it round: it fires when the metric is below the threshold, or missing, twice running.
	onSilence bool
}

type metric struct {
	namespace, name, statistic string
	queue                      awssqs.Queue
}

func (s *Sentinel) addAlarms() {
	polled := func(name, statistic string) metric { return metric{s.names.MetricNamespace, name, statistic, nil} }
	age := func(queue awssqs.Queue) metric {
		return metric{"AWS/SQS", "ApproximateAgeOfOldestMessage", "Maximum", queue}
	}
	depth := func(queue awssqs.Queue) metric {
		return metric{"AWS/SQS", "ApproximateNumberOfMessagesVisible", "Maximum", queue}
	}
	for _, each := range []alarm{
		{name: "no-poll", metric: polled(poll.OverdueAlerts, "SampleCount"), threshold: 1, onSilence: true,
			meaning: "No poll has completed for 10 minutes, so failures may be going unseen",
			step:    "aws logs tail /aws/lambda/" + s.names.Poller + " --since 30m"},
		// The minimum leaves out an alert that the very next sweep settles.
		{name: "overdue-alert", metric: polled(poll.OverdueAlerts, "Minimum"), threshold: 1,
			meaning: "An alert is past its deadline, neither resolved nor escalated", step: "sentinel alerts"},
		{name: "long-pause", metric: polled(poll.PausedMinutes, "Maximum"), threshold: time.Hour.Minutes(),
			meaning: "SENTINEL has been paused for an hour, and recovers nothing meanwhile", step: "sentinel status"},
		{name: "old-observations", metric: age(s.Observations), threshold: oldMessage.Seconds(),
			meaning: "A failure has waited 10 minutes to be recorded", step: "sentinel status"},
		{name: "old-alerts", metric: age(s.Alerts), threshold: oldMessage.Seconds(),
			meaning: "An alert has waited 10 minutes for its next step", step: "sentinel status"},
		// A recovery may rightly wait for another to end, and then take as long itself.
		{name: "old-recoveries", metric: age(s.Recoveries), threshold: 2 * s.handlerTimeout().Seconds(),
			meaning: "A recovery has been queued for longer than two recoveries take", step: "sentinel status"},
		{name: "dead-letters", metric: depth(s.DeadLetters), threshold: 1,
			meaning: "The handler has given up on a message", step: "sentinel redrive"},
		{name: "failed-logs", metric: depth(s.FailedLogs), threshold: 1,
			meaning: "The forwarder could not deliver some logs, or the failures in them", step: "sentinel redrive --category logs"},
		{name: "sms-spend", metric: metric{"AWS/SNS", "SMSMonthToDateSpentUSD", "Maximum", nil}, threshold: nearSMSLimit * s.cfg.Deploy.SMSSpendLimit,
			meaning: fmt.Sprintf("This month's texts have used %.0f%% of the $%g limit, at which AWS stops sending them", 100*nearSMSLimit, s.cfg.Deploy.SMSSpendLimit),
			step:    "sentinel doctor"},
	} {
		s.addAlarm(each)
	}
}

func (s *Sentinel) addAlarm(a alarm) {
	props := &awscloudwatch.CfnAlarmProps{
		AlarmName:        new(s.names.Stack + "-" + a.name),
		AlarmDescription: new(fmt.Sprintf("%s. First run: %s. Then see docs/runbook.md#%s", a.meaning, a.step, a.name)),
		AlarmActions:     &[]any{s.Topic.TopicArn()},
		Namespace:        &a.metric.namespace, MetricName: &a.metric.name, Statistic: &a.metric.statistic,
		Period: new(alarmPeriod.Seconds()), EvaluationPeriods: new(1.0),
		ComparisonOperator: new("GreaterThanOrEqualToThreshold"), Threshold: &a.threshold,
		// SQS and SNS publish nothing while idle. Holding the state spares the operator a second page for one cause.
		TreatMissingData: new("ignore"),
	}
	if queue := a.metric.queue; queue != nil {
		props.Dimensions = &[]*awscloudwatch.CfnAlarm_DimensionProperty{{Name: new("QueueName"), Value: queue.QueueName()}}
	}
	if a.onSilence {
		props.ComparisonOperator, props.EvaluationPeriods, props.TreatMissingData = new("LessThanThreshold"), new(2.0), new("breaching")
		// Otherwise it would page at every first deployment, for the polls missed before there was a poller.
		props.WarmUpConfiguration = &awscloudwatch.CfnAlarm_WarmUpConfigurationProperty{WarmUpPeriodDurationInMinutes: new(15.0)}
	}
	resource := awscloudwatch.NewCfnAlarm(s.Construct, new("Alarm-"+a.name), props)
	if a.onSilence {
		excuse(resource, "cfn-lint's schema predates WarmUpConfiguration", "E3002")
	}
}
