package heartbeat

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/pkg/telemetry"
)

// bench is an agent on an idle machine with one GPU.
type bench struct {
	*Agent
	t       *testing.T
	clock   *clockwork.FakeClock
	cloud   *localaws.Cloud
	table   *Table
	signals chan os.Signal
	// flushed gets the GPU's used memory at the end of each look at the machine.
	flushed chan float64
	used    float64
}

func newBench(t *testing.T) *bench {
	b := &bench{t: t, clock: clockwork.NewFakeClockAt(time.Date(2026, 3, 14, 2, 0, 0, 0, time.UTC)), signals: make(chan os.Signal, 1), flushed: make(chan float64, 10)}
	b.cloud = localaws.New(t, b.clock)
	db := dynamodb.NewFromConfig(b.cloud.Config())
	_, err := db.CreateTable(t.Context(), TableDefinition("beats"))
	require.NoError(t, err)
	b.table = NewTable(db, "beats")
	dir := t.TempDir()
	b.Agent = &Agent{
		JobID: "job_1", Component: "render", Machine: Machine{Proc: dir, NvidiaSMI: filepath.Join(dir, "smi")},
		Gauges: b, Clock: b.clock, Log: slog.New(slog.DiscardHandler),
		Connect: func(context.Context) (Destination, error) { return Destination{InstanceID: "i-1", Table: b.table}, nil },
	}
	require.NoError(t, os.Mkdir(filepath.Join(dir, "net"), 0o700))
	b.write("smi", "#!/bin/sh\ncat '"+dir+"/gpus'\n")
	b.machine(0, 0, 0)
	return b
}

func (b *bench) Gauge(gauge telemetry.Gauge, value float64, _ ...telemetry.Attr) {
	if gauge == telemetry.GPUMemoryUsed {
		b.used = value
	}
}

func (b *bench) Flush(context.Context) { b.flushed <- b.used }

func (b *bench) write(name, text string) {
	require.NoError(b.t, os.WriteFile(filepath.Join(b.Machine.Proc, name), []byte(text), 0o700))
}

func (b *bench) machine(cpuSeconds, receivedBytes, gpuLoad int) {
	b.write("stat", fmt.Sprintf("cpu  %d 0 0 900000 0 0 0 0 0 0\n", 100*cpuSeconds))
	b.write("net/dev", fmt.Sprintf("heading\nheading\n  eth0: %d%s\n", receivedBytes, strings.Repeat(" 0", 15)))
	b.write("gpus", fmt.Sprintf("0, 1024, 23028, %d\n", gpuLoad))
}

// start runs cat, which prints what it is given and ends with its input.
func (b *bench) start() (input io.WriteCloser, output io.Reader, exit <-chan int) {
	command := exec.Command("cat")
	input, err := command.StdinPipe()
	require.NoError(b.t, err)
	output, printed := io.Pipe()
	command.Stdout = printed
	code, ended := make(chan int, 1), make(chan struct{})
	go func() {
		defer close(ended)
		got, _ := b.Run(b.t.Context(), command, b.signals)
		code <- got
	}()
	b.t.Cleanup(func() { input.Close(); <-ended })
	return input, output, code
}

// beat waits for the beat of the present minute.
func (b *bench) beat() (beat Beat) {
	require.Eventually(b.t, func() bool {
		beat, _, _ = b.table.Get(b.t.Context(), "i-1")
		return beat.LastSeen.Equal(b.clock.Now())
	}, 20*time.Second, time.Millisecond)
	return beat
}

func TestTheAgentBeatsAtOnceAndEveryMinuteAndSignsOff(t *testing.T) {
	b := newBench(t)
	began := b.clock.Now()
	input, _, exit := b.start()
	first := b.beat()
	assert.Equal(t, began.Add(time.Hour).Unix(), first.ExpiresAt.Unix())
	first.ExpiresAt = time.Time{}
	assert.Equal(t, Beat{InstanceID: "i-1", JobID: "job_1", Component: "render", LastSeen: began, StartedAt: began, ProgressAt: began}, first)
	assert.InDelta(t, 1<<30, <-b.flushed, 0)

	b.clock.Advance(Interval)
	assert.False(t, b.beat().SignedOff())
	input.Close()
	assert.Equal(t, 0, <-exit)
	assert.True(t, b.beat().Succeeded())
}

func TestAnySignOfWorkIsProgress(t *testing.T) {
	type pipes struct {
		in  io.Writer
		out io.Reader
	}
	for name, c := range map[string]struct {
		file     bool
		work     func(*bench, pipes)
		progress bool
	}{
		"an idle machine": {work: func(b *bench, _ pipes) { b.machine(1, 40_000, 0) }},
		"CPU":             {work: func(b *bench, _ pipes) { b.machine(30, 0, 0) }, progress: true},
		"a download":      {work: func(b *bench, _ pipes) { b.machine(0, 50<<20, 0) }, progress: true},
		"GPU":             {work: func(b *bench, _ pipes) { b.machine(0, 0, 80) }, progress: true},
		"output": {work: func(_ *bench, p pipes) {
			fmt.Fprint(p.in, ".")
			_, _ = p.out.Read(make([]byte, 1))
		}, progress: true},
		"a machine that cannot be read":  {work: func(b *bench, _ pipes) { b.write("stat", "cpu nonsense\n") }, progress: true},
		"a busy loop, given a file":      {file: true, work: func(b *bench, _ pipes) { b.machine(60, 0, 100) }},
		"a change to the file, if given": {file: true, work: func(b *bench, _ pipes) { b.write("progress", "1") }, progress: true},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			if c.file {
				b.ProgressFile = filepath.Join(b.Machine.Proc, "progress")
			}
			began := b.clock.Now()
			input, output, exit := b.start()
			<-b.flushed
			b.clock.Advance(Interval / 2)
			c.work(b, pipes{input, output})
			b.clock.Advance(Interval / 2)
			<-b.flushed
			input.Close()
			<-exit
			assert.Equal(t, c.progress, b.beat().ProgressAt.After(began))
		})
	}
}

