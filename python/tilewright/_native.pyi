from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

version: str

class Error(RuntimeError): ...

class Type:
    element: str
    shape: list[int]
    is_buffer: bool

class Function:
    arguments: list[Type]
    results: list[Type]
    warnings: str
    has_state: bool
    def call(self, arguments: tuple[object, ...], is_converted: bool, /) -> list[NDArray[Any]] | None: ...
    def save(self) -> bytes: ...

def load(saved: bytes, /) -> Function | None: ...
def compile(
    program: bytes,
    name: str,
    entry: str,
    schedule: bytes,
    winograd: str,
    threads: int,
    shapes: Sequence[Sequence[int]],
    /,
) -> Function: ...
