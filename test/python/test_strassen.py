"""Strassen's algorithm, which runs only where it is asked for."""

import os

import numpy as np
import pytest
from onnx_helpers import assert_same, build, explain, feed_for, floats, reference

import tilewright

# `make random-layers` asks for more.
SEEDS = range(int(os.environ.get("LAYER_SEEDS", "12")))


def asking_for(name):
    return f'module attributes {{tilewright.schedule = {{version = 1, winograd = {{"{name}" = "strassen"}}}}}} {{}}'


def random_product(rng):
    given = {"m": int(rng.integers(2, 70)), "k": int(rng.integers(2, 90))}
    batch, columns = rng.choice(["", "3, "]), int(rng.choice([4, 30, 128, 200, 384]))
    rows = "m" if rng.random() < 0.3 else given["m"]
    inputs, constants, depth = [], {"bias": floats(columns)}, given["k"]
    if rng.random() < 0.5:
        constants["w"] = floats(depth, columns)
    else:
        depth = "k" if rng.random() < 0.4 else depth
        inputs.append(f"float[{depth}, {columns}] w")
    is_turned = not batch and rng.random() < 0.4
    inputs.append(f"float[{depth}, {rows}] x" if is_turned else f"float[{batch}{rows}, {depth}] x")
    nodes = f"a = {'Transpose' if is_turned else 'Identity'}(x) p = MatMul(a, w) q = Add(p, bias) y = Relu(q)"
    return build(", ".join(inputs), nodes, **constants), given


@pytest.mark.parametrize("seed", SEEDS)
def test_any_product_of_even_columns(seed, tmp_path):
    model, given = random_product(np.random.default_rng(seed))
    name = explain(model, tmp_path).split(": contraction")[0].split()[-1].split(".")[0]
    (path := tmp_path / "schedule.mlir").write_text(asking_for(name))
    assert ": strassen" in explain(model, tmp_path, "--schedule", path)
    ours = tilewright.compile(model.SerializeToString(), schedule=asking_for(name))
    for sizes in (given, {"m": 1, "k": 1}):
        feed = feed_for(model, sizes)
        assert_same([ours(*feed.values())], reference(model).run(None, feed), 1e-5)


def test_the_flag_takes_large_products_and_a_saved_schedule_keeps_them(tmp_path):
    nodes = "h = MatMul(x, v) r = Relu(h) y = MatMul(r, w)"
    model = build("float[1025, 1024] x", nodes, v=floats(1024, 1024), w=floats(1024, 16))
    report = explain(model, tmp_path, "--winograd=strassen", "-o", tmp_path / "schedule.mlir")
    assert report.count(": strassen") == 1
    assert "no Strassen: it is too small" in report
    assert explain(model, tmp_path, "--schedule", tmp_path / "schedule.mlir").count(": strassen") == 1
    feed = feed_for(model, {})
    one, two = (tilewright.compile(model.SerializeToString(), winograd="strassen", threads=n) for n in (1, 2))
    assert_same([one(feed["x"])], reference(model).run(None, feed), 1e-5)
    np.testing.assert_array_equal(one(feed["x"]), two(feed["x"]))


def test_a_nan_stays_in_its_row_unless_strassen_is_asked_for():
    model = build("float[1024, 1024] x", "y = MatMul(x, w)", w=floats(1024, 1024)).SerializeToString()
    x = floats(1024, 1024)
    x[6, 3] = np.nan
    for mode, rows in (("auto", [6]), ("strassen", [6, 7])):
        spoilt = np.isnan(tilewright.compile(model, winograd=mode)(x)).any(axis=1)
        assert np.flatnonzero(spoilt).tolist() == rows


def test_odd_columns_are_declined(tmp_path):
    (path := tmp_path / "schedule.mlir").write_text(asking_for("generic_0"))
    report = explain(build("float[8, 8] x, float[8, 7] w", "y = MatMul(x, w)"), tmp_path, "--schedule", path)
    assert "'strassen' does not apply, as its columns may be odd in number" in report


@pytest.mark.parametrize("rows", [6, 7])
@pytest.mark.filterwarnings("ignore:.*does not apply")
def test_a_buffer_is_updated_once(rows):
    a, b, c = f"memref<{rows}x9xf64>", "memref<9x256xf64>", f"memref<{rows}x256xf64>"
    program = f"""func.func @main(%a: {a}, %b: {b}, %c: {c}) {{
      linalg.matmul ins(%a, %b : {a}, {b}) outs(%c : {c})
      return
    }}"""
    x, w, y = (floats(*shape).astype("f8") for shape in ((rows, 9), (9, 256), (rows, 256)))
    wanted = y + x @ w
    tilewright.compile(program, schedule=asking_for("matmul_0"))(x, w, y)
    np.testing.assert_allclose(y, wanted, atol=1e-12)
