// Package page owns the brief as a web page: one file, with no script and nothing to fetch.
//
// It is apart from package brief so that the Lambda function links no template engine.
package page

import (
	"embed"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/brief"
)

//go:embed page.html story.html page.css
var files embed.FS

var templates = sync.OnceValues(func() (*template.Template, error) {
	return template.New("page.html").Funcs(template.FuncMap{
		"lower": func(word any) string { return strings.ToLower(fmt.Sprint(word)) },
	}).ParseFS(files, "*")
})

// HTML writes a brief as a page.
func HTML(w io.Writer, summary brief.Summary) error {
	zone, err := summary.Zone()
	if err != nil {
		return err
	}
	var html strings.Builder
	page, err := templates()
	if err == nil {
		err = page.Execute(&html, newView(summary, zone))
	}
	if err == nil {
		_, err = io.WriteString(w, strings.Map(visible, html.String()))
	}
	if err != nil {
		return fmt.Errorf("write the brief's page: %w", err)
	}
	return nil
}

// visible replaces what escaping leaves alone, yet could hide or reorder a log's text.
func visible(r rune) rune {
	if unicode.In(r, unicode.Cc, unicode.Bidi_Control) && !unicode.IsSpace(r) {
		return unicode.ReplacementChar
	}
	return r
}

// view is a summary, arranged for the template.
type view struct {
	brief.Summary
	Now            time.Time
	Open, Resolved []story
	Timeline       timeline
}

func newView(summary brief.Summary, zone *time.Location) view {
	v := view{Summary: summary, Now: summary.GeneratedAt.In(zone)}
	for _, item := range summary.OpenAlerts {
		v.Open = append(v.Open, story{item, v.Now})
	}
	for _, item := range summary.RecentResolutions {
		v.Resolved = append(v.Resolved, story{item, v.Now})
	}
	v.Timeline = newTimeline(slices.Concat(v.Open, v.Resolved), v.Now)
	return v
}

// SincePoll is empty if there has been none.
func (v view) SincePoll() string {
	if v.LastPoll.IsZero() {
		return ""
	}
	return brief.Span(v.Now.Sub(v.LastPoll))
}

// riskDay is one square of a risk's week.
type riskDay struct {
	Date time.Time
	Hit  bool
}

// WeekOf marks the days on which a risk showed.
func (v view) WeekOf(risk brief.Risk) []riskDay {
	var days []riskDay
	for _, date := range brief.Week(v.Now) {
		days = append(days, riskDay{date, slices.Contains(risk.Days, date.Format(time.DateOnly))})
	}
	return days
}

// story is one alert, told in the brief's time zone.
type story struct {
	brief.Item
	now time.Time
}

// Tone is the class that colours the alert wherever it shows.
func (s story) Tone() string {
	switch {
	case s.Drill:
		return "drill"
	case s.Resolution == alert.Recovered:
		return "recovered"
	case s.Resolved:
		return "cleared"
	case s.Severity == alert.High:
		return "high"
	}
	return "medium"
}

func (s story) end() time.Time {
	if s.Resolved {
		return s.ResolvedAt
	}
	return s.now
}

// Lasted is how long the alert was, or has been, open.
func (s story) Lasted() string { return brief.Span(s.end().Sub(s.CreatedAt)) }

// When names the day too, unless it is the brief's own.
func (s story) When(t time.Time) string {
	t = t.In(s.now.Location())
	if t.Format(time.DateOnly) == s.now.Format(time.DateOnly) {
		return t.Format("15:04")
	}
	return t.Format("2 Jan 15:04")
}

// notice is a delivery and the name of its route.
type notice struct {
	Route string
	alert.Delivery
}

// Deliveries lists the notices that were owed.
func (s story) Deliveries() []notice {
	n := s.Notices
	all := []notice{{"Text", n.Phone}, {"In-app", n.Inbox}, {"Operator", n.Operator}, {"Reviewer", n.Reviewer}}
	return slices.DeleteFunc(all, func(each notice) bool { return each.State == "" })
}
