"""Moving, picking and replacing elements."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .. import writes
from ..graph import View, with_defaults
from .table import along, aten, decomposition, extremes


@decomposition(writes.put)
def _put(whole: Tensor, views: Sequence[View], part: Tensor) -> Any:
    """The views, taken of the positions of the elements, say where `part` goes."""
    if any(view.like.dtype != whole.dtype or view.op in (writes.strided, aten.as_strided.default) for view in views):
        return NotImplemented
    positions = torch.arange(whole.numel()).view(whole.shape)
    for view in views:
        positions = positions.reshape(view.like.shape) if view.op is aten.view.default else view.of(positions)
    return whole.flatten().index_put((positions,), part.to(whole.dtype)).view(whole.shape)


@decomposition(aten.repeat)
def _repeat(x: Tensor, counts: Sequence[int]) -> Tensor:
    pairs = list(zip(counts, [1] * (len(counts) - x.dim()) + list(x.shape), strict=True))
    spread = x.reshape([size for _, extent in pairs for size in (1, extent)])
    return spread.expand([size for pair in pairs for size in pair]).reshape([count * size for count, size in pairs])


@decomposition(aten.slice_scatter)
def _slice_scatter(x: Tensor, part: Tensor, *args: Any) -> Tensor:
    result = x.clone()
    aten.slice.Tensor(result, *args).copy_(part)
    return result


@decomposition(aten.select_scatter)
def _select_scatter(x: Tensor, part: Tensor, axis: int, position: int) -> Tensor:
    result = x.clone()
    result.select(axis, position).copy_(part)
    return result


def _without_masks(indices: Sequence[Tensor | None]) -> list[Tensor | None]:
    plain: list[Tensor | None] = []
    for index in indices:
        is_mask = index is not None and index.dtype in (torch.bool, torch.uint8)
        plain += index.nonzero().unbind(1) if index is not None and is_mask else [index]
    return plain


@decomposition(aten.index.Tensor)
def _index(x: Tensor, indices: Sequence[Tensor | None]) -> Tensor:
    return aten.index.Tensor(x, _without_masks(indices))


@decomposition(aten.index_put)
def _index_put(x: Tensor, indices: Sequence[Tensor | None], updates: Tensor, adds: bool = False) -> Tensor:
    *skipped, mask = indices
    if mask is not None and all(index is None for index in skipped) and updates.numel() == 1:
        chosen = mask.bool().reshape(*mask.shape, *[1] * (x.dim() - len(skipped) - mask.dim()))
        return torch.where(chosen, x + updates.reshape(()) if adds else updates.reshape(()), x)
    return aten.index_put(x, _without_masks(indices), updates, adds)


@decomposition(aten.masked_select)
def _masked_select(x: Tensor, mask: Tensor) -> Tensor:
    x, mask = torch.broadcast_tensors(x, mask)
    return x.flatten()[mask.flatten()]


@decomposition(aten.diagonal_scatter)
def _diagonal_scatter(x: Tensor, part: Tensor, *args: Any) -> Tensor:
    result = x.clone()
    result.diagonal(*args).copy_(part)
    return result


@decomposition(aten.masked_scatter)
def _masked_scatter(x: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    x, mask = torch.broadcast_tensors(x, mask)
    # A spare first element is read where the mask is off.
    source, counts = F.pad(source.flatten(), (1, 0)), mask.flatten().cumsum(0).view(x.shape)
    return torch.where(mask, source[counts * mask], x)


@decomposition(aten.put)
def _put_flat(x: Tensor, positions: Tensor, updates: Tensor, adds: bool = False) -> Tensor:
    return x.flatten().index_put((positions.flatten(),), updates.flatten(), adds).view(x.shape)


@decomposition(aten.scatter_reduce)
def _scatter_reduce(x: Tensor, axis: int, index: Tensor, updates: Tensor, kind: str, include_self: bool = True) -> Any:
    identity = extremes(x.dtype)[kind == "amin"] if kind in ("amax", "amin") else int(kind == "prod")
    start = x if include_self else x.scatter(axis, index, identity)
    if kind != "mean":
        return start.scatter_reduce(axis, index, updates, kind)
    counts = torch.full_like(x, include_self).scatter_add(axis, index, torch.ones_like(updates)).clamp(min=1)
    totals = start.scatter_add(axis, index, updates)
    return totals / counts if x.dtype.is_floating_point else totals // counts


@decomposition(aten.index_reduce)
def _index_reduce(x: Tensor, axis: int, index: Tensor, updates: Tensor, kind: str, **how: bool) -> Tensor:
    spread = along(index.flatten().long(), axis, x.dim()).expand(updates.shape) if x.dim() else index.reshape(()).long()
    return x.scatter_reduce(axis, spread, updates.reshape(spread.shape), kind, **how)


@decomposition(aten.nonzero_static)
def _nonzero_static(x: Tensor, *, size: int, fill_value: int = -1) -> Tensor:
    flags = x.flatten() != 0
    slots = torch.where(flags, flags.cumsum(0) - 1, size).clamp(max=size)
    flat = torch.full((size + 1,), -1).scatter(0, slots, torch.arange(flags.shape[0]))[:size, None]
    if not x.dim() or not x.numel():
        return torch.full((size, x.dim()), fill_value)
    coordinates = [flat // math.prod(x.shape[axis + 1 :]) % extent for axis, extent in enumerate(x.shape)]
    return torch.where(flat < 0, fill_value, torch.cat(coordinates, 1))


@decomposition(aten.repeat_interleave.Tensor)
def _repeat_positions(counts: Tensor, *, output_size: Any = None) -> Tensor:
    total = counts.sum().item() if output_size is None else output_size
    torch._assert_async((counts >= 0).all() & (counts.sum() == total), "the numbers of repeats are out of range")
    torch._check(total >= 0)
    return torch.searchsorted(counts.cumsum(0), torch.arange(total), right=True)


@decomposition(aten._embedding_bag_forward_only, aten._embedding_bag)
def _embedding_bag(table: Tensor, indices: Tensor, offsets: Tensor, *settings: Any) -> Any:
    """The other results are for gradients alone."""
    _, mode, _, scales, has_end, padding = with_defaults(settings, False, 0, False, None, False, -1)
    count, indices = offsets.shape[0] - has_end, indices.long()
    bags = torch.searchsorted(offsets.long(), torch.arange(indices.shape[0]), right=True) - 1
    bags = torch.where(indices == padding, count, bags.clamp(max=count))
    rows = F.embedding(indices, table) * (1 if scales is None else scales[:, None])
    blank, spread = rows.new_zeros(count + 1, table.shape[1]), bags[:, None].expand(rows.shape)
    return blank.scatter_reduce(0, spread, rows, ("sum", "mean", "amax")[mode], include_self=False)[:count], *[None] * 3
