package iamcheck_test

import (
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime"
	bedrock "github.com/aws/aws-sdk-go-v2/service/bedrockruntime/types"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/infra/stack/stacktest"
	"github.com/rrq-factory/sentinel/internal/iamcheck"
	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/pkg/config"
)

func TestMain(m *testing.M) {
	code := m.Run()
	stacktest.Close()
	os.Exit(code)
}

type object = map[string]any

// draft is a copy of the built-in profile's template for a test to spoil.
type draft struct {
	t         *testing.T
	Resources map[string]struct {
		Type       string
		Properties object
	}
}

func newDraft(t *testing.T) *draft {
	d := &draft{t: t}
	require.NoError(t, json.Unmarshal(stacktest.RRQ(t), d))
	return d
}

// find returns the id of the first resource of a type whose id starts with "Sentinel" and then prefix.
func (d *draft) find(kind, prefix string) string {
	for _, id := range slices.Sorted(maps.Keys(d.Resources)) {
		if d.Resources[id].Type == "AWS::"+kind && strings.HasPrefix(id, "Sentinel"+prefix) {
			return id
		}
	}
	require.FailNow(d.t, "no such resource", "%s %s", kind, prefix)
	return ""
}

func (d *draft) of(kind, prefix string) object { return d.Resources[d.find(kind, prefix)].Properties }

func (d *draft) remove(kind, prefix string) { delete(d.Resources, d.find(kind, prefix)) }

func (d *draft) variables(function string) object {
	return d.of("Lambda::Function", function)["Environment"].(object)["Variables"].(object)
}

func (d *draft) grantHandler(statement object) {
	document := d.of("IAM::Policy", "Handler")["PolicyDocument"].(object)
	document["Statement"] = append(document["Statement"].([]any), statement)
}

// revoke takes an action out of every policy.
func (d *draft) revoke(action string) {
	for _, resource := range d.Resources {
		document, _ := resource.Properties["PolicyDocument"].(object)
		statements, _ := document["Statement"].([]any)
		for _, statement := range statements {
			actions, many := statement.(object)["Action"].([]any)
			if !many {
				actions = []any{statement.(object)["Action"]}
			}
			statement.(object)["Action"] = slices.DeleteFunc(actions, func(each any) bool { return each == action })
		}
	}
}

func (d *draft) findings(kind iamcheck.Kind, calls ...localaws.Call) string {
	template, err := json.Marshal(d)
	require.NoError(d.t, err)
	findings, err := iamcheck.Check(template, config.RRQ(), calls)
	require.NoError(d.t, err)
	var lines []string
	for _, finding := range findings {
		if finding.Kind == kind {
			lines = append(lines, finding.String())
		}
	}
	return strings.Join(lines, "\n")
}

// record returns the calls that act makes as caller. Nothing exists for them to reach, which does not stop them being recorded.
func record(t *testing.T, caller string, act func(*localaws.Cloud, aws.Config)) []localaws.Call {
	cloud := localaws.New(t, clockwork.NewFakeClock())
	sdk := cloud.ConfigFor(caller)
	sdk.Retryer = func() aws.Retryer { return aws.NopRetryer{} }
	act(cloud, sdk)
	return cloud.Calls()
}

// handlerCalls names one resource of each kind.
func handlerCalls(t *testing.T) []localaws.Call {
	ctx, cfg := t.Context(), config.RRQ()
	calls := record(t, "handler", func(cloud *localaws.Cloud, sdk aws.Config) {
		_, _ = dynamodb.NewFromConfig(sdk).Query(ctx, &dynamodb.QueryInput{TableName: &cfg.Tables.Alerts})
		_, _ = sqs.NewFromConfig(sdk).SendMessage(ctx, &sqs.SendMessageInput{QueueUrl: new(cloud.QueueURL(cfg.Names().Alerts)), MessageBody: new("{}")})
		_, _ = s3.NewFromConfig(sdk).GetObject(ctx, &s3.GetObjectInput{Bucket: new(cfg.WorkBucket(localaws.Account, localaws.Region)), Key: new("inputs/rrq-av-sync/1")})
		_, _ = secretsmanager.NewFromConfig(sdk).GetSecretValue(ctx, &secretsmanager.GetSecretValueInput{SecretId: new(cfg.Names().Secret)})
		_, _ = sns.NewFromConfig(sdk).Publish(ctx, &sns.PublishInput{PhoneNumber: new("+12025550100"), Message: new("hello")})
		_, _ = sns.NewFromConfig(sdk).Publish(ctx, &sns.PublishInput{TopicArn: new("arn:aws:sns:us-east-1:000000000000:rrq-sentinel-alerts"), Message: new("hello")})
		_, _ = lambda.NewFromConfig(sdk).Invoke(ctx, &lambda.InvokeInput{FunctionName: new("rrq-av-sync")})
		_, _ = bedrockruntime.NewFromConfig(sdk).Converse(ctx, &bedrockruntime.ConverseInput{ModelId: &cfg.Model.ID, Messages: []bedrock.Message{}})
		_, _ = ec2.NewFromConfig(sdk).RunInstances(ctx, &ec2.RunInstancesInput{
			MinCount: new(int32(1)), MaxCount: new(int32(1)), ImageId: new("ami-1"), SubnetId: new("subnet-1"), KeyName: new("key"),
			IamInstanceProfile: &ec2types.IamInstanceProfileSpecification{Arn: new("arn:aws:iam::000000000000:instance-profile/rrq-ec2-role")},
			TagSpecifications:  []ec2types.TagSpecification{{ResourceType: "instance", Tags: []ec2types.Tag{{Key: new("Project"), Value: new("rrq")}}}},
		})
	})
	require.Len(t, calls, 9)
	return calls
}

