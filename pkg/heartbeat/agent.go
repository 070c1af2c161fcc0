package heartbeat

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/rrq-factory/sentinel/pkg/telemetry"
)

const (
	beatTimeout = 10 * time.Second
	// outputDrain is how long a process that the command left behind may hold its output open.
	outputDrain = 2 * time.Second

	// The exit codes that a shell would give.
	exitCannotRun = 126
	exitNotFound  = 127
	exitBySignal  = 128
)

// Destination is where an instance's beats go, and under which id.
type Destination struct {
	InstanceID string
	Table      *Table
}

// Gauges takes the GPUs' readings.
type Gauges interface {
	Gauge(telemetry.Gauge, float64, ...telemetry.Attr)
	Flush(context.Context)
}

// Agent runs one command and beats for it. Nothing on SENTINEL's side can
// delay the command's start, disturb it, or change its exit code.
type Agent struct {
	JobID, Component string
	// Connect is called beside the running command, at each beat until it succeeds.
	Connect func(context.Context) (Destination, error)
	// ProgressFile, if set, is the only sign of progress: it must keep changing.
	ProgressFile string
	Machine      Machine
	Gauges       Gauges
	Clock        clockwork.Clock
	Log          *slog.Logger
}

// run is one command's life.
type run struct {
	*Agent
	startedAt   time.Time
	progressAt  atomic.Pointer[time.Time]
	destination atomic.Pointer[Destination]
	// connected is closed once destination is set.
	connected chan struct{}
}

// Run passes signals on to the command, waits for it, signs off and returns its
// exit code. The error is why the command could not be started.
func (a *Agent) Run(ctx context.Context, command *exec.Cmd, signals <-chan os.Signal) (int, error) {
	r := &run{Agent: a, startedAt: a.Clock.Now(), connected: make(chan struct{})}
	r.progressed()
	if a.ProgressFile == "" {
		command.Stdout, command.Stderr = r.watchOutput(command.Stdout), r.watchOutput(command.Stderr)
	}
	command.WaitDelay = outputDrain

	// The signal that ends the command must not also cancel the sign-off.
	ctx = context.WithoutCancel(ctx)
	if err := command.Start(); err != nil {
		code := exitCannotRun
		if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
			code = exitNotFound
		}
		r.beat(ctx, Beat{ExitCode: &code})
		return code, fmt.Errorf("start the command: %w", err)
	}

	during, stop := context.WithCancel(ctx)
	var beating sync.WaitGroup
	beating.Go(func() { r.repeat(during, func() { r.beat(during, Beat{}) }) })
	// Never waited for: nvidia-smi can be unkillable when a card has failed.
	go r.watchMachine(during)

	code, interrupted := wait(command, signals)
	stop()
	beating.Wait()
	r.beat(ctx, Beat{ExitCode: &code, Interrupted: interrupted})
	return code, nil
}

func wait(command *exec.Cmd, signals <-chan os.Signal) (code int, interrupted bool) {
	ended := make(chan struct{})
	go func() {
		_ = command.Wait() // The process's state says all that matters.
		close(ended)
	}()
	for {
		select {
		case signal := <-signals:
			interrupted = interrupted || signal == syscall.SIGTERM || signal == syscall.SIGINT
			_ = command.Process.Signal(signal) // It fails only if the command has just ended.
		case <-ended:
			if status, ok := command.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
				return exitBySignal + int(status.Signal()), interrupted
			}
			return command.ProcessState.ExitCode(), interrupted
		}
	}
}

// repeat does something at once and then every Interval.
func (r *run) repeat(ctx context.Context, do func()) {
	ticker := r.Clock.NewTicker(Interval)
	defer ticker.Stop()
	for {
		do()
		select {
		case <-ctx.Done():
			return
		case <-ticker.Chan():
		}
	}
}

// beat fills in and sends one beat. Two never run at once.
func (r *run) beat(ctx context.Context, beat Beat) {
	limited, cancel := context.WithTimeout(ctx, beatTimeout)
	defer cancel()
	destination, err := r.connect(limited)
	if err == nil {
		beat.InstanceID, beat.JobID, beat.Component = destination.InstanceID, r.JobID, r.Component
		beat.StartedAt, beat.ProgressAt, beat.LastSeen = r.startedAt.UTC(), r.progressAt.Load().UTC(), r.Clock.Now().UTC()
		err = destination.Table.Put(limited, beat)
	}
	if err != nil && ctx.Err() == nil {
		r.Log.Warn("a heartbeat was not sent; the command is not affected", "error", err)
	}
}

func (r *run) connect(ctx context.Context) (Destination, error) {
	if known := r.destination.Load(); known != nil {
		return *known, nil
	}
	destination, err := r.Connect(ctx)
	if err == nil {
		r.destination.Store(&destination)
		close(r.connected)
	}
	return destination, err
}

func (r *run) progressed() { r.progressAt.Store(new(r.Clock.Now())) }

// watchMachine looks for progress and reports the GPUs' memory. It starts with
// the first connection, since both are of use only under the instance's id.
func (r *run) watchMachine(ctx context.Context) {
	select {
	case <-ctx.Done():
		return
	case <-r.connected:
	}
	instanceID := r.destination.Load().InstanceID
	var last usage
	var lastChange time.Time
	r.repeat(ctx, func() {
		now := r.Machine.usage(ctx)
		if r.ProgressFile == "" && now.busySince(last) {
			r.progressed()
		}
		last = now
		if file, err := os.Stat(r.ProgressFile); err == nil && !file.ModTime().Equal(lastChange) {
			lastChange = file.ModTime()
			r.progressed()
		}
		for _, gpu := range now.gpus {
			labels := []telemetry.Attr{telemetry.Component(r.Component), telemetry.Instance(instanceID), telemetry.GPU(gpu.index)}
			r.Gauges.Gauge(telemetry.GPUMemoryUsed, gpu.usedBytes, labels...)
			r.Gauges.Gauge(telemetry.GPUMemoryTotal, gpu.totalBytes, labels...)
		}
		if len(now.gpus) > 0 {
			r.Gauges.Flush(ctx)
		}
	})
}

func (r *run) watchOutput(to io.Writer) io.Writer {
	if to == nil {
		to = io.Discard
	}
	return outputWatch{to: to, run: r}
}

// outputWatch counts whatever the command prints as progress.
type outputWatch struct {
	to  io.Writer
	run *run
}

func (w outputWatch) Write(p []byte) (int, error) {
	w.run.progressed()
	// An error would close the command's pipe, and a full disk under the log would kill it.
	_, _ = w.to.Write(p)
	return len(p), nil
}
