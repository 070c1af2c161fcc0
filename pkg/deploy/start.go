package deploy

import (
	"context"
	"fmt"
	"os"

	"github.com/aws/aws-lambda-go/lambda"
)

// Start is the whole of a function's main: it wires the function and serves invocations for ever.
func Start[Function lambda.Handler](wire func(Runtime) (Function, error)) {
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
