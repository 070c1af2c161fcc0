package doctor_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/internal/rig"
	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/deploy"
	"github.com/rrq-factory/sentinel/pkg/doctor"
)

// planted is one fault, and the only finding that must come of it.
type planted struct {
	check        string
	severity     doctor.Severity
	message, fix string
	plant        func(*patient)
}

func findEach(t *testing.T, healthy func(*testing.T) *patient, faults []planted) {
	for _, fault := range faults {
		t.Run(fault.check+": "+fault.message, func(t *testing.T) {
			p := healthy(t)
			fault.plant(p)
			report, findings := p.examine()
			require.Len(t, findings, 1)
			require.Len(t, findings[fault.check], 1, findings)
			found := findings[fault.check][0]
			assert.Equal(t, fault.severity, found.Severity)
			assert.Contains(t, found.Message, fault.message)
			assert.Contains(t, found.Fix, fault.fix)
			assert.Equal(t, fault.severity != doctor.Problem, report.Passed())
		})
	}
}

const text = types.ScalarAttributeTypeS

func onResize(change func(*localaws.Function)) func(*patient) {
	return func(p *patient) { p.worker("resize", change) }
}

func onSMS(change func(*localaws.SMSAccount)) func(*patient) {
	return func(p *patient) { p.sms(change) }
}

func onSecret(change func(deploy.Env)) func(*patient) { return func(p *patient) { p.secret(change) } }

func withFault(fault localaws.Fault) func(*patient) {
	return func(p *patient) { p.cloud.Inject(fault) }
}

func TestFaultsBeforeDeployment(t *testing.T) {
	findEach(t, undeployed, []planted{
		{"configuration", doctor.Problem, "operator.email", "correct the file", func(p *patient) { p.doctor.Config.Operator.Email = "oncall" }},
		{"operator", doctor.Warning, "no operator", "operator.email", func(p *patient) {
			p.doctor.Config.Mode, p.doctor.Config.Operator.Email = alert.Shadow, ""
		}},
		{"stack", doctor.Problem, "sentinel-alerts exists already with key (alertId)", "tables.alerts", func(p *patient) {
			p.doctor.Config.Tables.Alerts = "sentinel-alerts"
			p.table("sentinel-alerts", "alertId", text)
		}},
		{"stack", doctor.Problem, "shop-ec2-heartbeats exists already,", "--import-existing-resources", func(p *patient) { p.table("shop-ec2-heartbeats", "instanceId", text) }},
		{"stack", doctor.Problem, "bucket shop-sentinel-000000000000-us-east-1 exists already", "s3 rb --force s3://shop-sentinel-000000000000-us-east-1", func(p *patient) {
			p.must(s3.NewFromConfig(p.cloud.Config()).CreateBucket(p.t.Context(), &s3.CreateBucketInput{Bucket: new("shop-sentinel-000000000000-us-east-1")}))
		}},
		{"stack", doctor.Problem, "secret shop/sentinel/settings exists already", "delete-secret --secret-id shop/sentinel/settings", func(p *patient) {
			p.must(secretsmanager.NewFromConfig(p.cloud.Config()).CreateSecret(p.t.Context(), &secretsmanager.CreateSecretInput{Name: new("shop/sentinel/settings"), SecretString: new("{}")}))
		}},
		{"concurrency", doctor.Problem, "has 5 unreserved", "service-quotas", func(p *patient) { p.cloud.SetConcurrencyLimit(5) }},
		{"concurrency", doctor.Warning, "has 10 unreserved", "service-quotas", func(p *patient) { p.cloud.SetConcurrencyLimit(10) }},
		{"workers", doctor.Problem, "function typo does not exist", "lambda.function", func(p *patient) { p.doctor.Config.Components["resize"].Lambda.Function = "typo" }},
		{"workers", doctor.Problem, "timeout of 1m30s", "lambda.timeout: 1m30s", onResize(func(f *localaws.Function) { f.Timeout = 90 * time.Second })},
		{"workers", doctor.Warning, "timeout of 3s", "lambda.timeout: 3s", onResize(func(f *localaws.Function) { f.Timeout = 3 * time.Second })},
		{"workers", doctor.Problem, "logs to /elsewhere", `logGroup: "/elsewhere"`, onResize(func(f *localaws.Function) { f.LogGroup = "/elsewhere" })},
		{"workers", doctor.Problem, "REPORT", "SystemLogLevel=INFO", onResize(func(f *localaws.Function) { f.SystemLogLevel = "WARN" })},
		{"workers", doctor.Problem, "hides its errors", "ApplicationLogLevel=INFO", onResize(func(f *localaws.Function) { f.ApplicationLogLevel = "FATAL" })},
		{"log groups", doctor.Problem, "/new does not exist", "create-log-group --log-group-name '/new'", func(p *patient) {
			p.doctor.Config.Components["resize"].Lambda.LogGroup = "/new"
			p.worker("resize", func(f *localaws.Function) { f.LogGroup = "/new" })
		}},
		{"log groups", doctor.Problem, "no free subscription slot: it has archive, vendor", "delete-subscription-filter", func(p *patient) {
			p.cloud.AddLogGroup(localaws.LogGroup{Name: "/aws/lambda/shop-resize", Filters: []localaws.SubscriptionFilter{{Name: "archive"}, {Name: "vendor"}}})
		}},
		{"saved inputs", doctor.Warning, "saves no input", "after deploying", onResize(func(f *localaws.Function) { f.Environment = nil })},
		{"model", doctor.Problem, "may not use model", "Bedrock console", func(p *patient) { p.cloud.SetModel(nil) }},
		{"model", doctor.Problem, "ValidationException", "list-inference-profiles", withFault(localaws.Fault{Service: localaws.Bedrock, Code: "ValidationException"})},
		{"model", doctor.Problem, "instead of choosing", "tool use", func(p *patient) {
			p.cloud.SetModel(func(context.Context, localaws.ModelRequest) localaws.ModelReply {
				return localaws.ModelReply{Text: "Hello."}
			})
		}},
		{"inngest", doctor.Note, "will be needed", "export it", func(p *patient) { p.doctor.Config.Inngest = &config.Inngest{App: "shop", URL: p.cloud.InngestURL()} }},
		{"inngest", doctor.Problem, "refused the key", "INNGEST_SIGNING_KEY", func(p *patient) {
			p.doctor.Config.Inngest, p.doctor.Env = &config.Inngest{App: "shop", URL: p.cloud.InngestURL()}, deploy.Env{deploy.InngestKey: "wrong-key"}
		}},
	})
}

