"""Seeded random models of dynamic extents, each compiled once and run at many sizes."""

import itertools
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from onnx_helpers import assert_same, build, explain, feed_for, floats, reference

import tilewright

# `make random-shapes` asks for more.
SEEDS = range(int(os.environ.get("ANY_SHAPE_SEEDS", "4")))
MASKS = {
    "none": "masked = Identity(scaled)",
    "padding": "seen = Unsqueeze(keep, middle)\nbias = Where(seen, zero, lowest)\nmasked = Add(scaled, bias)",
    "causal": """n = Shape<start=1, end=2>(x)\ncount = Squeeze(n)\nkeys = Range(first, count, step)
        rows = Unsqueeze(keys, last)\nseen = LessOrEqual(keys, rows)\nmasked = Where(seen, scaled, minus_infinity)""",
}


def sizes_around_borders(model, folder):
    borders = {int(number) for number in re.findall(r"(\d+): tiles of", explain(model, folder))}
    return sorted({0, 1, 2} | {border + step for border in borders for step in (-1, 0, 1)})


def check(model, requests, **options):
    ours, theirs = tilewright.compile(model.SerializeToString(), **options), reference(model)
    for request in requests:
        feed = feed_for(model, request)
        if 0 in request.values():
            assert ours(*feed.values()).size == 0
        else:
            assert_same([ours(*feed.values())], theirs.run(None, feed), 1e-4)


def attention(heads, width, mask):
    nodes = f"""
        q = Reshape(x, split)\nqt = Transpose<perm=[0, 2, 1, 3]>(q)
        k = Reshape(key, split)\nkt = Transpose<perm=[0, 2, 3, 1]>(k)
        v = Reshape(value, split)\nvt = Transpose<perm=[0, 2, 1, 3]>(v)
        scores = MatMul(qt, kt)\nscaled = Mul(scores, scale)\n{MASKS[mask]}
        weights = Softmax<axis=-1>(masked)\ny = MatMul(weights, vt)"""
    inputs = ", ".join(f"float[batch, length, {heads * width}] {name}" for name in ("x", "key", "value"))
    constants = dict(split=[0, 0, heads, width], scale=width**-0.5, middle=[1, 2], last=[1], first=0, step=1)
    numbers = dict(zero=0.0, lowest=-3.4e38, minus_infinity=-np.inf)
    return build(f"{inputs}, bool[batch, length] keep", nodes, **constants, **numbers)


@pytest.mark.parametrize("seed", SEEDS)
def test_dense_layers(seed, tmp_path):
    choose = np.random.default_rng(seed)
    width, hidden = (int(choose.choice([17, 64, 200, 384, 1000])) for _ in range(2))
    nodes = f"""a = MatMul(x, up)\nb = {choose.choice(["Relu", "Tanh", "Softmax"])}(a)\nc = MatMul(b, down)
        d = Add(c, x)\ny = LayerNormalization(d, gain)"""
    weights = dict(up=floats(width, hidden) / width**0.5, down=floats(hidden, width) / 9, gain=floats(width))
    model = build(f"float[batch, length, {width}] x", nodes, **weights)
    shapes = [(1, size) for size in sizes_around_borders(model, tmp_path)]
    shapes += [shape[::-1] for shape in shapes] + choose.integers(1, [9, 150], (6, 2)).tolist()
    check(model, [{"batch": batch, "length": length} for batch, length in shapes], threads=1 + seed % 3)


@pytest.mark.parametrize("seed", SEEDS)
def test_convolutions(seed, tmp_path):
    choose = np.random.default_rng(seed)
    channels, stride = int(choose.choice([8, 24, 64])), int(choose.integers(1, 3))
    nodes = f"""a = Conv<pads=[1, 1, 1, 1], strides=[{stride}, {stride}]>(x, stem)\nb = Relu(a)
        c = Conv<pads=[1, 1, 1, 1]>(b, filter)\nd = Add(c, b)
        y = MaxPool<kernel_shape=[3, 3], pads=[1, 1, 1, 1], strides=[2, 2]>(d)"""
    weights = dict(stem=floats(channels, 3, 3, 3), filter=floats(channels, channels, 3, 3) / 9)
    model = build("float[batch, 3, height, width] x", nodes, **weights)
    # A step of Winograd's covers four columns.
    sizes = [size * stride * span for size in sizes_around_borders(model, tmp_path) for span in (1, 4)]
    shapes = [(1, 1, size) for size in sizes if size] + [(0, 5, 5), *choose.integers(1, [4, 70, 70], (8, 3)).tolist()]
    check(model, [dict(zip(("batch", "height", "width"), s, strict=True)) for s in shapes], threads=1 + seed % 3)


