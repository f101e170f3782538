"""Writes primitives in the form that `src/aten` reads: a line of magic, a line of JSON, and the weights' bytes.

The JSON holds lists of `inputs`, `constants`, `nodes` and `outputs`, and the `bounds` of symbols. Values are numbered
in that order. The form is private to one version, and nothing keeps it.
"""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch

from . import formulas
from .graph import Needs, Value, leaves, mapped
from .lowering import Body, Primitive

MAGIC = b"\x89Tilewright ATen 1\n"
ALIGNMENT = 64

# These can write into their first argument.
_UPDATES = ("put_box", "index_put", "scatter")

Bounds = Mapping[str, tuple[int | None, int | None]]


class Port(NamedTuple):
    """A value as it is passed: dense, with its axes in `order`."""

    value: Value
    order: Sequence[int] | None = None
    name: str = ""


@dataclass
class Function:
    """Its arguments are the `inputs`, the `symbols` that these do not define, and a buffer for each of `filled`."""

    # With what each is called in messages, and any token to find it by.
    primitives: Sequence[tuple[Primitive, str, Any]]
    inputs: Sequence[Port]
    bounds: Bounds
    frozen: Mapping[Value, torch.Tensor]
    filled: Sequence[Port] = ()
    returned: Sequence[Port] = ()
    # For each input that is written, its last contents.
    updates: Mapping[Value, Value] = field(default_factory=dict)
    # Those that the caller knows, so that no primitive can be the first to define them.
    outer_symbols: Collection[str] = ()


class Container(NamedTuple):
    head: bytes
    # The bytes that follow it, where they lie in their tensors.
    weights: tuple[Any, ...]
    # Their names, and their types.
    symbols: list[tuple[str, torch.dtype]]
    # The token of the primitive on each line of a diagnostic, from 1.
    tokens: list[Any]


def write(function: Function) -> Container:
    return _Writer(function).write()


def _type_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def _permuted(port: Port) -> Value | None:
    if port.order is None or list(port.order) == sorted(port.order):
        return None
    return Value(port.value.dtype, tuple(port.value.shape[axis] for axis in port.order))


def _with_parts(value: Value, order: Sequence[int]) -> list[int]:
    return [*order, value.rank] if value.dtype.is_complex else list(order)


