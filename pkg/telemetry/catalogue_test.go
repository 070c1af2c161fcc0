package telemetry_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/pkg/telemetry"
)

func TestTheManualListsEveryMetricAsItIsSent(t *testing.T) {
	manual, err := os.ReadFile("../../docs/telemetry.md")
	require.NoError(t, err)
	for _, metric := range telemetry.Catalogue() {
		var keys []string
		for _, key := range metric.Keys {
			keys = append(keys, fmt.Sprintf(" `%s`", key))
		}
		require.Contains(t, string(manual), fmt.Sprintf("| `%s` | %s |%s |", metric.Name, metric.Kind, strings.Join(keys, ",")))
	}
	require.Equal(t, len(telemetry.Catalogue()), strings.Count(string(manual), "\n| `sentinel."))
}
