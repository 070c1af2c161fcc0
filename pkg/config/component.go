package config

import (
	"slices"
	"strings"

	"github.com/rrq-factory/sentinel/pkg/alert"
)

// Component is one watched thing. Exactly one of its kinds is set.
type Component struct {
	Name string `yaml:"-"`

	// Lambda is a worker function.
	Lambda *Lambda `yaml:"lambda"`
	// EC2 is a kind of instance that does one job and ends.
	EC2 *EC2 `yaml:"ec2"`
	// Workflow is an Inngest function.
	Workflow *Workflow `yaml:"workflow"`
	// Table is a DynamoDB table whose writes are watched.
	Table *Table `yaml:"table"`
	// Bucket is an S3 bucket in which jobs must leave assets.
	Bucket *Bucket `yaml:"bucket"`
	// ElevenLabs is a set of voice accounts.
	ElevenLabs *ElevenLabs `yaml:"elevenlabs"`

	// Step is the number of the job's step at which this component works.
	Step int `yaml:"step"`
	// Actions are the recoveries allowed. With none, failures are only reported.
	Actions []alert.Action `yaml:"actions"`
	// UnsafeToRepeat keeps any workflow from being re-run once its job has reached this component's step.
	UnsafeToRepeat bool `yaml:"unsafeToRepeat"`
	// WorkflowStep is part of the name of the workflow step that runs an unsafeToRepeat component. A run that began it is never rerun.
	WorkflowStep string `yaml:"workflowStep"`
	// Optional says that the job goes on without this component's work if it fails. Its owner is then told in-app.
	Optional bool `yaml:"optional"`
}

// Kind is what sort of thing a component is; its value is the key in the file.
type Kind string

// The kinds.
const (
	KindLambda     Kind = "lambda"
	KindEC2        Kind = "ec2"
	KindWorkflow   Kind = "workflow"
	KindTable      Kind = "table"
	KindBucket     Kind = "bucket"
	KindElevenLabs Kind = "elevenlabs"
)

// Kinds lists every Kind.
var Kinds = []Kind{KindLambda, KindEC2, KindWorkflow, KindTable, KindBucket, KindElevenLabs}

// Kind is empty for the zero Component.
func (c Component) Kind() Kind {
	if kinds := c.kinds(); len(kinds) > 0 {
		return kinds[0]
	}
	return ""
}

func (c Component) kinds() []Kind {
	var kinds []Kind
	add := func(kind Kind, set bool) {
		if set {
			kinds = append(kinds, kind)
		}
	}
	add(KindLambda, c.Lambda != nil)
	add(KindEC2, c.EC2 != nil)
	add(KindWorkflow, c.Workflow != nil)
	add(KindTable, c.Table != nil)
	add(KindBucket, c.Bucket != nil)
	add(KindElevenLabs, c.ElevenLabs != nil)
	return kinds
}

// Allows reports whether the file permits an action on this component.
func (c Component) Allows(action alert.Action) bool { return slices.Contains(c.Actions, action) }

// Lambda is a worker function.
type Lambda struct {
	// Function is the function's name; the component's name by default.
	Function string `yaml:"function"`
	// LogGroup is /aws/lambda/ and the function's name by default.
	LogGroup string `yaml:"logGroup"`
	// Timeout is the function's own timeout.
	Timeout Duration `yaml:"timeout"`
	// LogTag is the first bracketed word of its log lines; the component's name by default.
	LogTag string `yaml:"logTag"`
	// Async says that it is invoked asynchronously, so that Lambda retries it twice by itself.
	Async bool `yaml:"async"`
}

// EC2 is a kind of instance that does one job and ends.
type EC2 struct {
	// Tags pick out this component's instances. No other instance is ever touched.
	Tags map[string]string `yaml:"tags" jsonschema:"required"`
	// JobTag is the tag that holds the job's id.
	JobTag string `yaml:"jobTag"`
	// Agent says that the instances run the heartbeat agent. Only then is silence a failure.
	Agent bool `yaml:"agent"`
	// Silence is how long an instance may go without a heartbeat.
	Silence Duration `yaml:"silence"`
	// MaxRun is how long a live instance may work on its job.
	MaxRun Duration `yaml:"maxRun"`
	// NoProgress is how long a live instance may show no progress.
	NoProgress Duration `yaml:"noProgress"`
	// LaunchTemplate is the name of the template that replacements come from.
	LaunchTemplate string `yaml:"launchTemplate"`
	// Role is the name of the instances' IAM role, which a relaunch must pass on.
	Role string `yaml:"role"`
}

// Workflow is an Inngest function.
type Workflow struct {
	// Function is the function's id, without the app's prefix.
	Function string `yaml:"function" jsonschema:"required"`
	// Event is the name of the event that starts it.
	Event string `yaml:"event"`
	// JobField is the field of that event's data that holds the job's id.
	JobField string `yaml:"jobField"`
	// MaxRun is how long one run may take.
	MaxRun Duration `yaml:"maxRun"`
	// MaxStep is how long one of its jobs may stay in one step.
	MaxStep Duration `yaml:"maxStep"`
	// Every is how often a run is expected.
	Every Duration `yaml:"every"`
	// Follows names a workflow whose output calls for a run of this one.
	Follows *Follows `yaml:"follows"`
	// Rejections are phrases that mark a run's error as a quality gate's verdict, which is no failure.
	Rejections []string `yaml:"rejections"`
}

// Follows expects a completed run soon after another workflow reports work for it.
type Follows struct {
	// Component is the workflow component that comes first.
	Component string `yaml:"component" jsonschema:"required"`
	// When is the field of that workflow's output that is above zero when there is work.
	When string `yaml:"when" jsonschema:"required"`
	// Within is how soon the run must complete.
	Within Duration `yaml:"within"`
}

// Table is a DynamoDB table whose writes are watched.
type Table struct {
	// Name is the table's name.
	Name string `yaml:"name" jsonschema:"required"`
}

// Bucket is an S3 bucket in which jobs must leave assets.
type Bucket struct {
	// Name is the bucket's name.
	Name string `yaml:"name" jsonschema:"required"`
	// Assets are the objects that each job must leave.
	Assets []Asset `yaml:"assets" jsonschema:"required"`
}

// Asset is an object that must exist, and not be empty, once its producer's step is done.
type Asset struct {
	// Key holds {jobId} where the job's id goes.
	Key string `yaml:"key" jsonschema:"required"`
	// Producer is the lambda component that writes it.
	Producer string `yaml:"producer" jsonschema:"required"`
}

// KeyFor is the asset's object key for one job.
func (a Asset) KeyFor(jobID string) string { return strings.ReplaceAll(a.Key, "{jobId}", jobID) }

// ElevenLabs is a set of voice accounts that the operator is entitled to use together.
type ElevenLabs struct {
	// Accounts are ids. Each one's key is the secret ELEVENLABS_API_KEY_<id>.
	Accounts []string `yaml:"accounts" jsonschema:"required"`
	// URL is the base of the API.
	URL string `yaml:"url"`
	// NearLimit is the share of an account's quota, from 0 to 1, at which it counts as nearly spent.
	NearLimit float64 `yaml:"nearLimit"`
	// UsageTable is the host's table in which a spent account is marked.
	UsageTable string `yaml:"usageTable"`
	// UsageKeys are the shapes its key may have, with {accountId}, {month} and {date}.
	UsageKeys []KeyShape `yaml:"usageKeys"`
	// UsedField is its attribute for the characters used.
	UsedField string `yaml:"usedField"`
}
