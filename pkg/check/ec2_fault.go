package check

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/fleet"
	"github.com/rrq-factory/sentinel/pkg/heartbeat"
)

// bootGrace is the least time that an instance gets for its first heartbeat.
const bootGrace = 10 * time.Minute

// machine is all that is known of one instance: EC2's word and its own.
type machine struct {
	fleet.Instance
	component config.Component
	// listed is false for an instance known only by its row.
	listed bool
	beat   heartbeat.Beat
	heard  bool
	// deaf says that its row could not be read, so that silence means nothing.
	deaf bool
}

// hear adds the outcome of reading the instance's row, and reports a row that makes no sense.
func (m *machine) hear(beat heartbeat.Beat, found bool, readErr error) error {
	m.deaf = readErr != nil
	if !found {
		return nil
	}
	if err := beat.Validate(); err != nil {
		m.deaf = true
		return err
	}
	m.beat, m.heard = beat, true
	if m.JobID == "" && alert.ValidID(beat.JobID) {
		m.JobID = beat.JobID
	}
	return nil
}

// finished is a clean sign-off. A command that exits 0 when it is told to make way for a reclaim has not finished.
func (m machine) finished() bool {
	cutShort := m.beat.Interrupted && m.Lost()
	return m.beat.Succeeded() && !cutShort
}

func (m machine) endedByOwner() bool { return m.EndReason == "Client.UserInitiatedShutdown" }

// lastSign is the latest known time in the instance's life.
func (m machine) lastSign() time.Time {
	return slices.MaxFunc([]time.Time{m.LaunchedAt, m.beat.LastSeen, m.EndedAt}, time.Time.Compare)
}

// endTime is the same at every look. Where EC2 gives none, it is just after the
// last sign of life, which may be the very heartbeat that resolved an earlier alert.
func (m machine) endTime() time.Time { return cmp.Or(m.EndedAt, m.lastSign().Add(time.Second)) }

// wellAt is the time of the latest evidence that a machine without a fault is doing its work.
func (m machine) wellAt(now time.Time) time.Time {
	switch {
	case m.finished(), m.Alive() && m.heard && !m.beat.SignedOff():
		return m.beat.LastSeen
	case m.State == fleet.Running && !m.component.EC2.Agent && now.Sub(m.LaunchedAt) >= bootGrace:
		return m.LaunchedAt // Without an agent, a later instance that stays up is all the evidence there is.
	default:
		return time.Time{}
	}
}

// replacedBy reports whether a later instance has taken over the job. If that one fails too, it is the one to report.
func (m machine) replacedBy(other machine) bool { return other.Replaces(m.Instance, m.beat.ProgressAt) }

// machineFault is what is wrong with an instance, before asking whether its job minds.
type machineFault struct {
	machine machine
	kind    alert.Type
	// name tells this fault from the instance's others, and from a later one of its kind.
	name string
	at   time.Time
	what string
}

func (m machine) fault(now time.Time) (fault machineFault, found bool) {
	switch {
	case m.finished():
	case m.Reclaimed():
		fault = machineFault{kind: alert.EC2SpotTermination, name: "reclaimed", at: m.endTime(),
			what: "was reclaimed by EC2 Spot before it finished"}
	case m.beat.SignedOff():
		fault = m.exitFault(now)
	case m.Gone():
		fault = m.endFault(now)
	case m.Alive():
		fault = m.liveFault(now)
	}
	fault.machine = m
	return fault, fault.kind != ""
}

func (m machine) exitFault(now time.Time) machineFault {
	if m.beat.Interrupted {
		// The signal most likely came from a shutdown, and only EC2 can say whose.
		undecided := !m.Gone() && now.Sub(m.beat.LastSeen) <= m.component.EC2.Silence.Duration
		if undecided || m.ShutItselfDown() {
			return machineFault{}
		}
	}
	return machineFault{kind: alert.EC2Hang, name: "exited:" + stamp(m.beat.LastSeen), at: m.beat.LastSeen,
		what: fmt.Sprintf("crashed: its command ended with exit code %d", *m.beat.ExitCode)}
}

