package iamcheck

import (
	"fmt"
	"slices"
	"time"

	"github.com/rrq-factory/sentinel/infra/bundle"
	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/app/poller"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/deploy"
	"github.com/rrq-factory/sentinel/pkg/poll"
)

func (s *subject) checkWiring() {
	switch s.id {
	case bundle.Forwarder:
		s.checkVariables(deploy.ForwarderNeeds)
		s.checkSubscriptions()
	case bundle.Poller:
		s.checkVariables(deploy.PollerNeeds)
		s.checkRules()
	case bundle.Handler:
		s.checkVariables(deploy.HandlerNeeds)
		s.checkQueues()
		s.checkWaits()
	case bundle.Brief:
		s.checkVariables(deploy.BriefNeeds)
		s.checkSchedule()
	}
	for _, each := range s.subscriptions {
		s.require(each.LogGroupName != s.LoggingConfig.LogGroup, Miswired, "its own log is subscribed to, which loops without end")
	}
}

func (s *subject) timeout() time.Duration { return time.Duration(s.Timeout) * time.Second }

func (s *subject) checkVariables(needed []deploy.Variable) {
	names := s.cfg.Names()
	want := deploy.Env{
		deploy.ConfigPath:        bundle.ConfigPath,
		deploy.SecretID:          secretARN(names.Secret),
		deploy.AlertsTable:       s.cfg.Tables.Alerts,
		deploy.HeartbeatTable:    s.cfg.Tables.Heartbeats,
		deploy.ObservationsQueue: queueURL(names.Observations),
		deploy.AlertsQueue:       queueURL(names.Alerts),
		deploy.RecoveriesQueue:   queueURL(names.Recoveries),
		deploy.DeadLettersQueue:  queueURL(names.DeadLetters),
		deploy.FailedLogsQueue:   queueURL(names.FailedLogs),
		deploy.OperatorTopic:     arn("sns", names.Topic),
		deploy.WorkBucket:        s.cfg.WorkBucket(localaws.Account, localaws.Region),
	}
	needed = append([]deploy.Variable{deploy.ConfigPath, deploy.SecretID}, needed...)
	for _, name := range needed {
		got := s.Environment.Variables[string(name)]
		s.require(got != "" && got == want[name], Miswired, "variable %s is %q, not %q", name, got, want[name])
	}
	for name := range s.Environment.Variables {
		s.require(slices.Contains(needed, deploy.Variable(name)), Miswired, "variable %s is set but not needed", name)
	}
}

// invokableBy reports whether the function's own policy admits a service acting for source.
func (s *subject) invokableBy(service, source string) bool {
	return slices.ContainsFunc(s.permissions, func(p permission) bool {
		return p.FunctionName == s.arn() && p.Principal == service+".amazonaws.com" && newPattern(p.SourceArn).MatchString(source)
	})
}

func (s *subject) checkSubscriptions() {
	for _, worker := range s.cfg.OfKind(config.KindLambda) {
		group := worker.Lambda.LogGroup
		whole := subscription{LogGroupName: group, DestinationArn: s.arn()}
		s.require(slices.Contains(s.subscriptions, whole) && s.invokableBy("logs", logGroupARN(group)), Miswired, "it does not get the whole of log %s", group)
	}
	failedLogs := s.cfg.Names().FailedLogs
	s.require(s.onFailure() == arn("sqs", failedLogs), Miswired, "what it cannot deliver does not end in %s", failedLogs)
}

func (s *subject) checkRules() {
	startedBy := func(wanted func(rule) bool) bool {
		return slices.ContainsFunc(s.rules, func(r rule) bool {
			return wanted(r) && r.State != "DISABLED" && slices.Contains(r.Targets, target{Arn: s.arn()}) && s.invokableBy("events", r.LogicalID)
		})
	}
	rate := fmt.Sprintf("rate(%g minutes)", alert.PollInterval.Minutes())
	s.require(startedBy(func(r rule) bool { return r.ScheduleExpression == rate }), Miswired, "no rule starts it at %s", rate)
	s.require(poll.Timeout <= s.timeout() && s.timeout() < alert.PollInterval, Miswired,
		"its timeout of %s must allow a poll's %s, yet end before the next one", s.timeout(), poll.Timeout)
	if len(s.cfg.OfKind(config.KindEC2)) == 0 {
		return
	}
	for _, event := range []string{poller.SpotWarning, poller.StateChange} {
		s.require(startedBy(func(r rule) bool { return slices.Contains(r.EventPattern.DetailType, event) }), Miswired, "no rule sends it %q", event)
	}
}

func (s *subject) checkQueues() {
	names := s.cfg.Names()
	for _, name := range []string{names.Observations, names.Alerts, names.Recoveries} {
		s.require(slices.ContainsFunc(s.mappings, func(m mapping) bool {
			return m.FunctionName == s.FunctionName && m.EventSourceArn == arn("sqs", name) && slices.Contains(m.FunctionResponseTypes, "ReportBatchItemFailures")
		}), Miswired, "queue %s does not trigger it with ReportBatchItemFailures", name)
		for _, q := range s.queues {
			if q.QueueName == name {
				s.require(q.VisibilityTimeout >= s.Timeout, Miswired, "queue %s hides a message for %d s, less than its timeout of %d s", name, q.VisibilityTimeout, s.Timeout)
				s.require(q.RedrivePolicy.DeadLetterTargetArn == arn("sqs", names.DeadLetters), Miswired, "queue %s does not dead-letter to %s", name, names.DeadLetters)
			}
		}
	}
}

func (s *subject) checkWaits() {
	granted, _ := s.grantsOf(s.Role)
	for _, worker := range s.cfg.OfKind(config.KindLambda) {
		if granted.allow(invoking(localaws.FunctionARN(worker.Lambda.Function))) {
			s.require(!worker.UnsafeToRepeat, Miswired, "it may invoke %s, which is unsafe to repeat", worker.Name)
			s.require(s.timeout() > worker.Lambda.Timeout.Duration, Miswired, "its timeout of %s does not outlast %s", s.timeout(), worker.Name)
		}
	}
}

func (s *subject) checkSchedule() {
	s.require(slices.ContainsFunc(s.schedules, func(each schedule) bool {
		granted, _ := s.grantsOf(each.Target.RoleArn)
		return each.Target.Arn == s.arn() && granted.allow(invoking(s.arn()))
	}), Miswired, "no schedule starts it")
}

func invoking(functionARN string) localaws.Permission {
	return localaws.Permission{Action: "lambda:InvokeFunction", Resource: functionARN}
}
