"""Writes the small operator tests of the `onnx` package into a folder, for the fuzzer to start from."""

import sys
import warnings
from pathlib import Path

import numpy as np
import onnx
from onnx.backend.test.loader import load_model_tests

with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
    tests = load_model_tests(kind="node")
for test in tests:
    graph = test.model.graph
    for value, array in list(zip(graph.input, test.data_sets[0][0], strict=False))[1:]:
        if isinstance(array, np.ndarray) and array.ndim < 2:
            graph.initializer.append(onnx.numpy_helper.from_array(array, value.name))
    if test.model.ByteSize() < 2000:
        onnx.save(test.model, Path(sys.argv[1], test.name))
