PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: install demo test lint format docs pins

install: $(INSTALLED)

demo: install
	$(BIN)/censusgrid run

test: install
	$(BIN)/pytest --numprocesses auto --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/snakefmt --check Snakefile workflow
	$(BIN)/snakemake --lint

format: install
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .
	$(BIN)/snakefmt Snakefile workflow

docs: install
	$(BIN)/python -m censusgrid.config.manual
	$(BIN)/python docs/api_reference.py > docs/api.md

# Needs uv. Keeps the pins that still fit; delete the file first to upgrade them all.
pins:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file envs/requirements.txt

# Without the Slurm plugin, which adds half a second to every start of Snakemake.
$(INSTALLED): envs/requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint envs/requirements.txt --editable '.[cubist,dev,modis]'
	touch $@
