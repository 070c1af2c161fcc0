// Package config owns the one YAML file that declares what SENTINEL watches.
//
// [Parse] returns a configuration with every default filled in and every
// cross-reference checked, so its readers need no fallbacks of their own.
package config

import (
	"maps"
	"slices"

	"github.com/rrq-factory/sentinel/pkg/alert"
)

// Config is the whole file.
type Config struct {
	// Name prefixes the deployed resources, so that one account can hold several deployments.
	Name string `yaml:"name" jsonschema:"required"`
	// Mode is how far SENTINEL may go by itself.
	Mode alert.Mode `yaml:"mode" jsonschema:"required"`
	// Modes overrides the mode for single alert types.
	Modes map[alert.Type]alert.Mode `yaml:"modes"`
	// Severities overrides the severity of single alert types. A failure that the worker survived stays MEDIUM.
	Severities map[alert.Type]alert.Severity `yaml:"severities"`
	// Operator is whoever runs SENTINEL, and hears of what no tenant owns.
	Operator Operator `yaml:"operator"`
	// Components are the things watched, by name.
	Components map[string]Component `yaml:"components" jsonschema:"required"`
	// Host describes the watched platform's own tables.
	Host Host `yaml:"host"`
	// Inngest locates the workflow engine. Workflow components and RERUN_WORKFLOW need it.
	Inngest *Inngest `yaml:"inngest"`
	// Model is the Bedrock model that plans recoveries.
	Model Model `yaml:"model"`
	// Limits bound what SENTINEL does.
	Limits Limits `yaml:"limits"`
	// Brief schedules the morning brief.
	Brief Brief `yaml:"brief"`
	// Telemetry shapes the OTLP export.
	Telemetry Telemetry `yaml:"telemetry"`
	// Tables names SENTINEL's own two tables.
	Tables Tables `yaml:"tables"`
	// Deploy holds what only the stack reads.
	Deploy Deploy `yaml:"deploy"`

	source []byte
	origin origin
}

// Operator is whoever runs SENTINEL, and hears of what no tenant owns.
type Operator struct {
	// Phone is a number in international form, such as "+1 202 555 0100".
	Phone string `yaml:"phone"`
	// Email is one address. Its owner must confirm the subscription once.
	Email string `yaml:"email"`
	// Channel is where alerts without an owner are filed.
	Channel string `yaml:"channel"`
	// User is the host's user whose inbox gets those alerts. The HIGH ones also go to the topic.
	User string `yaml:"user"`
	// Console is where a text tells its reader to look.
	Console string `yaml:"console"`
}

// Inngest locates the workflow engine's REST API.
type Inngest struct {
	// App is the app's id.
	App string `yaml:"app" jsonschema:"required"`
	// URL is the base of the REST API.
	URL string `yaml:"url"`
	// Environment selects a branch environment.
	Environment string `yaml:"environment"`
}

// NoModel as the model's id leaves all planning to the rules.
const NoModel = "none"

// Model is the Bedrock model that plans recoveries.
type Model struct {
	// ID is a model or inference profile id, or "none" to plan by rules alone.
	ID string `yaml:"id"`
	// Timeout is how long the model may take before the rules plan instead.
	Timeout Duration `yaml:"timeout"`
	// DailyBudget is in US dollars a UTC day. Past it, the rules plan.
	DailyBudget float64 `yaml:"dailyBudget"`
	// InputPrice is in US dollars a million tokens.
	InputPrice float64 `yaml:"inputPrice"`
	// OutputPrice is in US dollars a million tokens.
	OutputPrice float64 `yaml:"outputPrice"`
}

// Limits bound what SENTINEL does, across all its concurrent functions.
type Limits struct {
	// Deadline is the time within which a HIGH alert is resolved or texted.
	Deadline Duration `yaml:"deadline"`
	// QuietSpell is the gap after which a failure's return is a new alert.
	QuietSpell Duration `yaml:"quietSpell"`
	// Flaps is the number of quick returns at which a failure is escalated instead of fixed again.
	Flaps int `yaml:"flaps"`
	// InvestigationsPerMinute is how many alerts may be planned in a minute. The rest wait.
	InvestigationsPerMinute int `yaml:"investigationsPerMinute"`
	// RelaunchesPerJob is how many replacement instances one job may get.
	RelaunchesPerJob int `yaml:"relaunchesPerJob"`
	// RelaunchesPerDay is how many replacement instances the deployment may launch in a day.
	RelaunchesPerDay int `yaml:"relaunchesPerDay"`
	// TextsPerHour is for each channel. The rest of that hour's texts are folded into one.
	TextsPerHour int `yaml:"textsPerHour"`
	// SharedCauseJobs is how many jobs must fail alike, within the window, to count as one cause.
	SharedCauseJobs int `yaml:"sharedCauseJobs"`
	// SharedCauseWindow is the time within which those jobs must fail.
	SharedCauseWindow Duration `yaml:"sharedCauseWindow"`
	// MetricsEvery is how often the paid CloudWatch metrics are read.
	MetricsEvery Duration `yaml:"metricsEvery"`
	// HighAfter is how long a blind check, or expected activity that has stopped, stays MEDIUM.
	HighAfter Duration `yaml:"highAfter"`
}

