package logfile

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/klauspost/compress/gzip"
)

// maxDepth is well above the five levels of the deepest format, gathered in an array.
const maxDepth = 32

var (
	errNoEvents = errors.New(`JSON with no "events", "logEvents", "results", "awslogs" or "message" in it`)
	errNoData   = errors.New(`"awslogs" does not hold {"data": ...}`)
)

// walker finds log events in a run of JSON documents without ever holding a whole one.
type walker struct {
	in      *source
	decoder *jsontext.Decoder
	shape   shape
	page    *page
	scratch []byte

	// batch reads what subscription events wrap. It has no batch of its own.
	batch   *walker
	isBatch bool
	unzip   gzip.Reader
}

func readJSON(in *source, s shape, sink Sink) error {
	w := walker{in: in, decoder: jsontext.NewDecoder(in, lenient...), shape: s, page: &page{sink: sink}}
	err := w.documents()
	if sendErr := w.page.send(); err == nil {
		err = sendErr
	}
	if err == nil {
		return nil
	}
	unread := w.decoder.UnreadBuffer()
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		unread = unread[min(max(syntax.ByteOffset-w.decoder.InputOffset(), 0), int64(len(unread))):]
		err = fmt.Errorf("not valid JSON: %w", syntax.Err)
	}
	return errorAt(1+in.lines-bytes.Count(unread, []byte{'\n'}), err)
}

func (w *walker) documents() error {
	for w.decoder.PeekKind() != 0 {
		isList := w.decoder.PeekKind() == '['
		if err := w.item(new(cells)); err != nil {
			return err
		}
		if isList {
			if err := w.page.send(); err != nil {
				return err
			}
		}
	}
	if _, err := w.decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

// cells gathers an event from an object's members, or from a row of get-query-results.
type cells struct {
	Event
	hasMessage, hasAny bool
}

func (c *cells) put(f field, value string) {
	c.set(f, value)
	c.hasMessage, c.hasAny = c.hasMessage || f == messageField, true
}

// item reads a value that should be or hold events. If it is only a cell, it goes into row.
func (w *walker) item(row *cells) error {
	if w.decoder.StackDepth() > maxDepth {
		return fmt.Errorf("JSON is nested deeper than the limit of %d", maxDepth)
	}
	switch kind := w.decoder.PeekKind(); {
	case kind == '[':
		return w.list()
	case kind == '{' && w.shape == envelopes:
		return w.object(row)
	case kind == '{' || kind == '"':
		message, err := w.text()
		if err != nil {
			return err
		}
		return w.page.add(Event{Message: message})
	}
	if err := w.decoder.SkipValue(); err != nil {
		return err
	}
	return errors.New("JSON that is not a log event")
}

func (w *walker) list() error {
	var row cells
	_, err := w.decoder.ReadToken()
	for err == nil && w.decoder.PeekKind() != ']' {
		err = w.item(&row)
	}
	if err != nil {
		return err
	}
	if _, err = w.decoder.ReadToken(); err != nil || !row.hasAny {
		return err
	}
	if !row.hasMessage {
		return errors.New("a result has no @message; add it to the query's fields")
	}
	w.page.newestFirst = true
	return w.page.add(row.Event)
}

func (w *walker) object(row *cells) error {
	var (
		own         cells
		holdsEvents bool
		name, value string
	)
	_, err := w.decoder.ReadToken()
	for err == nil && w.decoder.PeekKind() != '}' {
		var key jsontext.Value
		if key, err = w.decoder.ReadValue(); err != nil {
			break
		}
		switch f := fieldNamed(key); f {
		case listField:
			holdsEvents, w.page.group, w.page.stream = true, own.Group, own.Stream
			err = w.item(&own)
		case wrapperField:
			holdsEvents = true
			err = w.subscription()
		case nameField:
			name, err = w.text()
		case valueField:
			value, err = w.text()
		case messageField, timeField, streamField, groupField:
			w.page.newestFirst = key[1] == '@'
			value, err = w.text()
			own.put(f, value)
		default:
			err = w.decoder.SkipValue()
		}
	}
	if err == nil {
		_, err = w.decoder.ReadToken()
	}
	switch {
	case err != nil:
		return err
	case holdsEvents:
		// The group may be named after its events, as it is once keys are sorted.
		w.page.group, w.page.stream = own.Group, own.Stream
		err = w.page.send()
		w.page.group, w.page.stream = "", ""
		return err
	case own.hasMessage:
		return w.page.add(own.Event)
	case name != "" && w.decoder.StackDepth() > 0:
		row.put(fieldNamed([]byte(name)), value)
		return nil
	}
	return errNoEvents
}

// text reads a string's content. Of any other value it gives the JSON: Logs Insights expands a message that is JSON.
func (w *walker) text() (string, error) {
	content, err := w.content()
	return string(content), err
}

// content is like text, but valid only until the next read.
func (w *walker) content() ([]byte, error) {
	value, err := w.decoder.ReadValue()
	w.in.claim()
	switch kind := value.Kind(); {
	case err != nil || kind == 'n':
		return nil, err
	case kind == '"' && bytes.IndexByte(value, '\\') < 0:
		return value[1 : len(value)-1], nil
	case kind == '"':
		w.scratch, _ = jsontext.AppendUnquote(w.scratch[:0], value) // it replaces invalid UTF-8, then complains of it
		return w.scratch, nil
	case kind == '0':
		return value, nil
	}
	w.scratch, err = jsontext.AppendFormat(w.scratch[:0], value, lenient...)
	return w.scratch, err
}

// subscription reads {"data": base64 of gzip of a batch}.
func (w *walker) subscription() error {
	if w.isBatch || w.decoder.PeekKind() != '{' {
		return errNoData
	}
	found := false
	_, err := w.decoder.ReadToken()
	for err == nil && w.decoder.PeekKind() != '}' {
		var name string
		if name, err = w.text(); err != nil {
			break
		}
		var data []byte
		if data, err = w.content(); err == nil && name == "data" {
			found = true
			if err = w.unpack(data); err != nil {
				// Not wrapped: a position in the batch, or its early end, is not the file's.
				err = errors.New("awslogs.data is not a gzipped batch in base64: " + err.Error())
			}
		}
	}
	if err == nil {
		_, err = w.decoder.ReadToken()
	}
	if err == nil && !found {
		return errNoData
	}
	return err
}

func (w *walker) unpack(data []byte) error {
	zipped, err := base64.StdEncoding.AppendDecode(nil, data)
	if err != nil {
		return err
	}
	if err := w.unzip.Reset(bytes.NewReader(zipped)); err != nil {
		return err
	}
	in := &source{r: &w.unzip}
	if w.batch == nil {
		w.batch = &walker{decoder: new(jsontext.Decoder), shape: envelopes, page: w.page, isBatch: true}
	}
	w.batch.in = in
	w.batch.decoder.Reset(in, lenient...)
	return w.batch.documents()
}
