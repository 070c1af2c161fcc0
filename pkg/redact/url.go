package redact

import "strings"

// userInfo hides the password in scheme://user:password@host, or a token in the user's place.
func (p *pass) userInfo(at int) int {
	start := at + 1
	if p.has(start, `\/`) {
		start += 2
	}
	colon, portEnd, sign := -1, -1, -1
	i := start
scan:
	for ; i < len(p.text); i++ {
		switch b := p.text[i]; {
		case b == '"' || b == '\\' || space.has(b) || p.has(i, "://"):
			break scan
		case b == '@':
			sign = i
		case b == ':' && colon < 0 && sign < 0:
			colon, portEnd = i, p.skip(i+1, digit)
		case b == '/' || b == '?' || b == '#' || b == ',':
			// These end the host, but people also leave them unescaped in passwords.
			if sign >= 0 || colon < 0 || portEnd == i || p.text[start] == '[' {
				break scan
			}
		}
	}
	switch {
	case sign >= 0 && colon >= 0:
		return p.hide(colon+1, sign)
	case sign-start >= 16 && opaque(p.text[start:sign]):
		return p.hide(start, sign)
	}
	return i
}

// userFlag hides the password in curl's -u user:password.
func (p *pass) userFlag(at int) int {
	flag := at - len("-u")
	i := p.skip(at, letter)
	if name := p.text[flag:i]; name != "-u" && name != "-user" || alnum.has(p.at(flag-1)) || p.at(i) != ' ' {
		return at
	}
	user := i + 1 + len(p.quoteAt(i+1))
	colon := p.skip(user, dotted)
	if p.at(colon) != ':' || digit.covers(p.text[user:colon]) {
		return at
	}
	return p.hide(colon+1, p.bareEnd(colon+1))
}

// hook hides the path of a URL that is itself the credential: Inngest's event URL and Slack's webhook.
func (p *pass) hook(at int) int {
	if p.has(at-len("hooks.slack.com/services/"), "hooks.slack.com/services/") {
		return p.hide(at, p.skip(at, base64))
	}
	if p.text[at] != '/' {
		return at
	}
	end := p.skip(at+1, word)
	host := p.text[max(0, at-32):at]
	if strings.HasSuffix(host, "inn.gs/e") || strings.Contains(host, "inngest") || end-at > 40 && opaque(p.text[at+1:end]) {
		return p.hide(at+1, end)
	}
	return at
}
