PYTHON ?= python3
BIN := .venv/bin
# These run a second time, on PostgreSQL, Redis and S3.
ON_SERVERS := tests/jobs tests/storage tests/homes tests/clicks/test_serving.py

.PHONY: run test lint release-check

run: .venv/installed
	exec $(BIN)/python manage.py run $(ARGS)

test: .venv/installed-dev
	$(BIN)/pytest -n 2 --dist loadfile $(ARGS)
	$(if $(ARGS),,$(BIN)/python -m tests.servers $(BIN)/pytest -n 2 --dist loadfile $(ON_SERVERS))

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	LOOKALIKE_HOME=.venv/lint-home $(BIN)/mypy
	$(BIN)/lint-imports

release-check: .venv/installed-dev
	$(BIN)/pytest -m release $(ARGS)

.venv/installed: requirements.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install $(PIP_OPTIONS) -r requirements.txt
	touch $@

.venv/installed-dev: .venv/installed requirements-dev.txt
	$(BIN)/python -m pip install $(PIP_OPTIONS) -r requirements-dev.txt
	touch $@
