// Package deployable owns the checks that a configuration must pass before it is deployed.
//
// They are apart from package config because they link the phone and time-zone
// databases, which no function should pay for merely to read its configuration.
package deployable

import (
	"errors"
	"fmt"
	"maps"
	"net/mail"
	"regexp"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // The verdict on a zone must not depend on the machine.

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/phone"
)

// MaxLambdas is the most Lambda components in one deployment. Each takes one
// of CloudFormation's 500 resources and some of the handler's role.
const MaxLambdas = 300

// These names go into IAM policies, where a wildcard would widen a grant and an ARN would void it.
var (
	functionName = regexp.MustCompile(`^[\w-]{1,64}$`)
	logGroupName = regexp.MustCompile(`^[\w./#-]{1,512}$`)
	tableName    = regexp.MustCompile(`^[\w.-]{3,255}$`)
	bucketName   = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$`)
	roleName     = regexp.MustCompile(`^([\w+=,.@-]+/)*[\w+=,.@-]{1,64}$`)
	modelID      = regexp.MustCompile(`^(arn:[\w-]+:bedrock:[\w.:/-]+|[\w-]+\.[\w.:-]+)$`)
)

// Check returns every reason why cfg cannot be deployed, each a [config.Problem], or nil.
func Check(cfg *config.Config) error {
	c := &checker{cfg: cfg}
	c.operator()
	c.timeZone()
	c.tables()
	c.require(cfg.Model.ID == config.NoModel || modelID.MatchString(cfg.Model.ID), "model.id",
		"must be the id or ARN of a Bedrock model or inference profile, or none")
	c.require(len(cfg.OfKind(config.KindLambda)) <= MaxLambdas, "components",
		fmt.Sprintf("may hold at most %d lambda components; watch the rest from a deployment with another name", MaxLambdas))
	for _, component := range cfg.Sorted() {
		c.component(component)
	}
	return errors.Join(c.problems...)
}

type checker struct {
	cfg      *config.Config
	problems []error
}

func (c *checker) require(ok bool, key, reason string) {
	if !ok {
		c.problems = append(c.problems, c.cfg.Problem(key, reason))
	}
}

func (c *checker) operator() {
	operator := c.cfg.Operator
	acts := slices.ContainsFunc(alert.Types, func(t alert.Type) bool { return c.cfg.ModeFor(t) != alert.Shadow })
	c.require(!acts || operator.Phone != "" || operator.Email != "", "operator",
		"needs a phone or an email outside shadow mode, so that alarms and unanswered pages reach someone")
	if operator.Phone != "" {
		if _, err := phone.E164(operator.Phone); err != nil {
			c.require(false, "operator.phone", err.Error())
		}
	}
	if operator.Email != "" {
		parsed, err := mail.ParseAddress(operator.Email)
		_, domain, _ := strings.Cut(operator.Email, "@")
		c.require(err == nil && parsed.Address == operator.Email && strings.Contains(domain, "."), "operator.email",
			"must be one plain address, such as oncall@example.com")
	}
}

func (c *checker) timeZone() {
	zone := c.cfg.Brief.TimeZone
	_, err := time.LoadLocation(zone)
	c.require(err == nil && zone != "Local", "brief.timeZone",
		fmt.Sprintf("%q is not an IANA time zone; write it as in Europe/London or America/New_York", zone))
}

func (c *checker) table(key, name string) {
	c.require(tableName.MatchString(name), key, "must be a plain name of 3 to 255 letters, digits, dots, hyphens and underscores")
}

func (c *checker) tables() {
	own, host := c.cfg.Tables, c.cfg.Host
	c.table("tables.alerts", own.Alerts)
	c.table("tables.heartbeats", own.Heartbeats)
	c.require(own.Alerts != own.Heartbeats, "tables.heartbeats", "must differ from tables.alerts")
	if host.Jobs != nil {
		c.table("host.jobs.table", host.Jobs.Table)
		if host.Jobs.StatusIndex != "" {
			c.table("host.jobs.statusIndex", host.Jobs.StatusIndex)
		}
	}
	if host.Channels != nil {
		c.table("host.channels.table", host.Channels.Table)
	}
	if host.Users != nil {
		c.table("host.users.table", host.Users.Table)
	}
	if host.Inbox != nil {
		c.table("host.inbox.table", host.Inbox.Table)
	}
}

func (c *checker) component(component config.Component) {
	key := "components." + component.Name + "." + string(component.Kind())
	switch {
	case component.Lambda != nil:
		c.require(functionName.MatchString(component.Lambda.Function), key+".function", "must be at most 64 letters, digits, hyphens and underscores")
		c.require(logGroupName.MatchString(component.Lambda.LogGroup), key+".logGroup", "must be the log group's plain name")
	case component.Bucket != nil:
		c.require(bucketName.MatchString(component.Bucket.Name), key+".name", "must be the bucket's plain name, without s3:// or a path")
	case component.ElevenLabs != nil && component.ElevenLabs.UsageTable != "":
		c.table(key+".usageTable", component.ElevenLabs.UsageTable)
	case component.EC2 != nil:
		c.instances(key, component)
	}
}

// instances requires what it takes to confine the rights to launch and terminate to one component.
func (c *checker) instances(key string, component config.Component) {
	ec2, relaunched := component.EC2, component.Allows(alert.RelaunchEC2)
	c.require(!relaunched || roleName.MatchString(ec2.Role), key+".role",
		"RELAUNCH_EC2 needs the name (not the ARN) of the instances' IAM role, the only role that SENTINEL may pass to a replacement")
	for _, tag := range slices.Sorted(maps.Keys(ec2.Tags)) {
		c.require(!relaunched || !strings.HasPrefix(strings.ToLower(tag), "aws:"), key+".tags."+tag,
			"RELAUNCH_EC2 cannot put an aws: tag on a replacement; pick the instances out by tags of your own")
		c.require(!strings.Contains(tag+ec2.Tags[tag], "${"), key+".tags."+tag, "IAM would read ${ as a variable; use a tag without it")
	}
}
