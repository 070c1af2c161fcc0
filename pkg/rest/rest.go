// Package rest owns the manners of a call to a JSON API that takes a secret key:
// a time limit, a bounded reply, no redirects, and retries for reads alone.
package rest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/rrq-factory/sentinel/pkg/alert"
)

const (
	timeout    = 10 * time.Second
	readTries  = 3
	firstPause = 100 * time.Millisecond
	maxReply   = 16 << 20
	maxQuoted  = 300
)

// ErrNotSent means that no connection was made, so the server cannot have acted.
var ErrNotSent = errors.New("the request was not sent")

// A redirect would carry the key to wherever it points.
var client = &http.Client{
	Timeout:       timeout,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// Request is one call.
type Request struct {
	URL    string
	Header http.Header
	// Key is the secret in Header. It is struck from any reply that an error quotes.
	Key string
}

// StatusError is a reply other than a success.
type StatusError struct {
	Status int
	// Body is the start of the reply, on one line.
	Body string
}

func (e *StatusError) Error() string { return fmt.Sprintf("HTTP %d: %s", e.Status, e.Body) }

// Status is the status of the reply that caused err, or 0.
func Status(err error) int {
	if refusal, found := errors.AsType[*StatusError](err); found {
		return refusal.Status
	}
	return 0
}

// Get decodes the reply into out, trying again briefly after a passing fault.
func (r Request) Get(ctx context.Context, out any) error {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval = firstPause
	reply, err := backoff.Retry(ctx, func() ([]byte, error) {
		reply, err := r.send(ctx, http.MethodGet, nil)
		if status := Status(err); status != 0 && status < 500 && status != http.StatusTooManyRequests && status != http.StatusRequestTimeout {
			err = backoff.Permanent(err)
		}
		return reply, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxTries(readTries), backoff.WithMaxElapsedTime(timeout))
	if err != nil {
		return err
	}
	return decode(reply, out)
}

// Post sends in exactly once, and decodes the reply into out.
func (r Request) Post(ctx context.Context, in, out any) error {
	body, err := json.Marshal(in)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNotSent, err)
	}
	reply, err := r.send(ctx, http.MethodPost, body)
	if err != nil {
		return err
	}
	return decode(reply, out)
}

func (r Request) send(ctx context.Context, method string, body []byte) ([]byte, error) {
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	request, err := http.NewRequestWithContext(ctx, method, r.URL, bytes.NewReader(body))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotSent, err)
	}
	request.Header = r.Header.Clone()
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := client.Do(request)
	if err != nil && !connected.Load() {
		return nil, fmt.Errorf("%w: %w", ErrNotSent, err)
	} else if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxReply))
	if response.StatusCode/100 != 2 {
		quoted := strings.Join(strings.Fields(strings.ReplaceAll(string(reply), r.Key, "[key]")), " ")
		return nil, &StatusError{Status: response.StatusCode, Body: alert.Clip(quoted, maxQuoted)}
	}
	if err != nil {
		return nil, fmt.Errorf("read the reply, of at most %d MiB: %w", maxReply>>20, err)
	}
	return reply, nil
}

func decode(reply []byte, out any) error {
	if err := json.Unmarshal(reply, out); err != nil {
		return fmt.Errorf("the reply is not the expected JSON; check the URL: %w", err)
	}
	return nil
}
