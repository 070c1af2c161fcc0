package detect

import (
	"bytes"
	"strings"

	"github.com/rrq-factory/sentinel/pkg/alert"
)

// words is text folded for searching: in lower case, with one space for each
// run of anything but letters and digits, between "^ " and " $". So
// "quota exceeded" finds quota_exceeded however it was quoted or escaped, and
// a space at a phrase's end stands for the edge of a word.
type words []byte

// Of a longer message, the middle is not searched: causes are named first or last.
const searchedHead, searchedTail = 6 << 10, 2 << 10

var folded = func() (table [256]byte) {
	for c := range table {
		switch {
		case c >= 'a' && c <= 'z', c >= '0' && c <= '9':
			table[c] = byte(c)
		case c >= 'A' && c <= 'Z':
			table[c] = byte(c - 'A' + 'a')
		default:
			table[c] = ' '
		}
	}
	return table
}()

// of folds text into w's own storage, so the result lasts until the next call.
func (w *words) of(text string) words {
	out := append((*w)[:0], "^ "...)
	if len(text) > searchedHead+searchedTail {
		out = fold(out, text[:searchedHead])
		text = text[len(text)-searchedTail:]
	}
	*w = append(fold(out, text), '$')
	return *w
}

func fold(out words, text string) words {
	for i := 0; i < len(text); i++ {
		c := folded[text[i]]
		if c != ' ' {
			out = append(out, c)
			continue
		}
		i += ignorable(text[i:])
		if out[len(out)-1] != ' ' {
			out = append(out, ' ')
		}
	}
	if out[len(out)-1] != ' ' {
		out = append(out, ' ')
	}
	return out
}

// ignorable counts the bytes after text's first that only look like words: the
// letter of an escaped line break, or a line and column, which would pass for a status code.
func ignorable(text string) int {
	switch {
	case text[0] == '\\' && len(text) > 1 && (text[1] == 'n' || text[1] == 'r' || text[1] == 't'):
		return 1
	case text[0] == ':':
		line := digits(text[1:])
		if rest := text[1+line:]; line > 0 && strings.HasPrefix(rest, ":") && digits(rest[1:]) > 0 {
			return line + 1 + digits(rest[1:])
		}
	}
	return 0
}

func digits(text string) int {
	n := 0
	for n < len(text) && text[n] >= '0' && text[n] <= '9' {
		n++
	}
	return n
}

func phrases(list ...string) []string { return list }

func (w words) hasAny(list []string) bool {
	for _, phrase := range list {
		if bytes.Contains(w, []byte(phrase)) {
			return true
		}
	}
	return false
}

// fingerprint is equal for messages that differ only in their ids and numbers.
func fingerprint(message, jobID string) string {
	if jobID != "" {
		message = strings.ReplaceAll(message, jobID, "0")
	}
	var kept []string
	for token := range strings.FieldsFuncSeq(message, func(c rune) bool { return c > 0x7f || !isIDByte(byte(c)) }) {
		if !hasDigit(token) {
			kept = append(kept, token)
		}
	}
	// Past its first words a message is mostly stack, which varies with the path taken.
	return alert.Digest(kept[:min(len(kept), 24)]...)
}
