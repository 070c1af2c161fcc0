package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	metrics "github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sns/types"
)

const (
	// startingSpendLimit is what a new account may spend on texts, in US dollars a month.
	startingSpendLimit = 1.0
	leaveSandbox       = "ask for production access under Text messaging (SMS) in the SNS console"
)

// checkSMS covers the settings under which SNS accepts a text and then drops it.
func checkSMS(ctx context.Context, v *visit) {
	if v.skipIf(v.Config.Operator.Phone == "" && v.Config.Host.Users == nil, "there is nobody to text") {
		return
	}
	people := slices.DeleteFunc(slices.Clone(v.textable()), func(p person) bool { return p.number == "" })
	v.sandbox(ctx, people)
	v.origin(ctx, people)
	v.spending(ctx)
}

func (v *visit) sandbox(ctx context.Context, people []person) {
	status, err := v.sns.GetSMSSandboxAccountStatus(ctx, nil)
	if !v.saw(err, "the SMS sandbox", "sns:GetSMSSandboxAccountStatus") || !status.IsInSandbox {
		return
	}
	var verified []string
	for pages := sns.NewListSMSSandboxPhoneNumbersPaginator(v.sns, nil); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if !v.saw(err, "the SMS sandbox's verified numbers", "sns:ListSMSSandboxPhoneNumbers") {
			return
		}
		for _, each := range page.PhoneNumbers {
			if each.Status == types.SMSSandboxPhoneNumberVerificationStatusVerified {
				verified = append(verified, aws.ToString(each.PhoneNumber))
			}
		}
	}
	unverified := v.blame(people, func(p person) bool { return !slices.Contains(verified, p.number) }, Problem,
		"the account is in the SMS sandbox, which drops texts to unverified numbers",
		leaveSandbox+", or verify each with `aws sns create-sms-sandbox-phone-number` and `aws sns verify-sms-sandbox-phone-number`")
	if !unverified {
		v.add(Warning, "the account is in the SMS sandbox, so a number added later gets no text until it is verified", leaveSandbox)
	}
}

// origin asks for a number to send from where carriers refuse texts without one.
func (v *visit) origin(ctx context.Context, people []person) {
	needsOrigin := func(p person) bool { return strings.HasPrefix(p.number, "+1") }
	if !slices.ContainsFunc(people, needsOrigin) {
		return
	}
	for pages := sns.NewListOriginationNumbersPaginator(v.sns, nil); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if !v.saw(err, "the origination numbers", "sns:ListOriginationNumbers") {
			return
		}
		for _, each := range page.PhoneNumbers {
			if strings.EqualFold(aws.ToString(each.Status), "active") && slices.Contains(each.NumberCapabilities, types.NumberCapabilitySms) {
				return
			}
		}
	}
	v.blame(people, needsOrigin, Problem, "the account has no active origination number, which texts to North America need",
		"request and register a toll-free or 10DLC number in AWS End User Messaging, in "+v.SDK.Region)
}

func (v *visit) spending(ctx context.Context) {
	settings, err := v.sns.GetSMSAttributes(ctx, nil)
	if !v.saw(err, "the SMS spending limit", "sns:GetSMSAttributes") {
		return
	}
	limit, err := strconv.ParseFloat(cmp.Or(settings.Attributes["MonthlySpendLimit"], fmt.Sprint(startingSpendLimit)), 64)
	if !v.saw(err, "the SMS spending limit", "sns:GetSMSAttributes") {
		return
	}
	const raise = "ask for a higher SMS spending quota in Service Quotas, run `aws sns set-sms-attributes --attributes MonthlySpendLimit=DOLLARS`, and set `deploy.smsSpendLimit` to the same"
	switch spent := v.spentOnTexts(ctx); {
	case spent >= limit:
		v.add(Problem, fmt.Sprintf("this month's texts have cost $%.2f of the $%g spending limit, so AWS sends no more", spent, limit), raise)
	case limit <= startingSpendLimit:
		v.add(Warning, fmt.Sprintf("the SMS spending limit is $%g a month, after which AWS drops every text", limit), raise)
	case limit != v.Config.Deploy.SMSSpendLimit:
		v.add(Warning, fmt.Sprintf("the SMS spending limit is $%g, and the alarm that warns of it is set for $%g", limit, v.Config.Deploy.SMSSpendLimit),
			fmt.Sprintf("set `deploy.smsSpendLimit: %g` and deploy", limit))
	}
}

func (v *visit) spentOnTexts(ctx context.Context) (dollars float64) {
	now := v.Clock.Now().UTC()
	reply, err := cloudwatch.NewFromConfig(v.SDK).GetMetricData(ctx, &cloudwatch.GetMetricDataInput{
		StartTime: new(time.Date(now.Year(), now.Month(), 1, 0, 0, 0, 0, time.UTC)), EndTime: new(now.Add(time.Minute)),
		MetricDataQueries: []metrics.MetricDataQuery{{Id: new("spent"), MetricStat: &metrics.MetricStat{
			Metric: &metrics.Metric{Namespace: new("AWS/SNS"), MetricName: new("SMSMonthToDateSpentUSD")}, Period: aws.Int32(3600), Stat: new("Maximum"),
		}}},
	})
	if !v.saw(err, "this month's spending on texts", "cloudwatch:GetMetricData") {
		return 0
	}
	// The newest value comes first. An older one may be last month's total, reported late.
	for _, result := range reply.MetricDataResults {
		if len(result.Values) > 0 {
			return result.Values[0]
		}
	}
	return 0
}
