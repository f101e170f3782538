"""Rows that are not read or computed lane by lane: borders, resampling and scans."""

import numpy as np
import pytest
from onnx_helpers import agrees, build, floats, random, session, side_by_side

MODES = ("reflect", "edge", "wrap")


@pytest.mark.parametrize("shape", ["2,5,37", "n,h,w"])
def test_borders(shape):
    pads = {"even": (2, 2), "left": (9, 0), "right": (0, 19), "wide": (45, 80)}
    constants = {name: [0, 1, low, 0, 2, high] for name, (low, high) in pads.items()}
    ours = session(
        side_by_side(f"float[{shape}] x", [f'Pad<mode="{m}">(x, {p})' for m in MODES for p in pads], **constants)
    )
    for width in [37] if shape[0] == "2" else [1, 2, 3, 8, 21, 64, 300]:
        x = floats(2, 5, width)
        wanted = [np.pad(x, [(0, 0), (1, 2), pair], mode) for mode in MODES for pair in pads.values()]
        for found, expected in zip(ours.run(None, {"x": x}), wanted, strict=True):
            np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("shape", ["1,2,9,29", "1,2,9,w"])
def test_resampling(shape):
    scales = {"up": [1.0, 1, 2, 3.5], "wider": [1.0, 1, 1, 1.4], "down": [1.0, 1, 1, 0.45]}
    ops = [f'Resize<mode="{mode}">(x, , {scale})' for mode in ("nearest", "linear", "cubic") for scale in scales]
    widths = [29] if shape[-1] == "9" else [3, 7, 8, 29, 101]
    agrees(side_by_side(f"float[{shape}] x", ops, **scales), *({"w": width} for width in widths), tolerance=1e-4)


def test_channels_share_the_taps_of_a_grid():
    ops = [f'GridSample<padding_mode="{mode}">(x, grid)' for mode in ("zeros", "border", "reflection")]
    model = side_by_side("float[2,5,h,w] x, float[2,7,19,2] grid", ops)
    agrees(model, {"h": 9, "w": 13}, {"h": 1, "w": 3}, tolerance=1e-4)


def test_strided_and_interleaved_rows():
    ops = [f'DepthToSpace<blocksize={block}, mode="{mode}">(x)' for block in (2, 4) for mode in ("DCR", "CRD")]
    ops += [f"Slice(x, zero, end, last, {step})" for step in ("two", "three")] + ["Slice(x, last, start, last, last)"]
    constants = {"zero": [0], "two": [2], "three": [3], "end": [99], "last": [-1], "start": [-99]}
    for element in ("float", "double", "uint8"):
        agrees(side_by_side(f"{element}[1,16,3,43] x", ops, **constants))


def test_positions_near_and_far():
    ours = session(build("float[3,w] x, int32[k] at", "y = Gather<axis=1>(x, at)"))
    for width in (1, 5, 8, 16, 50):
        x = floats(3, width)
        near = np.sort(random.integers(0, width, 99))
        for at in (near, near[::-1], random.permutation(near), near[-3:]):
            np.testing.assert_array_equal(ours.run(None, {"x": x, "at": at.astype(np.int32)})[0], x[:, at])


@pytest.mark.parametrize("inputs", ["float[3,21,45] x", "float[n,h,w] x", "int64[3,21,45] x"])
def test_running_sums(inputs):
    ops = [f"CumSum<exclusive={e}, reverse={r}>(x, {axis})" for e in (0, 1) for r in (0, 1) for axis in ("one", "two")]
    sizes = [(3, 21, 45), (1, 1, 1), (2, 40, 7), (1, 2, 300)] if "n,h" in inputs else [(3, 21, 45)]
    agrees(side_by_side(inputs, ops, one=1, two=2), *(dict(zip("nhw", size, strict=True)) for size in sizes))


@pytest.mark.parametrize("shape", ["2,19,67,63", "1,301,5,7", "1,n,1,w"])
def test_running_sums_down_long_rows(shape):
    ops = [f"CumSum<exclusive={e}, reverse={r}>(x, one)" for e in (0, 1) for r in (0, 1)]
    agrees(side_by_side(f"float[{shape}] x", ops, one=1), {"n": 10, "w": 8200}, {"n": 1, "w": 3}, {"n": 0, "w": 3})


@pytest.mark.parametrize("shape", ["2,43,5,7", "n,43,h,7"])
def test_many_channels_of_a_small_image_are_sampled_side_by_side(shape):
    ops = ["GridSample(x, grid)", 'GridSample<mode="cubic">(x, grid)', 'Resize<mode="cubic">(x, , scales)']
    model = side_by_side(f"float[{shape}] x, float[{shape[0]},6,5,2] grid", ops, scales=[1.0, 1.0, 1.5, 0.6])
    agrees(model, {"n": 2, "h": 4})


