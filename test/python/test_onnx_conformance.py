"""A sample of the operator tests in the `onnx` package. ONNX_TEST_STRIDE=1 runs all of them."""

import functools
import os
import warnings

import numpy as np
import onnx
import pytest
from onnx.backend.test.loader import load_model_tests
from onnx_helpers import reference, session

STRIDE = int(os.environ.get("ONNX_TEST_STRIDE", "24"))
PARTS = 4


def matches(found, test):
    for ours, wanted in zip(found, map(np.asarray, test.data_sets[0][1]), strict=True):
        if (ours.dtype, ours.shape) != (wanted.dtype, wanted.shape):
            return False
        if wanted.dtype.kind != "f":
            close = np.array_equal(ours, wanted)
        else:
            noise = 4 * float(np.finfo(wanted.dtype).eps) * float(np.abs(wanted[np.isfinite(wanted)]).max(initial=0))
            close = np.allclose(ours, wanted, test.rtol, test.atol + noise, equal_nan=True)
        if not close:
            return False
    return True


def is_plain(value):
    return isinstance(value, np.ndarray | np.generic) and value.dtype.isbuiltin == 1 and value.dtype.kind in "fiub"


@functools.cache
def sample():
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        tests = sorted(load_model_tests(kind="node"), key=lambda test: test.name)
    random = ("bernoulli", "random", "training_dropout")
    plain = [test for test in tests if all(is_plain(value) for side in test.data_sets[0] for value in side)]
    return [test for test in plain if not any(word in test.name for word in random)][::STRIDE]


def feed_of(test):
    """Axes decide ranks, so lists of integers after the first input become constants, as they are in models."""
    feed, graph = {}, test.model.graph
    for number, (value, array) in enumerate(zip(graph.input, map(np.asarray, test.data_sets[0][0]), strict=True)):
        if number and array.dtype == np.int64 and array.ndim < 2:
            graph.initializer.append(onnx.numpy_helper.from_array(array, value.name))
        else:
            feed[value.name] = array
    return feed


def runtime_passes(test, feed):
    try:
        return matches(reference(test.model).run(None, feed), test)
    except Exception:  # It has no one error type.
        return False


@pytest.mark.parametrize("part", range(PARTS))
def test_the_cases_that_onnx_runtime_passes(part):
    feeds = [(test, feed_of(test)) for test in sample()[part::PARTS]]
    cases = [(test, feed) for test, feed in feeds if runtime_passes(test, feed)]
    assert cases
    assert [test.name for test, feed in cases if not matches(session(test.model).run(None, feed), test)] == []
