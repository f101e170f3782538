"""The front end for PyTorch.

A graph goes through `tracer`, which leaves ATen ops without effects, then `lowering`, which makes primitives of them,
and `container`, which hands those to the compiler. `program` runs the result, with PyTorch doing the ops that are left.
"""

import importlib.util
from typing import Any


def lower_torch(model: Any, *inputs: Any) -> bytes:
    """A program for the compiler, from a module and its inputs, an exported program or the file of one."""
    if importlib.util.find_spec("torch") is None:
        raise ModuleNotFoundError("torch is missing: install 'tilewright[torch]'", name="torch")
    from . import exported  # PyTorch takes seconds to import.

    return exported.lower(exported.obtain(model, inputs))
