package config

// Host describes the watched platform's own tables. Each part is optional.
type Host struct {
	// Jobs is the table of jobs. Without it, a job id in a log is taken as it is.
	Jobs *Jobs `yaml:"jobs"`
	// Channels is the table of tenants. Without it, everything is the operator's and always on autopilot.
	Channels *Channels `yaml:"channels"`
	// Users is the table that holds owners' phone numbers.
	Users *Users `yaml:"users"`
	// Inbox is the table of in-app notifications.
	Inbox *Inbox `yaml:"inbox"`
}

// KeyShape maps a table's key attributes to values, with ids in braces, such
// as {pk: JOB, sk: "{jobId}"}. Of several shapes, the one that fits the table is used.
type KeyShape map[string]string

// Jobs describes the table of jobs.
type Jobs struct {
	// Table is the table's name.
	Table string `yaml:"table" jsonschema:"required"`
	// Keys are the shapes its key may have, with {jobId}.
	Keys []KeyShape `yaml:"keys"`
	// StatusIndex is an index whose partition key is the status. Without one, each poll scans the table.
	StatusIndex string `yaml:"statusIndex"`
	// Fields names a job's attributes.
	Fields JobFields `yaml:"fields"`
	// Running are the statuses of a job that is under way.
	Running []string `yaml:"running"`
	// Complete is the status of a finished job, and of a finished step.
	Complete string `yaml:"complete"`
	// Failed is the status of a failed job.
	Failed string `yaml:"failed"`
}

// JobFields names a job's attributes.
type JobFields struct {
	// User holds the id of the job's user.
	User string `yaml:"user"`
	// Channel holds the id of the job's channel.
	Channel string `yaml:"channel"`
	// Status holds the job's status.
	Status string `yaml:"status"`
	// Step holds the number of the current step.
	Step string `yaml:"step"`
	// StepName holds the name of the current step.
	StepName string `yaml:"stepName"`
	// StepStatus holds the status of the current step.
	StepStatus string `yaml:"stepStatus"`
	// UpdatedAt holds the time of the last change.
	UpdatedAt string `yaml:"updatedAt"`
	// CreatedAt holds the time of creation.
	CreatedAt string `yaml:"createdAt"`
	// FailedStep is where ABORT_JOB writes the step.
	FailedStep string `yaml:"failedStep"`
	// FailureReason holds why the job failed. ABORT_JOB writes it too.
	FailureReason string `yaml:"failureReason"`
	// FailedAt is where ABORT_JOB writes the time.
	FailedAt string `yaml:"failedAt"`
	// Skipped is the map, from component to "SKIPPED", that SKIP_STEP writes.
	Skipped string `yaml:"skipped"`
}

// Channels describes the table of tenants.
type Channels struct {
	// Table is the table's name.
	Table string `yaml:"table" jsonschema:"required"`
	// Keys are the shapes its key may have, with {channelId} or {userId}.
	Keys []KeyShape `yaml:"keys"`
	// ChannelField holds the channel's id, where the key does not.
	ChannelField string `yaml:"channelField"`
	// UserField holds the owner's id, where the key does not.
	UserField string `yaml:"userField"`
	// ModeField holds the channel's mode.
	ModeField string `yaml:"modeField"`
	// Autopilot are the values of the mode that switch SENTINEL on for a channel.
	Autopilot []string `yaml:"autopilot"`
}

// Users describes the table that holds owners' phone numbers.
type Users struct {
	// Table is the table's name.
	Table string `yaml:"table" jsonschema:"required"`
	// Keys are the shapes its key may have, with {userId}.
	Keys []KeyShape `yaml:"keys"`
	// PhoneField holds the number, in international form.
	PhoneField string `yaml:"phoneField"`
}

// Inbox describes the table of in-app notifications, keyed by userId and notificationId.
type Inbox struct {
	// Table is the table's name.
	Table string `yaml:"table" jsonschema:"required"`
}
