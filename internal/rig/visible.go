package rig

import (
	"context"
	"fmt"

	"github.com/aws/aws-lambda-go/lambda"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/pkg/config"
)

// MakeVisible adds the parts of the stack that only an outsider looks for: the four
// functions under their deployed names, the log subscriptions and the operator's confirmed e-mail.
func (r *Rig) MakeVisible() {
	names, environment := r.Config.Names(), map[string]string{}
	for variable, value := range r.Env {
		environment[string(variable)] = value
	}
	for name, function := range map[string]lambda.Handler{names.Forwarder: r.Forwarder, names.Poller: r.Poller, names.Handler: r.Handler, names.Brief: r.Brief} {
		r.Cloud.AddFunction(localaws.Function{Name: name, Environment: environment, Handler: func(ctx context.Context, in localaws.Invocation) localaws.Result {
			reply, err := function.Invoke(ctx, in.Payload)
			if err != nil {
				return localaws.Result{FunctionError: "Unhandled", Payload: fmt.Appendf(nil, `{"errorMessage":%q}`, err)}
			}
			return localaws.Result{Payload: reply}
		}})
	}
	for _, component := range r.Config.OfKind(config.KindLambda) {
		r.Cloud.AddLogGroup(localaws.LogGroup{Name: component.Lambda.LogGroup, Filters: []localaws.SubscriptionFilter{
			{Name: names.Stack, DestinationARN: localaws.FunctionARN(names.Forwarder)},
		}})
	}
	if email := r.Config.Operator.Email; email != "" {
		r.Cloud.AddSubscription(localaws.Subscription{TopicARN: localaws.TopicARN(names.Topic), Protocol: "email", Endpoint: email})
	}
}
