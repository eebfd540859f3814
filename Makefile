PYTHON ?= python3
BIN := .venv/bin
DATA ?= $(or $(CORPUS_REAL_DATA),../shared/data)
PGN ?= $(DATA)/chess/timing_20k.pgn.zst
GAMES ?= 1000000
GIGABYTES ?= 1
MINUTES ?= 10

# Containers often set this, and every process would then compile the sources that it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: seaweedfs demo test test-slow test-torch test-peers test-install test-exhaustive fuzz lint bench bench-pgn bench-text bench-loader bench-chess bench-web bench-scale bench-sql bench-memory bench-shards bench-formats bench-research bench-analysis bench-chain bench-startup docs

demo: .venv/.installed
	@$(BIN)/corpus demo .

test: .venv/.has-test
	$(BIN)/pytest -n auto -m "not (slow or torch or peers or exhaustive)"

seaweedfs: .venv/seaweedfs/bin/weed

test-slow: .venv/.has-test .venv/duckdb-1.1/.ready
	$(BIN)/pytest -n auto -m slow

test-torch: .venv/.has-test .venv/.has-test-torch
	$(BIN)/pytest -n auto -m torch

# The tokenizer is downloaded first, since tests reach no other machine.
test-peers: .venv/.has-test .venv/datatrove/.ready
	$(BIN)/hf download --quiet openai-community/gpt2 tokenizer.json
	DATATROVE_PYTHON=$(CURDIR)/.venv/datatrove/bin/python $(BIN)/pytest -n auto -m peers

test-install: .venv/.has-test
	PYTHON=$(PYTHON) .ci/install wheel
	PYTHON=$(PYTHON) .ci/install git
	PYTHON=$(PYTHON) .ci/beside-transformers

test-exhaustive: .venv/.has-test
	$(BIN)/pytest -n auto -m exhaustive

fuzz: .venv/.has-test
	$(BIN)/python -m corpus_assets_tests.fuzz --minutes $(MINUTES)

lint: .venv/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: bench-pgn bench-text bench-loader bench-chess bench-research bench-analysis bench-web bench-chain bench-startup bench-scale bench-sql bench-memory bench-shards bench-formats

bench-research: .venv/.has-test
	$(BIN)/python -m benchmarks.research "$(PGN)" --games $(GAMES)

bench-analysis: .venv/.has-test
	$(BIN)/python -m benchmarks.analysis "$(PGN)"

bench-chain: .venv/.has-bench
	$(BIN)/python -m benchmarks.chain "$(DATA)"

bench-formats: .venv/.has-bench
	$(BIN)/python -m benchmarks.formats "$(DATA)"

bench-shards: .venv/.has-bench
	$(BIN)/python -m benchmarks.shards "$(DATA)"

bench-memory: .venv/.has-test
	$(BIN)/python -m benchmarks.memory

bench-sql: .venv/.has-test
	$(BIN)/python -m benchmarks.queries "$(PGN)" --games $(GAMES)

bench-startup: .venv/.has-test
	$(BIN)/python -m benchmarks.startup

bench-scale: .venv/.has-test
	$(BIN)/python -m benchmarks.scale

bench-web: .venv/.has-bench .venv/datatrove/.ready .venv/dolma/.ready
	$(BIN)/python -m benchmarks.web "$(DATA)" .venv --gigabytes $(GIGABYTES)

bench-chess: .venv/.has-bench
	$(BIN)/python -m benchmarks.chess_sets "$(PGN)"

bench-loader: .venv/.has-bench
	$(BIN)/python -m benchmarks.loader "$(PGN)"

bench-text: .venv/.has-bench
	$(BIN)/python -m benchmarks.text "$(DATA)" --scale $(GIGABYTES)

bench-pgn: .venv/.has-bench
	$(BIN)/python -m benchmarks.pgn "$(PGN)" --games $(GAMES)

docs: .venv/.has-test
	$(BIN)/python -m corpus_assets.inspection.reference docs/tables.md

# These peers need older libraries than we do, and so environments of their own.
.venv/datatrove/.ready .venv/dolma/.ready: .venv/%/.ready: benchmarks/%.txt | $(BIN)/python
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --requirement $<
	@touch $@

# An old DuckDB, which has to read all that we write.
.venv/duckdb-1.1/.ready: | $(BIN)/python
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet duckdb==1.1.3
	@touch $@

# The S3 server that the slow tests start.
.venv/seaweedfs/bin/weed: | $(BIN)/python
	micromamba create --quiet --yes --prefix $(CURDIR)/.venv/seaweedfs --channel conda-forge seaweedfs=4.18

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit("Python 3.11 or later is needed: make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing corpus_assets and what it needs into .venv."
	@$(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt --editable .
	@touch $@

.venv/.has-%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[$*]"
	@touch $@
