package config

import (
	"regexp"
	"strings"
	"time"
)

func or[T comparable](field *T, fallback T) {
	var unset T
	if *field == unset {
		*field = fallback
	}
}

func orList[T any](field *[]T, fallback ...T) {
	if len(*field) == 0 {
		*field = fallback
	}
}

func minutes(n time.Duration) Duration { return Duration{n * time.Minute} }

// settleCase gives their one spelling to the free-text values whose letter case means nothing.
func (c *Config) settleCase() {
	c.Name = strings.ToLower(c.Name)
	if strings.EqualFold(c.Model.ID, NoModel) {
		c.Model.ID = NoModel
	}
	switch zone := c.Brief.TimeZone; {
	case strings.EqualFold(zone, "UTC"):
		c.Brief.TimeZone = "UTC"
	case strings.Contains(zone, "/") && (zone == strings.ToLower(zone) || zone == strings.ToUpper(zone)):
		// No real Area/City is in one case, and nearly all begin each word with a capital.
		c.Brief.TimeZone = wordStart.ReplaceAllStringFunc(strings.ToLower(zone), strings.ToUpper)
	}
}

var wordStart = regexp.MustCompile(`(^|[/_-])[a-z]`)

func (c *Config) fillDefaults() {
	or(&c.Operator.Channel, "operator")
	or(&c.Operator.Console, "the sentinel CLI")
	or(&c.Tables.Alerts, c.Name+"-sentinel-alerts")
	or(&c.Tables.Heartbeats, c.Name+"-ec2-heartbeats")
	or(&c.Brief.Time, "08:45")
	or(&c.Brief.TimeZone, "UTC")
	or(&c.Deploy.Recoveries, 2)
	or(&c.Deploy.SMSSpendLimit, 1)

	or(&c.Model.ID, "us.anthropic.claude-haiku-4-5-20251001-v1:0")
	or(&c.Model.Timeout, Duration{10 * time.Second})
	or(&c.Model.DailyBudget, 1)
	or(&c.Model.InputPrice, 1.10)
	or(&c.Model.OutputPrice, 5.50)

	or(&c.Telemetry.KeyHeader, "signoz-ingestion-key")
	or(&c.Telemetry.MaxPayloadBytes, 4<<20)
	or(&c.Telemetry.Service, c.Name)
	or(&c.Telemetry.Environment, "production")

	if c.Inngest != nil {
		or(&c.Inngest.URL, "https://api.inngest.com")
	}
	c.Limits.fillDefaults()
	c.Host.fillDefaults()
	for name, component := range c.Components {
		component.Name = name
		component.fillDefaults()
		c.Components[name] = component
	}
}

func (l *Limits) fillDefaults() {
	or(&l.Deadline, minutes(30))
	or(&l.QuietSpell, minutes(60))
	or(&l.Flaps, 3)
	or(&l.InvestigationsPerMinute, 50)
	or(&l.RelaunchesPerJob, 2)
	or(&l.RelaunchesPerDay, 10)
	or(&l.TextsPerHour, 3)
	or(&l.SharedCauseJobs, 5)
	or(&l.SharedCauseWindow, minutes(10))
	or(&l.MetricsEvery, minutes(10))
	or(&l.HighAfter, minutes(30))
}

func (h *Host) fillDefaults() {
	if jobs := h.Jobs; jobs != nil {
		orList(&jobs.Keys, KeyShape{"jobId": "{jobId}"})
		orList(&jobs.Running, "picked_up", "in_progress")
		or(&jobs.Complete, "complete")
		or(&jobs.Failed, "failed")
		fields := &jobs.Fields
		or(&fields.User, "userId")
		or(&fields.Channel, "channelId")
		or(&fields.Status, "status")
		or(&fields.Step, "currentStep")
		or(&fields.StepName, "currentStepName")
		or(&fields.StepStatus, "stepStatus")
		or(&fields.UpdatedAt, "lastUpdatedAt")
		or(&fields.CreatedAt, "createdAt")
		or(&fields.FailedStep, "failedStep")
		or(&fields.FailureReason, "failureReason")
		or(&fields.FailedAt, "failedAt")
		or(&fields.Skipped, "skippedSteps")
	}
	if channels := h.Channels; channels != nil {
		orList(&channels.Keys, KeyShape{"channelId": "{channelId}"})
		orList(&channels.Autopilot, "AUTOPILOT")
		or(&channels.ChannelField, "channelId")
		or(&channels.UserField, "userId")
		or(&channels.ModeField, "channelMode")
	}
	if users := h.Users; users != nil {
		orList(&users.Keys, KeyShape{"userId": "{userId}"})
		or(&users.PhoneField, "alertPhoneNumber")
	}
}

func (c *Component) fillDefaults() {
	if lambda := c.Lambda; lambda != nil {
		or(&lambda.Function, c.Name)
		or(&lambda.LogGroup, "/aws/lambda/"+lambda.Function)
		or(&lambda.LogTag, c.Name)
		or(&lambda.Timeout, minutes(15))
	}
	if ec2 := c.EC2; ec2 != nil {
		or(&ec2.JobTag, "JobId")
		or(&ec2.Silence, minutes(15))
		or(&ec2.MaxRun, minutes(120))
		or(&ec2.NoProgress, minutes(30))
	}
	if c.Workflow != nil && c.Workflow.Follows != nil {
		or(&c.Workflow.Follows.Within, minutes(30))
	}
	if voice := c.ElevenLabs; voice != nil {
		or(&voice.URL, "https://api.elevenlabs.io")
		or(&voice.NearLimit, 0.9)
		or(&voice.UsedField, "usedChars")
		orList(&voice.UsageKeys, KeyShape{"accountId": "{accountId}", "monthKey": "{month}"})
	}
}
