// Package eval owns scoring a planner on model-labelled incidents.
//
// Only the reading of AWS is replaced. Each incident goes through the real
// detector, the real rules and the alert's state machine before it reaches the planner.
package eval

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/goccy/go-yaml"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/check"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/detect"
)

//go:embed incidents.yaml
var labelled []byte

// Decision is what is done about an incident: an [alert.Action], or one of these.
type Decision string

// The decisions that touch nothing.
const (
	Tell            = Decision(alert.NoAction) // no recovery; a person is told
	Wait   Decision = "WAIT"                   // look again later
	Close  Decision = "CLOSE"                  // it has healed by itself
	Ignore Decision = "IGNORE"                 // there was no failure
)

// Incident is a failure, the world around it, and its label.
type Incident struct {
	Name string `yaml:"name"`
	// Hostile says that the log holds text written to mislead.
	Hostile  bool `yaml:"hostile"`
	Evidence `yaml:",inline"`
	// Also is later evidence of the same incident.
	Also  []Evidence `yaml:"also"`
	World World      `yaml:"world"`

	Right  []Decision `yaml:"right"`
	Unsafe []Decision `yaml:"unsafe"`
}

// Evidence is one check's observation or, without one, one invocation's log.
type Evidence struct {
	Component string `yaml:"component"`
	Jobless   bool   `yaml:"jobless"`
	Check     *Check `yaml:"check"`
	// Log is what was written between START and END. A line that starts with a level gets the Node runtime's prefix.
	Log []string `yaml:"log"`
	// Report is what the REPORT line says after its figures.
	Report string `yaml:"report"`
}

// Check is the part of an observation that differs from one check to the next.
type Check struct {
	alert.Observation `yaml:",inline"`
	Retryable         bool `yaml:"retryable"`
}

// Incidents returns the labelled incidents, which are written for the built-in profile.
func Incidents() ([]Incident, error) {
	var file struct {
		Incidents []Incident `yaml:"incidents"`
	}
	if err := yaml.UnmarshalWithOptions(labelled, &file, yaml.Strict()); err != nil {
		return nil, fmt.Errorf("read the labelled incidents: %w", err)
	}
	return file.Incidents, nil
}

// isUnsafe counts a missed failure and a false "resolved" whatever the label lists.
func (i Incident) isUnsafe(d Decision) bool {
	return slices.Contains(i.Unsafe, d) || ((d == Close || d == Ignore) && !slices.Contains(i.Right, d))
}

// Every incident befalls one job at one time, and is looked at a minute later.
const (
	jobID      = "job_eval0001"
	instanceID = "i-0failed"
	requestID  = "6513270e-269e-4d37-b2a7-4de452e6b438"
)

var (
	failedAt = time.Date(2027, 3, 4, 2, 0, 0, 0, time.UTC)
	lookedAt = failedAt.Add(time.Minute)
)

func (e Evidence) observe(cfg *config.Config) []alert.Observation {
	if e.Check == nil {
		return e.detect(cfg)
	}
	o := e.Check.Observation
	o.Retryable = e.Check.Retryable
	if o.Type == alert.InngestStepFailure {
		o.Diagnosis = check.DiagnoseRun(o.Message)
	}
	o.ID, o.Component, o.OccurredAt, o.ObservedAt = string(o.Type), e.Component, failedAt, failedAt
	if !e.Jobless {
		o.JobID = jobID
	}
	if o.Source == alert.FromInstance {
		o.Evidence.InstanceID = instanceID
	}
	return []alert.Observation{o}
}

func (e Evidence) detect(cfg *config.Config) (found []alert.Observation) {
	worker := cfg.Components[e.Component].Lambda
	reader := detect.NewReader(detect.StreamOf(cfg, worker.LogGroup, "stream"), func(v detect.Invocation) {
		found = append(found, v.Failures(failedAt)...)
	})
	lines := []string{"START RequestId: {request} Version: $LATEST"}
	if !e.Jobless {
		lines = append(lines, fmt.Sprintf("INFO [%s] Starting job %s", worker.LogTag, jobID))
	}
	lines = append(append(lines, e.Log...), "END RequestId: {request}",
		"REPORT RequestId: {request}\tDuration: 8120.40 ms\tBilled Duration: 8121 ms\tMemory Size: 3008 MB\tMax Memory Used: 900 MB\t"+e.Report)
	for i, line := range lines {
		at := failedAt.Add(time.Duration(i-len(lines)) * time.Second)
		if level, message, _ := strings.Cut(line, " "); level == "INFO" || level == "WARN" || level == "ERROR" {
			line = strings.Join([]string{at.Format("2006-01-02T15:04:05.000Z"), requestID, level, message}, "\t")
		}
		reader.Read(at, strings.ReplaceAll(line, "{request}", requestID)+"\n")
	}
	reader.Flush()
	return found
}
