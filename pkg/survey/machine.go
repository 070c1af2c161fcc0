package survey

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/fleet"
	"github.com/rrq-factory/sentinel/pkg/heartbeat"
)

// Machine is the instance that failed, and what has come after it.
type Machine struct {
	// Instance is nil once EC2 has forgotten it.
	Instance  *fleet.Instance
	Beat      *heartbeat.Beat
	Blueprint *fleet.Blueprint
	// Successor is a newer instance of the same job, and SuccessorBeat its heartbeat.
	Successor     *fleet.Instance
	SuccessorBeat *heartbeat.Beat
}

// Running reports whether the failed instance may still be at work.
func (m *Machine) Running() bool { return m.Instance != nil && !m.Instance.Gone() }

// Persistent reports whether EC2 replaces the instance by itself once it has ended.
func (m *Machine) Persistent() bool {
	return m.Blueprint != nil && m.Blueprint.Spot != nil && m.Blueprint.Spot.Persistent
}

// Working reports whether a heartbeat shows its instance to be at work, or to have finished.
func Working(instance fleet.Instance, beat heartbeat.Beat) bool {
	return finished(beat) || (instance.Alive() && !beat.SignedOff())
}

// finished is not true of a command that exited 0 because it was told to stop.
func finished(beat heartbeat.Beat) bool { return beat.Succeeded() && !beat.Interrupted }

func (w World) readMachine(ctx context.Context, s *Situation) error {
	a, id := s.Alert, s.Alert.Context.InstanceID
	if s.Component.EC2 == nil || a.JobID == "" || id == "" {
		return nil
	}
	// Only instances tagged as this job's are listed, so no other can become a target.
	instances, err := w.Fleet.OfJob(ctx, a.Component, a.JobID)
	if err != nil {
		return err
	}
	machine := &Machine{}
	if machine.Beat, err = orNil(w.Heartbeats.Get(ctx, id)); err != nil {
		return err
	}
	failed := fleet.Instance{ID: id, Component: a.Component, JobID: a.JobID, LaunchedAt: a.Context.OccurredAt}
	if i := slices.IndexFunc(instances, func(each fleet.Instance) bool { return each.ID == id }); i >= 0 {
		machine.Instance, failed = &instances[i], instances[i]
	}
	for i, each := range instances {
		if each.Replaces(failed, cmp.Or(machine.Beat, &heartbeat.Beat{}).ProgressAt) {
			machine.Successor = &instances[i]
		}
	}
	if machine.Successor != nil {
		if machine.SuccessorBeat, err = orNil(w.Heartbeats.Get(ctx, machine.Successor.ID)); err != nil {
			return err
		}
	}
	if mayStillAct(a) && s.Component.Allows(alert.RelaunchEC2) {
		if machine.Blueprint, err = orNil(w.Fleet.Blueprint(ctx, id)); err != nil {
			return err
		}
	}
	s.Machine = machine
	return nil
}

func (s Situation) machineHealed() alert.Healing {
	a, m := s.Alert, s.Machine
	since := func(beat *heartbeat.Beat, evidence string) alert.Healing {
		return alert.Healing{At: beat.LastSeen, Evidence: evidence, Partial: true}
	}
	switch {
	case m.Beat != nil && finished(*m.Beat):
		return since(m.Beat, "the instance finished its work")
	case m.SuccessorBeat != nil && Working(*m.Successor, *m.SuccessorBeat):
		return since(m.SuccessorBeat, "instance "+m.Successor.ID+" has taken the job over")
	case s.revived(a.LastSeenAt):
		return since(m.Beat, backAtWork)
	}
	return alert.Healing{}
}

const backAtWork = "the instance is at work again"

// revived reports whether the sign of life that the instance lacked has come after a time, and is still fresh.
func (s Situation) revived(after time.Time) bool {
	m, limits := s.Machine, s.Component.EC2
	fresh := func(sign time.Time, limit time.Duration) bool { return sign.After(after) && s.Now.Sub(sign) < limit }
	switch {
	case m.Beat == nil || m.Instance == nil || !m.Instance.Alive() || m.Beat.SignedOff():
		return false
	case s.Alert.Type == alert.EC2Hang:
		return fresh(m.Beat.ProgressAt, limits.NoProgress.Duration) && s.Now.Sub(m.Instance.LaunchedAt) < limits.MaxRun.Duration
	}
	return s.Alert.Type == alert.EC2NoHeartbeat && fresh(m.Beat.LastSeen, limits.Silence.Duration)
}

func (s Situation) machineBusy() string {
	reclaimed, m := s.Alert.Type == alert.EC2SpotTermination, s.Machine
	switch {
	case m.Successor != nil && m.Successor.Alive():
		return "instance " + m.Successor.ID + " is starting on the same job"
	case s.revived(s.Alert.Context.OccurredAt):
		return backAtWork
	case reclaimed && m.Running() && m.Beat == nil:
		return "EC2 has yet to take the instance back"
	case reclaimed && m.Persistent():
		return "the Spot request is persistent, so EC2 may replace the instance by itself"
	}
	return ""
}
