# SENTINEL's profile for RRQ, an automated video factory.
name: rrq

# shadow records what SENTINEL would do. Name an operator, then move to review or auto.
mode: shadow
operator:
  # phone: "+1 202 555 0100"
  # email: oncall@example.com
  console: Mission Control

tables:
  alerts: sentinel-alerts
  heartbeats: ec2-heartbeats

telemetry:
  service: rrq-content-factory

brief:
  time: "08:45"
  timeZone: UTC

inngest:
  app: rrq-content-factory

# RRQ's table declarations and its code disagree on some keys, so both shapes are listed.
host:
  jobs:
    table: production-jobs
    keys:
      - { jobId: "{jobId}" }
      - { pk: JOB, sk: "{jobId}" }
  # Nothing in RRQ writes this table yet. SENTINEL is idle until one of its rows is on autopilot.
  channels:
    table: channel-settings
    keys:
      - { channelId: "{channelId}" }
      - { userId: "{userId}" }
    autopilot: [AUTOPILOT, AUTOPILOT_MODE]
  users:
    table: user-settings
  inbox:
    table: notifications

components:
  audio-gen:
    lambda: { function: rrq-audio-gen, timeout: 5m }
    step: 7
    actions: [RESTART_LAMBDA, ROTATE_ACCOUNT, RETRY_S3_WRITE, RERUN_WORKFLOW, ABORT_JOB]
  # RRQ runs these three side by side, and goes on without any that fails.
  research-visual:
    lambda: { function: rrq-research-visual, timeout: 5m }
    step: 8
    optional: true
    actions: [RESTART_LAMBDA, RETRY_S3_WRITE, RERUN_WORKFLOW, SKIP_STEP]
  visual-gen:
    lambda: { function: rrq-visual-gen, timeout: 10m }
    step: 8
    optional: true
    actions: [RESTART_LAMBDA, RETRY_S3_WRITE, RERUN_WORKFLOW, ABORT_JOB]
  code-agent:
    lambda: { function: rrq-code-agent, timeout: 2m, logTag: tony }
    step: 8
    optional: true
    actions: [RESTART_LAMBDA, RETRY_S3_WRITE, RERUN_WORKFLOW]
  av-sync:
    lambda: { function: rrq-av-sync, timeout: 15m }
    step: 10
    actions: [RESTART_LAMBDA, RETRY_S3_WRITE, RERUN_WORKFLOW, ABORT_JOB]
  shorts-gen:
    lambda: { function: rrq-shorts-gen, timeout: 10m }
    step: 12
    actions: [RESTART_LAMBDA, RETRY_S3_WRITE, RERUN_WORKFLOW]
  uploader:
    lambda: { function: rrq-uploader, timeout: 5m }
    step: 13
    unsafeToRepeat: true # a second run can publish a second copy
    workflowStep: upload

  # Set agent: true on each once its user data runs `sentinel heartbeat`.
  # RRQ's source launches only the portrait instance: tag the other two as below. It names the
  # instance profile, rrq-ec2-profile, but not the role inside it: check role before relaunching.
  avatar-gen-ec2:
    ec2: { tags: { Project: rrq, Worker: skyreels }, role: rrq-ec2-role, agent: false, silence: 15m }
    step: 8
    actions: [RELAUNCH_EC2, RERUN_WORKFLOW]
  broll-gen-ec2:
    ec2: { tags: { Project: rrq, Worker: wan2 }, role: rrq-ec2-role, agent: false, silence: 15m }
    step: 8
    actions: [RELAUNCH_EC2, RERUN_WORKFLOW]
  portrait-gen-ec2:
    ec2: { tags: { Project: rrq, Worker: flux-portrait }, role: rrq-ec2-role, agent: false, silence: 10m }
    actions: [RELAUNCH_EC2, RERUN_WORKFLOW, SKIP_STEP]

  inngest-createVideoWorkflow:
    workflow: { function: create-video-workflow, event: pipeline/job.started, jobField: jobId }
    actions: [RERUN_WORKFLOW]
  inngest-qeonWorkflow:
    workflow: { function: qeon-produce-workflow, event: agent/qeon.produce, jobField: briefId, maxStep: 20m }
    actions: [RERUN_WORKFLOW]
  inngest-rexScanWorkflow:
    workflow: { function: rex-scan-workflow, every: 30m, maxRun: 20m }
    actions: [RERUN_WORKFLOW]
  # Nothing in RRQ starts Regum after a scan yet, so each greenlight raises a MEDIUM alert until something does.
  inngest-regumWorkflow:
    workflow:
      function: regum-schedule-workflow
      follows: { component: inngest-rexScanWorkflow, when: greenlights, within: 30m }

  dynamo-production-jobs:
    table: { name: production-jobs }
  dynamo-pipeline-state:
    table: { name: pipeline-state }
  dynamo-rex-watchlist:
    table: { name: rex-watchlist }

  s3-content-factory-assets:
    bucket:
      name: content-factory-assets
      assets:
        - { key: "jobs/{jobId}/audio/voiceover.mp3", producer: audio-gen }
        - { key: "jobs/{jobId}/final_youtube.mp4", producer: av-sync }

  elevenlabs:
    elevenlabs:
      accounts: ["1", "2", "3", "4"]
      usageTable: elevenlabs-usage
      usageKeys:
        - { accountId: "{accountId}", monthKey: "{month}" }
        - { accountId: "{accountId}", date: "{month}" }
