"""Operators at dynamic extents and at their edges, beside ONNX Runtime."""

import itertools

import numpy as np
import pytest
from onnx_helpers import agrees, assert_same, build, feed_for, floats, random, reference, session, side_by_side, whole

import tilewright


@pytest.mark.parametrize("bits", [8, 32, 64])
def test_unsigned_numbers_are_unsigned(bits):
    ops = ["Div(a, k)", "Mod(a, k)", "Max(a, b)", "Less(a, b)", "GreaterOrEqual(a, b)", "Clip(a, k)", "Sign(a)"]
    ops += ["Cast<to=1>(a)", "Cast<to=7>(a)", "Abs(a)", 'BitShift<direction="RIGHT">(a, k)']
    if bits == 8:
        ops += ["ReduceMax(a)", "ArgMin(a)"]
    agrees(side_by_side(f"uint{bits}[n] a, uint{bits}[n] b", ops, k=np.dtype(f"uint{bits}").type(5)), {"n": 37})


def test_windows_at_the_edge_of_the_padding():
    ops = [
        f"AveragePool<kernel_shape=[3,2], strides=[2,3], pads=[1,0,1,1], ceil_mode={up}, count_include_pad={pad}>(x)"
        for up, pad in itertools.product((0, 1), (0, 1))
    ]
    ops += [
        "MaxPool<kernel_shape=[2,3], strides=[2,2], pads=[1,1,1,1], ceil_mode=1>(x)",
        'AveragePool<kernel_shape=[3,2], strides=[2,3], auto_pad="SAME_LOWER", count_include_pad=1>(x)',
        'MaxPool<kernel_shape=[3,3], strides=[2,2], auto_pad="SAME_UPPER">(x)',
        "LpPool<kernel_shape=[2,2], p=3>(x)",
    ]
    agrees(side_by_side("float[2,3,h,w] x", ops), {"h": 6, "w": 8}, {"h": 7, "w": 5}, {"h": 3, "w": 3})


@pytest.mark.parametrize("order", [0, 1])
def test_positions_of_maxima_count_through_batches_and_channels(order):
    pool = f"y, at = MaxPool<kernel_shape=[3,2], strides=[2,1], pads=[1,0,1,1], storage_order={order}>(x)"
    agrees(build("float[n,2,5,w] x", pool, "y, at"), {"n": 3, "w": 4}, {"x": np.zeros((1, 2, 5, 3))})


def test_convolutions():
    ops = [
        "Conv<group=2, strides=[2,1], dilations=[1,2], pads=[1,0,2,1]>(x, grouped, bias)",
        'Conv<group=4, strides=[2,2], auto_pad="SAME_UPPER">(x, depthwise)',
        "ConvTranspose<group=4, strides=[2,3], pads=[1,1,0,1], output_padding=[1,2]>(x, depthwise)",
        "ConvTranspose<group=2, strides=[2,1], dilations=[3,2]>(x, transposed, bias)",
        'ConvTranspose<group=2, strides=[2,2], auto_pad="SAME_LOWER">(x, transposed)',
    ]
    weights = {"grouped": floats(6, 2, 3, 2), "depthwise": floats(4, 1, 3, 3), "transposed": floats(4, 3, 3, 4)}
    agrees(side_by_side("float[n,4,h,7] x", ops, bias=floats(6), **weights), {"n": 2, "h": 6}, {"n": 1, "h": 1})


def test_padding_that_also_removes():
    ops = [f'Pad<mode="{mode}">(x, p)' for mode in ("constant", "edge", "reflect")]
    ops += ["Pad(x, given)", 'Pad<mode="wrap">(x, wide)']
    model = side_by_side("float[3,n] x, int64[4] given", ops, p=[1, 2, -1, -2], wide=[1, 2, 2, 4])
    agrees(model, {"n": 7, "given": [0, -3, 2, 1]}, {"n": 5, "given": [-1, 4, -1, -5]})
    ours = session(build("float[n] x, int64[2] p", "y = Pad(x, p, nine)", nine=9.0))
    assert [ours.run(None, {"x": [1, 2], "p": p})[0].tolist() for p in ([-3, 4], [2, -3])] == [[9, 9, 9], [9]]


