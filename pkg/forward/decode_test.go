package forward

import (
	"encoding/json"
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

// FuzzDecode checks that no input panics, and that records come out as they went in by either way of parsing.
func FuzzDecode(f *testing.F) {
	f.Add(`{"logGroup":"g","logEvents":[{"id":"1","timestamp":2,"message":"a\u00e9\n"},[1],{"timestamp":"x"}]}`)
	f.Add(`{"awslogs":{"data":"H4sIAAAAAAAAA6uuBQBDv6ajAgAAAA=="}}`)
	var d decoder
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = d.decode([]byte(text))
		_, _ = parseBatch([]byte(text))
		if !utf8.ValidString(text) {
			return
		}
		want := batch{LogGroup: "g", LogStream: text, Events: slices.Repeat([]event{{Timestamp: 1, Message: text}}, 2)}
		plain, err := json.Marshal(want)
		require.NoError(t, err)
		for _, parse := range []func([]byte) (batch, error){parseBatch, parseEach} {
			got, err := parse(plain)
			require.NoError(t, err)
			require.Equal(t, want, got)
		}
	})
}
