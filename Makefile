# Python 3.11 if it is here, since PyBullet has wheels for no later one.
PYTHON ?= $(shell python3.11 -c "import ensurepip" 2>/dev/null && echo python3.11 || echo python3)
BIN := .venv/bin

.PHONY: demo test lint clean

demo: .venv/sitl.installed  ## Fly five drones through trunks and branches, and write out/demo/report.html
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

# Without a wheel, pip compiles PyBullet. What that needs is checked first, as its own errors name no remedy.
.venv/pybullet.checked: | $(BIN)/pip
	@if $(BIN)/pip install --dry-run --no-deps --only-binary :all: pybullet >/dev/null 2>&1; then exit; fi; \
	version=$$($(BIN)/python -c 'import sysconfig; print(sysconfig.get_python_version())'); \
	headers=$$($(BIN)/python -c 'import sysconfig; print(sysconfig.get_path("include"))'); \
	echo "pip finds no PyBullet wheel for Python $$version on this machine, so it must be compiled, which takes minutes."; \
	if ! $(CXX) -x c++ -fsyntax-only -include "$$headers/Python.h" /dev/null >/dev/null 2>&1; then \
	    echo "That needs a C++ compiler and Python's headers. Install them, and run make again:"; \
	    echo "  Debian, Ubuntu  sudo apt install build-essential python$$version-dev"; \
	    echo "  Fedora          sudo dnf install gcc-c++ python$$version-devel"; \
	    echo "Or, on x86-64 Linux, install Python 3.11 and run: make clean demo PYTHON=python3.11"; \
	    exit 1; \
	fi >&2
	touch $@

.venv/sitl.installed: pyproject.toml | .venv/pybullet.checked
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[sitl]'
	touch $@

.venv/dev.installed: pyproject.toml | .venv/pybullet.checked
	$(BIN)/pip install --quiet --disable-pip-version-check torch==2.13.0 --editable '.[all,dev]'
	touch $@ .venv/sitl.installed