def test_slices_clip_as_python_does():
    bounds = [(1, 2**63 - 1, 2), (-3, -1, 1), (-1, -(2**63), -1), (5, 1, -2), (4, 2, 1), (0, 2**31 - 1, 1), (-9, 3, 1)]
    constants = {f"{role}{n}": [v] for n, row in enumerate(bounds) for role, v in zip("abc", row, strict=True)}
    ops = [*(f"Slice(x, a{n}, b{n}, axis, c{n})" for n in range(len(bounds))), "Slice(x, first, last, axis)"]
    requests = [{"n": n, "first": [a], "last": [b]} for n, a, b in [(7, -4, 2**63 - 1), (2, -(2**63), 1), (1, 3, 0)]]
    agrees(side_by_side("float[2,n] x, int64[1] first, int64[1] last", ops, axis=[1], **constants), *requests)


def test_exponentials_of_large_values_do_not_overflow():
    ops = ["ReduceLogSumExp(x, axes)", "LogSoftmax(x)", "Softmax(x)", "Softplus(x)", "Sigmoid(x)", "Mish(x)"]
    agrees(side_by_side("float[2,n] x", ops, axes=[1]), {"x": floats(2, 9) + np.array([[900], [-900]])})


@pytest.mark.parametrize(
    "node",
    [
        "y = Gather(x, at)",
        "y = GatherElements(x, at)",
        "y = GatherND(x, at)",
        "u = Cast<to=1>(at) y = ScatterElements(x, at, u)",
        "u = Cast<to=1>(at) y = ScatterND(x, at, u)",
    ],
)
def test_an_index_out_of_range_is_an_error(node):
    model = build("float[n,1] x, int64[2,1] at", node)
    agrees(model, {"n": 5, "at": [[4], [-5]]})
    for size, index in (5, 5), (5, -6), (5, 2**62), (0, 0):
        with pytest.raises(tilewright.Error, match="index is out of range"):
            session(model).run(None, {"x": floats(size, 1), "at": np.array([[0], [index]])})


@pytest.mark.parametrize(("op", "gates"), [("LSTM", 4), ("GRU", 3), ("GRU<linear_before_reset=1, ", 3), ("RNN", 1)])
def test_recurrence_in_both_directions_over_unequal_lengths(op, gates):
    head = op if "<" in op else f"{op}<"
    node = f'y, last = {head}hidden_size=3, direction="bidirectional">(x, w, r, b, lengths, first)'
    weights = {"w": floats(2, 3 * gates, 4), "r": floats(2, 3 * gates, 3), "b": floats(2, 6 * gates)}
    model = build("float[t,n,4] x, int32[n] lengths, float[2,n,3] first", node, "y, last", **weights)
    agrees(model, {"t": 5, "n": 3, "lengths": [5, 2, 1]}, {"t": 1, "n": 1, "lengths": [1]})


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_resizing(mode):
    mappings = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]
    ops = [f'Resize<mode="{mode}", coordinate_transformation_mode="{m}">(x, , , size)' for m in mappings]
    ops += [f'Resize<mode="{mode}">(x, , scales)']
    if mode != "nearest":
        ops += [f'Resize<mode="{mode}", antialias=1>(x, , , size)']
    model = side_by_side("float[1,2,h,w] x", ops, size=[1, 2, 4, 7], scales=[1.0, 1.0, 2.0, 0.75])
    agrees(model, {"h": 9, "w": 11}, {"h": 3, "w": 5})


def test_sorting_keeps_ties_in_order():
    nodes = """a, b = TopK(x, k) c, d = TopK<axis=0, largest=0>(x, one)
        e, f, g, h = Unique<sorted=0>(x) i, j, l, m = Unique<axis=1>(x)"""
    model = build("float[2,n] x, int64[1] k", nodes, ", ".join("abcdefghijlm"), one=[1])
    agrees(model, *({"x": np.round(floats(2, n)), "k": [k]} for n, k in [(40, 7), (5, 5), (1, 0)]))


