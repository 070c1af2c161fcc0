package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// function is a running Lambda binary, served by a Runtime API of its own.
type function struct {
	process  *exec.Cmd
	api      *httptest.Server
	payloads chan []byte
	results  chan error
}

func launch(command []string, backend string) *function {
	f := &function{payloads: make(chan []byte), results: make(chan error, 2)}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /2018-06-01/runtime/invocation/next", func(w http.ResponseWriter, r *http.Request) {
		select {
		case payload := <-f.payloads:
			w.Header().Set("Lambda-Runtime-Aws-Request-Id", "bench")
			w.Header().Set("Lambda-Runtime-Deadline-Ms", strconv.FormatInt(time.Now().Add(time.Minute).UnixMilli(), 10))
			w.Header().Set("Content-Length", strconv.Itoa(len(payload)))
			_, _ = w.Write(payload)
		case <-r.Context().Done():
		}
	})
	mux.HandleFunc("POST /2018-06-01/runtime/invocation/{id}/{outcome}", func(w http.ResponseWriter, r *http.Request) {
		var err error
		if body, _ := io.ReadAll(r.Body); r.PathValue("outcome") == "error" {
			err = fmt.Errorf("%s failed: %s", command[0], body)
		}
		w.WriteHeader(http.StatusAccepted)
		f.results <- err
	})
	f.api = httptest.NewServer(mux)

	f.process = exec.Command(command[0], command[1:]...)
	f.process.Stderr = os.Stderr
	f.process.Env = []string{
		"AWS_LAMBDA_RUNTIME_API=" + f.api.Listener.Addr().String(), "SIGNOZ_ENDPOINT=" + backend,
		"AWS_ENDPOINT_URL=" + backend, "SENTINEL_OBSERVATIONS_QUEUE_URL=" + backend + "/observations",
		"AWS_REGION=us-east-1", "AWS_ACCESS_KEY_ID=bench", "AWS_SECRET_ACCESS_KEY=bench", "AWS_EC2_METADATA_DISABLED=true",
	}
	for _, name := range []string{"GOGC", "GOMAXPROCS", "GOMEMLIMIT"} {
		f.process.Env = append(f.process.Env, name+"="+os.Getenv(name))
	}
	check(f.process.Start())
	return f
}

func (f *function) invoke(payloads [][]byte) {
	for _, payload := range payloads {
		select {
		case f.payloads <- payload:
			check(<-f.results)
		case <-time.After(time.Minute):
			check(fmt.Errorf("%s asks for no event", f.process.Path))
		}
	}
}

// cpu is the user and system time of all the process's threads: what rusage
// would give at its exit, but readable while it runs, so that start-up can be left out.
func (f *function) cpu() time.Duration {
	const schedulerClock = 2 // as clock_getcpuclockid(3) composes it
	var used unix.Timespec
	check(unix.ClockGettime(int32(^f.process.Process.Pid<<3|schedulerClock), &used))
	return time.Duration(used.Nano())
}

// peakMB is the most resident memory so far. Rusage would count the parent's from before the exec.
func (f *function) peakMB() float64 {
	status := must(os.ReadFile(fmt.Sprintf("/proc/%d/status", f.process.Process.Pid)))
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	return must(strconv.ParseFloat(strings.Fields(peak)[0], 64)) / 1024
}

func (f *function) stop() {
	check(f.process.Process.Kill())
	_ = f.process.Wait()
	f.api.Close()
}
