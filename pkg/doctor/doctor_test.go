package doctor_test

import (
	"context"
	"encoding/json"
	"regexp"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/internal/rig"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/deploy"
	"github.com/rrq-factory/sentinel/pkg/doctor"
	"github.com/rrq-factory/sentinel/pkg/heartbeat"
	"github.com/rrq-factory/sentinel/pkg/ledger"
	"github.com/rrq-factory/sentinel/pkg/plan"
	"github.com/rrq-factory/sentinel/pkg/worker"
)

// patient is an account, and the doctor who is to examine it.
type patient struct {
	t      *testing.T
	cloud  *localaws.Cloud
	doctor doctor.Doctor
	// rig is nil before deployment.
	rig *rig.Rig
}

func newPatient(t *testing.T, cloud *localaws.Cloud, cfg *config.Config, clock clockwork.Clock) *patient {
	cloud.SetModel(func(context.Context, localaws.ModelRequest) localaws.ModelReply {
		return localaws.ToolUse(plan.ToolName, `{"retryAction":"NONE","rootCauseHypothesis":"A test.","rationale":"Nothing is wrong."}`, localaws.Usage{})
	})
	p := &patient{t: t, cloud: cloud, doctor: doctor.Doctor{Config: cfg, SDK: cloud.ConfigFor("doctor"), Clock: clock, Timeout: time.Minute}}
	for _, component := range cfg.OfKind(config.KindLambda) {
		p.worker(component.Name, func(*localaws.Function) {})
		cloud.AddLogGroup(localaws.LogGroup{Name: component.Lambda.LogGroup})
	}
	return p
}

// undeployed is an account that is ready for the small example.
func undeployed(t *testing.T) *patient {
	t.Parallel()
	cfg, err := config.Load("../../examples/plain-lambda.yaml")
	require.NoError(t, err)
	clock := clockwork.NewFakeClock()
	return newPatient(t, localaws.New(t, clock), cfg, clock)
}

// deployed is the whole built-in profile, with nothing left to advise.
func deployed(t *testing.T) *patient {
	t.Parallel()
	cfg := rig.Profile()
	cfg.Model.ID, cfg.Host.Jobs.StatusIndex, cfg.Deploy.SMSSpendLimit = "test.model", "status-index", 50
	r := rig.New(t, rig.Options{Config: cfg})
	p := newPatient(t, r.Cloud, cfg, r.Clock)
	p.rig = r
	r.MakeVisible()
	p.sms(func(*localaws.SMSAccount) {})
	p.must(nil, r.Poll(t.Context()))
	inputs := ledger.New(s3.NewFromConfig(r.Cloud.Config()), r.Env[deploy.WorkBucket])
	for _, component := range cfg.OfKind(config.KindLambda) {
		p.must(nil, inputs.SaveInput(t.Context(), component.Lambda.Function, ledger.Run{RequestID: "r1", JobID: "job_1"}, []byte("{}")))
	}
	for _, component := range cfg.OfKind(config.KindEC2) {
		component.EC2.Agent = true
		r.AddInstance(component.Name, "job_1")
	}
	for _, component := range cfg.OfKind(config.KindWorkflow) {
		r.AddRun(component.Name, "", localaws.RunCompleted)
	}
	return p
}

func (p *patient) must(_ any, err error) { require.NoError(p.t, err) }

func (p *patient) worker(component string, change func(*localaws.Function)) {
	cfg := p.doctor.Config
	settings := cfg.Components[component].Lambda
	function := localaws.Function{
		Name: settings.Function, Timeout: settings.Timeout.Duration, LogFormat: "JSON", SystemLogLevel: "INFO",
		Environment: map[string]string{worker.BucketVariable: cfg.WorkBucket(localaws.Account, localaws.Region)},
	}
	change(&function)
	p.cloud.AddFunction(function)
}

func (p *patient) sms(change func(*localaws.SMSAccount)) {
	account := localaws.SMSAccount{OriginationNumbers: []string{"+18005550100"}, Attributes: map[string]string{"MonthlySpendLimit": "50"}}
	change(&account)
	p.cloud.SetSMSAccount(account)
}

func (p *patient) db() *dynamodb.Client { return dynamodb.NewFromConfig(p.cloud.Config()) }

func (p *patient) table(name, key string, kind types.ScalarAttributeType) {
	definition := heartbeat.TableDefinition(name)
	definition.KeySchema[0].AttributeName = &key
	definition.AttributeDefinitions[0] = types.AttributeDefinition{AttributeName: &key, AttributeType: kind}
	p.must(p.db().CreateTable(p.t.Context(), definition))
}

func (p *patient) dropTable(name string) {
	p.must(p.db().DeleteTable(p.t.Context(), &dynamodb.DeleteTableInput{TableName: &name}))
}

