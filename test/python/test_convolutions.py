"""Seeded random convolutions on each form of Winograd's algorithm, and the numerical promise."""

import os
import re

import numpy as np
import pytest
from onnx_helpers import (
    agrees,
    assert_same,
    build,
    explain,
    feed_for,
    floats,
    output_of,
    reference,
    side_by_side,
    whole,
)

import tilewright

# `make random-layers` asks for more.
SEEDS = range(int(os.environ.get("LAYER_SEEDS", "8")))


pytestmark = pytest.mark.filterwarnings("ignore:.*does not apply")


def random_windows(rng, is_dynamic):
    """A convolution's attributes, its taps, and the image's sides as declared and as given."""
    axes = rng.choice([1, 2, 2, 2, 3])
    taps = rng.choice([2, 3, 3, 4, 5, 7, 11][: 7 if axes < 3 else 3], axes)
    strides, dilations = rng.choice([1, 1, 2, 3], axes), rng.choice([1, 1, 2, 3, 6], axes)
    pads = rng.integers(0, (taps - 1) * dilations // 2 + 1, (2, axes))
    sides = (taps - 1) * dilations + 1 - pads.sum(0) + rng.integers(1, 24 if axes < 3 else 8, axes)
    attributes = f"<strides={strides.tolist()}, dilations={dilations.tolist()}, pads={pads.ravel().tolist()}>"
    given = {f"side{axis}": int(side) for axis, side in enumerate(sides)}
    return attributes, taps.tolist(), ", ".join(map(str, given if is_dynamic else sides)), given


@pytest.mark.parametrize("seed", SEEDS)
def test_phases_and_pieces(seed):
    rng = np.random.default_rng(seed)
    attributes, taps, sides, given = random_windows(rng, seed % 3 == 0)
    channels, filters = rng.choice([1, 3, 8, 20]), rng.choice([2, 16, 19])
    weights = floats(filters, channels, *taps)
    nodes = f"c = Conv{attributes}(x, w, b)\ny = Relu(c)"
    if seed % 4 == 1:
        model = build(f"float[2, {channels}, {sides}] x, float{list(weights.shape)} w", nodes, b=floats(filters))
    else:
        model = build(f"float[2, {channels}, {sides}] x", nodes, w=weights, b=floats(filters))
    variant = rng.choice(["F_2_2", "F_5_2", "F_4_3", "F_2x3_3", "F_3_4", "F_2_5x2", "F_3_5", "F_5x4_3"])
    ours = tilewright.compile(model.SerializeToString(), winograd=f"{variant}_split")
    for more in (0, 1, 5):
        feed = feed_for(model, {name: side + more for name, side in given.items()})
        assert_same([ours(*feed.values())], reference(model).run(None, feed), 1e-5)


@pytest.mark.parametrize("seed", SEEDS)
def test_integers_are_exact(seed):
    rng = np.random.default_rng(seed)
    attributes, taps, sides, given = random_windows(rng, seed % 4 == 0)
    channels, filters, kind = rng.choice([1, 3, 8, 22]), rng.choice([2, 16, 19]), rng.choice(["int8", "uint8"])
    weights = whole(kind, filters, channels, *taps) >> int(rng.integers(2))
    zeros = dict(xz=whole("uint8"), wz=whole(kind) * np.array(seed % 2, kind))
    model = build(f"uint8[1, {channels}, {sides}] x", f"y = ConvInteger{attributes}(x, w, xz, wz)", w=weights, **zeros)
    ours = tilewright.compile(model.SerializeToString(), winograd=rng.choice(["off", "F_2_2_split", "F_4_3_split"]))
    feed = feed_for(model, given)
    assert_same([ours(*feed.values())], reference(model).run(None, feed))


@pytest.mark.parametrize("channels, variant", [(112, "winograd F_4_3"), (128, "would overflow")])
def test_integer_winograd_at_the_extremes(channels, variant, tmp_path):
    model = build(
        f"uint8[1, {channels}, 10, 10] x", "y = ConvInteger(x, w)", w=np.full((16, channels, 3, 3), -128, "i1")
    )
    assert variant in explain(model, tmp_path, "--winograd=F_4_3")
    found = tilewright.compile(model.SerializeToString(), winograd="F_4_3")(np.full((1, channels, 10, 10), 255, "u1"))
    assert (found == 255 * -128 * 9 * channels).all()


@pytest.mark.parametrize("attributes, size, side", [("<dilations=[2, 2]>", 3, 60), ("<strides=[2, 2]>", 7, 120)])
def test_splitting_is_chosen_where_it_pays(attributes, size, side, tmp_path):
    model = build(f"float[1, 32, {side}, {side}] x", f"y = Conv{attributes}(x, w)", w=floats(64, 32, size, size))
    assert "_split" in explain(model, tmp_path, "--cpu=x86-64-v3")


@pytest.mark.parametrize(
    "size, stride, variant", [(3, 2, "F_4_2"), (5, 2, "F_2x4_3"), (7, 3, "F_3_3"), (5, 1, "F_4_3")]
)
def test_the_zeros_that_fill_phases_and_pieces_are_not_multiplied(size, stride, variant, tmp_path):
    nodes = f"y = Conv<strides=[{stride}, {stride}], pads=[1, 2, 0, 1]>(x, w)"
    model = build("float[2, 20, h, 31] x", nodes, w=floats(19, 20, size, size))
    assert ".edge3" in explain(model, tmp_path, f"--winograd={variant}_split")
    ours = tilewright.compile(model.SerializeToString(), winograd=f"{variant}_split")
    for height in (7, 24):
        feed = feed_for(model, {"h": height})
        assert_same([ours(*feed.values())], reference(model).run(None, feed), 1e-5)


@pytest.mark.parametrize("size, channels", [(5, 64), (5, 320), (7, 48), (3, 200)])
def test_large_windows_keep_the_promised_error(size, channels, tmp_path):
    # Weights of one sign round worst.
    weights = np.abs(floats(32, channels, size, size))
    model = build(f"float[1, {channels}, {59 + size}, {59 + size}] x", "y = Conv(x, w)", w=weights)
    assert size != 5 or re.search(r"winograd F_(3|3x4|4x3)_5", explain(model, tmp_path, "--cpu=x86-64-v3"))
    image = floats(1, channels, 59 + size, 59 + size)
    wanted = sum(
        np.tensordot(weights[:, :, i, j].astype("f8"), image[0, :, i : i + 60, j : j + 60], 1)
        for i, j in np.ndindex(size, size)
    )
    found = tilewright.compile(model.SerializeToString())(image)
    assert np.abs(found - wanted).max() < 1e-5 * np.abs(wanted).max()


@pytest.mark.parametrize(
    "view",
    [
        'Pad<mode="wrap">(x, pads)',
        'Resize<coordinate_transformation_mode="asymmetric", nearest_mode="floor">(x, , twice)',
    ],
)
def test_a_view_that_repeats_pixels_leaves_a_convolution_whole(view, tmp_path):
    constants = dict(w=floats(48, 48, 3, 3), pads=[0, 0, 1, 1] * 2, twice=[1.0, 1, 2, 2])
    model = build("float[1, 48, 30, 30] x", f"v = {view}\ny = Conv(v, w)", **constants)
    assert ": winograd" in explain(model, tmp_path, "--cpu=x86-64-v3")
    agrees(model)


def test_a_group_that_fills_its_vectors_is_a_tile_of_its_own(tmp_path):
    nodes = "y = Conv<pads=[1, 1, 1, 1], group=16>(x, w)"
    model = build("float[1, 512, 40, 160] x", nodes, w=floats(512, 32, 3, 3))
    report = explain(model, tmp_path, "--cpu=x86-64-v3", "--threads=1")
    assert " 1 kernel;" in report
    assert "loops   1x16x32x40x160 in tiles of 1x1x" in report


def test_sums_that_take_every_register_stay_in_them(tmp_path):
    nodes = """a = Conv(x, u, b) r = Relu(a) d = Conv<pads=[1, 1, 1, 1], group=144>(r, v, b) s = Relu(d)
               c = Conv(s, w, e) y = Transpose<perm=[0, 2, 3, 1]>(c)"""
    weights = dict(u=floats(144, 24, 1, 1), v=floats(144, 1, 3, 3), w=floats(24, 144, 1, 1))
    model = build("float[1, 24, 56, 56] x", nodes, b=floats(144), e=floats(24), **weights)
    flags = "--cpu=x86-64-v3", "--threads=1"
    assert "registers 4x24" in explain(model, tmp_path, *flags)
    blocks = re.split(r"\n\.LBB|\n\tj", output_of("compile", model, tmp_path, "--emit=asm", *flags))
    products = [block for block in blocks if block.count("vfmadd") == 48]
    assert products
    assert not any(re.search(r"%ymm\d+, \d*\(%rsp\)", block) for block in products)
    agrees(model)


@pytest.mark.parametrize("seed", SEEDS)
def test_transposed_layers_of_many_channels(seed):
    rng = np.random.default_rng(seed)
    axes = int(rng.integers(1, 4))
    strides = rng.integers(1, 5 if axes < 3 else 3, axes)
    taps = strides + rng.choice([0, 1, 1, 1, 3], axes)
    pads = rng.integers(0, (taps + 1) // 2, (2, axes)).ravel().tolist()
    extra = rng.integers(0, strides).tolist()
    given = {f"side{axis}": int(side) for axis, side in enumerate(rng.integers(2, 8, axes))}
    sides = ", ".join(map(str, given if seed % 3 == 0 else given.values()))
    channels, filters = rng.choice([35, 300]), rng.choice([1, 2, 9, 24])
    nodes = f"y = ConvTranspose<strides={strides.tolist()}, pads={pads}, output_padding={extra}>(x, w, b)"
    weights = floats(channels, filters, *taps)
    agrees(build(f"float[2, {channels}, {sides}] x", nodes, w=weights, b=floats(filters)), given)


@pytest.mark.parametrize("seed", SEEDS)
def test_taps_that_meet_only_padding(seed):
    rng = np.random.default_rng(seed)
    taps, dilations, strides = rng.choice([3, 4, 7], 2), rng.integers(1, 7, 2), rng.integers(1, 4, 2)
    low = rng.integers(0, (taps - 1) * dilations + 1)
    pads = [*low.tolist(), *((taps - 1) * dilations - low + rng.integers(0, 2, 2)).tolist()]
    nodes = f"y = Conv<dilations={dilations.tolist()}, strides={strides.tolist()}, pads={pads}>(x, w)"
    agrees(build(f"float[2, 5, {rng.integers(1, 6)}, {rng.integers(1, 9)}] x", nodes, w=floats(6, 5, *taps)))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_product_for_each_tap(seed, tmp_path):
    rng = np.random.default_rng(seed)
    axes = rng.choice([1, 2, 2, 3])
    taps, dilations = rng.choice([3, 5][: 4 - axes], axes), rng.integers(1, 7, axes)
    sides, groups = dilations + rng.integers(1, 9, axes), rng.choice([1, 1, 2])
    pads = (taps // 2 * dilations).tolist() * 2
    window = f"dilations={dilations.tolist()}, strides={rng.choice([1, 1, 2], axes).tolist()}, pads={pads}"
    nodes = f"c = Conv<{window}, group={groups}>(x, w, b)\ny = Relu(c)"
    channels, filters = rng.choice([3, 20]), groups * rng.choice([2, 16, 19])
    image = f"float[{'n' if seed % 2 else 2}, {groups * channels}, {', '.join(map(str, sides))}] x"
    model = build(image, nodes, w=floats(filters, channels, *taps), b=floats(filters))
    assert "a product for each tap" in explain(model, tmp_path, "--winograd=taps")
    feed = feed_for(model, {"n": 3})
    found = tilewright.compile(model.SerializeToString(), winograd="taps")(*feed.values())
    assert_same([found], reference(model).run(None, feed), 1e-5)


def test_a_wide_dilation_skips_its_padding_unless_a_weight_is_infinite(tmp_path):
    weights, nodes = floats(64, 64, 3, 3), "y = Conv<dilations=[12, 12], pads=[12, 12, 12, 12]>(x, w)"
    model, saved = build("float[1, 64, 14, 14] x", nodes, w=weights), tmp_path / "schedule.mlir"
    chosen = explain(model, tmp_path, "--cpu=x86-64-v3", "-o", saved)
    assert "a product for each tap" in chosen
    assert "a product for each tap" in explain(model, tmp_path, "--cpu=x86-64-v3", "--schedule", saved)
    weights[0, 0, 0, 0] = np.inf
    assert "each tap" not in explain(build("float[1, 64, 14, 14] x", nodes, w=weights), tmp_path, "--cpu=x86-64-v3")


@pytest.mark.parametrize("size, stride", [(1, 1), (1, 2), (1, 3), (3, 2)])
@pytest.mark.parametrize("groups", [1, 4])
def test_strided_and_grouped_layers_between_the_caller_s_layouts(size, stride, groups):
    nodes = f"c = Conv<strides=[{stride}, {stride}], group={groups}>(x, w)\ny = Relu(c)"
    agrees(build("float[n, 72, 21, 35] x", nodes, w=floats(68, 72 // groups, size, size)), {"n": 1}, {"n": 3})


@pytest.mark.parametrize("seed", SEEDS)
def test_pooling_windows_large_and_apart(seed):
    rng = np.random.default_rng(seed)
    axes = int(rng.integers(2, 4))
    taps = rng.choice([2, 4, 5, 5, 9][: 7 - axes], axes)
    strides = taps.clip(max=4) if seed % 3 == 0 else rng.choice([1, 1, 2], axes)
    pads = rng.integers(0, taps // 2 + 1, (2, axes)).ravel().tolist()
    window = f"kernel_shape={taps.tolist()}, strides={strides.tolist()}, pads={pads}, ceil_mode={seed % 2}"
    ops = [f"MaxPool<{window}>(x)", f"AveragePool<{window}>(x)"]
    agrees(side_by_side(f"float{[2, 3, *(taps + rng.integers(0, 40 // axes**2 * 4, axes)).tolist()]} x", ops))


@pytest.mark.parametrize("sides, pixels", [("13, 11", "1x143"), ("3, 5, 7", "1x1x105")])
def test_a_pointwise_layer_takes_all_its_pixels_as_one_row(sides, pixels, tmp_path):
    weights = floats(21, 40, *[1] * len(sides.split()))
    model = build(f"float[n, 40, {sides}] x, float[n, 21, {sides}] r", "c = Conv(x, w)\ny = Add(c, r)", w=weights)
    assert f"x21x{pixels}" in explain(model, tmp_path)
    agrees(model, {"n": 1}, {"n": 3})


@pytest.mark.parametrize("side, is_constant", [(30, True), (27, False)])
def test_filters_that_cancel_a_large_mean(side, is_constant):
    image, weights = floats(1, 64, side, side) + np.float32(1000), floats(32, 64, 3, 3)
    weights -= weights.mean((2, 3), keepdims=True)
    inputs = f"float{list(image.shape)} x" + ("" if is_constant else f", float{list(weights.shape)} w")
    model = build(inputs, "y = Conv(x, w)", **({"w": weights} if is_constant else {}))
    found = tilewright.compile(model.SerializeToString(), winograd="F_4_3")(image, *[weights] * (not is_constant))
    windows = np.lib.stride_tricks.sliding_window_view(image.astype("f8"), (3, 3), (2, 3))
    wanted = np.einsum("nchwij,fcij->nfhw", windows, weights.astype("f8"), optimize=True)
    # The sum of an argument's taps is rounded in f32, as a direct convolution's would be.
    assert np.abs(found - wanted).max() < (1e-5 if is_constant else 1e-4) * np.abs(wanted).max()


@pytest.mark.parametrize(
    "inputs, nodes, constants",
    [
        ("float[70, 1000] x, float[1000, 300] w", "y = MatMul(x, w)", {}),
        ("float[40, 200] x", "h = MatMul(x, a)\nr = Relu(h)\ny = MatMul(r, b)", dict(a=(200, 3000), b=(3000, 100))),
        (
            "float[1, 64, 14, 14] x",
            "c = Conv<pads=[1, 1, 1, 1]>(x, a)\ny = Conv(c, b)",
            dict(a=(96, 64, 3, 3), b=(32, 96, 5, 5)),
        ),
        (
            "float[90, 16] q, float[16, 1300] k, float[1300, 16] v",
            "s = MatMul(q, k)\np = Softmax(s)\ny = MatMul(p, v)",
            {},
        ),
    ],
)
def test_bits_do_not_depend_on_the_threads_compiled_for(inputs, nodes, constants):
    model = build(inputs, nodes, **{name: floats(*shape) for name, shape in constants.items()})
    feed = feed_for(model, {})
    results = [tilewright.compile(model.SerializeToString(), threads=n)(*feed.values()) for n in (1, 3, 16)]
    assert len({result.tobytes() for result in results}) == 1
    assert_same(results[:1], reference(model).run(None, feed))


@pytest.mark.parametrize("image, weight, scale", [(1e-30, 1e35, 1e6), (1e30, 1e-36, 1e-6)])
def test_scales_stay_out_of_extreme_weights(image, weight, scale):
    x, w, k = floats(8, 16) * np.float32(image), floats(16, 32) * np.float32(weight), floats(32) * np.float32(scale)
    model = build("float[8, 16] x", "p = MatMul(x, w)\ny = Mul(p, k)", w=w, k=k)
    assert_same([tilewright.compile(model.SerializeToString())(x)], [(x.astype("f8") @ w * k).astype("f4")], 1e-5)
