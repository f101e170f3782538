"""Runs a graph as compiled segments, with PyTorch doing the ops between them that the compiler lacks."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from . import container, formulas, lowering, writes
from .actions import Eager, RefusedStepError, Segment, Symbols, Tensors, port_of, resolver
from .container import Port
from .graph import Graph, Output, Step, UnsupportedError, Value, leaves
from .lowering import Primitive
from .rules import PERMUTATIONS, RESHAPES


class Lowered:
    """A graph's live steps, each with its primitives or None. Making it may add guards, so Dynamo must be waiting."""

    def __init__(self, graph: Graph, ranges: Mapping[Any, Any]) -> None:
        self.graph, self.needs = graph, lowering.needs_of(graph)
        sharers = Counter(output.whole for output in graph.outputs if isinstance(output, Output))
        self.outputs = [_simplified(output, sharers) for output in graph.outputs]
        self.wanted = [
            *((output.viewed or output.whole, output.views) if isinstance(output, Output) else output
              for output in self.outputs),
            *(contents[-1] for contents in graph.changes.values()),
        ]  # fmt: skip
        self.steps = lowering.live_steps(graph, self.wanted, self.needs)
        for leaf in leaves(([step[1:3] for step in self.steps], self.wanted)):
            for name in {*formulas.symbols_in(leaf)} - self.needs.definers.keys():
                raise UnsupportedError(f"none of its tensors has the size {name}")
        lower = lowering.Lowering().lower
        self.primitives = [lower(step) for step in self.steps]
        self.bounds = formulas.bounds_of(ranges)


def _simplified(output: Any, sharers: Counter[Value]) -> Any:
    """An output that rearranges all of a tensor, which nothing else shows, is made as it is."""
    if not isinstance(output, Output) or output.viewed or sharers[output.whole] > 1:
        return output
    if all(view.op in RESHAPES or view.op in PERMUTATIONS for view in output.views) and output.value.dense_order():
        return Output(output.value, output.value, (), None)
    return output


def _is_view(step: Step) -> bool:
    return step.op is writes.strided or getattr(step.op, "is_view", False)


Primitives = Sequence[list[Primitive] | None]
# A symbol's name, with the value that defines it and the axis, if it is an extent.
Definition = tuple[str, Value, int | None]


class _Stage(NamedTuple):
    action: Eager | Segment
    definitions: list[Definition]
    # The values that nothing needs after it.
    dead: list[Value]


def _grouped(lowered: Lowered, primitives: Primitives) -> list[list[int] | int]:
    """Lists of steps to compile together, and single steps for PyTorch."""
    steps = lowered.steps
    groups: list[list[int] | int] = []
    pending: list[int] = []
    made: set[Value | None] = set()

    def flush() -> None:
        # Views alone cost PyTorch nothing.
        groups.extend(pending if all(_is_view(steps[number]) for number in pending) else [pending.copy()])
        pending.clear()
        made.clear()

    for number, step in enumerate(steps):
        if primitives[number] is not None:
            pending.append(number)
            made.update(step.results)
            continue
        if not made.isdisjoint(lowered.needs.of(step[1:])) or any(steps[other].has_effects for other in pending):
            flush()
        groups.append(number)
    flush()
    return groups


