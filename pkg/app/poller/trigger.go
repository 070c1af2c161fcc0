package poller

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/rrq-factory/sentinel/pkg/check"
)

// The EventBridge events that the poller takes, besides its schedule.
const (
	EC2Source   = "aws.ec2"
	SpotWarning = "EC2 Spot Instance Interruption Warning"
	StateChange = "EC2 Instance State-change Notification"

	scheduled = "Scheduled Event"
)

const maxID = 1024 // the longest sort key that DynamoDB takes

var instanceID = regexp.MustCompile(`^i-[0-9A-Za-z_-]{1,64}$`)

// trigger is what an invocation asks for. With neither part set, it is a poll of the account.
type trigger struct {
	instance *check.InstanceEvent
	channel  *channelRef
}

type channelRef struct {
	ChannelID string `json:"channelId"`
	UserID    string `json:"userId"`
}

var errUnknownPayload = errors.New(`the poller takes {}, a scheduled event, an EC2 Spot warning or state change, or {"channelId": "...", "userId": "..."}`)

func parseTrigger(payload []byte) (trigger, error) {
	if len(bytes.TrimSpace(payload)) == 0 {
		return trigger{}, nil
	}
	var fields map[string]json.RawMessage
	var event struct {
		channelRef
		Data       channelRef `json:"data"`
		Source     string     `json:"source"`
		DetailType string     `json:"detail-type"`
		Time       time.Time  `json:"time"`
		Detail     json.RawMessage
	}
	for _, into := range []any{&fields, &event} {
		if err := json.Unmarshal(payload, into); err != nil {
			return trigger{}, fmt.Errorf("unreadable payload (%.200s): %w", err.Error(), errUnknownPayload)
		}
	}
	switch {
	case event.channelRef != channelRef{} && event.Data != channelRef{} && event.Data != event.channelRef:
		return trigger{}, errors.New("the payload names one channel and its data another")
	case event.channelRef != channelRef{}:
		return channelTrigger(event.channelRef)
	case event.Data != channelRef{}:
		return channelTrigger(event.Data)
	case len(fields) == 0, event.DetailType == scheduled:
		return trigger{}, nil
	case event.Source == EC2Source && event.DetailType == StateChange:
		return instanceTrigger(event.Detail, time.Time{})
	case event.Source == EC2Source && event.DetailType == SpotWarning:
		if event.Time.IsZero() {
			return trigger{}, errors.New("the Spot warning has no time")
		}
		return instanceTrigger(event.Detail, event.Time)
	default:
		return trigger{}, fmt.Errorf("unknown payload: %w", errUnknownPayload)
	}
}

func channelTrigger(ref channelRef) (trigger, error) {
	if ref.ChannelID == "" || ref.UserID == "" || max(len(ref.ChannelID), len(ref.UserID)) > maxID {
		return trigger{}, fmt.Errorf("a poll of one channel needs both channelId and userId, of at most %d bytes each", maxID)
	}
	return trigger{channel: &ref}, nil
}

func instanceTrigger(detail json.RawMessage, reclaimedAt time.Time) (trigger, error) {
	var about struct {
		InstanceID string `json:"instance-id"`
	}
	// The id goes into an EC2 filter, where * would match any instance.
	if json.Unmarshal(detail, &about) != nil || !instanceID.MatchString(about.InstanceID) {
		return trigger{}, errors.New("the EC2 event has no instance id in detail.instance-id")
	}
	return trigger{instance: &check.InstanceEvent{InstanceID: about.InstanceID, ReclaimedAt: reclaimedAt}}, nil
}
