"""Products of integers and of narrow weights."""

import os
import re

import numpy as np
import pytest
from onnx_helpers import agrees, assert_same, build, explain, floats, whole

import tilewright

SEEDS = range(int(os.environ.get("LAYER_SEEDS", "8")))


@pytest.mark.parametrize("seed", SEEDS)
def test_integer_products_are_exact(seed):
    rng = np.random.default_rng(seed)
    rows, depth, columns = rng.choice([1, 5, 70]), rng.choice([1, 7, 64, 130, 2051]), rng.choice([1, 16, 43, 200])
    left, right = rng.choice(["int8", "uint8"], 2)
    a, b = whole(left, rows, depth), whole(right, depth, columns) >> int(rng.integers(2))
    if seed % 3 == 0:
        a[:], b[:, ::2], b[:, 1::2] = np.iinfo(left).max, np.iinfo(right).min, np.iinfo(right).max
    za, zb = whole(left), whole(right, columns) * np.array(rng.integers(2), right)
    inputs = f"{left}[{rng.choice([rows, 'm'])}, {rng.choice([depth, 'k'])}] a, {left} za"
    nodes = "y = MatMulInteger(a, b, za, zb)"
    if seed % 2:
        found = tilewright.compile(build(inputs, nodes, b=b, zb=zb).SerializeToString())(a, za)
    else:
        model = build(f"{inputs}, {right}[{depth}, {columns}] b", nodes, zb=zb)
        found = tilewright.compile(model.SerializeToString())(a, za, b)
    np.testing.assert_array_equal(found, (a.astype("i8") - za) @ (b.astype("i8") - zb))


@pytest.mark.parametrize("per_channel", [False, True])
def test_quantised_graphs_stay_in_integers(per_channel, tmp_path):
    nodes = """
        real = DequantizeLinear(x, s, z)\nweights = DequantizeLinear<axis=0>(w, ws)
        c = Conv<pads=[1, 1, 1, 1]>(real, weights, b)\nq = QuantizeLinear(c, cs, z)\nd = DequantizeLinear(q, cs, z)
        sum = Add(d, real)\ny = QuantizeLinear(sum, cs, z)"""
    scales = np.abs(floats(*[24] * per_channel)) / np.float32(500)
    numbers = dict(s=0.02, z=np.uint8(117), cs=0.05, w=whole("int8", 24, 24, 3, 3), ws=np.asarray(scales), b=floats(24))
    model = build("uint8[2, 24, 13, 9] x", nodes, **numbers)
    assert " by pmadd" in explain(model, tmp_path, "--cpu=x86-64-v3")
    agrees(model, steps=1)


@pytest.mark.parametrize("kind", ["uint8", "int8"])
def test_maximum_pooling_compares_bytes(kind, tmp_path):
    nodes = "real = DequantizeLinear(x, s, z)\ny = MaxPool<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]>(real)"
    model = build(f"{kind}[1, 40, 11, 8] x", nodes, s=0.3, z=np.array(100, kind))
    assert f"max{kind[0].replace('i', 's')}i(a0" in explain(model, tmp_path, "--print-after=integers")
    agrees(model, {}, {"x": np.full((1, 40, 11, 8), np.iinfo(kind).min)})


@pytest.mark.parametrize("shift, instruction", [(0, "pmaddwd"), (1, "pmaddubsw")])
def test_the_saturating_instruction_needs_weights_that_allow_it(shift, instruction, tmp_path):
    model = build("uint8[8, 64] a", "y = MatMulInteger(a, b)", b=whole("int8", 64, 32) >> shift)
    assert f" by {instruction}" in explain(model, tmp_path, "--cpu=x86-64-v3")