func TestFaultsInTheDeployment(t *testing.T) {
	findEach(t, deployed, []planted{
		{"stack", doctor.Problem, "table ec2-heartbeats is missing", "cdk", func(p *patient) { p.dropTable("ec2-heartbeats") }},
		{"stack", doctor.Problem, "queue rrq-sentinel-failed-logs is missing", "cdk", func(p *patient) {
			p.must(sqs.NewFromConfig(p.cloud.Config()).DeleteQueue(p.t.Context(), &sqs.DeleteQueueInput{QueueUrl: new(p.rig.Env[deploy.FailedLogsQueue])}))
		}},
		{"polling", doctor.Problem, "poll was 10m0s ago", "rrq-sentinel-poller", func(p *patient) { p.rig.Advance(10 * time.Minute) }},
		{"polling", doctor.Warning, "in mode auto, and this file says review", "cdk deploy", func(p *patient) { p.doctor.Config.Mode = alert.Review }},
		{"polling", doctor.Problem, "check is blind", "remove that cause", func(p *patient) {
			p.cloud.Inject(localaws.Fault{Service: localaws.EC2, Caller: "poller", Status: 403, Code: "UnauthorizedOperation"})
			p.must(nil, p.rig.Pass(p.t.Context(), 6*time.Minute))
		}},
		{"log groups", doctor.Problem, "is not subscribed", "cdk deploy", func(p *patient) { p.cloud.AddLogGroup(localaws.LogGroup{Name: "/aws/lambda/rrq-av-sync"}) }},
		{"saved inputs", doctor.Problem, "rrq-av-sync saves no input", "SENTINEL_WORK_BUCKET=rrq-sentinel-000000000000-us-east-1", func(p *patient) {
			p.worker("av-sync", func(f *localaws.Function) { f.Environment = nil })
		}},
		{"saved inputs", doctor.Problem, "saves no input", "on-failure destination", func(p *patient) {
			p.doctor.Config.Components["av-sync"].Lambda.Async = true
			p.worker("av-sync", func(f *localaws.Function) { f.Environment, f.OnFailure = nil, localaws.TopicARN("other") })
		}},
		{"saved inputs", doctor.Problem, "saves its inputs in staging", "SENTINEL_WORK_BUCKET", func(p *patient) {
			p.worker("av-sync", func(f *localaws.Function) { f.Environment["SENTINEL_WORK_BUCKET"] = "staging" })
		}},
		{"saved inputs", doctor.Warning, "has no input saved", "WorkerPolicy", func(p *patient) {
			p.must(s3.NewFromConfig(p.cloud.Config()).DeleteObject(p.t.Context(), &s3.DeleteObjectInput{Bucket: new(p.rig.Env[deploy.WorkBucket]), Key: new("inputs/rrq-av-sync/r1")}))
		}},
		{"instances", doctor.Note, "no heartbeat agent", "sentinel heartbeat", func(p *patient) { p.doctor.Config.Components["broll-gen-ec2"].EC2.Agent = false }},
		{"instances", doctor.Note, "no instance has the tags", "ec2.tags", func(p *patient) { p.doctor.Config.Components["broll-gen-ec2"].EC2.Tags["Worker"] = "typo" }},
	})
}

