package poll

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/awserr"
	"github.com/rrq-factory/sentinel/pkg/check"
	"github.com/rrq-factory/sentinel/pkg/elevenlabs"
	"github.com/rrq-factory/sentinel/pkg/pollstate"
	"github.com/rrq-factory/sentinel/pkg/redact"
	"github.com/rrq-factory/sentinel/pkg/rest"
)

// ConditionBlind is the condition of a check that cannot see.
const ConditionBlind = "blind"

const (
	// blindAfter is how many polls in a row must fail before an error that might pass is raised.
	blindAfter = 2
	maxReason  = 1000
)

// CheckComponent is the component under which a check's blindness is filed.
func CheckComponent(name string) string { return "check-" + name }

// failed is a check's state after one more failure.
func failed(c pollstate.Check, now time.Time, err error) pollstate.Check {
	c.Failures++
	c.FailingSince = cmp.Or(c.FailingSince, now)
	c.Reason = safe(strings.ReplaceAll(err.Error(), "\n", "; "), maxReason)
	c.Blind = c.Failures >= blindAfter || permanent(err)
	return c
}

// permanent reports whether the error will last until somebody fixes something.
func permanent(err error) bool {
	refusals := []int{http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound}
	return errors.Is(err, errBroken) || errors.Is(err, elevenlabs.ErrBadKey) ||
		awserr.Permanent(err) || slices.Contains(refusals, rest.Status(err))
}

func (r *round) blindness(c pollstate.Check) alert.Observation {
	message := fmt.Sprintf("The %s check cannot see: %s", c.Name, c.Reason)
	if len(c.Watches) > 0 {
		message += ". Failures may be missed in " + strings.Join(c.Watches, ", ")
	}
	return alert.Observation{
		ID:     fmt.Sprintf("%s:%s:%d", ConditionBlind, c.Name, r.now.UnixMilli()),
		Source: alert.FromSentinel, Component: CheckComponent(c.Name), Condition: ConditionBlind,
		Type: alert.CheckBlind, Severity: alert.Medium, HighAfter: r.Config.Limits.HighAfter.Duration,
		Message: alert.Clip(message, alert.MaxMessage), OccurredAt: r.now, ObservedAt: r.now,
	}
}

func (r *round) sighted(component, evidence string) check.Well {
	return check.Well{Component: component, Condition: ConditionBlind, Since: r.now, Evidence: evidence}
}

// retired clears the blindness of checks that have left the configuration, which nothing else would.
func (r *round) retired(state pollstate.State, open []alert.Alert) []alert.Observation {
	var well []check.Well
	for _, was := range r.before.Checks {
		if !slices.ContainsFunc(state.Checks, func(c pollstate.Check) bool { return c.Name == was.Name }) {
			well = append(well, r.sighted(CheckComponent(was.Name), "the check has nothing left to watch"))
		}
	}
	return r.clearances(well, open)
}

func safe(text string, limit int) string { return redact.Clip(text, limit) }
