package iamcheck

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/rrq-factory/sentinel/internal/localaws"
)

type statement struct {
	Effect                                   string
	Action, NotAction, Resource, NotResource patterns
}

// patterns is a policy's one value or list of them, in which * and ? are wildcards.
type patterns []pattern

type pattern struct {
	text string
	*regexp.Regexp
}

var wildcards = strings.NewReplacer(`\*`, ".*", `\?`, ".")

func newPattern(text string) pattern {
	return pattern{text, regexp.MustCompile("(?s)^" + wildcards.Replace(regexp.QuoteMeta(text)) + "$")}
}

func (p *patterns) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	var texts []string
	err := json.Unmarshal(data, &texts)
	for _, text := range texts {
		*p = append(*p, newPattern(text))
	}
	return err
}

func (p patterns) match(text string) bool {
	return slices.ContainsFunc(p, func(each pattern) bool { return each.MatchString(text) })
}

func (p patterns) String() string {
	texts := make([]string, len(p))
	for i, each := range p {
		texts[i] = each.text
	}
	return strings.Join(texts, ", ")
}

func (s statement) covers(resource string) bool {
	if s.NotResource != nil {
		return !s.NotResource.match(resource)
	}
	return s.Resource.match(resource)
}

func (s statement) scope() string {
	if s.NotResource != nil {
		return "all but " + s.NotResource.String()
	}
	return s.Resource.String()
}

// grants are all of a role's statements.
type grants []statement

func (g grants) allow(need localaws.Permission) bool {
	says := func(effect string) bool {
		return slices.ContainsFunc(g, func(s statement) bool {
			return s.Effect == effect && s.Action.match(need.Action) && s.covers(need.Resource)
		})
	}
	return says("Allow") && !says("Deny")
}

// grantsOf also returns the role's policies that are declared elsewhere, and so cannot be read.
func (t *template) grantsOf(roleID string) (all grants, foreign []string) {
	var own role
	if at := slices.IndexFunc(t.roles, func(r role) bool { return r.LogicalID == roleID }); at >= 0 {
		own = t.roles[at]
	}
	policies, foreign := slices.Clone(own.Policies), slices.Clone(own.ManagedPolicyArns)
	for _, p := range t.policies {
		if slices.Contains(p.Roles, roleID) || slices.Contains(own.ManagedPolicyArns, p.LogicalID) {
			policies = append(policies, p)
			foreign = slices.DeleteFunc(foreign, func(id string) bool { return id == p.LogicalID })
		}
	}
	for _, p := range policies {
		all = append(all, p.PolicyDocument.Statement...)
	}
	return all, foreign
}

func (s *subject) checkRole(calls []localaws.Call) {
	granted, foreign := s.grantsOf(s.Role)
	s.require(len(foreign) == 0, Unused, "whatever is in %s, which the template does not spell out", strings.Join(foreign, ", "))
	needs := s.needs(calls)
	for need, reason := range needs {
		s.require(granted.allow(need), Denied, "%s on %s (%s)", need.Action, need.Resource, reason)
	}
	for _, each := range granted {
		s.require(each.NotAction == nil, Unused, "a statement has NotAction, which names no end of actions")
		if each.Effect != "Allow" {
			continue
		}
		for _, action := range each.Action {
			// A wildcard equals no need, so it is reported for all else that it allows.
			used := false
			for need := range needs {
				used = used || need.Action == action.text && each.covers(need.Resource)
			}
			s.require(used, Unused, "%s on %s", action.text, each.scope())
		}
	}
}
