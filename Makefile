# Pinned tools. internal/enginetest lists the same engines and model, and finds them in CACHE.
BUILDS         := 6441 7700 8646 9222
LINT_VERSION   := 2.12.2
OLLAMA_VERSION := 0.24.0
MODEL          := HuggingFaceTB/SmolLM2-135M-Instruct

OS         := $(shell go env GOOS)
USER_CACHE := $(if $(filter darwin,$(OS)),$(HOME)/Library/Caches,$(or $(XDG_CACHE_HOME),$(HOME)/.cache))
CACHE      := $(abspath $(or $(LLAMASWEEP_ENGINES),$(USER_CACHE)/llamasweep-dev))
ENGINES    := $(BUILDS:%=$(CACHE)/b%/bin/llama-server)
TRAINED    := $(CACHE)/models/$(notdir $(MODEL))-F16.gguf
LINT       := $(CACHE)/lint-$(LINT_VERSION)/bin/golangci-lint
OLLAMA     := $(CACHE)/ollama-$(OLLAMA_VERSION)/bin/ollama
CONDA      := $(firstword $(foreach client,micromamba mamba conda,$(shell command -v $(client))) $(MAMBA_EXE) $(CONDA_EXE))
VERSION    ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)

export LLAMASWEEP_ENGINES := $(CACHE)
# The linter's cache holds absolute paths, so one shared between checkouts reports on the wrong files.
export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/lint-cache
# go-nvml binds calls that its header deprecates, at a page of warnings a build.
export CGO_CFLAGS := $(shell go env CGO_CFLAGS) -Wno-deprecated-declarations

.PHONY: build demo test tools browser checkers model lint dist chaos soak test-slurm
.DELETE_ON_ERROR:

build:
	go build -o bin/llamasweep ./cmd/llamasweep

# Uses the llama-server on PATH, or else the newest pinned one.
demo: build $(if $(shell command -v llama-server),,$(lastword $(ENGINES)))
	PATH="$$PATH:$(dir $(lastword $(ENGINES)))" bin/llamasweep demo

test: tools lint
	go test -timeout 30m ./...

lint: $(LINT)
	go vet -tags slurm ./...
	go build ./...
	CGO_ENABLED=0 go build ./...
	CGO_ENABLED=0 GOOS=darwin GOARCH=arm64 go build ./...
	$(LINT) run

tools: $(ENGINES) $(OLLAMA) $(LINT) browser checkers model

# $(call install,PACKAGE,ADVICE) makes the conda environment whose bin folder holds the target.
define install
@test -n "$(CONDA)" || { echo "Installing $(1) needs micromamba, mamba or conda on PATH.$(2)" >&2; exit 1; }
rm -rf "$(dir $(@D))"
"$(CONDA)" create --quiet --yes --prefix "$(abspath $(dir $(@D)))" --override-channels --channel conda-forge "$(1)"
endef

$(ENGINES): $(CACHE)/b%/bin/llama-server:
	$(call install,llama.cpp=$*=cpu*, For the demo any llama-server on PATH will do: build llama.cpp or run 'brew install llama.cpp'.)

$(OLLAMA):
	$(call install,ollama=$(OLLAMA_VERSION)=cpu*)

$(LINT):
	$(call install,golangci-lint=$(LINT_VERSION))

# The trained model. Tests make other quantizations from it as they need them.
model: $(TRAINED)
$(TRAINED): | $(lastword $(ENGINES))
	mkdir -p "$(@D)"
	go run ./internal/hfmodel $(MODEL) "$@.f32"
	"$(dir $|)llama-quantize" "$@.f32" "$@.part" F16 >"$@.log" 2>&1 || { tail "$@.log" >&2; exit 1; }
	mv "$@.part" "$@"
	rm "$@.f32" "$@.log"

