// Invoke runs one function under `sam local invoke`, against `sentinel local` and nothing else.
//
// It writes SAM a template of its own. With the stack's, SAM would drop AWS_ENDPOINT_URL, as it
// does every variable that a template does not declare, and pass on the user's real credentials.
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/rrq-factory/sentinel/infra/bundle"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/deploy"
)

// The names within the package, which ./bridge knows too.
const (
	functionFile = "function"
	socketFile   = "aws.sock"
)

func main() {
	call := invocation{build: buildBehindBridge, out: os.Stdout}
	flag.StringVar((*string)(&call.function), "function", "", "forwarder, poller, handler or brief")
	flag.StringVar(&call.event, "event", "", "the event's `file`")
	flag.StringVar(&call.envFile, "env-file", "local.env", "the `file` that sentinel local wrote")
	flag.Parse()
	if err := call.run(); err != nil {
		fmt.Fprintln(os.Stderr, "invoke:", err)
		os.Exit(1)
	}
}

type invocation struct {
	function       bundle.Function
	event, envFile string
	build          bundle.Builder
	out            io.Writer
}

func (i invocation) run() error {
	if !slices.Contains(bundle.Functions, i.function) {
		return fmt.Errorf("FUNCTION must be one of %v", bundle.Functions)
	}
	if _, err := os.Stat(i.event); err != nil {
		return fmt.Errorf("EVENT must be a file, such as one of events/%s-*.json: %w", i.function, err)
	}
	env, endpoint, err := readEnvironment(i.envFile)
	if err != nil {
		return err
	}
	if _, err := exec.LookPath("sam"); err != nil {
		return fmt.Errorf("install the AWS SAM CLI and Docker: %w", err)
	}
	dir, err := os.MkdirTemp("", "sam")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	template, err := i.prepare(dir, env)
	if err != nil {
		return err
	}
	socket, err := share(endpoint, filepath.Join(dir, socketFile))
	if err != nil {
		return err
	}
	defer socket.Close()

	sam := exec.Command("sam", "local", "invoke", "Function", "--template", template, "--event", i.event)
	sam.Env, sam.Stdout, sam.Stderr = samEnvironment(os.Environ(), env), i.out, os.Stderr
	return sam.Run()
}

// prepare packages the function and returns the path of its template.
func (i invocation) prepare(dir string, env deploy.Env) (string, error) {
	cfg, err := config.Load(env[deploy.ConfigPath])
	if err != nil {
		return "", err
	}
	env[deploy.ConfigPath] = bundle.ConfigPath
	if err := bundle.Write(dir, i.function, cfg, i.build); err != nil {
		return "", err
	}
	type object = map[string]any
	template, err := json.Marshal(object{
		"Transform": "AWS::Serverless-2016-10-31",
		"Resources": object{"Function": object{"Type": "AWS::Serverless::Function", "Properties": object{
			"CodeUri": dir, "Handler": bundle.Executable, "Runtime": "provided.al2023", "Timeout": 900, "MemorySize": 256,
			"Architectures": []string{strings.Replace(runtime.GOARCH, "amd64", "x86_64", 1)},
			"Environment":   object{"Variables": env},
		}}},
	})
	path := filepath.Join(dir, "template.json")
	return path, errors.Join(err, os.WriteFile(path, template, 0o644), os.Chmod(dir, 0o755))
}

func buildBehindBridge(function bundle.Function, bootstrap string) error {
	bridge := exec.Command("go", "build", "-trimpath", "-o", bootstrap, "github.com/rrq-factory/sentinel/scripts/invoke/bridge")
	bridge.Env, bridge.Stderr = append(bridge.Environ(), "GOOS=linux", "CGO_ENABLED=0"), os.Stderr
	return errors.Join(bridge.Run(), bundle.Go("linux", runtime.GOARCH)(function, filepath.Join(filepath.Dir(bootstrap), functionFile)))
}

// share serves the endpoint on a socket in the package, since a container on Linux cannot reach the host's loopback.
func share(endpoint *url.URL, path string) (io.Closer, error) {
	socket, err := net.Listen("unix", path)
	if err != nil {
		return nil, err
	}
	server := &http.Server{Handler: httputil.NewSingleHostReverseProxy(endpoint)}
	go server.Serve(socket) //nolint:errcheck // It returns only once it is closed.
	return server, nil
}
