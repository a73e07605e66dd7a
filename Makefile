# PROFILE=debug skips the optimised build. BIN=FOLDER runs the demo on binaries that are already built.
PROFILE ?= release
# The majors for test-matrix, and the length and the seed of faults.
POSTGRES ?= 15 16 17 18
KILLS ?= 200
SEED ?= 1
# How long each fuzz target runs.
FUZZ_SECONDS ?= 300
TARGET := $(or $(CARGO_TARGET_DIR),target)
CARGO_FLAGS := --workspace --locked
PROFILE_FLAG := $(if $(filter release,$(PROFILE)),--release)
PROGRAMS := --bin recant --bin recant-server --bin recant-scratch-postgres

# rustup's folder is not on PATH in the shell that installed it.
export PATH := $(PATH):$(HOME)/.cargo/bin

.PHONY: build test test-matrix faults attack fuzz audit dist check demo picture bench clean

build:
	@bash .ci/install rust cc clang
	cargo build $(CARGO_FLAGS) $(PROFILE_FLAG) $(PROGRAMS)

test:
	@bash .ci/install rust cc clang postgres node python ssh cvc5 faketime ip
	bash .ci/clients
	cargo build $(CARGO_FLAGS)
	cargo test $(CARGO_FLAGS)

test-matrix:
	@bash .ci/install rust cc clang python
	cargo build $(CARGO_FLAGS)
	bash .ci/matrix $(POSTGRES)

faults:
	@bash .ci/install rust cc clang postgres
	cargo build $(CARGO_FLAGS)
	RECANT_KILLS=$(KILLS) RECANT_FAULT_SEED=$(SEED) cargo test $(CARGO_FLAGS) --test e2e kills_at_random_points -- --nocapture

attack:
	@bash .ci/install rust cc clang postgres ssh ip
	cargo build $(CARGO_FLAGS)
	@bash tests/e2e/attack/run

fuzz:
	@bash .ci/install rust cc
	bash tests/fuzz/run $(FUZZ_SECONDS)

audit: build
	bash .ci/audit "$(TARGET)/$(PROFILE)"

dist: build
	@bash .ci/dist "$(TARGET)/$(PROFILE)" "$(TARGET)/dist"

check:
	@bash .ci/install rust cc clang python node
	cargo fmt --all --check
	cargo clippy $(CARGO_FLAGS) --all-targets --all-features -- -D warnings
	bash .ci/lint-scripts

demo:
	@bash .ci/install postgres
	$(if $(BIN),,@$(MAKE) --no-print-directory build)
	@bash tests/demo/run "$(or $(BIN),$(TARGET)/$(PROFILE))"

picture: build
	bash tests/demo/picture "$(TARGET)/$(PROFILE)"

bench:
	@bash .ci/install rust cc clang postgres pgbouncer
	cargo build $(CARGO_FLAGS) --release
	"$(TARGET)/release/recant-bench"

clean:
	cargo clean
