package operate

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/store"
)

// lookAlikes are letters that no id holds, and the digits that they are mistaken for on a phone's screen.
var lookAlikes = strings.NewReplacer("O", "0", "I", "1", "L", "1")

// ParseAlertID reads an id as someone would copy it from a text: in any case, with or without its prefix.
func ParseAlertID(text string) (string, error) {
	bare := strings.TrimPrefix(strings.ToUpper(strings.TrimSpace(text)), strings.ToUpper(alert.IDPrefix))
	id, err := ulid.ParseStrict(lookAlikes.Replace(bare))
	if err != nil {
		return "", fmt.Errorf("%.60q is not an alert's id, which is %s and %d letters and digits", text, alert.IDPrefix, ulid.EncodedSize)
	}
	return alert.IDPrefix + id.String(), nil
}

// Alert reads one alert as it is now.
func (c *Console) Alert(ctx context.Context, id string) (alert.Alert, error) {
	a, err := c.store.Find(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		err = fmt.Errorf("%s: %w; `sentinel alerts --status all` lists those that are kept", id, err)
	}
	return a, err
}

// Verdict is an operator's word on an alert, such as [alert.Alert.Approve].
type Verdict func(a *alert.Alert, by, comment string, now time.Time) error

// Decide records a verdict, and has the handler take up an alert that it leaves with work to do.
func (c *Console) Decide(ctx context.Context, id string, verdict Verdict, signed Signature) (alert.Alert, error) {
	found, err := c.Alert(ctx, id)
	if err != nil {
		return found, err
	}
	var moved bool
	a, err := c.store.Update(ctx, found.Ref, func(a *alert.Alert) error {
		was := a.Phase
		if err := verdict(a, signed.By, signed.Comment, c.now()); err != nil {
			return fmt.Errorf("%w (it is %s; see `sentinel show %s`)", err, a.Status, id)
		}
		moved = a.Phase != was && !a.Resolved
		return nil
	})
	if err != nil {
		return a, fmt.Errorf("%s: %w", id, err)
	}
	if moved {
		c.nudge(ctx, a)
	}
	return a, nil
}

// Unresolved are the statuses that count as open.
var Unresolved = []alert.Status{alert.Open, alert.Retrying, alert.Escalated}

// Filter selects alerts. An empty field matches anything, except that no Statuses means [Unresolved].
type Filter struct {
	Statuses                    []alert.Status
	Severity                    alert.Severity
	Type                        alert.Type
	Component, ChannelID, JobID string
	// Since is the earliest time of opening.
	Since time.Time
	// Limit is the most to list; zero lists all.
	Limit int
}

func (f Filter) matches(a *alert.Alert) bool {
	return slices.Contains(f.Statuses, a.Status) && !a.CreatedAt.Before(f.Since) &&
		(f.Severity == "" || f.Severity == a.Severity) && (f.Type == "" || f.Type == a.Type) &&
		(f.Component == "" || strings.EqualFold(f.Component, a.Component)) &&
		(f.ChannelID == "" || f.ChannelID == a.ChannelID) && (f.JobID == "" || f.JobID == a.JobID)
}

// Listing is the newest alerts that match a filter, newest first.
type Listing struct {
	Alerts []alert.Alert
	// More says that the limit left some out.
	More bool
	// SearchedTo is set if the search of resolved alerts was cut short, and is how far back it got.
	SearchedTo time.Time
}

// MaxPassedOver bounds a search without Since that matches little, since no index holds severity, type or component.
const MaxPassedOver = 2000

// source is a run of alerts, in an order in which none was opened after the latest time of the one before.
type source struct {
	alerts iter.Seq2[alert.Alert, error]
	latest func(*alert.Alert) time.Time
}

func (c *Console) sources(ctx context.Context, f Filter) []source {
	opened := func(a *alert.Alert) time.Time { return a.CreatedAt }
	if f.JobID != "" {
		return []source{{c.store.OfJob(ctx, f.JobID), opened}}
	}
	var sources []source
	for _, status := range alert.Statuses {
		switch {
		case !slices.Contains(f.Statuses, status):
		case status != alert.Resolved:
			sources = append(sources, source{c.store.WithStatus(ctx, status, f.Since), opened})
		case f.ChannelID != "":
			sources = append(sources, source{c.store.InChannel(ctx, f.ChannelID, f.Since), opened})
		default:
			sources = append(sources, source{c.store.WithStatus(ctx, status, f.Since), func(a *alert.Alert) time.Time { return a.ResolvedAt }})
		}
	}
	return sources
}

// Alerts reads each source only for as long as it could still hold something to show.
func (c *Console) Alerts(ctx context.Context, f Filter) (Listing, error) {
	if len(f.Statuses) == 0 {
		f.Statuses = Unresolved
	}
	var list Listing
	passedOver := 0
	for _, from := range c.sources(ctx, f) {
		for a, err := range from.alerts {
			if err != nil {
				return Listing{}, err
			}
			// The table's order is exact only to the millisecond.
			if list.More && from.latest(&a).UnixMilli() < list.Alerts[f.Limit-1].CreatedAt.UnixMilli() {
				break
			}
			if f.matches(&a) {
				list.add(a, f.Limit)
			} else if a.Resolved && f.Since.IsZero() && f.JobID == "" {
				if passedOver++; passedOver == MaxPassedOver {
					list.SearchedTo = from.latest(&a)
					break
				}
			}
		}
	}
	return list, nil
}

func (l *Listing) add(a alert.Alert, limit int) {
	i, listed := slices.BinarySearchFunc(l.Alerts, a.AlertID, func(each alert.Alert, id string) int { return strings.Compare(id, each.AlertID) })
	switch {
	case !listed:
		l.Alerts = slices.Insert(l.Alerts, i, a)
	case a.Version > l.Alerts[i].Version: // it changed status between two queries
		l.Alerts[i] = a
	}
	if limit > 0 && len(l.Alerts) > limit {
		l.Alerts, l.More = l.Alerts[:limit], true
	}
}
