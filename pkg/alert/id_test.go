package alert_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rrq-factory/sentinel/pkg/alert"
)

func FuzzValidID(f *testing.F) {
	pattern := regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.:@=+-]{0,127}$`)
	for _, seed := range []string{"", "_", "job-7", "-job", "a.:@=+-", "a b", "a/b", "a#b", "a\n", "é", "a\x00", strings.Repeat("a", 128), strings.Repeat("a", 129)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) { assert.Equal(t, pattern.MatchString(text), alert.ValidID(text)) })
}
