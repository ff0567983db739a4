# Everything is installed into this checkout: uv in .tools, packages in .venv, caches in .cache.
PYTHON ?= python3
UV := .tools/bin/uv
BIN := .venv/bin
REPRODUCED := runs/reproduced-$(shell date +%Y%m%d-%H%M%S)
export UV_CACHE_DIR ?= $(CURDIR)/.cache/uv
export ADAPTNET_CACHE ?= $(CURDIR)/.cache/kernels

.PHONY: install demo test quick lint bench reproduce

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet uv

install: $(UV)
	$(UV) sync --quiet --inexact --python .tools/bin/python

demo: install
	$(BIN)/adaptnet run intruder --engine ray --actors 20

test: lint
	$(BIN)/pytest

quick: install
	$(BIN)/pytest -m "not ray and not slow"

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy -p adaptnet
	$(BIN)/lint-imports --no-cache

reproduce: install
	for file in api/examples/*.toml; do \
		name=$$(basename $$file .toml); folder=$(REPRODUCED)/$$name; \
		$(BIN)/adaptnet run $$name --out $$folder || exit 1; \
		$(BIN)/adaptnet report $$folder --figures pdf >/dev/null || exit 1; \
	done
	$(BIN)/adaptnet sweep arena --out $(REPRODUCED)/arena-sweep
	$(BIN)/python docs/claims.py

bench: install
	$(UV) sync --quiet --inexact --group bench
	$(BIN)/python -m benchmarks $(ONLY)
