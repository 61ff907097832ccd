PYTHON ?= python3
BIN := .venv/bin

.PHONY: install install-train demo test lint benchmark

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

install-train: install
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[train]'

demo: install
	@$(BIN)/nodulecad demo

test: install
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

# The type checker needs torch's own annotations.
lint: install-train
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: install
	$(BIN)/python -m pip install --quiet --constraint constraints.txt python-gdcm
	$(BIN)/python -m benchmarks
