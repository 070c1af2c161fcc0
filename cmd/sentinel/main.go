// Sentinel is the operator's command line.
package main

import (
	"os"

	"github.com/rrq-factory/sentinel/internal/cli"
)

// version is set with -ldflags "-X main.version=v1.2.3".
var version string

func main() { os.Exit(cli.Main(version)) }
