export PATH := $(CURDIR)/.tools/moto/bin:$(CURDIR)/.tools/opentofu/bin:$(CURDIR)/.tools/golangci-lint/bin:$(CURDIR)/.tools/actionlint/bin:$(PATH)

# Inlining and debug data double the compile time of these generated clients, which mostly wait for the network.
LEAN = -l -dwarf=false
export GOFLAGS := $(shell go env GOFLAGS) '-gcflags=github.com/aws/aws-sdk-go-v2/service/ec2=$(LEAN)' '-gcflags=google.golang.org/api/compute/v1=$(LEAN)'

# The packages with goroutines of their own. The tests of serve also run fallback, and the adapters.
RACE_PACKAGES = ./internal/apply ./internal/drive ./internal/sandbox ./internal/serve

.PHONY: reference build dist demo rehearsal test exhaustive integration vendor-clis conformance soak fuzz race lint bench microbench spotbench clean

build:
	go build -o bin/drover ./cmd/drover

# Archives and packages in dist/. VERSION= stamps them, TARGETS="linux/amd64" narrows them, and IMAGE=true also builds the image.
VERSION ?= $(shell bin/drover version | awk '{print $$2; exit}')
TARGETS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
dist: build
	scripts/install-tools goreleaser
	VERSION='$(VERSION)' TARGETS='$(TARGETS)' .tools/goreleaser/bin/goreleaser release --snapshot --clean --parallelism 1 $(if $(IMAGE),,--skip=docker)

demo: build
	bin/drover apply --sandbox --yes -f examples/routers.yaml

# The sandbox, with a Kubernetes control plane whose nodes are its machines.
LISTEN ?= 127.0.0.1:8080
rehearsal: build
	scripts/install-tools kubernetes
	go run ./internal/testkit/rehearsal -listen $(LISTEN)

# The tests that play hundreds of histories, or run very large fleets.
EXHAUSTIVE = Histories$$|OppositeApplies|PlantedBugs|TheOldFileApplied|WhereverARunIsKilled|(After|To|At)(Any|Every)Write|AnyRequestForTheLock|GeneratedHistory|LargePlans|OnAResumedRun|RareOverlaps|BesideARunOfTheSameFile|AKilledBalancedRoll|AHistoryReplays|StackedChanges

# -count=1, because the test cache cannot see the binary that e2e builds. Many tests wait for a process, so more run at once than there are cores.
test:
	go test -count=1 -timeout 20m -parallel 4 -skip '$(EXHAUSTIVE)' ./...

exhaustive:
	go test -count=1 -timeout 20m -run '$(EXHAUSTIVE)' ./e2e ./internal/simulation ./internal/testkit/spotbench

integration:
	scripts/install-tools moto opentofu kubernetes helm actionlint
	go test -count=1 -timeout 20m -tags integration -run 'OutsidePrograms|Moto|Tofu|Kubernetes|^TestAction' ./e2e

# Real gcloud and aws against the sandbox. They are too large for CI.
vendor-clis:
	scripts/install-tools gcloud aws
	CI=true PATH="$(CURDIR)/.tools/gcloud/bin:$(CURDIR)/.tools/aws/bin:$$PATH" go test -count=1 -tags integration -run VendorCLIs ./e2e

# On a real account, and only as ARGS say: see docs/contributing/testing.md.
conformance: build
	go test -c -o bin/conformance ./e2e
	bin/conformance -test.run '^TestRealAccount$$' -test.v -drover bin/drover $(ARGS)

# Each soak plays histories that no earlier one has, unless SEED= names the first.
HISTORIES ?= 20000
ifndef SEED
SEED := $(shell od -An -N4 -tu4 /dev/urandom | tr -d ' ')00000
endif
soak:
	@echo "to play these again: make soak SEED=$(SEED) HISTORIES=$(HISTORIES)"
	go test -count=1 -timeout 0 -v ./internal/simulation -run 'Histories$$' -histories $(HISTORIES) -seed $(SEED)

FUZZTIME ?= 30s
fuzz:
	scripts/fuzz $(FUZZTIME) $(FUZZ)

race:
	go test -race $(RACE_PACKAGES)

# Writes the pages of keys and commands anew.
reference:
	UPDATE_SCRIPTS=1 go test -count=1 ./internal/cli -run Reference

lint:
	scripts/install-tools golangci-lint
	@unformatted=$$(gofmt -l cmd internal e2e); test -z "$$unformatted" || { echo "gofmt: $$unformatted"; exit 1; }
	go mod tidy -diff
	go vet -tags integration ./...
	golangci-lint run

# drover beside OpenTofu, into docs/. FLEETS="gce:100 aws:10" and TOOLS=drover measure a part again.
bench: build
	scripts/install-tools opentofu
	go run ./internal/testkit/bench $(if $(FLEETS),-fleets "$(FLEETS)") $(if $(TOOLS),-tools "$(TOOLS)")


# TRACE=DIR plays a recorded history. SIZE=, PLATFORM=gce, LAYOUT=per-zone, NOTICES=false, FALLBACK=false and DAYS= change what is played.
spotbench:
	@go test -c -o bin/spotbench ./internal/testkit/spotbench
	@bin/spotbench -test.run '^TestMeasure$$' -measure -trace "$(TRACE)" -size $(or $(SIZE),3) -platform $(or $(PLATFORM),aws) \
		-layout $(or $(LAYOUT),regional) -fallback "$(or $(FALLBACK),true)" -notices=$(or $(NOTICES),true) -days $(or $(DAYS),0)

microbench:
	go test -run '^$$' -bench . -benchtime 5x ./e2e
	go test -count=1 -timeout 0 ./internal/simulation -run RollOfAThousand -measure -v

clean:
	rm -rf bin dist .drover .tools
