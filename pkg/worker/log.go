package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"os"
	"sync"

	"github.com/aws/aws-lambda-go/lambdacontext"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/ledger"
)

// The severities of an [Entry].
const (
	High   = alert.High
	Medium = alert.Medium
)

// Entry is a failure that a worker reports by itself.
type Entry struct {
	// Severity is High unless it is Medium.
	Severity  alert.Severity
	Message   string
	ErrorCode string
	// JobID defaults to the invocation's job.
	JobID string
}

// ShipLog reports a failure. It prints one line, which the forwarder ships, so it makes no call and cannot fail.
func ShipLog(ctx context.Context, entry Entry) {
	shipped := line{Sentinel: "log", JobID: entry.JobID, Severity: High, Message: ledger.Shorten(entry.Message), ErrorCode: entry.ErrorCode}
	if entry.Severity == Medium {
		shipped.Severity = Medium
	}
	if lambda, found := lambdacontext.FromContext(ctx); found {
		shipped.RequestID = lambda.AwsRequestID
	}
	log := &printer{out: os.Stdout}
	if current, found := ctx.Value(invocationKey{}).(*invocation); found {
		log, shipped.JobID = current.log, cmp.Or(entry.JobID, current.jobID)
	}
	log.print(shipped)
}

// line is what the forwarder's detector reads.
type line struct {
	Sentinel  string         `json:"sentinel"`
	RequestID string         `json:"requestId"`
	JobID     string         `json:"jobId"`
	Input     string         `json:"input,omitempty"`
	OK        *bool          `json:"ok,omitempty"`
	Severity  alert.Severity `json:"severity,omitempty"`
	Message   string         `json:"message,omitempty"`
	ErrorCode string         `json:"errorCode,omitempty"`
	Reason    string         `json:"reason,omitempty"`
}

type printer struct {
	mu  sync.Mutex
	out io.Writer
}

func (p *printer) print(l line) {
	p.mu.Lock()
	defer p.mu.Unlock()
	encoder := json.NewEncoder(p.out)
	// An escaped & would hide a URL's signature from the forwarder's redaction.
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(l) // There is nowhere left to report a broken log.
}
