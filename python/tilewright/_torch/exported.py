"""Whole programs from `torch.export`, which have no PyTorch to fall back on."""

from __future__ import annotations

import os
import warnings
from typing import Any

import torch
from torch._guards import detect_fake_mode
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.export.graph_signature import InputKind, OutputKind

from .._native import Error
from . import container, formulas, lowering, tracer
from .container import Port
from .graph import Graph, Output, UnsupportedError, Value


class RefusedError(Error, ValueError):
    """Earlier versions raised a `ValueError`."""


def obtain(model: Any, inputs: tuple[Any, ...]) -> torch.export.ExportedProgram:
    if isinstance(model, torch.export.ExportedProgram):
        return model
    with torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # PyTorch's, about its own internals.
        if not isinstance(model, str | os.PathLike):
            return torch.export.export(model, inputs)
        with open(model, "rb") as file:
            try:
                return torch.export.load(file)
            except Exception as error:  # Its readers have no common error type.
                raise RefusedError(f"{model}: error: PyTorch cannot load it: {error}") from error


def lower(program: torch.export.ExportedProgram) -> bytes:
    examples = [node.meta.get("val") for node in program.graph.find_nodes(op="placeholder")]
    fake_mode = detect_fake_mode(examples) or FakeTensorMode()
    try:
        with tracer.faking(fake_mode):
            graph = tracer.trace(program.graph_module.forward, [*map(tracer.fresh, examples)])
            function = _function_of(program, graph, _bounds_of(program))
    except UnsupportedError as error:
        raise RefusedError(f"error: cannot compile the program: {error}") from None
    written = container.write(function)
    for name, _ in written.symbols:
        raise RefusedError(f"error: cannot compile the program: no input has the size {name} as an extent")
    return b"".join([written.head, *written.weights])


def _bounds_of(program: torch.export.ExportedProgram) -> container.Bounds:
    """Export traces each size as if it were at least 2, and then allows 1."""
    bounds = formulas.bounds_of(program.range_constraints)
    return {name: (1 if low in (0, 2) else low, high) for name, (low, high) in bounds.items()}


def _function_of(program: torch.export.ExportedProgram, graph: Graph, bounds: container.Bounds) -> container.Function:
    signature, state = program.graph_signature, {**program.state_dict, **program.constants}
    inputs, frozen = [], {}
    for spec, value in zip(signature.input_specs, graph.inputs, strict=True):
        if value in graph.changes:
            raise UnsupportedError(f"it changes the tensor '{spec.target or spec.arg.name}' in place")
        if spec.kind != InputKind.USER_INPUT:
            frozen[value] = state.get(spec.target)
        elif value.defines is None or formulas.bare_symbol(value.defines):
            inputs += [Port(value, name=spec.arg.name)] if not hasattr(spec.arg, "value") else []

    returned: list[Value] = []
    for spec, output in zip(signature.output_specs, graph.outputs, strict=True):
        if spec.kind != OutputKind.USER_OUTPUT:
            raise UnsupportedError(f"it changes the tensor '{spec.target}' in place")
        if isinstance(output, Output):
            returned.append(output.value)
        elif output is not None:
            raise UnsupportedError("it returns a value that is not a tensor")

    if any(value.dtype.is_complex for value in (*returned, *(port.value for port in inputs))):
        raise UnsupportedError("complex tensors cannot be passed or returned; use view_as_real")

    primitives, lower_step = [], lowering.Lowering().lower
    for step in lowering.live_steps(graph, returned, lowering.needs_of(graph)):
        lowered = lower_step(step)
        if lowered is None and step.results and step.has_effects:
            raise UnsupportedError(f"{step.name} draws random numbers; is the model in eval mode?")
        if lowered is None:
            raise UnsupportedError(f"{step.name} is not supported; torch.compile would run that op in PyTorch")
        primitives += [(primitive, step.name, None) for primitive in lowered]
    return container.Function(primitives, inputs, bounds, frozen, returned=[*map(Port, returned)], outer_symbols=bounds)
