"""Seeded chains of convolutions in random tiles, which must change no bit."""

import os
import re

import numpy as np
import pytest
from onnx_helpers import agrees, assert_same, build, explain, feed_for, floats, reference

import tilewright

# `make random-layers` asks for more.
SEEDS = range(int(os.environ.get("LAYER_SEEDS", "8")))

pytestmark = pytest.mark.filterwarnings("ignore:.*does not apply")

KERNEL = re.compile(r"loops \[(.*)\], fastest in multiples of \[(.*)\]\n(.*?tile_sizes = )\[.*?\], order = \[.*?\]")


def random_chain(rng, is_dynamic):
    given = {"h": int(rng.integers(9, 30)), "w": int(rng.integers(9, 30))}
    channels = first = int(rng.choice([3, 16, 40]))
    nodes, weights = ["x0 = Identity(x)"], {}
    for layer in range(3):
        size, stride = int(rng.choice([1, 3, 3, 5])), int(rng.choice([1, 1, 1, 2]))
        is_depthwise = size > 1 and rng.random() < 0.3
        filters = channels if is_depthwise else int(rng.choice([16, 24, 70, 144]))
        pads = (size // 2 + rng.integers(0, 2, 4)).tolist()
        weights[f"w{layer}"] = floats(filters, 1 if is_depthwise else channels, size, size)
        attributes = f"pads={pads}, strides=[{stride}, {stride}], group={channels if is_depthwise else 1}"
        nodes += [f"c{layer} = Conv<{attributes}>(x{layer}, w{layer})", f"x{layer + 1} = Relu(c{layer})"]
        channels = filters
    sides = ", ".join(map(str, given if is_dynamic else given.values()))
    return build(f"float[1, {first}, {sides}] x", "\n".join(nodes), "x3", **weights), given


def retiled(schedule, rng):
    def retile(kernel):
        sizes = [
            int(granule) * int(rng.choice([0, 0, 1, 2, 3, 5])) if extent != "1" else 0
            for extent, granule in zip(kernel[1].split(", "), kernel[2].split(", "), strict=True)
        ]
        return f"\n{kernel[3]}{sizes}, order = {rng.permutation(np.flatnonzero(sizes)).tolist()}"

    changed, kernels = KERNEL.subn(retile, schedule)
    assert kernels
    return changed


@pytest.mark.parametrize("seed", SEEDS)
def test_tiles_change_no_bit(seed, tmp_path):
    rng = np.random.default_rng(seed)
    model, given = random_chain(rng, seed % 4 == 3)
    winograd = rng.choice(["auto", "off", "F_4_3", "F_2_2_split"])
    explain(model, tmp_path, f"--winograd={winograd}", "-o", tmp_path / "schedule.mlir")
    schedule = (tmp_path / "schedule.mlir").read_text()
    feed = feed_for(model, given)
    automatic = tilewright.compile(model.SerializeToString(), winograd=winograd)(*feed.values())
    assert_same([automatic], reference(model).run(None, feed), 2e-5)
    tiled = tilewright.compile(model.SerializeToString(), schedule=retiled(schedule, rng))
    np.testing.assert_array_equal(tiled(*feed.values()), automatic)


def test_a_long_filter_is_summed_in_parts_that_fit_the_cache(tmp_path):
    model = build("float[1, 1024, 9, 9] x", "y = Conv(x, w)", w=floats(128, 1024, 3, 3))
    report = explain(model, tmp_path, "--winograd=off", "--cpu=icelake-server")
    loops, tiles = re.search(r"loops +(\S+x1024x3x3) in tiles of (\S+)", report).groups()
    assert tiles.split("x")[-3:] != loops.split("x")[-3:]


def test_winograd_products_overwrite_their_operand(tmp_path):
    model = build("float[1, 64, 18, 18] x", "y = Conv(x, w)", w=floats(64, 64, 3, 3))
    kernel = '"generic_0.store" = {tile_sizes = [0, 0, 0, 0]}'
    (path := tmp_path / "whole.mlir").write_text(
        f"module attributes {{tilewright.schedule = {{version = 1, kernels = {{{kernel}}}}}}} {{}}"
    )
    report = explain(model, tmp_path, "--winograd=F_4_3", "--schedule", path)
    image, result, transformed = (4 * 64 * points for points in (18 * 18, 16 * 16, 36 * 16))
    assert 1024 * float(re.search(r"([\d.]+) KiB of scratch", report)[1]) < image + result + 1.1 * transformed


def test_a_schedule_replays_for_rows_in_pieces(tmp_path):
    model = build("float[5, 75] x", "y = Tile(x, twice)", twice=[1, 2])
    report = explain(model, tmp_path, "-o", tmp_path / "schedule.mlir")
    assert "5x2x75" in report
    assert explain(model, tmp_path, "--schedule", tmp_path / "schedule.mlir") == report


def test_a_projection_of_queries_keys_and_values_runs_once(tmp_path):
    """The part of it that a tile needs starts in one place, and grows along the values."""
    nodes = """t = Reshape(x, tokens) p = MatMul(t, w) h = Reshape(p, heads) q, k, v = Split<axis=3>(h, parts)
        a = Transpose<perm=[0, 2, 1, 3]>(q) b = Transpose<perm=[0, 2, 3, 1]>(k) c = Transpose<perm=[0, 2, 1, 3]>(v)
        s = MatMul(a, b) e = Softmax(s) m = MatMul(e, c) y = Transpose<perm=[0, 2, 1, 3]>(m)"""
    shapes = dict(tokens=[1, 196, 128], heads=[1, 196, 4, 64], parts=[16, 16, 32])
    model = build("float[1, 14, 14, 128] x", nodes, w=floats(128, 256) / 16, **shapes)
    report = explain(model, tmp_path, "--cpu=x86-64-v3", "--threads=1")
    assert re.search(r"generic_0: tile 1x14x14x\d+x128 at depth [01]", report)
    agrees(model)


def test_a_row_of_padding_does_not_price_the_others(tmp_path):
    nodes = "a = Conv(x, u) h = HardSwish(a) y = Conv<pads=[2, 2, 2, 2], group=576>(h, v)"
    model = build("float[1, 96, 7, 7] x", nodes, u=floats(576, 96, 1, 1), v=floats(576, 1, 5, 5))
    report = explain(model, tmp_path, "--cpu=x86-64-v3", "--threads=1")
    assert int(re.search(r"generic_0: tile 1x\d+x(\d+)", report)[1]) > 1
