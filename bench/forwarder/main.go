// Command forwarder measures the CPU that each record costs SENTINEL's forwarder and its peers.
//
// Every contestant is a real Lambda binary, given the same events in turn, and
// every record that it should deliver is counted. Run it from bench/, on Linux.
package main

import (
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/rrq-factory/sentinel/bench/internal/lambdahost"
	"github.com/rrq-factory/sentinel/bench/internal/stats"
	"github.com/rrq-factory/sentinel/bench/internal/try"
)

// The contestants, in the order of the table's columns.
const (
	sentinel = iota
	redactingFive
	redactingTwo
	tuned
	bare
	sdk
	floor
	contestants
)

var names = [contestants]string{"SENTINEL", "Collector 5", "Collector 2", "tuned", "bare", "plain SDK", "floor"}

const legend = `CPU microseconds a record, seed %d.
Collector 5 and 2 find level and request id, and redact that many kinds of secret with one pattern; bare does neither.
SENTINEL sets GOMAXPROCS=1, GOGC=400 and a memory limit for itself. The floor and tuned, which is otherwise
Collector 2, are given the first two; the others have Go's defaults. SENTINEL and the floor use gzip's fastest
level, the others their default. Only SENTINEL finds failures, sends them to SQS and sends metrics.

`

func main() {
	seed := flag.Uint64("seed", rand.Uint64N(1e6), "seed of the generated logs")
	rounds := flag.Int("rounds", 9, "rounds of each busy workload")
	only := flag.String("only", "", `run only the workloads whose label, such as "busy mixed 1000", contains this`)
	profile := flag.String("profile", "", "instead of comparing, write SENTINEL's CPU profile to this file")
	flag.Parse()
	chosen := func(pace string, all []workload) []workload {
		return slices.DeleteFunc(all, func(w workload) bool { return !strings.Contains(fmt.Sprint(pace, " ", w.name, " ", w.records), *only) })
	}

	dir := try.Get(os.MkdirTemp("", "sentinel-bench"))
	defer os.RemoveAll(dir)
	if *profile != "" {
		writeProfile(dir, *profile, chosen("busy", busy), *seed)
		return
	}
	programs := build(dir)
	fmt.Printf(legend, *seed)
	compareBusy(programs, chosen("busy", busy), *seed, *rounds)
	compareQuiet(programs, chosen("quiet", quiet), *seed)
}

func build(dir string) [contestants]lambdahost.Program {
	lambdahost.Run(".", "go", "build", "-ldflags=-s -w", "-o", dir+"/", "./peers/...")
	peer := func(name string, args ...string) []string { return append([]string{filepath.Join(dir, name)}, args...) }
	likeSentinel := []string{"GOMAXPROCS=1", "GOGC=400"}
	return [contestants]lambdahost.Program{
		sentinel:      {Command: []string{lambdahost.Build(dir, "forwarder")}},
		redactingFive: {Command: peer("collector", "five")},
		redactingTwo:  {Command: peer("collector", "two")},
		tuned:         {Command: peer("collector", "two"), Env: likeSentinel},
		bare:          {Command: peer("collector")},
		sdk:           {Command: peer("sdk")},
		floor:         {Command: peer("floor"), Env: likeSentinel},
	}
}

func compareBusy(programs [contestants]lambdahost.Program, workloads []workload, seed uint64, rounds int) {
	table := newTable(fmt.Sprintf("Busy: events back to back, so SENTINEL sends metrics about once a second. Mean of %d rounds.", rounds))
	for _, w := range workloads {
		func() {
			h := newHeat(w, seed, programs)
			defer h.stop()
			for range rounds {
				h.round(h.payloads)
			}
			h.report(table)
		}()
	}
	try.Do(table.Flush())
}

// compareQuiet runs its heats side by side, since they mostly wait.
func compareQuiet(programs [contestants]lambdahost.Program, workloads []workload, seed uint64) {
	if len(workloads) == 0 {
		return
	}
	table := newTable("\nQuiet: an event a second, so caches are cold and SENTINEL sends metrics with each. Mean of all events.")
	var heats []*heat
	for _, w := range workloads {
		h := newHeat(w, seed, programs)
		defer h.stop()
		heats = append(heats, h)
	}
	for event := range workloads[0].events {
		time.Sleep(time.Second)
		for _, h := range heats {
			h.round(h.payloads[event : event+1])
		}
	}
	for _, h := range heats {
		h.report(table)
	}
	try.Do(table.Flush())
}

func newTable(title string) *tabwriter.Writer {
	fmt.Println(title)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintf(table, "logs\trecords\tevent KB\t%s\tvs 5\tvs 2\tvs tuned\tvs SDK\tSENTINEL MB\t\n", strings.Join(names[:], "\t"))
	return table
}

// report gives means, since a median would leave out the rounds that collect garbage.
func (h *heat) report(table io.Writer) {
	fmt.Fprintf(table, "%s\t%d\t%.1f\t", h.name, h.records, float64(len(h.payloads[0]))/1000)
	for _, samples := range h.samples {
		fmt.Fprintf(table, "%.2f\t", stats.Mean(samples))
	}
	for _, peer := range []int{redactingFive, redactingTwo, tuned, sdk} {
		fmt.Fprintf(table, "%.1fx\t", stats.Mean(h.samples[peer])/stats.Mean(h.samples[sentinel]))
	}
	fmt.Fprintf(table, "%.0f\t\n", h.functions[sentinel].PeakMB())
}

// writeProfile gives each workload an equal share of the profile.
func writeProfile(dir, path string, workloads []workload, seed uint64) {
	const total = 10 * time.Second
	server := httptest.NewServer(new(backend))
	defer server.Close()
	f := lambdahost.Launch(shippingTo(server.URL, lambdahost.Program{
		Command: []string{lambdahost.Build(dir, "forwarder", "-tags=profile,"+lambdahost.Tags)}, Env: []string{"CPU_PROFILE=" + path},
	}), server.URL)
	defer f.Stop()
	for _, w := range workloads {
		payloads := w.payloads(seed)
		for left := total / time.Duration(len(workloads)); left > 0; {
			left -= f.Invoke(payloads...)
		}
	}
}
