"""Runs a torch-mlir pipeline in a process of its own, since some programs crash it."""

from __future__ import annotations

import io
import os
import signal
import subprocess
import sys
from typing import Any

TO_LINALG = "torch-backend-to-linalg-on-tensors-backend-pipeline"


def to_linalg(module: Any, first_passes: str) -> str:
    """The Linalg text of a module in torch-mlir's dialect, which `first_passes` bring to its backend form."""
    bytecode = io.BytesIO()
    module.operation.write_bytecode(bytecode)
    done = subprocess.run(
        [sys.executable, "-P", __file__, f"builtin.module({first_passes},{TO_LINALG})"],
        input=bytecode.getbuffer(),
        capture_output=True,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
    )
    if done.returncode < 0:
        raise ValueError(f"torch-mlir crashed with {signal.Signals(-done.returncode).name}")
    if done.returncode:
        raise ValueError(f"torch-mlir cannot lower it: {done.stderr.decode(errors='replace').strip()[:2000]}")
    return done.stdout.decode()


def _main(pipeline: str) -> None:
    from torch_mlir import ir, passmanager
    from torch_mlir.dialects import torch as torch_dialect

    with ir.Context() as context:
        torch_dialect.register_dialect(context)
        try:
            module = ir.Module.parse(sys.stdin.buffer.read())
            passmanager.PassManager.parse(pipeline).run(module.operation)
        except ir.MLIRError as error:
            sys.exit("; ".join(found.message for found in error.error_diagnostics) or error.message)
        sys.stdout.buffer.write(str(module).encode())


if __name__ == "__main__":
    _main(sys.argv[1])
