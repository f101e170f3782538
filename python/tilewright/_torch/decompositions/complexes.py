"""Complex numbers as pairs of real ones, which is how the compiler sees them."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from ..graph import leaves, mapped
from .table import aten, is_small

# A transform is a product here, which an FFT beats on longer signals.
LONGEST_TRANSFORM = 512

# These treat the real and the imaginary parts alike, and apart.
_PARTWISE = """alias cat clone constant_pad_nd detach diagonal expand flip gather index index_select mean neg
    permute repeat roll select slice squeeze sum t transpose unfold unsqueeze _unsafe_view _reshape_alias"""
_PARTWISE_OPS = {getattr(aten, name) for name in _PARTWISE.split()}

Pair = tuple[Any, Any]


def _parts(x: Any) -> Pair:
    if not torch.is_tensor(x):
        return (x.real, x.imag) if isinstance(x, complex) else (x, 0)
    return tuple(torch.view_as_real(x).unbind(-1)) if x.is_complex() else (x, torch.zeros_like(x))


def _joined(real: Tensor, imaginary: Tensor) -> Tensor:
    return torch.view_as_complex(torch.stack(torch.broadcast_tensors(real, imaginary), -1))


def _times(x: Pair, y: Pair, product: Callable[[Any, Any], Any] = operator.mul) -> Pair:
    return product(x[0], y[0]) - product(x[1], y[1]), product(x[0], y[1]) + product(x[1], y[0])


def _transform(x: Pair, axis: int, length: int, bins: int, is_forward: bool, doubles: bool = False) -> Pair:
    """With `doubles`, the elements of `x` stand for their mirror images too."""
    times = torch.arange(x[0].shape[axis])[:, None]
    angles = (times * torch.arange(bins) % length).double() * ((-2 if is_forward else 2) * math.pi / length)
    counts = 2 - (2 * times % length == 0).long() if doubles else 1
    turns = (angles.cos() * counts).to(x[0].dtype), (angles.sin() * counts).to(x[0].dtype)
    return _times(x, turns, lambda part, factor: (part.movedim(axis, -1) @ factor).movedim(-1, axis))


def _scaled(x: Pair, lengths: Sequence[int], mode: int) -> Pair:
    scale = math.prod(lengths) ** (-mode / 2)
    return x[0] * scale, x[1] * scale


def _fourier(x: Tensor, axes: Sequence[int], mode: int, is_forward: bool, halves: bool = False) -> Any:
    lengths, parts = [x.shape[axis] for axis in axes], _parts(x)
    if not is_small(lengths, LONGEST_TRANSFORM):
        return NotImplemented
    for axis, length in zip(axes[::-1], lengths[::-1], strict=True):
        parts = _transform(parts, axis, length, length // 2 + 1 if halves and axis == axes[-1] else length, is_forward)
    return _joined(*_scaled(parts, lengths, mode))


def _fourier_to_real(x: Tensor, axes: Sequence[int], mode: int, last: int) -> Any:
    lengths, parts = [*(x.shape[axis] for axis in axes[:-1]), last], _parts(x.narrow(axes[-1], 0, last // 2 + 1))
    if not is_small(lengths, LONGEST_TRANSFORM):
        return NotImplemented
    for axis, length in zip(axes, lengths, strict=True):
        parts = _transform(parts, axis, length, length, False, axis == axes[-1])
    return _scaled(parts, lengths, mode)[0]


def _convert(x: Tensor, *, dtype: torch.dtype | None = None, **_: Any) -> Tensor:
    dtype, parts = dtype or x.dtype, _parts(x)
    if dtype == torch.bool:
        return (parts[0] != 0) | (parts[1] != 0)
    return _joined(*(part.to(dtype.to_real()) for part in parts)) if dtype.is_complex else parts[0].to(dtype)


def _combined(combine: Callable[[Pair, Pair], Pair], x: Any, y: Any, alpha: Any = 1) -> Any:
    if alpha != 1:
        return NotImplemented
    dtype = torch.result_type(x, y).to_real()
    return _joined(*(part.to(dtype) for part in combine(_parts(x), _parts(y))))


def _conjugate(x: Tensor) -> Tensor:
    real, imaginary = _parts(x)
    return _joined(real, -imaginary)


_OPS: dict[Any, Callable[..., Any]] = {
    aten._fft_c2c: _fourier,
    aten._fft_r2c: lambda x, axes, mode, halves: _fourier(x, axes, mode, True, halves),
    aten._fft_c2r: _fourier_to_real,
    aten._to_copy: _convert,
    aten._conj: _conjugate,
    aten._conj_physical: _conjugate,
    aten.complex: _joined,
    aten.polar: lambda size, angle: _joined(size * angle.cos(), size * angle.sin()),
    aten.abs: lambda x: torch.hypot(*_parts(x)),
    aten.angle: lambda x: torch.atan2(*_parts(x)[::-1]),
    aten.add: functools.partial(_combined, lambda x, y: (x[0] + y[0], x[1] + y[1])),
    aten.sub: functools.partial(_combined, lambda x, y: (x[0] - y[0], x[1] - y[1])),
    aten.mul: functools.partial(_combined, _times),
    aten.matmul: functools.partial(_combined, lambda x, y: _times(x, y, operator.matmul)),
}


def decompose_complex(op: Any, *args: Any, **kwargs: Any) -> Any:
    """For an op that takes or gives a complex tensor."""
    packet = getattr(op, "overloadpacket", None)
    if packet in _OPS:
        return _OPS[packet](*args, **kwargs)
    operands = [leaf for leaf in leaves(args[0]) if torch.is_tensor(leaf)]
    is_uniform = len({operand.dtype for operand in operands}) == 1 and kwargs.get("dtype") is None
    if not is_uniform or not (packet in _PARTWISE_OPS or op is aten.view.default):
        return NotImplemented
    if packet is aten.constant_pad_nd and args[2:] and args[2] != 0:
        return NotImplemented
    op = torch.reshape if op is aten.view.default or packet in (aten._unsafe_view, aten._reshape_alias) else op
    others = args[1:2] if op is torch.reshape else args[1:]
    real, imaginary = mapped(args[0], lambda x: _parts(x)[0]), mapped(args[0], lambda x: _parts(x)[1])
    return _joined(op(real, *others, **kwargs), op(imaginary, *others, **kwargs))
