"""Makes primitives of ATen ops: by a rule where there is one, and else through a decomposition."""

from __future__ import annotations

import functools
import logging
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
import torch._decomp

from . import formulas, tracer
from .decompositions import DECOMPOSITIONS, decompose_complex
from .graph import Direct, Graph, Needs, Output, Step, UnsupportedError, Value, View, leaves, mapped
from .rules import COMPLEX_RULES, RULES, Call

_log = logging.getLogger("tilewright")

TYPES = {
    torch.bool, torch.int8, torch.int16, torch.int32, torch.int64, torch.uint8, torch.uint16, torch.uint32,
    torch.uint64, torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.complex64, torch.complex128,
}  # fmt: skip


class Primitive(NamedTuple):
    """An op of the compiler's table in `src/aten`, or `same`, which gives a value another name."""

    op: str
    arguments: tuple[Any, ...]
    results: tuple[Value, ...]


class _Template(NamedTuple):
    inputs: list[Value]
    primitives: list[Primitive]
    outputs: list[Value | None]


@dataclass
class Body:
    """Of a loop. Its inputs are the trip, what is carried, and the loop's other operands."""

    inputs: list[Value]
    primitives: list[Primitive]
    outputs: list[Value]


def needs_of(graph: Graph) -> Needs:
    return Needs([*graph.inputs, *(result for step in graph.steps for result in step.results)])


def live_steps(graph: Graph, wanted: Any, needs: Needs) -> list[Step]:
    """Those that have effects, or lead to what is `wanted`."""
    live, steps = needs.of(wanted), []
    for step in reversed(graph.steps):
        if step.has_effects or not live.isdisjoint(step.results):
            steps.append(step)
            live |= needs.of(step[1:])
    return steps[::-1]


def _key_of(item: Any) -> tuple[Any, ...]:
    if isinstance(item, list | tuple):
        return tuple([_key_of(part) for part in item])
    if isinstance(item, dict):
        return _key_of(tuple(item.items()))
    if isinstance(item, Value):
        return item.dtype, _key_of(item.shape), _key_of(item.defines)
    if isinstance(item, View):
        return item.op, _key_of((item.args, item.kwargs))
    if isinstance(item, formulas.SYMBOLIC):
        return type(item), formulas.expression_of(item)
    return type(item), repr(item)


class Lowering:
    """Works inside `tracer.faking`. Layers repeat, so each decomposition is traced once for its operands' shapes."""

    def __init__(self) -> None:
        self._templates: dict[Hashable, _Template | None] = {}
        self._active: list[Hashable] = []

    def lower(self, step: Step) -> list[Primitive] | None:
        """None where PyTorch has to run the step. Random numbers do, as they come from its generator."""
        values = [leaf for leaf in (*step.operands(), *step.results) if isinstance(leaf, Value)]
        if any(value.dtype not in TYPES for value in values) or (step.results and step.has_effects):
            return None
        if isinstance(step.op, Direct):
            return [self._direct(step)]
        is_complex = any(value.dtype.is_complex for value in values)
        rule = _find(COMPLEX_RULES if is_complex else RULES, step.op)
        if rule and (call := rule(step.results[0] if step.results else None, *step.args, **step.kwargs)):
            primitives = list(_flattened(call, step.results))
            return primitives if all(map(_is_encodable, primitives)) else None
        key = step.op, _key_of(step[1:])
        if key not in self._templates:
            self._templates[key] = None  # Two decompositions may lead to each other.
            self._templates[key] = self._decompose(step, is_complex)
        template = self._templates[key]
        return template and _instantiated(template, step)

    def _direct(self, step: Step) -> Primitive:
        results = tuple(filter(None, step.results))
        if step.op.body is None:
            return Primitive(step.op.name, step.args, results)
        trips, carried, others = step.args
        trip = Step(step.op, (Value(torch.int64, ()), *carried, *others), {}, results)
        inputs, primitives, outputs = self._template(trip, step.op.body)
        used = leaves([primitive.arguments for primitive in primitives])
        constants = [*dict.fromkeys(leaf for leaf in used if isinstance(leaf, Value) and leaf.constant is not None)]
        body = Body([*inputs, *constants], primitives, [*filter(None, outputs)])
        return Primitive(step.op.name, (trips, carried, [*others, *constants], body), results)

    def _decompose(self, step: Step, is_complex: bool) -> _Template | None:
        deepest = 24
        if len(self._active) >= deepest:
            return None
        self._active.append(step.op)
        try:
            for function in _decompositions_of(step.op, is_complex):
                try:
                    return self._template(step, function)
                except Exception:  # PyTorch's decompositions refuse what they do not cover with errors of any type.
                    _log.debug("a decomposition of %s does not apply", step.op, exc_info=True)
            return None
        finally:
            self._active.pop()

    def _template(self, step: Step, function: Callable[..., Any]) -> _Template:
        def call(*fakes: torch.Tensor) -> Any:
            given = iter(fakes)
            args, kwargs = mapped(step[1:3], lambda leaf: next(given) if isinstance(leaf, Value) else leaf)
            result = function(*args, **kwargs)
            if result is NotImplemented:
                raise UnsupportedError(step.name)
            return result if step.results else ()

        operands = [leaf for leaf in step.operands() if isinstance(leaf, Value)]
        graph = tracer.trace(call, [torch.empty(operand.shape, dtype=operand.dtype) for operand in operands])
        outputs = [output.value if isinstance(output, Output) else None for output in graph.outputs]
        if len(outputs) != len(step.results):
            raise UnsupportedError(step.name)
        primitives = []
        for inner in live_steps(graph, outputs, needs_of(graph)):
            lowered = self.lower(inner)
            if lowered is None:
                raise UnsupportedError(inner.name)
            primitives += lowered
        return _Template(graph.inputs, primitives, outputs)


