PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint clean

demo: .venv/sitl.installed  ## Fly five drones through a forest, and write out/demo/report.html
	$(BIN)/hacasdm demo --out out/demo

test: lint  ## Run every check
	$(BIN)/pytest -n 2 -q

lint: .venv/dev.installed  ## Run the linter, the type checker and the import rules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

clean:  ## Remove the environment and the checkers' caches
	rm -rf .venv .hypothesis .*_cache

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/sitl.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[sitl]'
	touch $@

.venv/dev.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check torch==2.13.0 --editable '.[all,dev]'
	touch $@ .venv/sitl.installed
