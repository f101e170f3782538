"""The layers of networks."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import statically_known_true

from ..graph import with_defaults
from ..tracer import repeat
from .table import DECOMPOSITIONS, along, aten, decomposition, wide


@decomposition(aten.batch_norm)
def _batch_norm(x: Tensor, weight: Any, bias: Any, mean: Tensor, variance: Tensor, *settings: Any) -> Tensor:
    """One scale and one shift, which the compiler folds into the weights before them."""
    scale = (1 if weight is None else wide(weight)) / (wide(variance) + settings[2]).sqrt()
    shift = (0 if bias is None else wide(bias)) - wide(mean) * scale
    return wide(x) * along(scale, 1, x.dim()) + along(shift, 1, x.dim())


@decomposition(aten._native_batch_norm_legit_no_training)
def _batch_norm_without_statistics(x: Tensor, weight: Any, bias: Any, mean: Tensor, variance: Tensor, *how: Any) -> Any:
    return _batch_norm(x, weight, bias, mean, variance, False, *how), None, None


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


@decomposition(aten._scaled_dot_product_flash_attention_for_cpu)
def _flash_attention(q: Tensor, k: Tensor, v: Tensor, *settings: Any, attn_mask: Any = None, scale: Any = None) -> Any:
    keys = k.repeat_interleave(q.shape[1] // k.shape[1], 1)
    scores = wide(q) @ wide(keys).mT * (q.shape[-1] ** -0.5 if scale is None else scale)
    scores = scores if attn_mask is None else scores + attn_mask
    if settings[1:] and settings[1]:
        scores = scores.masked_fill(torch.arange(k.shape[2]) > torch.arange(q.shape[2])[:, None], -math.inf)
    output = aten.scaled_dot_product_attention(q, k, v, attn_mask, *settings, scale=scale, enable_gqa=True)
    return output, scores.logsumexp(-1).nan_to_num(math.nan, math.inf, 0)


@decomposition(aten.embedding_renorm)
def _limit_rows(table: Tensor, indices: Tensor, most: float, power: float) -> Tensor:
    rows = table[indices.flatten()]
    norms = torch.linalg.vector_norm(rows, power, -1, keepdim=True)
    return table.index_put((indices.flatten(),), torch.where(norms > most, rows * (most / (norms + 1e-7)), rows))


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
    mask, gives_shares, averages, mask_type = with_defaults(others[4:], None, True, True, None)
    result, shares = _attend_by_heads((q, k, v), heads, others[:4], mask, mask_type)
    return result, (shares.mean(1) if averages else shares) if gives_shares else q.new_empty(0)


@decomposition(aten._transformer_encoder_layer_fwd)
def _encoder_layer(x: Tensor, width: int, heads: int, *others: Any) -> Tensor:
    uses_gelu, normalises_first, eps = others[4:7]
    norms, layers, (mask, mask_type) = others[7:11], others[11:15], with_defaults(others[15:], None, None)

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


def _recur(cell: Callable[..., Any], x: Tensor, states: Sequence[Tensor], weights: Sequence[Tensor], *how: Any) -> Any:
    """Layers of `cell`, which makes states from an input's projection, its own states and its weights."""
    has_biases, layers, _, _, is_two_way, is_batch_first = how
    x, directions = x.transpose(0, 1) if is_batch_first else x, 1 + is_two_way
    length, each, last = x.shape[0], len(weights) // (layers * directions), []
    for layer in range(layers):
        outputs = []
        for number in range(layer * directions, (layer + 1) * directions):
            inward, recurrent, *others = weights[number * each : (number + 1) * each]
            inward_bias, bias = (
                (others.pop(0), others.pop(0)) if has_biases else (None, x.new_zeros(recurrent.shape[0]))
            )

            def step(trip: Tensor, output: Tensor, *operands: Tensor, is_back: int = number % directions) -> Any:
                now, (projected, recurrent, bias, *others) = operands[: len(states)], operands[len(states) :]
                time = (length - 1 - trip if is_back else trip).view(1)
                now = cell(projected.index_select(0, time)[0], F.linear(now[0], recurrent, bias), now, *others)
                return output.index_copy(0, time, now[0][None]), *now

            start = [x.new_zeros(length, *states[0].shape[1:]), *(state[number] for state in states)]
            output, *ends = repeat(length, step, start, F.linear(x, inward, inward_bias), recurrent, bias, *others)
            outputs.append(output)
            last.append(ends)
        x = torch.cat(outputs, -1)
    return x.transpose(0, 1) if is_batch_first else x, *map(torch.stack, zip(*last, strict=True))


