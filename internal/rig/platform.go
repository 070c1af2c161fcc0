package rig

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/internal/seed"
	"github.com/rrq-factory/sentinel/pkg/app/poller"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/heartbeat"
)

// Tenant is a channel with its owner.
type Tenant struct {
	Channel, User, Phone string
	// Mode is autopilot by default.
	Mode string
}

// Demo is the tenant of the demo and of `sentinel local`. Its number is one reserved for fiction.
var Demo = Tenant{Channel: "demo-channel", User: "demo-user", Phone: "+12025550100"}

// Seed adds the Demo tenant, its job job_demo0001 at the av-sync step where there is one,
// and workers that fail until SENTINEL runs them again.
func (r *Rig) Seed(ctx context.Context) error {
	for _, component := range r.Config.OfKind(config.KindLambda) {
		r.AddWorker(component.Name, func(_ context.Context, run *Run) error {
			if run.Rerun {
				return nil
			}
			return errors.New("read ECONNRESET")
		})
	}
	if err := r.AddTenant(ctx, Demo); err != nil || r.Config.Host.Jobs == nil {
		return err
	}
	return r.AddJob(ctx, Demo, "job_demo0001", "av-sync")
}

// AddTenant adds or replaces a tenant, in whichever of the host's tables exist.
func (r *Rig) AddTenant(ctx context.Context, tenant Tenant) error {
	var channel, user error
	if r.Config.Host.Channels != nil {
		channel = r.Host.PutChannel(ctx, seed.Channel{ID: tenant.Channel, UserID: tenant.User, Mode: tenant.Mode})
	}
	if r.Config.Host.Users != nil {
		user = r.Host.PutUser(ctx, tenant.User, tenant.Phone)
	}
	return errors.Join(channel, user)
}

// AddJob adds a healthy job that has got as far as a component's step.
func (r *Rig) AddJob(ctx context.Context, tenant Tenant, jobID, component string) error {
	step := r.Config.Components[component].Step
	return errors.Join(
		r.Host.PutJob(ctx, seed.Job{ID: jobID, UserID: tenant.User, Step: step, StepName: component}),
		r.Host.PutAssets(ctx, jobID, step),
	)
}

// MoveOn has the job finish a component's step, leaving that step's assets, and start the next.
func (r *Rig) MoveOn(ctx context.Context, jobID, component string) error {
	next := r.Config.Components[component].Step + 1
	return errors.Join(r.Host.PutAssets(ctx, jobID, next), r.Host.MoveJob(ctx, jobID, next, fmt.Sprint("step-", next)))
}

// RunSchedules completes a run of each scheduled workflow that is due.
func (r *Rig) RunSchedules() {
	for _, component := range r.Config.OfKind(config.KindWorkflow) {
		if every := component.Workflow.Every.Duration; every > 0 && r.Clock.Since(r.lastScan[component.Name]) >= every {
			r.lastScan[component.Name] = r.Clock.Now()
			r.AddRun(component.Name, "", localaws.RunCompleted)
		}
	}
}

// AddRun starts a run of a workflow component, for a job if one is named, and returns its id. Its second step has the run's status.
func (r *Rig) AddRun(component, jobID string, status localaws.RunStatus) string {
	workflow, event := r.Config.Components[component].Workflow, localaws.Event{Name: "tick"}
	if jobID != "" {
		event.Name = workflow.Event
		event.Data, _ = json.Marshal(map[string]string{workflow.JobField: jobID}) // strings always encode
	}
	return r.Cloud.AddRun(localaws.Run{
		AppID: r.Config.Inngest.App, FunctionID: workflow.Function, EventID: r.Cloud.AddEvent(event), Status: status,
		Steps: []localaws.Step{{Name: "prepare"}, {Name: "work", Status: status}},
	})
}

// FailRun ends a run in its last step, with its own retries used up.
func (r *Rig) FailRun(id, message string) {
	r.Cloud.UpdateRun(id, func(run *localaws.Run) {
		run.Output, _ = json.Marshal(map[string]string{"name": "Error", "message": message}) // strings always encode
		if len(run.Steps) > 0 {
			run.Steps[len(run.Steps)-1].Status = localaws.RunFailed
		}
	})
	r.Cloud.SetRunStatus(id, localaws.RunFailed)
}

// AddInstance launches a Spot instance of an EC2 component for a job, and returns its id.
func (r *Rig) AddInstance(component, jobID string) string {
	settings := r.Config.Components[component].EC2
	tags := maps.Clone(settings.Tags)
	tags[settings.JobTag] = jobID
	return r.Cloud.AddInstance(localaws.Instance{
		ImageID: "ami-0123456789abcdef0", Type: "g5.2xlarge", Spot: true, Tags: tags, UserData: "#!/bin/sh\nrender " + jobID + "\n",
		ProfileARN: "arn:aws:iam::" + localaws.Account + ":instance-profile/" + settings.Role,
		SubnetID:   "subnet-0123456789abcdef0", SecurityGroups: []string{"sg-0123456789abcdef0"},
		Volumes: []localaws.Volume{{Device: "/dev/xvda", SizeGiB: 200}},
	})
}

// Beat writes an instance's heartbeat, as of now.
func (r *Rig) Beat(ctx context.Context, beat heartbeat.Beat) error {
	beat.LastSeen, beat.ExpiresAt = r.Clock.Now(), r.Clock.Now().Add(heartbeat.Lifetime)
	return r.Heartbeats().Put(ctx, beat)
}

// Heartbeats is the table as an instance reaches it.
func (r *Rig) Heartbeats() *heartbeat.Table {
	return heartbeat.NewTable(dynamodb.NewFromConfig(r.SDK("instance")), r.Config.Tables.Heartbeats)
}

// WarnOfReclaim sends the poller EC2's two-minute warning for a Spot instance.
func (r *Rig) WarnOfReclaim(ctx context.Context, instanceID string) error {
	_, err := r.Poller.Invoke(ctx, fmt.Appendf(nil, `{"source":%q,"detail-type":%q,"time":%q,"detail":{"instance-id":%q,"instance-action":"terminate"}}`,
		poller.EC2Source, poller.SpotWarning, r.Clock.Now().Format(time.RFC3339), instanceID))
	return err
}

// CountInLambda adds to one of a worker's metrics, which Lambda also sums for the account.
func (r *Rig) CountInLambda(component, metric string, n float64) {
	function := map[string]string{"FunctionName": r.Config.Components[component].Lambda.Function}
	for _, dimensions := range []map[string]string{function, nil} {
		r.Cloud.PutMetric(localaws.Datapoint{Namespace: "AWS/Lambda", Metric: metric, Dimensions: dimensions, Value: n})
	}
}
