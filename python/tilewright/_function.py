"""Compiled functions: calls and pickles."""

from __future__ import annotations

import hashlib
import itertools
import os
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from . import _arrays, _native, _sizes
from ._files import MappedFile, read_or_map
from ._torch import lower_torch

PICKLE_FORMAT = 1

Source = str | bytes | os.PathLike[str]


class _Recipe(NamedTuple):
    """All that compiling takes, in the order of a pickle's fields."""

    program: bytes | MappedFile
    name: str
    entry: str
    schedule: bytes
    winograd: str
    threads: int
    # Pickles of version 0.1 end before these fields.
    sizes: str = ""
    weights: str = "exact"


def _compile(recipe: _Recipe) -> _native.Function:
    program = recipe.program if isinstance(recipe.program, bytes) else None
    # Given the path, the cache need not read a large file again.
    return _native.compile(program, *recipe[1:])


class Function:
    """A compiled program, from `tilewright.compile`. Any number of threads may call it."""

    def __init__(self, recipe: _Recipe, code: _native.Function) -> None:
        self._recipe = recipe
        self._code = code
        self._types = code.arguments
        self._bfloat_results = [index for index, result in enumerate(code.results) if result.element == "bf16"]

    def __call__(self, *arguments: Any, out: Any = None) -> Any:
        """Returns the result, a tuple of several, or None. Memref arguments are written in place.

        `out` is an array for the result, or a tuple of them, to write to and return.
        """
        if out is not None:
            room = tuple(out) if isinstance(out, tuple | list) else (out,)
            if self._code.call(arguments, False, room) is None:
                self._convert_and_call(arguments, room)
            return room[0] if len(room) == 1 else room or None
        results = self._code.call(arguments, False)
        if results is None:
            results = self._convert_and_call(arguments)
        for index in self._bfloat_results:
            results[index] = results[index].view(_arrays.dtype_of("bf16"))
        return results[0] if len(results) == 1 else tuple(results) or None

    def __reduce__(self) -> tuple[Any, ...]:
        recipe = (bytes(self._recipe.program), *self._recipe[1:])
        return _unpickle, (PICKLE_FORMAT, recipe, self._code.save(), _checksum(recipe))

    def _room_in(self, out: tuple[Any, ...]) -> tuple[Any, ...]:
        types = self._code.results
        if len(out) != len(types):
            raise _native.Error(f"error: the function has {len(types)} results, not {len(out)}")
        return tuple(map(_arrays.room_for, out, types, itertools.count()))

    def _convert_and_call(self, arguments: tuple[Any, ...], out: tuple[Any, ...] | None = None) -> list[_arrays.Array]:
        if len(arguments) != len(self._types):
            raise _native.Error(f"error: the function takes {len(self._types)} arguments, not {len(arguments)}")
        room = () if out is None else self._room_in(out)
        converted = list(arguments)
        arrays, copies = {}, {}
        for position, (argument, wanted) in enumerate(zip(arguments, self._types, strict=True)):
            if _arrays.is_foreign_bfloat(argument):
                if hasattr(argument, "contiguous") and not wanted.is_buffer:
                    converted[position] = argument.detach().contiguous()
                continue
            array = arrays[position] = _arrays.as_array(argument)
            converted[position] = dense = _arrays.convert(array, wanted, position)
            if wanted.is_buffer and not np.may_share_memory(array, dense):
                copies[position] = dense
        # The native check would see only the copies.
        for written, other in itertools.permutations(arrays, 2):
            if self._types[written].is_buffer and np.shares_memory(arrays[written], arrays[other]):
                raise _native.Error(f"error: argument {written} is a memref and overlaps argument {other}; pass a copy")
        for (result, array), position in itertools.product(enumerate(room), copies):
            if isinstance(array, np.ndarray) and np.shares_memory(array, arrays[position]):
                raise _native.Error(f"error: the array for result {result} overlaps argument {position}")
        call = self._code.call
        results = call(tuple(converted), True) if out is None else call(tuple(converted), True, room)
        if results is None:
            raise _native.Error(
                "error: a bfloat16 array does not have the element type or layout that the function takes"
            )
        for position, dense in copies.items():
            arrays[position][...] = dense.view(arrays[position].dtype)
        return results


def _checksum(recipe: tuple[Any, ...]) -> str:
    """The saved code has one of its own."""
    digest = hashlib.sha256()
    for field in recipe:
        data = field if isinstance(field, bytes) else ascii(field).encode()
        digest.update(b"%d:" % len(data))
        digest.update(data)
    return digest.hexdigest()


def _unpickle(version: int, *fields: Any) -> Function:
    if version != PICKLE_FORMAT:
        raise _native.Error(f"error: the pickle has format {version}, and this Tilewright reads {PICKLE_FORMAT}")
    # Pickles of version 0.1 have no checksum.
    if len(fields) > 2 and fields[2] != _checksum(fields[0]):
        raise _native.Error("error: the pickled function is damaged")
    recipe, saved = _Recipe(*fields[0]), fields[1]
    return Function(recipe, _native.load(saved) or _compile(recipe))


def _read(source: Source) -> tuple[bytes | MappedFile, str]:
    """The contents of `source`, and the name that messages give it."""
    if isinstance(source, bytes):
        return source, "<bytes>"
    if (
        isinstance(source, str)
        and (not source or "\n" in source or "{" in source)
        and not os.path.isfile(source[:4096])
    ):
        return source.encode(), "<string>"
    path = Path(source)
    if path.suffix == ".pt2":
        return lower_torch(path), str(path)
    return read_or_map(path), str(path)


def compile_for_this_process(
    program: bytes, appendix: tuple[_arrays.Array, ...], name: str, winograd: str, threads: int, weights: str
) -> _native.Function:
    """`appendix` holds the rest of the program's bytes. Such functions share their equal weights."""
    return _native.compile(program, name, "", b"", winograd, threads, "", weights, True, appendix)


def compile(
    program: Source,
    entry: str | None = None,
    *,
    schedule: Source | None = None,
    winograd: str = "auto",
    threads: int | None = None,
    shapes: _sizes.Shapes | None = None,
    weights: str = "exact",
) -> Function:
    """Compiles MLIR text, bytecode or an ONNX model, in memory or at a path, for this CPU.

    The options are those of the `tilewright` command. Raises `Error`, with the diagnostic, where it is refused.
    """
    script = bytes(_read(schedule)[0]) if schedule else b""
    sizes = _sizes.spell(shapes or ())
    recipe = _Recipe(*_read(program), entry or "", script, winograd, threads or 0, sizes, str(weights))
    code = _compile(recipe)
    if code.warnings:
        warnings.warn(code.warnings.rstrip(), stacklevel=2)
    return Function(recipe, code)
