package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rrq-factory/sentinel/pkg/alert"
)

// LongestWorker is Lambda's timeout ceiling, less the time that the handler needs around the call.
const LongestWorker = 28 * time.Minute

var deploymentName = regexp.MustCompile(`^[a-z][a-z0-9-]{0,23}$`)

// CheckName says why a deployment cannot have a name.
func CheckName(name string) error {
	if !deploymentName.MatchString(name) {
		return errors.New("must be at most 24 lower-case letters, digits and hyphens, starting with a letter")
	}
	return nil
}

// actionsByKind lists what can be done about each kind of component.
var actionsByKind = map[Kind][]alert.Action{
	KindLambda:   {alert.RestartLambda, alert.RotateAccount, alert.RetryS3Write, alert.RerunWorkflow, alert.SkipStep, alert.AbortJob},
	KindEC2:      {alert.RelaunchEC2, alert.RerunWorkflow, alert.SkipStep},
	KindWorkflow: {alert.RerunWorkflow},
}

func (c *Config) validate(p *problems) {
	if err := CheckName(c.Name); err != nil {
		p.add("name", err.Error())
	}
	p.require(alert.ValidID(c.Operator.Channel), "operator.channel", "must be a plain name without spaces")
	p.require(c.Limits.Deadline.Duration >= 2*alert.SweepMargin, "limits.deadline", "must be at least 6 minutes, since alerts are swept every 2")
	p.require(c.Limits.SharedCauseJobs >= 2, "limits.sharedCauseJobs", "must be at least 2")
	p.require(c.Model.Timeout.Duration <= 30*time.Second, "model.timeout", "must be at most 30 seconds")
	p.require(c.Deploy.Recoveries >= 2 && c.Deploy.Recoveries <= 1000, "deploy.recoveries", "must be from 2 to 1000")
	p.require(c.Telemetry.MaxPayloadBytes >= 64<<10, "telemetry.maxPayloadBytes", "must be at least 65536")
	p.require(c.Host.Channels == nil || c.Host.Jobs != nil, "host.channels", "needs host.jobs, which says whose job is whose")
	if at, err := parseClock(c.Brief.Time); err != nil {
		p.add("brief.time", fmt.Sprintf(`%q is not a time of day, such as "08:45"`, c.Brief.Time))
	} else {
		c.Brief.Time = at.Format("15:04")
	}
	if c.Inngest != nil {
		requireURL(p, "inngest.url", c.Inngest.URL)
	}
	c.Host.validate(p)
	for key, table := range map[string]string{"tables.alerts": c.Tables.Alerts, "tables.heartbeats": c.Tables.Heartbeats} {
		p.require(!slices.Contains(c.Host.tables(), table), key, "is also one of the host's tables; SENTINEL's need names of their own")
	}
	logGroups := map[string]string{}
	for _, component := range c.Sorted() {
		c.validateComponent(p, component)
		if lambda := component.Lambda; lambda != nil {
			other, taken := logGroups[lambda.LogGroup]
			p.require(!taken, "components."+component.Name+".lambda.logGroup", "is also the log group of "+other+"; each worker needs its own")
			logGroups[lambda.LogGroup] = component.Name
		}
	}
	p.require(len(c.OfKind(KindElevenLabs)) <= 1, "components", "may hold one elevenlabs component; list all the accounts in it")
}

func parseClock(text string) (time.Time, error) {
	text = strings.ToUpper(strings.ReplaceAll(text, " ", ""))
	if strings.HasSuffix(text, "M") {
		if !strings.Contains(text, ":") {
			return time.Parse("3PM", text)
		}
		return time.Parse(time.Kitchen, text)
	}
	return time.Parse("15:04", text)
}

func requireURL(p *problems, key, text string) {
	parsed, err := url.Parse(text)
	p.require(err == nil && parsed.Host != "" && (parsed.Scheme == "https" || parsed.Scheme == "http"), key, "must be a URL that starts with https://")
}

func (h Host) validate(p *problems) {
	if h.Jobs != nil {
		requireKeys(p, "host.jobs.keys", h.Jobs.Keys, []string{"{jobId}"})
	}
	if h.Channels != nil {
		requireKeys(p, "host.channels.keys", h.Channels.Keys, []string{"{channelId}", "{userId}"})
	}
	if h.Users != nil {
		requireKeys(p, "host.users.keys", h.Users.Keys, []string{"{userId}"})
	}
}

var slot = regexp.MustCompile(`\{\w+\}`)

func (h Host) tables() []string {
	return []string{cmp.Or(h.Jobs, &Jobs{}).Table, cmp.Or(h.Channels, &Channels{}).Table, cmp.Or(h.Users, &Users{}).Table, cmp.Or(h.Inbox, &Inbox{}).Table}
}

