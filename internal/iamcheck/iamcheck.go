// Package iamcheck owns the comparison of a synthesised template with the code that it deploys.
//
// It reads the template as if it were deployed in the embedded AWS, so the calls recorded
// there can be held against each role, provided that their resources have the configuration's
// names. A call does not record its condition keys, so conditions are taken to hold.
package iamcheck

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rrq-factory/sentinel/infra/bundle"
	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/pkg/config"
)

// Kind is the way in which the template and the code disagree.
type Kind string

// The kinds.
const (
	// Denied is something that a function needs and its role does not allow.
	Denied Kind = "denied"
	// Unused is an action of a statement that nothing needed on any of the statement's resources.
	Unused Kind = "unused"
	// Miswired is a wrong variable, trigger or timeout.
	Miswired Kind = "miswired"
)

// Finding is one disagreement.
type Finding struct {
	Kind     Kind
	Function bundle.Function
	Detail   string
}

func (f Finding) String() string { return fmt.Sprintf("%s: %s: %s", f.Function, f.Kind, f.Detail) }

// Check lists every disagreement between cfg's template, as JSON, and the calls that its
// functions made. A call is a function's if its Caller is that [bundle.Function]; others are ignored.
func Check(templateJSON []byte, cfg *config.Config, calls []localaws.Call) ([]Finding, error) {
	deployed, err := parse(templateJSON)
	if err != nil {
		return nil, fmt.Errorf("read the template: %w", err)
	}
	names := cfg.Names()
	physical := map[bundle.Function]string{
		bundle.Forwarder: names.Forwarder, bundle.Poller: names.Poller, bundle.Handler: names.Handler, bundle.Brief: names.Brief,
	}
	var findings []Finding
	for _, id := range bundle.Functions {
		at := slices.IndexFunc(deployed.functions, func(f function) bool { return f.FunctionName == physical[id] })
		if at < 0 {
			return nil, fmt.Errorf("the template has no function %s; is it this configuration's?", physical[id])
		}
		s := subject{id: id, function: deployed.functions[at], template: deployed, cfg: cfg}
		s.checkRole(calls)
		s.checkWiring()
		findings = append(findings, s.findings...)
	}
	slices.SortFunc(findings, func(a, b Finding) int { return strings.Compare(a.String(), b.String()) })
	return slices.Compact(findings), nil
}

// subject is one function under examination.
type subject struct {
	id bundle.Function
	function
	*template
	cfg      *config.Config
	findings []Finding
}

func (s *subject) require(ok bool, kind Kind, format string, args ...any) {
	if !ok {
		s.findings = append(s.findings, Finding{kind, s.id, fmt.Sprintf(format, args...)})
	}
}

func (s *subject) arn() string { return localaws.FunctionARN(s.FunctionName) }
