// Package nodeworker runs a test worker, wrapped by the Node kit, under real Node against the embedded AWS.
package nodeworker

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/rrq-factory/sentinel/internal/localaws"
)

// Call is one invocation.
type Call struct {
	Function  string          `json:"function"`
	RequestID string          `json:"requestId"`
	TimeoutMS int64           `json:"timeoutMs"`
	Event     json.RawMessage `json:"event"`
	// Custom is the client context's custom values.
	Custom map[string]string `json:"custom,omitempty"`
	// Bucket is the work bucket; empty leaves it unset.
	Bucket   string    `json:"bucket"`
	JobField string    `json:"jobField,omitempty"`
	Does     Behaviour `json:"does"`
}

// Behaviour is what the worker does, in this order.
type Behaviour struct {
	Ships *Entry `json:"ships,omitempty"`
	// Throws is the message of an Error.
	Throws  string          `json:"throws,omitempty"`
	Returns json.RawMessage `json:"returns,omitempty"`
}

// Entry is shipLog's argument.
type Entry struct {
	Severity  string `json:"severity,omitempty"`
	Message   string `json:"message"`
	ErrorCode string `json:"errorCode,omitempty"`
}

// Outcome is what came of a [Call].
type Outcome struct {
	Payload       json.RawMessage `json:"payload"`
	FunctionError string          `json:"functionError"`
	// Logs are the log events in Lambda's text format, from START to REPORT.
	Logs []string `json:"logs"`
	// Worked says whether the kit let the handler run.
	Worked bool `json:"worked"`
}

// Worker is one Node process, which like a Lambda sandbox serves one invocation at a time. It is on the real clock.
type Worker struct {
	mu       sync.Mutex
	calls    *json.Encoder
	outcomes *json.Decoder
}

// Start runs a worker until the test ends. Without Node or the kit's modules it skips the test,
// or fails it where the variable CI is set.
func Start(t testing.TB, cloud *localaws.Cloud) *Worker {
	t.Helper()
	_, source, _, _ := runtime.Caller(0)
	kit := filepath.Join(filepath.Dir(source), "..", "..", "workers", "node")
	node, err := exec.LookPath("node")
	if err == nil {
		_, err = os.Stat(filepath.Join(kit, "node_modules", "@aws-sdk", "client-s3"))
	}
	if err != nil {
		stop := t.Skipf
		if os.Getenv("CI") != "" {
			stop = t.Fatalf
		}
		stop("the Node kit cannot be tested: %v; install Node 20 or later and run `npm ci --prefix workers/node`", err)
	}
	// Reading the kit tells `go test` that a cached result is stale once it changes.
	script := filepath.Join(kit, "test", "invoke.mjs")
	for _, file := range []string{script, filepath.Join(kit, "sentinel.mjs")} {
		if _, err := os.ReadFile(file); err != nil {
			t.Fatal(err)
		}
	}

	process := exec.Command(node, "--no-warnings", script)
	process.Env, process.Stderr = append(cloud.Environ(), "HOME="+t.TempDir()), t.Output()
	stdin, err := process.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	stdout, err := process.StdoutPipe()
	if err == nil {
		err = process.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = process.Process.Kill(), process.Wait() })
	return &Worker{calls: json.NewEncoder(stdin), outcomes: json.NewDecoder(stdout)}
}

// Invoke runs one invocation. A zero timeout is five minutes.
func (w *Worker) Invoke(call Call) (Outcome, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if call.TimeoutMS == 0 {
		call.TimeoutMS = 300_000
	}
	var outcome Outcome
	err := w.calls.Encode(call)
	if err == nil {
		err = w.outcomes.Decode(&outcome)
	}
	if err != nil {
		return Outcome{}, fmt.Errorf("invoke the Node worker: %w", err)
	}
	return outcome, nil
}
