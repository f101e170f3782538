"""The ATen ops that map straight onto the compiler's primitives.

A rule takes the op's first result and its arguments. It gives None to leave the op to a decomposition.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true

from . import formulas, writes
from .graph import Extent, Value, View, with_defaults

aten, prims = torch.ops.aten, torch.ops.prims

END = 2**63 - 1


class Call:
    """A primitive. As an argument it needs a shape and a type; as a result, a shape only if that is not the op's."""

    def __init__(self, op: str, *arguments: Any, shape: Sequence[Extent] | None = None, dtype: Any = None) -> None:
        self.op, self.arguments, self.shape, self.dtype = op, arguments, shape, dtype


Rule = Callable[..., Call | None]
RULES: dict[Any, Rule] = {}


def rule(*ops: Any) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(ops, function))
        return function

    return register


def _reshaped(x: Value, shape: Sequence[Extent]) -> Call:
    return Call("reshape", x, shape=shape, dtype=x.dtype)


def _with_an_axis(x: Any) -> Any:
    """PyTorch lets a tensor of rank 0 have an axis."""
    return _reshaped(x, (1,)) if isinstance(x, Value) and not x.rank else x


def _same_shape(first: Sequence[Extent], second: Sequence[Extent]) -> bool:
    return len(first) == len(second) and all(statically_known_true(a == b) for a, b in zip(first, second, strict=True))


# Pointwise ops.


def _pointwise(name: str, out: Value, *operands: Any) -> Call:
    return Call("pointwise", name, out.dtype, operands)


def _promoted(operands: Sequence[Any]) -> torch.dtype:
    """Tensors with axes outrank those without, which outrank numbers, within a kind of type."""
    kinds = {torch.SymInt: int, torch.SymFloat: float, torch.SymBool: bool}
    samples = [
        torch.empty((1,) * min(x.rank, 1), dtype=x.dtype) if isinstance(x, Value) else kinds.get(type(x), type(x))(1)
        for x in operands
    ]
    return torch.result_type(*samples) if samples[1:] else samples[0].dtype


def _test(name: str, _: Value, *operands: Any) -> Call:
    return Call("pointwise", name, _promoted(operands), operands)


def _logical(name: str, _: Value, *operands: Any) -> Call:
    return Call("pointwise", name, torch.bool, operands)


_ARITHMETIC = """abs acos acosh asin asinh atan atan2 atanh bitwise_and bitwise_left_shift bitwise_not bitwise_or
    bitwise_right_shift bitwise_xor ceil copysign cos cosh erf erfc exp exp2 expm1 floor floor_divide fmod log log10
    log1p log2 logaddexp maximum minimum mul neg pow reciprocal relu remainder rsqrt sigmoid sign silu sin sinh sqrt tan
    tanh trunc where"""
for _names, _rule in (
    (_ARITHMETIC, _pointwise),
    ("eq ne lt le gt ge isnan signbit", _test),
    ("logical_and logical_not logical_or logical_xor", _logical),
):
    RULES.update({getattr(aten, name): functools.partial(_rule, name) for name in _names.split()})
for _op, _name in (
    (aten.round.default, "round"),
    (aten.sgn, "sign"),
    (aten.clamp_min, "maximum"),
    (aten.clamp_max, "minimum"),
    (aten.__lshift__, "bitwise_left_shift"),
    (aten.__rshift__, "bitwise_right_shift"),
    (prims.div, "div"),
):
    RULES[_op] = functools.partial(_pointwise, _name)


def _scaled(name: str, out: Value, x: Any, y: Any, alpha: Any = 1) -> Call:
    return _pointwise(name, out, x, y) if type(alpha) is int and alpha == 1 else _pointwise(name, out, x, y, alpha)


RULES[aten.add], RULES[aten.sub] = functools.partial(_scaled, "add"), functools.partial(_scaled, "sub")
RULES[aten.rsub] = lambda out, x, y, alpha=1: _scaled("sub", out, y, x, alpha)
RULES[aten.hardtanh] = lambda out, x, low=-1, high=1: _pointwise("clamp", out, x, low, high)
RULES[aten.leaky_relu] = lambda out, x, slope=0.01: _pointwise("leaky_relu", out, x, slope)
RULES[aten.masked_fill] = lambda out, x, mask, value: _pointwise("where", out, mask, value, x)
RULES[aten.gelu] = lambda out, x, approximate="none": _pointwise(
    "gelu" if approximate == "none" else "gelu_tanh", out, x
)