func (p *patient) secret(change func(deploy.Env)) {
	client, id := secretsmanager.NewFromConfig(p.cloud.Config()), p.doctor.Config.Names().Secret
	stored, err := client.GetSecretValue(p.t.Context(), &secretsmanager.GetSecretValueInput{SecretId: &id})
	require.NoError(p.t, err)
	var values deploy.Env
	p.must(nil, json.Unmarshal([]byte(*stored.SecretString), &values))
	change(values)
	text, err := json.Marshal(values)
	require.NoError(p.t, err)
	p.must(client.PutSecretValue(p.t.Context(), &secretsmanager.PutSecretValueInput{SecretId: &id, SecretString: new(string(text))}))
}

var private = regexp.MustCompile(`555.?01\d\d|signkey-|local-voice|wrong-key`)

// examine returns the findings by check, having made sure that the report shows no number or key.
func (p *patient) examine() (doctor.Report, map[string][]doctor.Finding) {
	report, err := p.doctor.Examine(p.t.Context())
	require.NoError(p.t, err)
	shown, err := json.Marshal(report)
	require.NoError(p.t, err)
	assert.NotRegexp(p.t, private, string(shown))
	findings := map[string][]doctor.Finding{}
	for _, result := range report.Results {
		if len(result.Findings) > 0 {
			findings[result.Check] = result.Findings
		}
	}
	return report, findings
}

func TestAHealthyDeploymentYieldsNothingAndIsOnlyRead(t *testing.T) {
	p := deployed(t)
	p.cloud.ResetCalls()
	report, findings := p.examine()
	assert.Empty(t, findings)
	assert.True(t, *report.Deployed)
	for _, result := range report.Results {
		assert.Empty(t, result.Skipped, result.Check)
	}
	for _, call := range p.cloud.Calls() {
		assert.Regexp(t, `^(Get|List|Describe|Head|Scan$|Converse$|ExportLogs$)`, call.Operation)
	}
	assert.Len(t, p.cloud.CallsTo(localaws.Bedrock, ""), 1)
	assert.Empty(t, p.cloud.LogRecords())
}

func TestAnAccountThatIsReadyForDeploymentYieldsNothing(t *testing.T) {
	report, findings := undeployed(t).examine()
	assert.Empty(t, findings)
	assert.False(t, *report.Deployed)
}

func TestAnOnFailureDestinationStandsInForTheKit(t *testing.T) {
	p := deployed(t)
	p.doctor.Config.Components["av-sync"].Lambda.Async = true
	p.worker("av-sync", func(f *localaws.Function) {
		f.Environment, f.OnFailure = nil, "arn:aws:sqs:us-east-1:000000000000:rrq-sentinel-observations"
	})
	_, findings := p.examine()
	assert.Empty(t, findings)
}

// Whichever call is refused, doctor must not pass, and must not invent a problem.
func TestADeniedCallIsReportedWithThePermissionThatItNeeds(t *testing.T) {
	p := deployed(t)
	p.sms(func(a *localaws.SMSAccount) { a.InSandbox, a.VerifiedNumbers = true, []string{rig.Demo.Phone} })
	p.cloud.ResetCalls()
	p.examine()
	calls := map[string]localaws.Call{}
	for _, call := range p.cloud.Calls() {
		if len(call.Needs) > 0 && call.Service != localaws.Bedrock {
			calls[call.Operation] = call
		}
	}
	require.Greater(t, len(calls), 15)
	for operation, call := range calls {
		allow := p.cloud.Inject(localaws.Fault{Service: call.Service, Operation: operation, Status: 403, Code: "AccessDenied"})
		report, findings := p.examine()
		allow()
		assert.False(t, report.Passed(), operation)
		assert.Zero(t, report.Count(doctor.Problem), "%s: %v", operation, findings)
		for _, each := range findings {
			if each[0].Severity == doctor.Unchecked {
				assert.Contains(t, each[0].Fix, call.Needs[0].Action)
			}
		}
	}
}

func TestACallThatHangsHoldsUpNoOtherCheck(t *testing.T) {
	p := undeployed(t)
	p.doctor.Timeout = 2 * time.Second
	p.cloud.Inject(localaws.Fault{Operation: "GetAccountSettings", Hang: true})
	p.worker("resize", func(f *localaws.Function) { f.Timeout = time.Hour })
	_, findings := p.examine()
	require.Len(t, findings, 2)
	assert.Equal(t, doctor.Unchecked, findings["concurrency"][0].Severity)
	assert.Contains(t, findings["concurrency"][0].Fix, "--timeout")
	assert.Equal(t, doctor.Problem, findings["workers"][0].Severity)
}
