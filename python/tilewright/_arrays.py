"""Converts the arguments that compiled code cannot take as they are."""

from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from ._native import Error, Type

Array = NDArray[Any]


def dtype_of(element: str) -> np.dtype[Any]:
    special: dict[str, type[np.generic]] = {"i1": np.bool_, "index": np.int64, "bf16": ml_dtypes.bfloat16}
    if element in special:
        return np.dtype(special[element])
    kind = {"f": "float", "u": "uint"}.get(element[0], "int")
    return np.dtype(kind + element.lstrip("fusi"))


def as_array(value: Any) -> Array:
    """A view, where `value` has elements in memory."""
    if hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray):
        return np.from_dlpack(value)
    return np.asarray(value)


def convert(array: Array, wanted: Type, position: int) -> Array:
    """`array`, or a dense copy with the wanted elements. Floats are rounded, and integers must fit."""
    dtype = dtype_of(wanted.element)
    problem = ""
    if wanted.is_buffer and not array.flags.writeable:
        problem = "is a memref, but the array is read-only"
    elif (
        array.dtype == np.dtype(f"u{dtype.itemsize}") and wanted.element == f"i{8 * dtype.itemsize}" and not wanted.name
    ):
        array = array.view(dtype)  # MLIR's integers have no sign, though those of a model's named inputs do.
    elif array.dtype != dtype:
        is_float = array.dtype.kind == "f" or array.dtype == ml_dtypes.bfloat16
        takes_floats = "f" in wanted.element
        if wanted.is_buffer or not (array.dtype.kind in "biu" or (is_float and takes_floats)):
            problem = f"takes {wanted.element} elements, not {array.dtype}"
        elif not takes_floats and not np.array_equal(array.astype(dtype), array):
            problem = f"takes {wanted.element} elements, which cannot hold these {array.dtype} values"
    if problem:
        subject = f"input {wanted.name!r}" if wanted.name else f"argument {position}"
        raise Error(f"error: {subject} {problem}")
    dense = np.require(array, dtype, ["C", "A"])
    return dense.view(np.uint16) if wanted.element == "bf16" else dense
