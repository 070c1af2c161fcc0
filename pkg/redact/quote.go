package redact

import (
	"math/bits"
	"strings"
)

// backslashes returns the end of the run of backslashes at i.
func (p *pass) backslashes(i int) int {
	for p.at(i) == '\\' {
		i++
	}
	return i
}

// escaping returns how many of the n backslashes before a quote belong to it: none in JSON,
// one in JSON inside JSON, then three, then seven. The others are escaped backslashes.
func escaping(n int) int { return 1<<bits.TrailingZeros(^uint(n)) - 1 }

// quoteAt returns the quote at i with the backslashes that escape it, or "".
func (p *pass) quoteAt(i int) string {
	end := p.backslashes(i)
	if b := p.at(end); (b == '"' || b == '\'' || b == '`') && escaping(end-i) == end-i {
		return p.text[i : end+1]
	}
	return ""
}

// closesString tells the quote in {"prompt":"password:","x":1} from one that opens a value.
func (p *pass) closesString(i int, quote string) bool {
	if !strings.HasSuffix(quote, `"`) || !p.beforeStructure(i+len(quote)) {
		return false
	}
	if len(quote) > 1 {
		return true
	}
	for ; p.counted < i; p.counted++ {
		switch p.text[p.counted] {
		case '\\':
			p.counted++
		case '"':
			p.inString = !p.inString
		}
	}
	return p.inString
}

// beforeStructure reports whether what comes at i may follow a string in JSON.
func (p *pass) beforeStructure(i int) bool {
	i = p.skip(i, space)
	return i >= len(p.text) || strings.IndexByte(",:]}", p.text[i]) >= 0
}

// quotedEnd returns where the value opened by quote ends: at its closing quote or,
// if it was cut short, with the line or the JSON string that holds it.
func (p *pass) quotedEnd(start int, quote string) int {
	depth, mark := len(quote)-1, quote[len(quote)-1]
	for i := start; i < len(p.text); i++ {
		run := p.backslashes(i) - i
		i += run
		switch b, own := p.at(i), escaping(run); {
		case b == mark && own <= depth, b == '"' && mark != '"' && p.closesString(i-own, p.text[i-own:i+1]):
			return i - own
		case b == '\n':
			return i
		}
	}
	return len(p.text)
}

// bareEnd returns where an unquoted value ends. Punctuation inside it is taken
// for part of a password unless another field follows.
func (p *pass) bareEnd(start int) int {
	end := start
	for i := start; i < len(p.text); i++ {
		switch b := p.text[i]; {
		case space.has(b) || b == '"' || p.has(i, "</") || p.has(i, "%26"):
			return end
		case b == '\\':
			i = p.backslashes(i)
			if i == len(p.text) || strings.IndexByte(`"'nrt`, p.text[i]) >= 0 || p.has(i, "u0026") && p.beginsField(i+len("u0026")) {
				return end
			}
			end = i + 1
		case b == '&' || b == ',' || b == ';':
			if p.beginsField(i + 1) {
				return end
			}
		case p.has(i, Marker):
			i += len(Marker) - 1
			end = i + 1
		case strings.IndexByte(")]}>'`", b) < 0:
			end = i + 1
		}
	}
	return end
}

func (p *pass) beginsField(i int) bool {
	end := p.skip(i, dotted)
	return end > i && (p.at(end) == '=' || p.at(end) == ':')
}
