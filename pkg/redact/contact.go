package redact

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// email hides the address around an @ or its URL encoding.
func (p *pass) email(at int) int {
	sign := at
	if p.text[at] != '@' {
		sign -= len("%4")
	}
	start := p.wordStart(sign, dotted|mailMark|nonASCII)
	if p.at(start-1) == '\'' && letter.has(p.at(start-2)) && p.wordStart(start-1, alnum) == start-2 {
		start -= len("o'")
	}
	if start >= sign {
		return at
	}
	local := strings.TrimLeftFunc(p.text[start:sign], notAlphanumeric)
	domain := p.text[at+1 : p.skip(at+1, alnum|joiner|dot|nonASCII)]
	if stop := strings.IndexFunc(domain, func(r rune) bool { return r >= utf8.RuneSelf && notAlphanumeric(r) }); stop >= 0 {
		domain = domain[:stop]
	}
	domain = strings.TrimRight(domain, ".-_")
	if local == "" || local == "git" || !isMailDomain(domain) {
		return at
	}
	return p.hide(sign-len(local), at+1+len(domain))
}

func notAlphanumeric(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }

// isMailDomain rules out what follows the @ of package@1.2.3-rc.final and logo@2x.png.
func isMailDomain(domain string) bool {
	first, rest, found := strings.Cut(domain, ".")
	if !found || first == "" || digit.covers(strings.TrimPrefix(first, "v")) && digit.has(rest[0]) {
		return false
	}
	top := rest[strings.LastIndexByte(rest, '.')+1:]
	return len(top) >= 2 && (letter | nonASCII).has(top[0]) && (letter | nonASCII).has(top[1]) &&
		!slices.Contains([]string{"png", "jpg", "jpeg", "webp", "svg", "gif", "js", "mjs", "json", "mp3", "mp4", "service"}, top)
}

// fewestPhoneDigits is the length of a local number, which only a field's name gives away.
const fewestPhoneDigits = 7

// number is a run of digit groups, as in (020) 7946-0958.
type number struct {
	end, digits int
	first       string
	// shape has a decimal digit for the length of each group: 344 for the above.
	shape                         int
	firstSeparator, lastSeparator string
}

func anyNumber(number) bool { return true }

// phoneAt returns the longest run of groups at i that fits, or the zero number.
func (p *pass) phoneAt(i int, fits func(number) bool) (longest number) {
	const mostDigits = 15
	var n number
	if p.at(i) == '+' {
		i++
	}
	for {
		start := i
		if p.at(start) == '(' {
			start++
		}
		end := start
		for end-start <= mostDigits && digit.has(p.at(end)) {
			end++
		}
		if end == start || n.digits+end-start > mostDigits || letter.has(p.at(end)) || p.at(end) == ':' && digit.has(p.at(end+1)) {
			return longest
		}
		n.digits, n.shape = n.digits+end-start, n.shape*10+min(end-start, 9)
		if n.end > 0 {
			n.lastSeparator = p.text[n.end:start]
			n.firstSeparator = cmp.Or(n.firstSeparator, n.lastSeparator)
		}
		if n.end == 0 {
			n.first = p.text[start:end]
		}
		n.end, i = end, end
		if goesOn := (joiner | dot).has(p.at(end)) && digit.has(p.at(end+1)); !goesOn && fits(n) {
			longest = n
		}
		if p.at(i) == ')' {
			i++
		}
		if b := p.at(i); b == ' ' || b == '-' || b == '.' {
			i++
		}
	}
}

// internationalPhone hides + and a country code with the number that follows.
// Time zones, exponents, build numbers and signed decimals have a + too.
func (p *pass) internationalPhone(at int) int {
	start, first := at-1, at
	if p.text[start] == '%' {
		if !p.hasFold(start, "%2B") {
			return at
		}
		first += len("2B")
	} else if alnum.has(p.at(start-1)) && !p.afterEscape(start) {
		return at
	}
	n := p.phoneAt(first, anyNumber)
	decimal := n.firstSeparator == "." && (n.shape < 100 && n.shape%10 < 9 || n.lastSeparator != ".")
	if n.digits < 8 || p.at(first) == '0' || decimal {
		return at
	}
	return p.hide(start, n.end)
}

// nationalPhone hides a number written the way its own country writes it. A bare run
// of digits could be anything, so only a field's name gives that away.
func (p *pass) nationalPhone(at int) int {
	const reach = len("1 (202) 555-0")
	for start := max(at-reach, p.copied); start < at; start++ {
		if b := p.text[start]; !digit.has(b) && b != '(' {
			continue
		}
		before := p.at(start - 1)
		midWord := (dotted|plusSlash).has(before) && !p.afterEscape(start) || before == ':' && digit.has(p.at(start-2))
		if midWord || p.insideEscape(start) {
			continue
		}
		if n := p.phoneAt(start, number.isNational); n.end > 0 && !joiner.has(p.at(n.end)) {
			return p.hide(start, n.end)
		}
	}
	return at
}

func (p *pass) insideEscape(i int) bool {
	return strings.Contains(p.text[max(0, i-5):i], `\u`)
}

func (n number) isNational() bool {
	switch lead := n.first[0]; {
	case n.shape == 334:
		return lead != '1' // North America, or a trunk prefix
	case n.shape == 1334:
		return lead == '1'
	case n.shape == 55 && lead >= '6':
		return n.firstSeparator != "." // India
	case lead != '0' || len(n.first) < 2 || len(n.first) > 5 || n.shape < 100 && n.firstSeparator == ".":
		return false
	case n.first[1] == '0':
		return n.digits >= 11 && len(n.first) > 2 && n.first[2] != '0' && n.firstSeparator == " " // 00 and a country code
	}
	// A trunk prefix, as in most of the world. Dates begin with a zero too.
	isDate := n.shape/10 == 224 || n.shape/100 == 224 || n.shape == 222222
	return n.digits >= 10 && n.digits <= 12 && !isDate
}
