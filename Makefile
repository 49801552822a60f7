# docs/install.md and CONTRIBUTING.md describe these targets.

PREFIX ?= /usr/local
BIN ?= bin
DIST ?= dist
MPI ?= any
PACKAGES ?= ./...
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)

# go-nvml binds calls that its own header deprecates, and the warnings would fill the screen.
export CGO_CFLAGS ?= -O2 -g -Wno-deprecated-declarations

COLLECTIVES := all_reduce all_gather broadcast reduce_scatter reduce alltoall alltoallv scatter gather sendrecv hypercube
ALIASES := $(COLLECTIVES:%=%_perf) $(COLLECTIVES:%=%_perf_mpi)
TUNER := libnccl-tuner-ncclrun.so
RECORDER := libnccl-profiler-ncclrun.so
ARCH = $(shell go env GOARCH)
ARM64_CC ?= aarch64-linux-gnu-gcc

TAGS := mpi
ifeq ($(MPI),any)
MPI_ENV := PKG_CONFIG_PATH="$(CURDIR)/packaging/any-mpi"
TAGS := mpi,anympi
else ifeq ($(MPI),mpich)
MPI_ENV := PKG_CONFIG_PATH="$(CURDIR)/packaging/mpich:$$PKG_CONFIG_PATH"
else ifneq ($(MPI),openmpi)
$(error MPI is any, openmpi or mpich, not $(MPI))
endif

