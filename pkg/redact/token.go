package redact

import "strings"

// formats are the credentials that announce themselves, with the least that follows the prefix.
var formats = []struct {
	prefix string
	body   class
	least  int
}{
	{"AKIA", capital | digit, 12}, {"ASIA", capital | digit, 16},
	{"eyJ", dotted, 16},
	{"sk-", word, 12}, {"sk_", word, 12}, {"rk_live_", word, 12}, {"whsec_", base64, 12},
	{"ghp_", word, 12}, {"gho_", word, 12}, {"ghu_", word, 12}, {"ghs_", word, 12}, {"ghr_", word, 12}, {"github_pat_", word, 12},
	{"xoxb-", word, 8}, {"xoxp-", word, 8}, {"xoxa-", word, 8}, {"xoxr-", word, 8}, {"xoxs-", word, 8},
	{"xoxc-", word, 8}, {"xoxd-", tokenText, 8}, {"xoxe", dotted, 12},
	{"AIza", word, 16}, {"GOCSPX-", word, 12}, {"ya29.", dotted, 8}, {"1//", word, 16},
	{"signkey-", word, 8},
}

// prefixed hides a credential of a known format.
func (p *pass) prefixed(at int) int {
	const longestPrefix = len("github_pat_")
	for start := max(at-longestPrefix, p.copied); start < at; start++ {
		if before := p.at(start - 1); alnum.has(before) && !p.afterEscape(start) {
			continue
		}
		for _, format := range formats {
			body := start + len(format.prefix)
			if p.text[start] != format.prefix[0] || !p.has(start, format.prefix) {
				continue
			}
			end := p.trimDots(body, p.skip(body, format.body))
			if end-body >= format.least && !spellsWords(p.text[body:end]) {
				return p.hide(start, end)
			} else if end > at {
				return end
			}
		}
	}
	return at
}

// afterEscape reports whether i follows \n, \u0026, %20 or the like.
func (p *pass) afterEscape(i int) bool {
	return p.at(i-2) == '\\' || p.at(i-3) == '%' || p.has(i-6, `\u`)
}

// spellsWords tells sk-learn-compatible-model from a key.
func spellsWords(s string) bool { return (small | joiner).covers(s) && joiner.count(s)*12 > len(s) }

// trimDots leaves a sentence its full stop.
func (p *pass) trimDots(start, end int) int {
	return start + len(strings.TrimRight(p.text[start:end], "."))
}

// scheme hides what follows Bearer or Basic, unless that is the next word of a sentence.
func (p *pass) scheme(at int) int {
	start := p.skip(at+1, blank)
	if p.has(at, "%20") {
		start = at + 3
	}
	bearer := p.hasFold(at-len("bearer"), "bearer")
	if !bearer && !p.hasFold(at-len("basic"), "basic") {
		return at
	}
	end := p.trimDots(start, p.skip(start, tokenText))
	value := p.text[start:end]
	if bearer && (opaque(value) || len(value) >= 16 || len(value) >= 6 && digit.count(value) > 0) ||
		len(value) >= 8 && (scrambled(value) || strings.HasSuffix(value, "=")) {
		return p.hide(start, end)
	}
	return at
}

// awsSecret hides an unlabelled secret access key, which is forty characters of base64, or session token.
func (p *pass) awsSecret(at int) int {
	start, end := p.wordStart(at, base64), p.skip(at, base64)
	if start >= end {
		return end
	}
	run := p.text[start:end]
	switch {
	case len(run) == 40 && scrambled(run) && !joiner.has(p.at(start-1)) && !joiner.has(p.at(end)) && p.at(end) != '=':
		return p.hide(start, end)
	case len(run) >= 12 && (strings.Contains(run[:12], "b3JpZ2lu") || strings.Contains(run[:12], "YXdz")):
		// Session tokens begin with "origin" or "aws", encoded.
		return p.hide(start, p.skip(end, base64|padding))
	}
	return end
}

// privateKey hides the body of a PEM block, up to its last line or to wherever it was cut.
func (p *pass) privateKey(at int) int {
	label := at - len("PRIVATE ")
	if !p.has(label, "PRIVATE KEY") || !strings.Contains(p.text[max(0, label-24):label], "BEGIN ") {
		return at
	}
	start := label + len("PRIVATE KEY")
	if p.has(start, " BLOCK") {
		start += len(" BLOCK")
	}
	if !p.has(start, "-----") {
		return at
	}
	start += len("-----")
	end := start
	for i := start; i < len(p.text) && !p.has(i, "-----"); i++ {
		switch b := p.text[i]; {
		case b == '\\':
			if i = p.backslashes(i); p.at(i) == '"' || i == len(p.text) {
				return p.hide(start, end)
			}
			if p.at(i) != 'n' && p.at(i) != 'r' {
				end = i + 1
			}
		case (base64 | padding | joiner | dot).has(b):
			end = i + 1
		case b == '\'' && p.has(i, "' +"): // Node prints a long string as one quoted piece a line
			if i = p.skip(i+len("' +"), space); p.has(i, `\n`) {
				i = p.skip(i+2, space)
			}
			if p.at(i) != '\'' {
				return p.hide(start, end)
			}
			end = i + 1
		case !space.has(b) && b != ':' && b != ',':
			return p.hide(start, end)
		}
	}
	return p.hide(start, end)
}
