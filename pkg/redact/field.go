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
	ends := func(s string) bool { return len(folded) >= len(s) && string(folded[len(folded)-len(s):]) == s }
	holds := func(s string) bool { return bytes.Contains(folded, []byte(s)) }
	switch {
	case name == "Key" || name == "PWD" || name == "OLDPWD" || slices.ContainsFunc(aboutSecret, ends):
		return public
	case string(folded) == "token" || ends("tokens") || ends("auth") || ends("credential") || ends("credentials") ||
		string(folded) == "pass" || string(folded) == "secret" || ends("secrets"):
		return unlessProse
	case ends("token") || ends("pwd") || slices.ContainsFunc(secretWords, holds):
		return always
	case ends("pass") && !letter.has(name[max(0, len(name)-5)]) || strings.HasSuffix(name, "Pass"):
		return unlessProse
	case ends("authorization"):
		return authorization
	case ends("cookie") || ends("cookies"):
		return cookies
	case holds("phone") || holds("mobile"):
		return telephone
	case ends("key") && !slices.ContainsFunc(lookupKeys, ends), ends("keys"), ends("signature"), ends("sig"), holds("token"):
		return ifOpaque
	}
	return public
}

// field hides the value that follows a telling name: name=value, "name": "value" at any depth of
// escaping, name: 'value', 'name' => 'value', --name value and <name>value</name>.
func (p *pass) field(at int) int {
	start, end := p.wordStart(at, word), p.skip(at, word)
	if start >= end {
		return end
	}
	name, nameQuote := p.text[start:end], p.quoteAt(end)
	i := p.skip(end+len(nameQuote), blank)
	prose := false
	switch {
	case p.has(i, "=>") || p.has(i, ":="):
		i += 2
	case p.at(i) == '=' && p.at(i+1) != '=':
		if i == end && blank.has(p.at(i+1)) {
			return end
		}
		i++
	case p.at(i) == ':' && p.at(i+1) != ':' && !p.inARN(start):
		prose = nameQuote == ""
		i++
	case p.hasFold(i, "%3D"):
		i += 3
	case p.at(i) == '>' && p.at(start-1) == '<':
		i++
	case name[0] == '-' && nameQuote == "" && i > end && p.at(i) != '-':
	case name[0] == '-' && nameQuote != "" && p.at(i) == ',' && p.quoteAt(p.skip(i+1, blank)) != "":
		i++
	default:
		return end
	}
	kind := classify(name)
	selective := kind == ifOpaque || kind == telephone
	if kind == public || selective && i < p.harmlessUntil {
		return end
	}
	if i = p.skip(i, blank); nameQuote != "" {
		i = p.skip(i, space)
	}
	if kind == always && prose && p.beginsSentence(i) {
		return end
	}
	valueEnd := p.value(i, kind, nameQuote, prose)
	if selective {
		// A value that was left may hold fields of its own.
		p.harmlessUntil = valueEnd
		return end
	}
	return max(end, valueEnd)
}

// beginsSentence recognises an error that is named for a secret: "ExpiredToken: The token has expired".
func (p *pass) beginsSentence(i int) bool {
	end := p.skip(i+1, small)
	next := p.skip(end+1, letter)
	return capital.has(p.at(i)) && end-i <= len("Invalid") && p.at(end) == ' ' && next > end+1 && p.at(next) == ' '
}

// inARN recognises the resource type in arn:aws:secretsmanager:region:account:secret:name.
func (p *pass) inARN(start int) bool {
	return p.at(start-1) == ':' && digit.has(p.at(start-2)) && p.has(start, "secret:")
}

// value hides the value at i if its kind calls for that. It returns zero where other rules should still look inside.
func (p *pass) value(i int, kind secrecy, nameQuote string, prose bool) int {
	if p.at(i) == '{' {
		// DynamoDB wraps each string: {"S": "value"}.
		wrapper := p.skip(i+1, space)
		quote := p.quoteAt(wrapper)
		if !p.has(wrapper+len(quote), "S"+quote+":") {
			return 0
		}
		i = p.skip(wrapper+2*len(quote)+len("S:"), blank)
	}
	switch {
	case p.has(i, Marker):
		return i + len(Marker)
	case p.at(i) == '[':
		for more := true; more; more = p.at(i) == ',' {
			if i = p.skip(i+1, space); p.quoteAt(i) == "" {
				break
			}
			i = p.skip(p.quotedValue(i, kind), space)
		}
		return i
	case p.quoteAt(i) != "":
		return p.quotedValue(i, kind)
	}
	return p.bareValue(i, kind, nameQuote, prose)
}

func (p *pass) quotedValue(i int, kind secrecy) int {
	quote := p.quoteAt(i)
	if p.closesString(i, quote) {
		return i
	}
	start := i + len(quote)
	end := p.quotedEnd(start, quote)
	if kind.hides(p.text[start:end], false) {
		p.hide(start, end)
	}
	return end + len(p.quoteAt(end))
}

func (p *pass) bareValue(start int, kind secrecy, nameQuote string, prose bool) int {
	if strings.HasSuffix(nameQuote, `"`) && (digit.has(p.at(start)) || p.at(start) == '-') {
		// A JSON number: only a string can take its place.
		end := p.skip(start, dotted|mailMark)
		if (kind == always || kind == telephone) && kind.hides(p.text[start:end], false) {
			p.hideQuoted(start, end, nameQuote)
		}
		return end
	}
	if kind == telephone {
		if n := p.phoneAt(start); n.digits >= fewestPhoneDigits {
			return p.hide(start, n.end)
		}
		return start
	}
	end := p.bareEnd(start)
	switch kind {
	case authorization:
		if scheme := p.text[start:end]; strings.HasPrefix(scheme, "AWS4-") {
			return end // its Credential and Signature are fields of their own
		} else if isScheme(scheme) && p.at(end) == ' ' {
			start, end, prose = end+1, p.bareEnd(end+1), false
		}
	case cookies:
		for p.has(end, "; ") && p.at(p.skip(end+2, dotted)) == '=' {
			end = p.bareEnd(end + 2)
		}
	default:
	}
	if value := p.text[start:end]; !slices.Contains(absent, value) && kind.hides(value, prose) {
		p.hide(start, end)
	}
	return end
}

// absent are the ways to print that there is no value. That a key is missing is what a reader needs to know.
var absent = []string{"null", "undefined", "true", "false", "None", "True", "False", "nil", "missing", "required", "not"}

func (kind secrecy) hides(value string, prose bool) bool {
	switch kind {
	case ifOpaque:
		return len(value) >= 12 && opaque(value) && !isFileName(value) && !strings.HasPrefix(value, "job")
	case telephone:
		return digit.count(value) >= fewestPhoneDigits
	case always:
		return true
	case cookies:
		return !prose || strings.Contains(value, "=")
	default:
		if prose {
			return opaque(value) || digit.count(value) > 0 && letter.count(value) > 3 || len(value) >= 16
		}
		return len(value) > 9 || !digit.covers(value) // a count of tokens, the second pass
	}
}

func isFileName(s string) bool {
	i := strings.LastIndexByte(s, '.')
	return i > 0 && len(s)-i <= len(".json")
}

func isScheme(s string) bool {
	return slices.ContainsFunc([]string{"bearer", "basic", "token", "digest", "apikey", "key", "bot", "oauth", "negotiate", "aws"},
		func(scheme string) bool { return strings.EqualFold(s, scheme) })
}
