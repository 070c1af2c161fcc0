package simulation

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/internal/rig"
	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/heartbeat"
	"github.com/rrq-factory/sentinel/pkg/queue"
)

const job = "job_0001"

// world is the platform in one schedule. It knows the truth that the alert is held against.
type world struct {
	*rig.Rig
	ctx    context.Context
	queues *sqs.Client
	// mendable says whether the recovery works, if it is run.
	mendable bool
	// boasts says that a re-run reports success even if it has not worked.
	boasts bool
	// tick is what the platform does by itself between polls.
	tick func()
	// midWork lets other handlers run while a worker is at work.
	midWork func()

	mu         sync.Mutex
	recovered  bool
	workerRuns int
	reports    int
	violations []string
}

func (w *world) violate(what string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.violations = append(w.violations, what)
}

func (w *world) must(err error) {
	if err != nil {
		w.violate("the simulation itself failed: " + err.Error())
	}
}

func newWorld(ctx context.Context, mendable, hasPhone bool) (*world, error) {
	cfg := rig.Profile()
	cfg.Model.ID = config.RRQ().Model.ID
	cfg.Components["broll-gen-ec2"].EC2.Agent = true
	r, err := rig.Start(ctx, rig.Options{Config: cfg, NoCollector: true})
	if err != nil {
		return nil, err
	}
	tenant := rig.Demo
	if !hasPhone {
		tenant.Phone = ""
	}
	w := &world{Rig: r, ctx: ctx, queues: sqs.NewFromConfig(r.SDK("test")), mendable: mendable, tick: func() {}}
	return w, r.AddTenant(ctx, tenant)
}

// failWorker has a real, kit-wrapped worker fail. mend is the effect of a re-run that works.
func (w *world) failWorker(component string, failure error, mend func()) {
	w.must(w.AddJob(w.ctx, rig.Demo, job, component))
	w.AddWorker(component, func(context.Context, *rig.Run) error {
		if w.workerRuns++; w.workerRuns == 1 {
			return failure
		}
		if w.midWork(); !w.mendable && w.boasts {
			return nil
		} else if !w.mendable {
			return failure
		}
		mend()
		w.recovered = true
		return nil
	})
	w.must(w.RunWorker(w.ctx, component, job))
}

func (w *world) report(o alert.Observation) {
	w.reports++
	o.JobID, o.Retryable, o.OccurredAt, o.ObservedAt = job, true, w.Clock.Now(), w.Clock.Now()
	w.must(w.Send(w.ctx, w.Config.Names().Observations, queue.Message{Observation: &o}))
}

func (w *world) reportStall() {
	w.report(alert.Observation{ID: "stall", Source: alert.FromJob, Component: "inngest-qeonWorkflow", Type: alert.InngestStall, Severity: alert.Medium,
		Step: w.Config.Components["av-sync"].Step})
}

// effects counts the recoveries that really ran.
func (w *world) effects() int {
	reruns := 0
	for _, run := range w.Cloud.Runs() {
		if run.RerunOf != "" {
			reruns++
		}
	}
	return max(w.workerRuns-1, 0) + max(len(w.Cloud.Instances())-1, 0) + reruns
}

var errReset = errors.New("read ECONNRESET")

// incident is a kind of failure, and the action that it calls for.
type incident struct {
	action alert.Action
	begin  func(*world)
}

var incidents = []incident{
	{alert.RestartLambda, func(w *world) {
		w.failWorker("av-sync", errReset, func() {})
		w.reportStall()
	}},
	{alert.RetryS3Write, func(w *world) {
		w.boasts = true
		w.failWorker("av-sync", errors.New("S3 PutObject failed: SlowDown: Please reduce your request rate"), func() { w.must(w.Host.PutAssets(w.ctx, job, 11)) })
	}},
	{alert.RotateAccount, func(w *world) {
		w.boasts = true
		w.Cloud.UseVoice(rig.VoiceKey("1"), rig.VoiceLimit)
		w.failWorker("audio-gen", errors.New(`ElevenLabs 401: {"detail":{"status":"quota_exceeded"}}`), func() { w.Cloud.UseVoice(rig.VoiceKey("2"), 900) })
	}},
	{alert.NoAction, func(w *world) { w.failWorker("uploader", errReset, func() { w.violate("the uploader ran again") }) }},
	{alert.AbortJob, func(w *world) {
		w.failWorker("visual-gen", errors.New("mermaid: Parse error on line 3: Expecting 'SQE', got 'PS'"), func() {})
	}},
	{alert.SkipStep, func(w *world) {
		w.failWorker("research-visual", errors.New("chromium: error while loading shared libraries: libnss3.so: cannot open shared object file"), func() {})
		w.tick = func() {
			if row, _ := w.Host.JobRow(w.ctx, job); row["skippedSteps"] != nil && w.mendable && !w.recovered {
				w.recovered = true
				w.must(w.MoveOn(w.ctx, job, "research-visual"))
			}
		}
	}},
	{alert.RerunWorkflow, func(w *world) {
		w.failWorker("av-sync", errReset, func() {})
		run := w.AddRun("inngest-qeonWorkflow", job, localaws.RunRunning)
		w.FailRun(run, "av-sync failed")
		w.report(alert.Observation{ID: "run", Source: alert.FromWorkflow, Component: "inngest-qeonWorkflow", Type: alert.InngestStepFailure,
			Severity: alert.Medium, Step: w.Config.Components["av-sync"].Step, Evidence: alert.Evidence{RunID: run}})
		w.tick = func() {
			for _, run := range w.Cloud.Runs() {
				switch {
				case run.RerunOf == "" || run.Status != localaws.RunRunning:
				case w.mendable:
					w.recovered = true
					w.must(w.MoveOn(w.ctx, job, "av-sync"))
				default:
					w.FailRun(run.ID, "av-sync failed")
				}
			}
		}
	}},
	{alert.RelaunchEC2, func(w *world) {
		w.must(w.AddJob(w.ctx, rig.Demo, job, "broll-gen-ec2"))
		old := w.AddInstance("broll-gen-ec2", job)
		w.must(w.Beat(w.ctx, heartbeat.Beat{InstanceID: old, JobID: job}))
		w.Advance(16 * time.Minute)
		w.report(alert.Observation{ID: "silent", Source: alert.FromInstance, Component: "broll-gen-ec2", Type: alert.EC2NoHeartbeat,
			Severity: alert.High, Evidence: alert.Evidence{InstanceID: old}})
		w.tick = func() {
			instances := w.Cloud.Instances()
			if len(instances) > 1 && instances[0].State != "terminated" {
				w.violate("the replacement runs beside the old instance")
			}
			if len(instances) > 1 && w.mendable {
				w.recovered = true
				w.Cloud.SetInstanceState(instances[1].ID, "running")
				w.must(w.Beat(w.ctx, heartbeat.Beat{InstanceID: instances[1].ID, JobID: job}))
			}
		}
	}},
}
