"""Converts the arguments that compiled code cannot take as they are."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._native import Error, Type

Array = NDArray[Any]


def _bfloat16() -> np.dtype[Any]:
    try:
        import ml_dtypes
    except ImportError:
        raise Error("error: NumPy has no bfloat16 of its own; pip install 'tilewright[bfloat16]'") from None
    scalar: type[np.generic] = ml_dtypes.bfloat16
    return np.dtype(scalar)


@functools.cache
def dtype_of(element: str) -> np.dtype[Any]:
    if element == "bf16":
        return _bfloat16()
    special: dict[str, type[np.generic]] = {"i1": np.bool_, "index": np.int64}
    if element in special:
        return np.dtype(special[element])
    kind = {"f": "float", "u": "uint"}.get(element[0], "int")
    return np.dtype(kind + element.lstrip("fusi"))


def as_array(value: Any) -> Array:
    """A view, where `value` has elements in memory."""
    try:
        if hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray):
            return np.from_dlpack(value.detach() if getattr(value, "requires_grad", False) else value)
        return np.asarray(memoryview(value) if isinstance(value, bytes) else value)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise Error(f"error: cannot take a {type(value).__name__} as an array: {error}") from error


def is_foreign_bfloat(value: Any) -> bool:
    """NumPy cannot view another library's bf16, which the native code takes as it is."""
    return not isinstance(value, np.ndarray | np.generic) and "bfloat16" in str(getattr(value, "dtype", ""))


def room_for(value: Any, wanted: Type, position: int) -> Any:
    """`value`, as the native code takes it for a result. It cannot be a copy."""
    if is_foreign_bfloat(value):
        return value
    array = as_array(value)
    if array is not value and array.base is None:
        problem = f"is a {type(value).__name__}, which has no elements in memory"
    elif array.dtype != dtype_of(wanted.element):
        problem = f"must have {wanted.element} elements, not {array.dtype}"
    elif not (array.flags.c_contiguous and array.flags.behaved):
        problem = "must be writable, aligned and dense in row-major order"
    else:
        return array.view(np.uint16) if wanted.element == "bf16" else array
    raise Error(f"error: the array for result {position} {problem}")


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
        is_float = array.dtype.kind == "f" or array.dtype.name == "bfloat16"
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
