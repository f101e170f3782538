"""The parts of a program. Each reads tensors and symbols of one call, and adds its results to them."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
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


def _allocator(ports: Sequence[Port]) -> Callable[[Symbols], list[torch.Tensor]]:
    """One expression makes them all, which counts where a short call has many."""
    calls = []
    for value, order, _ in ports:
        shape, how = formulas.source_of(value.shape), f"dtype={value.dtype}, device=cpu"
        if not formulas.is_symbolic((*value.shape, *value.strides)) and value.dense_order():
            calls.append(f"torch.empty_strided({shape}, {value.strides}, {how})")
        else:
            calls.append(f"torch.empty_permuted({shape}, {order}, {how})" if order else f"torch.empty({shape}, {how})")
    return formulas.function_of(f"[{', '.join(calls)}]", {"cpu": torch.device("cpu")})


def port_of(value: Value) -> Port:
    order = value.dense_order()
    return Port(value, order if order and order != sorted(order) else None)


def _dense(tensor: torch.Tensor) -> torch.Tensor:
    """The same numbers as the compiled code takes them."""
    tensor = tensor.resolve_neg().resolve_conj().contiguous()
    if tensor.dtype.is_complex:
        tensor = torch.view_as_real(tensor)
    shape = tensor.shape
    if 0 in shape:  # PyTorch calls any strides dense then.
        tensor = tensor.as_strided(shape, [math.prod(shape[axis + 1 :]) for axis in range(len(shape))], 0)
    return tensor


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
            self._code = _function.compile_for_this_process(written.head, written.weights, "<graph>", **options)
        except Error as error:
            line = re.match(r"<graph>:(\d+):", str(error))
            if line and (number := written.tokens[int(line[1]) - 1]) is not None:
                raise RefusedStepError(number) from error
            raise
        self._inputs = [port.value for port in function.inputs]
        self._filled, self._allocate = [port.value for port in function.filled], _allocator(function.filled)
        ports = (*function.inputs, *function.filled)
        self._orders = [(at, port.order) for at, port in enumerate(ports) if port.order]
        self._has_complex = any(port.value.dtype.is_complex for port in ports)
        self._symbols = [(name, np.int64 if dtype == torch.int64 else np.float64) for name, dtype in written.symbols]
        self._returned = function.returned
        self._updates = list(function.updates.items())
        self.results = [port.value for port in (*function.filled, *function.returned)]

    def _run(self, given: Iterable[torch.Tensor], symbols: Symbols) -> list[Any] | None:
        """None unless all are dense. A tensor's own `__dlpack__` is slow, and `numpy()` fixes its storage's size."""
        arguments = [*map(to_dlpack, given)]
        count = len(self._inputs)
        arguments[count:count] = [np.array(symbols[name], dtype) for name, dtype in self._symbols]
        return self._code.call(tuple(arguments), False)

    def __call__(self, tensors: Tensors, symbols: Symbols) -> None:
        filled = self._allocate(symbols)
        tensors.update(zip(self._filled, filled, strict=True))
        given = [*map(tensors.__getitem__, self._inputs), *filled]
        for at, axes in self._orders:
            given[at] = given[at].permute(axes)
        is_plain = not self._has_complex and not any(map(torch.Tensor.is_neg, given))
        returned = self._run(given, symbols) if is_plain else None
        if returned is None and (returned := self._run(map(_dense, given), symbols)) is None:
            raise Error("error: a tensor is not aligned, or not of the type or on the device that the graph takes")
        for (value, order, _), array in zip(self._returned, returned, strict=True):
            # PyTorch does not know NumPy's bf16, and cannot resize memory that is not its own.
            bits = array.view(np.int16) if value.dtype == torch.bfloat16 else array
            tensor = torch.from_numpy(bits).view(value.dtype.to_real())
            tensor = (torch.view_as_complex(tensor) if value.dtype.is_complex else tensor).clone()
            tensors[value] = tensor.permute([order.index(axis) for axis in range(value.rank)]) if order else tensor
        for first, last in self._updates:
            tensors[last] = tensors[first]
