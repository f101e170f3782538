"""Turns PyTorch modules, through torch-mlir, and ONNX files into Linalg programs."""

from __future__ import annotations

import importlib.util
import os
import subprocess
import warnings
from typing import TYPE_CHECKING

from . import _lower
from ._commands import COMMANDS
from ._native import Error

if TYPE_CHECKING:
    import torch


def _require(extra: str, *modules: str) -> None:
    for module in modules:
        if importlib.util.find_spec(module) is None:
            raise ModuleNotFoundError(f"{module} is missing: install 'tilewright[{extra}]'", name=module)


def _refuse_effects(program: torch.export.ExportedProgram) -> None:
    import torch

    signature = program.graph_signature
    for name in (*signature.user_inputs_to_mutate.values(), *signature.buffers_to_mutate.values()):
        raise ValueError(f"it changes the tensor '{name}' in place")
    for node in program.graph.nodes:
        if torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ()):
            raise ValueError(f"{node.target} draws random numbers; is the model in eval mode?")


def _refuse_unsigned_arithmetic(program: torch.export.ExportedProgram) -> None:
    """torch-mlir takes unsigned bytes for signed in most ops, and only large values show it."""
    import torch

    aten = torch.ops.aten
    moves = (aten.view, aten.permute, aten.transpose, aten.slice, aten.select, aten.unsqueeze, aten.expand, aten.clone)
    casts = (aten._to_copy, torch.ops.prims.convert_element_type)
    for node in program.graph.nodes:
        op, result = getattr(node.target, "overloadpacket", None), node.meta.get("val")
        if op in moves or not torch.is_tensor(result) or (op in casts and result.is_floating_point()):
            continue
        if any(getattr(operand.meta.get("val"), "dtype", None) == torch.uint8 for operand in node.all_input_nodes):
            raise ValueError(f"{node.target} computes on uint8; convert with .float() first")


def _cumsum(x: torch.Tensor, dim: int, *, dtype: torch.dtype | None = None) -> torch.Tensor:
    """Running sums by doubling, since torch-mlir's own are not Linalg. Language models take them for their masks."""
    import torch

    x = x.to(dtype or (x.dtype if x.is_floating_point() else torch.int64))
    result, length = x.dtype, x.shape[dim] if x.dim() else 1
    if x.is_floating_point() and x.element_size() < 4:
        x = x.float()
    for shift in (1 << level for level in range(max(length - 1, 0).bit_length())):
        x = x + torch.cat([torch.zeros_like(x.narrow(dim, 0, shift)), x.narrow(dim, 0, length - shift)], dim)
    return x.to(result, copy=True)


def from_torch(model: torch.nn.Module, *inputs: torch.Tensor) -> str:
    """The program, weights included, that `model` computes on tensors shaped like `inputs`."""
    _require("torch", "torch", "torch_mlir")
    import torch
    from torch_mlir import fx
    from torch_mlir.extras.fx_decomp_util import get_decomposition_table

    decompositions = {**get_decomposition_table(), torch.ops.aten.cumsum.default: _cumsum}
    with torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # PyTorch's, about its own internals.
        program = torch.export.export(model, inputs)
        # Decomposed attention has other strides, which a view of its result may not suit.
        for node in program.graph.find_nodes(op="call_function", target=torch.ops.aten.view.default):
            node.target = torch.ops.aten.reshape.default
        program.graph_module.recompile()
        program = program.run_decompositions(decompositions)
        _refuse_effects(program)
        _refuse_unsigned_arithmetic(program)
        # The importer looks for every buffer in the state, where those that are not saved are missing.
        for name in program.graph_signature.non_persistent_buffers:
            program.state_dict[name] = program.constants[name]
        module = fx.export_and_import(program, decomposition_table={})
    passes = "func.func(torch-match-quantized-custom-ops),torchdynamo-export-to-torch-backend-pipeline"
    return _lower.to_linalg(module, passes)


def from_onnx(path: str | os.PathLike[str]) -> str:
    """The program, weights included, of an ONNX file."""
    with open(path, "rb"):  # A missing file raises what it does anywhere else.
        command = [str(COMMANDS / "tilewright"), "compile", os.path.abspath(path), "--emit=linalg", "-o", "-"]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    if done.returncode:
        raise Error(done.stderr.rstrip())
    return done.stdout
