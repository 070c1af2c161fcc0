package detect

import (
	"cmp"
	"strings"

	"github.com/rrq-factory/sentinel/pkg/logline"
)

// Trust ranks the ways in which a line can name a job.
type Trust uint8

const (
	mentioned Trust = iota + 1 // inside text that the worker may only be quoting
	dumped                     // as a field of some object that the worker printed
	stated                     // in the worker's own words, or in a field
	tagged                     // after the worker's own tag
	announced                  // by the worker kit
)

// Lead is the best word so far on which job an invocation served.
type Lead struct {
	ID    string `json:"id"`
	Trust Trust  `json:"trust"`
	At    Millis `json:"at"`
}

// compareLeads prefers the later of equals, since a worker that serves several jobs dies on its last.
func compareLeads(a, b Lead) int {
	return cmp.Or(cmp.Compare(a.Trust, b.Trust), cmp.Compare(a.At, b.At), cmp.Compare(a.ID, b.ID))
}

// tagging is a message of the form "[tag][job] rest" or "[tag] rest", taken apart.
type tagging struct{ tag, job, rest string }

func cutTags(text string) tagging {
	tag, rest := cutBracket(text)
	job, rest := cutBracket(rest)
	return tagging{tag, job, strings.TrimPrefix(rest, " ")}
}

func cutBracket(text string) (inside, rest string) {
	if text == "" || text[0] != '[' {
		return "", text
	}
	end := strings.IndexByte(text, ']')
	if end < 0 {
		return "", text
	}
	return text[1:end], text[end+1:]
}

// jobIn finds the job that a line names. The id is not yet known to be valid.
func jobIn(line *logline.Line, tags tagging, ownTag string) (string, Trust) {
	trust := stated
	if tags.tag != "" && tags.tag == ownTag {
		trust = tagged
	}
	switch {
	case line.Kind == logline.Kit:
		return line.JobID, announced
	case tags.job != "" && (trust == tagged || hasDigit(tags.job) || declaresFailure(tags.rest)):
		// After a stranger's tag, as in "[ffmpeg][info]", a plain word is not a job.
		return tags.job, trust
	case line.JobID != "":
		return line.JobID, stated
	}
	if rest, found := strings.CutPrefix(tags.rest, "Starting job "); found {
		if id := leadingID(rest); tags.tag != "" || hasDigit(id) {
			return id, trust
		}
	}
	return jobField(tags.rest)
}

// jobField finds jobId=X, in any of the spellings that loggers give it.
func jobField(text string) (string, Trust) {
	for from := 0; ; {
		i := strings.Index(text[from:], "job")
		if i < 0 {
			return "", 0
		}
		before, after := text[:from+i], strings.TrimPrefix(text[from+i+len("job"):], "_")
		from += i + len("job")
		if len(after) < 2 || !strings.EqualFold(after[:2], "id") || before != "" && isIDByte(before[len(before)-1]) {
			continue
		}
		after = strings.TrimLeft(after[2:], `\"'`)
		if after == "" || after[0] != '=' && after[0] != ':' {
			continue
		}
		return leadingID(strings.TrimLeft(after[1:], ` \"'`)), trustAfter(before, after[0])
	}
}

// trustAfter ranks a job field by the text before it and the sign between its name and value.
func trustAfter(before string, sign byte) Trust {
	if sign == ':' {
		before = strings.TrimSuffix(before, `"`)
	}
	switch {
	case strings.Count(before, `"`)%2 == 1 || strings.HasSuffix(before, "?") || strings.HasSuffix(before, "&"):
		return mentioned
	case strings.Contains(before, "{"):
		return dumped
	}
	return stated
}

func leadingID(text string) string {
	end := 0
	for end < len(text) && isIDByte(text[end]) {
		end++
	}
	return strings.TrimRight(text[:end], ".:")
}

func isIDByte(c byte) bool { return folded[c] != ' ' || strings.IndexByte("_.:@+-", c) >= 0 }

func hasDigit(text string) bool { return strings.ContainsAny(text, "0123456789") }

// placeholder reports whether id is what a worker prints when it has no job id.
func placeholder(id string) bool {
	switch id {
	case "", "unknown", "undefined", "null", "none", "None", "nil":
		return true
	}
	return false
}
