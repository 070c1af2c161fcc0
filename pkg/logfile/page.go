package logfile

import (
	"cmp"
	"slices"
	"time"

	"github.com/rrq-factory/sentinel/pkg/logline"
)

// A page is sent once it holds this much. Logs Insights exports 10,000 rows by default.
const (
	maxPageEvents = 20_000
	maxPageBytes  = 4 << 20
)

// page holds rows back until their order is known, since exports may list the newest first.
type page struct {
	sink Sink
	// newestFirst is the order to assume where the times do not show one.
	newestFirst bool
	// group and stream are those of the events that name none.
	group, stream string

	events []Event
	bytes  int
}

func (p *page) add(e Event) error {
	if e.Message == "" {
		return nil
	}
	p.events = append(p.events, e)
	p.bytes += len(e.Message) + len(e.Stream) + len(e.Group)
	if len(p.events) < maxPageEvents && p.bytes < maxPageBytes {
		return nil
	}
	return p.send()
}

func (p *page) send() error {
	events := p.events
	if len(events) == 0 {
		return nil
	}
	defer clear(events)
	p.events, p.bytes = events[:0], 0
	if trend := trendOf(events); trend < 0 || trend == 0 && p.newestFirst {
		slices.Reverse(events)
	}
	for _, e := range events {
		e.Group, e.Stream = cmp.Or(e.Group, p.group), cmp.Or(e.Stream, p.stream)
		if err := p.sink.Event(e); err != nil {
			return err
		}
	}
	return p.sink.Break()
}

// trendOf is positive if time mostly runs forward through the events, and negative if backward.
func trendOf(events []Event) int {
	const convincing = 50
	var (
		trend    int
		previous time.Time
		line     logline.Line
	)
	for _, e := range events {
		at := e.Time
		if at.IsZero() {
			line.Parse(e.Message)
			if at, _ = line.Time(); at.IsZero() {
				continue
			}
		}
		if !previous.IsZero() {
			trend += at.Compare(previous)
		}
		if previous = at; max(trend, -trend) == convincing {
			break
		}
	}
	return trend
}
