package localaws

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// request is a call being served.
type request struct {
	*http.Request
	body []byte
	form url.Values // the body of a query-protocol call
	call Call
	fail errorFormat
}

// A route names a request's operation and permissions and returns the action that carries it out.
// The two are apart so that a fault can come between them.
type (
	route  func(*Cloud, *request) action
	action func() reply
)

type endpoint struct {
	service Service
	route   route
	fail    errorFormat
}

// awsEndpoints is keyed by the name that requests are signed for.
var awsEndpoints = map[string]endpoint{
	"dynamodb":       {DynamoDB, (*Cloud).routeDynamoDB, jsonError},
	"sqs":            {SQS, (*Cloud).routeSQS, jsonError},
	"s3":             {S3, (*Cloud).routeS3, s3Error},
	"sns":            {SNS, (*Cloud).routeSNS, queryError},
	"secretsmanager": {SecretsManager, (*Cloud).routeSecrets, jsonError},
	"lambda":         {Lambda, (*Cloud).routeLambda, jsonError},
	"bedrock":        {Bedrock, (*Cloud).routeBedrock, jsonError},
	"ec2":            {EC2, (*Cloud).routeEC2, ec2Error},
	"monitoring":     {CloudWatch, (*Cloud).routeCloudWatch, cborError},
	"logs":           {Logs, (*Cloud).routeLogs, jsonError},
	"sts":            {STS, (*Cloud).routeSTS, queryError},
}

// outsideEndpoints is keyed by the first path segment, which no bucket name can equal.
var outsideEndpoints = map[string]endpoint{
	inngestPrefix:    {Inngest, (*Cloud).routeInngest, inngestV2Error},
	elevenLabsPrefix: {ElevenLabs, (*Cloud).routeElevenLabs, elevenLabsError},
	otlpPrefix:       {OTLP, (*Cloud).routeOTLP, otlpError},
	datadogPrefix:    {OTLP, (*Cloud).routeOTLP, otlpError},
}

// ServeHTTP serves every service of the Cloud.
func (c *Cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	out := c.answer(r)
	if out.lost() {
		// Half a status line, because Go's transport silently repeats a GET that got nothing at all.
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = io.WriteString(conn, "HTTP/1.1")
			_ = conn.Close()
			return
		}
		panic(http.ErrAbortHandler)
	}
	maps.Copy(w.Header(), out.header)
	w.WriteHeader(out.status)
	_, _ = w.Write(out.body) // A caller that has left needs no reply.
}

var errConnectionReset = errors.New("embedded AWS: connection reset")

// RoundTrip serves a request in the calling goroutine, with no socket, whatever its host.
func (c *Cloud) RoundTrip(r *http.Request) (*http.Response, error) {
	out := c.answer(r)
	if err := r.Context().Err(); err != nil {
		return nil, fmt.Errorf("embedded AWS: %w", err)
	}
	if out.lost() {
		return nil, errConnectionReset
	}
	return &http.Response{
		Status:        strconv.Itoa(out.status) + " " + http.StatusText(out.status),
		StatusCode:    out.status,
		Proto:         "HTTP/1.1",
		ProtoMajor:    1,
		ProtoMinor:    1,
		Header:        out.header,
		Body:          io.NopCloser(bytes.NewReader(out.body)),
		ContentLength: int64(len(out.body)),
		Request:       r,
	}, nil
}

func (c *Cloud) answer(in *http.Request) reply {
	body, err := readBody(in)
	if err != nil || c.life.Err() != nil || in.Context().Err() != nil {
		return lostReply
	}
	ctx, cancel := context.WithCancel(in.Context())
	defer cancel()
	defer context.AfterFunc(c.life, cancel)()

	switch in.URL.Path {
	case "/_local/texts":
		return jsonReply(c.Texts())
	case "/_local/published":
		return jsonReply(c.Published())
	}
	caller, signedFor := credential(in)
	prefix, _, _ := strings.Cut(strings.TrimPrefix(in.URL.Path, "/"), "/")
	target, found := outsideEndpoints[prefix]
	if !found {
		target, found = awsEndpoints[signedFor]
	}
	if !found {
		return jsonError(http.StatusBadRequest, "UnknownService", "the embedded AWS does not serve "+signedFor)
	}
	r := &request{
		Request: in.WithContext(ctx),
		body:    body,
		call:    Call{At: c.clock.Now(), Caller: caller, Service: target.service},
		fail:    target.fail,
	}
	serve := target.route(c, r)
	if fault := c.admit(r.call); fault != nil {
		return fault.apply(r, serve)
	}
	return serve()
}

func readBody(r *http.Request) ([]byte, error) {
	if r.Body == nil {
		return nil, nil
	}
	defer r.Body.Close()
	return io.ReadAll(r.Body)
}

// credential reads KEY/DATE/REGION/SERVICE/aws4_request from a signed or presigned request.
// Only S3 takes unsigned ones.
func credential(r *http.Request) (accessKey, service string) {
	_, signed, _ := strings.Cut(r.Header.Get("Authorization"), "Credential=")
	scope := strings.Split(cmp.Or(signed, r.URL.Query().Get("X-Amz-Credential")), "/")
	if len(scope) < 5 {
		return "", "s3"
	}
	return scope[0], scope[3]
}

// readTarget takes the operation from a JSON-protocol request.
func (r *request) readTarget() {
	_, r.call.Operation, _ = strings.Cut(r.Header.Get("X-Amz-Target"), ".")
}

// readForm takes the operation and its parameters from a query-protocol request.
func (r *request) readForm() {
	r.form, _ = url.ParseQuery(string(r.body)) // A malformed pair is reported as a missing parameter.
	r.call.Operation = r.form.Get("Action")
}

// needs notes that the call takes an action of its own service on a resource.
func (r *request) needs(action, resource string) {
	p := Permission{Action: string(r.call.Service) + ":" + action, Resource: resource}
	if !slices.Contains(r.call.Needs, p) {
		r.call.Needs = append(r.call.Needs, p)
	}
}

func (r *request) refuse(code, message string) action {
	return func() reply { return r.fail(http.StatusBadRequest, code, message) }
}

func (r *request) malformed(err error) action { return r.refuse("SerializationException", err.Error()) }

func (r *request) unsupported() action {
	what := cmp.Or(r.call.Operation, r.Method+" "+r.URL.Path)
	return r.refuse("UnsupportedOperation", fmt.Sprintf("the embedded AWS does not serve %s %s", r.call.Service, what))
}