// Brief schedules the morning brief.
type Brief struct {
	// Time is on the 24-hour clock, such as "08:45".
	Time string `yaml:"time"`
	// TimeZone is an IANA name, such as Europe/London.
	TimeZone string `yaml:"timeZone"`
}

// Telemetry shapes the OTLP export. The endpoint and key are secrets, kept elsewhere.
type Telemetry struct {
	// KeyHeader carries the key: signoz-ingestion-key, or dd-api-key for Datadog.
	KeyHeader string `yaml:"keyHeader"`
	// Headers are sent with every request.
	Headers map[string]string `yaml:"headers"`
	// MaxPayloadBytes caps one request before compression.
	MaxPayloadBytes int `yaml:"maxPayloadBytes"`
	// Service is the service.name of the workers' logs.
	Service string `yaml:"service"`
	// Environment is sent as deployment.environment.
	Environment string `yaml:"environment"`
}

// Tables names SENTINEL's own two tables.
type Tables struct {
	// Alerts holds the alerts and the rest of SENTINEL's state.
	Alerts string `yaml:"alerts"`
	// Heartbeats holds the instances' heartbeats.
	Heartbeats string `yaml:"heartbeats"`
}

// Deploy holds what only the stack reads.
type Deploy struct {
	// Recoveries is how many recoveries may run at once.
	Recoveries int `yaml:"recoveries"`
	// SMSSpendLimit is the account's monthly SMS limit in US dollars; an alarm fires near it.
	SMSSpendLimit float64 `yaml:"smsSpendLimit"`
	// SigNoz also deploys a self-hosted SigNoz on EC2.
	SigNoz bool `yaml:"signoz"`
}

// Source returns the text that the configuration was parsed from.
func (c *Config) Source() []byte { return c.source }

// ModeFor is the mode that applies to one type of alert.
func (c *Config) ModeFor(t alert.Type) alert.Mode {
	if mode, overridden := c.Modes[t]; overridden {
		return mode
	}
	return c.Mode
}

// Policy gives the state machine its limits.
func (c *Config) Policy() alert.Policy {
	return alert.Policy{Deadline: c.Limits.Deadline.Duration, QuietSpell: c.Limits.QuietSpell.Duration, FlapLimit: c.Limits.Flaps}
}

// Sorted returns the components in order of name.
func (c *Config) Sorted() []Component {
	components := make([]Component, 0, len(c.Components))
	for _, name := range slices.Sorted(maps.Keys(c.Components)) {
		components = append(components, c.Components[name])
	}
	return components
}

// OfKind returns the components of one kind, in order of name.
func (c *Config) OfKind(kind Kind) []Component {
	return slices.DeleteFunc(c.Sorted(), func(each Component) bool { return each.Kind() != kind })
}

// Voice returns the settings of the one elevenlabs component, or nil if there is none.
func (c *Config) Voice() *ElevenLabs {
	if voices := c.OfKind(KindElevenLabs); len(voices) > 0 {
		return voices[0].ElevenLabs
	}
	return nil
}

// Names are the physical names of a deployment's resources.
type Names struct {
	Stack, Topic, Secret              string
	Forwarder, Poller, Handler, Brief string // functions
	Observations, Alerts, Recoveries  string // queues
	DeadLetters, FailedLogs           string // queues that hold what could not be processed
	MetricNamespace                   string
}

// Names derives every resource's name, so that the stack and the CLI agree without asking each other.
func (c *Config) Names() Names {
	prefix := c.Name + "-sentinel"
	return Names{
		Stack: prefix, Topic: prefix + "-alerts", Secret: c.Name + "/sentinel/settings",
		Forwarder: prefix + "-forwarder", Poller: prefix + "-poller", Handler: prefix + "-handler", Brief: prefix + "-brief",
		Observations: prefix + "-observations", Alerts: prefix + "-alerts", Recoveries: prefix + "-recoveries",
		DeadLetters: prefix + "-dead-letters", FailedLogs: prefix + "-failed-logs",
		MetricNamespace: "Sentinel/" + c.Name,
	}
}

// Functions lists the four functions.
func (n Names) Functions() []string { return []string{n.Forwarder, n.Poller, n.Handler, n.Brief} }

// WorkBucket names the bucket of saved inputs and receipts. Bucket names are global, hence the suffix.
func (c *Config) WorkBucket(account, region string) string {
	return c.Name + "-sentinel-" + account + "-" + region
}
