package check_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/pkg/alert"
)

func TestAFailedRunIsDiagnosedButItsInputIsNeverBlamed(t *testing.T) {
	for message, want := range map[string]alert.Diagnosis{
		"fetch failed":                      {Retryable: true, Blame: alert.BlameUpstream},
		"script.sections is not iterable":   {},
		"Parse error on line 3":             {},
		"All ElevenLabs accounts exhausted": {Blame: alert.BlameUpstream},
	} {
		t.Run(message, func(t *testing.T) {
			p := newPipeline(t)
			p.addRun(produceFunction, `{"briefId":"job_1"}`, endedRun(localaws.RunFailed, `{"message":"`+message+`"}`))
			failure := p.one(p.workflows())
			assert.Equal(t, alert.InngestStepFailure, failure.Type)
			assert.NotEmpty(t, failure.Signature)
			want.Signature = failure.Signature
			assert.Equal(t, want, failure.Diagnosis)
		})
	}
}
