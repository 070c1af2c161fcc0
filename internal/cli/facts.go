package cli

import (
	"fmt"
	"io"
	"strings"
	"time"
)

// factSheet is a page of labelled lines, in sections.
type factSheet struct{ sections []factSection }

type factSection struct {
	title string
	rows  [][]string
}

func (s *factSheet) section(title string) { s.sections = append(s.sections, factSection{title: title}) }

// add leaves out a fact whose last cell is empty.
func (s *factSheet) add(cells ...string) {
	if cells[len(cells)-1] == "" {
		return
	}
	last := &s.sections[len(s.sections)-1]
	cells[0] = "  " + cells[0]
	last.rows = append(last.rows, cells)
}

func (s *factSheet) writeTo(w io.Writer) error {
	gap := ""
	for _, section := range s.sections {
		if len(section.rows) == 0 {
			continue
		}
		fmt.Fprintf(w, "%s%s\n", gap, printable(section.title))
		if err := writeTable(w, nil, section.rows); err != nil {
			return err
		}
		gap = "\n"
	}
	return nil
}

// utcTime is empty for the zero time.
func utcTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format("2006-01-02 15:04:05Z")
}

// roughSpan writes a length of time in its two largest units.
func roughSpan(d time.Duration) string {
	const day = 24 * time.Hour
	switch d = max(d, 0).Round(time.Second); {
	case d >= day:
		return fmt.Sprintf("%dd%02dh", d/day, d%day/time.Hour)
	case d >= time.Hour:
		return fmt.Sprintf("%dh%02dm", d/time.Hour, d%time.Hour/time.Minute)
	case d >= time.Minute:
		return fmt.Sprintf("%dm%02ds", d/time.Minute, d%time.Minute/time.Second)
	}
	return d.String()
}

// timeFromNow writes a time with its distance from now. It is empty for the zero time.
func timeFromNow(t, now time.Time) string {
	switch {
	case t.IsZero():
		return ""
	case t.After(now):
		return fmt.Sprintf("%s (in %s)", utcTime(t), roughSpan(t.Sub(now)))
	}
	return fmt.Sprintf("%s (%s ago)", utcTime(t), roughSpan(now.Sub(t)))
}

// joinFacts joins the parts that are not empty.
func joinFacts(separator string, parts ...string) string {
	var present []string
	for _, part := range parts {
		if part != "" {
			present = append(present, part)
		}
	}
	return strings.Join(present, separator)
}

// labelled is empty if the value is.
func labelled(label, value string) string {
	if value == "" {
		return ""
	}
	return label + " " + value
}

// tell prints the result of a command: a value for scripts, or else a sentence.
func tell[T any](app *App, asJSON bool, value T, sentence string) error {
	if asJSON {
		return writeJSONLines(app.Stdout, value)
	}
	_, err := fmt.Fprintln(app.Stdout, printable(sentence))
	return err
}
