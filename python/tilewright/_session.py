"""The part of ONNX Runtime's Python interface that runs a model on the CPU."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Mapping, Sequence
from typing import Any

from . import _arrays, _function, _native, _sizes

# ONNX's names, where they are not NumPy's.
_ELEMENTS = {"f32": "float", "f64": "double", "bf16": "bfloat16"}


@dataclasses.dataclass
class SessionOptions:
    """Only the number of threads has an effect. ONNX Runtime's other options may be set, and are ignored."""

    intra_op_num_threads: int = 0


@dataclasses.dataclass(frozen=True)
class NodeArg:
    """An input or output. An extent is a number, its name, or None."""

    name: str
    type: str
    shape: list[int | str | None]


@dataclasses.dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    graph_description: str
    domain: str
    description: str
    version: int
    custom_metadata_map: dict[str, str]


def _describe(value: _native.Type) -> NodeArg:
    names = value.extent_names or [""] * len(value.shape)
    shape = [extent if extent >= 0 else name or None for extent, name in zip(value.shape, names, strict=True)]
    return NodeArg(value.name, f"tensor({_ELEMENTS.get(value.element) or _arrays.dtype_of(value.element).name})", shape)


def _quoted(names: Sequence[str]) -> str:
    return ", ".join(f"'{name}'" for name in names)


class InferenceSession:
    """Compiles an ONNX model, given by its path or as bytes. Providers are ignored: it runs on this CPU."""

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: Any = None,
        providers: object = None,
        provider_options: object = None,
        *,
        shapes: _sizes.Shapes | None = None,
        weights: str = "exact",
    ) -> None:
        self._options = sess_options or SessionOptions()
        threads = self._options.intra_op_num_threads
        self._function = _function.compile(path_or_bytes, threads=threads, shapes=shapes, weights=weights)
        self._inputs = [value.name for value in self._function._code.arguments]
        self._outputs = [value.name for value in self._function._code.results]

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: object = None
    ) -> list[_arrays.Array]:
        """Returns the outputs with those names, or all of them."""
        if missing := [name for name in self._inputs if name not in input_feed]:
            raise _native.Error(f"error: the feed lacks the model's inputs {_quoted(missing)}")
        for given, known, role in (input_feed, self._inputs, "input"), (output_names or (), self._outputs, "output"):
            if unknown := [name for name in given if name not in known]:
                raise _native.Error(f"error: the model has no {role} {_quoted(unknown)}; it has {_quoted(known)}")
        results = self._function(*[input_feed[name] for name in self._inputs])
        arrays = [results] if len(self._outputs) == 1 else list(results or ())
        return [arrays[self._outputs.index(name)] for name in output_names] if output_names else arrays

    def get_inputs(self) -> list[NodeArg]:
        return [_describe(value) for value in self._function._code.arguments]

    def get_outputs(self) -> list[NodeArg]:
        return [_describe(value) for value in self._function._code.results]

    def get_modelmeta(self) -> ModelMetadata:
        said = self._function._code.metadata
        texts = ("producer_name", "graph_name", "graph_description", "domain", "description")
        custom = {key.removeprefix("custom."): value for key, value in said.items() if key.startswith("custom.")}
        return ModelMetadata(
            **{key: said.get(key, "") for key in texts}, version=int(said.get("version", 0)), custom_metadata_map=custom
        )

    def get_providers(self) -> list[str]:
        return ["CPUExecutionProvider"]

    def get_session_options(self) -> Any:
        return self._options
