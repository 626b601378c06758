PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --constraint constraints.txt
# On Linux, PyPI's torch brings CUDA. Take the CPU build from pip's own sources, or else from torch's.
CPU_TORCH = $(PIP) --no-deps "$$(grep ^torch== constraints.txt)+cpu" 2>/dev/null
TORCH_INDEX := --index-url https://download.pytorch.org/whl/cpu --retries 0 --timeout 5

.PHONY: install run test lint benchmarks

install: .venv/installed

run: install
	$(BIN)/fairsp serve --demo $(ARGS)

# The tests start hundreds of processes, and where Python saves no bytecode each would compile anew.
test: lint
	$(BIN)/python -m compileall -q app client core migrations worker
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

lint: .venv/test-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

benchmarks: .venv/benchmark-tools
	$(BIN)/python -m benchmarks $(ARGS)

# Secrets for docker compose.
.env:
	umask 077 && $(PYTHON) -c "from secrets import token_hex as t; \
	print(*(f'{name}={t(24)}' for name in ('FAIRSP_API_KEY', 'POSTGRES_PASSWORD', 'REDIS_PASSWORD')), sep='\n')" > $@

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	@test "$$(uname)" != Linux || $(CPU_TORCH) || $(CPU_TORCH) $(TORCH_INDEX) || \
	echo "torch's CPU build is out of reach, so this takes its CUDA build, of several GB."
	$(PIP) --editable .
	touch $@

.venv/test-tools: .venv/installed
	$(PIP) --editable '.[test]'
	touch $@

.venv/benchmark-tools: .venv/installed
	$(PIP) --editable '.[benchmarks]'
	touch $@
