// Package notify owns reaching people: the owner's phone, the host's inbox and the operator's topic.
// Who is owed what, and when, is the alert's business; this package delivers one notice and says what came of it.
package notify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sns/types"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/awserr"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/host"
	"github.com/rrq-factory/sentinel/pkg/phone"
	"github.com/rrq-factory/sentinel/pkg/redact"
	"github.com/rrq-factory/sentinel/pkg/store"
)

// SNS is the part of SNS that notices use.
type SNS interface {
	Publish(context.Context, *sns.PublishInput, ...func(*sns.Options)) (*sns.PublishOutput, error)
	CheckIfPhoneNumberIsOptedOut(context.Context, *sns.CheckIfPhoneNumberIsOptedOutInput, ...func(*sns.Options)) (*sns.CheckIfPhoneNumberIsOptedOutOutput, error)
}

// Notifier delivers notices.
type Notifier struct {
	Config *config.Config
	SNS    SNS
	Topic  string
	Host   *host.Host
	Store  *store.Store
}

// refusal is a failure that trying again will not mend.
type refusal struct{ error }

// unsure is a failure that may hide a message that went out.
type unsure struct{ error }

func (u unsure) Unwrap() error { return u.error }

var errFolded = errors.New("this hour's texts are spent, and the last one speaks for the rest")

// Deliver sends one notice.
func (n Notifier) Deliver(ctx context.Context, a *alert.Alert, route alert.Route) alert.Delivered {
	var err error
	switch route {
	case alert.ToPhone:
		err = n.text(ctx, a)
	case alert.ToInbox:
		err = n.inbox(ctx, a)
	case alert.ToOperator:
		err = n.publish(ctx, a, route, page(n.Config, a))
	case alert.ToReviewer:
		err = n.publish(ctx, a, route, reviewRequest(n.Config, a))
	}
	delivered := alert.Delivered{Route: route, Round: a.Notices.Round, State: alert.Sent}
	if err == nil {
		return delivered
	}
	delivered.Note = redact.String(err.Error())
	_, refused := errors.AsType[refusal](err)
	switch {
	case errors.Is(err, errFolded):
		delivered.State = alert.Folded
	// The operator is the last resort, so that page is retried whatever the error.
	case refused || (awserr.Permanent(err) && route != alert.ToOperator):
		delivered.State = alert.Refused
	default:
		_, mayHaveGone := errors.AsType[unsure](err)
		delivered.State, delivered.Unsent = alert.Due, !mayHaveGone
	}
	return delivered
}

// text goes straight to the owner's number: a topic would text every tenant.
func (n Notifier) text(ctx context.Context, a *alert.Alert) error {
	stored, err := n.Host.Phone(ctx, a.UserID)
	if err != nil {
		return err
	}
	if stored == "" {
		return refusal{errors.New("the owner has no phone number")}
	}
	number, err := phone.E164(stored)
	if err != nil {
		// The parser's error may quote the number.
		return refusal{errors.New("the owner's phone number is not a valid international number")}
	}
	if n.optedOut(ctx, number) {
		return refusal{errors.New("the owner has opted out of texts")}
	}
	return n.sendWithinBudget(ctx, a, "texts#"+a.ChannelID, &sns.PublishInput{PhoneNumber: &number, Message: new(Text(n.Config, a))})
}

// optedOut asks because SNS accepts a text to such a number and then drops it. If it will not say, the text is tried.
func (n Notifier) optedOut(ctx context.Context, number string) bool {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	reply, err := n.SNS.CheckIfPhoneNumberIsOptedOut(ctx, &sns.CheckIfPhoneNumberIsOptedOutInput{PhoneNumber: &number})
	return err == nil && reply.IsOptedOut
}

func (n Notifier) publish(ctx context.Context, a *alert.Alert, route alert.Route, message string) error {
	return n.sendWithinBudget(ctx, a, "topic#"+string(route), &sns.PublishInput{TopicArn: &n.Topic, Subject: new(subject(n.Config, a)), Message: &message})
}

// sendWithinBudget sends the hour's first few messages, then one that speaks for the rest. A budget that cannot be read stops no page.
func (n Notifier) sendWithinBudget(ctx context.Context, a *alert.Alert, name string, input *sns.PublishInput) error {
	holder := fmt.Sprint(a.AlertID, "#", a.Notices.Round)
	hourly := func(suffix string, slots int) store.Budget {
		return store.Budget{Name: name + suffix, Slots: slots, Window: time.Hour}
	}
	take := func(budget store.Budget) bool {
		granted, err := n.Store.Take(ctx, budget, holder)
		return granted || err != nil
	}
	if a.Context.Source == alert.FromDrill || take(hourly("", n.Config.Limits.TextsPerHour)) {
		return n.send(ctx, input)
	}
	// Nothing is folded into a message until it is known to have gone out.
	foldSent := hourly("#fold-sent", 1)
	if sent, err := n.Store.Taken(ctx, foldSent); err == nil && sent > 0 {
		return errFolded
	}
	// The turn to send it passes on at each sweep, since its holder may have healed or been given up on.
	if !take(store.Budget{Name: name + "#fold", Slots: 1, Window: alert.PollInterval}) {
		return errors.New("this hour's texts are spent, and the one for the rest has yet to go out")
	}
	*input.Message += foldNote
	err := n.send(ctx, input)
	if err == nil {
		take(foldSent)
	}
	return err
}

func (n Notifier) send(ctx context.Context, input *sns.PublishInput) error {
	input.MessageAttributes = map[string]types.MessageAttributeValue{
		"AWS.SNS.SMS.SMSType": {DataType: aws.String("String"), StringValue: aws.String("Transactional")},
	}
	// SNS cannot deduplicate a text, so the alert counts the tries and the SDK makes none of its own.
	_, err := n.SNS.Publish(ctx, input, func(o *sns.Options) { o.Retryer = aws.NopRetryer{} })
	if err == nil || awserr.Throttled(err) {
		return err
	}
	return unsure{err}
}

func (n Notifier) inbox(ctx context.Context, a *alert.Alert) error {
	user := a.UserID
	if a.ChannelID == n.Config.Operator.Channel {
		user = cmp.Or(n.Config.Operator.User, user)
	}
	if user == "" || n.Config.Host.Inbox == nil {
		return refusal{errors.New("there is no inbox for this channel")}
	}
	tier := host.TierNormal
	if a.Wakes() {
		tier = host.TierCritical
	} else if a.Severity == alert.High {
		tier = host.TierHigh
	}
	return n.Host.Notify(ctx, host.Notice{
		UserID: user, JobID: a.JobID, Tier: tier, Title: title(a), Body: body(a),
		ID: fmt.Sprint(strings.TrimPrefix(a.AlertID, alert.IDPrefix), "-", a.Notices.Round),
	})
}