def test_scans_and_scatters():
    ops = [f"CumSum<exclusive={e}, reverse={r}>(x, axis)" for e, r in itertools.product((0, 1), (0, 1))]
    ops += [f'ScatterND<reduction="{kind}">(x, at, rows)' for kind in ("add", "mul", "max", "min")]
    model = side_by_side("float[3,n] x, float[3,n] rows", ops, axis=1, at=[[2], [0], [2]])
    agrees(model, {"n": 19}, {"n": 1})


def test_extents_that_depend_on_data():
    nodes = """big = Greater(x, zero) at = NonZero(big) flat = Reshape(big, all) kept = Compress(x, flat)
        count = Size(kept) steps = Range(start, count, step) y = Gather(kept, steps)"""
    model = build("float[2,n] x", nodes, "at, y", zero=0.0, all=[-1], start=0, step=2)
    agrees(model, {"n": 15}, {"x": -np.ones((2, 3))})


def test_a_shape_given_at_run_time():
    model = build("float[4,6] x, int64[2] shape", "m = Reshape(x, shape) y = Transpose(m)")
    agrees(model, *({"shape": shape} for shape in ([-1, 3], [0, -1], [24, 1])))
    for shape in [5, 5], [-1, -1], [-2, -12], [2**62 + 6, 4]:
        with pytest.raises(tilewright.Error, match="Reshape"):
            session(model).run(None, {"x": floats(4, 6), "shape": np.array(shape)})


def test_dynamic_extents_broadcast_when_they_are_one():
    model = side_by_side(
        "float[a,2,b] x, float[c,1,d] z, float[a,b,3] m", ["Add(x, z)", "MatMul(s, m)"], "s = Mul(x, x)"
    )
    sizes = [(3, 4, 1, 4), (1, 1, 3, 5), (2, 3, 2, 1), (1, 2, 0, 2)]
    agrees(model, *(dict(zip("abcd", row, strict=True)) for row in sizes))
    with pytest.raises(tilewright.Error, match="broadcast"):
        session(model).run(None, {"x": floats(3, 2, 4), "z": floats(2, 1, 4), "m": floats(3, 4, 3)})


def test_branches_whose_results_differ_in_extent():
    node = """y = If<then_branch = a () => (p) { p = Concat<axis=0>(x, x) },
        else_branch = b () => (q) { q = Neg(x) }>(c)"""
    agrees(build("bool c, float[n,2] x", node), {"c": True, "n": 3}, {"c": False, "n": 2})


def test_a_loop_that_grows_stops_early_and_collects():
    node = """y, all = Loop<body = step (int64 i, bool c, float[m] old) => (bool more, float[k] new, float total) {
        new = Concat<axis=0>(old, x) total = ReduceSum<keepdims=0>(new) more = Less(total, limit) }>(most, true, x)"""
    model = build("float[2] x, int64 most, float limit", node, "y, all", true=True)
    agrees(model, *({"x": [1, 2], "most": most, "limit": limit} for most, limit in [(50, 100), (3, 100), (9, 0)]))


def test_a_branch_that_would_change_the_rank_is_an_error():
    node = """s = Shape<end=1>(x) c = Equal(s, one)
        y = If<then_branch = a () => (p) { p = Squeeze(x, zero) }, else_branch = b () => (q) { q = Identity(x) }>(c)"""
    model = build("float[n,2] x", node, one=[1], zero=[0])
    agrees(model, {"n": 1})
    with pytest.raises(tilewright.Error, match="differ in rank"):
        session(model).run(None, {"x": floats(2, 2)})


