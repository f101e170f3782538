BUILD ?= build
VENV ?= $(BUILD)/venv
PYTHON = PYTHONPATH=$(abspath $(BUILD))/python $(VENV)/bin/python

.PHONY: all packages demo python test models classify embed embed-file speak random-shapes random-layers test-models lint bench cliffs wheel clean

all: $(BUILD)/build.ninja
	@ninja -C $(BUILD)

packages:
	@scripts/install-packages

$(BUILD)/build.ninja: | packages
	cmake -S . -B $(BUILD) -G Ninja

demo: all
	$(BUILD)/bin/tilewright run examples/mlp.mlir
	$(BUILD)/bin/tilewright bench examples/mlp.mlir

# Builds everything, with the Python package in $(BUILD)/python.
python: $(BUILD)/build.ninja
	@scripts/make-venv $(VENV) base
	@cmake -B $(BUILD) --log-level=WARNING -DTILEWRIGHT_BUILD_PYTHON=ON \
	  -DPython_EXECUTABLE=$(abspath $(VENV))/bin/python
	@ninja -C $(BUILD)

test: python
	@scripts/make-venv $(VENV) test
	ctest --test-dir $(BUILD) -j $$(nproc) --output-on-failure

models: python
	@scripts/make-venv $(VENV) models

classify: models
	$(PYTHON) examples/models/classify_image.py "$(IMAGE)"

chat: models
	$(PYTHON) examples/models/chat.py $(ARGS)

embed: models
	$(PYTHON) examples/models/embed_sentences.py

embed-file: python
	@scripts/make-venv $(VENV) hub
	$(PYTHON) examples/models/embed_file.py "$(or $(FILE),examples/models/sentences.txt)" -o $(BUILD)/embeddings.npy

speak: python
	@scripts/make-venv $(VENV) hub
	$(PYTHON) examples/models/speak.py $(if $(PHONEMES),"$(PHONEMES)") -o $(BUILD)/speech.wav

random-shapes: python
	@scripts/make-venv $(VENV) test
	ANY_SHAPE_SEEDS=100 $(PYTHON) -m pytest test/python/test_any_shape.py

random-layers: python
	@scripts/make-venv $(VENV) test
	LAYER_SEEDS=500 $(PYTHON) -m pytest test/python/test_convolutions.py test/python/test_quantised.py \
	  test/python/test_chains.py test/python/test_strassen.py test/python/test_tilings.py

test-models: models
	@scripts/make-venv $(VENV) test
	$(PYTHON) -m pytest -m models

.PHONY: chat test-operators test-families

test-operators: models
	@scripts/make-venv $(VENV) test
	$(PYTHON) test/python/test_torch_operators.py $(ARGS)

test-families: models
	@scripts/make-venv $(VENV) test
	$(PYTHON) test/python/test_torch_families.py $(ARGS)

lint: python
	@scripts/install-packages clang-format-22 clang-tidy-22
	@scripts/make-venv $(VENV) lint
	@scripts/lint $(BUILD) $(VENV)

# As in: make bench ARGS="matmul conv --threads 2"
bench: python
	@scripts/install-packages time
	@scripts/make-venv $(VENV) bench
	$(PYTHON) -m bench --build $(BUILD) $(ARGS)

# As in: make cliffs ARGS="--count 100", or ARGS="17 --keep build" for one seed and its model
cliffs: python
	@scripts/make-venv $(VENV) cliffs
	$(PYTHON) -m bench.cliffs $(ARGS)

# Reuses the objects in $(BUILD), then clears the wheel's settings from it.
wheel: packages
	@scripts/make-venv $(VENV) wheel
	scripts/make-portable-prefix $(abspath $(BUILD))/portable
	rm -rf $(BUILD)/wheel
	$(VENV)/bin/python -m pip wheel --no-deps --no-build-isolation -Cbuild-dir=$(BUILD) -w $(BUILD)/wheel \
	  -Ccmake.define.TILEWRIGHT_PORTABLE_PREFIX=$(abspath $(BUILD))/portable .; \
	  status=$$?; cmake --fresh -S . -B $(BUILD) -G Ninja --log-level=WARNING; exit $$status
	PATH=$(abspath $(VENV))/bin:$$PATH auditwheel repair --plat manylinux_2_28_x86_64 --only-plat -w dist \
	  $(BUILD)/wheel/*.whl

clean:
	rm -rf $(BUILD) build-wheel dist

include test/Checks.mk
