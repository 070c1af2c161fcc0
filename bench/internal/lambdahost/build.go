package lambdahost

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/rrq-factory/sentinel/bench/internal/try"
)

// Tags are the build tags that the stack uses.
const Tags = "lambda.norpc,grpcnotrace"

// Build compiles one of SENTINEL's functions into dir with the flags that the stack uses, and returns its path.
func Build(dir, function string, flags ...string) string {
	path := filepath.Join(dir, function)
	Run("..", slices.Concat(
		[]string{"env", "CGO_ENABLED=0", "go", "build", "-trimpath", "-buildvcs=false", "-tags=" + Tags, "-ldflags=-s -w"},
		flags, []string{"-o", path, "./functions/" + function})...)
	return path
}

// Run runs a build tool in dir.
func Run(dir string, command ...string) {
	tool := exec.Command(command[0], command[1:]...)
	tool.Dir, tool.Stdout, tool.Stderr = dir, os.Stderr, os.Stderr
	try.Do(tool.Run())
}
