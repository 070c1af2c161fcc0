// Package elevenlabs owns the reading of voice accounts' quotas.
package elevenlabs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/rest"
)

// ErrBadKey means that an account's key is missing or refused. It says nothing about the quota.
var ErrBadKey = errors.New("the API key is missing or refused")

// Unlimited is the Overage of an account that may buy characters without end.
const Unlimited = -1

// Quota is one account's standing, in characters. A key that has used up a
// quota of its own is told no figures, and reads as a Limit of zero.
type Quota struct {
	Account     string
	Used, Limit int64
	// Overage is what may be bought beyond Limit, or Unlimited.
	Overage int64
	// ResetsAt is zero if no reset is scheduled.
	ResetsAt time.Time
}

// Remaining is what is left before overage begins.
func (q Quota) Remaining() int64 { return max(0, q.Limit-q.Used) }

// Near reports whether the account has used that share of all that it may, overage included.
func (q Quota) Near(share float64) bool {
	return q.Overage != Unlimited && float64(q.Used) >= share*float64(q.Limit+q.Overage)
}

// Spent reports whether the account can speak no more.
func (q Quota) Spent() bool { return q.Near(1) }

// Client reads the configured accounts. It is safe for concurrent use.
type Client struct {
	cfg config.ElevenLabs
	key func(ctx context.Context, account string) (string, error)
}

// New makes no call. key is asked at each read, and returns "" for an account that has none.
func New(cfg config.ElevenLabs, key func(ctx context.Context, account string) (string, error)) *Client {
	return &Client{cfg: cfg, key: key}
}

// Quotas reads every account side by side. It returns those that it could read, in the
// configured order, and an error that names each of the others.
func (c *Client) Quotas(ctx context.Context) ([]Quota, error) {
	quotas, errs := make([]Quota, len(c.cfg.Accounts)), make([]error, len(c.cfg.Accounts))
	var reads sync.WaitGroup
	for i, account := range c.cfg.Accounts {
		reads.Go(func() { quotas[i], errs[i] = c.Quota(ctx, account) })
	}
	reads.Wait()
	return slices.DeleteFunc(quotas, func(q Quota) bool { return q.Account == "" }), errors.Join(errs...)
}

// Quota reads one account.
func (c *Client) Quota(ctx context.Context, account string) (Quota, error) {
	quota, err := c.read(ctx, account)
	if err != nil {
		return Quota{}, fmt.Errorf("read the quota of ElevenLabs account %s: %w", account, err)
	}
	quota.Account = account
	return quota, nil
}

func (c *Client) read(ctx context.Context, account string) (Quota, error) {
	key, err := c.key(ctx, account)
	if err != nil {
		return Quota{}, err
	}
	advice := "set ELEVENLABS_API_KEY_" + account + " to a key with the user_read permission"
	if key == "" {
		return Quota{}, fmt.Errorf("%w; %s", ErrBadKey, advice)
	}
	var reply subscription
	request := rest.Request{URL: strings.TrimRight(c.cfg.URL, "/") + "/v1/user/subscription", Header: http.Header{"Xi-Api-Key": {key}}, Key: key}
	err = request.Get(ctx, &reply)
	if refusal, refused := errors.AsType[*rest.StatusError](err); refused {
		// Exhaustion and a bad key share the status 401.
		switch {
		case strings.Contains(refusal.Body, `"quota_exceeded"`):
			return Quota{}, nil
		case refusal.Status == http.StatusUnauthorized, refusal.Status == http.StatusForbidden, strings.Contains(refusal.Body, "invalid_api_key"):
			return Quota{}, fmt.Errorf("%w; %s (%w)", ErrBadKey, advice, err)
		}
	}
	if err != nil {
		return Quota{}, err
	}
	return reply.quota()
}

type subscription struct {
	Used      *int64 `json:"character_count"`
	Limit     *int64 `json:"character_limit"`
	ResetsAt  int64  `json:"next_character_count_reset_unix"`
	CanExtend bool   `json:"can_extend_character_limit"`
	// Extension is a number or "unlimited".
	Extension json.RawMessage `json:"max_credit_limit_extension"`
}

func (s subscription) quota() (Quota, error) {
	if s.Used == nil || s.Limit == nil {
		return Quota{}, errors.New("the reply lacks character_count or character_limit; check the URL")
	}
	quota := Quota{Used: *s.Used, Limit: *s.Limit}
	if s.ResetsAt > 0 {
		quota.ResetsAt = time.Unix(s.ResetsAt, 0).UTC()
	}
	var characters int64
	switch {
	case !s.CanExtend:
	case string(s.Extension) == `"unlimited"`:
		quota.Overage = Unlimited
	case json.Unmarshal(s.Extension, &characters) == nil:
		quota.Overage = max(0, characters)
	}
	return quota, nil
}