// endFault judges an instance that ended without a sign-off.
func (m machine) endFault(now time.Time) machineFault {
	declared := m.component.EC2
	quietLong := now.Sub(m.beat.LastSeen) > declared.Silence.Duration
	var failed bool
	switch {
	case m.Lost():
		failed = true
	case m.deaf:
	case !m.heard:
		failed = declared.Agent
	case m.beat.FromAgent():
		// One that EC2 has not listed may merely be new.
		failed = m.listed || m.EndReason != "" || quietLong
	default:
		// A plain loop never signs off: shutting itself down is how it finishes,
		// and after any other end its job gets the usual time to move on.
		failed = declared.Agent && !m.ShutItselfDown() && quietLong
	}
	if !failed {
		return machineFault{}
	}
	what := "vanished without signing off"
	if m.listed || m.EndReason != "" {
		what = fmt.Sprintf("ended without signing off (%s)", cmp.Or(m.EndReason, string(m.State)))
	}
	return machineFault{kind: alert.EC2NoHeartbeat, name: "ended", at: m.endTime(), what: what}
}

// liveFault is the first limit that a living instance has passed.
func (m machine) liveFault(now time.Time) machineFault {
	declared := m.component.EC2
	var limits []machineFault
	limit := func(kind alert.Type, name string, since time.Time, allowed time.Duration, what string) {
		limits = append(limits, machineFault{kind: kind, name: name + ":" + stamp(since), at: since.Add(allowed),
			what: fmt.Sprintf("%s for %s; the limit is %s", what, inMinutes(now.Sub(since)), inMinutes(allowed))})
	}
	switch {
	case !declared.Agent || m.deaf:
	case m.heard:
		limit(alert.EC2NoHeartbeat, "silent", m.beat.LastSeen, declared.Silence.Duration, "has sent no heartbeat")
	default:
		limit(alert.EC2NoHeartbeat, "unheard", m.LaunchedAt, max(declared.Silence.Duration, bootGrace), "has never sent a heartbeat, and has been up")
	}
	// Only a heartbeat can testify to a lack of progress; silence cannot.
	if !m.beat.ProgressAt.IsZero() && m.beat.LastSeen.Sub(m.beat.ProgressAt) > declared.NoProgress.Duration {
		limit(alert.EC2Hang, "stuck", m.beat.ProgressAt, declared.NoProgress.Duration, "is alive but has made no progress")
	}
	limit(alert.EC2Hang, "overran", m.LaunchedAt, declared.MaxRun.Duration, "has been running")

	if first := slices.MinFunc(limits, func(a, b machineFault) int { return a.at.Compare(b.at) }); now.After(first.at) {
		return first
	}
	return machineFault{}
}

func (f machineFault) observation(now time.Time) alert.Observation {
	m := f.machine
	observation := alert.Observation{
		ID: "instance:" + m.ID + ":" + f.name, Source: alert.FromInstance, Component: m.Component, JobID: m.JobID,
		Type: f.kind, Severity: alert.High,
		Message:    "Instance " + m.ID + " " + f.what,
		Diagnosis:  alert.Diagnosis{Retryable: true},
		Evidence:   alert.Evidence{InstanceID: m.ID},
		OccurredAt: f.at.UTC(),
	}
	if m.JobID == "" && m.Alive() && !m.Reclaimed() && !m.beat.SignedOff() {
		// With no job to follow, the fault is a condition that stands until it is seen to end.
		observation.ID, observation.OccurredAt = observation.ID+":"+stamp(now), now
	}
	return sightedAt(now, observation)
}

// stamp writes a time for use in an observation's id.
func stamp(t time.Time) string { return t.UTC().Format("20060102T150405Z") }