func TestTheStackAsItIsAllowsItsCallsAndIsWiredRight(t *testing.T) {
	d := newDraft(t)
	assert.Empty(t, d.findings(iamcheck.Denied, handlerCalls(t)...))
	assert.Empty(t, d.findings(iamcheck.Miswired))
}

func TestRemovingAGrantIsFoundWhetherItsNeedIsCalledOrImplicit(t *testing.T) {
	calls := handlerCalls(t)
	for _, action := range []string{
		"dynamodb:Query", "sqs:SendMessage", "s3:GetObject", "secretsmanager:GetSecretValue", "sns:Publish",
		"lambda:InvokeFunction", "bedrock:InvokeModel", "ec2:RunInstances", "ec2:CreateTags", "iam:PassRole",
		"s3:ListBucket", "sms-voice:SendTextMessage", "logs:PutLogEvents", "sqs:ReceiveMessage",
	} {
		d := newDraft(t)
		d.revoke(action)
		assert.Contains(t, d.findings(iamcheck.Denied, calls...), "handler: denied: "+action+" on ")
	}
}

func TestAnAllowedActionOnAnotherResourceIsDenied(t *testing.T) {
	calls := record(t, "handler", func(_ *localaws.Cloud, sdk aws.Config) {
		_, _ = lambda.NewFromConfig(sdk).Invoke(t.Context(), &lambda.InvokeInput{FunctionName: new("rrq-uploader")})
		_, _ = sns.NewFromConfig(sdk).Publish(t.Context(), &sns.PublishInput{TopicArn: new("arn:aws:sns:us-east-1:000000000000:other"), Message: new("hello")})
		_, _ = dynamodb.NewFromConfig(sdk).Query(t.Context(), &dynamodb.QueryInput{TableName: new("sentinel-alerts"), IndexName: new("other-index")})
	})
	assert.Equal(t, `handler: denied: dynamodb:Query on arn:aws:dynamodb:us-east-1:000000000000:table/sentinel-alerts/index/other-index (it calls Query)
handler: denied: lambda:InvokeFunction on arn:aws:lambda:us-east-1:000000000000:function:rrq-uploader (it calls Invoke)
handler: denied: sns:Publish on arn:aws:sns:us-east-1:000000000000:other (it calls Publish)`, newDraft(t).findings(iamcheck.Denied, calls...))
}

func TestEachCallIsHeldToItsOwnFunctionsRole(t *testing.T) {
	calls := handlerCalls(t)
	for i := range calls {
		calls[i].Caller = "brief"
	}
	assert.Contains(t, newDraft(t).findings(iamcheck.Denied, calls...), "brief: denied: lambda:InvokeFunction")
}

func TestADenyOverrulesAnAllow(t *testing.T) {
	d := newDraft(t)
	d.grantHandler(object{"Effect": "Deny", "Action": "lambda:*", "Resource": "*"})
	assert.Contains(t, d.findings(iamcheck.Denied, handlerCalls(t)...), "handler: denied: lambda:InvokeFunction")
}

func TestAnActionIsUnusedUntilItIsCalled(t *testing.T) {
	d := newDraft(t)
	assert.Contains(t, d.findings(iamcheck.Unused), "handler: unused: lambda:InvokeFunction")
	unused := d.findings(iamcheck.Unused, handlerCalls(t)...)
	for _, used := range []string{"lambda:", "bedrock:", "sns:Publish", "sms-voice:Send", "iam:", "logs:", "sqs:ReceiveMessage"} {
		assert.NotContains(t, unused, "handler: unused: "+used)
	}
}

