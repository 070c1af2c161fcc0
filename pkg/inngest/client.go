// Package inngest owns SENTINEL's use of the Inngest REST API: listing runs,
// tying them to jobs through their events, and rerunning one from its failed step.
package inngest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/jonboulle/clockwork"

	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/rest"
)

// Client reads one Inngest app. It is safe for concurrent use.
type Client struct {
	cfg   *config.Inngest
	key   func(context.Context) (string, error)
	clock clockwork.Clock
	// workflows are the configured ones, by function.
	workflows map[string]*config.Workflow

	mu     sync.Mutex
	fields map[eventField]string
}

// New makes no call. key is asked for the signing key at each request.
func New(cfg *config.Config, key func(context.Context) (string, error), clock clockwork.Clock) *Client {
	c := &Client{cfg: cfg.Inngest, key: key, clock: clock, workflows: map[string]*config.Workflow{}, fields: map[eventField]string{}}
	for _, component := range cfg.OfKind(config.KindWorkflow) {
		c.workflows[component.Workflow.Function] = component.Workflow
	}
	return c
}

var errNotConfigured = errors.New("the configuration has no inngest section")

func (c *Client) request(ctx context.Context, path string, query url.Values) (rest.Request, error) {
	if c.cfg == nil {
		return rest.Request{}, errNotConfigured
	}
	key, err := c.key(ctx)
	if err != nil {
		return rest.Request{}, err
	}
	if key == "" {
		return rest.Request{}, errors.New("there is no Inngest key; set INNGEST_SIGNING_KEY")
	}
	request := rest.Request{URL: strings.TrimRight(c.cfg.URL, "/") + path, Header: http.Header{"Authorization": {"Bearer " + key}}, Key: key}
	if len(query) > 0 {
		request.URL += "?" + query.Encode()
	}
	if c.cfg.Environment != "" {
		request.Header.Set("X-Inngest-Env", c.cfg.Environment)
	}
	return request, nil
}

func (c *Client) get(ctx context.Context, path string, query url.Values, out any) error {
	request, err := c.request(ctx, path, query)
	if err != nil {
		return err
	}
	err = request.Get(ctx, out)
	if status := rest.Status(err); status == http.StatusUnauthorized || status == http.StatusForbidden {
		return fmt.Errorf("INNGEST_SIGNING_KEY was refused (%w)", err)
	}
	return err
}

func runPath(id string) string { return "/v2/runs/" + url.PathEscape(id) }
