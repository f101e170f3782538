"""The backend of `torch.compile(model, backend="tilewright")`."""

from __future__ import annotations

import contextlib
import gc
import threading
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch._guards import detect_fake_mode
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode

from ._native import Error
from ._torch import formulas, tracer, weights
from ._torch.graph import UnsupportedError, leaves
from ._torch.program import Lowered, Program

# A graph may serve many modules, such as all layers of a model. Beyond this many, weights are passed at each call.
MOST_VERSIONS = 64

Runner = Callable[..., Any]


def _warn(what: str) -> None:
    warnings.warn(f"Tilewright leaves {what}", stacklevel=3)


def _leave_graph(error: Exception) -> None:
    reason = " ".join(str(error).strip().splitlines()[:2]) or type(error).__name__
    _warn(f"a graph to PyTorch: {reason[:500]}")


@contextlib.contextmanager
def _without_collections() -> Iterator[None]:
    """Our many small objects would set off a full one, which takes longer than they do once PyTorch is loaded."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _settings() -> tuple[Any, ...]:
    autocast = torch.is_autocast_enabled("cpu"), torch.get_autocast_dtype("cpu")
    return torch.is_grad_enabled(), torch.is_inference_mode_enabled(), autocast


def _placeholders(graph: torch.fx.Graph) -> list[torch.fx.Node]:
    return [node for node in graph.nodes if node.op == "placeholder"]


def _needs_gradients(graph: torch.fx.Graph, given: Sequence[Any]) -> bool:
    """Whether an output has a history, or an input is given one."""
    if not torch.is_grad_enabled() and not graph.find_nodes(op="call_function", target=torch._C._set_grad_enabled):
        return False
    inputs = zip(_placeholders(graph), given, strict=True)
    plain = [node for node, value in inputs if not getattr(value, "requires_grad", False)]
    examples = [node.meta.get("example_value") for node in (*graph.output_node().all_input_nodes, *plain)]
    return any(getattr(leaf, "requires_grad", False) for leaf in leaves(examples))


def _differentiates(graph: torch.fx.Graph) -> bool:
    names = {str(getattr(node.target, "__name__", node.target)) for node in graph.nodes if node.op.startswith("call")}
    return not names.isdisjoint(("_grad_increment_nesting", "_enter_dual_level", "grad", "backward"))


def _lower(module: torch.fx.GraphModule, given: Sequence[Any], owned: Mapping[str, torch.Tensor]) -> Lowered:
    """The tensors that `module` holds itself become further inputs, so that none is taken for a literal."""
    if _differentiates(module.graph):
        raise UnsupportedError("it takes derivatives")
    if _needs_gradients(module.graph, given):
        raise UnsupportedError("it needs gradients; call it under torch.no_grad()")
    nodes = _placeholders(module.graph)
    examples = [node.meta.get("example_value", value) for node, value in zip(nodes, given, strict=True)]
    fake_mode = next((x.fake_mode for x in examples if isinstance(x, FakeTensor)), None)
    fake_mode = fake_mode or detect_fake_mode(examples) or FakeTensorMode()

    def forward(*inputs: Any) -> Any:
        own = dict(zip(owned, inputs[len(given) :], strict=True))
        return torch.func.functional_call(module, own, inputs[: len(given)]) if own else module.forward(*inputs)

    has_gradients, casts = torch.is_grad_enabled(), torch.is_autocast_enabled("cpu")
    with tracer.faking(fake_mode), torch.set_grad_enabled(has_gradients):
        # What autocast would keep are fake tensors.
        with torch.autocast("cpu", torch.get_autocast_dtype("cpu"), casts, cache_enabled=False):
            before = _settings()
            graph = tracer.trace(forward, [*map(tracer.fresh, (*examples, *owned.values()))])
            if _settings() != before:
                raise UnsupportedError("it turns gradients or autocast on or off")
        with torch.autocast("cpu", enabled=False):
            return Lowered(graph, fake_mode.shape_env.var_to_range if fake_mode.shape_env else {})


class _Version(NamedTuple):
    program: Program
    snapshot: weights.Snapshot


class _Graph:
    """Compiles a graph for each set of weights that it is called with. One compilation serves all sizes."""

    def __init__(self, module: Runner, lowered: Lowered, given: Sequence[Any], options: Mapping[str, Any]) -> None:
        self._eager, self._lowered, self._options = module, lowered, options
        inputs = lowered.graph.inputs
        self._tensors = [at for at, value in enumerate(given) if torch.is_tensor(value)]
        self._written = [at for at in self._tensors if inputs[at] in lowered.graph.changes]
        self._parameters = {at for at in self._tensors if isinstance(given[at], torch.nn.Parameter)}
        frozen = [
            at
            for at in self._tensors
            if weights.is_weight(given[at]) and at not in self._written and not formulas.is_symbolic(inputs[at].shape)
        ]
        # One attribute, so that other threads never see half of a change.
        self._state: tuple[list[int], dict[tuple[int, ...], _Version]] = frozen, {}
        self._changes: Counter[int] = Counter()
        self._compiling = threading.Lock()
        self._has_warned = self._is_refused = False

    def __call__(self, *inputs: Any) -> Any:
        if self._is_refused:
            return self._eager(*inputs)
        if self._written and self._writes_an_alias(inputs):
            self._warn_once("a call to PyTorch: an input that it changes shares memory with another")
            return self._eager(*inputs)
        program = self._find(inputs) or self._add(inputs)
        if program is None:
            return self._eager(*inputs)
        if not program.left_to_pytorch and not torch.is_grad_enabled():
            return program(inputs)
        with torch.no_grad(), torch.autocast("cpu", enabled=False):
            return program(inputs)

    def _warn_once(self, what: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            _warn(what)

    def _writes_an_alias(self, inputs: Sequence[Any]) -> bool:
        written = set(self._written)
        spans = sorted((inputs[at].data_ptr(), weights.span(inputs[at]), at in written) for at in self._tensors)
        end = written_end = 0
        for first, size, is_written in spans:
            if size and first < (end if is_written else written_end):
                return True
            end = max(end, first + size)
            written_end = end if is_written else written_end
        return False

    def _find(self, inputs: Sequence[Any]) -> Program | None:
        frozen, versions = self._state
        given = [inputs[at] for at in frozen]
        version = versions.get(weights.addresses(given))
        return version.program if version and not version.snapshot.written(given) else None

    def _add(self, inputs: Sequence[Any]) -> Program | None:
        with self._compiling, _without_collections():
            if program := self._find(inputs):
                return program
            frozen, versions = self._thaw(inputs)
            given = [inputs[at] for at in frozen]
            try:
                program = Program(self._lowered, dict(zip(frozen, given, strict=True)), self._options)
            except Exception as error:  # Whatever went wrong, PyTorch can still run the graph.
                self._is_refused = True
                _leave_graph(error)
                return None
            self._state = frozen, {**versions, weights.addresses(given): _Version(program, weights.Snapshot(given))}
        if program.left_to_pytorch:
            self._warn_once(f"{', '.join(program.left_to_pytorch)} to PyTorch, and compiles the rest of the graph")
        return program

    def _thaw(self, inputs: Sequence[Any]) -> tuple[list[int], dict[tuple[int, ...], _Version]]:
        """Drops stale versions. A buffer that has changed is no longer frozen, nor a parameter the second time."""
        frozen, versions = self._state
        given = [inputs[at] for at in frozen]
        addresses, kept = weights.addresses(given), {}
        for key, (program, snapshot) in versions.items():
            changed = snapshot.written(given) if key == addresses else snapshot.replaced()
            if key != addresses and len(changed) == len(frozen) > 1:
                continue  # Its whole module is gone.
            self._changes.update(frozen[at] for at in changed)
            if not changed:
                kept[key] = _Version(program, snapshot)
        still = [at for at in frozen if self._changes[at] <= (at in self._parameters) and len(kept) < MOST_VERSIONS]
        return still, kept if still == frozen else {}


def _options_of(given: Mapping[str, Any]) -> dict[str, Any]:
    options = {"threads": torch.get_num_threads(), "weights": "exact", "winograd": "auto"}
    # The default backend's options are accepted, so that a program can switch between the two.
    if unknown := given.keys() - options.keys() - {*torch._inductor.list_options()} if given else ():
        warnings.warn(f"Tilewright ignores the unknown option {min(unknown)!r}", stacklevel=2)
    options.update((key, given[key]) for key in options.keys() & given.keys())
    if options["weights"] not in ("exact", "int8", "int4"):
        raise Error(f"error: weights must be 'exact', 'int8' or 'int4', not {options['weights']!r}")
    return options


def backend(
    module: torch.fx.GraphModule, examples: Sequence[Any], options: Mapping[str, Any] | None = None, **_: Any
) -> Runner:
    """There is one way to compile, so `mode` changes nothing."""
    settings = _options_of(options or {})
    owned = {**dict(module.named_parameters()), **dict(module.named_buffers())}
    forward: Runner = module.forward
    try:
        lowered = _lower(module, examples, owned)
    except Exception as error:  # PyTorch's fake tensors have no common error type.
        _leave_graph(error)
        return forward
    count = len(examples)
    graph = _Graph(lambda *inputs: forward(*inputs[:count]), lowered, [*examples, *owned.values()], settings)
    return (lambda *inputs: graph(*inputs, *owned.values())) if owned else graph
