PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
OPENGL := libegl1 libgl1 libgl1-mesa-dri
BROWSER := chromium xvfb xauth

.PHONY: demo test test-lowest lint bench

demo: .venv/base.installed
	@sh .ci/system-packages $(OPENGL)
	$(BIN)/robotrl demo

test: .venv/dev.installed
	@sh .ci/system-packages $(OPENGL) $(BROWSER)
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

# The same tests, with the oldest versions that pyproject.toml allows.
test-lowest: .venv/dev.installed
	@sh .ci/system-packages $(OPENGL) $(BROWSER)
	$(BIN)/python .ci/lowest.py > .venv/lowest.txt
	$(PYTHON) -m venv .venv/lowest
	.venv/lowest/bin/python -m pip install --quiet --constraint .venv/lowest.txt --editable ".[dev]"
	.venv/lowest/bin/pytest -n 2 --dist loadfile --no-loadscope-reorder

lint: .venv/dev.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/bench.installed
	@sh .ci/system-packages $(OPENGL)
	$(BIN)/python benchmarks

$(BIN)/pip:
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || sh .ci/system-packages python3-venv
	$(PYTHON) -m venv .venv

.venv/base.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	touch $@

.venv/%.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) ".[$*]"
	touch $@
