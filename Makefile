PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: demo test lint bench constraints

demo: .venv/.demo  ## See signed alerts arrive for an invented cohort.
	$(BIN)/lowtide demo

test: .venv/.dev  ## Run every test. Pass pytest's arguments as ARGS="-m 'not kafka'".
	$(BIN)/pytest $(ARGS)

lint: .venv/.dev  ## Check style, types and the direction of imports.
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.bench  ## Time lowtide against its peers: make bench POSTS="archive ...".
	$(BIN)/python -m benchmarks $(POSTS) $(ARGS)

constraints: .venv/.dev .venv/.bench  ## Pin what is installed. torch brings its own CUDA pins.
	$(BIN)/python -m pip freeze --exclude-editable | grep -viE '^(nvidia-|cuda-|triton)' > constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "lowtide needs Python 3.11 or later. Try: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

EXTRAS_demo := train
EXTRAS_dev := dev
EXTRAS_bench := bench

.venv/.demo .venv/.dev .venv/.bench: .venv/.%: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv. The first time takes a few minutes: torch is large."
	$(PIP) --editable '.[$(EXTRAS_$*)]'
	@touch $@
