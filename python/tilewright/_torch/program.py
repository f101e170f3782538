"""Runs a graph as compiled segments, with PyTorch doing the ops between them that the compiler lacks."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.dlpack import to_dlpack

from .. import _function
from .._native import Error
from . import container, formulas, lowering, writes
from .container import Port
from .graph import Graph, Output, Step, Value, View, leaves, mapped
from .lowering import Primitive
from .rules import PERMUTATIONS, RESHAPES

Tensors = dict[Value, Any]
Symbols = dict[str, Any]


class Lowered:
    """A graph's live steps, each with its primitives or None. Making it may add guards, so Dynamo must be waiting."""

    def __init__(self, graph: Graph, bounds: Callable[[], container.Bounds]) -> None:
        self.graph, self.needs = graph, lowering.needs_of(graph)
        sharers = Counter(output.whole for output in graph.outputs if isinstance(output, Output))
        self.outputs = [_simplified(output, sharers) for output in graph.outputs]
        self.wanted = [
            *((output.viewed or output.whole, output.views) if isinstance(output, Output) else output
              for output in self.outputs),
            *(contents[-1] for contents in graph.changes.values()),
        ]  # fmt: skip
        self.steps = lowering.live_steps(graph, self.wanted, self.needs)
        lower = lowering.Lowering().lower
        self.primitives = [lower(step) for step in self.steps]
        self.bounds = bounds()


def _simplified(output: Any, sharers: Counter[Value]) -> Any:
    """An output that rearranges all of a tensor, which nothing else shows, is made as it is."""
    if not isinstance(output, Output) or output.viewed or sharers[output.whole] > 1:
        return output
    if all(view.op in RESHAPES or view.op in PERMUTATIONS for view in output.views) and output.value.dense_order():
        return Output(output.value, output.value, (), None)
    return output


def _is_view(step: Step) -> bool:
    return step.op is writes.strided or getattr(step.op, "is_view", False)


def _resolver(item: Any) -> Callable[[Tensors, Symbols], Any]:
    """Gives `item` with tensors for its values, and numbers for its symbolic ones."""
    if isinstance(item, Value):
        return lambda tensors, _: tensors[item]
    if not any(isinstance(leaf, (Value, *formulas.SYMBOLIC)) for leaf in leaves(item)):
        return lambda *_: item
    numbers = {id(leaf): formulas.evaluator(leaf) for leaf in leaves(item) if isinstance(leaf, formulas.SYMBOLIC)}

    def resolve(tensors: Tensors, symbols: Symbols) -> Any:
        def known(leaf: Any) -> Any:
            if isinstance(leaf, Value):
                return tensors[leaf]
            return numbers[id(leaf)](symbols) if id(leaf) in numbers else leaf

        return mapped(item, known)

    return resolve


def _allocator(value: Value, order: Sequence[int]) -> Callable[[Symbols], torch.Tensor]:
    dtype, extents = value.dtype, [*map(formulas.evaluator, value.shape)]
    if not formulas.is_symbolic((*value.shape, *value.strides)) and value.dense_order():
        return lambda _: torch.empty_strided(value.shape, value.strides, dtype=dtype, device="cpu")
    return lambda symbols: torch.empty_permuted([each(symbols) for each in extents], order, dtype=dtype, device="cpu")


def _port(value: Value) -> Port:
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


class _Eager:
    def __init__(self, step: Step) -> None:
        # A tensor that was made dense may not have the strides that a view needs.
        self._op = torch.reshape if step.op is torch.ops.aten.view.default else step.op
        self._operands, self.results = _resolver(step[1:3]), step.results

    def __call__(self, tensors: Tensors, symbols: Symbols) -> None:
        args, kwargs = self._operands(tensors, symbols)
        for value, result in zip(self.results, leaves(self._op(*args, **kwargs)), strict=False):
            if value:
                tensors[value] = result


class _RefusedError(Exception):
    """The compiler cannot take the step with this number."""

    def __init__(self, number: int) -> None:
        self.number = number


class _Segment:
    def __init__(self, function: container.Function, options: Mapping[str, Any]) -> None:
        written = container.write(function)
        try:
            self._call = _function.compile_for_this_process(written.contents, "<graph>", **options)
        except Error as error:
            line = re.match(r"<graph>:(\d+):", str(error))
            if line and (number := written.tokens[int(line[1]) - 1]) is not None:
                raise _RefusedError(number) from error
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


