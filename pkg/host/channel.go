package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

// ErrNoOwner means that the host's tables do not say whose a job is. The error that wraps it says why.
var ErrNoOwner = errors.New("the job has no certain owner")

// directoryLifetime bounds how long a user's second channel can go unnoticed.
const directoryLifetime = time.Minute

// Channel is a tenant.
type Channel struct {
	// ID is the user's id where the row names no channel.
	ID string
	// UserID is empty where neither the row nor the caller names a user.
	UserID    string
	Autopilot bool
}

// listing is a channel and the way to its row.
type listing struct {
	Channel
	key ids
	// perUser is set on a row that names no channel, and so speaks for any of its user's.
	perUser bool
}

// fits reports whether the row can be the one meant. Either id may be empty.
func (l listing) fits(channelID, userID string) bool {
	if channelID == "" {
		// A host that has one channel for each user may file it under the user's id.
		return cmp.Or(l.UserID, l.ID) == userID
	}
	return l.ID == channelID || l.perUser && l.UserID == userID
}

// directory remembers which rows exist. It never answers for a row's mode.
type directory struct {
	scanned   atomic.Pointer[scanned]
	autopilot atomic.Pointer[listing]
}

type scanned struct {
	at       time.Time
	listings []listing
}

// Owner finds the job's channel or, if it names none, its user's only channel, and reads its mode
// afresh. Without a channels table that is the operator's channel, on autopilot.
func (h *Host) Owner(ctx context.Context, job Job) (Channel, error) {
	channel, doubt, err := h.identify(ctx, job.ChannelID, job.UserID)
	switch {
	case err != nil:
		return Channel{}, fmt.Errorf("find the owner of job %s: %w", job.ID, err)
	case doubt != "":
		return Channel{}, fmt.Errorf("%w: %s", ErrNoOwner, doubt)
	}
	return channel, nil
}

// Channel reads a channel afresh, by either id or both. One that is another user's is not found.
func (h *Host) Channel(ctx context.Context, channelID, userID string) (Channel, bool, error) {
	channel, doubt, err := h.identify(ctx, channelID, userID)
	if err != nil {
		return Channel{}, false, fmt.Errorf("read channel %s: %w", cmp.Or(channelID, userID), err)
	}
	return channel, doubt == "", nil
}

// identify returns the one channel that the ids mean, or else the reason why there is none.
func (h *Host) identify(ctx context.Context, channelID, userID string) (channel Channel, doubt string, err error) {
	if h.channels == nil {
		return Channel{ID: h.cfg.Operator.Channel, Autopilot: true}, "", nil
	}
	if channelID == "" && userID == "" {
		return Channel{}, "it names neither a channel nor a user", nil
	}
	found, err := h.find(ctx, channelID, userID)
	switch {
	case err != nil:
		return Channel{}, "", err
	case len(found) == 0 && channelID == "":
		return Channel{}, fmt.Sprintf("its user has no channel in table %s", h.channels.name), nil
	case len(found) == 0:
		return Channel{}, fmt.Sprintf("its channel is not in table %s", h.channels.name), nil
	case len(found) > 1:
		return Channel{}, fmt.Sprintf("%d channels in table %s could be its own", len(found), h.channels.name), nil
	}
	channel = found[0].Channel
	channel.UserID = cmp.Or(channel.UserID, userID)
	if userID != "" && channel.UserID != userID {
		return Channel{}, "its user is not its channel's user", nil
	}
	return channel, "", nil
}

// find returns the rows that fit, freshly read. The directory is trusted only to point at one
// row; any answer that would leave a job without an owner comes from a new scan.
func (h *Host) find(ctx context.Context, channelID, userID string) ([]listing, error) {
	s, err := h.channels.shape(ctx)
	if err != nil {
		return nil, err
	}
	fitting := func(listings []listing) (found []listing) {
		for _, each := range listings {
			if each.fits(channelID, userID) {
				found = append(found, each)
			}
		}
		return found
	}
	if key := (ids{channelSlot: channelID, userSlot: userID}); s.key(key) != nil {
		row, err := h.readListing(ctx, key)
		return fitting(row), err
	}
	if last := h.directory.scanned.Load(); last != nil && h.clock.Since(last.at) < directoryLifetime {
		if known := fitting(last.listings); len(known) == 1 {
			row, err := h.readListing(ctx, known[0].key)
			if found := fitting(row); err != nil || len(found) == 1 {
				return found, err
			}
		}
	}
	all, err := h.scanListings(ctx)
	return fitting(all), err
}

// readListing returns one listing, or none.
func (h *Host) readListing(ctx context.Context, key ids) ([]listing, error) {
	row, err := h.channels.get(ctx, key)
	if row == nil {
		return nil, err
	}
	s, err := h.channels.shape(ctx)
	return []listing{h.listing(s.ids(row), row)}, err
}

func (h *Host) listing(key ids, row item) listing {
	cfg := h.cfg.Host.Channels
	channelID := cmp.Or(key[channelSlot], row.text(cfg.ChannelField))
	userID := cmp.Or(key[userSlot], row.text(cfg.UserField))
	channel := Channel{ID: cmp.Or(channelID, userID), UserID: userID, Autopilot: row.says(cfg.ModeField, cfg.Autopilot...)}
	return listing{Channel: channel, key: key, perUser: channelID == ""}
}

func (h *Host) scanListings(ctx context.Context) ([]listing, error) {
	all := &scanned{at: h.clock.Now()}
	if err := h.channels.scan(ctx, func(key ids, row item) { all.listings = append(all.listings, h.listing(key, row)) }); err != nil {
		return nil, err
	}
	slices.SortFunc(all.listings, func(a, b listing) int { return strings.Compare(a.ID, b.ID) })
	h.directory.scanned.Store(all)
	return all.listings, nil
}

// Channels lists every channel afresh, in order of id. Without a channels table there are none.
func (h *Host) Channels(ctx context.Context) ([]Channel, error) {
	if h.channels == nil {
		return nil, nil
	}
	all, err := h.scanListings(ctx)
	if err != nil {
		return nil, fmt.Errorf("list channels: %w", err)
	}
	channels := make([]Channel, len(all))
	for i, each := range all {
		channels[i] = each.Channel
	}
	return channels, nil
}

// AnyAutopilot reports whether some channel is on autopilot now. Without a channels table, it is true.
func (h *Host) AnyAutopilot(ctx context.Context) (bool, error) {
	if h.channels == nil {
		return true, nil
	}
	onAutopilot := func(l listing) bool { return l.Autopilot }
	var listings []listing
	var err error
	if last := h.directory.autopilot.Load(); last != nil {
		listings, err = h.readListing(ctx, last.key)
	}
	if err == nil && !slices.ContainsFunc(listings, onAutopilot) {
		listings, err = h.scanListings(ctx)
	}
	if err != nil {
		return false, fmt.Errorf("look for a channel on autopilot: %w", err)
	}
	var witness *listing
	if i := slices.IndexFunc(listings, onAutopilot); i >= 0 {
		witness = &listings[i]
	}
	h.directory.autopilot.Store(witness)
	return witness != nil, nil
}