def _find(table: dict[Any, Any], op: Any) -> Any:
    is_overload = isinstance(op, torch._ops.OpOverload)
    return table.get(op) or (table.get(op.overloadpacket) if is_overload else None)


def _decompositions_of(op: Any, is_complex: bool) -> Iterator[Callable[..., Any]]:
    if is_complex:
        yield functools.partial(decompose_complex, op)
        return
    if own := _find(DECOMPOSITIONS, op):
        yield own
    # A decomposition sees dense operands, and these ops depend on the real strides.
    if not isinstance(op, torch._ops.OpOverload) or "as_strided" in op.name():
        return
    if op in torch._decomp.decomposition_table:
        yield torch._decomp.decomposition_table[op]
    yield op.impl_aten if hasattr(op, "impl_aten") else op.decompose


def _flattened(call: Call, results: tuple[Value | None, ...]) -> Iterator[Primitive]:
    """The calls among the arguments come first, and results take the shapes that PyTorch gives them."""
    inner: list[Primitive] = []

    def made(leaf: Any) -> Any:
        if not isinstance(leaf, Call):
            return leaf
        value = Value(leaf.dtype, tuple(leaf.shape or ()))
        inner.extend(_flattened(Call(leaf.op, *leaf.arguments), (value,)))
        return value

    arguments = mapped(call.arguments, made)
    yield from inner
    wanted = tuple(filter(None, results)) or (Value(torch.bool, ()),)
    if call.shape is None:
        yield Primitive(call.op, arguments, wanted)
        return
    own = tuple(Value(result.dtype, tuple(call.shape)) for result in wanted)
    yield Primitive(call.op, arguments, own)
    for source, result in zip(own, wanted, strict=True):
        yield Primitive("reshape", (source,), (result,))


def _is_encodable(primitive: Primitive) -> bool:
    extents = [result.shape for result in primitive.results]
    try:
        for leaf in leaves((primitive.arguments, extents)):
            if not (leaf is None or isinstance(leaf, Value | str | torch.dtype)):
                formulas.encode(leaf)
    except NotImplementedError:
        return False
    return True


def _instantiated(template: _Template, step: Step) -> list[Primitive] | None:
    operands = [leaf for leaf in step.operands() if isinstance(leaf, Value)]
    names = dict(zip(template.inputs, operands, strict=True))

    def renamed(leaf: Any) -> Any:
        if not isinstance(leaf, Value) or leaf.constant is not None:
            return leaf
        return names.get(leaf) or names.setdefault(leaf, leaf.twin())

    primitives = [Primitive(op, *mapped((arguments, made), renamed)) for op, arguments, made in template.primitives]
    for output, result in zip(template.outputs, step.results, strict=True):
        if result is None:
            continue
        if output is None:  # Only gradients would use it.
            primitives.append(Primitive("full", (0,), (result,)))
            continue
        if output.rank != result.rank:
            return None
        is_same = result.dtype.is_complex or (
            output.dtype == result.dtype and _key_of(output.shape) == _key_of(result.shape)
        )
        # Unlike `same`, this converts the elements, checks the extents and defines their symbols.
        arguments = (renamed(output),) if is_same else (renamed(output), list(range(result.rank)))
        primitives.append(Primitive("same" if is_same else "permute", arguments, (result,)))
    return primitives
