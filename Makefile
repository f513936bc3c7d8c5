PYTHON ?= python3
BIN := .venv/bin
PIP_INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test test-deploy bench bench-classifiers bench-documents bench-generator bench-overload \
	accuracy format protos

demo: .venv/product.stamp
	$(BIN)/foveate demo $(ARGS)

test: .venv/dev.stamp
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

# Needs prometheus and promtool, and micromamba, which installs the other programs into build/tools.
test-deploy: .venv/dev.stamp build/tools/stamp
	PATH="$(CURDIR)/build/tools/bin:$$PATH" $(BIN)/pytest -m deploy $(ARGS)

bench: .venv/dev.stamp
	$(BIN)/python -m tests.benchmarks.throughput $(ARGS)

bench-classifiers: .venv/dev.stamp
	$(BIN)/python -m tests.benchmarks.classifiers $(ARGS)

bench-documents: .venv/dev.stamp
	$(BIN)/python -m tests.benchmarks.documents $(ARGS)

bench-generator: .venv/dev.stamp
	$(BIN)/python -m tests.benchmarks.generator $(ARGS)

bench-overload: .venv/dev.stamp
	$(BIN)/python -m tests.benchmarks.overload $(ARGS)

accuracy: .venv/dev.stamp
	$(BIN)/python -m tests.benchmarks.accuracy $(ARGS)

format: .venv/dev.stamp
	$(BIN)/ruff format
	$(BIN)/ruff check --fix

protos: .venv/dev.stamp
	PATH="$(BIN):$$PATH" python -m grpc_tools.protoc -Iprotos --python_out=protos \
		--grpc_python_out=protos --mypy_out=protos --mypy_grpc_out=protos \
		protos/foveate_proto/v1/*.proto
	$(BIN)/python -m grpc_tools.protoc -Iprotos protos/foveate_proto/open_inference/service.proto \
		--descriptor_set_out=protos/foveate_proto/open_inference/service.binpb

build/tools/stamp:
	micromamba create --quiet --yes --prefix $(CURDIR)/build/tools --channel conda-forge \
		buf etcd grpcurl kubernetes-client kubernetes-helm kubernetes-server=1.34
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/product.stamp: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP_INSTALL) '.[cpu,train]'
	touch $@

.venv/dev.stamp: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP_INSTALL) '.[cpu,train,dev]'
	touch $@ .venv/product.stamp
