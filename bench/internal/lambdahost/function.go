// Package lambdahost runs a Lambda binary as Lambda does, behind a Runtime API of its own, and measures it. It needs Linux.
package lambdahost

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rrq-factory/sentinel/bench/internal/try"
)

// Program is a command line, and the environment variables particular to it.
type Program struct{ Command, Env []string }

// Function is a running Program.
type Function struct {
	// Startup is the time from before the process existed until it asked for its first event.
	Startup time.Duration

	process  *exec.Cmd
	api      *httptest.Server
	ready    chan time.Time
	payloads chan []byte
	results  chan error
}

// Launch returns once the program asks for an event. AWS and the collector are both at the backend's URL.
func Launch(program Program, backend string) *Function {
	f := &Function{ready: make(chan time.Time, 1), payloads: make(chan []byte), results: make(chan error, 2)}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /2018-06-01/runtime/invocation/next", f.next)
	mux.HandleFunc("POST /2018-06-01/runtime/invocation/{id}/{outcome}", f.answered)
	f.api = httptest.NewServer(mux)

	f.process = exec.Command(program.Command[0], program.Command[1:]...)
	f.process.Stderr = os.Stderr
	f.process.Env = slices.Concat(deployment(backend), program.Env, []string{"AWS_LAMBDA_RUNTIME_API=" + f.api.Listener.Addr().String()})
	began := time.Now()
	try.Do(f.process.Start())
	select {
	case at := <-f.ready:
		f.Startup = at.Sub(began)
	case <-time.After(time.Minute):
		f.Stop()
		try.Do(fmt.Errorf("%v asks for no event", program.Command))
	}
	return f
}

func deployment(backend string) []string {
	env := []string{
		"AWS_REGION=us-east-1", "AWS_ACCESS_KEY_ID=bench", "AWS_SECRET_ACCESS_KEY=bench", "AWS_EC2_METADATA_DISABLED=true",
		"AWS_ENDPOINT_URL=" + backend, "SENTINEL_ALERTS_TABLE=alerts", "EC2_HEARTBEAT_TABLE=heartbeats",
		"SENTINEL_WORK_BUCKET=work", "AWS_SNS_ALERT_TOPIC_ARN=arn:aws:sns:us-east-1:123456789012:alerts",
	}
	for _, queue := range []string{"OBSERVATIONS", "ALERTS", "RECOVERIES", "DEAD_LETTERS"} {
		env = append(env, "SENTINEL_"+queue+"_QUEUE_URL="+backend+"/"+queue)
	}
	return env
}

func (f *Function) next(w http.ResponseWriter, r *http.Request) {
	select {
	case f.ready <- time.Now():
	default:
	}
	select {
	case payload := <-f.payloads:
		w.Header().Set("Lambda-Runtime-Aws-Request-Id", "bench")
		w.Header().Set("Lambda-Runtime-Deadline-Ms", strconv.FormatInt(time.Now().Add(time.Minute).UnixMilli(), 10))
		w.Header().Set("Content-Length", strconv.Itoa(len(payload)))
		_, _ = w.Write(payload)
	case <-r.Context().Done():
	}
}

func (f *Function) answered(w http.ResponseWriter, r *http.Request) {
	var err error
	if body, _ := io.ReadAll(r.Body); r.PathValue("outcome") == "error" {
		err = fmt.Errorf("%s failed: %s", f.process.Path, body)
	}
	w.WriteHeader(http.StatusAccepted)
	f.results <- err
}

// Invoke gives the function each payload in turn, and returns the CPU time that it used until it asked for more.
func (f *Function) Invoke(payloads ...[]byte) time.Duration {
	before := f.CPU()
	for _, payload := range payloads {
		f.payloads <- payload
		select {
		case <-f.ready:
			try.Do(<-f.results)
		case <-time.After(time.Minute):
			try.Do(fmt.Errorf("%s does not finish an event", f.process.Path))
		}
	}
	return f.CPU() - before
}

// CPU is the user and system time of all the process's threads: what rusage
// would give at its exit, but readable while it runs.
func (f *Function) CPU() time.Duration {
	const schedulerClock = 2 // as clock_getcpuclockid(3) composes it
	var used unix.Timespec
	try.Do(unix.ClockGettime(int32(^f.process.Process.Pid<<3|schedulerClock), &used))
	return time.Duration(used.Nano())
}

// PeakMB is the most resident memory so far. Rusage would count the parent's from before the exec.
func (f *Function) PeakMB() float64 {
	status := try.Get(os.ReadFile(fmt.Sprintf("/proc/%d/status", f.process.Process.Pid)))
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	return try.Get(strconv.ParseFloat(strings.Fields(peak)[0], 64)) / 1024
}

// Stop ends the process.
func (f *Function) Stop() {
	_ = f.process.Process.Signal(unix.SIGTERM)
	_ = f.process.Wait()
	f.api.Close()
}