class Program:
    """Compiles `lowered`, with the inputs in `frozen` as constants."""

    def __init__(self, lowered: Lowered, frozen: Mapping[int, torch.Tensor], options: Mapping[str, Any]) -> None:
        self._lowered, self._options = lowered, options
        graph, primitives = lowered.graph, list(lowered.primitives)
        self._frozen = {graph.inputs[position]: tensor for position, tensor in frozen.items()}
        while True:
            try:
                self._plan(primitives)
                break
            except _RefusedError as refusal:
                primitives[refusal.number] = None
        left = [step for step, lowered_step in zip(lowered.steps, primitives, strict=True) if lowered_step is None]
        self.left_to_pytorch = sorted({step.name for step in left if not _is_view(step)} or {s.name for s in left})
        self._outputs = [*map(self._output, lowered.outputs)]
        self._changed = [graph.inputs.index(given) for given in graph.changes]
        # Whether PyTorch computes nothing, so that autocast cannot touch it.
        self.is_plain = not left
        del self._frozen

    def __call__(self, inputs: Sequence[Any]) -> list[Any]:
        tensors: Tensors = dict(self._constants)
        symbols: Symbols = {}
        for position, value in self._passed:
            tensors[value] = inputs[position]
        for action, definitions, dead in self._actions:
            if action:
                action(tensors, symbols)
            for name, value, axis in definitions:
                found = tensors[value]
                symbols[name] = (
                    found.shape[axis] if axis is not None else found.item() if torch.is_tensor(found) else found
                )
            for value in dead:
                del tensors[value]
        for given, last in self._copied_back:
            tensors[given].copy_(tensors[last])
        if self._changed:
            torch.autograd.graph.increment_version([inputs[position] for position in self._changed])
        return [output(tensors, symbols) for output in self._outputs]

    def _output(self, output: Any) -> Callable[[Tensors, Symbols], Any]:
        if not isinstance(output, Output):
            return _resolver(output)
        whole, views = output.viewed or output.whole, _resolver(output.views)
        if not output.views:
            return _resolver(whole)

        def viewed(tensors: Tensors, symbols: Symbols) -> torch.Tensor:
            tensor = tensors[whole]
            view: View
            for view in views(tensors, symbols):
                tensor = view.of(tensor)
            return tensor

        return viewed

    def _group(self, primitives: Sequence[list[Primitive] | None]) -> list[list[int] | int]:
        """Lists of steps to compile together, and single steps for PyTorch."""
        steps, needs = self._lowered.steps, self._lowered.needs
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
            if not made.isdisjoint(needs.of(step[1:])) or any(steps[other].has_effects for other in pending):
                flush()
            groups.append(number)
        flush()
        return groups

    def _plan(self, primitives: Sequence[list[Primitive] | None]) -> None:
        lowered = self._lowered
        graph, steps, needs = lowered.graph, lowered.steps, lowered.needs
        groups = self._group(primitives)
        members = [[steps[number] for number in leaves(group)] for group in groups]
        used = [needs.of([step[1:] for step in group]) for group in members]
        wanted = needs.of(lowered.wanted) | set(graph.changes)
        last_use = {value: at for at, values in enumerate(used) for value in values}
        last_use.update(dict.fromkeys(wanted, len(groups)))

        # An input is written in place only while it is dense, and PyTorch holds no view of it.
        viewed = {steps[group].args[0] for group in groups if isinstance(group, int) and _is_view(steps[group])}
        held = {given: given for given in graph.changes}
        writable = [
            given
            for given, contents in graph.changes.items()
            if given.dense_order() == list(range(given.rank))
            and not given.dtype.is_complex
            and viewed.isdisjoint((given, *contents))
        ]
        read = {value: at for at, values in enumerate(used) for value in values}

        self._actions: list[tuple[Any, Any, Any]] = []
        taken = set(wanted)
        for at, (group, member) in enumerate(zip(groups, members, strict=True)):
            made = {result for step in member for result in step.results if result}
            if isinstance(group, int):
                action: _Eager | _Segment = _Eager(steps[group])
                taken |= used[at]
            else:
                updates = {}
                for given in writable:
                    contents = [value for value in graph.changes[given] if value in made]
                    if contents and read.get(held[given], at) <= at:
                        updates[held[given]], held[given] = contents[-1], contents[-1]
                function = self._function(group, primitives, updates, lambda value, at=at: last_use.get(value, at) > at)
                action = _Segment(function, self._options)
                taken.update(port.value for port in function.inputs)
            self._actions.append((action, action.results, at))

        self._copied_back = [(given, new[-1]) for given, new in graph.changes.items() if held[given] is not new[-1]]
        self._constants = {value: value.constant for value in taken if value.constant is not None}
        taken |= {value for value, _ in needs.definers.values()}
        self._passed = [(position, value) for position, value in enumerate(graph.inputs) if value in taken]

        def definitions(values: Sequence[Value | None]) -> list[tuple[str, Value, int | None]]:
            given = set(values)
            return [(name, value, axis) for name, (value, axis) in needs.definers.items() if value in given]

        produced = [value for _, results, _ in self._actions for value in results if value]
        self._actions = [(None, definitions(graph.inputs), ())] + [
            (action, definitions(results), [value for value in produced if last_use.get(value) == at])
            for action, results, at in self._actions
        ]

    def _function(
        self,
        group: Sequence[int],
        primitives: Sequence[list[Primitive] | None],
        updates: Mapping[Value, Value],
        is_needed_later: Callable[[Value], bool],
    ) -> container.Function:
        steps, needs = self._lowered.steps, self._lowered.needs
        made = [result for number in group for result in steps[number].results if result]
        own = set(made)
        operands = [leaf for number in group for leaf in steps[number].operands() if isinstance(leaf, Value)]
        inputs = [
            Port(value) if value in updates else _port(value)
            for value in dict.fromkeys((*operands, *updates))
            if value not in own and value.constant is None and value not in self._frozen
        ]
        outputs = [value for value in made if is_needed_later(value) and value not in updates.values()]
        # The size of a result may depend on data, and then only the compiled code can allocate it.
        late = [value for value in outputs if not own.isdisjoint(needs.of(value.shape))]
        return container.Function(
            [(primitive, steps[number].name, number) for number in group for primitive in primitives[number] or ()],
            inputs,
            self._lowered.bounds,
            self._frozen,
            [_port(value) for value in outputs if value not in late],
            [*map(_port, late)],
            updates,
        )