def _lstm_cell(projected: Tensor, recurrent: Tensor, states: Sequence[Tensor], narrowing: Any = None) -> Any:
    enters, stays, candidate, leaves = (projected + recurrent).chunk(4, -1)
    memory = stays.sigmoid() * states[1] + enters.sigmoid() * candidate.tanh()
    hidden = leaves.sigmoid() * memory.tanh()
    return hidden if narrowing is None else F.linear(hidden, narrowing), memory


def _gru_cell(projected: Tensor, recurrent: Tensor, states: Sequence[Tensor]) -> Any:
    (resets, stays, candidate), own = projected.chunk(3, -1), recurrent.chunk(3, -1)
    candidate = (candidate + (resets + own[0]).sigmoid() * own[2]).tanh()
    return [candidate + (stays + own[1]).sigmoid() * (states[0] - candidate)]


DECOMPOSITIONS[aten.lstm.input] = functools.partial(_recur, _lstm_cell)
DECOMPOSITIONS[aten.gru.input] = lambda x, state, *others: _recur(_gru_cell, x, [state], *others)


def _windows(x: Tensor, axis: int, size: int) -> tuple[Tensor, Tensor]:
    """Adaptive pooling's windows along `axis`, on a new last axis, and which of their elements count."""
    extent, numbers = x.shape[axis], torch.arange(size)[:, None]
    first, end = numbers * extent // size, ((numbers + 1) * extent + size - 1) // size
    positions = first + torch.arange((extent + size - 1) // size + 1)
    inside, positions = positions < end, torch.minimum(positions, end - 1)
    shape = size, *[1] * (x.dim() - 1 - axis), -1
    windows = x[(slice(None),) * axis + (positions,)].movedim(axis + 1, -1)
    return windows, inside.view(shape)


@decomposition(aten._adaptive_avg_pool2d, aten._adaptive_avg_pool3d)
def _adaptive_average(x: Tensor, sizes: Sequence[int]) -> Tensor:
    x, first = wide(x), x.dim() - len(sizes)
    for axis, size in enumerate(sizes, first):
        if statically_known_true(x.shape[axis] % size == 0):
            x = x.unflatten(axis, (size, x.shape[axis] // size)).mean(axis + 1)
        else:
            windows, inside = _windows(x, axis, size)
            x = torch.where(inside, windows, 0).sum(-1) / inside.sum(-1)
    return x


@decomposition(aten.adaptive_max_pool2d, aten.adaptive_max_pool3d)
def _adaptive_maximum(x: Tensor, sizes: Sequence[int]) -> Any:
    shape = x.shape[-len(sizes) :]
    places = torch.arange(math.prod(shape)).view(shape).expand(x.shape)
    for axis, size in reversed(list(enumerate(sizes, x.dim() - len(sizes)))):
        windows = _windows(x, axis, size)[0]
        places = _windows(places, axis, size)[0].gather(-1, windows.argmax(-1, keepdim=True)).squeeze(-1)
        x = windows.amax(-1)
    return x, places


@decomposition(aten.upsample_nearest2d.vec)
def _repeat_pixels(x: Tensor, sizes: Sequence[Any] | None, scales: Any) -> Any:
    """Nearest neighbours, where they need no indices and so fuse with what is around them."""
    counts = scales or [size // extent for size, extent in zip(sizes or (), x.shape[2:], strict=True)]
    if not all(isinstance(count, int | float) and count % 1 == 0 for count in counts):
        return NotImplemented
    if sizes and not all(statically_known_true(s == c * e) for s, c, e in zip(sizes, counts, x.shape[2:], strict=True)):
        return NotImplemented
    for axis, count in enumerate(map(int, counts), 2):
        x = x.unsqueeze(axis + 1).expand(*x.shape[: axis + 1], count, *x.shape[axis + 1 :]).flatten(axis, axis + 1)
    return x


@decomposition(aten.addbmm)
def _add_products(bias: Tensor, x: Tensor, y: Tensor, **factors: Any) -> Tensor:
    return torch.addmm(bias, x.transpose(0, 1).flatten(1), y.flatten(0, 1), **factors)
