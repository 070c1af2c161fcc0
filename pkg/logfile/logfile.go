// Package logfile owns the forms in which people save CloudWatch logs: it
// recognises one by its content and streams the log events out of it.
//
// What a message says is the business of logline and detect.
package logfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// maxValue bounds one line, row or JSON string. CloudWatch's largest event is 1 MB before escaping.
	maxValue = 8 << 20
	// headSize is how much of a file its format is told from.
	headSize = 256 << 10
	// maxGzipLayers allows for Firehose, which compresses what CloudWatch has already compressed.
	maxGzipLayers = 3
)

// Event is one log event. A field that the format does not carry is zero.
type Event struct {
	Time          time.Time
	Group, Stream string
	Message       string
}

// Sink receives a file's events. An error from it ends the reading.
type Sink interface {
	// Event takes the next event. Between breaks, those of one stream come oldest first.
	Event(Event) error
	// Break says that the next event may not follow on from the last, as after a page or a batch.
	Break() error
}

// Error says where and why a file could not be read to its end.
type Error struct {
	Line int
	Err  error
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }
func (e *Error) Unwrap() error { return e.Err }

var (
	errTooLong  = fmt.Errorf("one value is longer than the limit of %d MiB; is a closing quote missing?", maxValue>>20)
	errCutShort = errors.New("the file ends too early; it may have been cut short")
	errBinary   = errors.New("not text; unpack an archive, or save a workbook as CSV, first")
)

func errorAt(line int, err error) error {
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		err = errCutShort
	case errors.Is(err, errTooLong):
		err = errTooLong
	}
	return &Error{Line: line, Err: err}
}

// Read sends sink every event in r. Its error is an [*Error], and the events before it have been sent.
func Read(r io.Reader, sink Sink) error {
	text, err := unwrap(r)
	if err != nil {
		return errorAt(1, err)
	}
	head, err := text.Peek(headSize)
	var rest io.Reader = text
	if err != nil {
		// That was all, and a bufio.Reader tells of an error only once.
		rest = io.MultiReader(bytes.NewReader(head), failing{err})
	}
	in := &source{r: rest, returnsEndLines: returnsEndLines(head)}
	if in.returnsEndLines {
		head = bytes.ReplaceAll(head, []byte{'\r'}, []byte{'\n'})
	}
	if bytes.IndexByte(head[:min(len(head), 64)], 0) >= 0 {
		return errorAt(1, errBinary)
	}
	if shape := shapeOf(head); shape != notDocument {
		return readJSON(in, shape, sink)
	}
	if layout, found := findHeader(head); found {
		return readTable(in, layout, sink)
	}
	return readText(in, sink)
}

// unwrap undoes compression and encoding, leaving UTF-8.
func unwrap(r io.Reader) (*bufio.Reader, error) {
	const readSize = 64 << 10
	raw := bufio.NewReaderSize(r, readSize)
	for range maxGzipLayers {
		magic, err := raw.Peek(2)
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		if string(magic) != "\x1f\x8b" {
			break
		}
		unzipped, err := gzip.NewReader(raw)
		if err != nil {
			return nil, err
		}
		raw = bufio.NewReaderSize(unzipped, readSize)
	}
	return bufio.NewReaderSize(transform.NewReader(raw, unicode.BOMOverride(transform.Nop)), headSize), nil
}

// returnsEndLines recognises the line ends of Excel's "Macintosh" formats. Elsewhere
// a lone carriage return is part of a message, as in the Python runtime's tracebacks.
func returnsEndLines(head []byte) bool {
	first, rest, found := bytes.Cut(head, []byte{'\r'})
	if !found || bytes.HasPrefix(rest, []byte{'\n'}) || bytes.Contains(first, []byte{'\n'}) {
		return false
	}
	_, isHeader := findHeader(first)
	return isHeader || !bytes.Contains(rest, []byte{'\n'})
}

type failing struct{ err error }

func (f failing) Read([]byte) (int, error) { return 0, f.err }

// source counts lines for error messages, and keeps a parser from buffering without end.
type source struct {
	r               io.Reader
	returnsEndLines bool
	lines           int
	unclaimed       int
}

func (s *source) Read(p []byte) (int, error) {
	if s.unclaimed > maxValue {
		return 0, errTooLong
	}
	n, err := s.r.Read(p[:min(len(p), headSize)])
	if s.returnsEndLines {
		copy(p, bytes.ReplaceAll(p[:n], []byte{'\r'}, []byte{'\n'}))
	}
	s.lines += bytes.Count(p[:n], []byte{'\n'})
	s.unclaimed += n
	return n, err
}

// claim says that the parser has made use of what it read.
func (s *source) claim() { s.unclaimed = 0 }
