package redact

import "strings"

// rule names the code that decides whether a cue is part of a secret.
type rule uint8

const (
	fieldRule rule = iota
	schemeRule
	prefixRule
	awsSecretRule
	privateKeyRule
	userInfoRule
	userFlagRule
	hookRule
	emailRule
	internationalRule
	nationalRule
	ruleCount
)

// cues are fragments of which every secret holds at least one, and ordinary lines few.
// In a pattern a small letter stands for either case, # for a digit, ^ for a capital,
// ~ for a small letter, and brackets for any one of their contents. Together they must fit
// the 128 bits of a [progress].
var cues = compile([ruleCount][]string{
	fieldRule:         {"key", "tok", "cre[td]", "pas", "pwd", "uth", "oki", "sig", "pho", "mob", "tel"},
	schemeRule:        {"rer[ %]", "sic "},
	prefixRule:        {"A[KS]IA", "eyJ", "[sr]k[-_]", "gh[pousr]_", "b_p", "xox", "ya2", "1/[/0]", "AIz", "nke", "SPX", "hsec"},
	awsSecretRule:     {"~^[^#]", "^[~#]^", "^[^#]~"},
	privateKeyRule:    {"E K"},
	userInfoRule:      {`:[/\]/`},
	userFlagRule:      {"-u[ s]"},
	hookRule:          {"/e/", "s/T"},
	emailRule:         {"@", "%40"},
	internationalRule: {"[+%][#(]"},
	nationalRule:      {"[-. )]###[-. ]#", "[ \t\n(\"'=nt]0#[# .)-]", "# ###"},
})

// progress has a bit for each byte of each cue, set while the text read so far ends with the cue up to that byte.
type progress [2]uint64

// matcher finds all cues at once by the shift-and method.
type matcher struct {
	accepts     [256]progress
	first, last progress
	afterSpace  progress // a text begins as if after a space
	rules       [2][64]rule
}

// next returns the offset of the next byte that completes a cue, or len(text).
func (m *matcher) next(text string, at int, state progress) (int, progress) {
	a, b := state[0], state[1]
	firstA, firstB, lastA, lastB := m.first[0], m.first[1], m.last[0], m.last[1]
	for ; uint(at) < uint(len(text)); at++ {
		// No last bit is set here, so adding is the same as or-ing, and one instruction with the shift.
		accepts := &m.accepts[text[at]]
		a = (a*2 + firstA) & accepts[0]
		b = (b*2 + firstB) & accepts[1]
		if a&lastA|b&lastB != 0 {
			break
		}
	}
	return at, progress{a, b}
}

func compile(patterns [ruleCount][]string) *matcher {
	m := new(matcher)
	var used [2]int
	for r, list := range patterns {
		for _, pattern := range list {
			sets := positions(pattern)
			word := 0
			if used[0]+len(sets) > 64 {
				word = 1
			}
			m.first[word] |= 1 << used[word]
			for _, set := range sets {
				for _, symbol := range []byte(set) {
					for _, b := range []byte(expand(symbol)) {
						m.accepts[b][word] |= 1 << used[word]
					}
				}
				used[word]++
			}
			m.rules[word][used[word]-1] = rule(r)
			m.last[word] |= 1 << (used[word] - 1)
		}
	}
	_, m.afterSpace = m.next(" ", 0, progress{})
	return m
}

func positions(pattern string) []string {
	var sets []string
	for pattern != "" {
		set, rest := pattern[:1], pattern[1:]
		if set == "[" {
			set, rest, _ = strings.Cut(rest, "]")
		}
		sets, pattern = append(sets, set), rest
	}
	return sets
}

func expand(symbol byte) string {
	switch {
	case symbol == '#':
		return digits
	case symbol == '^':
		return capitals
	case symbol == '~':
		return smalls
	case 'a' <= symbol && symbol <= 'z':
		return string([]byte{symbol, symbol - 'a' + 'A'})
	}
	return string([]byte{symbol})
}
