// Package redact owns the removal of credentials and contact details from text.
//
// It runs on every forwarded log line, so it works in two stages: one
// table-driven pass looks for short cues (see cues.go), and only where one
// occurs does a rule inspect the surrounding text. A rule either consumes what
// it reads or reads a bounded stretch, which keeps the work linear.
package redact

import (
	"math/bits"
	"strings"
)

// Marker stands in for whatever was hidden.
const Marker = "[REDACTED]"

// String returns s with every secret replaced by [Marker]. Text that was valid
// JSON stays valid, and text with nothing to hide is returned without allocating.
func String(s string) string {
	// Hiding one secret can show where its neighbour ends, so passes repeat until
	// one finds nothing. Only text built for the purpose outlasts them.
	const maxPasses = 8
	for range maxPasses {
		p := pass{text: s}
		p.run()
		if p.out == nil {
			return s
		}
		s = string(append(p.out, s[p.copied:]...))
	}
	return `"` + Marker + `"`
}

// pass is one reading of a text.
type pass struct {
	text   string
	out    []byte // the redacted form of text[:copied]; nil until something is hidden
	copied int

	// examined is, for each rule, the offset before which it has nothing more to find.
	examined [ruleCount]int
	// harmlessUntil is the end of the last value that was read through and left alone.
	harmlessUntil int
	// inString says whether offset counted is inside a double-quoted string.
	inString bool
	counted  int
}

func (p *pass) run() {
	state := cues.afterSpace
	for at := 0; ; at++ {
		if at, state = cues.next(p.text, at, state); at == len(p.text) {
			return
		}
		for word := range state {
			for hits := state[word] & cues.last[word]; hits != 0; hits &= hits - 1 {
				if r := cues.rules[word][bits.TrailingZeros64(hits)]; at >= max(p.examined[r], p.copied) {
					p.examined[r] = p.apply(r, at)
				}
			}
			state[word] &^= cues.last[word]
		}
		if p.copied > at+1 {
			at, state = p.copied-1, progress{}
		}
	}
}

// apply tries a rule on the cue that ends at the given offset, and returns how far it has dealt with.
func (p *pass) apply(r rule, at int) int {
	switch r {
	case fieldRule:
		return p.field(at)
	case schemeRule:
		return p.scheme(at)
	case prefixRule:
		return p.prefixed(at)
	case awsSecretRule:
		return p.awsSecret(at)
	case privateKeyRule:
		return p.privateKey(at)
	case userInfoRule:
		return p.userInfo(at)
	case userFlagRule:
		return p.userFlag(at)
	case hookRule:
		return p.hook(at)
	case emailRule:
		return p.email(at)
	case internationalRule:
		return p.internationalPhone(at)
	default:
		return p.nationalPhone(at)
	}
}

// hide replaces text[start:end] and returns end.
func (p *pass) hide(start, end int) int { return p.hideQuoted(start, end, "") }

func (p *pass) hideQuoted(start, end int, quote string) int {
	start = max(start, p.copied)
	if start >= end || p.text[start:end] == Marker {
		return end
	}
	if p.out == nil {
		p.out = make([]byte, 0, len(p.text)+2*len(Marker))
	}
	p.out = append(p.out, p.text[p.copied:start]...)
	p.out = append(append(append(p.out, quote...), Marker...), quote...)
	p.copied = end
	return end
}

// at is the byte at an offset, or zero outside the text.
func (p *pass) at(i int) byte {
	if uint(i) < uint(len(p.text)) {
		return p.text[i]
	}
	return 0
}

func (p *pass) has(i int, prefix string) bool {
	return uint(i) <= uint(len(p.text)) && strings.HasPrefix(p.text[i:], prefix)
}

func (p *pass) hasFold(i int, prefix string) bool {
	return i >= 0 && i+len(prefix) <= len(p.text) && strings.EqualFold(p.text[i:i+len(prefix)], prefix)
}

// skip returns the end of the run of class c that begins at i.
func (p *pass) skip(i int, c class) int {
	for i < len(p.text) && c.has(p.text[i]) {
		i++
	}
	return i
}

// wordStart returns the start of the run of class c that ends at i, looking back a
// bounded way. The tail of an escape such as \n or \u003c is no part of a word.
func (p *pass) wordStart(i int, c class) int {
	const reach = 128
	start := i
	for floor := max(i-reach, p.copied); start > floor && c.has(p.text[start-1]); {
		start--
	}
	switch before, first := p.at(start-1), p.at(start); {
	case before == '\\' && first == 'u' && p.hexAt(start+1, 4):
		return start + 5
	case before == '\\' && strings.IndexByte("nrtbf/", first) >= 0:
		return start + 1
	case before == '%' && (first == '2' || first == '3') && p.hexAt(start+1, 1):
		return start + 2
	}
	return start
}

func (p *pass) hexAt(i, n int) bool {
	for ; n > 0; i, n = i+1, n-1 {
		if !hex.has(p.at(i)) {
			return false
		}
	}
	return true
}
