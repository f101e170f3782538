"""Chains of layers on images that outgrow the caches, whose tiles keep the rows that they share."""

import os
import re

import numpy as np
import pytest
from onnx_helpers import assert_same, build, explain, feed_for, floats, reference

import tilewright

# `make random-layers` asks for more. Each takes seconds.
SEEDS = range(int(os.environ.get("LAYER_SEEDS", "20")) // 10)


def random_chain(rng):
    """Channels last at both ends, with over 16 MiB after the first layer."""
    batch, channels = int(rng.choice([1, 1, 2])), int(rng.choice([16, 16, 24]))
    height, width = rng.integers(530, 560, 2)
    nodes, constants = ["t0 = Transpose<perm=[0, 3, 1, 2]>(x)"], {}
    layers = rng.integers(2, 4)
    for n in range(layers):
        taps = int(rng.choice([3, 3, 5] if n else [1, 3, 3]))
        stride, dilation = (rng.choice([1, 1, 1, 2]), rng.choice([1, 1, 1, 2])) if n else (1, 1)
        pad = rng.choice([0, 1, 1]) * (taps // 2) * dilation
        groups = rng.choice([1, 1, 1, channels]) if 0 < n < layers - 1 else 1
        window = f"strides=[{stride}, {stride}], dilations=[{dilation}, {dilation}], pads=[{pad}, {pad}, {pad}, {pad}]"
        constants[f"w{n}"] = floats(channels, channels // groups, taps, taps) / (4 * taps)
        nodes.append(f"c{n} = Conv<{window}, group={groups}>(t{n}, w{n})")
        is_residual = n and stride == 1 and pad and rng.random() < 0.4
        nodes.append(f"t{n + 1} = Add(c{n}, t{n})" if is_residual else f"t{n + 1} = Relu(c{n})")
    nodes.append(f"y = Transpose<perm=[0, 2, 3, 1]>(t{layers})")
    return build(f"float[{batch}, {height}, {width}, {channels}] x", " ".join(nodes), **constants)


def fusing(root, stages):
    names = ", ".join(f'"{name}"' for name in stages)
    kernels = f'"{root}" = {{fuse = [{names}]}}'
    return f"module attributes {{tilewright.schedule = {{version = 1, kernels = {{{kernels}}}}}}} {{}}"


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.filterwarnings("ignore:.*has no producer")
def test_a_chain_in_one_kernel_gives_the_same_bits(seed, tmp_path):
    rng = np.random.default_rng(seed)
    model, winograd = random_chain(rng), ["auto", "off"][seed % 2]
    *stages, root = re.findall(r"(\S+): tile", explain(model, tmp_path, "--winograd", winograd))
    (path := tmp_path / "schedule.mlir").write_text(fusing(root, stages))
    explain(model, tmp_path, "--winograd", winograd, "--schedule", path, "-o", path.with_name("saved.mlir"))
    # Other tiles, along the same loops.
    schedule = re.sub(
        r"(?<=tile_sizes = \[)[^\]]*",
        lambda sizes: re.sub(r"[1-9]\d*", lambda size: str(rng.integers(1, int(size[0]) + 3)), sizes[0]),
        path.with_name("saved.mlir").read_text(),
    )
    program, feed = model.SerializeToString(), feed_for(model, {})
    usual = tilewright.compile(program, winograd=winograd, threads=1)(feed["x"])
    assert_same([usual], reference(model).run(None, feed))
    for given, threads in ((path.read_text(), 1), (schedule, 3)):
        chained = tilewright.compile(program, winograd=winograd, schedule=given, threads=threads)
        np.testing.assert_array_equal(chained(feed["x"]), usual)


@pytest.mark.parametrize(("channels", "winograd"), [(16, "off"), (32, "auto")])
def test_a_large_image_stays_out_of_memory(channels, winograd, tmp_path):
    nodes = """t = Transpose<perm=[0, 3, 1, 2]>(x) c = Conv<pads=[1, 1, 1, 1]>(t, v) r = Relu(c)
               d = Conv<pads=[1, 1, 1, 1]>(r, w) y = Transpose<perm=[0, 2, 3, 1]>(d)"""
    weights = {name: floats(channels, channels, 3, 3) for name in "vw"}
    model = build(f"float[1, 1080, 1920, {channels}] x", nodes, **weights)
    report = explain(model, tmp_path, "--winograd", winograd, "--cpu", "emeraldrapids", "--threads", "1")
    assert "1 kernel; arena 0 B" in report
    assert "keeps its halo" in report
