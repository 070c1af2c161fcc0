// Package plan owns the choice among the recoveries that the rules allow.
//
// The model advises and code decides: a planner is handed a list of options,
// each with its target already fixed, and can only pick one and explain it.
package plan

import (
	"cmp"
	"fmt"

	"github.com/rrq-factory/sentinel/pkg/alert"
)

var rationales = map[alert.Action]string{
	alert.RotateAccount: "Another voice account has room, so the work can run again on it.",
	alert.RetryS3Write:  "The object's bytes are gone, so its producer has to write it again.",
	alert.RelaunchEC2:   "The instance will not finish, and an identical one can take the job over.",
	alert.RerunWorkflow: "The workflow has ended, and only a rerun from the failed step resumes the job.",
	alert.RestartLambda: "The failure looks passing, the input is saved, and nothing else is retrying it.",
	alert.SkipStep:      "The step cannot be made to work, and the job can do without it.",
	alert.AbortJob:      "The job's own input is at fault, so no retry can succeed.",
	alert.NoAction:      "This is a drill, so nothing is touched.",
}

var causes = map[alert.Blame]string{
	alert.BlameInput:       "this job's input cannot be processed",
	alert.BlameDeployment:  "something is wrong with how it is deployed",
	alert.BlameCredentials: "its credentials were refused",
	alert.BlameUpstream:    "something that it depends on failed",
}

// ByRules picks the first option, which is the most specific.
func ByRules(a *alert.Alert, options []alert.Option) alert.Plan {
	chosen := options[0]
	fallback := "Tell the owner in-app."
	if a.Severity == alert.High && !chosen.Action.GivesUp() {
		fallback = "Text the owner."
	}
	return alert.Plan{
		Option: chosen, Planner: alert.ByRules, Rationale: rationales[chosen.Action], Fallback: fallback,
		RootCause: fmt.Sprintf("%s in %s: %s.", a.Type, a.Component, cmp.Or(causes[a.Context.Blame], "the rules cannot place the fault")),
	}
}
