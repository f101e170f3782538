"""Single ONNX layers of every kind, drawn from a seed, at sizes that real models have."""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
import onnx
from onnx import helper, numpy_helper

T = TypeVar("T")
Shape = Sequence[int]
CHANNELS = (3, 8, 16, 24, 32, 40, 48, 64, 64, 80, 96, 128, 128, 160, 192, 256, 256, 320, 384, 512, 768, 1024)
FEATURES = (10, 32, 64, 80, 100, 128, 256, 300, 384, 512, 768, 1000, 1024, 1536, 2048, 3072, 4096)
ROWS = (1, 1, 2, 3, 4, 6, 8, 13, 16, 32, 49, 64, 77, 128, 197, 256, 512, 1500, 4096)
# By the number of spatial axes.
SIDES = {
    1: (50, 100, 256, 500, 1000, 3000, 8000, 16000),
    2: (5, 7, 8, 13, 14, 16, 19, 20, 28, 32, 33, 40, 56, 64, 75, 80, 112, 128, 160, 224, 256, 320),
    3: (4, 7, 8, 14, 16, 28, 32, 56),
}
# A layer below these times the call and not its work, and one above them slows the search.
ELEMENTS, PRODUCTS = (3e4, 4e6), (1e6, 2e9)


class Implausible(Exception):
    """The sizes that were drawn do not go together."""


class Layer:
    """A model that is being drawn."""

    def __init__(self, choices: random.Random) -> None:
        self.choices = choices
        self.numbers = np.random.default_rng(choices.getrandbits(32))
        self.feed: dict[str, Any] = {}
        self.constants: list[onnx.TensorProto] = []
        self.nodes: list[onnx.NodeProto] = []
        self.words: list[str] = []

    def pick(self, *options: T) -> T:
        return self.choices.choice(options)

    def within(self, size: float, limits: tuple[float, float]) -> None:
        if not limits[0] <= size <= limits[1]:
            raise Implausible

    def image(self, axes: int = 2) -> list[int]:
        sides = [self.pick(*SIDES[axes])] * axes
        if self.pick(False, False, False, True):
            sides[0] = self.pick(*SIDES[axes])
        return [self.pick(1, 1, 1, 1, 2, 4, 8), self.pick(*CHANNELS), *sides]

    def rows(self) -> list[int]:
        return [*self.pick([], [1], [self.pick(2, 4, 8, 12)]), self.pick(*ROWS), self.pick(*FEATURES)]

    def any_shape(self) -> list[int]:
        shape = self.pick(self.image, self.rows)()
        self.within(math.prod(shape), ELEMENTS)
        return shape

    def given(self, array: Any) -> str:
        self.words.append("x".join(map(str, array.shape)))
        self.feed[name := f"x{len(self.feed)}"] = array
        return name

    def input(self, shape: Shape) -> str:
        self.within(math.prod(shape), (1, ELEMENTS[1]))
        return self.given(self.numbers.standard_normal(shape, np.float32))

    def constant(self, values: Any, dtype: Any = np.int64) -> str:
        array = np.asarray(values, dtype)
        is_short = array.size <= 8 and array.ndim < 2
        self.words.append(str(array.tolist()) if is_short else "const " + "x".join(map(str, array.shape)))
        self.constants.append(numpy_helper.from_array(array, name := f"c{len(self.constants)}"))
        return name

    def weights(self, *shape: int) -> str:
        self.within(math.prod(shape), (1, 4 * ELEMENTS[1]))
        return self.constant(self.numbers.uniform(-0.1, 0.1, shape), np.float32)

    def op(self, kind: str, *inputs: str, results: int = 1, **attributes: Any) -> str:
        self.words.append(" ".join([kind, *(f"{key}={value}" for key, value in attributes.items())]) + ";")
        outputs = [f"y{len(self.nodes)}_{number}" for number in range(results)]
        self.nodes.append(helper.make_node(kind, inputs, outputs, **attributes))
        return outputs[0]

    def activated(self, x: str) -> str:
        kind = self.pick("", "", "Relu", "Relu", "LeakyRelu", "HardSwish", "Gelu", "Tanh")
        return self.op(kind, x) if kind else x

    def description(self) -> str:
        return " ".join(self.words).rstrip(";")

    def model(self) -> onnx.ModelProto:
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
            for name, array in self.feed.items()
        ]
        outputs = [helper.make_empty_tensor_value_info(name) for name in self.nodes[-1].output]
        graph = helper.make_graph(self.nodes, "layer", inputs, outputs, self.constants)
        model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 20)])
        return onnx.shape_inference.infer_shapes(model, strict_mode=True)


