// Package subscription owns the writing of the event that a CloudWatch Logs
// subscription delivers, for whoever invokes the forwarder in its place.
package subscription

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/aws/aws-lambda-go/events"
)

// Event wraps a batch of log events as the forwarder's payload.
func Event(batch events.CloudwatchLogsData) ([]byte, error) {
	batch.MessageType = "DATA_MESSAGE"
	var zipped bytes.Buffer
	// These batches are small or never leave the process, so compressing them would only cost time.
	zip, _ := gzip.NewWriterLevel(&zipped, gzip.NoCompression) // fails only for an unknown level
	if err := errors.Join(json.NewEncoder(zip).Encode(batch), zip.Close()); err != nil {
		return nil, fmt.Errorf("encode the log events: %w", err)
	}
	return json.Marshal(events.CloudwatchLogsEvent{AWSLogs: events.CloudwatchLogsRawData{Data: base64.StdEncoding.EncodeToString(zipped.Bytes())}})
}
