package localaws

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
)

// Function is a Lambda function. Only Name is required.
type Function struct {
	Name string
	// Handler runs in a goroutine of its own and goes on if the caller hangs up. Its context ends
	// only when the Cloud closes. A nil Handler returns null.
	Handler func(context.Context, Invocation) Result

	// The rest is only reported, never enforced.
	Timeout     time.Duration // default 3 s
	Environment map[string]string
	LogGroup    string // default /aws/lambda/NAME
	LogFormat   string // "Text", the default, or "JSON"
	// SystemLogLevel and ApplicationLogLevel are such as "WARN", and go with the JSON format.
	SystemLogLevel, ApplicationLogLevel string
	// OnFailure is the ARN of the destination of failed asynchronous invocations.
	OnFailure string
}

// Invocation is one run of a function.
type Invocation struct {
	Function      string
	RequestID     string // also the request id of the Invoke call's reply
	Async         bool   // the invocation type was Event
	Payload       []byte
	ClientContext ClientContext // as on Lambda, empty when Async
}

// ClientContext is the decoded client context of an invocation.
type ClientContext struct {
	Custom map[string]string `json:"custom"`
}

// Result is what a function returned.
type Result struct {
	Payload       []byte
	FunctionError string // "Unhandled" if the function failed; Payload then describes the error
}

type lambdaState struct {
	functions   map[string]Function
	invocations history[Invocation]
	concurrency int
}

const (
	maxSyncPayload   = 6 << 20
	maxAsyncPayload  = 1 << 20
	maxClientContext = 3583
	functionsPerPage = 50
)

// FunctionARN is the ARN of the function of this name.
func FunctionARN(name string) string { return arn("lambda", "function:"+name) }

// AddFunction adds a function, or replaces the one of the same name.
func (c *Cloud) AddFunction(f Function) {
	c.mu.Lock()
	defer c.mu.Unlock()
	put(&c.lambda.functions, f.Name, f)
}

// Invocations returns the invocations started so far, oldest first.
func (c *Cloud) Invocations() []Invocation {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.lambda.invocations.list()
}

// SetConcurrencyLimit sets the quota that GetAccountSettings reports, which starts at 1,000.
func (c *Cloud) SetConcurrencyLimit(limit int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lambda.concurrency = limit
}

func (c *Cloud) routeLambda(r *request) action {
	path := strings.Split(strings.Trim(r.URL.Path, "/"), "/")[1:] // after the API's date
	switch {
	case slices.Equal(path, []string{"account-settings"}):
		r.call.Operation = "GetAccountSettings"
		r.needs(r.call.Operation, NoARN)
		return c.accountSettings
	case slices.Equal(path, []string{"functions"}) && r.Method == http.MethodGet:
		r.call.Operation = "ListFunctions"
		r.needs(r.call.Operation, NoARN)
		return func() reply { return c.listFunctions(r) }
	case len(path) == 3 && path[2] == "invocations":
		r.call.Operation = "Invoke"
		return c.withFunction(r, "InvokeFunction", path[1], func(f Function) reply { return c.invoke(r, f) })
	case len(path) == 3 && path[2] == "configuration" && r.Method == http.MethodGet:
		r.call.Operation = "GetFunctionConfiguration"
		return c.withFunction(r, r.call.Operation, path[1], func(f Function) reply { return jsonReply(f.configuration()) })
	case len(path) == 3 && path[2] == "event-invoke-config" && r.Method == http.MethodGet:
		r.call.Operation = "GetFunctionEventInvokeConfig"
		return c.withFunction(r, r.call.Operation, path[1], func(f Function) reply {
			if f.OnFailure == "" {
				return r.fail(http.StatusNotFound, "ResourceNotFoundException", "The function doesn't have an EventInvokeConfig")
			}
			return jsonReply(object{"DestinationConfig": object{"OnFailure": object{"Destination": f.OnFailure}}})
		})
	default:
		return r.unsupported()
	}
}

// withFunction resolves a name or an ARN. A version or alias counts for permissions only.
func (c *Cloud) withFunction(r *request, iamAction, id string, serve func(Function) reply) action {
	qualified := strings.TrimPrefix(id, FunctionARN(""))
	name, _, _ := strings.Cut(qualified, ":")
	r.needs(iamAction, FunctionARN(qualified))
	return func() reply {
		c.mu.Lock()
		f, found := c.lambda.functions[name]
		c.mu.Unlock()
		if !found {
			return r.fail(http.StatusNotFound, "ResourceNotFoundException", "Function not found: "+FunctionARN(qualified))
		}
		return serve(f)
	}
}