# Go's build cache ignores what pkg-config says and the headers that it leads to, and would reuse another MPI's objects.
# A compiler flag that does nothing else (-D, the base of relative imports) keeps them apart.
MPI_PACKAGES := github.com/emer/empi/mpi github.com/ncclrun/ncclrun/internal/sys/mpi
MPI_ID := $$($(MPI_ENV) pkg-config --cflags --libs ompi | cat - internal/sys/mpi/loader/*.h | cksum | cut -d' ' -f1)
GO_FLAGS := -tags $(TAGS) $(MPI_PACKAGES:%=-gcflags=%=-D=mpi$(MPI_ID))
GO_BUILD := $(MPI_ENV) CGO_ENABLED=1 go build $(GO_FLAGS)

RUN_TESTS = RAPID_SEED=$${RAPID_SEED:-1} go run ./internal/testutil/runtests -tags mpi -timeout 25m $(TESTFLAGS)
# The end-to-end tests that time links take every core, which would starve the other packages' tests beside them.
ALL_BUT_E2E = $(filter-out ./test/e2e,$(patsubst github.com/ncclrun/ncclrun/%,./%,$(shell go list -tags mpi ./...)))
TESTED = $(if $(filter ./...,$(PACKAGES)),$(ALL_BUT_E2E) -then ./test/e2e,$(PACKAGES))
GPU_PACKAGES := ./collectives ./gpu ./internal/backend/nccl
CONCURRENT_PACKAGES := ./bootstrap ./internal/job/... ./internal/transport/... ./internal/measure ./internal/nccltests \
	./internal/command/check/judge ./internal/backend/stress

.PHONY: build tuner recorder kernels run test race race-build lint install dist dist-arm64 gpu-suite clean

build:
	@scripts/setup.sh $(MPI)
	@echo "building $(BIN)/ncclrun $(VERSION) with MPI=$(MPI)"
	@$(GO_BUILD) -ldflags "-X github.com/ncclrun/ncclrun/internal/cli.release=$(VERSION)" -o "$(BIN)/ncclrun" ./cmd/ncclrun
	@cd "$(BIN)" && for name in $(ALIASES); do ln -f ncclrun $$name || exit; done
	@$(MAKE) --no-print-directory tuner recorder

# NCCL unloads a plugin with its last communicator. nodelete keeps the tuner's table, and the recorder's file and thread.
BUILD_PLUGIN = $(CC) -std=gnu11 -O2 -Wall -Wextra $(CFLAGS) -shared -fPIC -fvisibility=hidden -pthread -Wl,-z,nodelete $(LDFLAGS)

tuner:
	@mkdir -p "$(BIN)"
	$(BUILD_PLUGIN) -o "$(BIN)/$(TUNER)" plugins/tuner/*.c

recorder:
	@mkdir -p "$(BIN)"
	$(BUILD_PLUGIN) -D_GNU_SOURCE -o "$(BIN)/$(RECORDER)" plugins/profiler/*.c -ldl

# With NCCL_HOME set, this compiles the device kernels against that NCCL's headers.
kernels: export NCCLRUN_TOOLS ?= $(CURDIR)/.tools
kernels:
	@scripts/setup.sh kernels
	CUDA_HOME="$$NCCLRUN_TOOLS/cuda" go generate ./...

run: build
	@command -v "$${MPIRUN:-mpirun}" >/dev/null || scripts/setup.sh openmpi
	@case $$(scripts/mpirun.sh --count-gpus) in \
	0) echo "No GPU here: running on the host back end."; set -- --backend host ;; \
	1) echo "One GPU here: both ranks share it."; set -- --share-gpu ;; \
	esac; \
	$(if $(filter mpich,$(MPI)),MPIRUN=$${MPIRUN:-$$(command -v mpiexec.mpich || echo mpiexec)}) \
	scripts/mpirun.sh --np 2 --program "$(BIN)/ncclrun" -- $(ARGS) "$$@"

test: build
	@scripts/setup.sh test
	NCCLRUN_BIN="$$(realpath "$(BIN)/ncclrun")" $(RUN_TESTS) $(TESTED)

# The stand-in driver must take the tests through most of the GPU packages.
# The judge's hit rates would take minutes here, and its other tests run the same goroutines.
race:
	@scripts/setup.sh test
	$(RUN_TESTS) -race -cover -skip TestSimulatedFleetsMeetTheTargets $(GPU_PACKAGES:%=-min-cover %=70) \
		$(GPU_PACKAGES) $(CONCURRENT_PACKAGES)

# This only fills Go's build cache for race.
race-build:
	go test -tags mpi -race -run '^$$' $(GPU_PACKAGES) $(CONCURRENT_PACKAGES) >/dev/null

# A cache shared with another checkout gives that one's paths, which the exclusions do not match.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/build/lint-cache
lint:
	@scripts/setup.sh lint
	go vet $(PACKAGES)
	go vet -tags mpi $(PACKAGES)
	$(MPI_ENV) go vet $(GO_FLAGS) ./internal/sys/mpi/...
	PATH="$$PATH:$(CURDIR)/.tools/golangci-lint/bin" golangci-lint run $(PACKAGES)
	git grep -nE '^.{121}' -- '*.c' '*.h' '*.cu' '*.cc'; test $$? = 1 # lines over 120 columns
	git ls-files -z '*.sh' '*.sbatch' .ci/run | xargs -0 shellcheck

install: build
	packaging/install.sh "$(BIN)" "$(DESTDIR)$(PREFIX)"

# pack makes the tarball for the platform $(2) from the programs in $(1).
define pack
	name=ncclrun-$(VERSION)-linux-$(2) && rm -rf "$(DIST)/$$name" && \
	packaging/install.sh "$(1)" "$(DIST)/$$name" "$(BIN)" && \
	tar -C "$(DIST)" --sort=name --owner=0 --group=0 --remove-files -czf "$(DIST)/$$name.tar.gz" "$$name"
endef

# A build that links MPI is for this machine's architecture alone, since it needs that of the library.
dist: build
ifeq ($(MPI),any)
	$(call pack,$(BIN),$(ARCH))
	@if [ $(ARCH) = arm64 ]; then :; \
	elif command -v $(ARM64_CC) >/dev/null || scripts/setup.sh arm64; then $(MAKE) --no-print-directory dist-arm64; \
	else echo "no tarball for arm64: there is no $(ARM64_CC)" >&2; fi
else
	$(call pack,$(BIN),$(ARCH)-$(MPI))
endif

# This is a step of dist, whose native build it needs.
dist-arm64:
	GOARCH=arm64 $(MAKE) --no-print-directory build CC=$(ARM64_CC) BIN="$(BIN)/arm64"
	$(call pack,$(BIN)/arm64,arm64)

gpu-suite: build
	@scripts/setup.sh openmpi
	packaging/gpu-suite/pack.sh "$(BIN)" build/gpu-suite

clean:
	rm -rf bin build dist
