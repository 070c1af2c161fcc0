// Package alert owns SENTINEL's vocabulary and the life of an alert.
//
// The life is a pure state machine: [Alert.Advance] takes an event and says what
// to do next. Nothing here knows an AWS type, reads a clock or does I/O.
package alert

// Type is the kind of failure.
type Type string

// The kinds of failure in a watched pipeline.
const (
	LambdaError        Type = "LAMBDA_ERROR"
	LambdaTimeout      Type = "LAMBDA_TIMEOUT"
	LambdaOOM          Type = "LAMBDA_OOM"
	EC2Hang            Type = "EC2_HANG"
	EC2SpotTermination Type = "EC2_SPOT_TERMINATION"
	EC2NoHeartbeat     Type = "EC2_NO_HEARTBEAT"
	InngestStepFailure Type = "INNGEST_STEP_FAILURE"
	InngestStall       Type = "INNGEST_STALL"
	DynamoWriteFailure Type = "DYNAMO_WRITE_FAILURE"
	DynamoThrottle     Type = "DYNAMO_THROTTLE"
	VoiceQuota         Type = "ELEVENLABS_QUOTA_EXHAUSTED"
	S3UploadFailure    Type = "S3_UPLOAD_FAILURE"
	S3AssetMissing     Type = "S3_ASSET_MISSING"

	// CheckBlind is SENTINEL's own failure to see.
	CheckBlind Type = "CHECK_BLIND"
)

// Types lists every Type.
var Types = []Type{
	LambdaError, LambdaTimeout, LambdaOOM, EC2Hang, EC2SpotTermination, EC2NoHeartbeat,
	InngestStepFailure, InngestStall, DynamoWriteFailure, DynamoThrottle, VoiceQuota,
	S3UploadFailure, S3AssetMissing, CheckBlind,
}

// Severity decides whether a failed recovery wakes a person.
type Severity string

// Only High is ever texted.
const (
	High   Severity = "HIGH"
	Medium Severity = "MEDIUM"
)

// Severities lists every Severity.
var Severities = []Severity{High, Medium}

// Status is an alert's state as the host and its users see it.
type Status string

// The statuses. Every one but Resolved counts as open.
const (
	Open      Status = "OPEN"
	Retrying  Status = "RETRYING"
	Escalated Status = "ESCALATED"
	Resolved  Status = "RESOLVED"
)

// Statuses lists every Status.
var Statuses = []Status{Open, Retrying, Escalated, Resolved}

// Action is a way to recover.
type Action string

// The actions.
const (
	RestartLambda Action = "RESTART_LAMBDA"
	RelaunchEC2   Action = "RELAUNCH_EC2"
	RotateAccount Action = "ROTATE_ACCOUNT"
	RetryS3Write  Action = "RETRY_S3_WRITE"
	RerunWorkflow Action = "RERUN_WORKFLOW"
	SkipStep      Action = "SKIP_STEP"
	AbortJob      Action = "ABORT_JOB"

	// NoAction stands for the one attempt when no recovery is safe or possible.
	NoAction Action = "NONE"
)

// Actions lists the actions that a component may allow, the most specific first.
var Actions = []Action{RotateAccount, RetryS3Write, RelaunchEC2, RerunWorkflow, RestartLambda, SkipStep, AbortJob}

// GivesUp reports whether the action abandons work instead of repeating it.
// Those are expected endings: they are told in-app and never texted.
func (a Action) GivesUp() bool { return a == SkipStep || a == AbortJob }

// Mode says how far SENTINEL may go by itself.
type Mode string

// The modes.
const (
	Shadow Mode = "shadow" // record what would be done
	Review Mode = "review" // act once an operator approves
	Auto   Mode = "auto"
)

// Modes lists every Mode.
var Modes = []Mode{Shadow, Review, Auto}

// Source is what saw a failure.
type Source string

// The sources.
const (
	FromLog         Source = "log"
	FromDestination Source = "destination" // a Lambda on-failure destination record
	FromMetric      Source = "metric"
	FromInstance    Source = "instance" // heartbeats, EC2's state and its events
	FromWorkflow    Source = "workflow"
	FromJob         Source = "job" // the host's job table
	FromAsset       Source = "asset"
	FromQuota       Source = "quota"
	FromSentinel    Source = "sentinel" // blind checks and shared causes
	FromDrill       Source = "drill"
)

// Sources lists every Source.
var Sources = []Source{
	FromLog, FromDestination, FromMetric, FromInstance, FromWorkflow, FromJob, FromAsset, FromQuota, FromSentinel, FromDrill,
}

// Blame is where the rules place a fault. The zero value means that they cannot tell.
type Blame string

// The places a fault can lie.
const (
	BlameInput       Blame = "input"       // this one job's own data; the only blame that permits AbortJob
	BlameDeployment  Blame = "deployment"  // code, layers, permissions or sizing
	BlameCredentials Blame = "credentials" // a dead key or token
	BlameUpstream    Blame = "upstream"    // a provider, or an earlier step
)
