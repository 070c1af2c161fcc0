package brief

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/store"
)

// Today stands for the date in the brief's time zone.
const Today = "today"

// ErrNotStored means that no scheduled run stored that channel's brief on that day.
var ErrNotStored = errors.New("no stored brief")

const (
	// maxStored leaves room for keys in an item of 400 KB. DynamoDB counts a
	// value as smaller than its JSON, in which every name and string is quoted.
	maxStored = 350_000
	// quietPerItem ids of the greatest length fit an item beside their brief.
	quietPerItem = 2000
)

func (d *Desk) briefs(channelID string) store.Shelf[Summary] {
	return store.NewShelf[Summary](d.store, "brief#"+channelID, alert.Retention)
}

// quietBrief is the brief of many channels that had no alerts.
type quietBrief struct {
	Channels []string `json:"channels"`
	Summary  Summary  `json:"summary"`
}

func (d *Desk) quietBriefs(date string) store.Shelf[quietBrief] {
	return store.NewShelf[quietBrief](d.store, "brief-quiet#"+date, alert.Retention)
}

// keep stores as much of a summary as fits, and returns that.
func (d *Desk) keep(ctx context.Context, date string, summary Summary) (Summary, error) {
	summary = summary.Within(maxStored)
	return summary, d.briefs(summary.ChannelID).Put(ctx, date, summary)
}

func (d *Desk) keepQuiet(ctx context.Context, date string, channels []string, summary Summary) error {
	for i, batch := range slices.Collect(slices.Chunk(channels, quietPerItem)) {
		if err := d.quietBriefs(date).Put(ctx, strconv.Itoa(i), quietBrief{batch, summary}); err != nil {
			return err
		}
	}
	return nil
}

func (d *Desk) recall(ctx context.Context, channelID, date string) (Summary, error) {
	date, err := d.date(date, d.clock.Now())
	if err != nil {
		return Summary{}, err
	}
	own, err := d.briefs(channelID).Get(ctx, date)
	if err != nil || own.Found {
		return own.Value, err
	}
	for record, err := range d.quietBriefs(date).From(ctx, "") {
		if err != nil {
			return Summary{}, err
		}
		if quiet := record.Value; slices.Contains(quiet.Channels, channelID) {
			quiet.Summary.ChannelID = channelID
			return quiet.Summary, nil
		}
	}
	return Summary{}, fmt.Errorf("%w for channel %s on %s; one is stored at %s %s for each channel on autopilot, and kept for %d days",
		ErrNotStored, channelID, date, d.cfg.Brief.Time, d.cfg.Brief.TimeZone, alert.Retention/Window)
}

func (d *Desk) date(given string, now time.Time) (string, error) {
	if !strings.EqualFold(given, Today) {
		if _, err := time.Parse(time.DateOnly, given); err != nil {
			return "", fmt.Errorf("%.40q is not a date; write %s, or one like 2027-01-31", given, Today)
		}
		return given, nil
	}
	zone, err := loadZone(d.cfg.Brief.TimeZone)
	if err != nil {
		return "", err
	}
	return now.In(zone).Format(time.DateOnly), nil
}

// Within shortens the lists until the summary's JSON is at most limit bytes.
// The oldest resolutions go first, and the HIGH open alerts last.
func (s Summary) Within(limit int) Summary {
	if s.size() <= limit {
		return s
	}
	s.Risks, s.Others = firstOf(s.Risks, mostRisks), firstOf(s.Others, mostOthers)
	keeping := func(n int) Summary {
		short := s
		short.OpenAlerts = firstOf(s.OpenAlerts, n)
		short.RecentResolutions = firstOf(s.RecentResolutions, n-len(short.OpenAlerts))
		short.Omitted += len(s.OpenAlerts) + len(s.RecentResolutions) - n
		return short
	}
	return keeping(sort.Search(len(s.OpenAlerts)+len(s.RecentResolutions), func(n int) bool { return keeping(n+1).size() > limit }))
}

// What a summary that is too large keeps of its other two lists.
const (
	mostRisks  = 10
	mostOthers = 200
)

func firstOf[T any](list []T, n int) []T { return list[:min(n, len(list))] }

func (s Summary) size() int {
	encoded, _ := json.Marshal(s) // whatever cannot be encoded is refused where it is sent
	return len(encoded)
}
