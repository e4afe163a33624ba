PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint release-check

run: .venv/installed
	exec $(BIN)/python manage.py run $(ARGS)

test: .venv/installed-dev
	$(BIN)/pytest $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	LOOKALIKE_HOME=.venv/lint-home $(BIN)/mypy
	$(BIN)/lint-imports

release-check: .venv/installed-dev
	$(BIN)/pytest -m release $(ARGS)

.venv/installed: requirements.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -r requirements.txt
	touch $@

.venv/installed-dev: .venv/installed requirements-dev.txt
	$(BIN)/python -m pip install -r requirements-dev.txt
	touch $@
