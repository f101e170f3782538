"""Compiles MLIR Linalg programs to fast code for this CPU."""

from . import export
from ._function import Function, compile
from ._native import Error, version
from ._session import InferenceSession, SessionOptions

__all__ = ["Error", "Function", "InferenceSession", "SessionOptions", "compile", "export"]
__version__ = version
