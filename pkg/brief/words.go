package brief

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/rrq-factory/sentinel/pkg/alert"
)

// mostNamed keeps the paragraph a paragraph after a bad night.
const mostNamed = 4

func (s *Summary) paragraph() string {
	sentences := []string{
		s.raised(), s.endings(), s.tellings(), s.stillOpen(), s.elsewhere(), s.verdict(),
		gaps("Blind, so not counted as healthy:", s.Blind, len(s.Health)), gaps("Unwatched, so not counted as healthy:", s.Unwatched, len(s.Health)),
		s.recurring(), s.drills(), s.ModeLine(),
	}
	return strings.Join(slices.DeleteFunc(sentences, func(each string) bool { return each == "" }), " ")
}

func (s *Summary) raised() string {
	if s.Total == 0 {
		return "No alerts were raised in the last 24 hours."
	}
	return english.Plural(s.Total, "alert was", "alerts were") + " raised in the last 24 hours."
}

// counted is a number, and the words that follow it in the singular and the plural.
type counted struct {
	n         int
	one, many string
}

// series joins the counts that are not zero, between two fixed parts. It is empty if all are.
func series(before string, counts []counted, after string) string {
	var parts []string
	for _, c := range counts {
		if c.n > 0 {
			parts = append(parts, english.Plural(c.n, c.one, cmp.Or(c.many, c.one)))
		}
	}
	if len(parts) == 0 {
		return ""
	}
	return before + english.WordSeries(parts, "and") + after
}

func (s *Summary) endings() string {
	return series("In that time ", []counted{
		{s.ResolvedByRetry, "was recovered by SENTINEL", "were recovered by SENTINEL"},
		{s.SelfHealed, "cleared without its help", ""},
		{s.Skipped, "ended in a skipped step", ""},
		{s.ResolvedByHand, "was resolved by hand", "were resolved by hand"},
	}, ".")
}

func (s *Summary) tellings() string {
	sent := series("", []counted{{s.Texts, "text", "texts"}, {s.OperatorPages, "page to the operator", "pages to the operator"}}, "")
	switch {
	case s.Escalated > 0:
		return fmt.Sprintf("%s escalated to the owner, with %s.", english.Plural(s.Escalated, "was", "were"), cmp.Or(sent, "no text"))
	case sent != "":
		return "Nothing reached the owner; SENTINEL sent " + sent + "."
	case s.Total > 0:
		return "Nobody was told of an escalation."
	}
	return ""
}

func (s *Summary) stillOpen() string {
	var open []string
	for _, item := range s.OpenAlerts {
		if !item.Drill {
			open = append(open, fmt.Sprintf("%s in %s (%s, %s old)", item.Type, item.Component, item.Severity, Span(s.GeneratedAt.Sub(item.CreatedAt))))
		}
	}
	if len(open) == 0 {
		return "None is open."
	}
	return fmt.Sprintf("%s still open: %s.", english.Plural(len(open), "is", "are"), some(open))
}

func (s *Summary) elsewhere() string {
	var open, resolved int
	for _, load := range s.Others {
		open, resolved = open+load.Open, resolved+load.Resolved
	}
	return series(english.Plural(len(s.Others), "other channel has ", "other channels have "),
		[]counted{{open, "open", ""}, {resolved, "newly resolved", ""}}, ".")
}

func (s *Summary) verdict() string {
	down, healthy := s.withHealth(Down), len(s.withHealth(Healthy))
	if healthy == len(s.Health) {
		return "Every component is healthy."
	}
	named := " (" + some(down) + ")"
	return series("Of "+english.Plural(len(s.Health), "component", "")+", ", []counted{
		{len(down), "is down" + named, "are down" + named},
		{len(s.withHealth(Degraded)), "is degraded", "are degraded"},
		{healthy, "is healthy", "are healthy"},
	}, ".")
}

// gaps names components, grouped by their reason.
func gaps(lead string, gaps []Gap, components int) string {
	byReason := map[string][]string{}
	for _, gap := range gaps {
		byReason[gap.Reason] = append(byReason[gap.Reason], gap.Component)
	}
	var groups []string
	for _, reason := range slices.Sorted(maps.Keys(byReason)) {
		names := some(byReason[reason])
		if n := len(byReason[reason]); n == components && n > 1 {
			names = "all of them"
		}
		groups = append(groups, fmt.Sprintf("%s (%s)", names, reason))
	}
	if len(groups) == 0 {
		return ""
	}
	return lead + " " + strings.Join(groups, "; ") + "."
}

func (s *Summary) recurring() string {
	if len(s.Risks) == 0 {
		return ""
	}
	risks := make([]string, len(s.Risks))
	for i, risk := range s.Risks {
		risks[i] = fmt.Sprintf("%s in %s on %d of the last %d days", risk.Type, risk.Component, len(risk.Days), RiskDays)
	}
	return english.PluralWord(len(risks), "Systemic risk", "") + ": " + some(risks) + "."
}

func (s *Summary) drills() string {
	return series("", []counted{{s.Drills, "drill is", "drills are"}}, " left out of these figures.")
}

var modeWords = map[alert.Mode]string{
	alert.Shadow: "it records what it would do, but recovers nothing and tells nobody",
	alert.Review: "each recovery waits for an operator's approval",
	alert.Auto:   "it recovers failures by itself",
}

// ModeLine says how far SENTINEL may go.
func (s Summary) ModeLine() string {
	line := fmt.Sprintf("SENTINEL is in %s mode: %s", s.Mode, modeWords[s.Mode])
	var exceptions []string
	for _, kind := range slices.Sorted(maps.Keys(s.Modes)) {
		if mode := s.Modes[kind]; mode != s.Mode {
			exceptions = append(exceptions, fmt.Sprintf("%s in %s mode", kind, mode))
		}
	}
	if len(exceptions) > 0 {
		line += " (except " + english.WordSeries(exceptions, "and") + ")"
	}
	if s.Paused {
		return line + ". An operator has paused all recoveries."
	}
	return line + "."
}

func some(names []string) string {
	if more := len(names) - mostNamed; more > 1 {
		names = append(slices.Clip(names[:mostNamed]), fmt.Sprintf("%d more", more))
	}
	return english.WordSeries(names, "and")
}

// Span writes a length of time in its two largest units, such as "3h 20m".
func Span(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d < time.Minute:
		return fmt.Sprintf("%ds", max(d, 0)/time.Second)
	case d < time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < day:
		return strings.TrimSuffix(fmt.Sprintf("%dh %dm", d/time.Hour, d%time.Hour/time.Minute), " 0m")
	}
	return strings.TrimSuffix(fmt.Sprintf("%dd %dh", d/day, d%day/time.Hour), " 0h")
}

// Headline is the one thing to know, the gravest first.
func (s Summary) Headline() string {
	down, open := s.withHealth(Down), 0
	for _, item := range s.OpenAlerts {
		if !item.Drill {
			open++
		}
	}
	switch {
	case len(down) == 1:
		return down[0] + " is down"
	case len(down) > 1:
		return fmt.Sprintf("%d components are down", len(down))
	case len(s.Blind) > 0:
		return "SENTINEL cannot see " + english.Plural(len(s.Blind), "component", "")
	case open > 0:
		return english.Plural(open, "alert is", "alerts are") + " still open"
	case len(s.Unwatched) == len(s.Health):
		return "SENTINEL is not watching"
	case len(s.withHealth(Degraded)) > len(s.Unwatched) || s.Total > 0:
		return "Nothing is down"
	}
	return "A quiet day"
}

func (s Summary) withHealth(health Health) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.Health)), func(name string) bool { return s.Health[name] != health })
}
