package brief

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/rrq-factory/sentinel/pkg/brief"
)

// maxPayload is the size of the largest event that EventBridge or an asynchronous invocation carries.
const maxPayload = 1 << 20

// request is {"channelId": "..."}, with an optional date, or {"scheduled": true}.
type request struct {
	brief.Reader
	// Date asks for a stored brief instead of a fresh one.
	Date      string `json:"date"`
	Scheduled bool   `json:"scheduled"`
}

func parseRequest(payload []byte) (request, error) {
	if len(payload) > maxPayload {
		return request{}, fmt.Errorf("the payload has %d bytes, and the limit is %d", len(payload), maxPayload)
	}
	var event struct {
		request
		// Data is where an Inngest event keeps its fields.
		Data request `json:"data"`
	}
	if len(bytes.TrimSpace(payload)) > 0 {
		if err := json.Unmarshal(payload, &event); err != nil {
			return request{}, fmt.Errorf(`the payload must be like {"channelId":"..."} or {"scheduled":true}: %w`, err)
		}
	}
	req, nested := event.request, event.Data
	req.Scheduled = req.Scheduled || nested.Scheduled
	err := errors.Join(
		merge("channelId", &req.ChannelID, nested.ChannelID), merge("userId", &req.UserID, nested.UserID), merge("date", &req.Date, nested.Date))
	if err == nil && req.Scheduled && req != (request{Scheduled: true}) {
		err = errors.New("a scheduled run covers every channel today, so it takes no channelId, userId or date")
	}
	return req, err
}

func merge(name string, top *string, nested string) error {
	if *top == "" {
		*top = nested
	} else if nested != "" && nested != *top {
		return fmt.Errorf("the payload's %s and data.%s differ; give one", name, name)
	}
	return nil
}