def test_a_scan_over_dynamic_rows():
    node = """last, y = Scan<num_scan_inputs=1, scan_input_directions=[1], scan_output_axes=[1],
        body = step (float[m] old, float[m] row) => (new, seen) { new = Add(old, row) seen = Neg(new) }>(first, x)"""
    agrees(build("float[a] first, float[t,b] x", node, "last, y"), {"a": 3, "b": 3, "t": 4})


def test_a_long_chain_of_slices_stays_quick():
    nodes = " ".join(f"x{n + 1} = Slice(x{n}, first, last)" for n in range(40))
    agrees(build("float[n] x0", nodes, "x40", first=[-90], last=[-1]), {"n": 200}, {"n": 7})


def test_sequences():
    nodes = """parts = SplitToSequence<keepdims=0>(x) count = SequenceLength(parts) none = SequenceEmpty()
        made = Loop<body = step (int64 i, bool c, seq(float[2]) old) => (bool more, seq(float[2]) new) {
            row = SequenceAt(parts, i) twice = Add(row, row) new = SequenceInsert(old, twice) more = Identity(c)
        }>(count, true, none)
        y = ConcatFromSequence<axis=0>(made)
        pair = SequenceConstruct(x, x) fewer = SequenceErase(pair) z = ConcatFromSequence<axis=1, new_axis=1>(fewer)"""
    agrees(build("float[n,2] x", nodes, "y, z", true=True), {"n": 4}, {"n": 1})


@pytest.mark.parametrize("length", [20, 1200])
def test_short_time_transform(length):
    x, window = floats(2, length + 30, 1), floats(length)
    frames = np.lib.stride_tricks.sliding_window_view(x[..., 0].astype("f8"), length, 1)[:, ::7]
    spectrum = np.fft.rfft(frames * window)
    found = session(build("float[2,n,1] x", "y = STFT(x, step, window)", step=7, window=window)).run(None, {"x": x})
    assert_same(found, [np.stack([spectrum.real, spectrum.imag], -1).astype("f4")], 2e-6)


def test_regions_of_interest():
    ops = [f'RoiAlign<output_height=2, output_width=3, sampling_ratio={n}, mode="avg">(x, boxes, at)' for n in (0, 2)]
    ops += ["MaxRoiPool<pooled_shape=[2,3], spatial_scale=0.9>(x, both)"]
    boxes = np.array([[0.3, 1, 7.5, 6], [2, 2, 3, 9.5], [-2, -1, 4, 4]], "f4")
    agrees(side_by_side("float[2,3,8,9] x", ops, boxes=boxes, at=[1, 0, 1], both=np.c_[np.float32([1, 0, 1]), boxes]))


def test_gemm_and_einsum():
    ops = ["Gemm<transA=1, transB=1, alpha=0.5, beta=2.0>(a, b, c)", 'Einsum<equation="ji,kj,...k->...i">(a, b, c)']
    agrees(side_by_side("float[4,n] a, float[3,4] b, float[1,3] c", ops), {"n": 5})


def test_quantising_by_axis_and_by_block():
    nodes = """q = QuantizeLinear<axis=0>(x, scales, zeros) y = DequantizeLinear<axis=0>(q, scales, zeros)
        z = DequantizeLinear<block_size=4>(q, blocks) d, s, p = DynamicQuantizeLinear(x) m = MatMulInteger(d, w, p)"""
    constants = {"scales": [0.01, 0.1], "zeros": np.int8([-5, 100]), "blocks": floats(2, 3), "w": whole("i1", 10, 3)}
    model = build("float[2,10] x", nodes, "q, y, z, d, s, p, m", **constants)
    feed = feed_for(model, {})
    *wanted, _ = reference(model).run(None, feed)
    # Without VNNI, ONNX Runtime's own product saturates.
    product = (wanted[3].astype("i4") - wanted[5]) @ constants["w"].astype("i4")
    assert_same(session(model).run(None, feed), [*wanted, product])


