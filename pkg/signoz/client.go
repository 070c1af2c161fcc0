// Package signoz puts dashboards into SigNoz, through the v2 API of v0.135.0 and later.
package signoz

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	dashboardsPath = "api/v2/dashboards"
	pageSize       = 200
	maxDashboards  = 100_000
	maxReplyBytes  = 64 << 20 // a listing carries each dashboard's image
	requestTimeout = 30 * time.Second
)

// Client talks to one SigNoz.
type Client struct {
	dashboards *url.URL
	key        string
	http       *http.Client
}

// New takes the address of SigNoz's web interface and an API key with the editor role. It makes no call.
func New(address, key string) (*Client, error) {
	base, err := url.Parse(strings.TrimSpace(address))
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, fmt.Errorf("%q is not a URL such as https://signoz.example.com", address)
	}
	base.RawQuery, base.Fragment = "", ""
	return &Client{dashboards: base.JoinPath(dashboardsPath), key: strings.TrimSpace(key), http: &http.Client{
		Timeout: requestTimeout,
		// A redirect would carry the key to wherever it points.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// Change is what an import did to one dashboard.
type Change string

// The changes.
const (
	Created  Change = "created"
	Replaced Change = "replaced"
	// Locked means that somebody has locked the dashboard in SigNoz, so it was left as it is.
	Locked Change = "locked"
)

// Import creates the dashboard called name, or replaces the one that SigNoz has. SigNoz would
// accept a second of the same name, so looking first is what makes this safe to repeat.
func (c *Client) Import(ctx context.Context, name string, dashboard []byte) (Change, error) {
	existing, found, err := c.find(ctx, name)
	change := Replaced
	switch {
	case err != nil:
	case !found:
		change, err = Created, c.call(ctx, http.MethodPost, c.dashboards, dashboard, &listed{})
	case existing.Locked:
		change = Locked
	default:
		err = c.call(ctx, http.MethodPut, c.dashboards.JoinPath(url.PathEscape(existing.ID)), dashboard, &listed{})
	}
	if err != nil {
		return "", fmt.Errorf("import dashboard %s: %w", name, err)
	}
	return change, nil
}

type listed struct {
	ID     string `json:"id"`
	Name   string `json:"name"`
	Locked bool   `json:"locked"`
}

// find pages in order of creation, which edits made meanwhile cannot disturb.
func (c *Client) find(ctx context.Context, name string) (listed, bool, error) {
	for offset := 0; offset < maxDashboards; {
		address := *c.dashboards
		address.RawQuery = url.Values{
			"sort": {"created_at"}, "order": {"asc"}, "limit": {strconv.Itoa(pageSize)}, "offset": {strconv.Itoa(offset)},
		}.Encode()
		var page struct {
			Dashboards []listed `json:"dashboards"`
			Total      int      `json:"total"`
		}
		if err := c.call(ctx, http.MethodGet, &address, nil, &page); err != nil {
			return listed{}, false, err
		}
		if i := slices.IndexFunc(page.Dashboards, func(each listed) bool { return each.Name == name }); i >= 0 {
			return page.Dashboards[i], true, nil
		}
		if offset += len(page.Dashboards); len(page.Dashboards) == 0 || offset >= page.Total {
			return listed{}, false, nil
		}
	}
	return listed{}, false, fmt.Errorf("SigNoz lists more than %d dashboards", maxDashboards)
}

var errNotSigNoz = errors.New("give the address of SigNoz's web interface, not its collector; it must be v0.135.0 or later")

func (c *Client) call(ctx context.Context, method string, address *url.URL, body []byte, data any) error {
	request, err := http.NewRequestWithContext(ctx, method, address.String(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("SigNoz-Api-Key", c.key)
	request.Header.Set("Content-Type", "application/json")
	response, err := c.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()

	reply := struct {
		Status string                   `json:"status"`
		Data   any                      `json:"data"`
		Error  struct{ Message string } `json:"error"`
	}{Data: data}
	// SigNoz answers a path that it does not know with its home page and status 200.
	unreadable := json.NewDecoder(io.LimitReader(response.Body, maxReplyBytes)).Decode(&reply)
	switch status := response.StatusCode; {
	case status < http.StatusMultipleChoices && unreadable == nil && reply.Status == "success":
		return nil
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return fmt.Errorf("SigNoz refused the key (%s); it needs an API key with the editor role, not the ingestion key", response.Status)
	case response.Header.Get("Location") != "":
		return fmt.Errorf("%s redirects to %.200s; give SigNoz's own address", address.Host, response.Header.Get("Location"))
	case reply.Error.Message != "" || status >= http.StatusInternalServerError:
		return fmt.Errorf("SigNoz answered %s: %.500s", response.Status, cmp.Or(reply.Error.Message, "try again"))
	default:
		return fmt.Errorf("%s answered %s, but not as SigNoz's API does: %w", address.Host, response.Status, errNotSigNoz)
	}
}
