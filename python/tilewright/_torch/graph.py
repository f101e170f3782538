"""Graphs of ATen ops whose values never change."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch

from . import formulas

# An integer, or PyTorch's symbolic one.
Extent = Any


# These are recorded only where they drop nothing.
_WITHOUT_DROPOUT = {
    torch.ops.aten.scaled_dot_product_attention.default,
    torch.ops.aten._scaled_dot_product_flash_attention_for_cpu.default,
    torch.ops.aten.lstm.input,
    torch.ops.aten.gru.input,
}


class UnsupportedError(Exception):
    """Says why a graph or an op stays in PyTorch."""


@dataclass(eq=False, slots=True)
class Value:
    """A tensor. Its strides matter only where PyTorch gets to see it."""

    dtype: torch.dtype
    shape: tuple[Extent, ...]
    strides: tuple[Extent, ...] = ()
    constant: torch.Tensor | None = None
    # The symbolic number that this value, of rank 0, gives its meaning.
    defines: Any = None

    @staticmethod
    def like(tensor: torch.Tensor) -> Value:
        if tensor.device.type != "cpu":
            raise UnsupportedError("its tensors are not on the CPU")
        if tensor.layout != torch.strided or tensor.is_quantized or tensor.is_nested:
            raise UnsupportedError("it has a sparse, quantised or nested tensor")
        return Value(tensor.dtype, tuple(tensor.shape), tensor.stride())

    def twin(self) -> Value:
        return Value(self.dtype, self.shape, self.strides, self.constant, self.defines)

    @property
    def rank(self) -> int:
        return len(self.shape)

    def dense_order(self) -> list[int] | None:
        """The axes from the outermost in memory, unless the elements leave gaps or overlap."""
        sizes, strides = [*map(formulas.hint, self.shape)], [*map(formulas.hint, self.strides)]
        order = list(range(self.rank))
        if 0 in sizes or not strides:
            return order
        long = [axis for axis in order if sizes[axis] != 1]
        step = 1
        for place, axis in zip(reversed(long), sorted(long, key=strides.__getitem__), strict=True):
            if strides[axis] != step:
                return None
            order[place], step = axis, step * sizes[axis]
        return order


class Step(NamedTuple):
    """`op` is an ATen op, or a function that PyTorch can run. There is a result for each leaf of what it returns."""

    op: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    results: tuple[Value | None, ...]

    @property
    def name(self) -> str:
        return str(getattr(self.op, "overloadpacket", None) or getattr(self.op, "__name__", self.op))

    @property
    def has_effects(self) -> bool:
        is_random = torch.Tag.nondeterministic_seeded in getattr(self.op, "tags", ())
        return not self.results or (is_random and self.op not in _WITHOUT_DROPOUT)

    def operands(self) -> Iterator[Any]:
        return leaves((self.args, self.kwargs))


@dataclass(frozen=True)
class Direct:
    """The op of a step that is one of the compiler's primitives. A loop has a `body`."""

    name: str
    body: Callable[..., Any] | None = None


@dataclass(frozen=True)
class View:
    """An op that shares the memory of its first argument, with its other arguments."""

    op: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    like: Value

    def of(self, tensor: torch.Tensor) -> torch.Tensor:
        return self.op(tensor, *self.args, **self.kwargs)


class Output(NamedTuple):
    """`value` is what `views` make of `whole`, which is the last contents of the input `viewed`, if any."""

    value: Value
    whole: Value
    views: tuple[View, ...]
    viewed: Value | None


@dataclass
class Graph:
    inputs: list[Value]
    steps: list[Step]
    # Each is an `Output`, a number or None.
    outputs: list[Any]
    # The contents that each changed input goes through, after its own.
    changes: dict[Value, list[Value]] = field(default_factory=dict)


def leaves(item: Any) -> Iterator[Any]:
    if isinstance(item, list | tuple):
        for part in item:
            yield from leaves(part)
    elif isinstance(item, dict):
        yield from leaves(tuple(item.values()))
    elif isinstance(item, View):
        yield from leaves((item.args, item.kwargs))
    else:
        yield item


def mapped(item: Any, function: Callable[[Any], Any]) -> Any:
    if isinstance(item, list):
        return [mapped(part, function) for part in item]
    if isinstance(item, tuple):
        return tuple([mapped(part, function) for part in item])
    if isinstance(item, dict):
        return {key: mapped(part, function) for key, part in item.items()}
    if isinstance(item, View):
        return View(item.op, mapped(item.args, function), mapped(item.kwargs, function), item.like)
    return function(item)


def with_defaults(given: Sequence[Any], *defaults: Any) -> list[Any]:
    """PyTorch leaves out the last arguments where they have their usual values."""
    return [*given, *defaults[len(given) :]]


class Needs:
    """Finds the values that things depend on. For a symbol, that is the first value to define it."""

    def __init__(self, values: Sequence[Value | None]) -> None:
        self.definers: dict[str, tuple[Value, int | None]] = {}
        for value in filter(None, values):
            for axis, number in ((None, value.defines), *enumerate(value.shape)):
                if name := formulas.bare_symbol(number):
                    self.definers.setdefault(name, (value, axis))

    def of(self, item: Any) -> set[Value]:
        found: set[Value] = set()
        for leaf in leaves(item):
            if isinstance(leaf, Value):
                found.add(leaf)
            for number in leaf.shape if isinstance(leaf, Value) else (leaf,):
                found.update(self.definers[name][0] for name in formulas.symbols_in(number) if name in self.definers)
        return found
