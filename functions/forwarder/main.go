// Command forwarder is the Lambda function that ships workers' logs and detects their failures.
package main

import (
	"runtime"
	"runtime/debug"

	"github.com/rrq-factory/sentinel/pkg/app/forwarder"
	"github.com/rrq-factory/sentinel/pkg/deploy"
)

func main() {
	// A small function has a fraction of one core, though it is shown two; a second thread would only spin.
	runtime.GOMAXPROCS(1)
	// With the executable's own pages, this keeps the largest batch under 64 MB.
	debug.SetMemoryLimit(36 << 20)
	deploy.Start(forwarder.New)
}
