"""Notices when the tensors that were frozen into compiled code have changed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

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


class Snapshot:
    """Keeps the weights alive, so that no others take their addresses."""

    def __init__(self, weights: Sequence[torch.Tensor]) -> None:
        self._weights = [weight.detach() for weight in weights]
        self._samples = [_sample(weight) for weight in self._weights if weight.device.type == "cpu"]
        self._state = self._state_of(weights)

    def matches(self, weights: Sequence[torch.Tensor]) -> bool:
        return self._state == self._state_of(weights)

    def _state_of(self, weights: Sequence[torch.Tensor]) -> Hashable:
        # The samples catch what has no record: batch norm's statistics, and writes through `.data` or NumPy.
        return (
            tuple([(_steps[weight.data_ptr()], 0 if weight.is_inference() else weight._version) for weight in weights]),
            b"".join([sample.tobytes() for sample in self._samples]),
        )


def _sample(weight: torch.Tensor) -> Any:
    """A view of the bytes of evenly spread elements."""
    span = 1 + sum((size - 1) * stride for size, stride in zip(weight.shape, weight.stride(), strict=True))
    elements = weight.as_strided((span if weight.numel() else 0, 1), (1, 1)).view(torch.uint8).numpy()
    return elements[:: span // SAMPLES | 1]
