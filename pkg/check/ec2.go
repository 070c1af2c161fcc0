package check

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/fleet"
	"github.com/rrq-factory/sentinel/pkg/heartbeat"
	"github.com/rrq-factory/sentinel/pkg/host"
	"github.com/rrq-factory/sentinel/pkg/telemetry"
)

const (
	// While EC2 lists its instance, a row within rowKeptWithin of expiry is kept for rowKeptFor.
	rowKeptWithin = heartbeat.Lifetime - 10*time.Minute
	rowKeptFor    = 24 * time.Hour

	// rememberTimeout keeps a slow bucket from holding up a Spot warning.
	rememberTimeout = 10 * time.Second
)

// EC2 finds instances that fell silent, hung, crashed or were reclaimed while their job still needed them.
type EC2 struct {
	Config     *config.Config
	Fleet      *fleet.Fleet
	Heartbeats *heartbeat.Table
	Host       *host.Host
	Telemetry  *telemetry.Telemetry
}

// Name implements Check.
func (c *EC2) Name() string { return "ec2" }

// Watches implements Check.
func (c *EC2) Watches() []string { return namesOfKind(c.Config, config.KindEC2) }

// Run implements Check.
func (c *EC2) Run(ctx context.Context, poll Poll) (Findings, error) {
	// EC2 is read before the table. An agent signs off before its instance ends,
	// so an instance seen to have ended is never missing a sign-off that it made.
	var machines []machine
	for _, component := range c.Config.OfKind(config.KindEC2) {
		listed, err := c.listed(ctx, component)
		if err != nil {
			return Findings{}, err
		}
		machines = append(machines, listed...)
	}
	beats, beatsErr := c.Heartbeats.All(ctx)
	errs := []error{beatsErr}
	for i := range machines {
		m := &machines[i]
		beat, heard := beats[m.ID]
		errs = append(errs, m.hear(beat, heard, beatsErr))
		delete(beats, m.ID)
		if m.Alive() && m.heard && !m.beat.SignedOff() {
			c.Telemetry.Gauge(telemetry.HeartbeatAge, max(poll.Now.Sub(beat.LastSeen).Seconds(), 0), telemetry.Component(m.Component), telemetry.Instance(m.ID))
		}
	}
	for _, id := range slices.Sorted(maps.Keys(beats)) {
		if m, ours := c.unlisted(beats[id]); ours {
			machines = append(machines, m)
		}
	}

	failing, err := c.confirm(ctx, poll.Now, machines, machines)
	errs = append(errs, err)
	for _, m := range machines {
		errs = append(errs, c.remember(ctx, poll.Now, m))
	}
	findings := Findings{Failing: failing}
	if beatsErr == nil && err == nil {
		findings.Well = wellMachines(poll.Now, machines)
	}
	return findings, errors.Join(errs...)
}

// InstanceEvent is EventBridge's news of one instance.
type InstanceEvent struct {
	InstanceID string
	// ReclaimedAt is the time of a Spot interruption warning, and zero for a change of state.
	ReclaimedAt time.Time
}

// OnEvent looks at one instance without waiting for the next poll. What it
// finds is what that poll would find, under the same id.
func (c *EC2) OnEvent(ctx context.Context, now time.Time, event InstanceEvent) (Findings, error) {
	instance, found, err := c.Fleet.Instance(ctx, event.InstanceID)
	if err != nil || (found && instance.Component == "") {
		return Findings{}, err
	}
	beat, heard, beatErr := c.Heartbeats.Get(ctx, event.InstanceID)
	m, ours := c.unlisted(beat)
	if found {
		m, ours = machine{Instance: instance, component: c.Config.Components[instance.Component], listed: true}, true
		_ = m.hear(beat, heard, beatErr) // Get has refused a row that makes no sense.
	}
	if !ours {
		return Findings{}, beatErr
	}
	rememberErr := c.remember(ctx, now, m)
	if !event.ReclaimedAt.IsZero() {
		m.EndReason, m.EndedAt = fleet.ReasonReclaimed, event.ReclaimedAt
	}
	others, err := c.listed(ctx, m.component)
	if err != nil {
		return Findings{}, err
	}
	failing, err := c.confirm(ctx, now, []machine{m}, others)
	return Findings{Failing: failing}, errors.Join(beatErr, rememberErr, err)
}

func (c *EC2) listed(ctx context.Context, component config.Component) ([]machine, error) {
	instances, err := c.Fleet.OfComponent(ctx, component.Name)
	machines := make([]machine, len(instances))
	for i, instance := range instances {
		machines[i] = machine{Instance: instance, component: component, listed: true}
	}
	return machines, err
}

// unlisted rebuilds, from its row alone, an instance that EC2 does not list
// among ours. A row may leave the "-ec2" off its component's name.
func (c *EC2) unlisted(beat heartbeat.Beat) (m machine, ours bool) {
	component := c.Config.Components[beat.Component]
	if component.EC2 == nil {
		component = c.Config.Components[strings.TrimSuffix(beat.Component, "-ec2")+"-ec2"]
	}
	if component.EC2 == nil || beat.Validate() != nil || !alert.ValidID(beat.InstanceID) {
		return machine{}, false
	}
	m = machine{component: component, Instance: fleet.Instance{
		ID: beat.InstanceID, Component: component.Name, State: fleet.Terminated,
		LaunchedAt: beat.StartedAt, EndReason: beat.EndReason, EndedAt: beat.EndedAt,
	}}
	if m.LaunchedAt.IsZero() {
		m.LaunchedAt = beat.LastSeen
	}
	return m, m.hear(beat, true, nil) == nil
}