func requireKeys(p *problems, key string, shapes []KeyShape, anyOf []string, optional ...string) {
	known := slices.Concat(anyOf, optional)
	for i, shape := range shapes {
		values := strings.Join(slices.Collect(maps.Values(shape)), " ")
		key, named := fmt.Sprintf("%s.%d", key, i), slices.ContainsFunc(anyOf, func(id string) bool { return strings.Contains(values, id) })
		p.require(named && len(shape) <= 2, key, "needs one or two attributes, one of them holding "+strings.Join(anyOf, " or "))
		for _, used := range slot.FindAllString(values, -1) {
			p.require(slices.Contains(known, used), key, fmt.Sprintf("SENTINEL has no %s to fill in here, only %s", used, strings.Join(known, ", ")))
		}
	}
}

func (c *Config) validateComponent(p *problems, component Component) {
	key := "components." + component.Name
	p.require(alert.ValidID(component.Name), key, "a component's name may hold letters, digits, hyphens, dots and underscores")
	if len(component.kinds()) != 1 {
		p.add(key, "needs exactly one of lambda, ec2, workflow, table, bucket and elevenlabs")
		return
	}
	p.require(component.Step == 0 || c.Host.Jobs != nil, key+".step", "needs host.jobs, which says where a job stands")
	for i, action := range component.Actions {
		if reason := c.whyNot(component, action); reason != "" {
			p.add(fmt.Sprintf("%s.actions.%d", key, i), string(action)+" "+reason)
		}
	}
	key += "." + string(component.Kind())
	switch component.Kind() {
	case KindLambda:
		own, lambda := c.Names().Functions(), component.Lambda
		p.require(!slices.Contains(own, lambda.Function) && !slices.Contains(own, strings.TrimPrefix(lambda.LogGroup, "/aws/lambda/")),
			key, "is one of SENTINEL's own functions; forwarding its logs would loop without end")
		p.require(!strings.ContainsAny(lambda.Function, ":/ *"), key+".function", "must be the function's plain name, not an ARN or an alias")
		p.require(lambda.Timeout.Duration <= LongestWorker, key+".timeout", "must be at most 28 minutes, or the handler could not wait for the result")
	case KindWorkflow:
		p.require(c.Inngest != nil, key, "needs the top-level inngest section")
		workflow := component.Workflow
		p.require(workflow.MaxStep.Duration == 0 || c.Host.Jobs != nil, key+".maxStep", "needs host.jobs, which says where a job stands")
		p.require(workflow.JobField == "" || workflow.Event != "", key+".event", "is required with jobField")
		if workflow.Follows != nil {
			c.requireComponent(p, key+".follows.component", workflow.Follows.Component, KindWorkflow)
		}
	case KindBucket:
		for i, asset := range component.Bucket.Assets {
			key := fmt.Sprintf("%s.assets.%d", key, i)
			p.require(strings.Contains(asset.Key, "{jobId}"), key+".key", "must hold {jobId}")
			if c.requireComponent(p, key+".producer", asset.Producer, KindLambda) {
				p.require(c.Components[asset.Producer].Step != 0, key+".producer", "needs a step, after which the asset is expected")
			}
		}
	case KindElevenLabs:
		p.require(component.ElevenLabs.NearLimit <= 1, key+".nearLimit", "must be a share from 0 to 1, such as 0.9")
		requireURL(p, key+".url", component.ElevenLabs.URL)
		requireKeys(p, key+".usageKeys", component.ElevenLabs.UsageKeys, []string{"{accountId}"}, "{month}", "{date}")
	case KindEC2, KindTable:
	}
}

func (c *Config) requireComponent(p *problems, key, name string, kind Kind) bool {
	found := c.Components[name].Kind() == kind
	if !found {
		nearest := Nearest(name, slices.Sorted(maps.Keys(c.Components)))
		p.add(key, fmt.Sprintf("%q is not a %s component; did you mean %q?", name, kind, nearest))
	}
	return found
}

// whyNot explains why a component cannot allow an action, or returns "".
func (c *Config) whyNot(component Component, action alert.Action) string {
	voice := c.Voice()
	switch {
	case !slices.Contains(actionsByKind[component.Kind()], action):
		return "does not apply to a " + string(component.Kind()) + " component"
	case component.UnsafeToRepeat && !action.GivesUp():
		return "would repeat a component that is marked unsafeToRepeat"
	case action.GivesUp() && c.Host.Jobs == nil:
		return "needs host.jobs, the table that it writes to"
	case action == alert.RerunWorkflow && c.Inngest == nil:
		return "needs the top-level inngest section"
	case action == alert.RotateAccount && (voice == nil || voice.UsageTable == ""):
		return "needs an elevenlabs component with a usageTable"
	}
	return ""
}
