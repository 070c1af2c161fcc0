package localaws

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Text is an SMS that SNS accepted. GET /_local/texts lists them as JSON.
type Text struct {
	At          time.Time         `json:"at"`
	MessageID   string            `json:"messageId"`
	PhoneNumber string            `json:"phoneNumber"`
	Message     string            `json:"message"`
	Attributes  map[string]string `json:"attributes,omitempty"`
}

// TopicMessage is a message that a topic accepted. GET /_local/published lists them as JSON.
type TopicMessage struct {
	At         time.Time         `json:"at"`
	MessageID  string            `json:"messageId"`
	TopicARN   string            `json:"topicArn"`
	Subject    string            `json:"subject,omitempty"`
	Message    string            `json:"message"`
	Attributes map[string]string `json:"attributes,omitempty"`
}

// SMSAccount is what SNS reports about the account. The zero value is out of the sandbox.
// As on AWS, Publish succeeds for a number that is opted out or unverified, but no [Text] results.
type SMSAccount struct {
	InSandbox          bool
	VerifiedNumbers    []string // sandbox destinations
	PendingNumbers     []string // sandbox destinations that await their code
	OriginationNumbers []string
	OptedOut           []string
	Attributes         map[string]string // such as MonthlySpendLimit
}

// Subscription is listed by ListSubscriptionsByTopic. Nothing is delivered to it.
type Subscription struct {
	TopicARN string
	Protocol string // such as "email" or "sms"
	Endpoint string
	Pending  bool // listed with the ARN "PendingConfirmation"
}

type snsState struct {
	account       SMSAccount
	subscriptions []Subscription
	texts         history[Text]
	published     history[TopicMessage]
	onText        func(Text)
	onPublish     func(TopicMessage)
}

// TopicARN is the ARN that the topic of this name has, or will have once it is created.
func TopicARN(name string) string { return arn("sns", name) }

// Texts returns the texts sent so far, oldest first.
func (c *Cloud) Texts() []Text {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.sns.texts.list()
}

// Published returns the messages published to topics so far, oldest first.
func (c *Cloud) Published() []TopicMessage {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.sns.published.list()
}

// OnText sets a func that sees each text before its sender gets the reply.
func (c *Cloud) OnText(f func(Text)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sns.onText = f
}

// OnPublish sets a func that sees each topic message before its sender gets the reply.
func (c *Cloud) OnPublish(f func(TopicMessage)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sns.onPublish = f
}

// SetSMSAccount replaces the account's SMS settings.
func (c *Cloud) SetSMSAccount(account SMSAccount) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sns.account = account
}

// AddSubscription adds a subscription, or replaces the one with the same topic and endpoint.
// The SDK's Subscribe adds one too, pending if it is by e-mail.
func (c *Cloud) AddSubscription(s Subscription) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sns.subscriptions = append(slices.DeleteFunc(c.sns.subscriptions, func(old Subscription) bool {
		return old.TopicARN == s.TopicARN && old.Endpoint == s.Endpoint
	}), s)
}

func (c *Cloud) routeSNS(r *request) action {
	r.readForm()
	topic := r.form.Get("TopicArn")
	if r.call.Operation == "CreateTopic" {
		topic = TopicARN(r.form.Get("Name"))
	}
	r.needs(r.call.Operation, cmp.Or(topic, NoARN))
	r.call.Target = r.form.Get("PhoneNumber")

	switch r.call.Operation {
	case "Publish":
		if r.form.Get("Message") == "" {
			return r.refuse("InvalidParameter", "Invalid parameter: Empty message")
		}
		if topic == "" {
			return func() reply { return c.sendText(r) }
		}
		return func() reply { return c.publish(r, topic) }
	case "CreateTopic":
		return func() reply {
			c.kumo.own(SNS, topic, func() { c.callTopic("DeleteTopic", topic) })
			return c.callTopic("CreateTopic", topic)
		}
	case "DeleteTopic", "GetTopicAttributes":
		return func() reply { return c.callTopic(r.call.Operation, topic) }
	case "Subscribe", "ListSubscriptionsByTopic":
		return func() reply { return c.serveSubscriptions(r, topic) }
	default:
		return func() reply { return c.describeSMSAccount(r) }
	}
}

func (c *Cloud) callTopic(operation, topic string) reply {
	return c.callKumoSNS(url.Values{"Action": {operation}}, topic)
}

func (c *Cloud) callKumoSNS(form url.Values, topic string) reply {
	topic = c.kumo.qualify(topic)
	form.Set("TopicArn", topic)
	form.Set("Name", topic[strings.LastIndex(topic, ":")+1:])
	form.Set("Version", "2010-03-31")
	header := http.Header{"Content-Type": {"application/x-www-form-urlencoded"}, "User-Agent": {"api/sns#1"}}
	return c.kumo.strip(callKumo(http.MethodPost, "/", header, []byte(form.Encode())))
}

var (
	e164         = regexp.MustCompile(`^\+[1-9]\d{1,14}$`)
	validSubject = regexp.MustCompile(`^\P{Cc}{0,99}$`)
)

const (
	maxTextLength  = 1600
	maxMessageSize = 256 << 10
)

