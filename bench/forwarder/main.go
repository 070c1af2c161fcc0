// Command forwarder measures the CPU that each record costs SENTINEL's forwarder and its peers.
//
// Every contestant is a real Lambda binary, given the same events in turn, and
// every record that it should deliver is counted. Run it from bench/, on Linux.
// GOGC, GOMAXPROCS and GOMEMLIMIT are passed on to all contestants.
package main

import (
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
)

type workload struct {
	name            string
	mix             mix
	records, events int // in each event, and in each round
}

var (
	mixed     = mix{json: 0.34, stacks: 0.015}
	workloads = []workload{
		{"mixed", mixed, 10, 300},
		{"mixed", mixed, 1000, 24},
		{"mixed", mixed, 5000, 6},
		{"job tags", mix{stacks: 0.015, jobs: true}, 10, 300},
		{"job tags", mix{stacks: 0.015, jobs: true}, 1000, 16},
		{"all JSON", mix{json: 1, stacks: 0.015, platformJSON: true}, 1000, 16},
		{"long lines", mix{json: 0.34, stacks: 0.015, padding: 60}, 1000, 4},
		{"error-heavy", mix{json: 0.34, stacks: 0.3}, 1000, 12},
		{"secret-heavy", mix{json: 0.34, stacks: 0.015, secrets: 0.5}, 1000, 16},
		// About the 1 MB that an asynchronous invocation can carry.
		{"largest", mixed, 20_000, 1},
	}
)

// The contestants, in the order of the table's columns.
const (
	sentinel = iota
	redactingFive
	redactingTwo
	bare
	sdk
	floor
)

func main() {
	seed := flag.Uint64("seed", rand.Uint64N(1e6), "seed of the generated logs")
	rounds := flag.Int("rounds", 5, "rounds, of which the median is shown")
	only := flag.String("only", "", "run only the workloads whose name contains this")
	flag.Parse()

	dir := must(os.MkdirTemp("", "sentinel-bench"))
	defer os.RemoveAll(dir)
	build("..", dir, "./functions/forwarder")
	build(".", dir, "./peers/...")
	in := func(name string) string { return filepath.Join(dir, name) }
	commands := [][]string{
		sentinel: {in("forwarder")}, sdk: {in("sdk")}, floor: {in("floor")},
		redactingFive: {in("collector"), "five"}, redactingTwo: {in("collector"), "two"}, bare: {in("collector")},
	}

	fmt.Printf("CPU microseconds a record: median of %d rounds, seed %d.\n", *rounds, *seed)
	fmt.Print("Collector 5 and 2 find level and request id, and redact that many kinds of secret with one pattern.\n\n")
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, "logs\trecords\tevent KB\tSENTINEL\tCollector 5\tCollector 2\tbare Collector\tplain SDK\tfloor\tvs 5\tvs 2\tvs SDK\tSENTINEL MB\t")
	for i, w := range workloads {
		if !strings.Contains(w.name, *only) {
			continue
		}
		random := rand.New(rand.NewPCG(*seed, uint64(i)))
		payloads := make([][]byte, w.events)
		for j := range payloads {
			payloads[j] = subscriptionEvent(random, w.mix, w.records)
		}
		cost, peakMB := measure(commands, payloads, w.records*w.events, *rounds)
		fmt.Fprintf(table, "%s\t%d\t%.1f\t%.2f\t%.2f\t%.2f\t%.2f\t%.2f\t%.2f\t%.1fx\t%.1fx\t%.1fx\t%.0f\t\n", w.name, w.records, float64(len(payloads[0]))/1000,
			cost[sentinel], cost[redactingFive], cost[redactingTwo], cost[bare], cost[sdk], cost[floor],
			cost[redactingFive]/cost[sentinel], cost[redactingTwo]/cost[sentinel], cost[sdk]/cost[sentinel], peakMB)
	}
	check(table.Flush())
}

// measure returns each contestant's microseconds a record, and SENTINEL's peak memory.
func measure(commands [][]string, payloads [][]byte, records, rounds int) (costs []float64, peakMB float64) {
	var received backend
	server := httptest.NewServer(&received)
	defer server.Close()
	functions := make([]*function, len(commands))
	for i, command := range commands {
		functions[i] = launch(command, server.URL)
		defer functions[i].stop()
		functions[i].invoke(payloads) // a round to warm up
	}
	samples := make([][]float64, len(functions))
	for range rounds {
		for i, f := range functions {
			received.records.Store(0)
			received.labelled.Store(0)
			before := f.cpu()
			f.invoke(payloads)
			samples[i] = append(samples[i], float64((f.cpu()-before).Microseconds())/float64(records))
			if got := received.records.Load(); i != floor && got != int64(records) {
				log.Panicf("%v delivered %d of %d records", commands[i], got, records)
			}
			if got := received.labelled.Load(); i < bare && got != int64(records) {
				log.Panicf("%v gave a request id to %d of %d records", commands[i], got, records)
			}
		}
	}
	for _, each := range samples {
		slices.Sort(each)
		costs = append(costs, each[rounds/2])
	}
	return costs, functions[sentinel].peakMB()
}

func build(module, into, packages string) {
	command := exec.Command("go", "build", "-ldflags=-s -w", "-o", into+string(filepath.Separator), packages)
	command.Dir, command.Stderr = module, os.Stderr
	check(command.Run())
}

// check panics rather than exits, so that the contestants are stopped on the way out.
func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
