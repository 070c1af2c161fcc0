package simulation

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var withoutGuards = flag.Bool("guards", false, "rebuild the handler without each guard in turn, and expect the simulation to fail")

// guards are edits to the product's source, each of which takes one protection away.
var guards = []struct{ name, file, with, without string }{
	{"saves are versioned", "pkg/store/commit.go", `"#version = :version OR #write = :write"`, `"#version >= :version OR #write = :write"`},
	{"an incident is claimed once", "pkg/store/commit.go", `"attribute_not_exists(#version) OR #write = :write"`, `"attribute_not_exists(#version) OR #write <> :write"`},
	{"effects need the lease", "pkg/alert/machine.go", `return a.Lease.Holder != t.Holder && t.Now.Before(a.Lease.Until)`, `return false`},
	{"a lease expires", "pkg/alert/machine.go", `a.Lease.Holder != t.Holder && t.Now.Before(a.Lease.Until)`, `a.Lease.Holder != t.Holder && a.Lease.Holder != ""`},
	{"the intent is saved before acting", "pkg/respond/respond.go", `reflect.DeepEqual(&next, a) {`, `reflect.DeepEqual(&next, a) || next.Attempt.Starts > a.Attempt.Starts { *a = next`},
	{"the model is asked once", "pkg/alert/recovery.go", `AskModel: !a.ModelAsked`, `AskModel: true`},
	{"a worker knows the attempt", "pkg/remedy/worker.go", `ledger.ClientContext(a.Attempt.ID)`, `ledger.ClientContext(a.Attempt.ID + fmt.Sprint(a.Attempt.Starts))`},
	{"a worker's result is judged", "pkg/remedy/worker.go", `true); isFailure {`, `true); isFailure && false {`},
	{"a launch has one client token", "pkg/remedy/relaunch.go", `Launch(ctx, blueprint, a.Attempt.ID)`, `Launch(ctx, blueprint, a.Attempt.ID+t.Clock.Now().Format("150405.000"))`},
	{"a rerun is never sent twice", "pkg/remedy/workflow.go", `pending("no rerun has appeared yet")`, `resumable("no rerun has appeared yet")`},
	{"a rerun is verified", "pkg/remedy/workflow.go", `withReceipt(pending("rerun "+runID`, `withReceipt(succeeded("rerun "+runID`},
	{"a rewritten object is looked for", "pkg/remedy/again.go", `case !present:`, `case !present && false:`},
	{"a rotation is verified by its effect", "pkg/remedy/rotate.go", `case quota.Used == target.AccountUsed:`, `case quota.Used < 0:`},
	{"a belied success heals nothing", "pkg/survey/worker.go", `attempt.Outcome == alert.Failed &&`, `false &&`},
	{"duplicates are recognised", "pkg/intake/file.go", `case mark.Found:`, `case false:`},
	{"old evidence reopens nothing", "pkg/alert/incident.go", `if at.After(a.RecoveredAt) || uncovered {`, `if !at.IsZero() || uncovered {`},
	{"a refused text reaches the operator", "pkg/alert/escalation.go", `case e.Route == ToPhone && e.State == Refused:`, `case false:`},
	{"overdue alerts are swept", "pkg/poll/sweep.go", `case a.DueAt.After(r.now):`, `case true:`},
}

func TestTheSimulationFailsWithoutAnyOneGuard(t *testing.T) {
	for _, guard := range guards {
		t.Run(guard.name, func(t *testing.T) {
			original, err := filepath.Abs(filepath.Join("..", "..", guard.file))
			require.NoError(t, err)
			source, err := os.ReadFile(original)
			require.NoError(t, err)
			require.Equal(t, 1, strings.Count(string(source), guard.with), "the guard has moved; update this table")
			if !*withoutGuards {
				return
			}

			edited, overlay := filepath.Join(t.TempDir(), "edited.go"), filepath.Join(t.TempDir(), "overlay.json")
			require.NoError(t, os.WriteFile(edited, []byte(strings.Replace(string(source), guard.with, guard.without, 1)), 0o600))
			replacements, err := json.Marshal(map[string]map[string]string{"Replace": {original: edited}})
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(overlay, replacements, 0o600))
			output, err := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-vet=off", "-run", "RandomSchedules", ".", "-schedules", "2000").CombinedOutput()
			require.Error(t, err, "nothing noticed")
			require.Contains(t, string(output), "-schedules 1:", "it should fail by a broken promise, not by failing to build")
		})
	}
}