@pytest.mark.parametrize("shape", [(2, 500_000), (100_000, 16)])
def test_a_long_running_sum_is_accurate_and_never_falls(shape):
    axis = int(np.argmax(shape))
    x = np.float32(0.1) * random.choice(np.array([0, 1, 1, 1e-6, 3], np.float32), shape)
    (found,) = session(build(f"float[{shape[0]},{shape[1]}] x", "y = CumSum(x, axis)", axis=axis)).run(None, {"x": x})
    np.testing.assert_allclose(found, x.cumsum(axis, np.float64), 3e-7)
    assert (np.diff(found, axis=axis) >= 0).all()


@pytest.mark.parametrize("shape", ["3,40,30,21", "n,40,h,21"])
def test_parts_of_rows_beyond_the_first_cache(shape):
    ops = ["Concat<axis=3>(x, x, x)", "Concat<axis=2>(x, x)", 'Pad<mode="edge">(x, pads)']
    ops += [f"Transpose<perm={order}>(x)" for order in ([3, 0, 1, 2], [0, 2, 3, 1], [0, 3, 1, 2], [2, 3, 0, 1])]
    agrees(side_by_side(f"float[{shape}] x", ops, pads=[0, 0, 1, 2] * 2), {"n": 3, "h": 30})


@pytest.mark.parametrize("rows, columns, depth", [(7, 11, 3001), (13, 2, 700), ("m", 6, 2000), (3, "n", "k")])
def test_dot_products_of_long_rows(rows, columns, depth):
    model = build(f"float[{rows}, {depth}] a, float[{columns}, {depth}] b", "y = Gemm<transB=1>(a, b)")
    agrees(model, {"m": 9, "n": 1, "k": 5}, {"m": 1, "n": 23, "k": 4099})


@pytest.mark.parametrize("element, dtype", [("float16", "f2"), ("float", "f4"), ("double", "f8")])
def test_mish_keeps_its_digits_at_both_ends(element, dtype):
    x = np.array([*np.linspace(-30, 30, 121), -80, 1e-3, 500, np.inf, np.nan], dtype)
    (found,) = session(build(f"{element}[{len(x)}] x", "y = Mish(x)")).run(None, {"x": x})
    with np.errstate(invalid="ignore"):
        wanted = x * np.tanh(np.logaddexp(0, x.astype("f8")))
    np.testing.assert_allclose(found, wanted, 8 * np.finfo(dtype).eps, np.finfo(dtype).smallest_subnormal)


@pytest.mark.parametrize("shape", ["5,75", "n,16", "5,7", "n,w"])
def test_repeated_rows(shape):
    ops = ["Tile(x, twice)", "Tile(x, both)"]
    agrees(side_by_side(f"float[{shape}] x", ops, twice=[1, 2], both=[2, 3]), {"n": 3, "w": 33})


@pytest.mark.parametrize("sizes", [[20, 35], [31, 24], [60, 47], [13, 150]])
@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_resizing_that_shrinks_a_side(sizes, mode):
    agrees(build("float[1,3,40,70] x", f'y = Resize<mode="{mode}">(x, , , sizes)', sizes=[1, 3, *sizes]))


@pytest.mark.parametrize("channels", [1, 3])
def test_few_channels_share_the_positions_of_a_grid(channels):
    modes = [(m, p) for m in ("linear", "nearest", "cubic") for p in ("zeros", "border", "reflection")]
    ops = [f'GridSample<mode="{mode}", padding_mode="{padding}">(x, grid)' for mode, padding in modes]
    agrees(side_by_side(f"float[2,{channels},11,23] x, float[2,5,37,2] grid", ops), tolerance=1e-4)


@pytest.mark.parametrize("shape", ["2,37,16,16", "1,70,9,21", "n,37,h,8"])
def test_windows_that_do_not_overlap(shape):
    kinds = ("MaxPool", "AveragePool")
    ops = [f"{kind}<kernel_shape=[{k},{k}], strides=[{k},{k}]>(x)" for kind in kinds for k in (2, 3, 4)]
    agrees(side_by_side(f"float[{shape}] x", ops), {"n": 2, "h": 13})


@pytest.mark.parametrize("element", ["float", "double"])
def test_rows_that_are_woven_apart(element):
    agrees(side_by_side(f"{element}[2,5,12,84] x", [f"SpaceToDepth<blocksize={block}>(x)" for block in (2, 3, 4)]))


@pytest.mark.parametrize("shape", ["2,19,37", "3,5,16", "7,33,70", "2,h,w"])
def test_a_short_axis_becomes_the_last(shape):
    ops = ["Transpose<perm=[2,1,0]>(x)", "Add(y0, y0)", "Transpose<perm=[2,1,0]>(z)"]
    agrees(side_by_side(f"float[{shape}] x, uint8[{shape}] z", ops), {"h": 9, "w": 35}, {"h": 1, "w": 1})