func (c *Cloud) sendText(r *request) reply {
	text := Text{
		At: r.call.At, MessageID: c.newUUID(), PhoneNumber: r.call.Target,
		Message: r.form.Get("Message"), Attributes: messageAttributes(r.form),
	}
	if !e164.MatchString(text.PhoneNumber) {
		return r.fail(http.StatusBadRequest, "InvalidParameter", "Invalid parameter: PhoneNumber is not in E.164 format")
	}
	if len([]rune(text.Message)) > maxTextLength {
		return r.fail(http.StatusBadRequest, "InvalidParameter", "Invalid parameter: Message is too long for SMS")
	}
	c.mu.Lock()
	account, notify := c.sns.account, c.sns.onText
	delivered := !slices.Contains(account.OptedOut, text.PhoneNumber) &&
		(!account.InSandbox || slices.Contains(account.VerifiedNumbers, text.PhoneNumber))
	if delivered {
		c.sns.texts.add(text)
	}
	c.mu.Unlock()
	if delivered && notify != nil {
		notify(text)
	}
	return r.result(leaf("MessageId", text.MessageID))
}

func (c *Cloud) publish(r *request, topic string) reply {
	message := TopicMessage{
		At: r.call.At, TopicARN: topic, Subject: r.form.Get("Subject"),
		Message: r.form.Get("Message"), Attributes: messageAttributes(r.form),
	}
	if !validSubject.MatchString(message.Subject) {
		return r.fail(http.StatusBadRequest, "InvalidParameter", "Invalid parameter: Subject")
	}
	if len(message.Message) > maxMessageSize {
		return r.fail(http.StatusBadRequest, "InvalidParameter", "Invalid parameter: Message too long")
	}
	out := c.callKumoSNS(r.form, topic)
	var accepted struct {
		ID string `xml:"PublishResult>MessageId"`
	}
	if !out.ok() || xml.Unmarshal(out.body, &accepted) != nil {
		return out
	}
	message.MessageID = accepted.ID
	c.mu.Lock()
	c.sns.published.add(message)
	notify := c.sns.onPublish
	c.mu.Unlock()
	if notify != nil {
		notify(message)
	}
	return out
}

func messageAttributes(form url.Values) map[string]string {
	var attributes map[string]string
	for i := 1; ; i++ {
		entry := fmt.Sprintf("MessageAttributes.entry.%d.", i)
		if !form.Has(entry + "Name") {
			return attributes
		}
		put(&attributes, form.Get(entry+"Name"), form.Get(entry+"Value.StringValue"))
	}
}

func (c *Cloud) serveSubscriptions(r *request, topic string) reply {
	if out := c.callTopic("GetTopicAttributes", topic); !out.ok() {
		return out
	}
	if r.call.Operation == "Subscribe" {
		protocol := r.form.Get("Protocol")
		s := Subscription{TopicARN: topic, Protocol: protocol, Endpoint: r.form.Get("Endpoint"), Pending: strings.HasPrefix(protocol, "email")}
		c.AddSubscription(s)
		return r.result(s.arn())
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return r.result(elements("Subscriptions", c.sns.subscriptions, func(s Subscription) markup {
		if s.TopicARN != topic {
			return ""
		}
		return element("member", s.arn(), leaf("TopicArn", topic), leaf("Protocol", s.Protocol), leaf("Endpoint", s.Endpoint), leaf("Owner", Account))
	}))
}

func (s Subscription) arn() markup {
	if s.Pending {
		return leaf("SubscriptionArn", "PendingConfirmation")
	}
	return leaf("SubscriptionArn", fmt.Sprintf("%s:%x", s.TopicARN, s.Endpoint))
}

func (c *Cloud) describeSMSAccount(r *request) reply {
	c.mu.Lock()
	account := c.sns.account
	c.mu.Unlock()
	switch r.call.Operation {
	case "GetSMSSandboxAccountStatus":
		return r.result(leaf("IsInSandbox", account.InSandbox))
	case "CheckIfPhoneNumberIsOptedOut":
		return r.result(leaf("isOptedOut", slices.Contains(account.OptedOut, r.form.Get("phoneNumber"))))
	case "ListPhoneNumbersOptedOut":
		return r.result(elements("phoneNumbers", account.OptedOut, func(phone string) markup { return leaf("member", phone) }))
	case "ListSMSSandboxPhoneNumbers":
		return r.result(elements("PhoneNumbers", slices.Concat(account.VerifiedNumbers, account.PendingNumbers), func(phone string) markup {
			status := "Verified"
			if slices.Contains(account.PendingNumbers, phone) {
				status = "Pending"
			}
			return element("member", leaf("PhoneNumber", phone), leaf("Status", status))
		}))
	case "ListOriginationNumbers":
		return r.result(elements("PhoneNumbers", account.OriginationNumbers, func(phone string) markup {
			return element("member", leaf("PhoneNumber", phone), leaf("Status", "Active"), element("NumberCapabilities", leaf("member", "SMS")))
		}))
	case "GetSMSAttributes":
		var entries []markup
		for key, value := range account.Attributes {
			entries = append(entries, element("entry", leaf("key", key), leaf("value", value)))
		}
		return r.result(element("attributes", entries...))
	default:
		return r.unsupported()()
	}
}
