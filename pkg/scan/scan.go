// Package scan owns the offline search of saved logs: it runs the detector over
// any number of files and tells of each failure once, in bounded memory.
package scan

import (
	"cmp"
	"context"
	"io"
	"strings"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/detect"
	"github.com/rrq-factory/sentinel/pkg/logfile"
)

// UnknownComponent is the component of a failure whose log does not say whose it is.
const UnknownComponent = "unknown"

// Readers keep parts of what they read, so all are closed at either limit. The ledger joins the pieces.
const (
	maxOpenStreams = 1024
	maxOpenBytes   = 8 << 20
)

// Scanner finds the failures in a set of files.
type Scanner struct {
	cfg       *config.Config
	component string
	// byTag holds the configured components by the first bracketed word of their lines.
	byTag  map[string]string
	ledger *ledger
}

// New returns a Scanner that calls found with each failure. A component, if
// given, is the one that every log belongs to, whatever the logs say.
func New(cfg *config.Config, component string, found func(alert.Observation) error) *Scanner {
	s := &Scanner{cfg: cfg, component: component, byTag: map[string]string{}, ledger: newLedger(found)}
	for _, c := range cfg.OfKind(config.KindLambda) {
		s.byTag[c.Lambda.LogTag] = c.Name
	}
	return s
}

// Read scans one file and returns the number of log events in it. On an error, what was read still counts.
func (s *Scanner) Read(ctx context.Context, r io.Reader) (events int, err error) {
	f := &file{Scanner: s, streams: map[streamName]*stream{}, tags: new(tagsSeen)}
	err = logfile.Read(interruptible{ctx, r}, f)
	return f.events, cmp.Or(f.Break(), ctx.Err(), err)
}

// Finish reports, oldest first, the failures that were held back in case more of their lines came.
// It also returns any error that found gave earlier.
func (s *Scanner) Finish() error { return s.ledger.close() }

// Err is the first error that found gave. After one there is no use in reading on.
func (s *Scanner) Err() error { return s.ledger.err }

type interruptible struct {
	ctx context.Context
	r   io.Reader
}

func (i interruptible) Read(p []byte) (int, error) {
	if err := i.ctx.Err(); err != nil {
		return 0, err
	}
	return i.r.Read(p)
}

// file sorts one file's events into streams.
type file struct {
	*Scanner
	streams map[streamName]*stream
	// open lists the same streams in order, so that output does not depend on a map's.
	open      []*stream
	latest    *stream
	openBytes int
	events    int
	tags      *tagsSeen
}

type streamName struct{ group, stream string }

// stream is one log stream's unbroken run of events.
type stream struct {
	name   streamName
	reader *detect.Reader
	// named says that the component is known, so that no tag need be looked for.
	named bool
	// tagged is the component that the lines of each open invocation name, by request id.
	tagged  map[string]string
	yielded bool
}

// tagsSeen is what a whole file's tags say of the invocations that have none.
type tagsSeen struct {
	component string
	several   bool
}

func (t *tagsSeen) sole() string {
	if t.several {
		return ""
	}
	return t.component
}

func (f *file) Event(e logfile.Event) error {
	name := streamName{e.Group, e.Stream}
	if f.latest == nil || f.latest.name != name {
		if f.latest = f.streams[name]; f.latest == nil {
			f.latest = f.openStream(name)
		}
	}
	line := f.latest.reader.Read(e.Time, e.Message)
	if !f.latest.named && strings.HasPrefix(line.Text, "[") {
		tag, _, _ := strings.Cut(line.Text[1:], "]")
		f.noteTag(line.RequestID, f.byTag[tag])
	}
	f.events++
	f.openBytes += len(e.Message) + len(e.Stream) + len(e.Group)
	if f.openBytes > maxOpenBytes || len(f.open) > maxOpenStreams {
		return f.Break()
	}
	return f.ledger.err
}

func (f *file) noteTag(requestID, component string) {
	if component == "" {
		return
	}
	if f.latest.tagged == nil {
		f.latest.tagged = map[string]string{}
	}
	f.latest.tagged[requestID] = component
	f.tags.several = f.tags.several || f.tags.component != "" && f.tags.component != component
	f.tags.component = component
}

func (f *file) Break() error {
	for _, s := range f.open {
		s.reader.Flush()
	}
	clear(f.streams)
	clear(f.open)
	f.open, f.latest, f.openBytes = f.open[:0], nil, 0
	return f.ledger.err
}

func (f *file) openStream(name streamName) *stream {
	// The names outlive the rows that they are parts of.
	name = streamName{strings.Clone(name.group), strings.Clone(name.stream)}
	owner := detect.StreamOf(f.cfg, name.group, name.stream)
	if f.component != "" || name.group == "" {
		owner.Component, owner.LogTag = f.component, f.component
		if worker := f.cfg.Components[f.component].Lambda; worker != nil {
			owner.LogTag = worker.LogTag
		}
	}
	s := &stream{name: name, named: owner.Component != ""}
	s.reader = detect.NewReader(owner, func(v detect.Invocation) {
		p := part{Invocation: v, tagged: s.tagged[v.RequestID], fileTags: f.tags, first: !s.yielded}
		delete(s.tagged, v.RequestID)
		// What precedes the first START may be the tail of an earlier invocation.
		s.yielded = s.yielded || v.Started
		f.ledger.add(p)
	})
	f.streams[name], f.open = s, append(f.open, s)
	return s
}
