package rest_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/pkg/rest"
)

const key = "made-up-key"

// serve answers with the statuses in turn, the last one from then on.
func serve(t *testing.T, body string, statuses ...int) (rest.Request, *atomic.Int32) {
	var calls atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(statuses[min(int(calls.Add(1)), len(statuses))-1])
		_, _ = io.WriteString(w, body)
	}))
	t.Cleanup(server.Close)
	return rest.Request{URL: server.URL, Header: http.Header{"Key": {key}}, Key: key}, &calls
}

func TestReadIsRetriedAfterPassingFaults(t *testing.T) {
	request, _ := serve(t, "7", 503, 429, 200)
	var n int
	require.NoError(t, request.Get(t.Context(), &n))
	assert.Equal(t, 7, n)
}

func TestRefusalsRedirectsAndWritesTakeOneCall(t *testing.T) {
	for _, status := range []int{302, 307, 401, 404} {
		request, calls := serve(t, "{}", status, 200)
		assert.Equal(t, status, rest.Status(request.Get(t.Context(), new(struct{}))))
		assert.EqualValues(t, 1, calls.Load())
	}
	request, calls := serve(t, "{}", 503, 200)
	assert.Equal(t, 503, rest.Status(request.Post(t.Context(), 1, new(struct{}))))
	assert.EqualValues(t, 1, calls.Load())
}

func TestErrorQuotesTheReplyBrieflyAndWithoutTheKey(t *testing.T) {
	request, _ := serve(t, "bad key\n"+key+strings.Repeat(" padding", 1000), 401)
	message := request.Get(t.Context(), new(int)).Error()
	assert.Contains(t, message, "HTTP 401: bad key [key]")
	assert.Less(t, len(message), 400)
}

func TestHugeOrForeignReplyIsAnError(t *testing.T) {
	request, _ := serve(t, strings.Repeat(" ", 16<<20)+"7", 200)
	assert.ErrorContains(t, request.Post(t.Context(), 1, new(int)), "16 MiB")
	request, _ = serve(t, "<html>", 200)
	assert.ErrorContains(t, request.Get(t.Context(), new(int)), "check the URL")
}

func TestWriteThatNeverConnectedIsKnownNotToBeSent(t *testing.T) {
	request, calls := serve(t, "7", 200)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	assert.ErrorIs(t, request.Post(ctx, 1, new(int)), rest.ErrNotSent)
	assert.Zero(t, calls.Load())
}
