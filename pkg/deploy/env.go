// Package deploy owns what a running function learns from its deployment:
// environment variables, secrets and the SDK's settings.
package deploy

import (
	"fmt"
	"strings"
)

// Variable is the name of an environment variable, or of a key in the secret.
type Variable string

// The variables that the stack sets.
const (
	// ConfigPath is the configuration file. Unset, the built-in profile is used.
	ConfigPath        Variable = "SENTINEL_CONFIG"
	AlertsTable       Variable = "SENTINEL_ALERTS_TABLE"
	HeartbeatTable    Variable = "EC2_HEARTBEAT_TABLE"
	ObservationsQueue Variable = "SENTINEL_OBSERVATIONS_QUEUE_URL"
	AlertsQueue       Variable = "SENTINEL_ALERTS_QUEUE_URL"
	RecoveriesQueue   Variable = "SENTINEL_RECOVERIES_QUEUE_URL"
	DeadLettersQueue  Variable = "SENTINEL_DEAD_LETTERS_QUEUE_URL"
	FailedLogsQueue   Variable = "SENTINEL_FAILED_LOGS_QUEUE_URL"
	OperatorTopic     Variable = "AWS_SNS_ALERT_TOPIC_ARN"
	WorkBucket        Variable = "SENTINEL_WORK_BUCKET"
	// SecretID names the secret. Unset, secrets come from the environment alone.
	SecretID Variable = "SENTINEL_SECRET_ID"
)

// The keys of the secret. A variable of the same name wins over each.
const (
	CollectorEndpoint Variable = "SIGNOZ_ENDPOINT"
	CollectorKey      Variable = "SIGNOZ_API_KEY"
	InngestKey        Variable = "INNGEST_SIGNING_KEY"
)

// VoiceKey is the secret that holds one ElevenLabs account's API key.
func VoiceKey(account string) Variable { return Variable("ELEVENLABS_API_KEY_" + account) }

// The variables without which each function cannot start. The stack sets
// these, ConfigPath and SecretID, and nothing else.
var (
	ForwarderNeeds = []Variable{ObservationsQueue}
	PollerNeeds    = []Variable{AlertsTable, HeartbeatTable, ObservationsQueue, AlertsQueue, WorkBucket}
	HandlerNeeds   = []Variable{AlertsTable, HeartbeatTable, AlertsQueue, RecoveriesQueue, DeadLettersQueue, ObservationsQueue, OperatorTopic, WorkBucket}
	BriefNeeds     = []Variable{AlertsTable}
)

// Env is a function's environment.
type Env map[Variable]string

// ParseEnv reads KEY=value pairs, as os.Environ returns them.
func ParseEnv(pairs []string) Env {
	env := Env{}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		env[Variable(name)] = value
	}
	return env
}

// Require names every one of the variables that is not set.
func (e Env) Require(variables []Variable) error {
	var missing []string
	for _, variable := range variables {
		if e[variable] == "" {
			missing = append(missing, string(variable))
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("missing environment variables %s; the stack sets them, and `sentinel local` writes them for local runs", strings.Join(missing, ", "))
	}
	return nil
}
