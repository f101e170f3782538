BUILD ?= build

.PHONY: all packages demo test clean

all: $(BUILD)/build.ninja
	@ninja -C $(BUILD)

packages:
	@scripts/install-packages

$(BUILD)/build.ninja: | packages
	cmake -S . -B $(BUILD) -G Ninja

demo: all
	$(BUILD)/bin/tilewright run examples/mlp.mlir
	$(BUILD)/bin/tilewright bench examples/mlp.mlir

test: all
	ctest --test-dir $(BUILD) --output-on-failure

clean:
	rm -rf $(BUILD)
