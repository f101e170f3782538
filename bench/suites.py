"""What is measured. Each suite yields rows, as a name and its figures."""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, product
from pathlib import Path
from typing import Any

import numpy as np
import torch

import tilewright
from tilewright._dynamo import backend

from . import commands, engines, programs, published, workloads
from .contenders import PEERS, Entrant
from .measuring import Call, checked, error, in_turns
from .report import OURS

Rows = Iterator[tuple[str, dict[str, Any]]]
TOLERANCE = 1e-4
# Some peers choose Winograd variants that round more.
PEER_TOLERANCE = 1e-3
# How much further from the float model a quantised one may be than exact arithmetic leaves it.
MORE_LOSS = 1.15
# Each trial is a compilation, so a large program gets more time.
COMPILATIONS_TO_TUNE = 15


@dataclass
class Settings:
    commands: Path
    exports: Path
    threads: int
    peers: list[str]
    only: str

    def wants(self, row: str) -> bool:
        return self.only.lower() in row.lower()


def race(suite: str, settings: Settings) -> Rows:
    for workload in workloads.SUITES[suite]:
        if not settings.wants(workload.name):
            continue
        entrant = Entrant(workload, settings.exports, settings.threads)
        wanted = entrant.reference()
        calls: dict[str, Call] = {}
        row: dict[str, Any] = {"failed": []}
        for name in [OURS, *settings.peers]:
            try:
                if name == OURS:
                    ours, cost = commands.compile_and_bind(
                        settings.commands, entrant.linalg(), [*entrant.inputs], wanted.shape
                    )
                    ours()  # The call that is checked sees whatever this one left behind.
                    calls[name] = checked(ours, wanted, TOLERANCE)
                    row |= {"error": error(ours(), wanted), "compile": cost.seconds, "memory": cost.peak_bytes}
                elif call := PEERS[name][1](entrant):
                    calls[name] = checked(call, wanted, PEER_TOLERANCE)
            except Exception as failure:  # Each runtime has its own error types.
                print(f"{workload.name}: {name} failed: {str(failure)[:300]}", file=sys.stderr)
                row["failed"].append(name)
        yield workload.name, row | {"seconds": in_turns(calls)}


def published_models(settings: Settings) -> Rows:
    """Answers are held to ONNX Runtime's."""
    for name, model in published.MODELS.items():
        if not settings.wants(name):
            continue
        path = model.fetch(settings.exports)
        loaded = {who: load(path, settings.threads) for who, load in engines.LOADERS.items()}
        for size, feed in model.requests.items():
            wanted = loaded["ONNX Runtime"](feed)
            calls = {who: checked(partial(answer, feed), wanted, model.tolerance) for who, answer in loaded.items()}
            yield f"{name}, {size}", {"seconds": in_turns(calls), "failed": []}


def quantised_models(settings: Settings) -> Rows:
    """One flipped rounding spreads, so answers are judged by their distance from the float model's.

    Only ours must pass. Without VNNI the peers' sums saturate, and they are timed all the same.
    """
    for name, model in published.QUANTISED.items():
        if not settings.wants(name):
            continue
        path, feeds = model.fetch(settings.exports), model.original.requests
        loaded = {who: load(path, settings.threads) for who, load in engines.LOADERS.items()}
        original = engines.onnx_runtime_for(model.original.fetch(settings.exports), 1)
        exact = engines.onnx_runtime_for(path, 1, "disable_quant_qdq", "x64quantprecision")
        for size, feed in feeds.items():
            wanted = original(feed)
            least = np.linalg.norm(exact(feed) - wanted)
            losses = {who: float(np.linalg.norm(answer(feed) - wanted) / least) for who, answer in loaded.items()}
            failed = [] if losses[OURS] <= MORE_LOSS else [OURS]
            calls = {who: partial(answer, feed) for who, answer in loaded.items() if who not in failed}
            yield f"{name}, {size}", {"seconds": in_turns(calls), "failed": failed, "losses": losses}


def any_shape(settings: Settings) -> Rows:
    """The code for any size against the code for one."""
    for name, model in published.MODELS.items():
        if not settings.wants(name):
            continue
        load = partial(engines.tilewright_for, model.fetch(settings.exports), settings.threads)
        general = load()
        for size, feed in model.requests.items():
            fixed = checked(partial(load(feed), feed), general(feed), model.tolerance)
            yield f"{name}, {size}", {"seconds": in_turns({"fixed": fixed, "any": partial(general, feed)})}


