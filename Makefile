VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
PLATFORMS := linux-amd64 linux-arm64 darwin-amd64 darwin-arm64
ENV_FILE ?= local.env
PACKAGES ?= ./...

.PHONY: help test soak lint synth bench dist deflake presubmit invoke

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "  %-10s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

test: ## Run the tests; those that need Node are skipped without it
	go test ./...

soak: ## Run the storms at full size, 10,000 crash schedules, and the simulation without each guard
	go test -count=1 -timeout 30m ./test/acceptance -full
	go test -count=1 -timeout 90m ./test/simulation -schedules 10000 -guards -v

lint: workers/node/node_modules ## Run go vet, golangci-lint and the Node kit's type check
	go vet ./... && golangci-lint run --allow-serial-runners
	cd bench && go vet ./... && golangci-lint run --allow-serial-runners
	cd workers/node && npm run --silent check

synth: ## Write cdk.out/*.template.json; needs Node, but no AWS account
	go run ./infra

bench: ## Compare the forwarder and the cold starts with their alternatives, then run the Go benchmarks
	cd bench && go run ./forwarder
	cd bench && go run ./startup
	go test -p 1 -run '^$$' -bench . -benchmem $(PACKAGES)

dist: ## Build the CLI for Linux and macOS into dist/
	for platform in $(PLATFORMS); do \
		CGO_ENABLED=0 GOOS=$${platform%-*} GOARCH=$${platform#*-} go build -trimpath \
			-ldflags '-s -w -X main.version=$(VERSION)' -o dist/sentinel-$$platform ./cmd/sentinel || exit; \
	done

deflake: ## Repeat the tests, shuffled and under the race detector, until one fails (PACKAGES=./...)
	while :; do go test -race -shuffle=on -count=1 $(PACKAGES) || exit; done

presubmit: ## Run everything that CI runs
	.ci/run

invoke: ## Run FUNCTION=poller on EVENT=events/poller-schedule.json in SAM, against `sentinel local --env-file local.env`
	go run ./scripts/invoke -function '$(FUNCTION)' -event '$(EVENT)' -env-file '$(ENV_FILE)'

workers/node/node_modules: workers/node/package-lock.json
	cd workers/node && npm ci --no-audit --no-fund
	touch $@
