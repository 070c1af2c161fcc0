package detect_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/detect"
)

func diagnosed(message string) verdict {
	cause := detect.Diagnose(message)
	return verdictOf(alert.Observation{Type: cause.Type, JobID: job, Diagnosis: cause.Diagnosis})
}

func TestABareErrorIsDiagnosedAsALoggedOneIs(t *testing.T) {
	for _, each := range wordings {
		assert.Equal(t, each.want, diagnosed(each.message), each.message)
	}
	for _, each := range causes {
		payload := `{"errorType":"` + each.name + `","errorMessage":` + quoted(each.message) + `,"trace":[` + quoted(each.message) + `]}`
		assert.Equal(t, each.want, diagnosed(payload), payload)
	}
}

func TestThePlatformsOwnErrorsAreDiagnosed(t *testing.T) {
	for payload, want := range map[string]verdict{
		`{"errorType":"Sandbox.Timedout","errorMessage":"RequestId: r1 Error: Task timed out after 3.00 seconds"}`:          passing(alert.LambdaTimeout),
		`{"errorMessage":"` + stamp + ` r1 Task timed out after 3.00 seconds"}`:                                             passing(alert.LambdaTimeout),
		`{"errorType":"Runtime.ExitError","errorMessage":"RequestId: r1 Error: Runtime exited with error: signal: killed"}`: lasting(alert.LambdaOOM),
		"": passing(plain),
	} {
		assert.Equal(t, want, diagnosed(payload), payload)
	}
}

func TestADiagnosedMessageIsRedacted(t *testing.T) {
	assert.Equal(t, "Error: no mail for [REDACTED]", detect.Diagnose(`{"errorType":"Error","errorMessage":"no mail for me@example.com"}`).Message)
}

func TestAMessageOpensWithTheMostInformativeLine(t *testing.T) {
	const name = "Runtime.ImportModuleError"
	missing := escaped("undefined", "Uncaught Exception", name, "Cannot find module 'x'")
	for want, lines := range map[string][]line{
		name + ": Cannot find module 'x'": {missing, initReport("init", "error", name), missing, initReport("invoke", "error", name), start, end, ending("error", name, 60)},
		"Error: no table":                 {escaped("undefined", "Uncaught Exception", "Error", "no table"), firstInitCrash, start, end, exited},
		"FATAL ERROR: heap out of memory": {start, starting, raw("FATAL ERROR: heap out of memory"), ending("error", "Runtime.OutOfMemory", 1024)},
		"[ffmpeg] moov atom not found":    during(logged("[ffmpeg] moov atom not found"), failed("FFmpeg failed")),
		"boom":                            during(failed("boom")),
		"no video":                        {start, info(kitStart), failed("no video"), kitFails, end, report},
		"Asset a1 failed: boom":           during(logged(own("Asset a1 failed: boom")), complete),
	} {
		text, asJSON := formats(lines)
		for _, texts := range [][]string{text, asJSON} {
			told, _ := deliver(t, spaced(texts, 0))
			require.Len(t, told, 1, want)
			first, _, _ := strings.Cut(told[0].Message, "\n")
			assert.Equal(t, want, first)
		}
	}
}

func TestAKitWorkerHasSurvivedNothingUntilItsLastLine(t *testing.T) {
	told, _ := deliver(t, inText(start, info(kitStart), logged(own("Asset a1 failed: boom")), complete))
	assert.Empty(t, told)
}

func FuzzDiagnose(f *testing.F) {
	for _, each := range wordings {
		f.Add(each.message)
	}
	f.Fuzz(func(t *testing.T, message string) {
		require.LessOrEqual(t, len(detect.Diagnose(message).Message), alert.MaxMessage)
	})
}
