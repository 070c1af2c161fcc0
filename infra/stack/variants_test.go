package stack_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/cdklabs/cdk-nag-go/cdknag/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/infra/stack"
	"github.com/rrq-factory/sentinel/infra/stack/stacktest"
	"github.com/rrq-factory/sentinel/internal/iamcheck"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/config/deployable"
)

func TestABadConfigurationFailsAtSynthesisWithItsKeyAndLine(t *testing.T) {
	cfg := parse(t, "name: team\nmode: auto\noperator:\n  phone: 555 0100\ncomponents:\n  resize: { lambda: {} }\n")
	_, err := stack.NewStack(stacktest.NewApp(t), stack.Props{Config: cfg, Build: stacktest.Stub})
	assert.ErrorContains(t, err, "test.yaml:4: operator.phone: ")
}

// requireWired leaves out unused grants, which only the functions' real calls can show.
func requireWired(t *testing.T, text []byte, cfg *config.Config) {
	findings, err := iamcheck.Check(text, cfg, nil)
	require.NoError(t, err)
	for _, finding := range findings {
		assert.Equal(t, iamcheck.Unused, finding.Kind, finding.String())
	}
}

func TestTheLargestTeamOfPlainLambdas(t *testing.T) {
	text := "name: a-name-of-24-characters0\nmode: shadow\nmodel: { id: none }\ncomponents:\n"
	for i := range deployable.MaxLambdas {
		text += fmt.Sprintf("  w%063d: { lambda: { timeout: 30s }, actions: [RESTART_LAMBDA] }\n", i)
	}
	cfg := parse(t, text)
	synthesised := stacktest.Template(t, cfg)
	tpl := read(t, synthesised)
	requireWired(t, synthesised, cfg)

	t.Run("is granted nothing that it does not use", func(t *testing.T) {
		for _, function := range []string{"Forwarder", "Poller", "Handler", "Brief"} {
			for _, action := range []string{"bedrock:", "ec2:", "iam:", "sms-voice:", "dynamodb:Scan"} {
				assert.Empty(t, tpl.granting(t, function, action), function)
			}
		}
		assert.Len(t, tpl.all("Events::Rule", ""), 1)
		assert.Empty(t, tpl.all("EC2::VPC", ""))
	})
	t.Run("fits the quotas of CloudFormation, Lambda and IAM", func(t *testing.T) {
		assert.LessOrEqual(t, len(tpl.Resources), 500)
		assert.Less(t, len(synthesised), 1_000_000)
		assert.Len(t, tpl.all("Lambda::Permission", "Logs"), 1)
		overflow := tpl.all("IAM::ManagedPolicy", "HandlerRole")
		assert.LessOrEqual(t, len(overflow), 10)
		deployed := strings.NewReplacer(`{"Fn::Join":["",[`, "", `]]}`, "", `",{"Ref":"AWS::Partition"},"`, "aws-us-gov",
			`",{"Ref":"AWS::Region"},"`, "ap-southeast-7", `",{"Ref":"AWS::AccountId"},"`, "000000000000")
		for _, policy := range overflow {
			assert.LessOrEqual(t, len(deployed.Replace(policy.get("PolicyDocument"))), 6144)
		}
		assert.LessOrEqual(t, len(deployed.Replace(tpl.one(t, "IAM::Policy", "HandlerRole").get("PolicyDocument"))), 10240)
		assert.Equal(t, deployable.MaxLambdas, strings.Count(strings.Join(tpl.granting(t, "Handler", "lambda:InvokeFunction"), ""), ":function:"))
	})
}

func TestAModelIsGrantedHoweverItIsNamed(t *testing.T) {
	const account = "arn:aws:bedrock:us-east-1:000000000000:"
	for id, want := range map[string][]string{
		"maker.model-v1:0": {`{"Ref":"AWS::Region"},"::foundation-model/maker.model-v1:0"`},
		account + "inference-profile/eu.maker.model-v1:0": {account + "inference-profile/eu.maker.model-v1:0", ":*::foundation-model/maker.model-v1:0"},
		account + "application-inference-profile/abc":     {`"bedrock:InferenceProfileArn":"` + account + `application-inference-profile/abc"`},
	} {
		cfg := parse(t, "name: team\nmode: shadow\nmodel: { id: '"+id+"' }\ncomponents:\n  resize: { lambda: {} }\n")
		granted := strings.Join(read(t, stacktest.Template(t, cfg)).granting(t, "Handler", "bedrock:InvokeModel"), "")
		for _, part := range append(want, ":project/default") {
			assert.Contains(t, granted, part)
		}
	}
}

const everything = `
name: staging
mode: auto
operator: { phone: "+1 (202) 555-0100", email: oncall@example.com }
brief: { time: "7:05 am", timeZone: Europe/London }
deploy: { signoz: true, recoveries: 5, smsSpendLimit: 50 }
`

