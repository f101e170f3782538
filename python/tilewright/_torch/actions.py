"""The parts of a program. Each reads tensors and symbols of one call, and adds its results to them."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.dlpack import to_dlpack

from .. import _function
from .._native import Error
from . import container, formulas
from .container import Port
from .graph import Step, Value, leaves, mapped

Tensors = dict[Value, Any]
Symbols = dict[str, Any]


def resolver(item: Any) -> Callable[[Tensors, Symbols], Any]:
    """Gives `item` with tensors for its values, and numbers for its symbolic ones."""
    if isinstance(item, Value):
        return lambda tensors, _: tensors[item]
    if not any(isinstance(leaf, (Value, *formulas.SYMBOLIC)) for leaf in leaves(item)):
        return lambda *_: item
    numbers = {id(leaf): formulas.evaluator([leaf]) for leaf in leaves(item) if isinstance(leaf, formulas.SYMBOLIC)}

    def resolve(tensors: Tensors, symbols: Symbols) -> Any:
        def known(leaf: Any) -> Any:
            if isinstance(leaf, Value):
                return tensors[leaf]
            return numbers[id(leaf)](symbols)[0] if id(leaf) in numbers else leaf

        return mapped(item, known)

    return resolve


def _allocator(value: Value, order: Sequence[int]) -> Callable[[Symbols], torch.Tensor]:
    dtype, extents = value.dtype, formulas.evaluator(value.shape)
    if not formulas.is_symbolic((*value.shape, *value.strides)) and value.dense_order():
        return lambda _: torch.empty_strided(value.shape, value.strides, dtype=dtype, device="cpu")
    return lambda symbols: torch.empty_permuted(extents(symbols), order, dtype=dtype, device="cpu")


def port_of(value: Value) -> Port:
    order = value.dense_order()
    return Port(value, order if order and order != sorted(order) else None)


class _Lent:
    """A dense tensor as an argument. Its own `__dlpack__` is slow, and `numpy()` would fix the size of its storage."""

    __slots__ = ("_tensor",)

    def __init__(self, tensor: torch.Tensor) -> None:
        if tensor.dtype.is_complex:
            tensor = torch.view_as_real(tensor.resolve_conj())
        shape = tensor.shape
        if 0 in shape:  # PyTorch calls any strides dense then.
            tensor = tensor.as_strided(shape, [math.prod(shape[axis + 1 :]) for axis in range(len(shape))], 0)
        self._tensor = tensor

    def __dlpack__(self, **_: Any) -> Any:
        return to_dlpack(self._tensor)


class Eager:
    """One op, run by PyTorch."""

    def __init__(self, step: Step) -> None:
        # A tensor that was made dense may not have the strides that a view needs.
        self._op = torch.reshape if step.op is torch.ops.aten.view.default else step.op
        self._operands, self.results = resolver(step[1:3]), step.results

    def __call__(self, tensors: Tensors, symbols: Symbols) -> None:
        args, kwargs = self._operands(tensors, symbols)
        for value, result in zip(self.results, leaves(self._op(*args, **kwargs)), strict=False):
            if value:
                tensors[value] = result


class RefusedStepError(Exception):
    """The compiler cannot take the step with this number."""

    def __init__(self, number: int) -> None:
        self.number = number


class Segment:
    """Compiled code. It writes its results into tensors that PyTorch has allocated."""

    def __init__(self, function: container.Function, options: Mapping[str, Any]) -> None:
        written = container.write(function)
        try:
            self._call = _function.compile_for_this_process(written.contents, "<graph>", **options)
        except Error as error:
            line = re.match(r"<graph>:(\d+):", str(error))
            if line and (number := written.tokens[int(line[1]) - 1]) is not None:
                raise RefusedStepError(number) from error
            raise
        self._inputs = [(port.value, port.order) for port in function.inputs]
        self._symbols = [(name, np.int64 if dtype == torch.int64 else np.float64) for name, dtype in written.symbols]
        self._filled = [
            (value, order, _allocator(value, order or [*range(value.rank)])) for value, order, _ in function.filled
        ]
        self._returned = function.returned
        self._updates = list(function.updates.items())
        self.results = [port.value for port in (*function.filled, *function.returned)]

    def __call__(self, tensors: Tensors, symbols: Symbols) -> None:
        arguments: list[Any] = []
        for value, order in self._inputs:
            tensor = tensors[value].permute(order) if order else tensors[value]
            arguments.append(_Lent((tensor.resolve_neg() if tensor.is_neg() else tensor).contiguous()))
        arguments += [np.array(symbols[name], dtype) for name, dtype in self._symbols]
        for value, order, allocate in self._filled:
            tensor = tensors[value] = allocate(symbols)
            arguments.append(_Lent(tensor.permute(order) if order else tensor))
        returned = self._call(*arguments)
        if self._returned:
            for (value, order, _), array in zip(self._returned, leaves(returned), strict=True):
                # PyTorch does not know NumPy's bf16, and cannot resize memory that is not its own.
                bits = array.view(np.int16) if value.dtype == torch.bfloat16 else array
                tensor = torch.from_numpy(bits).view(value.dtype.to_real())
                tensor = (torch.view_as_complex(tensor) if value.dtype.is_complex else tensor).clone()
                tensors[value] = tensor.permute([order.index(axis) for axis in range(value.rank)]) if order else tensor
        for given, last in self._updates:
            tensors[last] = tensors[given]
