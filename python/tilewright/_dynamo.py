"""The backend of `torch.compile(model, backend="tilewright")`."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import torch

from . import _arrays, export
from ._function import compile

# A graph whose shapes or weights keep changing would spend its time compiling.
MOST_VERSIONS = 16

Runner = Callable[..., Any]


def _is_weight(value: object) -> bool:
    """Dynamo passes parameters and buffers as inputs, and marks the buffers as static."""
    return isinstance(value, torch.nn.Parameter) or bool(getattr(value, "_dynamo_static_input_type", None))


def _as_tensor(array: _arrays.Array) -> torch.Tensor:
    if array.dtype.name == "bfloat16":
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


class _Frozen(torch.nn.Module):
    """A graph with all of its inputs fixed but those at `free`."""

    def __init__(self, graph: torch.fx.GraphModule, inputs: Sequence[Any], free: Sequence[int]) -> None:
        super().__init__()
        self.graph, self.free = graph, free
        self.numbers = [None if torch.is_tensor(value) else value for value in inputs]
        for at, value in enumerate(inputs):
            if at not in free and torch.is_tensor(value):
                self.register_buffer(f"input{at}", value.detach())

    def forward(self, *tensors: torch.Tensor) -> Any:
        inputs = [getattr(self, f"input{at}", number) for at, number in enumerate(self.numbers)]
        for at, tensor in zip(self.free, tensors, strict=True):
            inputs[at] = tensor
        outputs = self.graph(*inputs)
        if not all(torch.is_tensor(output) for output in outputs):
            raise ValueError("it returns a value that is not a tensor")
        return outputs


class _Graph:
    """Compiles a graph for each set of shapes and weights that it is called with."""

    def __init__(self, graph: torch.fx.GraphModule, examples: Sequence[Any]) -> None:
        self._graph = graph
        self._weights = [at for at, value in enumerate(examples) if _is_weight(value)]
        self._others = [at for at in range(len(examples)) if at not in self._weights]
        # Each version keeps its weights alive, so that no others take their addresses.
        self._versions: dict[Hashable, tuple[Runner, list[torch.Tensor]]] = {}
        self._compiling = threading.Lock()
        self._has_warned = False
        self._is_refused = False

    def __call__(self, *inputs: Any) -> Any:
        if self._is_refused:
            return self._graph(*inputs)
        weights = [inputs[at] for at in self._weights]
        key = (
            *[(weight.data_ptr(), 0 if weight.is_inference() else weight._version) for weight in weights],
            *[value.shape if torch.is_tensor(value := inputs[at]) else value for at in self._others],
        )
        if key not in self._versions:
            if len(self._versions) >= MOST_VERSIONS:
                return self._fall_back(f"its shapes or weights have changed {MOST_VERSIONS} times")(*inputs)
            with self._compiling:
                if key not in self._versions:
                    self._versions[key] = self._compile(inputs), [weight.detach() for weight in weights]
        return self._versions[key][0](*inputs)

    def _compile(self, inputs: Sequence[Any]) -> Runner:
        tensors = [value for value in inputs if torch.is_tensor(value)]
        free = [at for at in self._others if torch.is_tensor(inputs[at])]
        try:
            if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors):
                raise ValueError("it needs gradients; call it under torch.no_grad()")
            if any(tensor.device.type != "cpu" for tensor in tensors):
                raise ValueError("its tensors are not on the CPU")
            examples = [inputs[at].detach().clone() for at in free]
            function = compile(
                export.from_torch(_Frozen(self._graph, inputs, free), *examples), threads=torch.get_num_threads()
            )
        except Exception as error:  # The exporters have no common error type.
            self._is_refused = True
            return self._fall_back(" ".join(str(error).strip().splitlines()[:2]) or type(error).__name__)

        def run(*given: Any) -> tuple[torch.Tensor, ...]:
            results = function(*[given[at].detach() for at in free])
            return tuple(map(_as_tensor, (results,) if isinstance(results, np.ndarray) else results or ()))

        return run

    def _fall_back(self, reason: str) -> Runner:
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(f"Tilewright leaves a graph to PyTorch: {reason[:500]}", stacklevel=2)
        run: Runner = self._graph.forward
        return run


def backend(graph: torch.fx.GraphModule, examples: Sequence[Any]) -> Runner:
    return _Graph(graph, examples)