@pytest.mark.parametrize("rows", [1, "m"])
@pytest.mark.parametrize(
    "cut", [lambda w: w.astype("f2").astype("f4"), lambda w: (w.view("u4") >> 16 << 16).view("f4")]
)
def test_exact_weights_are_stored_narrow(rows, cut, tmp_path):
    model = build(f"float[{rows}, 512] x", "y = MatMul(x, w)", w=cut(floats(512, 1024)))
    assert "weights 1.0 MiB" in explain(model, tmp_path, "--cpu=x86-64-v3")
    agrees(model, {"m": 1}, {"m": 9})


@pytest.mark.parametrize("last", [2.0**-24, 2.0**-25, 65504, 65536, 1 + 2.0**-10, 1 + 2.0**-11, 1e-40, np.inf])
@pytest.mark.parametrize("other", [0.75, 1 + 2.0**-9])
def test_narrowing_loses_no_bit(last, other):
    weights = np.full((160, 128), other, np.float32)
    weights[-1, -1] = last
    ours = tilewright.compile(build("float[1, 160] x", "y = MatMul(x, w)", w=weights).SerializeToString())
    np.testing.assert_array_equal(ours(np.eye(160, dtype="f4")[-1:]), weights[-1:])


@pytest.mark.parametrize("bits", [8, 4])
@pytest.mark.parametrize("rows, depth, columns", [(1, 256, 200), ("m", 320, 520), (40, 72, 300), (3, 101, 170)])
def test_rounded_weights(bits, rows, depth, columns, tmp_path):
    weights = floats(columns, depth)
    weights[3] = 0
    model = build(f"float[{rows}, {depth}] x", "y = Gemm<transB=1>(x, w)", w=weights)
    kept = bits if depth % 8 == 0 else 8
    assert f"rounded to int{kept}" in explain(model, tmp_path, f"--weights=int{bits}")
    ours = tilewright.compile(model.SerializeToString(), weights=f"int{bits}")
    count = 7 if rows == "m" else rows
    units = np.eye(depth + count, depth, dtype="f4")
    rounded = np.concatenate([ours(units[first : first + count]) for first in range(0, depth, count)])[:depth].T
    # A step at most, and that only for the opposite of a group's largest.
    steps = np.abs(weights).max(1, keepdims=True) / 2 ** (kept - 1)
    assert (np.abs(rounded - weights) <= 1.5 * steps).all()
    assert 0 < np.abs(rounded - weights).mean() < 0.3 * steps.mean()
    for count in (1, 13) if rows == "m" else (rows,):
        x = floats(count, depth)
        assert_same([ours(x)], [x @ rounded.T], 0.02)
        # Rows that lose nothing as integers leave only the weights' loss.
        assert_same([ours(np.sign(x))], [np.sign(x) @ rounded.T])


def test_the_last_of_several_layers_keeps_eight_bits(tmp_path):
    # The first two are exact in 4 bits, and the rows that they give in 8.
    same, last = np.eye(128, dtype="f4"), floats(128, 300)
    model = build("float[1, 128] x", "a = MatMul(x, u)\nb = MatMul(a, v)\ny = MatMul(b, w)", u=same, v=-same, w=last)
    printed = explain(model, tmp_path, "--weights=int4", "--print-after=weights")
    assert "to int4" in printed
    assert re.findall(r"rounded to int(\d)", printed)[-1] == "8"
    x = np.sign(floats(1, 128))
    assert_same([tilewright.compile(model.SerializeToString(), weights="int4")(x)], [-x @ last], 0.01)


@pytest.mark.parametrize("zeros", ["", ", z"])
def test_four_bit_groups_stay_packed(zeros, tmp_path):
    nodes = f"y = com.microsoft.MatMulNBits<K=1024, N=256, bits=4, block_size=128>(x, w, s{zeros})"
    model = build("float[m, 1024] x", nodes, w=whole("uint8", 256, 8, 64), s=floats(2048), z=whole("uint8", 1024))
    assert f"weights {138 if zeros else 136}.0 KiB" in explain(model, tmp_path, "--cpu=x86-64-v3")
    agrees(model, {"m": 1}, {"m": 11})
