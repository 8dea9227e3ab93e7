PYTHON ?= python3
BIN := .venv/bin
# For test-versions: each is a version for uv to find, or the path of an interpreter.
LOWEST_PYTHON ?= 3.11
NEWEST_PYTHON ?= 3.13
UV := build/uv/bin/uv

BENCHMARKS := detection stops ablation changeover unlabelled habits unseen pilot classifiers selection search_speed peers kernel large_tables training commands refusals \
	verdict latency modbus watching footprint shadow screen machine chaos backlog soak stations exports plant
ONLY ?= $(BENCHMARKS)

.PHONY: install demo test test-versions test-lowest test-newest lint words reference bench model

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[trainer,plant,dev]"
	touch $@

demo: install
	$(BIN)/crimpwatch demo

test: install
	$(BIN)/pytest $(ARGS)

test-versions: test-lowest test-newest

test-lowest: INTERPRETER = $(LOWEST_PYTHON)
test-lowest: RESOLUTION = lowest-direct
test-newest: INTERPRETER = $(NEWEST_PYTHON)
test-newest: RESOLUTION = highest
# Only what users install is resolved so. The test tools then take the newest versions that fit it.
test-lowest test-newest: test-%: $(UV)
	$(UV) venv --quiet --allow-existing --seed --python $(INTERPRETER) build/$*
	$(UV) pip compile --quiet --python build/$* --upgrade --resolution $(RESOLUTION) pyproject.toml \
		--extra trainer --extra plant --extra cluster --output-file build/$*/versions.txt
	$(UV) pip install --quiet --python build/$* --constraints build/$*/versions.txt --editable ".[trainer,plant,dev]"
	NUMBA_CACHE_DIR=$(CURDIR)/build/$*/compiled build/$*/bin/pytest $(ARGS)

$(UV):
	$(PYTHON) -m venv build/uv
	build/uv/bin/python -m pip install --quiet uv

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

words: install
	$(BIN)/python tools/update_words.py

reference: install
	$(BIN)/python tools/write_reference.py
	$(BIN)/python -m crimpwatch_edge.schemas schemas

bench: install
	set -e; for name in $(ONLY); do $(BIN)/python -m benchmarks.$$name; done

model: install
	mkdir -p build
	$(BIN)/crimpwatch simulate --count 2000 --seed 0 -o build/simulated.csv
	$(BIN)/crimpwatch train build/simulated.csv -o models/demo.onnx
	models/make-built-in.sh
