"""Compiles MLIR Linalg programs to fast code for this CPU."""

from . import export
from ._function import Function, compile
from ._native import Error, version

__all__ = ["Error", "Function", "compile", "export"]
__version__ = version
