package redact

import (
	"bytes"
	"slices"
	"strings"
)

// secrecy is what a field's name says about its value.
type secrecy uint8

const (
	public        secrecy = iota
	ifOpaque              // "key", "signature": also the names of harmless things
	unlessCount           // "inputTokens", "pass"
	unlessProse           // "token", "auth": also words that precede a colon in a sentence
	always                // "password", "apiKey"
	authorization         // a scheme, then the credential
	cookies               // a list of pairs
	telephone
)

// Names are compared in small letters, without separators.
var (
	// aboutSecret ends the name of something that describes a secret and is not one.
	aboutSecret = []string{
		"id", "ids", "arn", "name", "names", "type", "count", "length", "size", "limit", "used", "usage", "url", "uri",
		"endpoint", "path", "file", "expiry", "expires", "expiresat", "expiresin", "expiration", "ttl", "status", "error",
		"exception", "failed", "version", "prefix", "provider", "source", "policy", "required", "ms", "manager", "izer",
	}
	secretWords = []string{
		"password", "passwd", "passphrase", "passcode", "secret", "apikey", "accesskey", "privatekey", "signingkey",
		"eventkey", "ingestionkey", "licensekey", "encryptionkey", "masterkey", "authkey", "appkey", "applicationkey",
		"subscriptionkey", "accountkey", "sessionkey", "clientkey", "amzsignature", "googsignature",
	}
	// lookupKeys end the names of keys that find things rather than unlock them.
	lookupKeys = []string{
		"s3key", "objectkey", "partitionkey", "sortkey", "hashkey", "rangekey", "primarykey", "foreignkey", "cachekey",
		"idempotencykey", "dedupkey", "publickey", "inputkey", "outputkey", "jobkey", "suchkey", "monkey",
	}
)

func classify(name string) secrecy {
	var buffer [64]byte
	folded := buffer[:0]
	for _, b := range []byte(name[max(0, len(name)-len(buffer)):]) {
		if alnum.has(b) {
			folded = append(folded, b|0x20)
		}
	}
	folded = bytes.TrimRight(folded, digits)
	// Most comparisons fail on a length or on one byte, which is much cheaper to see than to call for.
	ends := func(s string) bool {
		start := len(folded) - len(s)
		return start >= 0 && folded[start] == s[0] && string(folded[start:]) == s
	}
	holds := func(s string) bool {
		for start := range len(folded) - len(s) + 1 {
			if folded[start] == s[0] && string(folded[start:start+len(s)]) == s {
				return true
			}
		}
		return false
	}
	switch {
	case name == "Key" || name == "PWD" || name == "OLDPWD" || slices.ContainsFunc(aboutSecret, ends):
		return public
	case ends("tokens") || ends("secrets") || string(folded) == "pass":
		return unlessCount
	case string(folded) == "token" || ends("auth") || ends("credential") || ends("credentials"):
		return unlessProse
	case ends("token") || ends("pwd") || slices.ContainsFunc(secretWords, holds):
		return always
	case ends("pass") && !letter.has(name[max(0, len(name)-5)]) || strings.HasSuffix(name, "Pass"):
		return unlessProse
	case ends("authorization"):
		return authorization
	case ends("cookie") || ends("cookies"):
		return cookies
	case holds("phone") || holds("mobile") || string(folded) == "tel":
		return telephone
	case ends("key") && !slices.ContainsFunc(lookupKeys, ends), ends("keys"), ends("signature"), ends("sig"), holds("token"):
		return ifOpaque
	}
	return public
}

// absent are the ways to say that there is no good value, which is what a reader needs to know.
var absent = []string{
	"null", "undefined", "true", "false", "None", "True", "False", "nil", "not",
	"missing", "required", "expired", "invalid", "revoked", "malformed", "unknown", "failed", "refreshed", "refreshing",
}

// hides judges a value. In prose, neither it nor its name is quoted and a colon parts them.
func (kind secrecy) hides(value string, prose bool) bool {
	switch kind {
	case ifOpaque:
		return keyLike(value)
	case telephone:
		return digit.count(value) >= fewestPhoneDigits
	case always:
		return true
	case cookies:
		return !prose || strings.Contains(value, "=")
	case unlessCount:
		if len(value) < 10 && (digit | dot).covers(value) {
			return false
		}
		return !prose || opaque(value)
	default:
		return !prose || len(value) >= 6
	}
}

// keyLike is stricter than opaque: it also passes over file names, ULIDs, and ids made of short parts, as UUIDs are.
func keyLike(s string) bool {
	longest, run := 0, 0
	for _, b := range []byte(s) {
		if run++; !alnum.has(b) {
			run = 0
		}
		longest = max(longest, run)
	}
	extension := strings.LastIndexByte(s, '.')
	isFile := extension > 0 && len(s)-extension <= len(".json")
	isULID := len(s) == 26 && s[0] == '0' && (capital | digit).covers(s)
	return len(s) >= 12 && opaque(s) && (longest > 12 || scrambled(s)) && !isFile && !isULID && !strings.HasPrefix(s, "job")
}
