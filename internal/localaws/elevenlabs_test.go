package localaws

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestASubscriptionIsFoundByItsKey(t *testing.T) {
	c, _ := start(t)
	c.SetVoiceAccount("known", VoiceAccount{Used: 5, Limit: 100})
	c.UseVoice("known", 2)
	_, body := fetch(http.MethodGet, c.ElevenLabsURL()+"/v1/user/subscription", "", "xi-api-key", "known")
	require.Contains(t, body, `"character_count":7,"character_limit":100`)
	status, body := fetch(http.MethodGet, c.ElevenLabsURL()+"/v1/user/subscription", "", "xi-api-key", "other")
	require.Equal(t, http.StatusUnauthorized, status)
	require.Contains(t, body, `"status":"invalid_api_key"`)
}
