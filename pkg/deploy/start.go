package deploy

import (
	"context"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/aws/aws-lambda-go/lambda"
)

// softMemoryLimit is where garbage collection grows keen, well inside the 256 MB that the stack gives a function.
const softMemoryLimit = 128 << 20

// Start is the whole of a function's main: it wires the function and serves invocations for ever.
func Start[Function lambda.Handler](wire func(Runtime) (Function, error)) {
	// Little outlives an event, so collect seldom, and not in the middle of a cold start. A lower limit stands.
	debug.SetGCPercent(400)
	debug.SetMemoryLimit(min(debug.SetMemoryLimit(-1), softMemoryLimit))
	runtime, err := Load(context.Background())
	exitOn(err)
	function, err := wire(runtime)
	exitOn(err)
	lambda.Start(function)
}

func exitOn(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "sentinel cannot start:", err)
		os.Exit(1)
	}
}
