package cli

import (
	"encoding/json"
	"os"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"

	"github.com/rrq-factory/sentinel/internal/localaws"
)

// checkDocumentedPolicy holds every call of the operator's to the policy that the manual tells them to use.
func (s *shift) checkDocumentedPolicy() {
	page, err := os.ReadFile("../../docs/operating.md")
	s.must(err)
	_, block, _ := strings.Cut(string(page), "```json")
	block, _, _ = strings.Cut(block, "```")
	filled := strings.NewReplacer("NAME", s.Config.Name, "TABLE", s.Config.Tables.Alerts, "REGION", localaws.Region, "ACCOUNT", localaws.Account).Replace(block)
	type statement struct{ Action, Resource []string }
	var policy struct{ Statement []statement }
	s.must(json.Unmarshal([]byte(filled), &policy))

	allows := func(need localaws.Permission) bool {
		return slices.ContainsFunc(policy.Statement, func(each statement) bool {
			return slices.Contains(each.Action, need.Action) && slices.ContainsFunc(each.Resource, func(resource string) bool {
				prefix, wild := strings.CutSuffix(resource, "*")
				return resource == need.Resource || wild && strings.HasPrefix(need.Resource, prefix)
			})
		})
	}
	for _, call := range s.Cloud.Calls() {
		for _, need := range call.Needs {
			assert.True(s.t, call.Caller != operatorName || allows(need), "docs/operating.md does not allow %+v", need)
		}
	}
}
