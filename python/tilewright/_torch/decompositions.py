"""Ops in terms of others, where PyTorch's tables have nothing or something slower."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from . import writes
from .graph import View

aten, prims = torch.ops.aten, torch.ops.prims

Decomposition = Callable[..., Any]
DECOMPOSITIONS: dict[Any, Decomposition] = {}


def decomposition(*ops: Any) -> Callable[[Decomposition], Decomposition]:
    def register(function: Decomposition) -> Decomposition:
        DECOMPOSITIONS.update(dict.fromkeys(ops, function))
        return function

    return register


def wide(x: Tensor) -> Tensor:
    return x.float() if x.dtype in (torch.float16, torch.bfloat16) else x


def along(vector: Tensor, axis: int, rank: int) -> Tensor:
    return vector.reshape(vector.shape[0], *[1] * (rank - 1 - axis % rank))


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


@decomposition(aten.batch_norm)
def _batch_norm(x: Tensor, weight: Any, bias: Any, mean: Tensor, variance: Tensor, *settings: Any) -> Tensor:
    """One scale and one shift, which the compiler folds into the weights before them."""
    scale = (1 if weight is None else wide(weight)) / (wide(variance) + settings[2]).sqrt()
    shift = (0 if bias is None else wide(bias)) - wide(mean) * scale
    return wide(x) * along(scale, 1, x.dim()) + along(shift, 1, x.dim())


@decomposition(aten.native_group_norm)
def _group_norm(x: Tensor, weight: Any, bias: Any, batch: int, channels: int, _: int, groups: int, eps: float) -> Any:
    grouped = wide(x).view(batch, groups, channels // groups, *x.shape[2:])
    y, mean, inverse = aten.native_layer_norm(grouped, grouped.shape[2:], None, None, eps)
    y = y.view(x.shape) if weight is None else y.view(x.shape) * along(weight, 1, x.dim())
    return y if bias is None else y + along(bias, 1, x.dim()), mean.view(batch, groups), inverse.view(batch, groups)


@decomposition(aten._fused_rms_norm)
def _rms_norm(x: Tensor, shape: Sequence[int], weight: Tensor | None, eps: float | None) -> Any:
    squares = wide(x).square().mean(list(range(-len(shape), 0)), keepdim=True)
    inverse = (squares + (torch.finfo(squares.dtype).eps if eps is None else eps)).rsqrt()
    return x * inverse if weight is None else x * inverse * weight, inverse


@decomposition(aten.scaled_dot_product_attention)
def _attention(q: Tensor, k: Tensor, v: Tensor, mask: Any = None, *settings: Any, **named: Any) -> Tensor:
    """Brings the operands to one batch axis and one of heads."""
    if named.get("enable_gqa"):
        k, v = (x.repeat_interleave(q.shape[-3] // x.shape[-3], -3) for x in (k, v))
    leading = torch.broadcast_shapes(*(x.shape[:-2] for x in (q, k, v)))
    if mask is not None:
        mask = mask.expand(*leading, q.shape[-2], k.shape[-2])
    q, k, v, mask = (
        x if x is None else x.expand(*leading, *x.shape[-2:]).reshape(math.prod(leading), 1, *x.shape[-2:])
        for x in (q, k, v, mask)
    )
    result = aten.scaled_dot_product_attention(q, k, v, mask, *settings, scale=named.get("scale"))
    return result.reshape(*leading, *result.shape[-2:])


def _attend_by_heads(x: Sequence[Tensor], heads: int, weights: Sequence[Tensor], mask: Any, mask_type: Any) -> Any:
    """PyTorch's fused form of `MultiheadAttention`, whose mask bars wherever it is not zero."""
    projected = map(F.linear, x, weights[0].chunk(3), weights[1].chunk(3))
    q, k, v = (part.unflatten(-1, (heads, -1)).transpose(1, 2) for part in projected)
    scores = q @ k.transpose(-1, -2) * q.shape[-1] ** -0.5
    if mask is not None:
        is_of_keys = mask_type == 1 and mask.dim() == 2
        scores = scores.masked_fill((mask[:, None, None] if is_of_keys else mask).bool(), -math.inf)
    shares = scores.softmax(-1)
    return F.linear((shares @ v).transpose(1, 2).flatten(2), *weights[2:]), shares


@decomposition(aten._native_multi_head_attention)
def _multi_head_attention(q: Tensor, k: Tensor, v: Tensor, _: int, heads: int, *others: Any) -> Any:
    mask, gives_shares, averages, mask_type = (*others[4:], *(None, True, True, None)[len(others) - 4 :])
    result, shares = _attend_by_heads((q, k, v), heads, others[:4], mask, mask_type)
    return result, (shares.mean(1) if averages else shares) if gives_shares else q.new_empty(0)


@decomposition(aten._transformer_encoder_layer_fwd)
def _encoder_layer(x: Tensor, width: int, heads: int, *others: Any) -> Tensor:
    uses_gelu, normalises_first, eps = others[4:7]
    norms, layers, (mask, mask_type) = others[7:11], others[11:15], (*others[15:], None, None)[:2]

    def attend(y: Tensor) -> Tensor:
        return _attend_by_heads((y, y, y), heads, others[:4], mask, mask_type)[0]

    def feed(y: Tensor) -> Tensor:
        return F.linear((F.gelu if uses_gelu else F.relu)(F.linear(y, *layers[:2])), *layers[2:])

    for block, norm in ((attend, norms[:2]), (feed, norms[2:])):
        if normalises_first:
            x = x + block(F.layer_norm(x, (width,), *norm, eps))
        else:
            x = F.layer_norm(x + block(x), (width,), *norm, eps)
    return x
