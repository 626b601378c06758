PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --constraint constraints.txt

.PHONY: install run test lint benchmarks

install: .venv/installed

run: install
	$(BIN)/fairsp serve --demo $(ARGS)

test: lint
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
	$(PIP) --editable .
	touch $@

.venv/test-tools: .venv/installed
	$(PIP) --editable '.[test]'
	touch $@

.venv/benchmark-tools: .venv/installed
	$(PIP) --editable '.[benchmarks]'
	touch $@
