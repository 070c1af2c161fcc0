package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/aws/smithy-go"

	"github.com/rrq-factory/sentinel/pkg/awserr"
	"github.com/rrq-factory/sentinel/pkg/redact"
)

// Severity is how much a finding matters.
type Severity string

// The severities.
const (
	Problem   Severity = "problem"   // the deployment will fail, or a part of SENTINEL will not work
	Unchecked Severity = "unchecked" // the check could not see, so a problem may be hidden
	Warning   Severity = "warning"   // it works, but less well than it should
	Note      Severity = "note"      // it may well be meant
)

// Severities lists every Severity, the worst first.
var Severities = []Severity{Problem, Unchecked, Warning, Note}

// Finding is one thing that a check found.
type Finding struct {
	Severity Severity `json:"severity"`
	Message  string   `json:"message"`
	Fix      string   `json:"fix"`
}

// Result is what one check found, the worst first.
type Result struct {
	Check string `json:"check"`
	// Skipped says why there was nothing to check.
	Skipped  string    `json:"skipped,omitempty"`
	Findings []Finding `json:"findings"`
}

// Report is a whole examination.
type Report struct {
	Stack   string `json:"stack"`
	Account string `json:"account"`
	Region  string `json:"region"`
	// Deployed is nil if that could not be told.
	Deployed *bool    `json:"deployed"`
	Results  []Result `json:"checks"`
}

// Count counts the findings of one severity.
func (r Report) Count(severity Severity) (n int) {
	for _, result := range r.Results {
		for _, finding := range result.Findings {
			if finding.Severity == severity {
				n++
			}
		}
	}
	return n
}

// Passed reports whether every check could see, and none found a problem.
func (r Report) Passed() bool { return r.Count(Problem)+r.Count(Unchecked) == 0 }

// visit is one check's access to the account, and its notebook.
type visit struct {
	*account
	skipped string

	mu       sync.Mutex
	findings []Finding
}

func (v *visit) add(severity Severity, message, fix string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.findings = append(v.findings, Finding{Severity: severity, Message: message, Fix: fix})
}

// skipIf reports whether the check has nothing to do, and notes why.
func (v *visit) skipIf(nothingToDo bool, why string) bool {
	if nothingToDo {
		v.skipped = why
	}
	return nothingToDo
}

// saw reports whether a read succeeded. If not, it records that the check was blind, and the IAM action that it needed.
func (v *visit) saw(err error, what, action string) bool {
	switch {
	case err == nil:
		return true
	case errors.Is(err, context.DeadlineExceeded):
		v.add(Unchecked, "could not check "+what+": no answer came in time", "run doctor again with a longer --timeout")
	case awserr.Denied(err):
		v.add(Unchecked, "could not check "+what+": "+cause(err), "run doctor with credentials that allow "+action)
	default:
		v.add(Unchecked, "could not check "+what+": "+cause(err), "run doctor again; if this lasts, look into the error")
	}
	return false
}

// isDeployed also reports whether that could be told.
func (v *visit) isDeployed() (deployed, known bool) {
	deployed, err := v.deployed()
	return deployed, v.saw(err, "whether SENTINEL is deployed", "lambda:ListFunctions")
}

// afterDeployment reports whether a check that needs the deployment can go on.
func (v *visit) afterDeployment() bool {
	deployed, known := v.isDeployed()
	return known && !v.skipIf(!deployed, "not deployed yet")
}

func (v *visit) result(check string) Result {
	slices.SortFunc(v.findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(slices.Index(Severities, a.Severity), slices.Index(Severities, b.Severity)), strings.Compare(a.Message, b.Message))
	})
	result := Result{Check: check, Findings: append([]Finding{}, slices.Compact(v.findings)...)}
	if len(result.Findings) == 0 {
		result.Skipped = v.skipped
	}
	return result
}

// cause is an error without the SDK's wrapping, and without any secret or phone number that it quotes.
func cause(err error) string {
	text := err.Error()
	if refusal, found := errors.AsType[smithy.APIError](err); found {
		text = strings.TrimSuffix(refusal.ErrorCode()+": "+refusal.ErrorMessage(), ": ")
	}
	return redact.Clip(text, 400)
}

// some lists the first few of what may be thousands.
func some(names []string) string {
	const shown = 5
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}

// shellWord keeps a name as one argument of a command that the reader may paste.
func shellWord(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
