package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
)

// printable makes untrusted text safe to show on one line of a terminal. Line breaks and
// tabs become spaces; what could move the cursor or reorder the text is spelled out.
func printable(text string) string {
	return replaceUnsafe(text, func(r rune) string {
		if unicode.IsSpace(r) {
			return " "
		}
		return strings.Trim(strconv.QuoteRuneToASCII(r), "'")
	})
}

func replaceUnsafe(text string, with func(rune) string) string {
	if text = strings.ToValidUTF8(text, "\ufffd"); !strings.ContainsFunc(text, isUnsafe) {
		return text
	}
	var safe strings.Builder
	for _, r := range text {
		if isUnsafe(r) {
			safe.WriteString(with(r))
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

func isUnsafe(r rune) bool {
	return r < ' ' || r > '~' && unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// writeTable aligns rows under a header, which may be nil. Every cell is made printable.
func writeTable(w io.Writer, header []string, rows [][]string) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if header != nil {
		rows = append([][]string{header}, rows...)
	}
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = printable(cell)
		}
		if _, err := fmt.Fprintln(table, strings.Join(cells, "\t")); err != nil {
			return err
		}
	}
	return table.Flush()
}

// writeJSONLines writes each value as one line of JSON, which is as safe on a terminal as in a pipe.
func writeJSONLines[T any](w io.Writer, values ...T) error {
	for _, value := range values {
		var line strings.Builder
		encoder := json.NewEncoder(&line)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(value); err != nil {
			return fmt.Errorf("encode output: %w", err)
		}
		safe := replaceUnsafe(strings.TrimSuffix(line.String(), "\n"), func(r rune) string { return fmt.Sprintf(`\u%04x`, r) })
		if _, err := fmt.Fprintln(w, safe); err != nil {
			return err
		}
	}
	return nil
}
