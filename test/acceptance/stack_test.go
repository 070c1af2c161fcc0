package acceptance

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/infra/stack/stacktest"
	"github.com/rrq-factory/sentinel/internal/iamcheck"
	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/pkg/config"
)

// recorded holds each distinct AWS call that any test's functions made, and the template to hold them against.
var recorded = struct {
	sync.Mutex
	calls    map[string]localaws.Call
	template []byte
}{calls: map[string]localaws.Call{}}

func recordCalls(calls []localaws.Call) {
	recorded.Lock()
	defer recorded.Unlock()
	for _, call := range calls {
		recorded.calls[fmt.Sprint(call.Caller, call.Needs)] = call
	}
}

func TestTheStackIsSynthesisedForTheComparisonThatEndsTheRun(t *testing.T) {
	template := stacktest.RRQ(t)
	require.NotEmpty(t, template)
	recorded.template = template
}

// TestMain fails the run if a function made a call that its role denies, if a role
// allows an action that no test used, or if a variable, trigger or timeout is miswired.
func TestMain(m *testing.M) {
	code := m.Run()
	stacktest.Close()
	if code != 0 || recorded.template == nil {
		os.Exit(code)
	}
	findings, err := iamcheck.Check(recorded.template, config.RRQ(), slices.Collect(maps.Values(recorded.calls)))
	if err != nil {
		fmt.Println("FAIL: the stack could not be compared with the code:", err)
		code = 1
	}
	everyTestRan := flag.Lookup("test.run").Value.String() == "" && flag.Lookup("test.skip").Value.String() == ""
	for _, finding := range findings {
		if everyTestRan || finding.Kind != iamcheck.Unused {
			fmt.Println("FAIL: the stack does not match the code:", finding)
			code = 1
		}
	}
	os.Exit(code)
}
