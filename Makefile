# Shortcuts for contributors. Users need only install.sh or install.ps1.
BIN = .venv/bin
# All that the collector carries must run on Python 3.7, to which it adds these three names.
COLLECTOR = build/collector
BACKPORTS = typing.Literal functools.cache functools.cached_property

.PHONY: test quick real lint locks docs standin recipes bench bench-peers bench-scaling bench-accuracy windows

test:
	sh install.sh --test

quick:
	sh install.sh --test tests/unit

real:
	sh install.sh --test tests/real

lint: $(BIN)/envkit
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --platform win32
	for script in recipes/*/smoke.py; do $(BIN)/mypy $$script || exit; done
	$(BIN)/lint-imports
	rm -rf $(COLLECTOR) && $(BIN)/envkit collector -o $(COLLECTOR)/it.pyz >/dev/null
	$(BIN)/python -m zipfile -e $(COLLECTOR)/it.pyz $(COLLECTOR)
	$(BIN)/vermin --no-tips --violations -t=3.7- $(BACKPORTS:%=--exclude %) \
		envkit/probe/inside envkit/frameworks/*/ recipes activate.d $(COLLECTOR)/envkit $(COLLECTOR)/*.py

locks: $(BIN)/envkit
	$(BIN)/python scripts/refresh_locks.py

# The two pages that are written from the code: docs/commands.md and docs/faults.md.
docs: $(BIN)/envkit
	$(BIN)/python scripts/generate_docs.py

# The stand-in driver's two libraries, from their C source. The first build for Windows takes minutes.
standin: $(BIN)/envkit
	$(BIN)/python scripts/build_standin.py envkit/probe/standin

# Creates, verifies and breaks each heavy recipe, one at a time.
recipes:
	sh install.sh --test -n0 -m slow tests/real/heavy
	sh install.sh --test -n0 -m slow tests/real/test_truth.py

bench-peers: $(BIN)/envkit
	$(BIN)/python benchmarks/peers.py

bench-scaling: $(BIN)/envkit
	$(BIN)/python benchmarks/scaling.py

bench: $(BIN)/envkit
	$(BIN)/python benchmarks/speed.py --create sleap-gpu

# PREFIX is any environment with a framework. With TensorFlow, it takes about an hour.
bench-accuracy: $(BIN)/envkit
	$(BIN)/python benchmarks/throughput.py "$(PREFIX)"

# The whole of sleap-gpu, and changes to a small environment, on Windows Python under Wine.
windows:
	sh install.sh --test -m "" tests/real/test_windows_sleap.py tests/real/test_change_windows.py

$(BIN)/envkit: pyproject.toml
	sh install.sh --test --version
	touch $@
