"""Turns PyTorch modules and ONNX files into Linalg programs."""

from __future__ import annotations

import os
import subprocess
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from ._commands import COMMANDS
from ._native import Error
from ._torch import lower_torch

if TYPE_CHECKING:
    import torch


def _linalg_of(path: str | os.PathLike[str]) -> str:
    command = [str(COMMANDS / "tilewright"), "compile", os.path.abspath(path), "--emit=linalg", "-o", "-"]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    if done.returncode:
        raise Error(done.stderr.rstrip())
    return done.stdout


def from_torch(
    model: torch.nn.Module | torch.export.ExportedProgram | str | os.PathLike[str], *inputs: torch.Tensor
) -> str:
    """The program, weights included, that `model` computes on tensors shaped like `inputs`.

    An exported program, or its `.pt2` file, takes no inputs and keeps its dynamic shapes.
    """
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "graph")
        path.write_bytes(lower_torch(model, *inputs))
        try:
            return _linalg_of(path)
        except Error as error:
            raise Error(str(error).replace(str(path), "<graph>")) from None


def from_onnx(path: str | os.PathLike[str]) -> str:
    """The program, weights included, of an ONNX file."""
    with open(path, "rb"):  # A missing file raises what it does anywhere else.
        return _linalg_of(path)
