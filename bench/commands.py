"""Runs Tilewright's commands, and calls the libraries that they write."""

from __future__ import annotations

import ctypes
import itertools
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .measuring import Call

_numbers = itertools.count()


@dataclass
class Cost:
    seconds: float
    peak_bytes: int


def run(*command: object) -> Cost:
    """GNU time reads the peak: a child of this process would report this process's own."""
    start = time.perf_counter()
    done = subprocess.run(["time", "--format=%M", *map(str, command)], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr.strip().splitlines()[0])
    return Cost(time.perf_counter() - start, 1024 * int(done.stderr.split()[-1]))


def compile_and_bind(
    commands: Path, program: Path, arguments: list[NDArray[Any] | int], shape: tuple[int, ...], *flags: object
) -> tuple[Call, Cost]:
    """A call of the program's `main`, whose one result has `shape`. Numbers are dynamic extents."""
    name = f"bench{next(_numbers)}"
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, f"lib{name}.so")
        cost = run(commands / "tilewright", "compile", program, "-o", library, "--no-cache", *flags)
        function = ctypes.CDLL(str(library))[f"{name}_main"]
    result = np.full(shape, np.nan, np.float32)
    values = [
        ctypes.c_int64(value) if isinstance(value, int) else value.ctypes.data_as(ctypes.c_void_p)
        for value in [*arguments, result]
    ]

    def call() -> NDArray[Any]:
        if function(*values):
            raise RuntimeError("the library's call failed")
        return result

    return call, cost