@rule(aten.div)
def _divide(out: Value, x: Any, y: Any, *, rounding_mode: str | None = None) -> Call:
    return _pointwise(f"{rounding_mode}_divide" if rounding_mode else "div", out, x, y)


@rule(aten.clamp)
def _clamp(out: Value, x: Value, low: Any = None, high: Any = None) -> Call:
    if low is None or high is None:
        return _pointwise("minimum", out, x, high) if low is None else _pointwise("maximum", out, x, low)
    return _pointwise("clamp", out, x, low, high)


# Making tensors. Those without contents get zeros.

for _number, _ops in (
    (0, (aten.empty, aten.empty_like, aten.empty_strided, aten.empty_permuted, aten.new_empty, aten.new_empty_strided)),
    (0, (aten.zeros, aten.zeros_like, aten.new_zeros, aten.zero, aten._efficientzerotensor)),
    (1, (aten.ones, aten.ones_like, aten.new_ones)),
):
    RULES.update(dict.fromkeys(_ops, lambda *_, _number=_number, **__: Call("full", _number)))


@rule(aten.full, aten.full_like, aten.new_full, aten.scalar_tensor, aten.fill)
def _full(_: Value, *args: Any, **__: Any) -> Call:
    return Call("copy" if isinstance(args[-1], Value) else "full", args[-1])


RULES[aten.arange.default] = lambda out, end, **_: Call("arange", 0, 1)
RULES[aten.arange] = lambda out, start, end, step=1, **_: Call("arange", start, step)
RULES[prims.iota] = lambda out, length, *, start, step, **_: Call("arange", start, step)
RULES[aten._local_scalar_dense] = lambda out, x: Call("reshape", x)


@rule(aten._assert_async, aten._assert_scalar)
def _assert(_: None, holds: Any, message: str = "an assertion failed") -> Call:
    return Call("assert", holds, message)


# Moving elements.


@rule(aten.clone, aten._to_copy, aten.expand, aten.alias, aten.detach, aten.lift_fresh_copy, prims.convert_element_type)
def _copy(out: Value, x: Value, *_: Any, **__: Any) -> Call:
    return Call("same" if x.dtype == out.dtype and _same_shape(x.shape, out.shape) else "copy", x)


RULES[aten.copy] = lambda out, _, source, non_blocking=False: _copy(out, source) if isinstance(source, Value) else None

RESHAPES = {
    aten.view.default, aten._unsafe_view.default, aten._reshape_alias.default, aten.unsqueeze.default,
    aten.squeeze.default, aten.squeeze.dim, aten.squeeze.dims, aten.alias.default, aten.detach.default,
    prims.collapse_view.default, prims.split_dim.default, prims.squeeze.default, prims.view_of.default,
}  # fmt: skip
PERMUTATIONS = {aten.permute.default, aten.transpose.int, aten.t.default, prims.transpose.default}


@rule(*RESHAPES)
def _reshape(out: Value, x: Value, *_: Any) -> Call:
    return Call("same" if _same_shape(x.shape, out.shape) else "reshape", x)


def _order(rank: int, *args: Any) -> list[int]:
    """Of `permute`, `transpose` or `t`, which differ in their number of arguments."""
    order = list(range(rank))
    if len(args) == 1:
        return [axis % rank for axis in args[0]]
    if args and rank:
        order[args[0]], order[args[1]] = order[args[1]], order[args[0]]
    return order if args else order[::-1]


@rule(*PERMUTATIONS)
def _permute(_: Value, x: Value, *args: Any) -> Call:
    return Call("permute", x, _order(x.rank, *args))


@rule(aten.view.dtype)
def _bitcast(out: Value, x: Value, _: torch.dtype) -> Call | None:
    return (
        Call("bitcast", x)
        if x.dtype.itemsize == out.dtype.itemsize and torch.bool not in (x.dtype, out.dtype)
        else None
    )