func (c *Cloud) invoke(r *request, f Function) reply {
	kind := r.Header.Get("X-Amz-Invocation-Type")
	in := Invocation{Function: f.Name, RequestID: c.newUUID(), Async: kind == "Event", Payload: r.body}
	clientContext, valid := decodeClientContext(r.Header.Get("X-Amz-Client-Context"))
	switch {
	case len(r.body) > maxSyncPayload, in.Async && len(r.body) > maxAsyncPayload:
		return r.fail(http.StatusRequestEntityTooLarge, "RequestTooLargeException", "the payload is too large")
	case len(r.body) > 0 && !json.Valid(r.body):
		return r.fail(http.StatusBadRequest, "InvalidRequestContentException", "Could not parse request body into json")
	case !valid:
		return r.fail(http.StatusBadRequest, "InvalidRequestContentException", "Client context must be a valid Base64-encoded JSON object")
	case kind == "DryRun":
		return rawReply("application/json", nil).withStatus(http.StatusNoContent)
	case !in.Async:
		in.ClientContext = clientContext
	}
	c.mu.Lock()
	c.lambda.invocations.add(in)
	c.mu.Unlock()

	done := make(chan Result, 1)
	go func() { done <- f.run(c.life, in) }()
	out := rawReply("application/json", nil).with("X-Amzn-Requestid", in.RequestID)
	if in.Async {
		return out.withStatus(http.StatusAccepted)
	}
	select {
	case <-r.Context().Done():
		return lostReply
	case result := <-done:
		out.body = result.Payload
		if result.FunctionError != "" {
			out = out.with("X-Amz-Function-Error", result.FunctionError)
		}
		return out.with("X-Amz-Executed-Version", "$LATEST")
	}
}

func (f Function) run(ctx context.Context, in Invocation) Result {
	var result Result
	if f.Handler != nil {
		result = f.Handler(ctx, in)
	}
	if result.Payload == nil {
		result.Payload = []byte("null")
	}
	return result
}

func decodeClientContext(header string) (decoded ClientContext, valid bool) {
	if header == "" {
		return decoded, true
	}
	raw, err := base64.StdEncoding.DecodeString(header)
	valid = err == nil && len(header) <= maxClientContext && json.Unmarshal(raw, &decoded) == nil
	return decoded, valid
}

func (c *Cloud) listFunctions(r *request) reply {
	c.mu.Lock()
	defer c.mu.Unlock()
	query := r.URL.Query()
	size := c.pageLimit(number(query.Get("MaxItems")), functionsPerPage)
	names, next := page(slices.Sorted(maps.Keys(c.lambda.functions)), query.Get("Marker"), size)
	functions := make([]object, len(names))
	for i, name := range names {
		functions[i] = c.lambda.functions[name].configuration()
	}
	return jsonReply(object{"Functions": functions, "NextMarker": optional(next)})
}

func (f Function) configuration() object {
	configuration := object{
		"FunctionName": f.Name,
		"FunctionArn":  FunctionARN(f.Name),
		"State":        "Active",
		"Runtime":      "provided.al2023",
		"Timeout":      int(cmp.Or(f.Timeout, 3*time.Second).Seconds()),
		"LoggingConfig": object{
			"LogGroup":            cmp.Or(f.LogGroup, "/aws/lambda/"+f.Name),
			"LogFormat":           cmp.Or(f.LogFormat, "Text"),
			"SystemLogLevel":      optional(f.SystemLogLevel),
			"ApplicationLogLevel": optional(f.ApplicationLogLevel),
		},
	}
	if len(f.Environment) > 0 {
		configuration["Environment"] = object{"Variables": f.Environment}
	}
	return configuration
}

func (c *Cloud) accountSettings() reply {
	c.mu.Lock()
	defer c.mu.Unlock()
	limit := cmp.Or(c.lambda.concurrency, 1000)
	return jsonReply(object{
		"AccountLimit": object{"ConcurrentExecutions": limit, "UnreservedConcurrentExecutions": limit},
		"AccountUsage": object{"FunctionCount": len(c.lambda.functions)},
	})
}
