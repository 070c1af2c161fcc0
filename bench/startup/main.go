// Command startup measures how long each of SENTINEL's functions takes from the start of
// its process to its request for the first event, beside a Node function with the same AWS clients.
//
// It fails if a function makes any other request before then. Run it from bench/, on Linux, with Node and npm.
package main

import (
	"flag"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"text/tabwriter"

	"github.com/rrq-factory/sentinel/bench/internal/lambdahost"
	"github.com/rrq-factory/sentinel/bench/internal/stats"
	"github.com/rrq-factory/sentinel/bench/internal/try"
)

const peers = "startup/node"

var functions = []string{"forwarder", "poller", "handler", "brief"}

// contestant is a program and what its starts have cost.
type contestant struct {
	lambdahost.Program
	wallMS, cpuMS, peakMB []float64
}

func main() {
	rounds := flag.Int("rounds", 31, "starts of each program, of which the median is shown")
	flag.Parse()
	dir := try.Get(os.MkdirTemp("", "sentinel-bench"))
	defer os.RemoveAll(dir)

	var requests atomic.Int64
	backend := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	defer backend.Close()

	ours, theirs := build(dir)
	for range *rounds {
		for i, name := range functions {
			ours[i].start(backend.URL)
			theirs[i].start(backend.URL)
			if requests.Load() > 0 {
				log.Panicf("the %s made a request before its first event", name)
			}
		}
	}

	fmt.Printf("Milliseconds from process start to the request for the first event: median of %d starts. Node %s", *rounds, try.Get(exec.Command("node", "--version").Output()))
	fmt.Print("Node's bundle is minified and only makes its AWS clients. SENTINEL also reads its configuration and sets up OpenTelemetry.\n\n")
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, "function\tSENTINEL\tNode\tfaster\tSENTINEL CPU\tNode CPU\tless CPU\tSENTINEL MB\tNode MB\t")
	for i, name := range functions {
		fmt.Fprintf(table, "%s\t%s\t%s\t%.0f\t%.0f\t\n", name, compare(ours[i].wallMS, theirs[i].wallMS), compare(ours[i].cpuMS, theirs[i].cpuMS),
			stats.Median(ours[i].peakMB), stats.Median(theirs[i].peakMB))
	}
	try.Do(table.Flush())
}

func build(dir string) (ours, theirs []contestant) {
	lambdahost.Run(peers, "npm", "ci", "--silent", "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund")
	node := try.Get(exec.LookPath("node"))
	// As in a deployment, the configuration is a file and the collector's address is in the secret.
	deployed := []string{"SENTINEL_CONFIG=../pkg/config/rrq.yaml", "SENTINEL_SECRET_ID=sentinel"}
	for _, name := range functions {
		bundle := filepath.Join(dir, name+".cjs")
		// Preferring the clients' ES modules lets esbuild drop what is not used, which is Node's fastest start.
		lambdahost.Run(peers, "node_modules/.bin/esbuild", name+".mjs", "--bundle", "--minify", "--platform=node", "--target=node20",
			"--main-fields=module,main", "--log-level=warning", "--outfile="+bundle)
		ours = append(ours, contestant{Program: lambdahost.Program{Command: []string{lambdahost.Build(dir, name)}, Env: deployed}})
		theirs = append(theirs, contestant{Program: lambdahost.Program{Command: []string{node, bundle}, Env: []string{"AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED=true"}}})
	}
	return ours, theirs
}

func (c *contestant) start(backend string) {
	f := lambdahost.Launch(c.Program, backend)
	defer f.Stop()
	c.wallMS = append(c.wallMS, f.Startup.Seconds()*1000)
	c.cpuMS = append(c.cpuMS, f.CPU().Seconds()*1000)
	c.peakMB = append(c.peakMB, f.PeakMB())
}

func compare(ours, theirs []float64) string {
	a, b := stats.Median(ours), stats.Median(theirs)
	return fmt.Sprintf("%.1f\t%.1f\t%.1fx", a, b, b/a)
}
