PYTHON ?= python3
BIN := .venv/bin
DATA ?= $(or $(CORPUS_REAL_DATA),../shared/data)
PGN ?= $(DATA)/chess/timing_20k.pgn.zst
GAMES ?= 1000000
GIGABYTES ?= 1
MINUTES ?= 10
CHAT_MODEL := HuggingFaceTB/SmolLM2-135M-Instruct
TRL := .venv/trl
INSTALL := $(BIN)/uv pip install --quiet
PYTEST := $(BIN)/pytest -n auto --dist worksteal

# Containers often set this, and every process would then compile the sources that it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: seaweedfs demo test test-slow test-torch test-peers test-install test-exhaustive fuzz lint bench bench-pgn bench-text bench-loader bench-chess bench-web bench-scale bench-sql bench-memory bench-shards bench-jobs bench-formats bench-research bench-records bench-analysis bench-chain bench-chat bench-startup bench-versions docs

demo: .venv/.installed
	@$(BIN)/corpus demo .

test: .venv/.has-test
	$(PYTEST) -m "not (slow or torch or peers or exhaustive)"

seaweedfs: .venv/seaweedfs/bin/weed

# One worker more than there are cores, since many of these tests wait for a server. The tests of
# an `xdist_group` share a fixture, and so a worker. Groups start first.
test-slow: .venv/.has-test .venv/duckdb-1.1/.ready
	$(BIN)/pytest -n $$(($$(getconf _NPROCESSORS_ONLN) + 1)) --dist loadgroup -m slow

# Models and tokenizers are downloaded first, since tests reach no other machine.
test-torch: .venv/.has-test .venv/.has-test-torch $(TRL)/.ready
	$(BIN)/hf download --quiet $(CHAT_MODEL) --include "*.json" --include model.safetensors
	TRL_PACKAGES=$(CURDIR)/$(TRL) $(PYTEST) -m torch

test-peers: .venv/.has-test .venv/datatrove/.ready $(TRL)/.ready
	$(BIN)/hf download --quiet openai-community/gpt2 tokenizer.json
	$(BIN)/hf download --quiet $(CHAT_MODEL) tokenizer.json tokenizer_config.json
	DATATROVE_PYTHON=$(CURDIR)/.venv/datatrove/bin/python TRL_PACKAGES=$(CURDIR)/$(TRL) \
		$(PYTEST) -m peers

test-install: .venv/.has-test
	.ci/install
	.ci/beside-transformers

test-exhaustive: .venv/.has-test
	$(PYTEST) -m exhaustive

fuzz: .venv/.has-test
	$(BIN)/python -m corpus_assets_tests.fuzz --minutes $(MINUTES)

lint: .venv/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: bench-pgn bench-text bench-loader bench-chess bench-research bench-records bench-analysis bench-web bench-chain bench-chat bench-startup bench-scale bench-sql bench-memory bench-shards bench-jobs bench-formats bench-versions

bench-research: .venv/.has-test
	$(BIN)/python -m benchmarks.research "$(PGN)" --games $(GAMES)

bench-records: .venv/.has-bench
	$(BIN)/python -m benchmarks.chess_records "$(PGN)" --count $(GAMES)

bench-analysis: .venv/.has-test
	$(BIN)/python -m benchmarks.analysis "$(PGN)"

bench-chain: .venv/.has-bench
	$(BIN)/python -m benchmarks.chain "$(DATA)"

bench-chat: .venv/.has-test $(TRL)/.ready
	$(BIN)/python -m benchmarks.chat "$(DATA)" $(TRL)

bench-formats: .venv/.has-bench
	$(BIN)/python -m benchmarks.formats "$(DATA)"

bench-jobs: .venv/.has-bench
	$(BIN)/python -m benchmarks.jobs "$(DATA)"

bench-shards: .venv/.has-bench
	$(BIN)/python -m benchmarks.shards "$(DATA)"

bench-memory: .venv/.has-test
	$(BIN)/python -m benchmarks.memory

bench-sql: .venv/.has-test
	$(BIN)/python -m benchmarks.queries "$(PGN)" --games $(GAMES)

bench-startup: .venv/.has-test
	$(BIN)/python -m benchmarks.startup

bench-versions: .venv/.has-test
	$(BIN)/python -m benchmarks.versions

bench-scale: .venv/.has-test
	$(BIN)/python -m benchmarks.scale

bench-web: .venv/.has-bench .venv/datatrove/.ready .venv/dolma/.ready
	$(BIN)/python -m benchmarks.web "$(DATA)" .venv --gigabytes $(GIGABYTES)

bench-chess: .venv/.has-bench
	$(BIN)/python -m benchmarks.chess_sets "$(PGN)"

bench-loader: .venv/.has-bench
	$(BIN)/python -m benchmarks.loader "$(PGN)"
	$(BIN)/python -m benchmarks.token_loader "$(DATA)"

bench-text: .venv/.has-bench
	$(BIN)/python -m benchmarks.text "$(DATA)" --scale $(GIGABYTES)

bench-pgn: .venv/.has-bench
	$(BIN)/python -m benchmarks.pgn "$(PGN)" --games $(GAMES)

docs: .venv/.has-test
	$(BIN)/python -m corpus_assets.reference docs/tables.md

# These peers need older libraries than we do, and so environments of their own.
.venv/datatrove/.ready .venv/dolma/.ready: .venv/%/.ready: benchmarks/%.txt | $(BIN)/uv
	$(BIN)/python -m venv --without-pip $(@D)
	$(INSTALL) --python $(@D) --requirement $<
	@touch $@

# transformers needs an older tokenizers. So it lies in a folder that a process puts first on its
# path, and shares torch and all else with .venv.
$(TRL)/.ready: benchmarks/trl.txt | $(BIN)/uv
	$(INSTALL) --python .venv --target $(@D) --no-deps --requirement $<
	@touch $@

# An old DuckDB, which has to read all that we write.
.venv/duckdb-1.1/.ready: | $(BIN)/uv
	$(BIN)/python -m venv --without-pip $(@D)
	$(INSTALL) --python $(@D) duckdb==1.1.3
	@touch $@

# The S3 server that the slow tests start.
.venv/seaweedfs/bin/weed: | $(BIN)/python
	micromamba create --quiet --yes --prefix $(CURDIR)/.venv/seaweedfs --channel conda-forge seaweedfs=4.18

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit("Python 3.11 or later is needed: make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv

$(BIN)/uv: | $(BIN)/python
	@$(BIN)/python -m pip install --quiet --constraint constraints.txt uv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/uv
	@echo "Installing corpus_assets and what it needs into .venv."
	@$(INSTALL) --python .venv --constraint constraints.txt --editable .
	@touch $@

# torch comes through pip, whose settings may name a CPU build. uv would fetch gigabytes for CUDA.
.venv/.has-test-torch .venv/.has-bench: | .venv/.torch
.venv/.torch: constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt torch
	@touch $@

.venv/.has-%: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --python .venv --constraint constraints.txt --editable ".[$*]"
	@touch $@
