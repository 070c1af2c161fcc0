package forward

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"

	"github.com/aws/aws-lambda-go/events"
	"github.com/buger/jsonparser"
	"github.com/goccy/go-json"
	"github.com/klauspost/compress/gzip"
)

// The limits of one subscription event. CloudWatch invokes asynchronously, so it sends at most 1 MB.
const (
	maxEventBytes = 6 << 20
	maxBatchBytes = 16 << 20 // once decompressed
	maxRecords    = 100_000
)

// batch is the content of a subscription event.
type batch struct {
	MessageType string  `json:"messageType"`
	LogGroup    string  `json:"logGroup"`
	LogStream   string  `json:"logStream"`
	Events      []event `json:"logEvents"`
}

type event struct {
	Timestamp int64  `json:"timestamp"`
	Message   string `json:"message"`
}

// decoder keeps its buffers from one event to the next.
type decoder struct {
	zipped []byte
	unzip  gzip.Reader
	plain  bytes.Buffer
}

func (d *decoder) decode(payload []byte) (batch, error) {
	plain, err := d.unpack(payload)
	if err != nil {
		return batch{}, err
	}
	b, err := parseBatch(plain)
	switch {
	case err != nil:
		return batch{}, err
	case b.MessageType == "CONTROL_MESSAGE": // CloudWatch checking that it can reach the function
		return batch{}, nil
	case b.LogGroup == "":
		return batch{}, errors.New("the data names no logGroup")
	}
	return b, nil
}

func (d *decoder) unpack(payload []byte) ([]byte, error) {
	if len(payload) > maxEventBytes {
		return nil, fmt.Errorf("the event is larger than the limit of %d MiB", maxEventBytes>>20)
	}
	var envelope events.CloudwatchLogsEvent
	err := json.UnmarshalWithOption(payload, &envelope, json.DecodeNoCopyString())
	if err != nil || envelope.AWSLogs.Data == "" {
		return nil, errors.New("it has no awslogs.data, so it is not from a CloudWatch Logs subscription")
	}
	if d.zipped, err = base64.StdEncoding.AppendDecode(d.zipped[:0], []byte(envelope.AWSLogs.Data)); err != nil {
		return nil, fmt.Errorf("awslogs.data is not base64: %w", err)
	}
	d.plain.Reset()
	if err = d.unzip.Reset(bytes.NewReader(d.zipped)); err == nil {
		_, err = d.unzip.WriteTo(capped{&d.plain})
	}
	if err != nil {
		return nil, fmt.Errorf("decompress awslogs.data: %w", err)
	}
	return d.plain.Bytes(), nil
}

// capped stops a decompression at the limit, however much more there is.
type capped struct{ *bytes.Buffer }

func (c capped) Write(p []byte) (int, error) {
	if c.Len()+len(p) > maxBatchBytes {
		return 0, fmt.Errorf("it expands past the limit of %d MiB", maxBatchBytes>>20)
	}
	return c.Buffer.Write(p)
}

func parseBatch(plain []byte) (batch, error) {
	// Records are separated by commas, so counting those bounds what decoding in one go can allocate.
	if bytes.Count(plain, []byte{','}) < 3*maxRecords {
		var b batch
		if json.Unmarshal(plain, &b) == nil && len(b.Events) <= maxRecords {
			return b, nil
		}
	}
	return parseEach(plain)
}

// parseEach decodes record by record. One that is malformed becomes a record whose message is its text.
func parseEach(plain []byte) (batch, error) {
	var b batch
	b.MessageType, _ = jsonparser.GetString(plain, "messageType")
	b.LogGroup, _ = jsonparser.GetString(plain, "logGroup")
	b.LogStream, _ = jsonparser.GetString(plain, "logStream")
	count := 0
	_, err := jsonparser.ArrayEach(plain, func(record []byte, _ jsonparser.ValueType, _ int, _ error) {
		if count++; count > maxRecords {
			return
		}
		var e event
		if json.Unmarshal(record, &e) != nil {
			e = event{Message: string(record)}
		}
		b.Events = append(b.Events, e)
	}, "logEvents")
	switch {
	case err != nil:
		return batch{}, fmt.Errorf("the data is not JSON with a list of logEvents: %w", err)
	case count > maxRecords:
		return batch{}, fmt.Errorf("it holds more than the limit of %d records", maxRecords)
	}
	return b, nil
}
