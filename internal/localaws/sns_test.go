package localaws

import (
	"net/http"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sns/types"
	"github.com/stretchr/testify/require"
)

func TestTextsAndTopicMessagesAreRecorded(t *testing.T) {
	c, _ := start(t)
	client, seen := sns.NewFromConfig(c.Config()), make(chan Text, 1)
	c.OnText(func(text Text) { seen <- text })
	requireCode(t, "InvalidParameter", sendText(ctx, c.Config(), "202 555 0101"))
	must(client.Publish(ctx, &sns.PublishInput{PhoneNumber: new("+12025550101"), Message: new("a & b"), MessageAttributes: map[string]types.MessageAttributeValue{
		"AWS.SNS.SMS.SMSType": {DataType: new("String"), StringValue: new("Transactional")},
	}}))
	require.Equal(t, []Permission{{"sns:Publish", NoARN}}, lastNeeds(c))
	require.Equal(t, []Text{<-seen}, c.Texts())
	require.Equal(t, "Transactional", c.Texts()[0].Attributes["AWS.SNS.SMS.SMSType"])

	feed := &sns.PublishInput{TopicArn: new(TopicARN("feed")), Subject: new("Alert"), Message: new("details")}
	requireCode(t, "NotFound", failure(client.Publish(ctx, feed)))
	require.Equal(t, feed.TopicArn, must(client.CreateTopic(ctx, &sns.CreateTopicInput{Name: new("feed")})).TopicArn)
	id := must(client.Publish(ctx, feed)).MessageId
	require.Equal(t, []TopicMessage{{At: epoch, MessageID: *id, TopicARN: *feed.TopicArn, Subject: "Alert", Message: "details"}}, c.Published())

	_, texts := fetch(http.MethodGet, c.URL+"/_local/texts", "")
	require.Contains(t, texts, `"phoneNumber":"+12025550101"`)
	_, published := fetch(http.MethodGet, c.URL+"/_local/published", "")
	require.Contains(t, published, `"subject":"Alert"`)

	must(client.Subscribe(ctx, &sns.SubscribeInput{TopicArn: feed.TopicArn, Protocol: new("email"), Endpoint: new("ops@example.com")}))
	listed := must(client.ListSubscriptionsByTopic(ctx, &sns.ListSubscriptionsByTopicInput{TopicArn: feed.TopicArn}))
	require.Equal(t, "PendingConfirmation", *listed.Subscriptions[0].SubscriptionArn)
}

func TestTheSMSAccountIsReportedAndObeyed(t *testing.T) {
	c, _ := start(t)
	client := sns.NewFromConfig(c.Config())
	c.SetSMSAccount(SMSAccount{
		InSandbox: true, VerifiedNumbers: []string{"+12025550101"}, OptedOut: []string{"+12025550101"},
		OriginationNumbers: []string{"+18005550100"}, Attributes: map[string]string{"MonthlySpendLimit": "1"},
	})
	require.True(t, must(client.GetSMSSandboxAccountStatus(ctx, nil)).IsInSandbox)
	require.EqualValues(t, "Verified", must(client.ListSMSSandboxPhoneNumbers(ctx, nil)).PhoneNumbers[0].Status)
	require.Equal(t, "+18005550100", *must(client.ListOriginationNumbers(ctx, nil)).PhoneNumbers[0].PhoneNumber)
	require.Equal(t, "1", must(client.GetSMSAttributes(ctx, nil)).Attributes["MonthlySpendLimit"])
	require.True(t, must(client.CheckIfPhoneNumberIsOptedOut(ctx, &sns.CheckIfPhoneNumberIsOptedOutInput{PhoneNumber: new("+12025550101")})).IsOptedOut)
	require.NoError(t, sendText(ctx, c.Config(), "+12025550101"))
	require.NoError(t, sendText(ctx, c.Config(), "+12025550102"))
	require.Empty(t, c.Texts())
}
