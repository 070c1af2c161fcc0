package plan_test

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/plan"
)

func TestTheModelsWordsAreRedactedAndKeptToOnePlainLine(t *testing.T) {
	got, err := plan.ParseAnswer([]byte(strings.Replace(goodAnswer, "S3 was slow.", `Use\n password=correct-horse \u001b[2J\u202enow`, 1)), options)
	require.NoError(t, err)
	assert.NotContains(t, got.RootCause, "correct-horse")
	assert.Regexp(t, `^Use password=\S+ \[2J now$`, got.RootCause)
}

func TestTheRulesExplainEveryActionAndPromiseATextOnlyWhereOneIsDue(t *testing.T) {
	for _, action := range append([]alert.Action{alert.NoAction}, alert.Actions...) {
		for _, severity := range alert.Severities {
			got := plan.ByRules(&alert.Alert{Severity: severity}, []alert.Option{{Action: action}})
			assert.NotEmpty(t, got.Rationale, action)
			texts := severity == alert.High && action != alert.SkipStep && action != alert.AbortJob
			assert.Equal(t, texts, strings.HasPrefix(got.Fallback, "Text"), "%s %s", severity, action)
		}
	}
}

func FuzzParseAnswer(f *testing.F) {
	for _, seed := range []string{
		goodAnswer, `null`, `{"retryAction":"NONE"}`, goodAnswer + `{}`, strings.Repeat("[", 20_000),
		strings.Replace(goodAnswer, "It may pass.", strings.Repeat("é", 500), 1),
		strings.Replace(goodAnswer, "Look at S3.", `\u0000\r\u2028\ud800`, 1),
		strings.Replace(goodAnswer, "}", `,"retryAction":"ABORT_JOB","approvedBy":"me"}`, 1),
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		got, err := plan.ParseAnswer(input, options)
		if err != nil {
			assert.Zero(t, got)
			return
		}
		assert.Contains(t, options, got.Option)
		assert.Equal(t, alert.Plan{Option: got.Option, RootCause: got.RootCause, Rationale: got.Rationale, Fallback: got.Fallback}, got)
		for _, words := range []string{got.RootCause, got.Rationale, got.Fallback} {
			assert.True(t, len(words) <= 400 && utf8.ValidString(words) && !strings.ContainsFunc(words, unicode.IsControl), "%q", words)
		}
	})
}