def tune(settings: Settings) -> Rows:
    """The automatic schedule against the one that `tune` finds, which is kept beside the export."""
    for workload in chain.from_iterable(workloads.SUITES.values()):
        if not settings.wants(workload.name):
            continue
        entrant = Entrant(workload, settings.exports, settings.threads)
        program, wanted = entrant.linalg(), entrant.reference()
        schedule = program.with_suffix(".tuned.mlir")
        bind = partial(commands.compile_and_bind, settings.commands, program, [*entrant.inputs], wanted.shape)
        automatic, cost = bind()
        seconds = 10 + COMPILATIONS_TO_TUNE * cost.seconds
        commands.run(settings.commands / "tilewright", "tune", program, "-o", schedule, "--seconds", seconds)
        calls = {"automatic": automatic, "tuned": bind("--schedule", schedule)[0]}
        calls = {kind: checked(call, wanted, TOLERANCE) for kind, call in calls.items()}
        yield workload.name, {"seconds": in_turns(calls)}


def dynamic(settings: Settings) -> Rows:
    """The same program with its extents written out, and given at the call."""
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "program.mlir")
        for name, program in programs.RESIZABLE.items():
            if not settings.wants(name):
                continue
            arrays = [random.standard_normal(shape, np.float32) for shape in program.shapes]
            wanted = program.reference(*(torch.from_numpy(array).double() for array in arrays)).numpy()
            calls = {}
            for kind in ("static", "dynamic"):
                path.write_text(program.text(is_dynamic=kind == "dynamic"))
                arguments: list[Any] = []
                for array in arrays:
                    arguments += [array, *(program.dynamic_extents(array.shape) if kind == "dynamic" else ())]
                call, _ = commands.compile_and_bind(settings.commands, path, arguments, wanted.shape)
                calls[kind] = checked(call, wanted, TOLERANCE)
            yield name, {"seconds": in_turns(calls)}


def scaling(settings: Settings) -> Rows:
    """The time that `tilewright-opt` takes to read, fuse and print a program."""
    graphs = [(f"diamonds, {depth:,} deep", programs.diamonds(depth)) for depth in (100, 300, 1000)]
    graphs += [(f"chain of {length:,}", programs.chain(length)) for length in (1000, 3000, 10000)]
    with tempfile.TemporaryDirectory() as folder:
        source, fused = Path(folder, "source.mlir"), Path(folder, "fused.mlir")
        command = [settings.commands / "tilewright-opt", source, "-transform-interpreter", "-o", fused]
        for name, text in graphs:
            if settings.wants(name):
                source.write_text(text)
                seconds = min(commands.run(*command).seconds for _ in range(3))
                inside = fused.read_text().partition("scf.for")[2]
                yield name, {"ops": text.count("= linalg."), "fused": inside.count("= linalg."), "time": seconds}


def torch_compile(settings: Settings) -> Rows:
    workload = workloads.RESNET_18
    model, image = workload.model(), torch.from_numpy(workload.inputs()[0])
    wanted = model(image).numpy()
    forms = {OURS: torch.compile(model, backend=backend), "eager": model, "default backend": torch.compile(model)}
    calls = {name: checked(partial(form, image), wanted, TOLERANCE) for name, form in forms.items()}
    yield workload.name, {"seconds": in_turns(calls), "failed": []}


def accuracy(settings: Settings) -> Rows:
    """One layer on normally distributed images and filters, against float64."""
    variants = {3: ["off", "F_2_3", "F_4_3", "F_5_3", "F_6_3"], 5: ["off", "F_2_5", "F_4x3_5", "F_4_5"]}
    random = np.random.default_rng(0)
    for window, names in variants.items():
        rows: dict[str, dict[str, float]] = {name: {} for name in names}
        for name, channels in product(names, (16, 64, 256, 512)):
            program = programs.convolution(1, 24, channels, window)
            arrays = [random.standard_normal(shape, np.float32) for shape in program.shapes]
            wanted = program.reference(*(torch.from_numpy(array).double() for array in arrays)).numpy()
            found = tilewright.compile(program.text(is_dynamic=False), winograd=name)(*arrays)
            rows[name][f"{channels} channels"] = error(found, wanted)
        yield from ((f"direct {window}x{window}" if name == "off" else name, row) for name, row in rows.items())


SUITES: dict[str, Callable[[Settings], Rows]] = {
    **{name: partial(race, name) for name in workloads.SUITES},
    "published": published_models,
    "int8": quantised_models,
    "any-shape": any_shape,
    "tune": tune,
    "dynamic": dynamic,
    "scaling": scaling,
    "torch-compile": torch_compile,
    "accuracy": accuracy,
}