def test_random_numbers_follow_their_seed_and_distribution():
    ops = [f"RandomNormalLike<mean=2.0, scale=3.0, seed={seed}>(x)" for seed in (1.0, 1.0, 2.0)]
    ops += ["RandomUniformLike<low=-1.0, high=3.0>(x)", "Bernoulli(x)", "Multinomial<sample_size=20000>(logits)"]
    model = side_by_side("float[n] x", ops, logits=np.log(np.float32([[0.2, 0.8]])))
    first, same, other, uniform, coins, classes = session(model).run(None, {"x": np.full(20000, 0.3, "f4")})
    assert np.array_equal(first, same) and abs(np.corrcoef(first, other)[0, 1]) < 0.03
    assert (first.mean(), first.std()) == pytest.approx((2, 3), abs=0.08)
    assert (uniform.min(), uniform.mean(), uniform.max()) == pytest.approx((-1, 1, 3), abs=0.03)
    assert (coins.mean(), classes.mean()) == pytest.approx((0.3, 0.8), abs=0.015)


@pytest.mark.parametrize("length, count", [(56, 50), (300, 1), (300, 6), (300, 17), ("n", 5)])
def test_top_elements_with_ties(length, count):
    nodes = "whole = Floor(x)\na, b = TopK(whole, k)\nc, d = TopK<largest=0>(whole, k)"
    agrees(build(f"float[3, {length}] x", nodes, "a, b, c, d", k=[count]), {"n": 5}, {"n": 40})


@pytest.mark.parametrize("length, count", [(40, 40), (40, 6), (300, 12)])
@pytest.mark.parametrize("element", ["float", "double", "float16"])
def test_top_elements_put_nan_above_all_and_the_zeros_level(length, count, element):
    nodes = "a, b = TopK(x, k)\nc, d = TopK<largest=0>(x, k)"
    model = build(f"{element}[9, {length}] x", nodes, "b, d", k=[count])
    values = np.array([np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, 6e-8, -6e-8, 1, -1])
    x = np.stack([random.choice(values[first:][:4], length) for first in range(9)])
    largest, least = session(model).run(None, feed_for(model, {"x": x}))
    keys = np.nan_to_num(x, nan=3, posinf=2, neginf=-2)
    np.testing.assert_array_equal(largest, np.argsort(-keys, kind="stable")[:, :count])
    np.testing.assert_array_equal(least, np.argsort(keys, kind="stable")[:, :count])


@pytest.mark.parametrize("element", ["int8", "uint8", "int64"])
@pytest.mark.parametrize("length", [30, 300])
def test_top_integers_reach_their_extremes(element, length):
    x, limits = whole(element, 2, length), np.iinfo(element)
    x[:, [3, 9, 4, 20]] = limits.min, limits.min, limits.max, limits.max
    model = build(f"{element}[2, {length}] x", "a, b = TopK(x, k)\nc, d = TopK<largest=0>(x, k)", "b, d", k=[5])
    largest, least = session(model).run(None, {"x": x})
    np.testing.assert_array_equal(largest, np.argsort(~x, kind="stable")[:, :5])
    np.testing.assert_array_equal(least, np.argsort(x, kind="stable")[:, :5])


def test_local_responses_over_few_and_many_channels():
    ops = [f"LRN<size={size}, alpha=0.3, beta={beta}>(x)" for size, beta in [(1, 0.5), (5, 0.75), (9, 0.6), (11, 0.75)]]
    agrees(side_by_side("float[2, c, 5, 7] x", ops), {"c": 2}, {"c": 23})


def test_the_top_element_is_the_first_of_the_top_two():
    x = np.floor(floats(4, 200, 3))
    x[0, [7, 90], 1], x[1, 150, 0], x[2, :, 2] = np.nan, np.inf, -np.inf
    nodes = "a, b = TopK<axis=1>(x, one)\nc, d = TopK<axis=1>(x, two)"
    a, b, c, d = session(build("float[4, 200, 3] x", nodes, "a, b, c, d", one=[1], two=[2])).run(None, {"x": x})
    np.testing.assert_array_equal(a, c[:, :1])
    np.testing.assert_array_equal(b, d[:, :1])
    assert b[0, 0, 1] == 7
