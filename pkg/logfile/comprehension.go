package logfile

import (
	"errors"
	"strings"

	"github.com/rrq-factory/sentinel/pkg/logline"
)

var (
	errUnrecognised  = errors.New("not a log in a known format: it has no Lambda log line, no table with a message column and no JSON from AWS")
	errUnknownPrefix = errors.New("not a log in a known format: something unknown precedes Lambda's lines; save it as JSON, or as CSV with its header")
)

// comprehension keeps track of whether a text is being understood. Any text can be read
// as lines with no failure in them, and that must not pass for a healthy log.
type comprehension struct {
	recognised bool
	// platform says that one of Lambda's own lines was found at the start of a message.
	platform bool
	// firstText and buried are line numbers: of the first that is not blank, and of one of Lambda's in mid-message.
	firstText, buried int
	line              logline.Line
}

// note takes a line of the file, and the start of the message that it is part of.
func (c *comprehension) note(number int, text, message string, exported bool) {
	if c.platform {
		return
	}
	if c.firstText == 0 && strings.TrimSpace(text) != "" {
		c.firstText = number
	}
	c.line.Parse(opening(message))
	_, timed := c.line.Time()
	c.platform = c.line.Kind == logline.Start || c.line.Kind == logline.Report
	c.recognised = c.recognised || exported || timed || c.line.Kind != logline.Application || c.line.RequestID != "" ||
		c.line.Level != logline.NoLevel && (isJSONLine(message) || strings.HasPrefix(message, "["))
	// A function may quote such a line in one of its own.
	if c.buried == 0 && c.line.RequestID == "" && (strings.Contains(text, "START RequestId: ") || strings.Contains(text, "REPORT RequestId: ")) {
		c.buried = number
	}
}

func (c *comprehension) err() error {
	switch {
	case c.platform:
		return nil
	case c.buried > 0:
		return errorAt(c.buried, errUnknownPrefix)
	case c.firstText > 0 && !c.recognised:
		return errorAt(c.firstText, errUnrecognised)
	}
	return nil
}
