package localaws

import (
	"net/http"
	"time"
)

const elevenLabsPrefix = "_elevenlabs"

// VoiceAccount is an ElevenLabs subscription.
type VoiceAccount struct {
	Used, Limit int       // characters
	ResetsAt    time.Time // zero is sent as null
	Overage     int       // characters that may be bought beyond Limit; negative is unlimited
}

// ElevenLabsURL stands for https://api.elevenlabs.io. Its one operation is "GetSubscription".
func (c *Cloud) ElevenLabsURL() string { return c.URL + "/" + elevenLabsPrefix }

// SetVoiceAccount adds or replaces the subscription of an API key. Other keys get invalid_api_key.
func (c *Cloud) SetVoiceAccount(key string, account VoiceAccount) {
	c.mu.Lock()
	defer c.mu.Unlock()
	put(&c.voices, key, account)
}

// UseVoice adds to the characters used by a key. It panics on an unknown key.
func (c *Cloud) UseVoice(key string, characters int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	account, found := c.voices[key]
	if !found {
		panic("localaws: no voice account for the key " + key)
	}
	account.Used += characters
	c.voices[key] = account
}

func elevenLabsError(status int, code, message string) reply {
	return jsonReply(object{"detail": object{"status": code, "message": message}}).withStatus(status)
}

func (c *Cloud) routeElevenLabs(r *request) action {
	if r.Method != http.MethodGet || r.URL.Path != "/"+elevenLabsPrefix+"/v1/user/subscription" {
		return r.unsupported()
	}
	key := r.Header.Get("Xi-Api-Key")
	r.call.Operation, r.call.Target = "GetSubscription", key
	return func() reply {
		c.mu.Lock()
		account, found := c.voices[key]
		c.mu.Unlock()
		if !found {
			return r.fail(http.StatusUnauthorized, "invalid_api_key", "Invalid API key")
		}
		subscription := object{
			"tier": "free", "status": "active",
			"character_count": account.Used, "character_limit": account.Limit,
			"can_extend_character_limit": account.Overage != 0, "max_credit_limit_extension": account.Overage,
			"next_character_count_reset_unix": nil,
		}
		if account.Overage < 0 {
			subscription["max_credit_limit_extension"] = "unlimited"
		}
		if !account.ResetsAt.IsZero() {
			subscription["next_character_count_reset_unix"] = account.ResetsAt.Unix()
		}
		return jsonReply(subscription)
	}
}
