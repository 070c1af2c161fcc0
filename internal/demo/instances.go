package demo

import (
	"context"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/pkg/heartbeat"
	"github.com/rrq-factory/sentinel/pkg/telemetry"
)

// launch starts an instance for the job, which beats once and is seen by one poll.
func (s *stage) launch(component string) string {
	s.jobAt(component)
	id := s.AddInstance(component, s.job)
	s.do(s.Beat(s.ctx, heartbeat.Beat{InstanceID: id, JobID: s.job, Component: component}))
	s.do(s.Poll(s.ctx))
	return id
}

// bootNewest has the newest instance come up and beat.
func (s *stage) bootNewest() {
	instances := s.Cloud.Instances()
	newest := instances[len(instances)-1].ID
	s.Advance(time.Minute)
	s.Cloud.SetInstanceState(newest, "running")
	s.do(s.Beat(s.ctx, heartbeat.Beat{InstanceID: newest, JobID: s.job}))
	s.pass(time.Minute)
}

var instanceScenarios = []scenario{
	{"no-heartbeat", "A GPU instance falls silent. It is replaced, and the alert resolves on the new one's heartbeat.", func(s *stage) {
		s.launch("broll-gen-ec2")
		s.Advance(14 * time.Minute)
		s.pass(2 * time.Minute)
		s.bootNewest()
	}},
	{"spot-reclaimed", "EC2 takes a Spot instance back. The warning alone sets off its replacement.", func(s *stage) {
		id := s.launch("avatar-gen-ec2")
		s.Advance(5 * time.Minute)
		s.do(s.WarnOfReclaim(s.ctx, id))
		s.do(s.Drain(s.ctx))
		s.bootNewest()
	}},
	{"hang-no-capacity", "An instance is alive but stuck, and EC2 has no room for another. The owner is woken.", func(s *stage) {
		id, started := s.launch("broll-gen-ec2"), s.Clock.Now()
		s.Cloud.Inject(localaws.Fault{Operation: "RunInstances", Status: 500, Code: "InsufficientInstanceCapacity"})
		s.Advance(31 * time.Minute)
		s.do(s.Beat(s.ctx, heartbeat.Beat{InstanceID: id, JobID: s.job, StartedAt: started, ProgressAt: started}))
		s.RunSchedules()
		s.do(s.Poll(s.ctx))
	}},
	{"clean-finish", "An instance finishes under the heartbeat agent and signs off. Its lingering row raises nothing.", func(s *stage) {
		s.jobAt("avatar-gen-ec2")
		id := s.AddInstance("avatar-gen-ec2", s.job)
		s.do(s.runAgent("avatar-gen-ec2", id))
		s.Cloud.SetInstanceState(id, "terminated")
		s.Advance(16 * time.Minute)
		s.pass(2 * time.Minute)
	}},
}

// runAgent runs the real agent, beside a stand-in for nvidia-smi, around a command that ends after the first GPU reading.
func (s *stage) runAgent(component, instanceID string) error {
	dir, err := os.MkdirTemp("", "sentinel-demo")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	smi := filepath.Join(dir, "nvidia-smi")
	if err := os.WriteFile(smi, []byte("#!/bin/sh\necho '0, 18432, 23028, 97'\n"), 0o700); err != nil {
		return err
	}
	command := exec.CommandContext(s.ctx, "cat")
	input, err := command.StdinPipe()
	if err != nil {
		return err
	}
	// Where the stand-in cannot be run, no reading comes.
	defer time.AfterFunc(2*time.Second, func() { input.Close() }).Stop()
	runtime := s.Runtime("instance")
	agent := heartbeat.Agent{
		JobID: s.job, Component: component, Clock: s.Clock, Log: slog.New(slog.DiscardHandler), Machine: heartbeat.Machine{NvidiaSMI: smi},
		Gauges: closeOnFlush{telemetry.New(runtime, runtime.Secrets(), "agent"), input},
		Connect: func(context.Context) (heartbeat.Destination, error) {
			return heartbeat.Destination{InstanceID: instanceID, Table: s.Heartbeats()}, nil
		},
	}
	_, err = agent.Run(s.ctx, command, nil)
	return err
}

type closeOnFlush struct {
	*telemetry.Telemetry
	input io.Closer
}

func (c closeOnFlush) Flush(ctx context.Context) {
	c.Telemetry.Flush(ctx)
	c.input.Close()
}
