package deploy_test

import (
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/pkg/deploy"
)

const (
	secretID = "app/sentinel/keys"
	named    = "SENTINEL_SECRET_ID=" + secretID
	// stale is longer than a secret's values are kept.
	stale = 11 * time.Minute
)

type vault struct {
	*deploy.Secrets
	t     *testing.T
	cloud *localaws.Cloud
	clock *clockwork.FakeClock
}

func newVault(t *testing.T, secret string, environ ...string) vault {
	v := vault{t: t, clock: clockwork.NewFakeClock()}
	v.cloud = localaws.New(t, v.clock)
	_, err := secretsmanager.NewFromConfig(v.cloud.Config()).CreateSecret(t.Context(), &secretsmanager.CreateSecretInput{Name: aws.String(secretID), SecretString: &secret})
	require.NoError(t, err)
	v.Secrets = deploy.NewSecrets(deploy.ParseEnv(environ), v.cloud.Config(), v.clock)
	return v
}

func (v vault) rotate(secret string) {
	_, err := secretsmanager.NewFromConfig(v.cloud.Config()).PutSecretValue(v.t.Context(), &secretsmanager.PutSecretValueInput{SecretId: aws.String(secretID), SecretString: &secret})
	require.NoError(v.t, err)
}

func (v vault) value(name deploy.Variable) string {
	value, err := v.Get(v.t.Context(), name)
	require.NoError(v.t, err)
	return value
}

func (v vault) reads() int { return len(v.cloud.CallsTo(localaws.SecretsManager, "GetSecretValue")) }

func (v vault) deny() (allow func()) {
	return v.cloud.Inject(localaws.Fault{Service: localaws.SecretsManager, Code: "AccessDeniedException"})
}

func TestTheEnvironmentWinsOverTheSecretEvenWhenEmpty(t *testing.T) {
	v := newVault(t, `{"SIGNOZ_API_KEY":"stored","SIGNOZ_ENDPOINT":"stored","ELEVENLABS_API_KEY_2":" pasted\n"}`,
		named, "SIGNOZ_API_KEY=a2V5==", "SIGNOZ_ENDPOINT=")
	assert.Equal(t, "a2V5==", v.value(deploy.CollectorKey))
	assert.Empty(t, v.value(deploy.CollectorEndpoint))
	assert.Zero(t, v.reads())

	assert.Equal(t, "pasted", v.value(deploy.VoiceKey("2")))
	assert.Empty(t, v.value(deploy.InngestKey))
	assert.Equal(t, 1, v.reads())
}

func TestWithoutASecretsNameNothingIsRead(t *testing.T) {
	v := newVault(t, `{"SIGNOZ_API_KEY":"stored"}`)
	assert.Empty(t, v.value(deploy.CollectorKey))
	assert.Zero(t, v.reads())
}

func TestARotatedKeyIsPickedUpWithoutARestart(t *testing.T) {
	v := newVault(t, `{"SIGNOZ_API_KEY":"old"}`, named)
	assert.Equal(t, "old", v.value(deploy.CollectorKey))
	v.rotate(`{"SIGNOZ_API_KEY":"new"}`)
	assert.Equal(t, "old", v.value(deploy.CollectorKey))
	v.clock.Advance(stale)
	assert.Equal(t, "new", v.value(deploy.CollectorKey))
	assert.Equal(t, 2, v.reads())
}

func TestTheLastValuesServeWhileARefreshFails(t *testing.T) {
	for name, spoil := range map[string]func(vault){
		"denied":  func(v vault) { v.deny() },
		"garbled": func(v vault) { v.rotate(`{"SIGNOZ_API_KEY":`) },
		"null":    func(v vault) { v.rotate(`null`) },
	} {
		t.Run(name, func(t *testing.T) {
			v := newVault(t, `{"SIGNOZ_API_KEY":"old"}`, named)
			v.value(deploy.CollectorKey)
			spoil(v)
			v.clock.Advance(stale)
			assert.Equal(t, "old", v.value(deploy.CollectorKey))
			assert.Equal(t, "old", v.value(deploy.CollectorKey))
			assert.Equal(t, 2, v.reads(), "a failed refresh is not repeated at every use")
		})
	}
}

func TestAFailedFirstReadIsAnErrorAndIsNotRemembered(t *testing.T) {
	v := newVault(t, `{"INNGEST_SIGNING_KEY":"stored"}`, named)
	allow := v.deny()
	_, err := v.InngestKey(t.Context())
	assert.ErrorContains(t, err, "read secret "+secretID)
	allow()
	assert.Equal(t, "stored", v.value(deploy.InngestKey))
}

func TestABadSecretIsNamedButNeverQuoted(t *testing.T) {
	for _, secret := range []string{`hunter2`, `"hunter2"`, `{"SIGNOZ_API_KEY":hunter2}`, `{"hunter2":12345}`, `{"SIGNOZ_API_KEY":"hunter2"`, `null`} {
		value, err := newVault(t, secret, named).Get(t.Context(), deploy.CollectorKey)
		assert.EqualError(t, err, "secret "+secretID+" is not a JSON object of strings", secret)
		assert.Empty(t, value)
	}
}

func TestEveryMissingVariableIsNamedAtOnce(t *testing.T) {
	env := deploy.ParseEnv([]string{"SENTINEL_ALERTS_TABLE=alerts", "EC2_HEARTBEAT_TABLE="})
	assert.NoError(t, env.Require([]deploy.Variable{deploy.AlertsTable}))
	assert.ErrorContains(t, env.Require([]deploy.Variable{deploy.AlertsTable, deploy.HeartbeatTable, deploy.WorkBucket}),
		"variables EC2_HEARTBEAT_TABLE, SENTINEL_WORK_BUCKET;")
}