func TestASignalReachesTheCommandAndItsEndIsSignedOff(t *testing.T) {
	b := newBench(t)
	_, _, exit := b.start()
	<-b.flushed
	b.signals <- syscall.SIGTERM
	assert.Equal(t, 143, <-exit)
	beat := b.beat()
	assert.Equal(t, []any{new(143), true}, []any{beat.ExitCode, beat.Interrupted})
}

func TestACommandThatCannotStartIsSignedOffAsAShellWould(t *testing.T) {
	b := newBench(t)
	code, err := b.Run(t.Context(), exec.Command(filepath.Join(t.TempDir(), "missing")), nil)
	require.ErrorContains(t, err, "missing")
	assert.Equal(t, []any{127, new(127)}, []any{code, b.beat().ExitCode})
}

func TestBeatsBeginOnceSentinelsSideIsBack(t *testing.T) {
	b := newBench(t)
	connect, failed := b.Connect, make(chan struct{})
	var tries atomic.Int32
	b.Connect = func(ctx context.Context) (Destination, error) {
		if tries.Add(1) == 1 {
			close(failed)
			return Destination{}, errors.New("no credentials yet")
		}
		return connect(ctx)
	}
	b.start()
	<-failed
	b.clock.Advance(Interval)
	assert.False(t, b.beat().SignedOff())
	<-b.flushed
}

func TestALateBeatDoesNotUndoASignOffButANewRunDoes(t *testing.T) {
	b := newBench(t)
	beat := Beat{InstanceID: "i-1", StartedAt: b.clock.Now(), LastSeen: b.clock.Now()}
	signOff := beat
	signOff.ExitCode = new(0)
	require.NoError(t, b.table.Put(t.Context(), signOff))
	require.NoError(t, b.table.Put(t.Context(), beat))
	assert.True(t, b.beat().Succeeded())

	beat.StartedAt = beat.StartedAt.Add(time.Second)
	require.NoError(t, b.table.Put(t.Context(), beat))
	assert.False(t, b.beat().SignedOff())
}

func TestAmendingARowThatHasExpiredDoesNotMakeOne(t *testing.T) {
	b := newBench(t)
	require.NoError(t, b.table.Keep(t.Context(), "i-1", b.clock.Now()))
	all, err := b.table.All(t.Context())
	require.NoError(t, err)
	assert.Empty(t, all)
}

// identity stands in for the metadata service, and counts the questions.
type identity struct{ asked int }

func (i *identity) GetInstanceIdentityDocument(context.Context, *imds.GetInstanceIdentityDocumentInput, ...func(*imds.Options)) (*imds.GetInstanceIdentityDocumentOutput, error) {
	i.asked++
	return &imds.GetInstanceIdentityDocumentOutput{InstanceIdentityDocument: imds.InstanceIdentityDocument{InstanceID: "i-own", Region: "eu-west-1"}}, nil
}

func TestTheMetadataServiceIsAskedOnlyForWhatIsMissing(t *testing.T) {
	for _, c := range []struct {
		id, region, wantID, wantRegion string
		asked                          int
	}{
		{"i-given", "us-east-1", "i-given", "us-east-1", 0},
		{"", "us-east-1", "i-own", "us-east-1", 1},
		{"i-given", "", "i-given", "eu-west-1", 1},
	} {
		var metadata identity
		destination, err := Connect(t.Context(), aws.Config{Region: c.region}, &metadata, "beats", c.id)
		require.NoError(t, err)
		region := destination.Table.api.(*dynamodb.Client).Options().Region
		assert.Equal(t, []any{c.wantID, c.wantRegion, c.asked}, []any{destination.InstanceID, region, metadata.asked})
	}
}

func FuzzParseGPUs(f *testing.F) {
	report := "0, 10240, 23028, 87\r\nUnable to determine the device handle for GPU1\n2, [N/A], [N/A], 0\n3, 1, 2, [N/A]\n"
	require.Equal(f, []gpu{{0, true, 10240 << 20, 23028 << 20}, {3, false, 1 << 20, 2 << 20}}, parseGPUs(report))
	f.Add(report)
	f.Fuzz(func(t *testing.T, report string) {
		for _, g := range parseGPUs(report) {
			require.GreaterOrEqual(t, min(float64(g.index), g.usedBytes, g.totalBytes), 0.0)
		}
	})
}
