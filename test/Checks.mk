# The long checks, which the root Makefile includes.
FIRST ?= 0
PROGRAMS ?= 20000
FUZZ_SECONDS ?= 20
SOAK_SECONDS ?= 600
# Each takes seconds under the sanitizers.
SANITIZED_PROGRAMS ?= 60
# MLIR's libraries are not instrumented, so what their headers poison would stay poisoned.
SANITIZER_OPTIONS = ASAN_OPTIONS=allow_user_poisoning=0:detect_container_overflow=0

.PHONY: random fuzz sanitize soak

random: all
	$(BUILD)/test/random-tests --first=$(FIRST) --programs=$(PROGRAMS) --failures=$(BUILD)

soak: python
	@scripts/make-venv $(VENV) hub
	$(PYTHON) test/python/soak.py $(SOAK_SECONDS)

fuzz: $(BUILD)/build.ninja
	ninja -C $(BUILD) fuzz-npy fuzz-onnx fuzz-upgrade
	@scripts/make-venv $(VENV) test
	mkdir -p $(BUILD)/corpus $(BUILD)/corpus-onnx
	$(VENV)/bin/python test/fuzz/onnx_seeds.py $(BUILD)/corpus-onnx
	$(SANITIZER_OPTIONS) $(BUILD)/test/fuzz-onnx -max_total_time=$(FUZZ_SECONDS) \
	  -artifact_prefix=$(BUILD)/ $(BUILD)/corpus-onnx
	$(SANITIZER_OPTIONS) $(BUILD)/test/fuzz-npy -max_total_time=$(FUZZ_SECONDS) \
	  -artifact_prefix=$(BUILD)/ -dict=test/fuzz/npy.dict
	$(SANITIZER_OPTIONS) $(BUILD)/test/fuzz-upgrade -max_total_time=$(FUZZ_SECONDS) \
	  -artifact_prefix=$(BUILD)/ -max_len=2000 $(BUILD)/corpus test/lit

sanitize: fuzz
	ninja -C $(BUILD) thread-races
	$(BUILD)/test/thread-races
	cmake -S . -B $(BUILD)-sanitize -G Ninja -DTILEWRIGHT_SANITIZE=ON
	ninja -C $(BUILD)-sanitize unit-tests random-tests
	$(SANITIZER_OPTIONS) $(BUILD)-sanitize/test/unit-tests --gtest_brief=1
	$(SANITIZER_OPTIONS) $(BUILD)-sanitize/test/random-tests --programs=$(SANITIZED_PROGRAMS) --failures=$(BUILD)
	$(SANITIZER_OPTIONS) $(BUILD)-sanitize/test/random-tests --programs=$(SANITIZED_PROGRAMS) --failures=$(BUILD) --schedules
