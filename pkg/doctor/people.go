package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sns/types"

	"github.com/rrq-factory/sentinel/pkg/awserr"
	"github.com/rrq-factory/sentinel/pkg/host"
	"github.com/rrq-factory/sentinel/pkg/phone"
)

// person is someone whom SENTINEL may text.
type person struct {
	who string
	// stored is the number as written, and number its E.164 form if it has one. Neither is ever shown whole.
	stored, number string
	unreadable     error
}

func newPerson(who, stored string, unreadable error) person {
	number, _ := phone.E164(stored) // a bad number is told by being stored and having no such form
	return person{who: who, stored: stored, number: number, unreadable: unreadable}
}

func (p person) String() string {
	if p.number == "" {
		return p.who
	}
	return fmt.Sprintf("%s (number ending %s)", p.who, p.number[len(p.number)-2:])
}

// readPeople lists the operator, if textable, and the owners of the channels on autopilot.
// After an error it still returns the operator.
func (a *account) readPeople(ctx context.Context) ([]person, error) {
	var people []person
	if stored := a.Config.Operator.Phone; stored != "" {
		people = append(people, newPerson("the operator", stored, nil))
	}
	if a.Config.Host.Users == nil {
		return people, nil
	}
	platform := host.New(a.db, a.Config, a.Clock)
	channels, err := platform.Channels(ctx)
	var users []string
	for _, channel := range channels {
		if channel.Autopilot && channel.UserID != "" {
			users = append(users, channel.UserID)
		}
	}
	slices.Sort(users)
	users = slices.Compact(users)
	owners := make([]person, len(users))
	inParallel(users, func(user string) {
		stored, err := platform.Phone(ctx, user)
		i, _ := slices.BinarySearch(users, user)
		owners[i] = newPerson("user "+user, stored, err)
	})
	if i := slices.IndexFunc(owners, func(p person) bool { return p.unreadable != nil }); i >= 0 {
		err = errors.Join(err, owners[i].unreadable)
	}
	return append(people, slices.DeleteFunc(owners, func(p person) bool { return p.unreadable != nil })...), err
}

// textable is everyone who could be read of.
func (v *visit) textable() []person {
	people, err := v.people()
	v.saw(err, "the owners' phone numbers", "dynamodb:DescribeTable, dynamodb:Scan and dynamodb:GetItem on the host's tables")
	return people
}

// blame adds one finding for all the people who match, and reports whether any did.
func (v *visit) blame(people []person, matches func(person) bool, severity Severity, message, fix string) bool {
	var names []string
	for _, each := range people {
		if matches(each) {
			names = append(names, each.String())
		}
	}
	if len(names) > 0 {
		v.add(severity, message+": "+some(names), fix)
	}
	return len(names) > 0
}

func checkPhones(ctx context.Context, v *visit) {
	people := v.textable()
	if v.skipIf(len(people) == 0, "there is nobody to text") {
		return
	}
	where := "`operator.phone`"
	if users := v.Config.Host.Users; users != nil {
		where = fmt.Sprintf("attribute %s of table %s", users.PhoneField, users.Table)
	}
	store := "put an international number, with + and its country code, in " + where
	v.blame(people, func(p person) bool { return p.stored == "" }, Warning, "owners without a phone number, whose pages go to the operator instead", store)
	v.blame(people, func(p person) bool { return p.stored != "" && p.number == "" }, Problem, "phone numbers that cannot be texted as they are written", store)

	var optedOut []string
	for pages := sns.NewListPhoneNumbersOptedOutPaginator(v.sns, nil); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if !v.saw(err, "who has opted out of texts", "sns:ListPhoneNumbersOptedOut") {
			break
		}
		optedOut = append(optedOut, page.PhoneNumbers...)
	}
	v.blame(people, func(p person) bool { return slices.Contains(optedOut, p.number) }, Problem, "opted out of this account's texts",
		"with their consent, run `aws sns opt-in-phone-number --phone-number NUMBER`, which AWS allows once in 30 days")
}

func checkOperator(ctx context.Context, v *visit) {
	operator := v.Config.Operator
	if operator.Phone == "" && operator.Email == "" {
		v.add(Warning, "no operator is named, so SENTINEL's own alarms reach nobody", "set `operator.email` or `operator.phone`, and deploy")
		return
	}
	if !v.afterDeployment() {
		return
	}
	topic := v.arn("sns", v.names.Topic)
	var subscriptions []types.Subscription
	for pages := sns.NewListSubscriptionsByTopicPaginator(v.sns, &sns.ListSubscriptionsByTopicInput{TopicArn: &topic}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if awserr.NotFound(err) {
			v.add(Problem, "topic "+v.names.Topic+" is missing", restore)
			return
		} else if !v.saw(err, "the operator's subscriptions", "sns:ListSubscriptionsByTopic") {
			return
		}
		subscriptions = append(subscriptions, page.Subscriptions...)
	}
	require := func(what, protocol, endpoint, shown string) {
		var state string // the subscription's ARN, or a word in its place
		for _, each := range subscriptions {
			if strings.EqualFold(aws.ToString(each.Endpoint), endpoint) && !strings.HasPrefix(state, "arn:") {
				state = aws.ToString(each.SubscriptionArn)
			}
		}
		subscribe := fmt.Sprintf("`aws sns subscribe --topic-arn %s --protocol %s --notification-endpoint %s`", topic, protocol, shown)
		if state == "PendingConfirmation" {
			v.add(Problem, "the subscription of the operator's "+what+" is not confirmed, so it gets no page", "follow the link in the message from AWS Notifications; "+subscribe+" sends it again")
		} else if !strings.HasPrefix(state, "arn:") {
			v.add(Problem, "the operator's "+what+" is not subscribed to "+v.names.Topic, "run `cdk deploy` if it is new in the file; if it lapsed or was unsubscribed, run "+subscribe)
		}
	}
	if operator.Email != "" {
		require("e-mail address", "email", operator.Email, shellWord(operator.Email))
	}
	if number, err := phone.E164(operator.Phone); err == nil {
		require("phone", "sms", number, "NUMBER")
	}
}
