PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --constraint constraints.txt
# On Linux, PyPI's torch brings CUDA. Take the CPU build from pip's own sources, or else from torch's.
CPU_TORCH = $(PIP) --no-deps "$$(grep ^torch== constraints.txt)+cpu" 2>/dev/null
TORCH_INDEX := --index-url https://download.pytorch.org/whl/cpu --retries 0 --timeout 5
QUICK_TESTS := tests/unit core/fairness tests/service/test_main_flow.py

# The tests start hundreds of processes, and where Python saves no bytecode each would compile anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install run test test-quick pytest ruff lint benchmarks

install: .venv/installed

run: install
	$(BIN)/fairsp serve --demo $(ARGS)

test: lint pytest

test-quick: ruff
	$(BIN)/pytest --numprocesses 2 -m "not slow" $(QUICK_TESTS) $(ARGS)

# Many tests wait for a server or a time-out, so it takes more than two workers to fill two cores.
pytest: .venv/test-tools
	$(BIN)/pytest --numprocesses 4 $(ARGS)

ruff: .venv/test-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

lint: ruff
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
