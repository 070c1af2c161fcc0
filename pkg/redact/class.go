package redact

import "strings"

const (
	digits   = "0123456789"
	capitals = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	smalls   = "abcdefghijklmnopqrstuvwxyz"
)

// class is a set of bytes.
type class uint16

const (
	digit class = 1 << iota
	capital
	small
	hex
	joiner
	dot
	plusSlash
	padding
	blank
	lineBreak
	mailMark
	nonASCII

	letter    = capital | small
	alnum     = letter | digit
	word      = alnum | joiner
	dotted    = word | dot
	base64    = alnum | plusSlash
	tokenText = dotted | plusSlash | padding
	space     = blank | lineBreak
)

var classes = func() (table [256]class) {
	add := func(c class, members string) {
		for _, b := range []byte(members) {
			table[b] |= c
		}
	}
	add(digit, digits)
	add(capital, capitals)
	add(small, smalls)
	add(hex, digits+"abcdefABCDEF")
	add(joiner, "-_")
	add(dot, ".")
	add(plusSlash, "+/")
	add(padding, "=~%")
	add(blank, " \t")
	add(lineBreak, "\r\n")
	add(mailMark, "+")
	for b := 0x80; b < len(table); b++ {
		table[b] = nonASCII
	}
	return table
}()

func (c class) has(b byte) bool { return classes[b]&c != 0 }

func (c class) count(s string) (n int) {
	for _, b := range []byte(s) {
		if c.has(b) {
			n++
		}
	}
	return n
}

func (c class) covers(s string) bool { return c.count(s) == len(s) }

// scrambled tells random base64 from words and paths, whose letters seldom change case.
func scrambled(s string) bool {
	changes := 0
	for i := 1; i < len(s); i++ {
		if classes[s[i]]&alnum != classes[s[i-1]]&alnum {
			changes++
		}
	}
	return changes*5 >= len(s)*2 && capital.count(s)*5 >= len(s) && small.count(s)*6 >= len(s)
}

// opaque reports whether s could be a credential rather than a word, a number or a path.
func opaque(s string) bool {
	switch {
	case len(s) < 8 || !tokenText.covers(s) || letter.count(s) == 0:
		return false
	case strings.Contains(s, "/"):
		return scrambled(s) && !strings.Contains(s, ".")
	}
	return digit.count(s) > 0 || scrambled(s) || len(s) >= 20 && alnum.covers(s)
}
