package redact

import (
	"slices"
	"strings"
)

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
	case nameQuote == "" && i == end+1:
		return max(end, p.mention(start, name, i))
	default:
		return end
	}
	if value := p.skip(i, blank); p.has(value+len(p.quoteAt(value)), Marker+p.quoteAt(value)) {
		return end // as on every second pass
	}
	kind := classify(name)
	selective := kind == ifOpaque || kind == telephone
	if kind == public || selective && i < p.harmlessUntil {
		return end
	}
	if i = p.skip(i, blank); nameQuote != "" {
		i = p.skip(i, space)
	}
	if prose && capital.has(name[0]) && strings.HasSuffix(name, "Token") && p.beginsSentence(i) {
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

// mention hides a credential that a sentence names: "invalid token X", "API key provided: X", "the password is X".
func (p *pass) mention(start int, name string, i int) int {
	linked := false
	for _, link := range [...]string{"is ", "is: ", "was ", "provided: "} {
		if p.has(i, link) {
			i, linked = i+len(link), true
		}
	}
	i += len(p.quoteAt(i))
	value := p.text[i:p.trimDots(i, p.skip(i, dotted|plusSlash))]
	if digit.count(value) == 0 {
		return 0
	}
	// A key on its own is as likely to be an object's.
	kind := classify(name)
	credential := kind == always || kind == unlessProse || p.hasFold(start-len("api "), "api key")
	if credential && keyLike(value) || kind == always && linked && letter.count(value) > 2 {
		return p.hide(i, i+len(value))
	}
	return 0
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
		if kind != unlessCount && kind.hides(p.text[start:end], false) {
			p.hideQuoted(start, end, nameQuote)
		}
		return end
	}
	if kind == telephone {
		if n := p.phoneAt(start, anyNumber); n.digits >= fewestPhoneDigits {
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

func isScheme(s string) bool {
	return slices.ContainsFunc([]string{"bearer", "basic", "token", "digest", "apikey", "key", "bot", "oauth", "negotiate", "aws"},
		func(scheme string) bool { return strings.EqualFold(s, scheme) })
}
