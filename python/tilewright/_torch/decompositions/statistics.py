"""Reductions, and what follows from order."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ..tracer import primitive, repeat
from .table import DECOMPOSITIONS, along, aten, decomposition, extremes, is_small, prims, wide

for _op, _values, _positions in ((aten.max.dim, torch.amax, torch.argmax), (aten.min.dim, torch.amin, torch.argmin)):
    DECOMPOSITIONS[_op] = functools.partial(
        lambda both, x, axis, keeps=False: [f(x, axis, keeps) for f in both], (_values, _positions)
    )


@decomposition(aten.var_mean.correction)
def _variance_and_mean(x: Tensor, axes: Any = None, *, correction: Any = None, keepdim: bool = False) -> Any:
    x, axes = wide(x), axes or list(range(x.dim()))
    count = math.prod(x.shape[axis] for axis in axes) if x.dim() else 1
    squares = (x - x.mean(axes, keepdim=True)).square().sum(axes, keepdim)
    return squares / torch.sym_max(count - (1 if correction is None else correction), 0), x.mean(axes, keepdim)


DECOMPOSITIONS[aten.var.correction] = lambda *args, **kwargs: _variance_and_mean(*args, **kwargs)[0]
DECOMPOSITIONS[prims.var] = lambda x, axes, correction=1, **_: _variance_and_mean(x, axes, correction=correction)[0]


def _running_extrema(is_maximum: bool, x: Tensor, axis: int) -> Any:
    if not x.dim():
        return x, torch.zeros((), dtype=torch.int64)
    bound = extremes(x.dtype)[not is_maximum]
    values = primitive("scan", x, axis, "maximum" if is_maximum else "minimum", bound, like=x)
    records = torch.where((x == values) | x.isnan(), along(torch.arange(x.shape[axis]), axis, x.dim()), 0)
    return values, primitive("scan", records, axis, "maximum", 0, like=records)


DECOMPOSITIONS[aten.cummax] = functools.partial(_running_extrema, True)
DECOMPOSITIONS[aten.cummin] = functools.partial(_running_extrema, False)


def _ranked(x: Tensor, axis: int, keeps: bool, rank_of: Callable[[Tensor], Tensor]) -> Any:
    """The element at the place that `rank_of` finds among the sorted ones, and its position."""
    if not x.dim():
        return x, torch.zeros((), dtype=torch.int64)
    values, positions = x.sort(dim=axis, stable=True)
    rank = rank_of(values)
    found = values.gather(axis, rank), positions.gather(axis, rank)
    return found if keeps else [part.squeeze(axis) for part in found]


def _count(flags: Tensor, axis: int) -> Tensor:
    return flags.sum(axis, keepdim=True)


@decomposition(aten.kthvalue)
def _kth(x: Tensor, rank: int, axis: int = -1, keeps: bool = False) -> Any:
    return _ranked(
        x, axis, keeps, lambda values: torch.full_like(values.narrow(axis, 0, 1), rank - 1, dtype=torch.int64)
    )


def _median(skips_nan: bool, x: Tensor, axis: int | None = None, keeps: bool = False) -> Any:
    if axis is None:
        return _median(skips_nan, x.flatten(), 0)[0] if x.numel() else torch.full((), math.nan)

    def rank_of(values: Tensor) -> Tensor:
        numbers = _count(~values.isnan(), axis)
        middle = (numbers - 1).clamp(min=0) // 2
        return middle if skips_nan else torch.where(numbers < values.shape[axis], numbers, middle)

    return _ranked(x, axis, keeps, rank_of)


DECOMPOSITIONS[aten.median] = functools.partial(_median, False)
DECOMPOSITIONS[aten.nanmedian] = functools.partial(_median, True)


@decomposition(aten.searchsorted)
def _search(table: Tensor, x: Any, *, right: bool = False, side: Any = None, sorter: Any = None, **_: Any) -> Tensor:
    """Bisects as PyTorch does, so that even a NaN in the table gives its answer."""
    x = x if torch.is_tensor(x) else torch.full((), x, dtype=torch.result_type(table, x))
    table = table if sorter is None else table.gather(-1, sorter)
    size, right = table.shape[-1], right or side == "right"

    def halve(_: Tensor, low: Tensor, high: Tensor, table: Tensor, x: Tensor) -> Any:
        middle = (low + high) >> 1
        place = middle.clamp(max=size - 1)
        found = table[place] if table.dim() == 1 else table.gather(-1, place)
        is_beyond = (low < high) & ~(found > x if right else found >= x)
        return torch.where(is_beyond, middle + 1, low), torch.where(is_beyond, high, middle)

    low = torch.zeros(x.shape, dtype=torch.int64)
    trips = (
        size.bit_length()
        if isinstance(size, int)
        else torch.full((), size + 1.0, dtype=torch.float64).log2().ceil().long()
    )
    return repeat(trips, halve, (low, low + size), table, x)[0]


@decomposition(aten.bucketize)
def _bucketize(x: Any, table: Tensor, *, right: bool = False, **_: Any) -> Tensor:
    return _search(table, x, right=right)


@decomposition(aten.isin)
def _is_in(x: Any, table: Any, *, invert: bool = False, **_: Any) -> Tensor:
    if not (torch.is_tensor(x) and torch.is_tensor(table)):
        matches = table == x
        return (matches if torch.is_tensor(x) else matches.any()) ^ invert
    if is_small([table.numel()], 64):
        return (x[..., None] == table.flatten()).any(-1) ^ invert
    table = table.flatten().sort().values  # A NaN comes last, and is searched as if it were infinite.
    return (
        table[_search(table.where(table == table, extremes(table.dtype)[1]), x).clamp(max=table.shape[0] - 1)] == x
    ) ^ invert


@decomposition(aten.bincount)
def _count_bins(x: Tensor, weights: Tensor | None = None, least: int = 0) -> Tensor:
    size = (F.pad(x.long(), (0, 1), value=least - 1).max() + 1).item()
    torch._check(size >= 0)
    weights = torch.ones_like(x, dtype=torch.int64) if weights is None else weights
    weights = weights if weights.dtype in (torch.int64, torch.float32) else weights.double()
    return weights.new_zeros(size).index_add(0, x.long(), weights)


@decomposition(aten.histc)
def _histogram(x: Tensor, bins: int = 100, low: Any = 0, high: Any = 0) -> Tensor:
    x = x.flatten()
    low, high = (x.min(), x.max()) if low == high and x.numel() else (x.new_full((), low), x.new_full((), high))
    torch._assert_async(low.isfinite() & high.isfinite(), "the range is not finite")
    low, high = torch.where(low == high, low - 1, low), torch.where(low == high, high + 1, high)
    is_inside = (x >= low) & (x <= high)
    places = torch.where(is_inside, (x - low) * bins / (high - low), 0).long().clamp(max=bins - 1)
    return x.new_zeros(bins).index_add(0, places, is_inside.to(x.dtype))


@decomposition(aten._cdist_forward)
def _distances(x: Tensor, y: Tensor, power: float, *_: Any) -> Tensor:
    return torch.linalg.vector_norm(x[..., None, :] - y[..., None, :, :], power, -1)


@decomposition(aten._pdist_forward)
def _pair_distances(x: Tensor, power: float = 2) -> Any:
    if not is_small(x.shape[:1], 512):
        return NotImplemented
    first, second = torch.triu_indices(x.shape[0], x.shape[0], 1)
    return torch.linalg.vector_norm(x[first] - x[second], power, -1)
