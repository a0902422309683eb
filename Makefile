PYTHON ?= python3
BIN := .venv/bin
# Every folder of tests that has interop tests gets peers of its own.
SUITES ?= $(sort $(shell grep -rl --include='*.py' 'mark\.interop' tests | cut -d/ -f2))
# An interop test mostly waits, so more labs run side by side than there are cores.
LABS ?= 4
# These start first, so that none is left running alone at the end.
SLOWEST := console passes cloud faults cloudlink http identity
# Tests start hundreds of processes, and without bytecode each compiles all that it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint lab interop release harnesses installs upgrade versions image app app-image fuzz bench bench-cloud
.PHONY: faults faults-fleet faults-campaign

demo: .venv/runnable
	$(BIN)/onceward demo --once

.venv/runnable: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[all]'
	touch $@

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --quiet --system-certs --python $(BIN)/python --editable '.[dev]'
	touch .venv/runnable $@

test: .venv/installed
	$(BIN)/pytest -q --numprocesses 4 --dist worksteal

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lab: .venv/installed
	tests/lab/install.sh

interop: lab
	@$(MAKE) --no-print-directory --jobs $(LABS) --output-sync --keep-going \
		$(addprefix suite-,$(filter $(SUITES),$(SLOWEST)) $(filter-out $(SLOWEST),$(SUITES)))

suite-%:
	tests/lab/run.sh $* --durations 3

SEED ?= 1
# The fleet mostly waits for timers, so it runs beside the campaign.
faults: lab
	@$(MAKE) --no-print-directory --jobs 2 --keep-going faults-fleet faults-campaign

faults-fleet:
	$(BIN)/python -m faults fleet

faults-campaign:
	$(BIN)/python -m faults campaign --seed $(SEED) --seeds 8

FUZZ_S ?= 120
fuzz: .venv/installed
	$(BIN)/uv pip install --quiet --system-certs --python $(BIN)/python atheris
	set -e; for parser in json time hours invitation firmware; do \
		$(BIN)/python -m faults.fuzz $$parser $(FUZZ_S); done

# The tests of `versions` fill every core, and the others do not.
release: lab
	@$(MAKE) --no-print-directory --jobs 3 --output-sync installs upgrade harnesses
	@$(MAKE) --no-print-directory versions

installs versions: .venv/installed
	tests/release/$@.sh

harnesses: lab
	tests/lab/run.sh faults -m harness
	tests/lab/run.sh benchmarks -m harness

upgrade: lab
	tests/release/upgrade.sh

image:
	tests/release/image.sh

app:
	deploy/app/write.sh dist/app

app-image: lab
	tests/release/app_image.sh

# BENCH takes rows and options, such as BENCH='paths --rounds 9'.
bench: lab
	OVERLAY=tests/benchmarks/lab tests/lab/start.sh $(BIN)/python -m benchmarks $(BENCH)

bench-cloud: lab
	PEERS=postgresql tests/lab/start.sh $(BIN)/python -m benchmarks.cloud
