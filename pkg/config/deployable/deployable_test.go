package deployable_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/config/deployable"
)

const (
	shadow = "mode: shadow\n"
	worker = "components:\n  resize: { lambda: {} }\n"
)

// check puts the name on line 1, so text begins on line 2.
func check(t *testing.T, text string) error {
	cfg, err := config.Parse("team.yaml", []byte("name: team\n"+text))
	require.NoError(t, err)
	return deployable.Check(cfg)
}

func TestTheBuiltInProfileIsDeployable(t *testing.T) {
	assert.NoError(t, deployable.Check(config.RRQ()))
}

func TestWhatCanBeDeployedIsAccepted(t *testing.T) {
	for _, text := range []string{
		shadow + worker,
		"mode: auto\noperator: { phone: +1 202 555 0100 }\n" + worker,
		"mode: review\noperator: { email: on.call+sentinel@example.co.uk }\n" + worker,
		shadow + "brief: { timeZone: America/Argentina/Buenos_Aires }\n" + worker,
		shadow + "model: { id: 'arn:aws:bedrock:us-east-1:000000000000:application-inference-profile/abc123' }\n" + worker,
		shadow + "components:\n  render: { ec2: { tags: { 'aws:autoscaling:groupName': render } } }\n",
		shadow + "components:\n  render: { ec2: { tags: { Job: render }, role: service-role/render }, actions: [RELAUNCH_EC2] }\n",
	} {
		assert.NoError(t, check(t, text), text)
	}
}

func TestEachFaultIsBlamedOnItsKeyAndLine(t *testing.T) {
	relaunch := func(ec2 string) string {
		return shadow + "components:\n  render:\n    actions: [RELAUNCH_EC2]\n    ec2: " + ec2 + "\n"
	}
	for text, want := range map[string]string{
		"mode: auto\n" + worker: "team.yaml:1: operator: needs a phone or an email",
		shadow + "modes: { LAMBDA_ERROR: review }\noperator: { console: Ops }\n" + worker: "team.yaml:4: operator: needs a phone or an email",
		shadow + "operator:\n  phone: 202 555 0100\n" + worker:                            "team.yaml:4: operator.phone: the phone number does not start with +",
		shadow + "operator:\n  email: oncall\n" + worker:                                  "team.yaml:4: operator.email: ",
		shadow + "operator:\n  email: oncall@localhost\n" + worker:                        "team.yaml:4: operator.email: ",
		shadow + "operator:\n  email: On Call <oncall@example.com>\n" + worker:            "team.yaml:4: operator.email: ",
		shadow + "operator:\n  email: a@example.com, b@example.com\n" + worker:            "team.yaml:4: operator.email: ",
		shadow + "brief:\n  timeZone: Pacific Time\n" + worker:                            `team.yaml:4: brief.timeZone: "Pacific Time" is not`,
		shadow + "brief:\n  timeZone: Local\n" + worker:                                   "team.yaml:4: brief.timeZone: ",
		shadow + "model: { id: 'anthropic.*' }\n" + worker:                                "team.yaml:3: model.id: ",
		shadow + "tables: { alerts: same, heartbeats: same }\n" + worker:                  "team.yaml:3: tables.heartbeats: must differ",
		shadow + "host:\n  users: { table: 'user-*' }\n" + worker:                         "team.yaml:4: host.users.table: ",
		shadow + "components:\n  a.b: { lambda: {} }\n":                                   "components.a.b.lambda.function: ",
		relaunch("{ tags: { Job: render } }"):                                             "team.yaml:6: components.render.ec2.role: RELAUNCH_EC2 needs",
		relaunch("{ tags: { Job: render }, role: 'arn:aws:iam::0:role/r' }"):              "team.yaml:6: components.render.ec2.role: ",
		relaunch("{ tags: { Job: render }, role: '*' }"):                                  "team.yaml:6: components.render.ec2.role: ",
		relaunch("{ tags: { 'aws:x': render }, role: render }"):                           "team.yaml:6: components.render.ec2.tags.aws:x: ",
		relaunch("{ tags: { Job: '${aws:userid}' }, role: render }"):                      "team.yaml:6: components.render.ec2.tags.Job: ",
	} {
		assert.ErrorContains(t, check(t, text), want, text)
	}
}

func TestEveryFaultIsReportedAtOnce(t *testing.T) {
	err := check(t, "mode: auto\nbrief: { timeZone: Mars }\n"+worker)
	assert.ErrorContains(t, err, "operator: ")
	assert.ErrorContains(t, err, "brief.timeZone: ")
}

func TestMoreLambdasThanAStackHoldsAreRefused(t *testing.T) {
	var text strings.Builder
	for i := range deployable.MaxLambdas {
		fmt.Fprintf(&text, "  worker-%d: { lambda: {} }\n", i)
	}
	assert.ErrorContains(t, check(t, shadow+worker+text.String()), "team.yaml:3: components: may hold at most 300")
}