// confirm keeps the faults among the candidates that still matter to a job.
// The host is asked only about faults, and about lingering rows all at once.
func (c *EC2) confirm(ctx context.Context, now time.Time, candidates, all []machine) ([]alert.Observation, error) {
	var faults []machineFault
	var unlisted []string
	var errs []error
	jobs := machineJobs{host: c.Host, tracked: c.Config.Host.Jobs != nil}
	for _, m := range candidates {
		fault, found := m.fault(now)
		if !found || slices.ContainsFunc(all, m.replacedBy) {
			continue
		}
		needed, err := jobs.need(ctx, now, m)
		errs = append(errs, err)
		if needed {
			faults = append(faults, fault)
			if !m.listed {
				unlisted = append(unlisted, m.ID)
			}
		}
	}
	// An instance that exists without our tags is someone else's, whatever its row claims.
	existing, err := c.Fleet.Instances(ctx, unlisted)
	var failing []alert.Observation
	for _, fault := range faults {
		exists := slices.ContainsFunc(existing, func(i fleet.Instance) bool { return i.ID == fault.machine.ID })
		if fault.machine.listed || (err == nil && !exists) {
			failing = append(failing, fault.observation(now))
		}
	}
	return failing, errors.Join(append(errs, err)...)
}

// remember saves what will be needed after EC2 or the table has forgotten it.
func (c *EC2) remember(ctx context.Context, now time.Time, m machine) error {
	ctx, cancel := context.WithTimeout(ctx, rememberTimeout)
	defer cancel()
	var errs []error
	if m.State == fleet.Running && m.component.Allows(alert.RelaunchEC2) {
		errs = append(errs, c.Fleet.Capture(ctx, m.ID))
	}
	if !m.listed || !m.heard {
		return errors.Join(errs...)
	}
	// Without its row, an instance that hung or signed off would look like one that never spoke.
	if !m.beat.ExpiresAt.IsZero() && m.beat.ExpiresAt.Sub(now) < rowKeptWithin {
		errs = append(errs, c.Heartbeats.Keep(ctx, m.ID, now.Add(rowKeptFor)))
	}
	if m.Gone() && !m.finished() && m.EndReason != m.beat.EndReason {
		errs = append(errs, c.Heartbeats.NoteEnd(ctx, m.ID, m.EndReason, m.EndedAt))
	}
	return errors.Join(errs...)
}

// wellMachines speaks only for instances without a job: a job's alert is closed by the job's own progress.
func wellMachines(now time.Time, machines []machine) []Well {
	latest, stillFailing := map[string]machine{}, map[string]bool{}
	for _, m := range machines {
		_, failing := m.fault(now)
		switch {
		case m.JobID != "":
		case failing:
			stillFailing[m.Component] = stillFailing[m.Component] || m.Alive()
		case m.wellAt(now).After(latest[m.Component].wellAt(now)):
			latest[m.Component] = m
		}
	}
	var well []Well
	for _, name := range slices.Sorted(maps.Keys(latest)) {
		if m := latest[name]; !stillFailing[name] {
			well = append(well, Well{Component: name, Since: m.wellAt(now), Evidence: "instance " + m.ID + " is working or has finished"})
		}
	}
	return well
}

// machineJobs answers, for one poll, whether a faulty instance's work is still wanted.
type machineJobs struct {
	host    *host.Host
	tracked bool
	running map[string]host.Job
}

// recentEnd is how long after its last sign of life an ended instance is worth a read of its own job.
const recentEnd = 2 * time.Hour

func (j *machineJobs) need(ctx context.Context, now time.Time, m machine) (bool, error) {
	age := now.Sub(m.lastSign())
	var job host.Job
	var known bool
	var err error
	switch {
	case !j.tracked || m.JobID == "":
	case m.listed && (m.State != fleet.Stopped || age < recentEnd):
		job, known, err = j.host.Job(ctx, m.JobID)
	default:
		if job, known, err = j.runningJob(ctx, m.JobID); !known {
			return false, err
		}
	}
	if err != nil {
		return false, err
	}
	if !known {
		return !m.endedByOwner() && (!m.Gone() || age < newsHorizon), nil
	}
	passed := m.component.Step != 0 && job.Passed(m.component.Step)
	return !passed && !job.Complete() && !job.Failed() && !job.Skipped(m.Component), nil
}

func (j *machineJobs) runningJob(ctx context.Context, id string) (host.Job, bool, error) {
	var err error
	if j.running == nil {
		var jobs []host.Job
		jobs, err = j.host.RunningJobs(ctx)
		j.running = map[string]host.Job{}
		for _, job := range jobs {
			j.running[job.ID] = job
		}
	}
	job, found := j.running[id]
	return job, found, err
}
