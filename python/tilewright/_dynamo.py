"""The backend of `torch.compile(model, backend="tilewright")`."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import torch

from . import _outputs, _weights, export
from ._function import compile

# A graph whose shapes or weights keep changing would spend its time compiling.
MOST_VERSIONS = 16

Runner = Callable[..., Any]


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
        self._weights = [at for at, value in enumerate(examples) if _weights.is_weight(value)]
        self._others = [at for at in range(len(examples)) if at not in self._weights]
        self._versions: dict[Hashable, tuple[Runner, _weights.Snapshot]] = {}
        self._compilations = 0
        self._compiling = threading.Lock()
        self._has_warned = False
        self._is_refused = False

    def __call__(self, *inputs: Any) -> Any:
        if self._is_refused:
            return self._graph(*inputs)
        weights = [inputs[at] for at in self._weights]
        key = (
            *[weight.data_ptr() for weight in weights],
            *[(value.shape, value.stride()) if torch.is_tensor(value := inputs[at]) else value for at in self._others],
        )
        return (self._find(key, weights) or self._add(key, weights, inputs))(*inputs)

    def _find(self, key: Hashable, weights: Sequence[torch.Tensor]) -> Runner | None:
        version = self._versions.get(key)
        return version[0] if version and version[1].matches(weights) else None

    def _add(self, key: Hashable, weights: Sequence[torch.Tensor], inputs: Sequence[Any]) -> Runner:
        with self._compiling:
            if run := self._find(key, weights):
                return run
            if self._compilations >= MOST_VERSIONS:
                return self._fall_back(f"its shapes or weights have changed {MOST_VERSIONS} times")
            self._compilations += 1
            try:
                self._versions[key] = self._compile(inputs), _weights.Snapshot(weights)
            except Exception as error:  # The exporters have no common error type.
                self._is_refused = True
                return self._fall_back(" ".join(str(error).strip().splitlines()[:2]) or type(error).__name__)
            return self._versions[key][0]

    def _compile(self, inputs: Sequence[Any]) -> Runner:
        tensors = [value for value in inputs if torch.is_tensor(value)]
        if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors):
            raise ValueError("it needs gradients; call it under torch.no_grad()")
        if any(tensor.device.type != "cpu" for tensor in tensors):
            raise ValueError("its tensors are not on the CPU")
        if any(node.target is torch._assert_async for node in self._graph.graph.nodes):
            raise ValueError("its export would drop an assertion")
        free = [at for at in self._others if torch.is_tensor(inputs[at])]
        examples = [inputs[at].detach().clone() for at in free]
        function = compile(
            export.from_torch(_Frozen(self._graph, inputs, free), *examples), threads=torch.get_num_threads()
        )
        # The export has shown that the graph has no effects, so it may run once more.
        apart = [_outputs.with_own_storage(value) if at in free else value for at, value in enumerate(inputs)]
        with torch.set_grad_enabled(mode := torch.is_grad_enabled()):
            eager = self._graph(*apart)
            if torch.is_grad_enabled() != mode:
                raise ValueError("it turns gradients on or off")
        outputs = _outputs.Outputs(apart, eager)

        def run(*given: Any) -> tuple[torch.Tensor, ...]:
            results = function(*[given[at].detach().resolve_neg() for at in free])
            return outputs.arrange(given, (results,) if isinstance(results, np.ndarray) else results or ())

        _outputs.require_agreement(run(*inputs), eager)
        return run

    def _fall_back(self, reason: str) -> Runner:
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(f"Tilewright leaves a graph to PyTorch: {reason[:500]}", stacklevel=2)
        run: Runner = self._graph.forward
        return run


def backend(graph: torch.fx.GraphModule, examples: Sequence[Any]) -> Runner:
    return _Graph(graph, examples)