@pytest.mark.parametrize("seed", SEEDS)
def test_attention(seed, tmp_path):
    choose = np.random.default_rng(seed)
    model = attention(int(choose.integers(1, 4)), int(choose.choice([8, 32, 40])), list(MASKS)[seed % len(MASKS)])
    lengths = [size for size in sizes_around_borders(model, tmp_path) if size < 1500] + [63, 64, 65, 1100]
    check(model, [{"batch": 1 + length % 2, "length": length} for length in lengths], threads=1 + seed % 2)


@pytest.mark.parametrize("mask", MASKS)
def test_attention_by_small_blocks_of_keys(mask, tmp_path):
    model = attention(2, 8, mask)
    saved = explain(model, tmp_path, "-o", "-")
    tiled, count = re.subn(r"tile_sizes = [^=]*= \[[^]]*\](?=, fuse = \[\")", "tile_sizes = [1, 1, 5, 0, 16]", saved)
    assert count == 1
    check(model, [{"batch": 2, "length": length} for length in (0, 1, 15, 16, 17, 50)], schedule=tiled)


def growth_in_mebibytes(model, folder, warm, measured):
    """Of the peak memory of a new process, over the calls of `measured`. Both are Python for `(batch, length)`s."""
    (path := folder / "model.onnx").write_bytes(model.SerializeToString())
    tilewright.compile(path)
    script = f"""
import re, sys, numpy as np, tilewright
f = tilewright.compile(sys.argv[1])
def peak(shapes):
    for shape in shapes:
        f(*[np.ones((*shape, 16), np.float32)] * 3, np.ones(shape, bool))
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
print((-peak({warm}) + peak({measured})) / 1024)"""
    return float(subprocess.check_output([sys.executable, "-c", script, path]))


@pytest.mark.parametrize("mask", MASKS)
def test_long_attention_needs_no_square_of_scores(mask, tmp_path):
    # The square would take 256 MiB.
    assert growth_in_mebibytes(attention(1, 16, mask), tmp_path, "[(1, 8)]", "[(1, 8192)]") < 24


def test_a_thousand_shapes_leave_memory_flat(tmp_path):
    shapes = "[(batch, length) for length in range(1, 251) for batch in range(1, 5)]"
    assert growth_in_mebibytes(attention(1, 16, "padding"), tmp_path, "[(4, 250)]", shapes) < 4


def test_known_sizes_give_code_for_those_alone():
    model = attention(2, 8, "padding")
    for shapes in {"batch": 2, "length": range(3, 21)}, [(2, range(3, 21), None), None, None, None]:
        check(model, [{"batch": 2, "length": length} for length in (3, 11, 20)], shapes=shapes)
        f = tilewright.compile(model.SerializeToString(), shapes=shapes)
        for batch, length in itertools.product((1, 3), (2, 5, 21)):
            with pytest.raises(tilewright.Error, match="extent 0 of argument 0 must be 2,"):
                f(*feed_for(model, {"batch": batch, "length": length}).values())
        with pytest.raises(tilewright.Error, match="extent 1 of argument 0 must be 3 to 20,"):
            f(*feed_for(model, {"batch": 2, "length": 21}).values())
    with pytest.raises(tilewright.Error, match="'tokens', which is no input or extent"):
        tilewright.compile(model.SerializeToString(), shapes={"tokens": 3})


def test_results_whose_extents_depend_on_data():
    nodes = """a = MatMul(x, w)\npositive = Greater(a, zero)\nplaces = NonZero(positive)
        flat = Reshape(a, all)\nchosen = Reshape(positive, all)\nkept = Compress(flat, chosen)\ny = Exp(kept)"""
    model = build("float[rows, 5] x", nodes, "y, a, places", w=floats(5, 3), zero=0.0, all=[-1])
    ours, theirs = tilewright.compile(model.SerializeToString()), reference(model)
    for x in floats(1, 5), floats(300, 5), np.zeros((2, 5), np.float32), floats(7, 5):
        assert_same(ours(x), theirs.run(None, {"x": x}))


def test_code_that_borrows_its_weights_is_saved_with_them():
    weights = floats(256, 192)

    def compile_for(rows):
        program = build(f"float[{rows}, 256] x", "y = MatMul(x, w)", w=weights).SerializeToString()
        appendix = (np.frombuffer(program[40:], np.uint8),)
        return tilewright._function.compile_for_this_process(program[:40], appendix, "<bytes>", "auto", 1, "exact")

    owner, borrower = compile_for(1), compile_for("rows")
    entries = Path(os.environ["TILEWRIGHT_CACHE_DIR"]).glob("*.twcache")
    assert sorted(entry.stat().st_size > weights.nbytes for entry in entries) == [False, True]
    saved = borrower.save()
    del owner, borrower
    x = floats(7, 256)
    assert_same(tilewright._native.load(saved).call((x,), False), [x @ weights])
