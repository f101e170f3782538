"""Makes the arrays of compiled code into the tensors that eager PyTorch would return."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from . import _arrays


class _Place(NamedTuple):
    """Where an output lies: in the storage of the input at `viewed`, or in that of the output at `owner`."""

    dtype: torch.dtype
    shape: torch.Size
    strides: tuple[int, ...]
    offset: int
    viewed: int | None
    owner: int
    storage_elements: int


def _storage(tensor: torch.Tensor) -> int:
    return int(tensor.untyped_storage().data_ptr())


def _as_tensor(array: _arrays.Array, dtype: torch.dtype) -> torch.Tensor:
    # NumPy's bf16 means nothing to PyTorch, and Linalg has no unsigned integers.
    tensor = torch.from_numpy(array.view(np.int16) if dtype == torch.bfloat16 else array)
    return tensor if tensor.dtype == dtype else tensor.view(dtype)


def with_own_storage(tensor: torch.Tensor) -> torch.Tensor:
    """Two inputs may share memory in one call only, which would hide whose view an output is."""
    storage = tensor.untyped_storage().clone()
    copy = tensor.new_empty(0).set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())
    return torch._neg_view(copy) if tensor.is_neg() else copy


class Outputs:
    """Later code may rely on strides, or write through one view and read another."""

    def __init__(self, inputs: Sequence[Any], eager: Sequence[torch.Tensor]) -> None:
        sources = {_storage(value): at for at, value in enumerate(inputs) if torch.is_tensor(value) and value.numel()}
        storages = [_storage(output) for output in eager]
        self._places = []
        self._is_plain = []
        for at, (output, storage) in enumerate(zip(eager, storages, strict=True)):
            viewed, owner = sources.get(storage), storages.index(storage) if storage else at
            base = eager[owner] if viewed is None else inputs[viewed]
            if base.dtype != output.dtype:
                raise ValueError("it returns a view that changes the element type")
            offset = output.storage_offset() - (0 if viewed is None else base.storage_offset())
            elements = output.untyped_storage().nbytes() // output.element_size()
            self._places.append(_Place(output.dtype, output.shape, output.stride(), offset, viewed, owner, elements))
            self._is_plain.append(viewed is None and storages.count(storage) == 1 and output.is_contiguous())

    def arrange(self, inputs: Sequence[Any], arrays: Sequence[_arrays.Array]) -> tuple[torch.Tensor, ...]:
        tensors: list[torch.Tensor] = []
        for at, (place, array) in enumerate(zip(self._places, arrays, strict=True)):
            values = _as_tensor(array, place.dtype)
            if self._is_plain[at]:
                tensors.append(values)
            elif place.viewed is not None:
                base = inputs[place.viewed]
                tensors.append(base.as_strided(place.shape, place.strides, base.storage_offset() + place.offset))
            else:
                base = tensors[place.owner] if place.owner < at else values.new_empty(place.storage_elements)
                tensors.append(base.as_strided(place.shape, place.strides, place.offset))
                once = tuple(slice(None if stride else 1) for stride in place.strides)
                tensors[at][once] = values[once]
        return tuple(tensors)


def require_agreement(found: Sequence[torch.Tensor], eager: Sequence[torch.Tensor]) -> None:
    """Catches a wrong export. Rounding may flip a comparison, so a few elements may differ by any amount."""
    for at, (ours, theirs) in enumerate(zip(found, eager, strict=True)):
        if ours.shape != theirs.shape:
            raise ValueError(f"output {at} of its export has the shape {tuple(ours.shape)}")
        differs = ours != theirs
        if theirs.is_floating_point() and theirs.numel():
            scale = theirs.nan_to_num(0, 0, 0).abs().max().item()
            tolerance = (1e-2 if theirs.element_size() >= 4 else 1e-1) * scale + 1e-5
            differs = ~torch.isclose(ours, theirs, rtol=0, atol=tolerance, equal_nan=True)
        if differs.sum() > 0.01 * differs.numel():
            raise ValueError(f"output {at} of its export differs from eager PyTorch's")
