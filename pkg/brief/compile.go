package brief

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // Lambda's image need not hold the zone files

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/pollstate"
)

// Facts are what a brief is compiled from.
type Facts struct {
	Now       time.Time
	ChannelID string
	// Autopilot is not read for the operator's channel, which is on whenever the poller is.
	Autopilot bool
	Paused    bool
	Poll      pollstate.State
	// Alerts must hold what is open, was resolved in the last day or was created
	// in the last week, each once. They may be any channel's: [Compile] keeps tenants apart.
	Alerts []alert.Alert
}

// Compile writes one channel's brief.
func Compile(cfg *config.Config, facts Facts) (Summary, error) {
	zone, err := loadZone(cfg.Brief.TimeZone)
	if err != nil {
		return Summary{}, err
	}
	own, colouring := facts.split(cfg.Operator.Channel)
	s := Summary{
		ChannelID: facts.ChannelID, GeneratedAt: facts.Now.UTC(), TimeZone: cfg.Brief.TimeZone,
		Mode: cmp.Or(facts.Poll.Mode, cfg.Mode), Modes: map[alert.Type]alert.Mode{},
		Autopilot: facts.Autopilot, Paused: facts.Paused, LastPoll: facts.Poll.CompletedAt,
		Risks: findRisks(own, facts.Now.In(zone)), Others: []ChannelLoad{},
	}
	if maps.Copy(s.Modes, facts.Poll.Modes); facts.Poll.Mode == "" {
		maps.Copy(s.Modes, cfg.Modes) // nothing is deployed yet
	}
	if facts.ChannelID == cfg.Operator.Channel {
		s.Autopilot, s.Others = !facts.Poll.Idle, loads(colouring, facts.ChannelID)
	}
	s.list(own)
	for _, a := range own {
		s.count(a, facts.Now)
	}
	s.judge(cfg, facts.Poll, colouring)
	s.Paragraph = s.paragraph()
	return s, nil
}

func loadZone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, fmt.Errorf("brief.timeZone must be an IANA name such as Europe/London: %w", err)
	}
	return zone, nil
}

// split is the wall between tenants. Only a channel's own alerts are shown. Those
// that colour its health are its own and the ownerless or, for the operator, everyone's.
func (f Facts) split(operator string) (own, colouring []*alert.Alert) {
	for i := range f.Alerts {
		a := &f.Alerts[i]
		mine := a.ChannelID == f.ChannelID
		if mine {
			own = append(own, a)
		}
		ownerless := a.ChannelID == operator && !a.Owned()
		if (mine || ownerless || f.ChannelID == operator) && current(a, f.Now) && !isDrill(a) {
			colouring = append(colouring, a)
		}
	}
	return own, colouring
}

func (s *Summary) list(own []*alert.Alert) {
	s.OpenAlerts, s.RecentResolutions = []Item{}, []Item{}
	for _, a := range own {
		switch item := (Item{Alert: *a, Drill: isDrill(a)}); {
		case !a.Resolved:
			s.OpenAlerts = append(s.OpenAlerts, item)
		case current(a, s.GeneratedAt):
			s.RecentResolutions = append(s.RecentResolutions, item)
		}
	}
	slices.SortFunc(s.OpenAlerts, func(a, b Item) int {
		return cmp.Or(a.rank()-b.rank(), b.CreatedAt.Compare(a.CreatedAt), strings.Compare(a.AlertID, b.AlertID))
	})
	slices.SortFunc(s.RecentResolutions, func(a, b Item) int {
		return cmp.Or(b.ResolvedAt.Compare(a.ResolvedAt), strings.Compare(a.AlertID, b.AlertID))
	})
}

func (c *Counts) count(a *alert.Alert, now time.Time) {
	add := func(counter *int, applies bool) {
		if applies {
			*counter++
		}
	}
	if isDrill(a) {
		add(&c.Drills, recent(a.CreatedAt, now))
		return
	}
	resolved := func(how alert.Resolution) bool { return a.Resolution == how && recent(a.ResolvedAt, now) }
	add(&c.Total, recent(a.CreatedAt, now))
	add(&c.ResolvedByRetry, resolved(alert.Recovered))
	add(&c.SelfHealed, resolved(alert.SelfHealed))
	add(&c.Skipped, resolved(alert.Skipped))
	add(&c.ResolvedByHand, resolved(alert.ByOperator))

	texted := recent(a.SNSSentAt, now)
	paged := recent(Item{Alert: *a}.PagedAt(), now)
	// The notice of a skipped step tells of an ending, not of an escalation.
	inInbox := recent(a.InAppSentAt, now) && a.Resolution != alert.Skipped
	add(&c.Texts, texted)
	add(&c.OperatorPages, paged)
	// A page about a tenant's alert reaches the operator, and not its owner.
	add(&c.Escalated, texted || inInbox || (paged && !a.Owned()))
}

// loads counts the alerts of every channel but one, the busiest first.
func loads(alerts []*alert.Alert, except string) []ChannelLoad {
	byChannel := map[string]ChannelLoad{}
	for _, a := range alerts {
		load := byChannel[a.ChannelID]
		if load.ChannelID = a.ChannelID; a.Resolved {
			load.Resolved++
		} else {
			load.Open++
		}
		byChannel[a.ChannelID] = load
	}
	delete(byChannel, except)
	all := slices.AppendSeq([]ChannelLoad{}, maps.Values(byChannel))
	slices.SortFunc(all, func(a, b ChannelLoad) int {
		return cmp.Or(b.Open-a.Open, b.Resolved-a.Resolved, strings.Compare(a.ChannelID, b.ChannelID))
	})
	return all
}
