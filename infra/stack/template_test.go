package stack_test

import (
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/infra/stack/stacktest"
	"github.com/rrq-factory/sentinel/pkg/config"
)

func TestMain(m *testing.M) {
	code := m.Run()
	stacktest.Close()
	os.Exit(code)
}

// template is read in Go, since each of the CDK's own assertions is a round trip to Node.
type template struct{ Resources map[string]resource }

type resource struct {
	Type, DeletionPolicy, UpdateReplacePolicy string
	DependsOn                                 []string
	Properties                                map[string]json.RawMessage
}

func read(t *testing.T, text []byte) (read template) {
	require.NoError(t, json.Unmarshal(text, &read))
	return read
}

func parse(t *testing.T, text string) *config.Config {
	cfg, err := config.Parse("test.yaml", []byte(text))
	require.NoError(t, err)
	return cfg
}

// all returns the resources of a type whose logical id holds part.
func (tpl template) all(kind, part string) (found []resource) {
	for _, id := range slices.Sorted(maps.Keys(tpl.Resources)) {
		if tpl.Resources[id].Type == "AWS::"+kind && strings.Contains(id, part) {
			found = append(found, tpl.Resources[id])
		}
	}
	return found
}

func (tpl template) one(t *testing.T, kind, part string) resource {
	t.Helper()
	found := tpl.all(kind, part)
	require.Len(t, found, 1, "%s %s", kind, part)
	return found[0]
}

// get returns a property as compact JSON, or "" if it is not set.
func (r resource) get(name string) string {
	if r.Properties[name] == nil {
		return ""
	}
	compact, _ := json.Marshal(r.Properties[name])
	return string(compact)
}

// granting returns, as JSON, the statements of a function's role that name an action.
func (tpl template) granting(t *testing.T, function, action string) (found []string) {
	for _, policy := range slices.Concat(tpl.all("IAM::Policy", function+"Role"), tpl.all("IAM::ManagedPolicy", function+"Role")) {
		var document struct{ Statement []json.RawMessage }
		require.NoError(t, json.Unmarshal(policy.Properties["PolicyDocument"], &document))
		for _, statement := range document.Statement {
			if compact, _ := json.Marshal(statement); strings.Contains(string(compact), `"`+action) {
				found = append(found, string(compact))
			}
		}
	}
	return found
}
