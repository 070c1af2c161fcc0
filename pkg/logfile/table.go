package logfile

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// layout is what a table's header says of the rows below it.
type layout struct {
	// offset and line are where the header begins, below any title.
	offset, line int
	separator    rune
	header       []string
	columns      []field
}

// findHeader looks among the first lines for one that names a message column.
func findHeader(head []byte) (layout, bool) {
	const maxTitleLines = 50
	var l layout
	for line := range bytes.Lines(head) {
		if l.line++; l.line > maxTitleLines || opensEvent(string(line)) {
			break
		}
		for _, l.separator = range ",;\t|" {
			if l.readHeader(line) {
				return l, true
			}
		}
		l.offset += len(line)
	}
	return layout{}, false
}

func (l *layout) readHeader(line []byte) bool {
	l.header, _ = l.reader(bytes.NewReader(line)).Read() // what is not a row is not the header
	l.columns = l.columns[:0]
	for _, name := range l.header {
		column := fieldNamed([]byte(name))
		if slices.Contains(l.columns, column) {
			column = otherField
		}
		l.columns = append(l.columns, column)
	}
	return slices.Contains(l.columns, messageField)
}

func (l *layout) reader(r io.Reader) *csv.Reader {
	rows := csv.NewReader(r)
	rows.Comma, rows.FieldsPerRecord, rows.ReuseRecord = l.separator, -1, true
	rows.TrimLeadingSpace = l.separator != '\t'
	return rows
}

// readTable reads the console's download and Logs Insights' export.
func readTable(in *source, l layout, sink Sink) error {
	text := bufio.NewReaderSize(in, headSize)
	if _, err := text.Discard(l.offset); err != nil {
		return errorAt(l.line, err)
	}
	rows := l.reader(text)
	held := page{sink: sink, newestFirst: strings.Contains(l.header[slices.Index(l.columns, messageField)], "@")}
	err := l.readRows(rows, in, &held)
	if sendErr := held.send(); err == nil && sendErr != nil {
		return errorAt(in.lines, sendErr)
	}
	return err
}

func (l *layout) readRows(rows *csv.Reader, in *source, held *page) error {
	for line := l.line; ; in.claim() {
		row, err := rows.Read()
		if malformed, ok := errors.AsType[*csv.ParseError](err); ok {
			return errorAt(l.line+malformed.StartLine-1, fmt.Errorf("the row is cut short or is not CSV: %w", malformed.Err))
		} else if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return errorAt(line+1, err)
		}
		line, _ = rows.FieldPos(0)
		line += l.line - 1
		if err := l.takeRow(row, held); err != nil {
			return errorAt(line, err)
		}
	}
}

func (l *layout) takeRow(row []string, held *page) error {
	filled := len(row)
	for filled > 0 && strings.TrimSpace(row[filled-1]) == "" {
		filled--
	}
	last := len(l.columns) - 1
	switch {
	case filled == 0:
		return nil
	case len(row) == len(l.header) && strings.TrimPrefix(row[0], "\ufeff") == l.header[0] && row[last] == l.header[last]:
		return held.send() // the header, perhaps of another export appended to the first
	case filled > len(l.columns) && l.columns[last] == messageField:
		row[last] = strings.Join(row[last:], string(l.separator)) // a message that nobody quoted
	case filled > len(l.columns), len(row) <= slices.Index(l.columns, messageField):
		return fmt.Errorf("the row has %d columns and the header %d", len(row), len(l.columns))
	}
	var e Event
	for i, value := range row[:min(len(row), len(l.columns))] {
		e.set(l.columns[i], value)
	}
	return held.add(e)
}