class _Plan:
    """Compiles the segments, and works out which values pass between the stages."""

    def __init__(
        self, lowered: Lowered, primitives: Primitives, frozen: Mapping[Value, torch.Tensor], options: Mapping[str, Any]
    ) -> None:
        self._lowered, self._primitives, self._frozen = lowered, primitives, frozen
        changes, steps, needs = lowered.graph.changes, lowered.steps, lowered.needs
        groups = _grouped(lowered, primitives)
        used = [needs.of([steps[number][1:] for number in leaves(group)]) for group in groups]
        self._last_read = {value: at for at, values in enumerate(used) for value in values}
        self._wanted = needs.of(lowered.wanted) | set(changes)

        # For each changed input, the contents that its memory has by now.
        self._held = {given: given for given in changes}
        viewed = {steps[group].args[0] for group in groups if isinstance(group, int) and _is_view(steps[group])}
        self._writable = [
            given for given in changes if _is_plain(given) and viewed.isdisjoint((given, *changes[given]))
        ]

        # The values that must be there as tensors.
        self.taken = self._wanted | {value for value, _ in needs.definers.values()}
        self.stages: list[_Stage] = []
        alive: list[Value] = []
        for at, group in enumerate(groups):
            if isinstance(group, int):
                action: Eager | Segment = Eager(steps[group])
                self.taken |= used[at]
            else:
                function = self._function(group, at)
                action = Segment(function, options)
                self.taken.update(port.value for port in function.inputs)
            alive += filter(None, action.results)
            dead = [value for value in alive if not self._is_needed_after(value, at)]
            alive = [value for value in alive if self._is_needed_after(value, at)]
            self.stages.append(_Stage(action, self.definitions(action.results), dead))
        self.copied_back = [(given, new[-1]) for given, new in changes.items() if self._held[given] is not new[-1]]

    def definitions(self, values: Sequence[Value | None]) -> list[Definition]:
        given = set(values)
        return [(name, value, axis) for name, (value, axis) in self._lowered.needs.definers.items() if value in given]

    def _is_needed_after(self, value: Value, at: int) -> bool:
        return value in self._wanted or self._last_read.get(value, at) > at

    def _updates(self, made: set[Value], at: int) -> dict[Value, Value]:
        """An input is written in place once no later stage reads what it holds."""
        updates = {}
        for given in self._writable:
            contents = [value for value in self._lowered.graph.changes[given] if value in made]
            if contents and self._last_read.get(self._held[given], at) <= at:
                updates[self._held[given]] = contents[-1]
                self._held[given] = contents[-1]
        return updates

    def _function(self, group: Sequence[int], at: int) -> container.Function:
        steps, needs = self._lowered.steps, self._lowered.needs
        made = [result for number in group for result in steps[number].results if result]
        own = set(made)
        updates = self._updates(own, at)
        operands = [leaf for number in group for leaf in steps[number].operands() if isinstance(leaf, Value)]
        inputs = [
            Port(value) if value in updates else port_of(value)
            for value in dict.fromkeys((*operands, *updates))
            if value not in own and value.constant is None and value not in self._frozen
        ]
        outputs = [value for value in made if self._is_needed_after(value, at) and value not in updates.values()]
        # The size of a result may depend on data, and then only the compiled code can allocate it.
        late = [value for value in outputs if not own.isdisjoint(needs.of(value.shape))]
        return container.Function(
            [(each, steps[number].name, number) for number in group for each in self._primitives[number] or ()],
            inputs,
            self._lowered.bounds,
            self._frozen,
            filled=[port_of(value) for value in outputs if value not in late],
            returned=[*map(port_of, late)],
            updates=updates,
            outer_symbols={name for name, (value, _) in needs.definers.items() if value not in own},
        )


def _is_plain(value: Value) -> bool:
    return value.dense_order() == list(range(value.rank)) and not value.dtype.is_complex


def _output_of(output: Any) -> Callable[[Tensors, Symbols], Any]:
    if not isinstance(output, Output):
        return resolver(output)
    whole, views = output.viewed or output.whole, resolver(output.views)
    if not output.views:
        return resolver(whole)
    return lambda tensors, symbols: functools.reduce(
        lambda x, view: view.of(x), views(tensors, symbols), tensors[whole]
    )


def _define(definitions: Sequence[Definition], tensors: Tensors, symbols: Symbols) -> None:
    for name, value, axis in definitions:
        found = tensors[value]
        if axis is not None:
            symbols[name] = found.shape[axis]
        else:
            symbols[name] = found.item() if isinstance(found, torch.Tensor) else found


class Program:
    """Compiles `lowered`, with the inputs at the positions in `frozen` as constants."""

    def __init__(self, lowered: Lowered, frozen: Mapping[int, torch.Tensor], options: Mapping[str, Any]) -> None:
        graph, primitives = lowered.graph, list(lowered.primitives)
        while True:
            try:
                plan = _Plan(lowered, primitives, {graph.inputs[at]: tensor for at, tensor in frozen.items()}, options)
                break
            except RefusedStepError as refusal:
                primitives[refusal.number] = None
        left = [step for step, own in zip(lowered.steps, primitives, strict=True) if own is None]
        self.left_to_pytorch = sorted({step.name for step in [step for step in left if not _is_view(step)] or left})

        self._constants = {value: value.constant for value in plan.taken if value.constant is not None}
        self._passed = [(position, value) for position, value in enumerate(graph.inputs) if value in plan.taken]
        self._definitions, self._stages, self._copied_back = (
            plan.definitions(graph.inputs),
            plan.stages,
            plan.copied_back,
        )
        self._changed = [graph.inputs.index(given) for given in graph.changes]
        self._outputs = [*map(_output_of, lowered.outputs)]

    def __call__(self, inputs: Sequence[Any]) -> list[Any]:
        tensors: Tensors = {value: inputs[position] for position, value in self._passed} | self._constants
        symbols: Symbols = {}
        _define(self._definitions, tensors, symbols)
        for action, definitions, dead in self._stages:
            action(tensors, symbols)
            _define(definitions, tensors, symbols)
            for value in dead:
                del tensors[value]
        for given, last in self._copied_back:
            tensors[given].copy_(tensors[last])
        if self._changed:
            torch.autograd.graph.increment_version([inputs[position] for position in self._changed])
        return [output(tensors, symbols) for output in self._outputs]
