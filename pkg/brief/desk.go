package brief

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jonboulle/clockwork"
	"golang.org/x/sync/errgroup"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/host"
	"github.com/rrq-factory/sentinel/pkg/pollstate"
	"github.com/rrq-factory/sentinel/pkg/store"
)

// ErrNoChannel means that the ids given name no one channel.
var ErrNoChannel = errors.New("no such channel")

// concurrency bounds the table calls that one step has in flight.
const concurrency = 8

// Tenants is the host's list of channels.
type Tenants interface {
	Channel(ctx context.Context, channelID, userID string) (host.Channel, bool, error)
	Channels(ctx context.Context) ([]host.Channel, error)
}

// Desk compiles, stores and recalls a deployment's briefs.
type Desk struct {
	cfg     *config.Config
	store   *store.Store
	tenants Tenants
	clock   clockwork.Clock
}

// NewDesk makes no call.
func NewDesk(cfg *config.Config, alerts *store.Store, tenants Tenants, clock clockwork.Clock) *Desk {
	return &Desk{cfg: cfg, store: alerts, tenants: tenants, clock: clock}
}

// Reader says whose brief is wanted, by either id or both.
type Reader struct {
	ChannelID string `json:"channelId"`
	UserID    string `json:"userId"`
}

// Brief compiles a channel's brief as things stand or, given a date ([Today], or
// like 2027-01-31), recalls the one stored then. It writes nothing.
func (d *Desk) Brief(ctx context.Context, reader Reader, date string) (Summary, error) {
	channel, err := d.identify(ctx, reader)
	if err != nil {
		return Summary{}, err
	}
	if date != "" {
		return d.recall(ctx, channel.ID, date)
	}
	var facts Facts
	var group errgroup.Group
	now := d.clock.Now()
	group.Go(func() (err error) {
		facts, err = d.setting(ctx, now)
		return err
	})
	alerts, err := d.readChannel(ctx, channel.ID, now)
	if err := cmp.Or(group.Wait(), err); err != nil {
		return Summary{}, fmt.Errorf("compile the brief of channel %s: %w", channel.ID, err)
	}
	return Compile(d.cfg, facts.of(channel, alerts))
}

func (f Facts) of(channel host.Channel, alerts []alert.Alert) Facts {
	f.ChannelID, f.Autopilot, f.Alerts = channel.ID, channel.Autopilot, alerts
	return f
}

// identify never falls back on the operator's channel where there are tenants:
// that brief can name any job, and a caller that lost its id must not be given it.
func (d *Desk) identify(ctx context.Context, reader Reader) (host.Channel, error) {
	operator, tenantless := d.cfg.Operator, d.cfg.Host.Channels == nil
	namesOperator := reader.ChannelID == operator.Channel || (tenantless && reader.ChannelID == "")
	switch {
	case namesOperator && (reader.UserID == "" || reader.UserID == operator.User):
		return host.Channel{ID: operator.Channel}, nil
	case tenantless:
		return host.Channel{}, fmt.Errorf("%w: without host.channels the only one is %q", ErrNoChannel, operator.Channel)
	case reader == Reader{}:
		return host.Channel{}, fmt.Errorf("%w: give a channelId or a userId", ErrNoChannel)
	}
	channel, found, err := d.tenants.Channel(ctx, reader.ChannelID, reader.UserID)
	if err == nil && !found {
		err = fmt.Errorf("%w: table %s has no one row for channel %.130q and user %.130q",
			ErrNoChannel, d.cfg.Host.Channels.Table, reader.ChannelID, reader.UserID)
	}
	return channel, err
}

// setting reads the facts that every channel shares.
func (d *Desk) setting(ctx context.Context, now time.Time) (Facts, error) {
	controls, err := d.store.Controls(ctx)
	if err != nil {
		return Facts{}, err
	}
	state, err := pollstate.Read(ctx, d.store)
	return Facts{Now: now, Paused: controls.Paused(), Poll: state}, err
}
