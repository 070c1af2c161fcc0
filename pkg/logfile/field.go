package logfile

import (
	"strconv"
	"strings"
	"time"
)

// field is the meaning of a table's column or of a JSON object's member.
type field uint8

const (
	otherField field = iota
	messageField
	timeField
	streamField
	groupField
	listField    // events, or pages of them
	wrapperField // a subscription event's "awslogs"
	nameField    // in the cell {"field": name, "value": value} of get-query-results
	valueField
	recordField // one that marks a function's own JSON line
	fieldCount
)

var fieldsByName = map[string]field{
	"message":   messageField,
	"timestamp": timeField, "time": timeField,
	"logstreamname": streamField, "logstream": streamField,
	"loggroupname": groupField, "loggroup": groupField, "loggroupidentifier": groupField, "log": groupField,
	"events": listField, "logevents": listField, "results": listField,
	"awslogs": wrapperField,
	"field":   nameField, "value": valueField,
	"level": recordField, "levelname": recordField, "severity": recordField, "requestid": recordField,
	"record": recordField, "sentinel": recordField, "errortype": recordField,
}

// fieldNamed ignores letter case and everything but letters, so "@logStream" is "Log Stream".
func fieldNamed(name []byte) field {
	var buffer [24]byte
	folded := buffer[:0]
	for _, b := range name {
		if b |= 0x20; 'a' <= b && b <= 'z' {
			if len(folded) == len(buffer) {
				return otherField
			}
			folded = append(folded, b)
		}
	}
	return fieldsByName[string(folded)]
}

func (e *Event) set(f field, value string) {
	switch f {
	case messageField:
		e.Message = value
	case timeField:
		e.Time = timeOf(strings.TrimSpace(value))
	case streamField:
		e.Stream = strings.TrimSpace(value)
	case groupField:
		// An account or an ARN may come first. A group's own name has no colon.
		value = strings.TrimSuffix(strings.TrimSpace(value), ":*")
		e.Group = value[strings.LastIndexByte(value, ':')+1:]
	default:
	}
}

// timeOf reads the spellings that AWS writes. A spreadsheet's are rounded or
// ambiguous, so they give the zero time and the time inside the message serves.
func timeOf(text string) time.Time {
	if at, n := cutTime(text); n > 0 && n == len(text) {
		return at
	}
	const millisecondDigits = 13
	if len(text) == millisecondDigits {
		if ms, err := strconv.ParseInt(text, 10, 64); err == nil {
			return time.UnixMilli(ms)
		}
	}
	return time.Time{}
}

// secondsLength is the length of a time that has neither a fraction nor a zone.
const secondsLength = len("2006-01-02T15:04:05")

// cutTime reads the ISO 8601 time that begins text and returns its length. No zone means UTC.
func cutTime(text string) (time.Time, int) {
	if len(text) < secondsLength || text[4] != '-' || text[13] != ':' || text[10] != 'T' && text[10] != ' ' {
		return time.Time{}, 0
	}
	n := secondsLength
	for n < len(text) && text[n] > ' ' {
		n++
	}
	var buffer [40]byte
	stamp := append(buffer[:0], text[:n]...)
	stamp[10] = 'T'
	if zoned := text[n-1] == 'Z' || text[n-6] == '+' || text[n-6] == '-'; !zoned {
		stamp = append(stamp, 'Z')
	}
	var at time.Time
	if at.UnmarshalText(stamp) != nil {
		return time.Time{}, 0
	}
	return at, n
}
