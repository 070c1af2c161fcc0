package detect

import (
	"bytes"
	"encoding/binary"
	"strings"

	"github.com/rrq-factory/sentinel/pkg/alert"
)

// words is text folded for searching: in lower case, with one space for each
// run of anything but letters and digits, between "^ " and " $". So
// "quota exceeded" finds quota_exceeded however it was quoted or escaped, and
// a space at a phrase's end stands for the edge of a word.
type words struct {
	text []byte
	// runs has a bit for every four bytes in a row of text. Most phrases can be
	// ruled out from it, so the table's length adds next to nothing to a search.
	runs [1 << runBits / 64]uint64
}

const runBits = 13

func runHash(four []byte) uint16 {
	return uint16(binary.LittleEndian.Uint32(four) * 0x9E3779B1 >> (32 - runBits))
}

func (w *words) mayHave(hash uint16) bool { return w.runs[hash/64]&(1<<(hash%64)) != 0 }

// phrase is folded text of at least four bytes, to be searched for.
type phrase struct {
	text        []byte
	first, last uint16
}

func phrases(texts ...string) []phrase {
	list := make([]phrase, len(texts))
	for i, each := range texts {
		text := []byte(each)
		list[i] = phrase{text, runHash(text), runHash(text[len(text)-4:])}
	}
	return list
}

func (w *words) hasAny(list []phrase) bool {
	for i := range list {
		if p := &list[i]; w.mayHave(p.first) && w.mayHave(p.last) && bytes.Contains(w.text, p.text) {
			return true
		}
	}
	return false
}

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

// of replaces w with the folded form of text, reusing its storage.
func (w *words) of(text string) *words {
	out := w.text[:0]
	out = append(out, "^ "...)
	if len(text) > searchedHead+searchedTail {
		out = fold(out, text[:searchedHead])
		text = text[len(text)-searchedTail:]
	}
	*w = words{text: append(fold(out, text), '$')}
	for rest := w.text; len(rest) >= 4; rest = rest[1:] {
		hash := runHash(rest)
		w.runs[hash/64] |= 1 << (hash % 64)
	}
	return w
}

func fold(out []byte, text string) []byte {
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
		if len(kept) == 24 {
			break // the rest is mostly stack, which varies with the path taken
		}
	}
	return alert.Digest(kept...)
}
