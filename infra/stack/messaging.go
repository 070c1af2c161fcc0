package stack

import (
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssns"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssqs"

	"github.com/rrq-factory/sentinel/pkg/phone"
)

const (
	// messageLifetime is the longest that SQS allows.
	messageLifetime = 14 * day
	// maxReceives is a backstop for messages that kill the handler. It gives up on
	// others much sooner by itself, and then records why.
	maxReceives = 20
)

func (s *Sentinel) addQueues() {
	queue := func(id, name string, props awssqs.QueueProps) awssqs.Queue {
		props.QueueName, props.RetentionPeriod = &name, duration(messageLifetime)
		props.Encryption, props.EnforceSSL = awssqs.QueueEncryption_SQS_MANAGED, new(true)
		return awssqs.NewQueue(s.Construct, &id, &props)
	}
	s.DeadLetters = queue("DeadLetters", s.names.DeadLetters, awssqs.QueueProps{})
	s.FailedLogs = queue("FailedLogs", s.names.FailedLogs, awssqs.QueueProps{})

	// Lambda advises six times the function's timeout, but a throttled batch stays hidden for
	// all of it, and a failure cannot wait that long. The handler shortens even this.
	handled := awssqs.QueueProps{
		VisibilityTimeout: duration(s.handlerTimeout() + 30*time.Second),
		DeadLetterQueue:   &awssqs.DeadLetterQueue{Queue: s.DeadLetters, MaxReceiveCount: new(float64(maxReceives))},
	}
	s.Observations = queue("Observations", s.names.Observations, handled)
	s.Alerts = queue("Alerts", s.names.Alerts, handled)
	s.Recoveries = queue("Recoveries", s.names.Recoveries, handled)
}

func (s *Sentinel) addTopic() error {
	s.Topic = awssns.NewTopic(s.Construct, new("Topic"), &awssns.TopicProps{TopicName: &s.names.Topic, EnforceSSL: new(true)})
	// Requiring TLS replaces the topic's default policy, which is what lets alarms publish.
	s.Topic.AddToResourcePolicy(awsiam.NewPolicyStatement(&awsiam.PolicyStatementProps{
		Sid:        new("AllowAlarms"),
		Principals: &[]awsiam.IPrincipal{awsiam.NewServicePrincipal(new("cloudwatch.amazonaws.com"), nil)},
		Actions:    &[]*string{new("sns:Publish")},
		Resources:  &[]*string{s.Topic.TopicArn()},
		Conditions: &map[string]any{"StringEquals": equals{"aws:SourceAccount": *awscdk.Aws_ACCOUNT_ID()}},
	}))
	subscribe := func(id string, protocol awssns.SubscriptionProtocol, endpoint string) {
		awssns.NewSubscription(s.Construct, &id, &awssns.SubscriptionProps{Topic: s.Topic, Protocol: protocol, Endpoint: &endpoint})
	}
	if email := s.cfg.Operator.Email; email != "" {
		subscribe("OperatorEmail", awssns.SubscriptionProtocol_EMAIL, email)
	}
	if written := s.cfg.Operator.Phone; written != "" {
		number, err := phone.E164(written)
		if err != nil {
			return err
		}
		subscribe("OperatorPhone", awssns.SubscriptionProtocol_SMS, number)
	}
	return nil
}
