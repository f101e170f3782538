"""Ops in terms of others, where PyTorch's tables have nothing or something slower."""

from . import indexing, layers, matrices, special, statistics
from .complexes import decompose_complex
from .table import DECOMPOSITIONS

__all__ = ["DECOMPOSITIONS", "decompose_complex", "indexing", "layers", "matrices", "special", "statistics"]
