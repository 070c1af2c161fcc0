package telemetry

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"strings"

	"github.com/rrq-factory/sentinel/pkg/deploy"
)

// Target is the collector.
type Target struct {
	// Endpoint is the base URL, to which /v1/logs and the like are added. Empty means no collector.
	Endpoint string
	// Headers go with every request, and include the key.
	Headers map[string]string
}

// Equal reports whether a client made for one target serves the other.
func (t Target) Equal(other Target) bool {
	return t.Endpoint == other.Endpoint && maps.Equal(t.Headers, other.Headers)
}

// Target finds the collector in the environment or the deployment's secret, which is cached.
func (t *Telemetry) Target(ctx context.Context) (Target, error) {
	endpoint, err := t.secrets.Get(ctx, deploy.CollectorEndpoint)
	if endpoint = strings.TrimSpace(endpoint); err != nil || endpoint == "" {
		return Target{}, err
	}
	if address, err := url.Parse(endpoint); err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		// The value is left out in case the key was pasted in its place.
		return Target{}, fmt.Errorf("%s is not a URL such as https://collector.example.com:4318", deploy.CollectorEndpoint)
	}
	key, err := t.secrets.Get(ctx, deploy.CollectorKey)
	if err != nil {
		return Target{}, err
	}
	headers := map[string]string{}
	maps.Copy(headers, t.settings.Headers)
	if key = strings.TrimSpace(key); key != "" {
		headers[t.settings.KeyHeader] = key
	}
	return Target{Endpoint: baseURL(endpoint), Headers: headers}, nil
}

// baseURL drops a signal's path, which vendors' pages show as part of the endpoint.
func baseURL(endpoint string) string {
	endpoint = strings.TrimRight(endpoint, "/")
	for _, path := range []string{"/v1/logs", metricsPath, tracesPath} {
		endpoint = strings.TrimSuffix(endpoint, path)
	}
	return endpoint
}
