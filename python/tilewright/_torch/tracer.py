"""Runs a function on fake tensors, and records its ATen ops with writes and aliases made explicit."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import sympy
import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._subclasses.fake_tensor import FakeTensor
from torch.utils._python_dispatch import TorchDispatchMode, _get_current_dispatch_mode
from torch.utils._sympy.value_ranges import bound_sympy

from . import formulas, writes
from .graph import Direct, Graph, Output, Step, UnsupportedError, Value, View, leaves, mapped

aten = torch.ops.aten

# PyTorch builds these from other ops, and in doing so flattens axes or loses what the compiler looks for.
_KEPT_WHOLE: dict[Any, Callable[..., bool]] = {
    aten.linear.default: lambda *_, **__: True,
    aten.matmul.default: lambda *_: True,
    aten.lstm.input: lambda x, state, weights, has_biases, layers, dropout, trains, *_: not (dropout and trains),
    aten.gru.input: lambda x, state, weights, has_biases, layers, dropout, trains, *_: not (dropout and trains),
    aten.upsample_nearest2d.vec: lambda *_: True,
    aten.layer_norm.default: lambda *_: True,
    aten.batch_norm.default: lambda x, weight, bias, mean, variance, training, *_: not training,
    aten.scaled_dot_product_attention.default: lambda q, k, v, mask=None, dropout=0.0, *_, **__: dropout == 0,
}
_IGNORED = {aten._assert_tensor_metadata, aten.sym_constrain_range, aten.sym_constrain_range_for_size}
_NUMBER_TYPES = {torch.SymInt: torch.int64, torch.SymFloat: torch.float64, torch.SymBool: torch.bool}


@dataclass(eq=False)
class _Memory:
    """What a tensor and its views hold, at first and after each write."""

    contents: list[Value]
    is_input: bool = False


@dataclass(eq=False)
class _Name:
    """A tensor of the traced function. `value` is right while the memory has `seen` contents."""

    tensor: torch.Tensor
    memory: _Memory
    views: tuple[View, ...]
    value: Value
    seen: int


@contextlib.contextmanager
def faking(fake_mode: Any) -> Iterator[None]:
    """The setting for `trace`. Without autograd, composite ops reach the tracer whole."""
    sizes = fake_mode.shape_env.ignore_fresh_unbacked_symbols() if fake_mode.shape_env else contextlib.nullcontext()
    allowed, fake_mode.allow_non_fake_inputs = fake_mode.allow_non_fake_inputs, True
    try:
        with torch.inference_mode(), enable_python_dispatcher(), sizes, fake_mode:
            yield
    finally:
        fake_mode.allow_non_fake_inputs = allowed


def fresh(example: Any) -> Any:
    """A fake tensor with memory of its own."""
    if not torch.is_tensor(example):
        return example
    if type(example) not in (FakeTensor, torch.Tensor, torch.nn.Parameter):
        raise UnsupportedError(f"it takes a {type(example).__name__}")
    if example.layout != torch.strided or example.is_quantized:
        raise UnsupportedError("it takes a sparse or quantised tensor")
    fake = torch.empty_strided(example.shape, example.stride(), dtype=example.dtype, device=example.device)
    # Dynamo passes a float that may change as a tensor, and knows its value.
    if isinstance(known := getattr(example, "item_memo", None), torch.SymFloat) and known.node.has_hint():
        fake.item_memo = known
    return fake


def trace(function: Callable[..., Any], inputs: Sequence[Any]) -> Graph:
    """`inputs` are fake tensors, which share no memory, and numbers."""
    tracer = _Tracer()
    values = [tracer.add_input(given) for given in inputs]
    with tracer:
        returned = function(*inputs)
    outputs = [tracer.output(leaf) if torch.is_tensor(leaf) else leaf for leaf in leaves(returned)]
    changes = {memory.contents[0]: memory.contents[1:] for memory in tracer.inputs if memory.contents[1:]}
    return Graph(values, tracer.steps, outputs, changes)


def primitive(name: str, *arguments: Any, like: torch.Tensor) -> torch.Tensor:
    """For decompositions: a primitive that no ATen op stands for."""
    return _record_direct(Direct(name), arguments, [like])[0]


def repeat(
    trips: Any, body: Callable[..., Sequence[torch.Tensor]], carried: Sequence[torch.Tensor], *others: torch.Tensor
) -> list[torch.Tensor]:
    """For decompositions: `carried = body(trip, *carried, *others)` in a loop. The body must use no other tensor."""
    if isinstance(trips, int) and not trips:
        return list(carried)
    return _record_direct(Direct("repeat", body), (trips, list(carried), list(others)), carried)


def _record_direct(op: Direct, arguments: tuple[Any, ...], likes: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    tracer = _get_current_dispatch_mode()
    results = [torch.empty(like.shape, dtype=like.dtype) for like in likes]
    tracer.redefine(op, arguments, results)
    return results


def _value_of_number(number: Any) -> Value:
    return Value(_NUMBER_TYPES.get(type(number), torch.int64), (), defines=number)


def _is_composite(op: Any) -> bool:
    key = torch._C.DispatchKey.CompositeImplicitAutograd
    return op.namespace != "prim" and bool(op.has_kernel_for_dispatch_key(key))


class _Tracer(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.steps: list[Step] = []
        self.inputs: list[_Memory] = []
        self._names: dict[int, _Name] = {}
        # Of the sizes that depend on data, as the ops that make them have it.
        self._ranges: dict[Any, Any] = {}
        # The symbols for where views begin, where that depends on data.
        self._offsets: set[str] = set()

    def add_input(self, given: Any) -> Value:
        if not torch.is_tensor(given):
            return _value_of_number(given)
        name = self._define(given, Value.like(given))
        name.memory.is_input = True
        self.inputs.append(name.memory)
        return name.value

    def output(self, tensor: torch.Tensor) -> Output:
        name = self._name_of(tensor)
        contents = name.memory.contents
        return Output(self._read(tensor), contents[-1], name.views, contents[0] if name.memory.is_input else None)

    def redefine(self, op: Direct, arguments: tuple[Any, ...], results: Sequence[torch.Tensor]) -> None:
        values = tuple(self._define(result, self._read(result).twin()).value for result in results)
        self.steps.append(Step(op, mapped(arguments, self._read), {}, values))

    def __torch_dispatch__(self, op: Any, _: Any, args: tuple[Any, ...] = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if op.namespace in ("prim", "profiler") or op.overloadpacket in _IGNORED:
            return op(*args, **kwargs)
        if op is aten._assert_scalar.default and self._restates_a_range(args[0]):
            return None
        rewrite = writes.REWRITES.get(op.overloadpacket)
        if rewrite is None and _is_composite(op) and not (op in _KEPT_WHOLE and _KEPT_WHOLE[op](*args, **kwargs)):
            rewrite = type(op).decompose
        if rewrite:
            with self:
                result = rewrite(op, *args, **kwargs)
            if result is not NotImplemented:
                return result
        if torch.Tag.inplace_view in op.tags:
            return self._change_shape(op, args, kwargs)
        if op._schema.is_mutable:
            return self._mutate(op, args, kwargs)
        result = op(*args, **kwargs)
        if op.is_view and op is not aten.lift_fresh.default:
            self._view(op, args, kwargs, result)
        else:
            self._record(aten.clone.default if op.is_view else op, args, kwargs, result)
        return result

    def _restates_a_range(self, holds: Any) -> bool:
        """Dynamo asserts what it assumes of a result's size, and for `masked_select` it can assume too much."""
        if not isinstance(holds, torch.SymBool):
            return holds is True
        claim = formulas.expression_of(holds)
        if not self._offsets.isdisjoint(formulas.symbols_in(holds)):
            return True
        return bool(claim.free_symbols <= self._ranges.keys() and bound_sympy(claim, self._ranges).lower == sympy.true)

    def _define(self, tensor: torch.Tensor, value: Value) -> _Name:
        name = self._names[id(tensor)] = _Name(tensor, _Memory([value]), (), value, 1)
        return name

    def _name_of(self, tensor: torch.Tensor) -> _Name:
        if name := self._names.get(id(tensor)):
            return name
        if type(tensor) not in (torch.Tensor, torch.nn.Parameter):
            raise UnsupportedError("it makes a tensor without an ATen op")
        value = Value.like(tensor)
        value.constant = tensor
        return self._define(tensor, value)

    def _read(self, item: Any) -> Any:
        if not isinstance(item, torch.Tensor):
            return item
        name = self._name_of(item)
        if name.seen != len(name.memory.contents):
            name.value, name.seen = name.memory.contents[-1], len(name.memory.contents)
            for view in name.views:
                name.value = self._append(view.op, (name.value, *view.args), view.kwargs, view.like.twin())
        return name.value

    def _append(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any], result: Value) -> Value:
        self.steps.append(Step(op, args, kwargs, (result,)))
        return result

    def _record(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any], result: Any) -> None:
        operands = mapped((args, kwargs), self._read)
        values: list[Value | None] = []
        for leaf in leaves(result) if op._schema.returns else ():
            if torch.is_tensor(leaf):
                if id(leaf) in self._names:
                    raise UnsupportedError(f"{op} returns an argument without saying so")
                values.append(self._define(leaf, Value.like(leaf)).value)
                for extent in leaf.shape if torch.Tag.dynamic_output_shape in op.tags else ():
                    if formulas.bare_symbol(extent):
                        symbol = formulas.expression_of(extent)
                        self._ranges.setdefault(symbol, extent.node.shape_env.var_to_range[symbol])
            else:
                is_data = op is aten._local_scalar_dense.default and formulas.symbols_in(leaf)
                values.append(_value_of_number(leaf) if is_data else None)
        if any(values) or not values:
            self.steps.append(Step(op, operands[0], operands[1], tuple(values)))

    def _view(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any], result: Any) -> None:
        if not torch.is_tensor(result):
            raise UnsupportedError(f"{op} returns several views")
        parent, value = self._name_of(args[0]), Value.like(result)
        source, views = self._read(args[0]), parent.views
        if op in (aten.slice.Tensor, aten.select.int) and formulas.is_from_data(offset := result.storage_offset()):
            given = leaves((args[1:], tuple(args[0].shape), args[0].stride(), args[0].storage_offset()))
            self._offsets |= {*formulas.symbols_in(offset)}.difference(*map(formulas.symbols_in, given))
        view = View(op, mapped(args[1:], self._read), kwargs, value)
        if op is aten.as_strided.default:
            # It addresses the memory, whatever view it is given. An input's own offset is known only when it is called.
            source, views = parent.memory.contents[-1], ()
            if not (parent.memory.is_input and args[3:] and args[3] is not None):
                view = View(writes.strided, (args[1], args[2], result.storage_offset()), {}, value)
        self._append(view.op, (source, *view.args), view.kwargs, value)
        self._names[id(result)] = _Name(result, parent.memory, (*views, view), value, len(parent.memory.contents))

    def _change_shape(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        view = writes.functional_form(op)
        if view is None or not view.is_view:
            raise UnsupportedError(f"{op} changes the memory of a tensor")
        name = self._name_of(args[0])
        if name.memory.is_input and not name.views:
            raise UnsupportedError(f"{op} changes the shape of an input")
        op(*args, **kwargs)
        self._view(view, args, kwargs, args[0])
        return args[0]

    def _write(self, tensor: torch.Tensor, value: Value) -> None:
        name = self._name_of(tensor)
        contents = name.memory.contents
        if contents[0].constant is not None:
            raise UnsupportedError("it writes to a tensor that is not among its inputs")
        whole = Value(contents[-1].dtype, contents[-1].shape, contents[-1].strides)
        contents.append(self._append(writes.put, (contents[-1], name.views, value), {}, whole))

    def _mutate(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        targets = [*filter(torch.is_tensor, leaves(writes.written_arguments(op, args, kwargs)))]
        functional = writes.functional_form(op)
        if functional is None:
            operands = mapped((args, kwargs), self._read)
            shapes = [target.shape for target in targets]
            result = op(*args, **kwargs)
            fresh = [leaf for leaf in leaves(result) if torch.is_tensor(leaf) and id(leaf) not in self._names]
            new = [Value.like(target) for target in targets]
            made = [self._define(tensor, Value.like(tensor)).value for tensor in fresh]
            self.steps.append(Step(writes.OnCopies(op), operands[0], operands[1], (*new, *made)))
        else:
            kept = {argument.name for argument in functional._schema.arguments}
            with self:
                returned = functional(*args, **{key: value for key, value in kwargs.items() if key in kept})
            new, shapes = [*map(self._read, leaves(returned))], [target.shape for target in targets]
            result = op(*args, **kwargs)
        for target, shape, value in zip(targets, shapes, new, strict=True):
            self._fit(target, shape)
            self._write(target, value)
        return result

    def _fit(self, tensor: torch.Tensor, before: torch.Size) -> None:
        """An `out` argument of another shape is given new memory."""
        if tensor.shape == before:
            return
        name = self._name_of(tensor)
        if name.memory.is_input or name.views:
            raise UnsupportedError("it resizes an input or a view")
        blank = Value.like(tensor)
        self._append(aten.empty_strided.default, (blank.shape, blank.strides), {"dtype": blank.dtype}, blank)
        self._define(tensor, blank)
