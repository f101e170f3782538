"""Forms of ops that write to no argument."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import torch

from .graph import View, leaves, mapped

aten = torch.ops.aten


def put(whole: torch.Tensor, views: Sequence[View], part: torch.Tensor) -> torch.Tensor:
    """A copy of `whole` that holds `part` where `views` lead."""
    target = result = whole.clone()
    for view in views:
        target = view.of(target)
    target.copy_(part)
    return result


def strided(whole: torch.Tensor, shape: Sequence[int], strides: Sequence[int], offset: int) -> torch.Tensor:
    return whole.as_strided(shape, strides, whole.storage_offset() + offset)


def _is_written(argument: Any) -> bool:
    return bool(argument.alias_info and argument.alias_info.is_write)


def written_arguments(op: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
    return [
        args[position] if position < len(args) else kwargs.get(argument.name)
        for position, argument in enumerate(op._schema.arguments)
        if _is_written(argument)
    ]


class OnCopies:
    """Runs `op` on copies of what it writes. Returns those, and then its other tensors."""

    def __init__(self, op: Any) -> None:
        self._op, self.overloadpacket, self.tags = op, op.overloadpacket, op.tags

    def __call__(self, *args: Any, **kwargs: Any) -> list[torch.Tensor]:
        targets = [*filter(torch.is_tensor, leaves(written_arguments(self._op, args, kwargs)))]
        copies = {id(target): target.clone() for target in targets}
        args, kwargs = mapped((args, kwargs), lambda leaf: copies.get(id(leaf), leaf))
        returned = filter(torch.is_tensor, leaves(self._op(*args, **kwargs)))
        fresh = [tensor for tensor in returned if not any(tensor is copy for copy in copies.values())]
        return [*(copies[id(target)] for target in targets), *fresh]


@functools.cache
def functional_form(op: Any) -> Any:
    """The op that returns what `op` writes, such as `add` for `add_` and for `add.out`."""
    arguments, name = op._schema.arguments, op.overloadpacket.__name__
    written = [argument for argument in arguments if _is_written(argument)]
    if op.namespace != "aten" or torch.Tag.nondeterministic_seeded in op.tags:
        return None
    if all(argument.kwarg_only for argument in written):
        arguments = [argument for argument in arguments if not _is_written(argument)]
    elif len(written) == 1 and name.endswith("_") and _is_written(arguments[0]):
        name = "__" + name[3:] if name.startswith("__i") else name[:-1]
    else:
        return None
    wanted = [(argument.name, str(argument.type)) for argument in arguments]
    packet = getattr(aten, name, None)
    for form in (getattr(packet, overload) for overload in packet.overloads()) if packet else ():
        if not form._schema.is_mutable and wanted == [(arg.name, str(arg.type)) for arg in form._schema.arguments]:
            return form if torch._C._dispatch_has_kernel(form.name()) else None
    return None


def _split_by_sizes(_: Any, x: torch.Tensor, sizes: Sequence[int], dim: int = 0) -> list[torch.Tensor]:
    ends = list(itertools.accumulate(sizes))
    return [aten.slice.Tensor(x, dim, end - size, end) for size, end in zip(sizes, ends, strict=True)]


def _split(op: Any, x: torch.Tensor, size: Any, dim: int = 0) -> Any:
    if isinstance(size, list | tuple):
        return NotImplemented
    count = max(int((x.shape[dim] + size - 1) // size), 1) if size else 1
    return _split_by_sizes(op, x, [size] * (count - 1) + [x.shape[dim] - size * (count - 1)], dim)


def _unbind(_: Any, x: torch.Tensor, dim: int = 0) -> list[torch.Tensor]:
    return [x.select(dim, position) for position in range(x.shape[dim])]


def _batch_norm(op: Any, x: torch.Tensor, weight: Any, bias: Any, *others: Any, **out: Any) -> Any:
    """In training it writes the running statistics, which its schema does not always say."""
    if out or not torch.is_tensor(others[0]):
        return NotImplemented
    if op.overloadpacket is aten._batch_norm_with_update:
        statistics = _batch_norm(aten.native_batch_norm.default, x, weight, bias, *others[:2], True, *others[2:])
        return *statistics, torch.empty(0, dtype=torch.uint8)
    if not others[2]:
        return aten._native_batch_norm_legit_no_training(x, weight, bias, *others[:2], *others[3:])
    *results, mean, variance = aten._native_batch_norm_legit_functional(x, weight, bias, *others)
    others[0].copy_(mean), others[1].copy_(variance)
    return tuple(results)


# Each takes the op and its arguments, and does the same with ops that have one view or declare their writes.
REWRITES: dict[Any, Callable[..., Any]] = {
    aten.split: _split,
    aten.unsafe_split: _split,
    aten.split_with_sizes: _split_by_sizes,
    aten.unsafe_split_with_sizes: _split_by_sizes,
    aten.unbind: _unbind,
    aten.as_strided_copy: lambda _, x, *args, **out: (
        NotImplemented if out else x.as_strided(*args).clone(memory_format=torch.contiguous_format)
    ),
    aten._batch_norm_with_update: _batch_norm,
    aten.native_batch_norm: _batch_norm,
    aten._native_batch_norm_legit: _batch_norm,
}