def _cuts(whole: Value, views: Sequence[View]) -> list[Any]:
    """Slices and selections, each as an axis of `whole`, a start, a stop, a step and a size."""
    axes, shape, cuts = list(range(whole.rank)), whole.shape, []
    for view in views:
        if view.op is aten.select.int:
            axis, position = view.args
            start = position + shape[axis] if statically_known_true(position < 0) else position
            if not statically_known_true(start >= 0):
                start = torch.sym_ite(start < 0, start + shape[axis], start)
            cuts.append([axes.pop(axis), start, start + 1, 1, 1])
        elif not _same_shape(shape, view.like.shape):
            axis, start, stop, step = with_defaults(view.args, 0, None, None, 1)
            bounds = 0 if start is None else start, END if stop is None else stop
            size = view.like.shape[axis]
            cuts.append([axes[axis], *bounds, step, None if formulas.is_from_data(size) else size])
        shape = view.like.shape
    return cuts


def _take_box(op: Any, out: Value, x: Value, *args: Any) -> Call:
    cuts = _cuts(x, [View(op, args, {}, out)])
    return Call("take_box", x, cuts) if cuts else Call("same", x)


for _op in (aten.slice.Tensor, aten.select.int):
    RULES[_op] = functools.partial(_take_box, _op)


def _applied(view: View, x: Any) -> Any:
    """A call that stands for a value, as an argument of a rule."""
    value = x if isinstance(x, Value) else Value(x.dtype, tuple(x.shape))
    known = RULES.get(view.op) or RULES.get(getattr(view.op, "overloadpacket", None))
    call = known(view.like, value, *view.args, **view.kwargs) if known else None
    if call is None or call.shape is not None or not any(part is value for part in call.arguments):
        return None
    arguments = [x if part is value else part for part in call.arguments]
    return Call(call.op, *arguments, shape=view.like.shape, dtype=view.like.dtype)


@rule(writes.put)
def _put(out: Value, whole: Value, views: Sequence[View], part: Any) -> Call | None:
    """Undoes the views from the last. Those that are neither boxes nor rearrangements take a decomposition."""
    views = list(views)
    likes = [whole, *(view.like for view in views)]
    if part.dtype != likes[-1].dtype or not _same_shape(part.shape, likes[-1].shape):
        part = Call("copy", part, shape=likes[-1].shape, dtype=likes[-1].dtype)
    while views:
        first = len(views) - 1
        while first >= 0 and views[first].op in (aten.slice.Tensor, aten.select.int):
            first -= 1
        if boxes := views[first + 1 :]:
            del views[first + 1 :]
            base: Any = whole
            for view in views:
                base = base and _applied(view, base)
            if base is None:
                return None
            cuts = _cuts(likes[len(views)], boxes)
            call = Call("put_box", base, cuts, part) if cuts else Call("same", part)
        elif (view := views.pop()).op in PERMUTATIONS:
            order = _order(view.like.rank, *view.args)
            call = Call("permute", part, [order.index(axis) for axis in range(len(order))])
        elif view.op in RESHAPES:
            call = Call("reshape", part)
        else:
            return None
        part = Call(call.op, *call.arguments, shape=likes[len(views)].shape, dtype=out.dtype)
    return Call("same", part)


@rule(writes.strided)
def _as_strided(_: Value, whole: Value, shape: Any, strides: Sequence[Extent], offset: Extent) -> Call | None:
    order = whole.dense_order()
    if order is None:
        return None
    memory = Call("permute", whole, order, shape=[whole.shape[axis] for axis in order], dtype=whole.dtype)
    return Call(
        "strided", Call("reshape", memory, shape=[math.prod(whole.shape)], dtype=whole.dtype), [offset], [strides]
    )


def _unit(axis: int, rank: int, stride: Extent = 1) -> list[Extent]:
    return [stride if other == axis else 0 for other in range(rank)]


@rule(aten.diagonal.default)
def _diagonal(out: Value, x: Value, offset: int = 0, first: int = 0, second: int = 1) -> Call:
    starts = {first % x.rank: max(-offset, 0), second % x.rank: max(offset, 0)}
    others = [axis for axis in range(x.rank) if axis not in starts]
    strides = [_unit(out.rank - 1 if axis in starts else others.index(axis), out.rank) for axis in range(x.rank)]
    return Call("strided", x, [starts.get(axis, 0) for axis in range(x.rank)], strides)


@rule(aten.unfold)
def _unfold(out: Value, x: Value, axis: int, size: int, step: int) -> Call:
    if not x.rank:
        return Call("copy", x)
    strides = [_unit(other, out.rank) for other in range(x.rank)]
    strides[axis] = [*_unit(axis % x.rank, x.rank, step), 1]
    return Call("strided", x, [0] * x.rank, strides)


