TAGS := urfave_cli_no_docs
TOOLS := $(or $(FLEET_LAB_TOOLS),/var/cache/fleet-lab)/bin
SHELL_PROGRAMS = .ci/run $(wildcard scripts/*) $(shell find examples test -name '*.sh')
# Go joins these and sets their variables, which test/style checks in shellcheck's place.
SHELL_PARTS = $(shell find gpuprobe internal remote -name '*.sh')

# Narrow a run with, say: make test PACKAGES=./test/e2e/ssh TESTFLAGS='-run Upload -v'
PACKAGES := ./...
TESTFLAGS :=

.PHONY: build dist dist-check test test-docker29 screenshots manual soak lint demo lab lab-program bench ray

build:
	rm -rf bin/helpers
	GOOS= GOARCH= go run ./internal/bootstrap/helperbuild/cmd/overlay bin/helpers
	CGO_ENABLED=0 go build -tags $(TAGS) -overlay bin/helpers/overlay.json -o bin/fleet .

# It takes VERSION=v1.2.0 and PLATFORMS='linux/amd64 darwin/arm64'.
dist:
	@scripts/setup dist
	scripts/dist

dist-check: lab-program
	@scripts/setup dist-check
	scripts/dist-check

# Tests spend some of their time waiting, so one package more than there are cores runs at once.
LAB_TEST = FLEET_LAB=require FLEET_LAB_FULL=$(FULL) GORACE="atexit_sleep_ms=0 $$GORACE" \
	go test -count=1 -vet=off -p $$(($$(nproc) + 1)) -exec "'$(CURDIR)/scripts/as-root'"

test:
	@scripts/setup test
	go mod download
	$(LAB_TEST) -race -timeout 60m $(PACKAGES) $(TESTFLAGS)

# The tests that use Docker, with Docker 29 on every host, and those with the tag docker29, which need both versions.
test-docker29: PACKAGES := ./test/lab $(addprefix ./test/e2e/,runtimes deploy run batch rollout engines)
test-docker29:
	@scripts/setup test docker29
	go mod download
	FLEET_LAB_DOCKER=29 $(LAB_TEST) -race -tags docker29 -timeout 60m $(PACKAGES) $(TESTFLAGS)

screenshots:
	@mkdir -p bin/screenshots
	$(MAKE) test PACKAGES=./test/e2e/web TESTFLAGS="-run EveryScreen -screenshots '$(CURDIR)/bin/screenshots'"

# Writes the command reference, and the real output into the tutorial and the guides.
manual:
	go test ./internal/cli -run Reference -update
	$(MAKE) test PACKAGES=./test/e2e/manual TESTFLAGS=-update

# With SEED=0 it chooses a seed.
SEED := 0
STEPS := 500
soak:
	@scripts/setup test
	go mod download
	$(LAB_TEST) -timeout 0 ./test/soak -v -run 'TestSoak$$' -seed $(SEED) -steps $(STEPS) $(TESTFLAGS)

# Narrow it with, say: make fuzz FUZZ=HostFile FUZZTIME=5m
FUZZTIME := 20s
fuzz:
	scripts/fuzz $(FUZZTIME) '$(FUZZ)'

# As fleet is built, so that the lab finds it compiled.
lint: export CGO_ENABLED = 0
# A cache that another checkout has filled names that one's files, and their exclusions are then missed.
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/bin/lint-cache
lint:
	@scripts/setup lint
	@unformatted=$$(gofmt -l .) && test -z "$$unformatted" || { echo "gofmt would change: $$unformatted"; exit 1; }
	go vet -tags $(TAGS),docker29 ./...
	PATH="$(TOOLS):$$PATH" golangci-lint run --build-tags $(TAGS),docker29
	shellcheck $(SHELL_PROGRAMS)
	shellcheck --shell=sh --exclude=SC2154 $(SHELL_PARTS)
	go mod tidy -diff
	GOOS=darwin go build ./...
	GOOS=windows go build ./...

demo: lab-program
	@scripts/as-root bin/lab demo

lab: lab-program
	@scripts/as-root bin/lab shell

# Narrow a run with, say: make bench BENCHFLAGS='-runs 3 exec deploy'
bench:
	@scripts/setup bench
	@go mod download
	@CGO_ENABLED=0 go build -o bin/bench ./test/bench
	@scripts/as-root bin/bench $(BENCHFLAGS)

ray: lab-program
	@scripts/setup ray
	@scripts/as-root bin/lab ray $(dir $(TOOLS))ray

# The lab has no network, so the modules that it builds fleet from are fetched first.
lab-program:
	@scripts/setup demo
	@go mod download
	@CGO_ENABLED=0 go build -o bin/lab ./test/lab/cmd/lab
