package demo

import (
	"context"
	"errors"
	"time"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/internal/rig"
	"github.com/rrq-factory/sentinel/internal/seed"
)

const production = "inngest-qeonWorkflow"

func always(err error) rig.Work { return func(context.Context, *rig.Run) error { return err } }

// once fails, and does its work when it is run again.
func (s *stage) once(component, failure string) rig.Work {
	return func(ctx context.Context, run *rig.Run) error {
		if !run.Rerun {
			return errors.New(failure)
		}
		return s.Host.PutAssets(ctx, s.job, s.Config.Components[component].Step+1)
	}
}

var workerScenarios = []scenario{
	{"recovery", "av-sync loses a connection. It is run again with its saved input, and succeeds.", func(s *stage) {
		s.run("av-sync", s.once("av-sync", "fetch failed: read ECONNRESET"))
	}},
	{"retry-fails", "shorts-gen times out, and so does its one retry. The owner is woken.", func(s *stage) {
		s.run("shorts-gen", func(context.Context, *rig.Run) error {
			s.Advance(s.Config.Components["shorts-gen"].Lambda.Timeout.Duration)
			return rig.TimedOut
		})
	}},
	{"medium", "audio-gen falls back to another voice and finishes. That is MEDIUM: a notice, and no text.", func(s *stage) {
		s.run("audio-gen", func(_ context.Context, run *rig.Run) error {
			run.Log("WARN", "ElevenLabs plan limit - falling back to Edge-TTS")
			return nil
		})
	}},
	{"manual-channel", "av-sync fails for a channel that is not on autopilot. Its logs are forwarded, and it is left alone.", func(s *stage) {
		s.do(s.AddTenant(s.ctx, rig.Tenant{Channel: rig.Demo.Channel, User: rig.Demo.User, Phone: rig.Demo.Phone, Mode: seed.Manual}))
		s.run("av-sync", always(errors.New("fetch failed: read ECONNRESET")))
	}},
	{"self-healed", "shorts-gen fails while its workflow is still retrying. SENTINEL waits, and the retry works.", func(s *stage) {
		s.AddRun(production, s.job, localaws.RunRunning)
		s.run("shorts-gen", always(errors.New("socket hang up")))
		s.pass(2 * time.Minute)
		s.do(s.MoveOn(s.ctx, s.job, "shorts-gen"))
		s.pass(2 * time.Minute)
	}},
	{"unsafe-to-repeat", "The uploader fails, and the video may be up already. It is never run again.", func(s *stage) {
		s.run("uploader", always(errors.New("YouTube API error 503: Backend Error")))
	}},
	{"rotate-account", "A voice account is spent. It is marked, and audio-gen runs again on another.", func(s *stage) {
		s.Cloud.UseVoice(rig.VoiceKey("1"), rig.VoiceLimit)
		s.run("audio-gen", func(ctx context.Context, _ *rig.Run) error {
			if used, err := s.Host.Usage(ctx, "1"); err != nil || used < rig.VoiceLimit {
				return errors.New(`ElevenLabs API error 401: {"detail":{"status":"quota_exceeded"}}`)
			}
			s.Cloud.UseVoice(rig.VoiceKey("2"), 1800)
			return nil
		})
	}},
	{"upload-fails", "S3 turns av-sync's upload away. It is run again, and the video is checked to be there.", func(s *stage) {
		s.run("av-sync", s.once("av-sync", "S3 PutObject failed: SlowDown: Please reduce your request rate."))
	}},
	{"asset-missing", "audio-gen reports success but leaves no voiceover. The poller notices, and has it written.", func(s *stage) {
		s.run("audio-gen", func(ctx context.Context, run *rig.Run) error {
			if !run.Rerun {
				return nil
			}
			return s.Host.PutAssets(ctx, s.job, 8)
		})
		s.do(s.Host.CompleteStep(s.ctx, s.job))
		s.pass(4 * time.Minute)
	}},
	{"skip-step", "research-visual runs out of memory. The job can do without it, and goes on.", func(s *stage) {
		s.run("research-visual", always(rig.OutOfMemory))
		s.do(s.MoveOn(s.ctx, s.job, "research-visual"))
		s.pass(2 * time.Minute)
	}},
	{"abort-job", "A diagram can never be parsed. The job is ended, and the owner told in-app.", func(s *stage) {
		s.run("visual-gen", always(errors.New("mermaid: Parse error on line 3: Expecting 'SQE', got 'PS'")))
	}},
}
