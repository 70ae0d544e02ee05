# Each target makes its own virtual environment, and needs only Python 3.11 or newer.

PYTHON ?= python3
# The CUDA extra is large, and of no use without a driver.
DEMO_EXTRA := $(if $(shell command -v nvidia-smi),cuda,run)
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint extension

# Status 1 is the failed assert that the demo is there to show.
demo: .venv-demo/installed
	.venv-demo/bin/tile-lint examples
	.venv-demo/bin/tile-run examples/failing_assert.py::geometric_mean; test $$? -eq 1

test: .venv/installed
	.venv/bin/pytest -q --numprocesses auto --dist loadfile

lint: .venv/installed
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy

extension: .venv/installed
	cd vscode-extension && npm ci && PYTHON="$(CURDIR)/.venv/bin/python" npm run package

.venv-demo/installed: pyproject.toml
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/pip install --quiet --editable ".[$(DEMO_EXTRA)]"
	touch $@

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --no-compile --editable ".[dev]"
	touch $@