def _convolve(d: Layer, axes: int, group_size: int | None = None) -> None:
    batch, channels, *sides = shape = d.image(axes)
    groups = channels // (group_size or channels)
    filters = d.pick(*CHANNELS) if groups == 1 else channels * d.pick(1, 1, 1, 2)
    window = [d.pick(*{1: (1, 3, 5, 7, 11, 31), 2: (1, 1, 3, 3, 3, 3, 5, 7), 3: (1, 3, 3)}[axes])] * axes
    if axes > 1 and d.pick(*[False] * 7, True):
        window[d.pick(0, 1)] = 1
    stride = d.pick(1, 1, 1, 2)
    dilation = d.pick(1, 1, 1, 1, 2, 3, 6) if stride == 1 and max(window) > 1 else 1
    pads = [dilation * (size // 2) for size in window]
    if groups == 1 and channels <= 8 and d.pick(False, True):
        stride, dilation = d.pick(4, 8, 16), 1
        window, pads = [stride] * axes, [0] * axes
    if not groups or channels % groups or min(sides) < stride:
        raise Implausible
    d.within(outputs := batch * filters * math.prod(sides) / stride**axes, (1e3, ELEMENTS[1]))
    d.within(outputs * channels / groups * math.prod(window), PRODUCTS)
    operands = d.input(shape), d.weights(filters, channels // groups, *window), d.weights(filters)
    d.activated(
        d.op("Conv", *operands, strides=[stride] * axes, dilations=[dilation] * axes, pads=pads * 2, group=groups)
    )


def _convolve_transposed(d: Layer) -> None:
    axes = d.pick(1, 2, 2, 3)
    batch, channels, *sides = shape = d.image(axes)
    stride = d.pick(2, 4, 5, 8, 64) if axes == 1 else d.pick(1, 2, 2, 2, 4)
    window, groups = d.pick(stride, stride + 1, 2 * stride), d.pick(1, 1, 1, 1, channels)
    filters = d.pick(1, *CHANNELS) if groups == 1 else 1
    d.within(batch * filters * groups * math.prod(sides) * stride**axes, ELEMENTS)
    d.within(math.prod(shape) * filters * window**axes, PRODUCTS)
    operands = d.input(shape), d.weights(channels, filters, *[window] * axes), d.weights(filters * groups)
    pads = [(window - stride) // 2] * 2 * axes
    d.activated(d.op("ConvTranspose", *operands, strides=[stride] * axes, pads=pads, group=groups))


def _linear(d: Layer) -> None:
    shape, columns = d.rows(), d.pick(*FEATURES)
    d.within(math.prod(shape) * columns, (PRODUCTS[0] / 4, PRODUCTS[1]))
    d.activated(d.op("Add", d.op("MatMul", d.input(shape), d.weights(shape[-1], columns)), d.weights(columns)))


def _product(d: Layer) -> None:
    batch, (m, k, n) = d.pick([], [], [d.pick(4, 12, 32)]), (d.pick(*ROWS, *FEATURES) for _ in range(3))
    d.within(math.prod([*batch, m, k, n]), PRODUCTS)
    d.within(math.prod([*batch, m, n]), (1, ELEMENTS[1]))

    def factor(*shape: int) -> str:
        if d.pick(False, False, True):
            return d.op("Transpose", d.input([*batch, *shape[::-1]]), perm=[0, 2, 1] if batch else [1, 0])
        return d.input([*batch, *shape])

    d.op("MatMul", factor(m, k), factor(k, n))


def _attention(d: Layer) -> None:
    heads, depth, keys = d.pick(1, 4, 8, 12, 16), d.pick(32, 40, 64, 64, 128), d.pick(*ROWS)
    queries = d.pick(keys, keys, 1, d.pick(*ROWS))
    d.within(2 * heads * queries * keys * depth, PRODUCTS)
    q, k, v = (d.input([1, heads, length, depth]) for length in (queries, keys, keys))
    scores = d.op("Mul", d.op("MatMul", q, d.op("Transpose", k, perm=[0, 1, 3, 2])), d.constant(0.125, np.float32))
    d.op("MatMul", d.op("Softmax", scores), v)


def _recurrent(d: Layer) -> None:
    (kind, gates), both = d.pick(("LSTM", 4), ("GRU", 3)), d.pick(1, 2)
    steps, batch, width, hidden = d.pick(8, 30, 100), d.pick(1, 1, 4, 16), d.pick(40, 128, 300), d.pick(64, 128, 256)
    weights = (d.weights(both, gates * hidden, size) for size in (width, hidden))
    direction = "forward" if both == 1 else "bidirectional"
    d.op(kind, d.input([steps, batch, width]), *weights, hidden_size=hidden, direction=direction)


def _image(d: Layer, axes: int = 2) -> tuple[str, list[int]]:
    d.within(math.prod(shape := d.image(axes)), ELEMENTS)
    return d.input(shape), shape


def _pool(d: Layer) -> None:
    x, _ = _image(d, axes := d.pick(1, 2, 2, 2, 3))
    kind = d.pick("MaxPool", "MaxPool", "AveragePool", "AveragePool", "GlobalAveragePool", "GlobalMaxPool")
    window, stride, pad = d.pick((2, 2, 0), (3, 2, 1), (3, 2, 0), (3, 1, 1), (5, 1, 2), (4, 4, 0))
    sliding: dict[str, Any] = {"kernel_shape": [window] * axes, "strides": [stride] * axes, "pads": [pad] * 2 * axes}
    d.op(kind, x, **({} if kind.startswith("Global") else sliding))


def _normalise(d: Layer) -> None:
    kind = d.pick("Layer", "Layer", "RMS", "Instance", "Group", "Batch", "LRN", "Lp")
    if kind in ("Layer", "RMS"):
        x = d.input(shape := d.any_shape())
        if kind == "Layer":
            d.op("LayerNormalization", x, d.weights(shape[-1]), d.weights(shape[-1]))
        else:
            power = d.op("ReduceMean", d.op("Mul", x, x), d.constant([-1]))
            d.op("Mul", d.op("Div", x, d.op("Sqrt", power)), d.weights(shape[-1]))
        return
    x, (batch, channels, *sides) = _image(d)
    if kind == "Instance":
        d.op("InstanceNormalization", x, d.weights(channels), d.weights(channels))
    elif kind == "Group":
        groups = math.gcd(channels, d.pick(8, 32))
        x = d.op("Reshape", x, d.constant([batch, groups, -1]))
        x = d.op("InstanceNormalization", x, d.weights(groups), d.weights(groups))
        x = d.op("Reshape", x, d.constant([batch, channels, *sides]))
        d.activated(d.op("Mul", x, d.weights(channels, 1, 1)))
    elif kind == "Batch":
        learnt = [d.weights(channels) for _ in range(3)]
        d.activated(d.op("BatchNormalization", x, *learnt, d.constant(np.full(channels, 0.9), np.float32)))
    elif kind == "LRN":
        d.op("LRN", x, size=5)
    else:
        d.op("LpNormalization", x, axis=1)


def _long_axis(d: Layer, shape: Shape) -> int:
    return d.pick(*(axis for axis, extent in enumerate(shape) if extent > 1))


def _along_an_axis(d: Layer) -> None:
    x, axis = d.input(shape := d.any_shape()), _long_axis(d, shape)
    kind = d.pick("Softmax", "Softmax", "LogSoftmax", "ArgMax", "CumSum", "TopK")
    if kind == "CumSum":
        d.op(kind, x, d.constant(axis), reverse=d.pick(0, 0, 1))
    elif kind == "TopK":
        d.op(kind, x, d.constant([min(d.pick(1, 5, 50), shape[-1])]), results=2)
    else:
        d.op(kind, x, axis=axis)


def _reduce(d: Layer) -> None:
    x = d.input(shape := d.any_shape())
    axes = sorted({_long_axis(d, shape) for _ in range(d.pick(1, 1, 2, 4))})
    d.op("Reduce" + d.pick("Sum", "Mean", "Max", "Min", "L1", "L2", "SumSquare", "LogSumExp"), x, d.constant(axes))


def _unary(d: Layer) -> None:
    x = d.input(d.any_shape())
    anywhere = "Relu Sigmoid Tanh Erf Gelu Mish Elu Selu Softplus Softsign HardSwish Exp Sin Cos Atan Sinh Asinh Round"
    for _ in range(d.pick(1, 1, 2)):
        kind = d.pick(*anywhere.split(), "Log", "Sqrt", "Reciprocal", "Pow", "Asin")
        if kind not in anywhere.split():
            x = d.op("Sigmoid", x)
        x = d.op(kind, x, *([d.constant(d.pick(0.3, 1.5, 2), np.float32)] if kind == "Pow" else []))
        if kind in ("Exp", "Sinh", "Reciprocal", "Round"):
            return


def _binary(d: Layer) -> None:
    x = d.input(shape := d.any_shape())
    y = d.input([d.pick(extent, extent, 1) for extent in shape])
    kind = d.pick("Add", "Sub", "Mul", "Div", "Max", "PRelu", "Where")
    d.activated(d.op(kind, d.op("Greater", x, y), x, y) if kind == "Where" else d.op(kind, x, y))


def _transpose(d: Layer) -> None:
    x = d.input(shape := d.any_shape())
    order = d.choices.sample(range(len(shape)), len(shape))
    if (moved := [axis for axis in order if shape[axis] > 1]) == sorted(moved):
        raise Implausible
    d.op("Transpose", x, perm=order)


def _cut_or_join(d: Layer) -> None:
    x, axis = d.input(shape := d.any_shape()), _long_axis(d, shape)
    kind, extent = (
        d.pick("Concat", "Concat", "Split", "Slice", "Slice", "Tile", "Gather", "GatherElements"),
        shape[axis],
    )
    if kind == "Concat":
        d.op(kind, x, *(d.input(shape) for _ in range(d.pick(1, 1, 3))), axis=axis)
    elif kind == "Split":
        d.op(kind, x, axis=axis, num_outputs=2, results=2)
    elif kind == "Slice":
        first, end, step = d.pick((0, extent, 2), (1, extent, 3), (extent // 2, extent, 1), (-1, -extent - 1, -1))
        d.op(kind, x, *(d.constant([number]) for number in (first, end, axis, step)))
    elif kind == "Tile":
        d.op(kind, x, d.constant([2 if other == axis else 1 for other in range(len(shape))]))
    else:
        d.op(kind, x, d.given(d.numbers.integers(0, extent, [extent] if kind == "Gather" else shape)), axis=axis)


def _rearrange(d: Layer) -> None:
    x, (batch, channels, *sides) = _image(d)
    kind, block = d.pick("DepthToSpace", "SpaceToDepth", "Shuffle"), d.pick(2, 2, 4)
    if channels % block**2 or any(side % block for side in sides):
        raise Implausible
    if kind == "Shuffle":
        x = d.op("Transpose", d.op("Reshape", x, d.constant([batch, block, -1, *sides])), perm=[0, 2, 1, 3, 4])
        d.op("Reshape", x, d.constant([batch, channels, *sides]))
    else:
        order: dict[str, Any] = {"mode": d.pick("DCR", "CRD")} if kind == "DepthToSpace" else {}
        d.op(kind, x, blocksize=block, **order)


def _pad(d: Layer) -> None:
    x, shape = _image(d, axes := d.pick(1, 2, 2, 2))
    pads = d.constant([0, 0, *[d.pick(1, 1, 2, 3)] * axes] * 2)
    x = d.op("Pad", x, pads, mode=d.pick("constant", "reflect", "reflect", "edge", "wrap"))
    if d.pick(False, False, True):
        d.within(math.prod(shape) * shape[1] * 3**axes, PRODUCTS)
        d.op("Conv", x, d.weights(shape[1], shape[1], *[3] * axes))


def _resize(d: Layer) -> None:
    x, shape = _image(d, axes := d.pick(1, 2, 2, 2, 2, 3))
    scale, mode = (
        d.pick(2, 2, 2, 4, 0.5, 1.5, 0.7),
        d.pick("nearest", "linear", "linear", "cubic" if axes == 2 else "linear"),
    )
    d.within(math.prod(shape) * scale**axes, ELEMENTS)
    sizes = d.constant([*shape[:2], *(round(side * scale) for side in shape[2:])])
    if mode == "nearest":
        d.op("Resize", x, "", "", sizes, coordinate_transformation_mode="asymmetric", nearest_mode="floor")
    else:
        d.op(
            "Resize", x, "", "", sizes, mode=mode, coordinate_transformation_mode=d.pick("half_pixel", "align_corners")
        )


def _sample(d: Layer) -> None:
    x, (batch, _, *sides) = _image(d)
    d.op("GridSample", x, d.given(d.numbers.uniform(-1, 1, [batch, *sides, 2]).astype(np.float32)))


# How to draw each kind, and how often.
KINDS: dict[str, tuple[Callable[[Layer], None], int]] = {
    "conv": (lambda d: _convolve(d, 2), 8),
    "conv-1d": (lambda d: _convolve(d, 1), 2),
    "conv-3d": (lambda d: _convolve(d, 3), 1),
    "depthwise": (lambda d: _convolve(d, d.pick(1, 2, 2, 2), 1), 3),
    "grouped": (lambda d: _convolve(d, 2, d.pick(2, 4, 8, 16, 32)), 2),
    "transposed": (_convolve_transposed, 3),
    "linear": (_linear, 4),
    "product": (_product, 4),
    "attention": (_attention, 2),
    "recurrent": (_recurrent, 1),
    "pool": (_pool, 3),
    "norm": (_normalise, 3),
    "axis": (_along_an_axis, 3),
    "reduce": (_reduce, 3),
    "unary": (_unary, 2),
    "binary": (_binary, 2),
    "transpose": (_transpose, 2),
    "cut": (_cut_or_join, 3),
    "rearrange": (_rearrange, 1),
    "pad": (_pad, 2),
    "resize": (_resize, 3),
    "sample": (_sample, 1),
}


def kind_of(seed: int) -> str:
    return random.Random(f"kind {seed}").choices(list(KINDS), [weight for _, weight in KINDS.values()])[0]


def draw(seed: int) -> Layer:
    choices = random.Random(seed)
    while True:
        try:
            KINDS[kind_of(seed)][0](layer := Layer(choices))
            return layer
        except Implausible:
            continue