class _Writer:
    def __init__(self, function: Function) -> None:
        self._function = function
        self._aliases: dict[Value, Value] = {}
        self._numbers: dict[Value, int] = {}
        self._nodes: list[tuple[Primitive, str, Any]] = []

    def write(self) -> Container:
        function = self._function
        inputs = [self._enter(port) for port in function.inputs]
        self._add_nodes()
        filled, returned = [*map(self._leave, function.filled)], [*map(self._leave, function.returned)]
        updates = {given: self._original(last) for given, last in function.updates.items()}
        buffers = [value.twin() for value in filled]
        for buffer in buffers:
            buffer.defines = buffer.constant = None
        self._drop_unused([*inputs, *buffers], [*filled, *returned, *updates.values()])

        used = [leaf for primitive, *_ in self._nodes for leaf in leaves(primitive.arguments)]
        used += [*filled, *returned, *updates.values()]
        made = [result for primitive, *_ in self._nodes for result in primitive.results]
        symbols = self._undefined_symbols([*inputs, *buffers], made, used)
        scalars = [Value(dtype, ()) for _, dtype in symbols]
        known = {*inputs, *made}
        constants = [*dict.fromkeys(leaf for leaf in used if isinstance(leaf, Value) and leaf not in known)]
        self._numbers = {value: at for at, value in enumerate((*inputs, *scalars, *buffers, *constants, *made))}

        in_place, stores = self._plan_updates(updates)
        described = [
            {**self._describe(value), "name": port.name, "written": value in updates}
            for port, value in zip(function.inputs, inputs, strict=True)
        ]
        described += [{"type": _type_name(dtype), "defines": name} for name, dtype in symbols]
        described += [{**self._describe(buffer), "written": True} for buffer in buffers]
        weights, places = self._lay_out(constants)
        graph = {
            "inputs": described,
            "constants": places,
            "nodes": [self._node(primitive, subject, in_place) for primitive, subject, _ in self._nodes],
            "outputs": [
                *(
                    {"value": self._numbers[value], "into": self._numbers[buffer]}
                    for value, buffer in (*zip(filled, buffers, strict=True), *stores)
                ),
                *({"value": self._numbers[value]} for value in returned),
            ],
            "bounds": dict(sorted(function.bounds.items())),
        }
        head = MAGIC + json.dumps(graph, separators=(",", ":")).encode()
        head += b" " * (-(len(head) + 1) % ALIGNMENT) + b"\n"
        return Container(head, tuple(weights), symbols, [token for *_, token in self._nodes])

    def write_body(self) -> dict[str, Any]:
        """The body of a loop numbers its values by itself, and shares the symbols."""
        self._add_nodes()
        inputs = [port.value for port in self._function.inputs]
        returned = [*map(self._leave, self._function.returned)]
        self._drop_unused(inputs, returned)
        made = [result for primitive, *_ in self._nodes for result in primitive.results]
        self._numbers = {value: at for at, value in enumerate((*inputs, *made))}
        nodes = [self._node(primitive, subject, {}) for primitive, subject, _ in self._nodes]
        return {"nodes": nodes, "outputs": [*map(self._encode, returned)]}

    def _add_nodes(self) -> None:
        for primitive, subject, token in self._function.primitives:
            if primitive.op == "same":
                self._aliases[primitive.results[0]] = self._original(primitive.arguments[0])
            else:
                arguments = mapped(primitive.arguments, self._original)
                self._nodes.append((primitive._replace(arguments=arguments), subject, token))

    def _original(self, leaf: Any) -> Any:
        return self._aliases.get(leaf, leaf) if isinstance(leaf, Value) else leaf

    def _enter(self, port: Port) -> Value:
        passed = _permuted(port)
        if passed and port.order:
            order = _with_parts(passed, [port.order.index(axis) for axis in range(passed.rank)])
            self._nodes.append((Primitive("permute", (passed, order), (port.value,)), "an input", None))
        return passed or port.value

    def _leave(self, port: Port) -> Value:
        value, passed = self._original(port.value), _permuted(port)
        if passed and port.order:
            order = _with_parts(passed, port.order)
            self._nodes.append((Primitive("permute", (value, order), (passed,)), "an output", None))
        return passed or value

    def _drop_unused(self, arguments: list[Value], wanted: list[Value]) -> None:
        needs = Needs([*arguments, *(result for primitive, *_ in self._nodes for result in primitive.results)])
        live, kept = needs.of(wanted), []
        for node in reversed(self._nodes):
            if node[0].op == "assert" or not live.isdisjoint(node[0].results):
                kept.append(node)
                live |= needs.of(node[0][1:])
        self._nodes = kept[::-1]

    def _undefined_symbols(
        self, given: list[Value], made: list[Value], used: list[Any]
    ) -> list[tuple[str, torch.dtype]]:
        defined = {*Needs(given).definers} | (Needs(made).definers.keys() - self._function.outer_symbols)
        found = {}
        for number in (*(extent for value in (*given, *made) for extent in value.shape), *used):
            if isinstance(number, formulas.SYMBOLIC):
                for symbol in formulas.expression_of(number).free_symbols:
                    if symbol.name not in defined:
                        found[symbol.name] = torch.int64 if symbol.is_integer else torch.float64
        return sorted(found.items())

    def _plan_updates(self, updates: Mapping[Value, Value]) -> tuple[dict[Value, Value], list[tuple[Value, Value]]]:
        """An input that only has parts replaced gets those written. Any other is overwritten at the end."""
        sources = {made[0]: arguments[0] for (op, arguments, made), *_ in self._nodes if op in _UPDATES}
        in_place, stores = {}, []
        for given, last in updates.items():
            chain = [last]
            while chain[-1] in sources:
                chain.append(sources[chain[-1]])
            if chain.pop() is given:
                in_place.update(dict.fromkeys(chain, given))
            else:
                stores.append((last, given))
        return in_place, stores

    def _lay_out(self, constants: Sequence[Value]) -> tuple[list[Any], list[Any]]:
        parts: list[Any] = []
        places, offset = [], 0
        for value in constants:
            tensor = self._function.frozen[value] if value.constant is None else value.constant
            dense = tensor.detach().resolve_conj().resolve_neg().contiguous()
            data = dense.as_strided((dense.numel(),), (1,)).view(torch.uint8)
            # Unlike `numpy()`, this leaves the tensor's storage resizable.
            parts += [np.from_dlpack(data), np.zeros(-len(data) % ALIGNMENT, np.uint8)]
            places.append({**self._describe(value), "offset": offset})
            offset += len(data) + len(parts[-1])
        return parts, places

    def _describe(self, value: Value) -> dict[str, Any]:
        shape = [*map(formulas.encode, value.shape), *[2] * value.dtype.is_complex]
        described = {"type": _type_name(value.dtype.to_real()), "shape": shape}
        name = formulas.bare_symbol(value.defines)
        return {**described, "defines": name} if name else described

    def _encode(self, leaf: Any) -> Any:
        if isinstance(leaf, Value):
            return {"value": self._numbers[leaf]}
        if isinstance(leaf, Body):
            primitives = [(primitive, "", None) for primitive in leaf.primitives]
            inputs, returned = [*map(Port, leaf.inputs)], [*map(Port, leaf.outputs)]
            return _Writer(Function(primitives, inputs, {}, {}, returned=returned)).write_body()
        if isinstance(leaf, torch.dtype):
            return _type_name(leaf)
        return leaf if leaf is None or isinstance(leaf, str) else formulas.encode(leaf)

    def _node(self, primitive: Primitive, subject: str, in_place: Mapping[Value, Value]) -> dict[str, Any]:
        node = {
            "op": primitive.op,
            "subject": subject,
            "arguments": mapped(primitive.arguments, self._encode),
            "results": [*map(self._describe, primitive.results)],
        }
        buffer = in_place.get(primitive.results[0])
        return {**node, "into": self._numbers[buffer]} if buffer else node
