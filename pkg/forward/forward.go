// Package forward owns the way of a CloudWatch Logs subscription event: every
// record goes to the collector, redacted, and what the detector finds goes to the handler.
package forward

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/jonboulle/clockwork"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/detect"
	"github.com/rrq-factory/sentinel/pkg/logline"
	"github.com/rrq-factory/sentinel/pkg/queue"
	"github.com/rrq-factory/sentinel/pkg/telemetry"
)

// Sender reaches the observations queue.
type Sender interface {
	Send(ctx context.Context, messages ...queue.Message) error
}

// Forwarder handles one event at a time, as a Lambda process is given them; concurrent calls take turns.
type Forwarder struct {
	config *config.Config
	queue  Sender
	clock  clockwork.Clock

	mu      sync.Mutex
	decoder decoder
	shipper *shipper
	meter   *meter
	entries []entry
}

// New makes no network call.
func New(cfg *config.Config, observations Sender, tel *telemetry.Telemetry, clock clockwork.Clock) *Forwarder {
	return &Forwarder{
		config: cfg, queue: observations, clock: clock,
		shipper: newShipper(cfg.Telemetry, tel, clock), meter: newMeter(tel, clock),
	}
}

// entry is a log record with what the detector learned of it. Its body is not yet redacted.
type entry struct {
	at                     time.Time
	level                  logline.Level
	body, requestID, jobID string
}

// reading is all that one pass over a batch yields.
type reading struct {
	entries  []entry
	messages []queue.Message
	usage    usage
}

// Forward succeeds only if the collector, where there is one, accepted every
// record and the queue took every message. Neither waits for the other. After
// an error the same event may be given again: the handler ignores repeats.
func (f *Forwarder) Forward(ctx context.Context, payload []byte) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	b, err := f.decoder.decode(payload)
	if err != nil {
		return fmt.Errorf("refuse the event: %w", err)
	}
	if len(b.Events) == 0 {
		return nil
	}
	stream := detect.StreamOf(f.config, b.LogGroup, b.LogStream)
	read := f.read(stream, b.Events)

	var sending sync.WaitGroup
	var sendErr error
	if len(read.messages) > 0 {
		sending.Go(func() { sendErr = f.send(ctx, read.messages) })
	}
	shipErr := f.shipper.ship(ctx, stream, read.entries)
	sending.Wait()
	clear(read.entries)
	f.entries = read.entries
	if err := errors.Join(sendErr, shipErr); err != nil {
		return fmt.Errorf("forward %d records of %s: %w", len(b.Events), stream.Component, err)
	}
	// Only now, since an event that failed comes again and would be counted twice.
	f.meter.record(ctx, stream.Component, read.usage)
	return nil
}

func (f *Forwarder) read(stream detect.Stream, events []event) reading {
	now := f.clock.Now()
	read := reading{entries: slices.Grow(f.entries[:0], len(events)), usage: usage{records: len(events)}}
	reader := detect.NewReader(stream, func(invocation detect.Invocation) { read.take(invocation, now) })
	for _, e := range events {
		at := time.UnixMilli(e.Timestamp)
		if e.Timestamp <= 0 {
			at = now
		}
		if !utf8.ValidString(e.Message) { // one such string would cost the whole request
			e.Message = strings.ToValidUTF8(e.Message, "\uFFFD")
		}
		line := reader.Read(at, e.Message)
		if line.Kind == logline.Report {
			read.usage.seconds = append(read.usage.seconds, line.Outcome.DurationMS/1000)
		}
		read.entries = append(read.entries, entry{at: at, level: line.Level, body: e.Message, requestID: line.RequestID, jobID: line.JobID})
	}
	reader.Flush()
	return read
}

func (r *reading) take(invocation detect.Invocation, now time.Time) {
	failures := invocation.Failures(now)
	if invocation.EndedFrom != 0 && slices.ContainsFunc(failures, func(o alert.Observation) bool { return !o.Survived }) {
		r.usage.failures++
	}
	if invocation.Fragment() {
		fragment := invocation
		fragment.ReadAt = detect.Millis(now.UnixMilli())
		r.messages = append(r.messages, queue.Message{Fragment: &fragment})
		return
	}
	for i := range failures {
		r.messages = append(r.messages, queue.Message{Observation: &failures[i]})
	}
}

// send gives each unusually long fragment a request of its own, since SQS limits a batch's total size.
func (f *Forwarder) send(ctx context.Context, messages []queue.Message) error {
	const fitTenToABatch = 6 // findings, even if every byte of them needs escaping
	var errs []error
	var ordinary []queue.Message
	for _, message := range messages {
		if message.Fragment != nil && len(message.Fragment.Findings) > fitTenToABatch {
			errs = append(errs, f.queue.Send(ctx, message))
		} else {
			ordinary = append(ordinary, message)
		}
	}
	return errors.Join(append(errs, f.queue.Send(ctx, ordinary...))...)
}
