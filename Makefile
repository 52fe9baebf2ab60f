# PYTHON creates VENV when it is missing. DJANGO is a release series, such as 5.2.
#   make test PYTHON=python3.13 DJANGO=6.1 VENV=.venv-3.13 ARGS="-k order"
PYTHON ?= python3
DJANGO ?=
VENV ?= .venv
ARGS ?=

# Some of the peers in the benchmark need Python 3.12 or newer.
BENCH_PYTHON ?= $$(.ci/find-python 3.13 3.12 3.14)
BENCH_VENV ?= .venv-bench

# Every target brings its own database.
unexport DATABASE_URL DJANGO_SETTINGS_MODULE
# The tests start hundreds of processes, which would each compile all that they import.
unexport PYTHONDONTWRITEBYTECODE

INSTALLED = .installed-django$(DJANGO)
INSTALL = -m pip install --quiet --no-compile --editable . --group dev \
	$(if $(DJANGO),"django~=$(DJANGO).0")

.PHONY: test install lint docs demo chaos bench
.DEFAULT_GOAL = test

install: $(VENV)/$(INSTALLED)

test: $(VENV)/$(INSTALLED)
	$(VENV)/bin/python -m pytest -n 3 --dist worksteal $(ARGS)

lint: $(VENV)/$(INSTALLED)
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports --no-cache --no-logo

docs: $(VENV)/$(INSTALLED)
	$(VENV)/bin/python -m sphinx -W --quiet -c docs . build/site

demo: $(VENV)/$(INSTALLED)
	$(VENV)/bin/python -m testproject.demo

# ARGS="--help" lists the commands. Only one of them needs atheris, which few platforms have.
chaos: $(VENV)/$(INSTALLED)
	$(if $(filter fuzz,$(ARGS)),$(VENV)/bin/python -m pip install --quiet --group fuzz)
	$(VENV)/bin/python -m tests.chaos $(ARGS)

# ARGS="--help" lists the rows. Celery's need redis-server, and the pooled ones pgbouncer.
bench: $(BENCH_VENV)/$(INSTALLED)-bench
	$(BENCH_VENV)/bin/python -m tests.benchmarks $(ARGS)

$(VENV)/$(INSTALLED): pyproject.toml
	test -x $(VENV)/bin/pip || $(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --quiet "pip>=25.1"
	$(VENV)/bin/python $(INSTALL)
	@rm -f $(VENV)/.installed-* && touch $@

$(BENCH_VENV)/$(INSTALLED)-bench: pyproject.toml
	test -x $(BENCH_VENV)/bin/pip || { python=$(BENCH_PYTHON) && "$$python" -m venv $(BENCH_VENV); }
	$(BENCH_VENV)/bin/python -m pip install --quiet "pip>=25.1"
	$(BENCH_VENV)/bin/python $(INSTALL) --group bench
	@rm -f $(BENCH_VENV)/.installed-* && touch $@
