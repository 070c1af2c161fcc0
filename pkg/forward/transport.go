package forward

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
	collogspb "go.opentelemetry.io/proto/otlp/collector/logs/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/rrq-factory/sentinel/pkg/redact"
)

const (
	// Below compressFrom bytes, compression costs more than the packet or two that it saves.
	compressFrom  = 4 << 10
	maxReplyBytes = 64 << 10
	// idleTimeout is below load balancers' usual minute: a frozen Lambda does not notice a connection closing.
	idleTimeout = 30 * time.Second
)

// refusal is a collector's answer that it did not take every record.
type refusal struct {
	status int
	// rejected counts the records dropped from a request that was otherwise accepted.
	rejected   int64
	reason     string
	retryAfter int // seconds
}

func (r *refusal) Error() string {
	if r.rejected > 0 {
		return fmt.Sprintf("it rejected %d records: %q", r.rejected, r.reason)
	}
	return strings.TrimSpace(fmt.Sprintf("it answered %d %s %s", r.status, http.StatusText(r.status), r.reason))
}

// passing reports whether the same request may soon be accepted.
func (r *refusal) passing() bool {
	return r.status == http.StatusTooManyRequests || r.status == http.StatusRequestTimeout || r.status >= http.StatusInternalServerError
}

// blamesRecords reports whether other records, or fewer, may be accepted.
func (r *refusal) blamesRecords() bool {
	return r.rejected > 0 || r.status == http.StatusBadRequest || r.status == http.StatusRequestEntityTooLarge
}

// transport does for the exporter what it does badly: it compresses with a
// faster gzip, and turns every answer short of full acceptance into a [refusal].
// That includes a redirect, which would carry the key to wherever it points.
// It serves one request at a time.
type transport struct {
	next http.RoundTripper
	zip  *gzip.Writer
}

func newTransport() *transport {
	zip, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // fails only for an unknown level
	return &transport{zip: zip, next: &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: idleTimeout, WriteBufferSize: 16 << 10}}
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.ContentLength >= compressFrom {
		var err error
		if request, err = t.compressed(request); err != nil {
			return nil, err
		}
	}
	reply, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(io.LimitReader(reply.Body, maxReplyBytes))
	if reply.StatusCode/100 != 2 {
		retryAfter, _ := strconv.Atoi(reply.Header.Get("Retry-After"))
		return nil, &refusal{status: reply.StatusCode, retryAfter: min(retryAfter, 60)}
	}
	if err == nil && len(body) > 0 {
		err = rejection(reply.Header.Get("Content-Type"), body)
	}
	if err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: reply.StatusCode, Header: reply.Header, Body: http.NoBody}, nil
}

func (t *transport) compressed(request *http.Request) (*http.Request, error) {
	defer request.Body.Close()
	// The buffer is not reused: after an early answer, net/http may still be reading it.
	zipped := bytes.NewBuffer(make([]byte, 0, request.ContentLength/5))
	t.zip.Reset(zipped)
	if _, err := io.Copy(t.zip, request.Body); err != nil {
		return nil, err
	}
	if err := t.zip.Close(); err != nil {
		return nil, err
	}
	smaller, err := http.NewRequestWithContext(request.Context(), request.Method, request.URL.String(), zipped)
	if err != nil {
		return nil, err
	}
	smaller.Header = request.Header.Clone()
	smaller.Header.Set("Content-Encoding", "gzip")
	return smaller, nil
}

// rejection reads the body of a 2xx answer. The exporter would miss a partial
// success whose Content-Type has a charset, and take a mere warning for one.
func rejection(contentType string, body []byte) error {
	var answer collogspb.ExportLogsServiceResponse
	switch {
	case strings.Contains(contentType, "protobuf"):
		_ = proto.Unmarshal(body, &answer)
	case strings.Contains(contentType, "json"):
		_ = protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(body, &answer)
	case strings.Contains(contentType, "html"):
		// A dashboard answers 200 to any path, and keeps nothing.
		return &refusal{status: http.StatusOK, reason: "with a web page; the endpoint must be the collector's OTLP port"}
	}
	if partial := answer.GetPartialSuccess(); partial.GetRejectedLogRecords() > 0 {
		return &refusal{status: http.StatusOK, rejected: partial.GetRejectedLogRecords(), reason: redact.Clip(partial.GetErrorMessage(), 200)}
	}
	return nil
}