func TestFaultsInTheHost(t *testing.T) {
	findEach(t, deployed, []planted{
		{"host tables", doctor.Problem, "production-jobs has key (jobId)", `host.jobs.keys`, func(p *patient) { p.doctor.Config.Host.Jobs.Keys = []config.KeyShape{{"id": "{jobId}"}} }},
		{"host tables", doctor.Problem, "notifications does not exist", "host.inbox.table", func(p *patient) { p.dropTable("notifications") }},
		{"host tables", doctor.Problem, "notifications has key (id)", "notificationId", func(p *patient) { p.dropTable("notifications"); p.table("notifications", "id", text) }},
		{"host tables", doctor.Problem, "has type N", "usageTable", func(p *patient) {
			p.doctor.Config.Components["elevenlabs"].ElevenLabs.UsageKeys = []config.KeyShape{{"accountId": "{accountId}"}}
			p.dropTable("elevenlabs-usage")
			p.table("elevenlabs-usage", "accountId", types.ScalarAttributeTypeN)
		}},
		{"jobs index", doctor.Warning, "without a status index", `"KeySchema":[{"AttributeName":"status","KeyType":"HASH"}],"Projection":{"ProjectionType":"KEYS_ONLY"}}}]'`, func(p *patient) {
			p.doctor.Config.Host.Jobs.StatusIndex = ""
			p.dropTable("production-jobs")
			p.table("production-jobs", "jobId", text)
		}},
		{"jobs index", doctor.Warning, "is used without", "statusIndex: status-index", func(p *patient) { p.doctor.Config.Host.Jobs.StatusIndex = "" }},
		{"jobs index", doctor.Problem, "no index typo", "statusIndex: status-index", func(p *patient) { p.doctor.Config.Host.Jobs.StatusIndex = "typo" }},
		{"buckets", doctor.Problem, "typo does not exist", "bucket.name", func(p *patient) { p.doctor.Config.OfKind(config.KindBucket)[0].Bucket.Name = "typo" }},
	})
}

func TestFaultsThatWouldLoseAPage(t *testing.T) {
	owner := func(number string) func(*patient) {
		return func(p *patient) { p.must(nil, p.rig.Host.PutUser(p.t.Context(), rig.Demo.User, number)) }
	}
	findEach(t, deployed, []planted{
		{"operator", doctor.Problem, "is not confirmed", "follow the link", func(p *patient) {
			p.cloud.AddSubscription(localaws.Subscription{TopicARN: p.rig.Env[deploy.OperatorTopic], Protocol: "email", Endpoint: "oncall@example.com", Pending: true})
		}},
		{"operator", doctor.Problem, "phone is not subscribed", "cdk deploy", func(p *patient) { p.doctor.Config.Operator.Phone = "+1 202 555 0142" }},
		{"phones", doctor.Warning, "go to the operator instead: user demo-user", "alertPhoneNumber", owner("")},
		{"phones", doctor.Problem, "cannot be texted", "country code", owner("202 555 0100")},
		{"phones", doctor.Warning, "user u4 and 3 more", "alertPhoneNumber", func(p *patient) {
			for i := range 8 {
				p.must(nil, p.rig.AddTenant(p.t.Context(), rig.Tenant{Channel: fmt.Sprint("c", i), User: fmt.Sprint("u", i)}))
			}
			p.must(nil, p.rig.AddTenant(p.t.Context(), rig.Tenant{Channel: "manual", User: "never-texted", Mode: "STUDIO_MODE"}))
		}},
		{"phones", doctor.Problem, "opted out of this account's texts: user demo-user (number ending 00)", "opt-in-phone-number", onSMS(func(a *localaws.SMSAccount) { a.OptedOut = []string{rig.Demo.Phone} })},
		{"sms", doctor.Problem, "unverified numbers: user demo-user", "verify-sms-sandbox", onSMS(func(a *localaws.SMSAccount) { a.InSandbox, a.PendingNumbers = true, []string{rig.Demo.Phone} })},
		{"sms", doctor.Warning, "SMS sandbox", "production access", onSMS(func(a *localaws.SMSAccount) { a.InSandbox, a.VerifiedNumbers = true, []string{rig.Demo.Phone} })},
		{"sms", doctor.Problem, "no active origination number", "10DLC", onSMS(func(a *localaws.SMSAccount) { a.OriginationNumbers = nil })},
		{"sms", doctor.Warning, "limit is $1 a month", "MonthlySpendLimit", onSMS(func(a *localaws.SMSAccount) { a.Attributes = nil })},
		{"sms", doctor.Warning, "set for $1", "deploy.smsSpendLimit: 50", func(p *patient) { p.doctor.Config.Deploy.SMSSpendLimit = 1 }},
		{"sms", doctor.Problem, "$50.00 of the $50", "MonthlySpendLimit", func(p *patient) {
			for age, dollars := range map[time.Duration]float64{time.Hour: 50, 48 * time.Hour: 10} {
				p.cloud.PutMetric(localaws.Datapoint{Namespace: "AWS/SNS", Metric: "SMSMonthToDateSpentUSD", At: p.rig.Clock.Now().Add(-age), Value: dollars})
			}
		}},
	})
}

