# PYTHON creates VENV when it is missing. ARGS goes to the target's program.
#   make test ARGS="-k order"
PYTHON ?= $$(.ci/find-python 3.15)
VENV ?= .venv
ARGS ?=

# Every target brings its own database.
unexport DATABASE_URL DJANGO_SETTINGS_MODULE
# The tests start hundreds of processes, which would each compile all that they import.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: test install lint docs demo chaos fuzz bench
.DEFAULT_GOAL = test

install: $(VENV)/.installed

test: install
	$(VENV)/bin/python -m pytest -n 3 --dist worksteal $(ARGS)

lint: install
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports --no-cache --no-logo

docs: install
	$(VENV)/bin/python -m sphinx -W --quiet -c docs . build/site

demo: install
	$(VENV)/bin/python -m testproject.demo

# ARGS="--help" lists the commands.
chaos: install
	$(VENV)/bin/python -m tests.chaos $(ARGS)

fuzz: .venv-fuzz/.installed
	.venv-fuzz/bin/python -m tests.chaos fuzz $(ARGS)

bench: .venv-bench/.installed
	.venv-bench/bin/python -m tests.benchmarks $(ARGS)

.venv-bench/.installed: EXTRA = --group bench
# atheris has no build for Python 3.15.
.venv-fuzz/.installed: PYTHON = $$(.ci/find-python 3.14)
.venv-fuzz/.installed: EXTRA = --group fuzz --ignore-requires-python

%/.installed: pyproject.toml
	test -x $*/bin/pip || { python=$(PYTHON) && "$$python" -m venv $*; }
	$*/bin/python -m pip install --quiet --no-compile --editable . --group dev $(EXTRA)
	@touch $@
