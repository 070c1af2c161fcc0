package brief

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/pollstate"
)

// Health is a verdict on a component.
type Health string

// The verdicts.
const (
	// Down means an unresolved HIGH failure that is not one job's bad input.
	Down Health = "DOWN"
	// Degraded means any other failure that is open or was resolved within the
	// Window, or that SENTINEL cannot see the component.
	Degraded Health = "DEGRADED"
	// Healthy means watched, in sight now, and without a failure in the Window.
	Healthy Health = "HEALTHY"
)

// Healths lists the verdicts, the worst first.
var Healths = []Health{Down, Degraded, Healthy}

// judge fills in health. Its reasons are counts and fixed words: the alerts
// and a blind check's error can name another tenant's job.
func (s *Summary) judge(cfg *config.Config, state pollstate.State, alerts []*alert.Alert) {
	records := map[string]record{}
	for _, a := range alerts {
		records[a.Component] = records[a.Component].with(a, s.ChannelID, s.GeneratedAt)
	}
	s.Health, s.Reasons, s.Blind, s.Unwatched = map[string]Health{}, map[string]string{}, []Gap{}, []Gap{}
	for _, component := range cfg.Sorted() {
		name, r := component.Name, records[component.Name]
		reasons := r.reasons()
		if why := s.whyUnwatched(component, state); why != "" {
			s.Unwatched, reasons = append(s.Unwatched, Gap{name, why}), append(reasons, "unwatched: "+why)
		} else if why := s.whyBlind(component, state); why != "" {
			s.Blind, reasons = append(s.Blind, Gap{name, why}), append(reasons, "blind: "+why)
		}
		switch {
		case len(reasons) == 0:
			s.Health[name] = Healthy
			continue
		case r.down:
			s.Health[name] = Down
		default:
			s.Health[name] = Degraded
		}
		s.Reasons[name] = strings.Join(reasons, "; ")
	}
}

// record is one component's share of the alerts.
type record struct {
	own, elsewhere struct{ open, resolved int }
	down           bool
}

func (r record) with(a *alert.Alert, channelID string, now time.Time) record {
	tally := &r.elsewhere
	if a.ChannelID == channelID {
		tally = &r.own
	}
	if a.Resolved {
		tally.resolved++
	} else {
		tally.open++
		// One job's bad input, or one job's failure of days ago, says little of the component.
		oneJobs := a.Context.Blame == alert.BlameInput || (a.JobID != "" && !recent(a.LastSeenAt, now))
		r.down = r.down || (a.Severity == alert.High && !oneJobs)
	}
	return r
}

func (r record) reasons() []string {
	var reasons []string
	add := func(n int, noun, rest string) {
		if n > 0 {
			reasons = append(reasons, english.Plural(n, noun, "")+rest)
		}
	}
	add(r.own.open, "open alert", "")
	add(r.elsewhere.open, "open alert", " outside this channel")
	add(r.own.resolved, "resolved failure", "")
	add(r.elsewhere.resolved, "resolved failure", " outside this channel")
	return reasons
}

func (s *Summary) whyUnwatched(component config.Component, state pollstate.State) string {
	fresh := !state.Stale(s.GeneratedAt)
	switch {
	case !s.Autopilot || (fresh && state.Idle):
		return "autopilot is off"
	case component.EC2 != nil && !component.EC2.Agent:
		return "no heartbeat agent"
	case fresh && len(checksOf(component, state)) == 0:
		return "no deployed check covers it"
	}
	return ""
}

func (s *Summary) whyBlind(component config.Component, state pollstate.State) string {
	switch {
	case s.LastPoll.IsZero():
		return "no poll has ever completed"
	case state.Stale(s.GeneratedAt):
		return "no poll for " + Span(s.GeneratedAt.Sub(s.LastPoll))
	}
	for _, check := range checksOf(component, state) {
		if check.Blind {
			return fmt.Sprintf("the %s check is failing", check.Name)
		} else if check.SightedAt.IsZero() {
			return fmt.Sprintf("the %s check has yet to succeed", check.Name)
		}
	}
	return ""
}

func checksOf(component config.Component, state pollstate.State) []pollstate.Check {
	return slices.DeleteFunc(slices.Clone(state.Checks), func(c pollstate.Check) bool { return !slices.Contains(c.Watches, component.Name) })
}

// Standing is a component with its verdict.
type Standing struct {
	Component string
	Health    Health
	Reason    string
	// Gap is set if the component is blind or unwatched.
	Gap bool
}

// Standings lists every component, the worst first.
func (s Summary) Standings() []Standing {
	gaps := slices.Concat(s.Blind, s.Unwatched)
	var standings []Standing
	for name, health := range s.Health {
		gap := slices.ContainsFunc(gaps, func(g Gap) bool { return g.Component == name })
		standings = append(standings, Standing{name, health, s.Reasons[name], gap})
	}
	slices.SortFunc(standings, func(a, b Standing) int {
		return cmp.Or(slices.Index(Healths, a.Health)-slices.Index(Healths, b.Health), strings.Compare(a.Component, b.Component))
	})
	return standings
}
