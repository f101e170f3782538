"""Small ONNX models from their text, and ONNX Runtime's answers for them."""

import os
import subprocess
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import onnxruntime

import tilewright

random = np.random.default_rng(7)


def floats(*shape):
    return random.standard_normal(shape, np.float32)


def whole(dtype, *shape):
    """From the type's full range."""
    return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def build(inputs, nodes, outputs="y", opset=21, functions="", **constants):
    """A list of Python floats is float32."""
    sets = f'"" : {opset}, "com.microsoft" : 1, "own" : 1'
    text = f"<ir_version: 10, opset_import: [{sets}]> net ({inputs}) => ({outputs}) {{ {nodes} }} {functions}"
    model = onnx.parser.parse_model(text)
    for name, value in constants.items():
        array = np.asarray(value)
        if array.dtype == np.float64 and not isinstance(value, np.ndarray):
            array = array.astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    return model


def session(model):
    return tilewright.InferenceSession(model.SerializeToString())


def output_of(command, model, folder, *flags):
    (path := folder / "model.onnx").write_bytes(model.SerializeToString())
    program = Path(tilewright.__file__).parents[2] / "bin" / "tilewright"
    return subprocess.check_output([program, command, path, *flags], stderr=subprocess.STDOUT, text=True)


def explain(model, folder, *flags):
    return output_of("explain", model, folder, *flags)


def reference(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def feed_for(model, given):
    """`given` holds the sizes of named extents, and the inputs that are not to be random."""
    feed = {}
    for value in model.graph.input:
        dtype = onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
        if value.name in given:
            feed[value.name] = np.asarray(given[value.name], dtype)
            continue
        shape = [given[d.dim_param] if d.dim_param else d.dim_value for d in value.type.tensor_type.shape.dim]
        if dtype.kind in "iu":
            feed[value.name] = whole(dtype, *shape)
        else:
            feed[value.name] = np.asarray(floats(*shape) > 0 if dtype.kind == "b" else floats(*shape), dtype)
    return feed


def assert_same(found, wanted, tolerance=2e-5, steps=0):
    """Integers may differ by `steps`, for a rounding that falls the other way."""
    for number, (ours, theirs) in enumerate(zip(found, wanted, strict=True)):
        assert (number, ours.dtype, ours.shape) == (number, theirs.dtype, theirs.shape)
        if theirs.dtype.kind != "f" and not steps:
            np.testing.assert_array_equal(ours, theirs, f"output {number}")
            continue
        slack = tolerance * np.abs(theirs[np.isfinite(theirs)]).max(initial=0) if theirs.dtype.kind == "f" else steps
        np.testing.assert_allclose(ours.astype("f8"), theirs.astype("f8"), 0, slack, err_msg=f"output {number}")


def agrees(model, *requests, **tolerances):
    """One compilation answers every request as ONNX Runtime does."""
    ours, theirs = session(model), reference(model)
    for request in requests or [{}]:
        feed = feed_for(model, request)
        assert_same(ours.run(None, feed), theirs.run(None, feed), **tolerances)


def side_by_side(inputs, expressions, prelude="", **rest):
    """A model with an output for each expression, so that they share one compilation."""
    nodes = "\n".join(f"y{number} = {text}" for number, text in enumerate(expressions))
    return build(inputs, f"{prelude}\n{nodes}", ", ".join(f"y{n}" for n in range(len(expressions))), **rest)
