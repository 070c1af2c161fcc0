// Package bundle owns a function's deployment package: its executable and the configuration beside it.
package bundle

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/rrq-factory/sentinel/pkg/config"
)

const module = "github.com/rrq-factory/sentinel"

const (
	// Executable is the name that Lambda's provided runtimes start.
	Executable = "bootstrap"
	// ConfigFile is the configuration's name within a package.
	ConfigFile = "sentinel.yaml"
	// ConfigPath is where a running function finds it.
	ConfigPath = "/var/task/" + ConfigFile
	// Tags leave out two debugging servers that no function starts. Each calls methods by name, which
	// makes the linker keep every method of every AWS client, and the poller three times the size.
	Tags = "lambda.norpc,grpcnotrace"
)

// Function is one of SENTINEL's functions, by its directory under functions/.
type Function string

// The functions.
const (
	Forwarder Function = "forwarder"
	Poller    Function = "poller"
	Handler   Function = "handler"
	Brief     Function = "brief"
)

// Functions lists every Function.
var Functions = []Function{Forwarder, Poller, Handler, Brief}

// Builder writes a function's executable to an absolute path.
type Builder func(function Function, path string) error

// Write fills dir with a function's package.
func Write(dir string, function Function, cfg *config.Config, build Builder) error {
	dir, err := filepath.Abs(dir)
	if err == nil {
		err = os.MkdirAll(dir, 0o755)
	}
	if err == nil {
		err = writeReadable(filepath.Join(dir, ConfigFile), cfg.Source())
	}
	if err == nil {
		err = build(function, filepath.Join(dir, Executable))
	}
	if err != nil {
		return fmt.Errorf("package the %s: %w", function, err)
	}
	return nil
}

// writeReadable overrules the umask, since Lambda runs as a user who owns none of the files.
func writeReadable(path string, content []byte) error {
	if err := os.WriteFile(path, content, 0o644); err != nil {
		return err
	}
	return os.Chmod(path, 0o644)
}

// Go builds with the local toolchain. The same source gives the same bytes
// anywhere, so a deployment that changes nothing uploads nothing.
func Go(goos, goarch string) Builder {
	return func(function Function, path string) error {
		// An importing module's go.sum lacks what only the functions need, so they are built within their own.
		source, err := output(exec.Command("go", "list", "-m", "-f", "{{.Dir}}", module))
		if err != nil {
			return err
		}
		if source == "" {
			return errors.New("the source of " + module + " is not on this machine; run `go mod download`, and set GOFLAGS=-mod=mod if you vendor")
		}
		build := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-tags="+Tags, "-ldflags=-s -w",
			"-o", path, "./functions/"+string(function))
		build.Dir = source
		build.Env = append(build.Environ(), "GOOS="+goos, "GOARCH="+goarch, "CGO_ENABLED=0", "GOWORK=off", "GOFLAGS=-mod=readonly")
		if _, err := output(build); err != nil {
			return err
		}
		return os.Chmod(path, 0o755)
	}
}

func output(command *exec.Cmd) (string, error) {
	var complaint bytes.Buffer
	command.Stderr = &complaint
	out, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w\n%s", command.Args[1], err, bytes.TrimSpace(complaint.Bytes()))
	}
	return strings.TrimSpace(string(out)), nil
}