func TestFaultsInOutsideServices(t *testing.T) {
	findEach(t, deployed, []planted{
		{"collector", doctor.Problem, "refused the key", "telemetry.keyHeader", func(p *patient) {
			p.secret(func(s deploy.Env) {
				s[deploy.CollectorEndpoint], s[deploy.CollectorKey] = p.cloud.DatadogURL(), "wrong-key"
			})
		}},
		{"collector", doctor.Problem, "is not a URL", "SIGNOZ_ENDPOINT", onSecret(func(s deploy.Env) { s[deploy.CollectorEndpoint] = "wrong-key" })},
		{"collector", doctor.Problem, "status 503", "is up", withFault(localaws.Fault{Service: localaws.OTLP, Status: 503})},
		{"collector", doctor.Problem, "cannot be reached", "SIGNOZ_ENDPOINT", withFault(localaws.Fault{Service: localaws.OTLP, AfterEffect: true})},
		{"collector", doctor.Problem, "nothing is sent", "SigNozEndpoint", func(p *patient) {
			p.doctor.Config.Deploy.SigNoz = true
			p.secret(func(s deploy.Env) { delete(s, deploy.CollectorEndpoint) })
		}},
		{"inngest", doctor.Problem, "refused the key", "rrq/sentinel/settings", onSecret(func(s deploy.Env) { s[deploy.InngestKey] = "wrong-key" })},
		{"inngest", doctor.Problem, "is not set", "INNGEST_SIGNING_KEY", func(p *patient) {
			p.doctor.Env = deploy.Env{deploy.InngestKey: localaws.InngestKey} // which the functions do not have
			p.secret(func(s deploy.Env) { delete(s, deploy.InngestKey) })
		}},
		{"inngest", doctor.Note, "no run of typo", "workflow.function", func(p *patient) { p.doctor.Config.Components["inngest-qeonWorkflow"].Workflow.Function = "typo" }},
		{"elevenlabs", doctor.Problem, "refused the key of account 2", "ELEVENLABS_API_KEY_2", onSecret(func(s deploy.Env) { s[deploy.VoiceKey("2")] = "wrong-key" })},
		{"elevenlabs", doctor.Problem, "KEY_3 is not set", "ELEVENLABS_API_KEY_3", onSecret(func(s deploy.Env) { delete(s, deploy.VoiceKey("3")) })},
		{"elevenlabs", doctor.Warning, "account 1 has spent", "reset", func(p *patient) { p.cloud.UseVoice(rig.VoiceKey("1"), rig.VoiceLimit) }},
	})
}

func TestASecretThatIsNotJSONIsAProblemAndIsNotShown(t *testing.T) {
	p := deployed(t)
	p.must(secretsmanager.NewFromConfig(p.cloud.Config()).PutSecretValue(t.Context(),
		&secretsmanager.PutSecretValueInput{SecretId: new("rrq/sentinel/settings"), SecretString: new("wrong-key")}))
	_, findings := p.examine()
	require.Len(t, findings["elevenlabs"], 1)
	assert.Equal(t, doctor.Problem, findings["elevenlabs"][0].Severity)
	assert.Contains(t, findings["elevenlabs"][0].Message, "not a JSON object")
}
