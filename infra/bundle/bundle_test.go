package bundle

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNoFunctionImportsWhatKeepsTheLinkerFromDroppingUnusedMethods(t *testing.T) {
	listed, err := output(exec.Command("go", "list", "-deps", "-tags="+Tags, module+"/functions/..."))
	require.NoError(t, err)
	imported := strings.Fields(listed)
	require.Contains(t, imported, module+"/functions/poller")
	for _, callsByName := range []string{"text/template", "net/rpc"} {
		assert.NotContains(t, imported, callsByName)
	}
}