func TestAWiderGrantIsUnusedEvenWhereSomeOfItIsCalled(t *testing.T) {
	d := newDraft(t)
	d.grantHandler(object{"Effect": "Allow", "Action": "lambda:*", "Resource": "*"})
	d.grantHandler(object{"Effect": "Allow", "Action": "dynamodb:Query", "Resource": "arn:aws:dynamodb:*:*:table/payroll"})
	d.grantHandler(object{"Effect": "Allow", "NotAction": "iam:*", "Resource": "*"})
	d.of("IAM::Role", "Handler")["ManagedPolicyArns"] = []string{"arn:aws:iam::aws:policy/ReadOnlyAccess"}
	unused := d.findings(iamcheck.Unused, handlerCalls(t)...)
	for _, want := range []string{"lambda:* on *", "table/payroll", "NotAction", "ReadOnlyAccess"} {
		assert.Contains(t, unused, want)
	}
}

func TestRemovingAnyVariableIsFound(t *testing.T) {
	for _, function := range []string{"Forwarder", "Poller", "Handler", "Brief"} {
		variables := newDraft(t).variables(function)
		require.NotEmpty(t, variables)
		for name := range variables {
			d := newDraft(t)
			delete(d.variables(function), name)
			assert.Contains(t, d.findings(iamcheck.Miswired), strings.ToLower(function)+": miswired: variable "+name)
		}
	}
}

func TestWrongWiringIsFound(t *testing.T) {
	for want, spoil := range map[string]func(*draft){
		"EXTRA is set but not needed": func(d *draft) { d.variables("Brief")["EXTRA"] = "1" },
		"variable SENTINEL_ALERTS_QUEUE_URL": func(d *draft) {
			d.variables("Handler")["SENTINEL_ALERTS_QUEUE_URL"] = d.variables("Handler")["SENTINEL_RECOVERIES_QUEUE_URL"]
		},
		"handler: miswired: its own log is subscribed to": func(d *draft) {
			d.of("Logs::SubscriptionFilter", "")["LogGroupName"] = "/aws/lambda/rrq-sentinel-handler"
		},
		"does not get the whole of log":                   func(d *draft) { d.of("Logs::SubscriptionFilter", "")["FilterPattern"] = "ERROR" },
		"does not get the whole of log /aws/lambda/rrq-a": func(d *draft) { d.remove("Lambda::Permission", "Logs") },
		"does not end in rrq-sentinel-failed-logs":        func(d *draft) { d.remove("Lambda::EventInvokeConfig", "Forwarder") },
		"no rule starts it at rate(2 minutes)":            func(d *draft) { d.of("Events::Rule", "Poll")["State"] = "DISABLED" },
		"no rule sends it \"EC2 Spot":                     func(d *draft) { d.remove("Lambda::Permission", "SpotWarning") },
		"no rule sends it \"EC2 Instance State":           func(d *draft) { d.remove("Events::Rule", "InstanceState") },
		"end before the next one":                         func(d *draft) { d.of("Lambda::Function", "Poller")["Timeout"] = 120 },
		"rrq-sentinel-recoveries does not trigger it":     func(d *draft) { d.remove("Lambda::EventSourceMapping", "HandlerRecoveries") },
		"rrq-sentinel-alerts does not trigger it": func(d *draft) {
			delete(d.of("Lambda::EventSourceMapping", "HandlerAlerts"), "FunctionResponseTypes")
		},
		"less than its timeout":    func(d *draft) { d.of("SQS::Queue", "Alerts")["VisibilityTimeout"] = 900 },
		"does not dead-letter":     func(d *draft) { delete(d.of("SQS::Queue", "Observations"), "RedrivePolicy") },
		"does not outlast av-sync": func(d *draft) { d.of("Lambda::Function", "Handler")["Timeout"] = 900 },
		"may invoke uploader": func(d *draft) {
			d.grantHandler(object{"Effect": "Allow", "Action": "lambda:InvokeFunction", "Resource": "*"})
		},
		"no schedule starts it": func(d *draft) { d.remove("IAM::Policy", "Scheduler") },
	} {
		d := newDraft(t)
		spoil(d)
		assert.Contains(t, d.findings(iamcheck.Miswired), want)
	}
}

func TestAnotherConfigurationsTemplateIsAnError(t *testing.T) {
	_, err := iamcheck.Check([]byte(`{"Resources":{}}`), config.RRQ(), nil)
	assert.ErrorContains(t, err, "no function rrq-sentinel-forwarder")
}
