// Package host owns access to the watched platform's own tables: its jobs,
// channels, users, inbox and voice usage.
//
// The tables are somebody else's, so reading is lenient about how a value was
// written, and every write is conditional on what was read.
package host

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/jonboulle/clockwork"

	"github.com/rrq-factory/sentinel/pkg/config"
)

// DynamoDB lists the calls that a Host makes.
type DynamoDB interface {
	dynamodb.DescribeTableAPIClient
	dynamodb.QueryAPIClient
	dynamodb.ScanAPIClient
	GetItem(context.Context, *dynamodb.GetItemInput, ...func(*dynamodb.Options)) (*dynamodb.GetItemOutput, error)
	PutItem(context.Context, *dynamodb.PutItemInput, ...func(*dynamodb.Options)) (*dynamodb.PutItemOutput, error)
	UpdateItem(context.Context, *dynamodb.UpdateItemInput, ...func(*dynamodb.Options)) (*dynamodb.UpdateItemOutput, error)
}

// Host is the watched platform. It is safe for concurrent use.
type Host struct {
	db    DynamoDB
	cfg   *config.Config
	clock clockwork.Clock

	// A table that the configuration leaves out is nil.
	jobs, channels, users, usage *table
	usedField                    string

	directory directory
}

// New makes no call.
func New(db DynamoDB, cfg *config.Config, clock clockwork.Clock) *Host {
	h := &Host{db: db, cfg: cfg, clock: clock}
	if jobs := cfg.Host.Jobs; jobs != nil {
		f := jobs.Fields
		h.jobs = newTable(db, jobs.Table, jobs.Keys,
			f.User, f.Channel, f.Status, f.Step, f.StepName, f.StepStatus, f.UpdatedAt, f.CreatedAt, f.FailureReason, f.Skipped)
	}
	if channels := cfg.Host.Channels; channels != nil {
		h.channels = newTable(db, channels.Table, channels.Keys, channels.ChannelField, channels.UserField, channels.ModeField)
	}
	if users := cfg.Host.Users; users != nil {
		h.users = newTable(db, users.Table, users.Keys, users.PhoneField)
	}
	if voice := cfg.Voice(); voice != nil && voice.UsageTable != "" {
		h.usage, h.usedField = newTable(db, voice.UsageTable, voice.UsageKeys, voice.UsedField), voice.UsedField
	}
	return h
}

// Phone reads a user's number as it is stored now. It is "" if there is none, or no users table.
func (h *Host) Phone(ctx context.Context, userID string) (string, error) {
	if h.users == nil || userID == "" {
		return "", nil
	}
	user, err := h.users.get(ctx, ids{userSlot: userID})
	if err != nil {
		return "", fmt.Errorf("read the phone number of user %s: %w", userID, err)
	}
	return user.text(h.cfg.Host.Users.PhoneField), nil
}
