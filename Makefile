PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
OFFICIAL := .venv/official-tokenizers

export PATH := $(abspath $(BIN)):$(PATH)

.PHONY: run test test-slow test-all bench gpu-check lint install constraints

run: $(INSTALLED)
	$(BIN)/snakemake --cores all

# The tests start hundreds of processes, and PYTHONDONTWRITEBYTECODE would make each compile anew.
# Idle threads of torch and NumPy would spin, and take the cores from the other workers.
PYTEST := $(BIN)/python -m compileall -q src && \
	OMP_WAIT_POLICY=passive OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --dist loadgroup

test: $(INSTALLED)
	$(PYTEST) -n 2 -m 'not slow'

# These need the hub, SLURM, Chromium, LaTeX or COMET, or take long. .ci/run installs all of it.
# Many wait for a queue or a lock, so more workers than cores finish sooner.
test-slow: $(INSTALLED) $(OFFICIAL)/installed
	$(PYTEST) -n 4 -m slow

test-all: test test-slow

# The official call pattern runs XCOMET through unbabel-comet.
ROWS ?= 10
bench: $(INSTALLED)
	$(BIN)/pip install --quiet --constraint envs/constraints.txt --editable '.[bench]'
	$(BIN)/detoxeval setup-comet
	$(BIN)/python -m benchmarks.inference --rows $(ROWS)
	$(BIN)/python -m benchmarks.campaign

# It needs no network, once installed. For the whole campaign: make gpu-check SHARE=1
SHARE ?= 0.25
gpu-check: $(INSTALLED)
	HF_HUB_OFFLINE=1 $(BIN)/pytest -q -k 'cuda or mps' -m 'not hub' tests/models tests/judge
	HF_HUB_OFFLINE=1 $(BIN)/python -m benchmarks.gpu --share $(SHARE)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/snakefmt --check Snakefile workflow
	$(BIN)/snakemake --lint

install: $(INSTALLED)

# torch goes in first, so that PIP_INDEX_URL or a torch that is already there decides its build.
$(INSTALLED): pyproject.toml envs/constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint envs/constraints.txt torch
	$(BIN)/pip install --quiet --constraint envs/constraints.txt --editable '.[dev]'
	touch $@

# The version that the official evaluator pins, against which the tests hold our token ids.
$(OFFICIAL)/installed:
	$(PYTHON) -m venv $(OFFICIAL)
	$(OFFICIAL)/bin/pip install --quiet transformers==4.35.2 sentencepiece protobuf
	touch $@

# Pins what is installed now. A build tag such as +cpu is left to each machine.
constraints:
	{ echo '# The versions that the tests pass with. Written by `make constraints`.'; \
	  $(BIN)/pip freeze --exclude-editable | sed 's/+.*//'; } > envs/constraints.txt
