package logfile

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"
)

// shape is what kind of JSON a file holds.
type shape uint8

const (
	notDocument shape = iota // text, which includes a function's JSON lines
	envelopes                // AWS's wrapping around messages
	records                  // a function's JSON lines, gathered in an array or indented
)

// Logs hold whatever bytes a program wrote, and a repeated name does no harm.
var lenient = []jsontext.Options{jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)}

// shapeOf judges by the members of the first object.
func shapeOf(head []byte) shape {
	head = bytes.TrimSpace(head)
	d := jsontext.NewDecoder(bytes.NewReader(head), lenient...)
	inArray := false
	for ; d.PeekKind() == '['; inArray = true {
		if _, err := d.ReadToken(); err != nil {
			return notDocument
		}
	}
	switch kind := d.PeekKind(); {
	case inArray && (kind == '"' || kind == ']'):
		return envelopes
	case kind != '{':
		return notDocument
	}
	first := membersOf(d)
	firstLine, _, _ := bytes.Cut(head, []byte{'\n'})
	document := inArray || string(bytes.TrimSpace(firstLine)) == "{"
	switch {
	case first.kinds[recordField] != 0 && document:
		return records
	case first.kinds[recordField] != 0:
		return notDocument
	case document, first.fromAWS, first.kinds[listField] == '[', first.kinds[wrapperField] != 0,
		first.kinds[messageField] != 0 && (first.kinds[timeField] == '0' || first.kinds[streamField] != 0):
		return envelopes
	}
	return notDocument
}

type members struct {
	kinds [fieldCount]jsontext.Kind
	// fromAWS says that a name is one that only Logs Insights or a subscription would write.
	fromAWS bool
}

// membersOf reads as much of the next object as there is.
func membersOf(d *jsontext.Decoder) (m members) {
	for _, err := d.ReadToken(); err == nil && d.PeekKind() == '"'; err = d.SkipValue() {
		name, _ := d.ReadValue() // on an error, skipping the value fails too
		m.fromAWS = m.fromAWS || string(name) == `"@message"` || string(name) == `"subscriptionFilters"`
		f := fieldNamed(name)
		m.kinds[f] = d.PeekKind()
	}
	return m
}
