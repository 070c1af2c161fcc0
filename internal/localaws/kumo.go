package localaws

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	_ "unsafe" // for go:linkname

	_ "github.com/sivchari/kumo" // defines newKumoHandler
)

// kumo exports its handler only behind a socket, which would double the cost of every call.
// Should a later version rename the function, the build fails at link time.
//
//go:linkname newKumoHandler github.com/sivchari/kumo.handler
func newKumoHandler() http.Handler

var (
	kumoHandler = sync.OnceValue(newKumoHandler)
	namespaces  atomic.Uint64
	// describing makes DescribeTable calls take turns: kumo's updates the table under a read lock.
	describing sync.Mutex
)

// namespace is one Cloud's share of kumo, whose state is global to the process. Names get a prefix
// on the way in and lose it on the way out.
type namespace struct {
	prefix string

	mu     sync.Mutex
	owned  map[resource]func() // how to delete each
	closed bool
}

type resource struct {
	service Service
	name    string
}

func newNamespace() *namespace {
	return &namespace{prefix: "zq" + strconv.FormatUint(namespaces.Add(1), 36) + "-0qz-"}
}

// qualify prefixes a bare name, or the name that ends an ARN.
func (n *namespace) qualify(name string) string {
	start := 0
	if strings.HasPrefix(name, "arn:") {
		start = strings.LastIndex(name, ":") + 1
	}
	return name[:start] + n.prefix + name[start:]
}

func (n *namespace) strip(out reply) reply {
	out.body = bytes.ReplaceAll(out.body, []byte(n.prefix), nil)
	out.header.Del("Content-Length")
	out.header.Del("X-Amz-Crc32")
	return out
}

func (n *namespace) own(service Service, name string, remove func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.closed {
		remove()
		return
	}
	put(&n.owned, resource{service, name}, remove)
}

func (n *namespace) disown(service Service, name string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.owned, resource{service, name})
}

func (n *namespace) names(service Service) []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	names := []string{}
	for r := range n.owned {
		if r.service == service {
			names = append(names, r.name)
		}
	}
	slices.Sort(names)
	return names
}

func (n *namespace) close() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, remove := range n.owned {
		remove()
	}
	n.owned, n.closed = nil, true
}

// callKumo takes no context because no call that is passed on waits for anything.
func callKumo(method, uri string, header http.Header, body []byte) reply {
	r, err := http.NewRequestWithContext(context.Background(), method, "http://localhost"+uri, bytes.NewReader(body))
	if err != nil {
		return jsonError(http.StatusBadRequest, "InvalidURI", err.Error())
	}
	maps.Copy(r.Header, header)
	if strings.HasSuffix(header.Get("X-Amz-Target"), ".DescribeTable") {
		describing.Lock()
		defer describing.Unlock()
	}
	w := httptest.NewRecorder()
	kumoHandler().ServeHTTP(w, r)
	return reply{status: w.Code, header: w.Header(), body: w.Body.Bytes()}
}

func callKumoJSON(target string, input any) reply {
	header := http.Header{"X-Amz-Target": {target}, "Content-Type": {"application/x-amz-json-1.0"}}
	return callKumo(http.MethodPost, "/", header, encoded(json.Marshal(input)))
}

// document is a JSON object of which a few fields are read or replaced and the rest passed on.
type document map[string]json.RawMessage

// field is the zero value when absent or of another type; kumo is the one to validate.
func field[T any](d document, name string) T {
	var value T
	_ = json.Unmarshal(d[name], &value)
	return value
}

func (d document) text(name string) string { return field[string](d, name) }

func (d document) set(name string, value any) { d[name] = encoded(json.Marshal(value)) }

// readDocument takes the operation and its input from a JSON-protocol request.
func (r *request) readDocument() (document, error) {
	r.readTarget()
	var in document
	err := json.Unmarshal(r.body, &in)
	if in == nil {
		in = document{}
	}
	return in, err
}

// document is empty if the reply has no JSON body.
func (r reply) document() document {
	out := document{}
	_ = json.Unmarshal(r.body, &out)
	return out
}
