PYTHON ?= python$(shell cat .python-version)
# cpu or gpu: which ONNX Runtime to install. The two cannot share an environment.
RUNTIME ?= cpu
VENV := .venv$(if $(filter gpu,$(RUNTIME)),-gpu)
BIN := $(VENV)/bin
PIP_INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test test-deploy gpu-check bench bench-classifiers bench-documents bench-generator \
	bench-interfaces bench-overload accuracy format protos

demo: $(VENV)/product.stamp
	$(BIN)/foveate demo $(ARGS)

test: $(VENV)/dev.stamp $(if $(filter Linux,$(shell uname)),build/onnxruntime-gpu/stamp)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

# Needs prometheus and promtool, and micromamba, which installs the other programs into build/tools.
test-deploy: $(VENV)/dev.stamp build/tools/stamp
	PATH="$(CURDIR)/build/tools/bin:$$PATH" $(BIN)/pytest -m deploy $(ARGS)

gpu-check: build/cublas-12/stamp
	$(MAKE) RUNTIME=gpu .venv-gpu/dev.stamp
	.venv-gpu/bin/pytest tests/devices/test_half.py --device cuda --exitfirst
	LD_LIBRARY_PATH="$(CURDIR)/build/cublas-12/nvidia/cublas/lib:$$LD_LIBRARY_PATH" \
		.venv-gpu/bin/python -m tests.benchmarks.gpu $(ARGS)

bench: $(VENV)/dev.stamp build/optimum/stamp
	$(BIN)/python -m tests.benchmarks.translation $(ARGS)

bench-interfaces: $(VENV)/dev.stamp
	$(BIN)/python -m tests.benchmarks.interfaces $(ARGS)

bench-classifiers: $(VENV)/dev.stamp
	$(BIN)/python -m tests.benchmarks.classifiers $(ARGS)

bench-documents: $(VENV)/dev.stamp
	$(BIN)/python -m tests.benchmarks.documents $(ARGS)

bench-generator: $(VENV)/dev.stamp
	$(BIN)/python -m tests.benchmarks.generator $(ARGS)

bench-overload: $(VENV)/dev.stamp
	$(BIN)/python -m tests.benchmarks.overload $(ARGS)

accuracy: $(VENV)/dev.stamp
	$(BIN)/python -m tests.benchmarks.accuracy $(ARGS)

format: $(VENV)/dev.stamp
	$(BIN)/ruff format
	$(BIN)/ruff check --fix

protos: $(VENV)/dev.stamp
	PATH="$(BIN):$$PATH" python -m grpc_tools.protoc -Iprotos --python_out=protos \
		--grpc_python_out=protos --mypy_out=protos --mypy_grpc_out=protos \
		protos/foveate_proto/v1/*.proto
	$(BIN)/python -m grpc_tools.protoc -Iprotos protos/foveate_proto/open_inference/service.proto \
		--descriptor_set_out=protos/foveate_proto/open_inference/service.binpb

build/tools/stamp:
	micromamba create --quiet --yes --prefix $(CURDIR)/build/tools --channel conda-forge \
		buf etcd grpcurl kubernetes-client kubernetes-helm kubernetes-server=1.34
	touch $@

# The tests give its CUDA provider every fp16 graph.
build/onnxruntime-gpu/stamp: constraints.txt | $(BIN)/pip
	rm -rf $(@D)
	$(BIN)/pip install --quiet --constraint constraints.txt --no-deps --target $(@D) onnxruntime-gpu
	touch $@

# CTranslate2's wheel is built for CUDA 12.
build/cublas-12/stamp:
	$(PYTHON) -m pip install --quiet --no-deps --target $(@D) nvidia-cublas-cu12
	touch $@

# Optimum needs an older transformers than the tests do.
build/optimum/stamp:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --constraint constraints.txt 'optimum-onnx[onnxruntime]'
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/product.stamp: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP_INSTALL) '.[$(RUNTIME),train]'
	touch $@

$(VENV)/dev.stamp: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP_INSTALL) '.[$(RUNTIME),train,dev]'
	touch $@ $(VENV)/product.stamp
