package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/awserr"
)

// ErrNoInbox means that the host has no table of in-app notifications.
var ErrNoInbox = errors.New("host.inbox is not configured")

// Tier is how prominently the inbox shows a notice.
type Tier string

// The tiers.
const (
	TierCritical Tier = "critical"
	TierHigh     Tier = "high"
	TierNormal   Tier = "normal"
)

// noticePrefix sorts after every UUID. The inbox shows only its highest keys,
// and a bare ULID would sort below nearly all of the host's own.
const noticePrefix = "sentinel-"

// Notice is one in-app message.
type Notice struct {
	UserID string
	// ID is the same at every try. The inbox is ordered by it, so it should begin with a ULID.
	ID          string
	Title, Body string
	Tier        Tier // TierNormal by default
	JobID       string
	At          time.Time // now by default
}

// Notify puts a notice in a user's inbox. Repeating an ID leaves the first as it is, read or not.
func (h *Host) Notify(ctx context.Context, notice Notice) error {
	inbox := h.cfg.Host.Inbox
	if inbox == nil {
		return ErrNoInbox
	}
	if notice.UserID == "" || notice.ID == "" {
		return errors.New("a notice needs a user and an id")
	}
	at := cmp.Or(notice.At, h.clock.Now()).UTC()
	id, no := stringValue(noticePrefix+notice.ID), &types.AttributeValueMemberBOOL{}
	row := item{
		"userId": stringValue(notice.UserID), "notificationId": id, "messageId": id,
		"type": stringValue("alert"), "agentSource": stringValue("system"),
		"tier":  stringValue(string(cmp.Or(notice.Tier, TierNormal))),
		"title": stringValue(notice.Title), "body": stringValue(notice.Body),
		"thread": &types.AttributeValueMemberL{Value: []types.AttributeValue{}},
		"read":   no, "emailSent": no,
		// An index holds createdAt as a string, and would refuse a number.
		"createdAt": stringValue(at.Format(isoMillis)),
		"expiresAt": numberValue(at.Add(alert.Retention).Unix()),
	}
	if notice.JobID != "" {
		row["relatedJobId"] = stringValue(notice.JobID)
	}
	_, err := h.db.PutItem(ctx, &dynamodb.PutItemInput{
		TableName: &inbox.Table, Item: row,
		ConditionExpression: aws.String("attribute_not_exists(#id)"), ExpressionAttributeNames: aliases{"#id": "notificationId"},
	})
	if err != nil && !awserr.ConditionFailed(err) {
		return fmt.Errorf("notify user %s in table %s: %w", notice.UserID, inbox.Table, err)
	}
	return nil
}
