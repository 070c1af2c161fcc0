// Bridge is the bootstrap in SAM's container. It makes the host's `sentinel local` answer
// at the same loopback address there, and then runs the real function.
package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
)

func main() {
	if err := run(filepath.Dir(os.Args[0])); err != nil {
		fmt.Fprintln(os.Stderr, "bridge:", err)
		os.Exit(1)
	}
}

func run(dir string) error {
	endpoint, err := url.Parse(os.Getenv("AWS_ENDPOINT_URL"))
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", endpoint.Host)
	if err != nil {
		return err
	}
	proxy := httputil.NewSingleHostReverseProxy(endpoint)
	proxy.Transport = &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		var dialer net.Dialer
		if conn, err := dialer.DialContext(ctx, "unix", filepath.Join(dir, "aws.sock")); err == nil {
			return conn, nil
		}
		// Docker Desktop shares no sockets, but gives the host's loopback this name.
		return dialer.DialContext(ctx, "tcp", "host.docker.internal:"+endpoint.Port())
	}}
	go http.Serve(listener, proxy) //nolint:errcheck // It serves until the process ends.

	function := exec.Command(filepath.Join(dir, "function"))
	function.Stdout, function.Stderr = os.Stdout, os.Stderr
	return function.Run()
}
