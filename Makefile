PYTHON ?= python3
BIN := .venv/bin
PIP_INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test bench bench-classifiers accuracy format protos

demo: .venv/product.stamp
	$(BIN)/foveate demo $(ARGS)

test: .venv/dev.stamp
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest $(ARGS)

bench: .venv/dev.stamp
	$(BIN)/python -m tests.benchmarks.throughput $(ARGS)

bench-classifiers: .venv/dev.stamp
	$(BIN)/python -m tests.benchmarks.classifiers $(ARGS)

accuracy: .venv/dev.stamp
	$(BIN)/python -m tests.benchmarks.accuracy $(ARGS)

format: .venv/dev.stamp
	$(BIN)/ruff format
	$(BIN)/ruff check --fix

protos: .venv/dev.stamp
	PATH="$(BIN):$$PATH" python -m grpc_tools.protoc -Iprotos --python_out=protos \
		--grpc_python_out=protos --mypy_out=protos --mypy_grpc_out=protos \
		protos/foveate_proto/v1/*.proto

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/product.stamp: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP_INSTALL) '.[cpu,train]'
	touch $@

.venv/dev.stamp: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP_INSTALL) '.[cpu,train,dev]'
	touch $@ .venv/product.stamp
