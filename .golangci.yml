version: "2"
linters:
  enable:
    - bodyclose
    - depguard
    - errorlint
    - exhaustive
    - gocritic
    - misspell
    - nolintlint
    - revive
    - sloglint
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    misspell:
      ignore-rules: [cancelled]
    nolintlint:
      require-explanation: true
      require-specific: true
    sloglint:
      no-global: all
    depguard:
      rules:
        core-is-pure:
          list-mode: strict
          files: ["**/pkg/alert/*.go", "!$test"]
          allow: [$gostd]
        the-library-stands-alone:
          files: ["**/pkg/**/*.go", "**/functions/**/*.go", "!$test", "!**/storetest/*.go"]
          deny:
            - { pkg: github.com/rrq-factory/sentinel/internal, desc: no function may link the CLI or the embedded AWS }
            - { pkg: github.com/rrq-factory/sentinel/infra, desc: no function may link the CDK }
            - { pkg: github.com/sivchari/kumo, desc: no function may link an emulator }
            - { pkg: github.com/aws/aws-cdk-go, desc: no function may link the CDK }
        wiring-comes-last:
          files: ["**/pkg/**/*.go", "!**/pkg/app/**/*.go", "!$test"]
          deny:
            - { pkg: github.com/rrq-factory/sentinel/pkg/app, desc: only a main may import the wiring }
        judging-logs-needs-no-aws:
          files: ["**/pkg/{config,redact,logline,detect,logfile,scan}/**.go", "!$test"]
          deny:
            - { pkg: github.com/aws/aws-sdk-go-v2, desc: these packages work offline }
            - { pkg: github.com/rrq-factory/sentinel/pkg/store, desc: these packages work offline }
        data-moves-one-way:
          # The exceptions are listed, so that a new package is bound too.
          files: ["**/pkg/**/*.go", "!**/pkg/{respond,app/handler,doctor,eval}/*.go", "!$test"]
          deny:
            - { pkg: github.com/rrq-factory/sentinel/pkg/respond, desc: what observes or records never responds }
            - { pkg: github.com/rrq-factory/sentinel/pkg/plan, desc: what observes or records never plans }
            - { pkg: github.com/rrq-factory/sentinel/pkg/remedy, desc: what observes or records never acts }
            - { pkg: github.com/rrq-factory/sentinel/pkg/notify, desc: what observes or records never texts }
        responding-reads-the-table:
          files: ["**/pkg/{respond,survey,plan,remedy,notify}/*.go", "!$test"]
          deny:
            - { pkg: github.com/rrq-factory/sentinel/pkg/intake, desc: a response starts from a stored alert }
            - { pkg: github.com/rrq-factory/sentinel/pkg/check, desc: a response starts from a stored alert }
            - { pkg: github.com/rrq-factory/sentinel/pkg/forward, desc: a response starts from a stored alert }
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