# $(call debian,PROGRAMS,PACKAGES) installs Debian's packages unless all the programs are there.
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
define debian
@for program in $(1); do PATH="$$PATH:/usr/sbin" command -v $$program >/dev/null && continue; \
	command -v apt-get >/dev/null || { echo "The tests need $$program on PATH." >&2; exit 1; }; \
	$(SUDO) apt-get update -qq && \
	$(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends $(2) || exit; \
done
endef

# The report's tests open it in a browser.
browser:
	$(call debian,chromium,chromium)

# The exports' tests apply a patch, and on Linux have systemd's parser read a unit. They start no systemd.
checkers:
	$(call debian,patch,patch)
	$(if $(filter linux,$(OS)),$(call debian,systemd-analyze,systemd))

# NVML needs cgo, so the Linux archive is built on Linux, for that machine's processor.
PLATFORMS := $(if $(filter linux,$(OS)),linux-$(shell go env GOARCH)) darwin-arm64 darwin-amd64

dist:
	rm -rf dist
	set -e; for platform in $(PLATFORMS); do \
		name=llamasweep-$(VERSION)-$$platform; \
		case $$platform in linux-*) cgo=1;; *) cgo=0;; esac; \
		CGO_ENABLED=$$cgo GOOS=$${platform%-*} GOARCH=$${platform#*-} \
			go build -trimpath -ldflags "-s -w -X main.version=$(VERSION)" -o dist/$$name/llamasweep ./cmd/llamasweep; \
		cp -R $(wildcard README.md LICENSE docs) dist/$$name; \
		mkdir dist/$$name/matrices; cp matrices/*.yaml dist/$$name/matrices; \
		tar -czf dist/$$name.tar.gz -C dist $$name; \
		rm -r dist/$$name; \
	done
	cd dist && $(if $(filter darwin,$(OS)),shasum -a 256,sha256sum) *.tar.gz > SHA256SUMS

# Times a whole sweep against its peers. BENCH holds more flags, such as BENCH="--model big.gguf --trials 3".
BENCHY := $(CACHE)/llama-benchy-0.4.0/bin/llama-benchy
.PHONY: bench
bench: build $(lastword $(ENGINES)) $(BENCHY)
	go run ./sweep/internal/bench --llamasweep bin/llamasweep --engine $(lastword $(ENGINES)) --benchy $(BENCHY) $(BENCH)

$(BENCHY):
	python3 -m venv "$(dir $(@D))"
	"$(@D)/pip" install --quiet llama-benchy==0.4.0

# Replays tune, TPE and random search on landscapes with noise. It needs no GPU.
SEEDS ?= 100
.PHONY: bench-tune bench-ledger
bench-tune:
	go test ./sweep/tune -run '^$$' -bench Replay -benchtime 1x -timeout 0 -seeds $(SEEDS)

# Times the commands that read a ledger of 100,000 measurements, and of ten times that.
bench-ledger: $(ENGINES)
	go test ./cmd/llamasweep -run '^$$' -bench LargeLedger -benchtime 1x -timeout 0

# Kills llamasweep or its server at 200 random points. SEED picks the points.
SEED ?= 1
chaos: $(ENGINES)
	go test ./cmd/llamasweep -run TestChaos -v -count 1 -timeout 1h -kills 200 -seed $(SEED)

soak: $(ENGINES)
	go test ./sweep -run TestSoak -v -count 1 -timeout 1h -launches 2000

# Runs a sweep on a two-node Slurm that the test starts on loopback.
test-slurm: $(ENGINES)
	$(call debian,sbatch slurmctld slurmd munged,slurmctld slurmd slurm-client munge)
	go test ./cmd/llamasweep -tags slurm -run TestSlurm -v -count 1 -timeout 30m

# Runs every fuzz target in turn.
FUZZ_TIME ?= 3m
.PHONY: fuzz
fuzz:
	@set -e; grep -r --include '*_test.go' -o '^func Fuzz[A-Za-z]*' . | sed 's|/[^/]*:func | |' | while read package target; do \
		echo "$$package $$target"; go test $$package -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZ_TIME) -fuzzminimizetime 10x; \
	done