@rule(aten.cat)
def _cat(out: Value, parts: Sequence[Value], axis: int = 0) -> Call:
    # An empty vector may stand among parts of any rank.
    return Call("cat", axis % out.rank, *(part for part in parts if part.rank == out.rank))


RULES[aten.flip] = lambda out, x, axes: Call("flip", x, axes if x.rank else [])


def _pad(kind: str, _: Value, x: Value, amounts: Sequence[Extent], value: Any = 0) -> Call | None:
    # PyTorch mirrors an axis before it cuts it.
    if kind != "constant_pad" and not all(statically_known_true(amount >= 0) for amount in amounts):
        return None
    none = [0] * (x.rank - len(amounts) // 2)
    return Call(kind, x, none + list(amounts[0::2])[::-1], none + list(amounts[1::2])[::-1], value)


RULES[aten.constant_pad_nd] = functools.partial(_pad, "constant_pad")
for _name in ("reflection_pad", "replication_pad"):
    RULES.update({getattr(aten, f"{_name}{axes}d"): functools.partial(_pad, _name) for axes in (1, 2, 3)})


# Indexing. Only that with brackets counts a negative index from the end.


def _has_masks(indices: Sequence[Value | None]) -> bool:
    return any(index and index.dtype in (torch.bool, torch.uint8) for index in indices)


def _along(x: Value, axis: int, index: Value) -> list[Any]:
    return [*[None] * (axis % max(x.rank, 1)), _with_an_axis(index)]


@rule(aten.index.Tensor, aten._unsafe_index)
def _index(_: Value, x: Value, indices: Sequence[Value | None]) -> Call | None:
    return None if _has_masks(indices) else Call("index", x, indices, True)


@rule(aten.index_put, aten._unsafe_index_put)
def _index_put(_: Value, x: Value, indices: Sequence[Value | None], updates: Value, adds: bool = False) -> Call | None:
    if _has_masks(indices):
        return None
    rank = max(index.rank for index in indices if index) + x.rank - sum(map(bool, indices))
    fitted = _reshaped(updates, updates.shape[updates.rank - rank :]) if updates.rank > rank else updates
    return Call("index_put", x, indices, True, fitted, "add" if adds else None)


RULES[aten.embedding] = lambda out, table, indices, *_: Call("index", table, [indices], False)


@rule(aten.index_select)
def _index_select(out: Value, x: Value, axis: int, index: Value) -> Call:
    return Call("index", _with_an_axis(x), _along(x, axis, index), False, shape=None if x.rank else (1,))


def _update_slices(x: Value, axis: int, index: Value, updates: Any, merge: str | None, wraps: bool = False) -> Call:
    indices = _along(x, axis, index)
    if isinstance(updates, Value) and updates.rank and not x.rank:
        updates = _reshaped(updates, (1,))
    return Call("index_put", _with_an_axis(x), indices, wraps, updates, merge, shape=None if x.rank else (1,))


RULES[aten.index_copy] = lambda out, x, axis, index, updates: _update_slices(x, axis, index, updates, None)
RULES[aten.index_fill] = lambda out, x, axis, index, value: _update_slices(x, axis, index, value, None, wraps=True)


@rule(aten.index_add)
def _index_add(_: Value, x: Value, axis: int, index: Value, updates: Value, *, alpha: Any = 1) -> Call:
    scaled = Call("pointwise", "mul", x.dtype, (updates, alpha), shape=updates.shape, dtype=x.dtype)
    return _update_slices(x, axis, index, scaled, "add")


@rule(aten.gather)
def _gather(out: Value, x: Value, axis: int, index: Value, *, sparse_grad: bool = False) -> Call:
    if any(statically_known_true(extent == 0) for extent in out.shape):
        return Call("full", 0)
    return Call("gather", _with_an_axis(x), axis, _with_an_axis(index), shape=None if index.rank else (1,))


_MERGES = {
    None: None,
    "add": "add",
    "sum": "add",
    "multiply": "mul",
    "prod": "mul",
    "amax": "maximum",
    "amin": "minimum",
}


@rule(aten.scatter)
def _scatter(_: Value, x: Value, axis: int, index: Value, updates: Any, *, reduce: str | None = None) -> Call:
    if any(statically_known_true(extent == 0) for extent in index.shape):
        return Call("same", x)
    operands = _with_an_axis(x), axis, _with_an_axis(index), updates
    return Call("scatter", *operands, _MERGES[reduce], shape=None if x.rank else (1,))


RULES[aten.scatter_add] = lambda *arguments: _scatter(*arguments, reduce="add")
RULES[aten.nonzero] = lambda out, x: Call("nonzero", x)


@rule(aten.scatter_reduce)
def _scatter_reduce(
    out: Value, x: Value, axis: int, index: Value, updates: Value, kind: str, **how: bool
) -> Call | None:
    return (
        _scatter(out, x, axis, index, updates, reduce=kind)
        if how.get("include_self", True) and kind != "mean"
        else None
    )


@rule(aten.topk)
def _top(_: Value, x: Value, count: Extent, axis: int = -1, largest: bool = True, is_sorted: bool = True) -> Call:
    return Call("topk", _with_an_axis(x), axis, count if x.rank else 1, largest, shape=None if x.rank else (1,))


@rule(aten.sort)
def _sort(out: Value, x: Value, axis: int = -1, reverses: bool = False, **named: Any) -> Call | None:
    axis = named.get("dim", axis)
    return _top(out, x, x.shape[axis] if x.rank else 1, axis, named.get("descending", reverses))


# Reductions. No axes mean all of them.


def _reduce(name: str, out: Value, x: Value, axes: Any = None, keeps: bool = False, **_: Any) -> Call:
    axes = [axes] if isinstance(axes, int) else axes or range(x.rank)
    return Call(name, x, list(axes) if x.rank else [])


for _name, _reductions in {
    "sum": [aten.sum],
    "prod": [aten.prod],
    "mean": [aten.mean],
    "amax": [aten.amax, aten.max.default],
    "amin": [aten.amin, aten.min.default],
}.items():
    RULES.update(dict.fromkeys(_reductions, functools.partial(_reduce, _name)))


def _quantify(name: str, out: Value, x: Value, axes: Any = None, keeps: bool = False) -> Call:
    truths = Call("copy", x, shape=x.shape, dtype=torch.bool)
    if axes == []:
        return Call("copy", truths)
    reduced = _reduce(name, out, x, axes).arguments[1]
    return Call("copy", Call(name, truths, reduced, shape=out.shape, dtype=torch.bool))


RULES[aten.any], RULES[aten.all] = functools.partial(_quantify, "amax"), functools.partial(_quantify, "amin")


def _find_extremum(is_maximum: bool, _: Value, x: Value, axis: int | None = None, keeps: bool = False) -> Call:
    is_flat = axis is None or not x.rank
    return Call(
        "arg_extremum", _reshaped(x, [math.prod(x.shape)]) if is_flat else x, 0 if is_flat else axis, is_maximum
    )


RULES[aten.argmax], RULES[aten.argmin] = (functools.partial(_find_extremum, kind) for kind in (True, False))


def _along_an_axis(name: str, extra: tuple[Any, ...], _: Value, x: Value, axis: int, *__: Any, **___: Any) -> Call:
    return Call(name, _with_an_axis(x), axis, *extra, shape=None if x.rank else (1,))


for _op, _name, _extra in (
    (aten._softmax, "softmax", ()),
    (aten._log_softmax, "log_softmax", ()),
    (aten.cumsum, "scan", ("add", 0)),
    (aten.cumprod, "scan", ("mul", 1)),
    (aten.logcumsumexp, "scan", ("logaddexp", -math.inf)),
    (aten._logcumsumexp, "scan", ("logaddexp", -math.inf)),
):
    RULES[_op] = functools.partial(_along_an_axis, _name, _extra)


# Layers.

RULES[aten.linear] = lambda out, x, weight, bias=None: Call("linear", x, weight, bias)
RULES.update(dict.fromkeys((aten.matmul, aten.mm.default, aten.bmm.default, aten.mv, aten.dot, aten.vdot, aten._int_mm),
                           lambda out, x, y: Call("matmul", x, y)))  # fmt: skip


@rule(aten.addmm.default, aten.baddbmm.default, aten.addmv)
def _add_product(_: Value, bias: Value, x: Value, y: Value, *, beta: Any = 1, alpha: Any = 1) -> Call | None:
    return Call("matmul", x, y, bias) if beta == 1 and alpha == 1 else None


def _per_axis(numbers: Any, axes: int) -> list[Any]:
    listed = list(numbers) if isinstance(numbers, list | tuple) else [numbers]
    return listed * axes if len(listed) == 1 else listed


@rule(aten.convolution, aten._convolution)
def _convolve(_: Value, x: Value, weight: Value, bias: Value | None, *settings: Any) -> Call:
    strides, pads, dilations, is_transposed, extras, groups = settings[:6]
    lists = (_per_axis(numbers, x.rank - 2) for numbers in (strides, dilations, pads, extras if is_transposed else 0))
    slides = [
        [taps, stride, dilation, pad, pad - extra]
        for taps, stride, dilation, pad, extra in zip(weight.shape[2:], *lists, strict=True)
    ]
    return Call("convolution", x, weight, bias, slides, groups, is_transposed)


def _pool(name: str, out: Value, x: Value, axes: int, window: Sequence[Any], *settings: Any) -> Call:
    """`window` holds taps, strides, dilations and padding. An image may lack its batch axis."""
    taps, strides, dilations, pads = window
    lists = (_per_axis(numbers, axes) for numbers in (taps, strides or taps, dilations, pads, pads))
    slides = [list(slide) for slide in zip(*lists, strict=True)]
    if x.rank == axes + 2:
        return Call(name, x, slides, *settings)
    return Call(name, _reshaped(x, (1, *x.shape)), slides, *settings, shape=(1, *out.shape))


def _max_pool(axes: int, out: Value, x: Value, taps: Any, *settings: Any) -> Call:
    strides, pads, dilations, rounds_up = with_defaults(settings, (), 0, 1, False)
    return _pool("max_pool", out, x, axes, (taps, strides, dilations, pads), rounds_up)


def _average_pool(axes: int, out: Value, x: Value, taps: Any, *settings: Any) -> Call:
    strides, pads, rounds_up, counts_padding, divisor = with_defaults(settings, (), 0, False, True, None)
    if not divisor:
        return _pool("avg_pool", out, x, axes, (taps, strides, 1, pads), rounds_up, counts_padding)
    sums = _pool("sum_pool", out, x, axes, (taps, strides, 1, pads), rounds_up)
    sums.dtype, sums.shape = x.dtype, sums.shape or out.shape
    return _pointwise("div", out, Call("reshape", sums, shape=out.shape, dtype=sums.dtype), divisor)


for _axes in (2, 3):
    RULES[getattr(aten, f"max_pool{_axes}d_with_indices")] = functools.partial(_max_pool, _axes)
    RULES[getattr(aten, f"avg_pool{_axes}d")] = functools.partial(_average_pool, _axes)


@rule(aten.layer_norm, aten.native_layer_norm)
def _layer_norm(
    _: Value, x: Value, shape: Any, weight: Any = None, bias: Any = None, eps: Any = 1e-5, *__: Any
) -> Call:
    return Call("layer_norm", x, list(range(x.rank - len(shape), x.rank)), weight, bias, eps)


@rule(aten.scaled_dot_product_attention)
def _attend(_: Value, q: Value, k: Value, v: Value, mask: Any = None, *settings: Any, **named: Any) -> Call | None:
    if not q.rank == k.rank == v.rank == 4 or not _same_shape(k.shape[:2], v.shape[:2]):
        return None
    if not _same_shape(q.shape[:1], k.shape[:1]) or not statically_known_true(q.shape[1] % k.shape[1] == 0):
        return None
    return Call("attention", q, k, v, mask, bool(settings[1:] and settings[1]), named.get("scale"))


RULES[aten.grid_sampler_2d] = RULES[aten.grid_sampler_3d] = lambda out, *arguments: Call("grid_sampler", *arguments)


def _resize(is_cubic: bool, _: Value, x: Value, size: Any, aligns: bool, *scales: Any) -> Call | None:
    if aligns and all(statically_known_true(extent > 1) for extent in (*x.shape[2:], *size)):
        scales = tuple((new - 1) / (old - 1) for old, new in zip(x.shape[2:], size, strict=True))
    elif aligns:
        return None
    if not x.dtype.is_floating_point:
        return None
    return Call("resize_smoothly", x, with_defaults(scales, None, None), is_cubic)


RULES[aten._upsample_bilinear2d_aa.default] = functools.partial(_resize, False)
RULES[aten._upsample_bicubic2d_aa.default] = functools.partial(_resize, True)


# The compiler sees a complex tensor as a real one with a last axis of two parts.
COMPLEX_RULES: dict[Any, Rule] = dict.fromkeys(
    (aten.view_as_real, aten.view_as_complex), lambda out, x: Call("reshape", x)
)
