package page

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/rrq-factory/sentinel/pkg/brief"
)

const (
	hoursPerTick = 3
	// mostRows bounds a lane's height. In a storm, the bars in its last row overlap.
	mostRows = 3
	// clearance is the room that a bar needs before the next, so that the shortest can be told apart.
	clearance percent = 2
)

// percent is a position along the brief's window.
type percent float64

type timeline struct {
	Ticks []tick
	Lanes []lane
}

type tick struct {
	At   percent
	Time time.Time
}

// lane holds one component's alerts.
type lane struct {
	Component string
	Rows      [][]bar
}

type bar struct {
	Story    story
	From, To percent
	// Woke is where a text or a page went out; empty if none did.
	Woke []percent
}

func newTimeline(stories []story, now time.Time) timeline {
	start := now.Add(-brief.Window)
	position := func(t time.Time) percent {
		share := min(max(float64(t.Sub(start))/float64(brief.Window), 0), 1)
		return percent(math.Round(share*1e4) / 100)
	}

	var line timeline
	// Every zone is a whole number of quarter hours from UTC.
	const quarter = 15 * time.Minute
	for t := start.Truncate(quarter).Add(quarter); t.Before(now); t = t.Add(quarter) {
		if t.Minute() == 0 && t.Hour()%hoursPerTick == 0 {
			line.Ticks = append(line.Ticks, tick{position(t), t})
		}
	}

	slices.SortStableFunc(stories, func(a, b story) int { return a.CreatedAt.Compare(b.CreatedAt) })
	lanes := map[string]lane{}
	for _, s := range stories {
		b := bar{Story: s, From: position(s.CreatedAt), To: position(s.end())}
		for _, at := range []time.Time{s.SNSSentAt, s.PagedAt()} {
			if at.After(start) {
				b.Woke = append(b.Woke, position(at))
			}
		}
		lanes[s.Component] = lanes[s.Component].with(b)
	}
	for _, name := range slices.Sorted(maps.Keys(lanes)) {
		line.Lanes = append(line.Lanes, lanes[name])
	}
	return line
}

// with puts a bar in the first row that has room. Bars must come in order of start.
func (l lane) with(b bar) lane {
	row := slices.IndexFunc(l.Rows, func(bars []bar) bool { return bars[len(bars)-1].To+clearance <= b.From })
	if row < 0 {
		if len(l.Rows) < mostRows {
			l.Rows = append(l.Rows, nil)
		}
		row = len(l.Rows) - 1
	}
	l.Component, l.Rows[row] = b.Story.Component, append(l.Rows[row], b)
	return l
}
