"""The table of decompositions, and what they have in common. One that does not apply returns `NotImplemented`."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

aten, prims = torch.ops.aten, torch.ops.prims

Decomposition = Callable[..., Any]
DECOMPOSITIONS: dict[Any, Decomposition] = {}


def decomposition(*ops: Any) -> Callable[[Decomposition], Decomposition]:
    def register(function: Decomposition) -> Decomposition:
        DECOMPOSITIONS.update(dict.fromkeys(ops, function))
        return function

    return register


def wide(x: Tensor) -> Tensor:
    return x.float() if x.dtype in (torch.float16, torch.bfloat16) else x


def along(vector: Tensor, axis: int, rank: int) -> Tensor:
    return vector.reshape(vector.shape[0], *[1] * (rank - 1 - axis % rank))


def is_small(extents: Sequence[Any], most: int) -> bool:
    """For a decomposition that loses to PyTorch's own kernel beyond that size."""
    return all(isinstance(extent, int) and extent <= most for extent in extents)


def extremes(dtype: torch.dtype) -> tuple[Any, Any]:
    if dtype.is_floating_point:
        return -math.inf, math.inf
    return (False, True) if dtype == torch.bool else (torch.iinfo(dtype).min, torch.iinfo(dtype).max)
