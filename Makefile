PYTHON ?= python3
VENV := .venv
export PATH := $(CURDIR)/$(VENV)/bin:$(PATH)
INSTALL = $(VENV)/bin/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test lab docs export
.NOTPARALLEL:

demo: $(VENV)/.package  ## Build a graph from the bundled sample
	$(VENV)/bin/hgnet build -o kg

test: $(VENV)/.tools  ## Run every check
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	OMP_NUM_THREADS=1 $(VENV)/bin/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

lab: $(VENV)/.tools  ## Open the notebooks
	$(VENV)/bin/jupyter lab --ip 127.0.0.1 --ServerApp.root_dir='$(CURDIR)' nbs/index.ipynb

docs: $(VENV)/.tools  ## Build the site in _docs; needs Quarto
	$(VENV)/bin/python tools/build_site.py

export: $(VENV)/.tools  ## Write the package from the notebooks
	$(VENV)/bin/nbdev-export

$(VENV)/bin/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.package: settings.ini constraints.txt | $(VENV)/bin/python
	$(INSTALL) .
	touch $@

$(VENV)/.tools: settings.ini constraints.txt | $(VENV)/bin/python
	$(INSTALL) '.[dev,dask]'
	touch $@ $(VENV)/.package
