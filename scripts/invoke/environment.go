package main

import (
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/rrq-factory/sentinel/pkg/deploy"
)

const endpointVariable = "AWS_ENDPOINT_URL"

// harmless overrules the file, so that even a request which did leave would carry no real key.
var harmless = deploy.Env{
	"AWS_ACCESS_KEY_ID": "local", "AWS_SECRET_ACCESS_KEY": "local", "AWS_SESSION_TOKEN": "",
	"AWS_EC2_METADATA_DISABLED": "true", "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS": "false",
}

// readEnvironment refuses a file that could send any of the SDK's calls off this machine.
func readEnvironment(path string) (env deploy.Env, endpoint *url.URL, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, nil, fmt.Errorf("%w; start `sentinel local --env-file %s` first, and leave it running", err, path)
	}
	env = deploy.ParseEnv(strings.FieldsFunc(string(text), func(r rune) bool { return r == '\r' || r == '\n' }))
	maps.DeleteFunc(env, func(name deploy.Variable, _ string) bool { return strings.HasPrefix(string(name), "#") })
	if endpoint = loopback(env[endpointVariable]); endpoint == nil {
		return nil, nil, notLocal(path, endpointVariable)
	}
	for name, value := range env {
		// A service's own endpoint, such as AWS_ENDPOINT_URL_SNS, wins over the general one.
		if strings.HasPrefix(string(name), endpointVariable) && loopback(value) == nil {
			return nil, nil, notLocal(path, name)
		}
	}
	maps.Copy(env, harmless)
	return env, endpoint, nil
}

func notLocal(path string, name deploy.Variable) error {
	return fmt.Errorf("refusing to run: %s in %s is not like http://127.0.0.1:PORT, so calls could reach a real account", name, path)
}

// loopback takes addresses only, since a name can be made to resolve to anything.
func loopback(text string) *url.URL {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Scheme != "http" {
		return nil
	}
	if address, err := netip.ParseAddrPort(parsed.Host); err != nil || !address.Addr().IsLoopback() {
		return nil
	}
	return parsed
}

// samEnvironment hides the user's credentials from SAM, and every variable that it would prefer to the template's.
func samEnvironment(shell []string, function deploy.Env) []string {
	kept := slices.DeleteFunc(slices.Clone(shell), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		_, declared := function[deploy.Variable(name)]
		return declared || strings.HasPrefix(name, "AWS_")
	})
	for name, value := range harmless {
		kept = append(kept, string(name)+"="+value)
	}
	return append(kept, "AWS_CONFIG_FILE="+os.DevNull, "AWS_SHARED_CREDENTIALS_FILE="+os.DevNull,
		"AWS_DEFAULT_REGION="+function["AWS_REGION"], "SAM_CLI_TELEMETRY=0")
}
