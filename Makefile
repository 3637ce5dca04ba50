# `make demo` and `make test` need only Python 3.11 or newer: they build .venv themselves.
PYTHON ?= python3
VENV ?= .venv
# PyTorch and JAX are large, so their tests are skipped unless asked for: EXTRAS=test,torch,jax
EXTRAS ?= test

BIN := $(VENV)/bin
PYTEST = $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 $(PYTEST_FLAGS)
comma := ,
INSTALLED := $(VENV)/.installed-$(subst $(comma),-,$(EXTRAS))

.PHONY: demo test test-slow test-all test-install lint

demo: $(INSTALLED)
	$(BIN)/python examples/demo.py

test: $(INSTALLED)
	$(PYTEST)

test-slow: $(INSTALLED)
	$(PYTEST) -m slow

test-all: test test-slow

# Needs the network: it installs a wheel in a new environment, with no constraints, as users do.
test-install: $(BIN)/pip
	$(BIN)/python -m tests.stress.install --quick

lint: $(INSTALLED) $(VENV)/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "backproof needs Python 3.11 or newer. Try: make PYTHON=python3.11" >&2; exit 1; }
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[$(subst -,$(comma),$*)]"
	@touch $@
