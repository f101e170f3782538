from typing import Any

from numpy.typing import NDArray

version: str

class Error(RuntimeError): ...

class Type:
    element: str
    shape: list[int]
    is_buffer: bool
    name: str
    extent_names: list[str]

class Function:
    arguments: list[Type]
    results: list[Type]
    metadata: dict[str, str]
    warnings: str
    has_state: bool
    def call(
        self, arguments: tuple[object, ...], is_converted: bool, out: tuple[object, ...] = ..., /
    ) -> list[NDArray[Any]] | None:
        """The results, unless `out` takes them. None where an array needs converting first."""
    def save(self) -> bytes: ...

def load(saved: bytes, /) -> Function | None: ...
def map_file(path: str, /) -> NDArray[Any]: ...
def compile(
    program: bytes | None,
    name: str,
    entry: str,
    schedule: bytes,
    winograd: str,
    threads: int,
    sizes: str,
    weights: str,
    shares_weights: bool = ...,
    appendix: tuple[NDArray[Any], ...] = ...,
    /,
) -> Function:
    """Without a program, `name` is its path."""
