"""Notices when the tensors that were frozen into compiled code have changed."""

from __future__ import annotations

import ctypes
import math
import weakref
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

SAMPLES = 64

# By address. Fused optimisers write their parameters without telling PyTorch.
_steps: Counter[int] = Counter()


def _count_step(optimiser: torch.optim.Optimizer, *_: Any) -> None:
    for group in optimiser.param_groups:
        if group.get("fused"):
            _steps.update(weight.data_ptr() for weight in group["params"])


register_optimizer_step_post_hook(_count_step)


def is_weight(value: object) -> bool:
    """Dynamo passes parameters and buffers as inputs, and marks the buffers as static."""
    return isinstance(value, torch.nn.Parameter) or bool(getattr(value, "_dynamo_static_input_type", None))


def span(tensor: torch.Tensor) -> int:
    """The bytes from the first element to the end of the last."""
    if tensor.is_contiguous():
        return int(tensor.nbytes)
    last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return int((last + 1) * tensor.element_size())


def addresses(weights: Sequence[torch.Tensor]) -> tuple[int, ...]:
    return tuple(map(torch.Tensor.data_ptr, weights))


class Snapshot:
    """The state of weights at certain addresses. It is asked only about weights that still lie there."""

    def __init__(self, weights: Sequence[torch.Tensor]) -> None:
        self.addresses = addresses(weights)
        self._owners = [weakref.ref(weight) for weight in weights]
        # While these are kept, no other tensor takes their addresses.
        self._storages = [weight.untyped_storage() for weight in weights]
        self._counted = [at for at, weight in enumerate(weights) if not weight.is_inference()]
        self._counts = self._counts_of(weights)

        # Samples catch what has no record: batch norm's statistics, and writes through `.data` or NumPy.
        # One gather reads them all, from a view that spans the weights and whatever lies between them.
        unit = math.gcd(8, *self.addresses, *(weight.element_size() for weight in weights))
        places = [_sampled_places(weight, unit) for weight in weights]
        self._ends = np.cumsum([len(own) for own in places])
        self._places = np.concatenate([np.empty(0, np.int64), *places])
        first, last = (int(self._places.min()), int(self._places.max())) if len(self._places) else (0, -1)
        memory = (ctypes.c_uint8 * (unit * (last + 1 - first))).from_address(unit * first)
        self._memory = np.frombuffer(memoryview(memory), f"u{unit}")
        self._places -= first
        self._samples = self._memory.take(self._places)

    def _counts_of(self, weights: Sequence[torch.Tensor]) -> tuple[list[int], list[int]]:
        steps = [_steps.get(address, 0) for address in self.addresses] if _steps else [0] * len(weights)
        return [weights[at]._version for at in self._counted], steps

    def written(self, weights: Sequence[torch.Tensor]) -> set[int]:
        """The positions of the weights whose elements have changed."""
        counts, samples = self._counts_of(weights), self._memory.take(self._places)
        if counts == self._counts and samples.tobytes() == self._samples.tobytes():
            return set()
        found = {at for at, old, new in zip(self._counted, self._counts[0], counts[0], strict=True) if old != new}
        found |= {at for at, (old, new) in enumerate(zip(self._counts[1], counts[1], strict=True)) if old != new}
        return found | set(np.searchsorted(self._ends, np.flatnonzero(samples != self._samples), "right").tolist())

    def replaced(self) -> set[int]:
        """The positions of the weights that are gone, or have other memory now."""
        owners = [owner() for owner in self._owners]
        return {at for at, owner in enumerate(owners) if owner is None or owner.data_ptr() != self.addresses[at]}


def _sampled_places(weight: torch.Tensor, unit: int) -> Any:
    """The addresses of evenly spread elements, in words of `unit` bytes."""
    size = weight.element_size()
    count = span(weight) // size if weight.numel() else 0
    elements = np.arange(0, count, count // SAMPLES | 1, dtype=np.int64)
    return (weight.data_ptr() + size * elements[:, None] + np.arange(0, size, unit)).ravel() // unit