func TestEveryOptionImportedIntoAnotherStack(t *testing.T) {
	_, watched, found := strings.Cut(string(config.RRQ().Source()), "\ninngest:")
	require.True(t, found)
	cfg := parse(t, everything+"inngest:"+watched)
	app := stacktest.NewApp(t)
	platform := awscdk.NewStack(app, new("Platform"), nil)
	sentinel, err := stack.New(platform, "Watch", stack.Props{Config: cfg, Build: stacktest.Stub})
	require.NoError(t, err)
	suppress(sentinel)
	awscdk.Aspects_Of(platform).Add(cdknag.NewAwsSolutionsChecks(nil), nil)
	assembly := app.Synth(nil)
	artifact := assembly.GetStackByName(new("Platform"))
	synthesised, err := os.ReadFile(*artifact.TemplateFullPath())
	require.NoError(t, err)
	tpl := read(t, synthesised)
	requireWired(t, synthesised, cfg)

	t.Run("passes cdk-nag", func(t *testing.T) {
		reports, _ := filepath.Glob(filepath.Join(*assembly.Directory(), "*NagReport.csv"))
		require.Len(t, reports, 1)
		report, err := os.ReadFile(reports[0])
		require.NoError(t, err)
		assert.Contains(t, string(report), `"Compliant"`)
		for line := range strings.Lines(string(report)) {
			assert.NotRegexp(t, `"(Non-Compliant|UNKNOWN)"`, line)
		}
	})
	t.Run("shares no name with another deployment", func(t *testing.T) {
		taken := physicalNames(rrq(t))
		require.NotEmpty(t, taken)
		for _, name := range physicalNames(tpl) {
			assert.NotContains(t, taken, name)
		}
	})
	t.Run("packages the configuration beside each executable", func(t *testing.T) {
		packaged, err := filepath.Glob(filepath.Join(*assembly.Directory(), "asset.*", "sentinel.yaml"))
		require.NoError(t, err)
		require.Len(t, packaged, 4)
		for _, path := range packaged {
			text, err := os.ReadFile(path)
			require.NoError(t, err)
			assert.Equal(t, cfg.Source(), text)
			assert.FileExists(t, filepath.Join(filepath.Dir(path), "bootstrap"))
		}
	})
	t.Run("follows the configuration", func(t *testing.T) {
		assert.Equal(t, `"+12025550100"`, tpl.one(t, "SNS::Subscription", "Phone").get("Endpoint"))
		assert.Equal(t, `"oncall@example.com"`, tpl.one(t, "SNS::Subscription", "Email").get("Endpoint"))
		schedule := tpl.one(t, "Scheduler::Schedule", "")
		assert.Equal(t, `"cron(5 7 * * ? *)"`, schedule.get("ScheduleExpression"))
		assert.Equal(t, `"Europe/London"`, schedule.get("ScheduleExpressionTimezone"))
		var target struct{ Input string }
		require.NoError(t, json.Unmarshal(schedule.Properties["Target"], &target))
		assert.JSONEq(t, `{"scheduled":true}`, target.Input)
		assert.JSONEq(t, `{"MaximumConcurrency":5}`, tpl.one(t, "Lambda::EventSourceMapping", "Recoveries").get("ScalingConfig"))
		assert.Equal(t, "40", tpl.one(t, "CloudWatch::Alarm", "smsspend").get("Threshold"))
	})
	t.Run("opens SigNoz to the functions alone", func(t *testing.T) {
		ingress := tpl.one(t, "EC2::SecurityGroupIngress", "")
		assert.Equal(t, "4318-4318", ingress.get("FromPort")+"-"+ingress.get("ToPort"))
		assert.Contains(t, ingress.get("SourceSecurityGroupId"), "Senders")
		for _, group := range tpl.all("EC2::SecurityGroup", "") {
			assert.Empty(t, group.get("SecurityGroupIngress"))
		}
		instance := tpl.one(t, "EC2::Instance", "")
		assert.Contains(t, instance.get("SubnetId"), "Private")
		assert.Empty(t, instance.get("KeyName"))
		for _, id := range []string{"Forwarder", "Poller", "Handler"} {
			assert.Regexp(t, "Senders.*Private", tpl.one(t, "Lambda::Function", id).get("VpcConfig"))
		}
		assert.NotEmpty(t, tpl.one(t, "EC2::Route", "Private").get("NatGatewayId"))
	})
	t.Run("keeps SigNoz's data on an encrypted disk that outlives the stack", func(t *testing.T) {
		disk := tpl.one(t, "EC2::Volume", "")
		assert.Equal(t, "true", disk.get("Encrypted"))
		assert.Equal(t, "RetainExceptOnCreate", disk.DeletionPolicy)
		assert.Contains(t, tpl.one(t, "EC2::Instance", "").get("UserData"), `{"Ref":"WatchSigNozDisk`)
	})
}

func physicalNames(tpl template) (names []string) {
	for _, each := range tpl.Resources {
		for property, value := range each.Properties {
			// These three name something that is not the resource itself.
			elsewhere := property == "MetricName" || property == "PolicyName" || each.Type == "AWS::Logs::SubscriptionFilter" && property == "LogGroupName"
			if strings.HasSuffix(property, "Name") && !elsewhere && !strings.Contains(string(value), `"Sentinel`) {
				names = append(names, each.Type+" "+each.get(property))
			}
		}
	}
	return names
}
