package config

import (
	"fmt"
	"strings"
	"time"

	"github.com/xhit/go-str2duration/v2"
)

// Duration is a length of time as people write it: 15m, 15 minutes, 1h 30m, 2 days.
type Duration struct{ time.Duration }

var unitSymbols = strings.NewReplacer(" ", "",
	"seconds", "s", "second", "s", "secs", "s", "sec", "s",
	"minutes", "m", "minute", "m", "mins", "m", "min", "m",
	"hours", "h", "hour", "h", "hrs", "h", "hr", "h",
	"days", "d", "day", "d", "weeks", "w", "week", "w")

// ParseDuration reads a positive length of time. A bare number is refused, since its unit would be a guess.
func ParseDuration(text string) (time.Duration, error) {
	d, err := str2duration.ParseDuration(unitSymbols.Replace(strings.ToLower(text)))
	if err != nil || d <= 0 {
		return 0, fmt.Errorf("%q is not a length of time; write one above zero with its unit, such as 15m or 15 minutes", text)
	}
	return d, nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) (err error) {
	d.Duration, err = ParseDuration(string(text))
	return err
}

// String is the shortest spelling, such as 15m or 1h30m.
func (d Duration) String() string { return str2duration.String(d.Duration) }

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }
