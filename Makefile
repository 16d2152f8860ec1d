# MPI is the wheel to use: mpich or openmpi. Each gets an environment of its own.
MPI ?= mpich
PYTHON ?= python3
VENV := .venv$(if $(filter-out mpich,$(MPI)),-$(MPI))
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
COMPILED := $(shell grep -rl '^. cython:' pyshmem scoll --include='*.py'; find pyshmem scoll -name '*.pxd')
# The compiled modules lie in the tree and link no MPI, so all environments of a Python share them.
BUILT := build/built-$(shell $(PYTHON) -c 'import sysconfig; print(sysconfig.get_config_var("SOABI"))')

ifeq ($(filter $(MPI),mpich openmpi),)
$(error MPI is "$(MPI)", but must be mpich or openmpi)
endif

.PHONY: demo test lint build compile clean

demo: build
	$(BIN)/pyshmem run -n 4 examples/hello.py

test: build $(VENV)/extra-test
	$(BIN)/python -m pytest $(PYTEST_ARGS)

lint: build $(VENV)/extra-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

build: $(BUILT)

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(if $(wildcard $(BUILT)),PYSHMEM_SKIP_COMPILING=1) $(PIP) --editable ".[$(MPI)]"
	test -e $(BUILT) || touch $(BUILT)
	touch $@

# Compile in place whatever has changed since.
$(BUILT): $(COMPILED) | $(VENV)/installed
	@test -e $@ && test -z "$$(find $(COMPILED) -newer $@)" || $(MAKE) --no-print-directory compile
	@touch $@

compile: $(VENV)/extra-dev
	$(BIN)/python setup.py --quiet build_ext --inplace

# The project is installed by now, so its name brings only the extra's packages.
$(VENV)/extra-%: $(VENV)/installed
	$(PIP) "pyshmem-mpi[$*]"
	touch $@

clean:
	rm -rf build dist *.egg-info .venv .venv-*
	find pyshmem scoll -name '*.so' -delete
