package elevenlabs_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/elevenlabs"
)

func newClient(url string, accounts ...string) *elevenlabs.Client {
	return elevenlabs.New(config.ElevenLabs{URL: url, Accounts: accounts}, func(_ context.Context, account string) (string, error) {
		if account == "keyless" {
			return "", nil
		}
		return "key-" + account, nil
	})
}

func TestQuotasReturnsWhatItCouldReadAndNamesTheRest(t *testing.T) {
	cloud := localaws.New(t, clockwork.NewFakeClock())
	reset := time.Date(2026, 4, 1, 0, 0, 0, 0, time.UTC)
	cloud.SetVoiceAccount("key-1", localaws.VoiceAccount{Used: 400, Limit: 30_000, ResetsAt: reset, Overage: 5_000})
	cloud.SetVoiceAccount("key-2", localaws.VoiceAccount{Used: 12_000, Limit: 10_000, Overage: -1})

	quotas, err := newClient(cloud.ElevenLabsURL(), "1", "revoked", "2", "keyless").Quotas(t.Context())
	require.Equal(t, []elevenlabs.Quota{
		{Account: "1", Used: 400, Limit: 30_000, Overage: 5_000, ResetsAt: reset},
		{Account: "2", Used: 12_000, Limit: 10_000, Overage: elevenlabs.Unlimited},
	}, quotas)
	assert.Equal(t, []any{int64(29_600), int64(0), false}, []any{quotas[0].Remaining(), quotas[1].Remaining(), quotas[1].Spent()})
	assert.ErrorIs(t, err, elevenlabs.ErrBadKey)
	assert.ErrorContains(t, err, "account revoked")
	assert.ErrorContains(t, err, "account keyless")
}

func TestExhaustionBadKeyAndOtherFaultsAreToldApart(t *testing.T) {
	for name, c := range map[string]struct {
		status             int
		body               string
		spent, badKey, err bool
	}{
		"key's own quota": {status: 401, body: `{"detail":{"status":"quota_exceeded"}}`, spent: true},
		"overage is off":  {status: 200, body: `{"character_count":10,"character_limit":10,"max_credit_limit_extension":"unlimited"}`, spent: true},
		"narrow key":      {status: 401, body: `{"detail":{"status":"missing_permissions"}}`, badKey: true, err: true},
		"busy":            {status: 429, body: `{"detail":{"status":"system_busy"}}`, err: true},
		"no figures":      {status: 200, body: `{}`, err: true},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.WriteHeader(c.status)
				_, _ = io.WriteString(w, c.body)
			}))
			defer server.Close()
			quota, err := newClient(server.URL).Quota(t.Context(), "1")
			assert.Equal(t, []bool{c.spent, c.badKey, c.err}, []bool{err == nil && quota.Spent(), errors.Is(err, elevenlabs.ErrBadKey), err != nil})
		})
	}
}
