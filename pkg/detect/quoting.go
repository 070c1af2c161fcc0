package detect

import (
	"slices"
	"strings"
)

// An error often quotes the job's content: a title, a page's address, a file
// named after either. That text says nothing of the cause, however it reads.

// maxQuoting is how deep quotations are followed, as in a response within an error within a log line.
const maxQuoting = 4

// introducers are the endings of a word or key after which a quotation is more of the error.
var introducers = []string{
	"error", "errors", "err", "exception", "message", "msg", "reason", "cause", "detail", "details", "status", "statustext",
	"code", "body", "response", "returned", "stack", "trace", "stderr", "limit", "error_description",
}

var unescaper = strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\n`, "\n")

// appendOwnWords appends text without the prose that it quotes, the paths of its URLs and the names of its scratch files.
func appendOwnWords(out []byte, text string, depth int) []byte {
	// A list's items are all of one kind: a stack's lines, or a video's tags.
	inList, believed := false, false
	for i := 0; i < len(text); {
		if keep, skip := address(text[i:]); skip > 0 {
			out = append(append(out, text[i:i+keep]...), " url"...) // a number after it is a status
			i += skip
			continue
		}
		inside, length := quotation(text, i)
		if length == 0 {
			inList = inList && strings.IndexByte(", +\n", text[i]) >= 0
			out = append(out, text[i])
			i++
			continue
		}
		if !inList {
			believed = introduced(out)
		}
		out = append(out, ' ')
		if depth < maxQuoting && (believed || !strings.Contains(inside, " ")) {
			out = appendOwnWords(out, unescaper.Replace(inside), depth+1)
		}
		out = append(out, ' ')
		i, inList = i+length, true
	}
	return out
}

// address measures the URL or scratch file that text begins with, and the part of it to keep.
func address(text string) (keep, length int) {
	if text[0] != 'h' && text[0] != '/' {
		return 0, 0
	}
	for _, opening := range [...]string{"https://", "http://", "/tmp"} {
		if !strings.HasPrefix(text, opening) {
			continue
		}
		if length = strings.IndexAny(text, " \t\r\n\"'\\"); length < 0 {
			length = len(text)
		}
		host, _, _ := strings.Cut(text[len(opening):length], "/")
		return len(opening) + len(host), length
	}
	return 0, 0
}

// quotation measures the quotation that opens at text[at], if one does. One that was cut short ends with its line.
func quotation(text string, at int) (inside string, length int) {
	var opener, closer string
	switch rest := text[at:]; {
	case at > 0 && folded[text[at-1]] != ' ':
		return "", 0 // an apostrophe, or inches
	case rest[0] == '"' || rest[0] == '\'':
		opener, closer = rest[:1], rest[:1]
	case strings.HasPrefix(rest, "“"):
		opener, closer = "“", "”"
	case strings.HasPrefix(rest, "‘"):
		opener, closer = "‘", "’"
	default:
		return "", 0
	}
	from := at + len(opener)
	for i := from; i < len(text); i++ {
		switch after := i + len(closer); {
		case text[i] == '\\':
			i++
		case text[i] == '\n':
			return text[from:i], i - at
		case strings.HasPrefix(text[i:], closer) && (closer == `"` || after == len(text) || folded[text[after]] == ' '):
			return text[from:i], after - at
		}
	}
	return text[from:], len(text) - at
}

// introduced reports whether a quotation that follows before is the error's own text.
func introduced(before []byte) bool {
	const reach = 48
	last := strings.ToLower(strings.TrimRight(string(before[max(0, len(before)-reach):]), " \t\r\n:=[("))
	return len(before) == 0 || slices.ContainsFunc(introducers, func(ending string) bool { return strings.HasSuffix(last, ending) })
}
