"""Races random ONNX layers against ONNX Runtime and OpenVINO on one thread, and lists them worst first."""

from __future__ import annotations

import argparse
import itertools
import math
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import onnx

from . import layers, report
from .engines import LOADERS, onnx_runtime_for
from .measuring import checked, in_turns
from .report import OURS

TOLERANCE = 1e-3
QUICK_ROUNDS = 3


@dataclass
class Outcome:
    seed: int
    layer: str
    seconds: dict[str, float] = field(default_factory=dict)
    failure: str = ""

    @property
    def ratio(self) -> float:
        """The faster peer's time over ours. A failure is the worst cliff of all."""
        return report.speedup({"seconds": self.seconds}) or 0

    def __str__(self) -> str:
        times = " ".join(f"{self.seconds.get(name, math.nan) * 1e3:8.3f}" for name in LOADERS)
        return f"{self.ratio:6.2f}x {self.seed:6} {times}  {self.layer}{self.failure and ' FAILED: ' + self.failure}"


def race(seed: int, folder: Path) -> Outcome:
    layer, path = layers.draw(seed), folder / f"layer-{seed}.onnx"
    onnx.save(layer.model(), path)
    wanted = onnx_runtime_for(path, 1)(layer.feed)
    outcome, calls = Outcome(seed, layer.description()), {}
    for name, load in LOADERS.items():
        try:
            calls[name] = checked(partial(load(path, 1), layer.feed), wanted, TOLERANCE)
        except Exception as failure:  # Each runtime has its own error types.
            if name == OURS:
                outcome.failure = str(failure).splitlines()[0]
    # Other work on the machine hardly shows in one thread's CPU time.
    outcome.seconds = in_turns(calls, QUICK_ROUNDS, time.process_time)
    # In so few rounds, a busy neighbour on the same core makes one layer in fifty look like a cliff.
    if outcome.ratio < 1:
        outcome.seconds = in_turns(calls, clock=time.process_time)
    return outcome


def search(seeds: list[int], kept: Path | None) -> Iterator[Outcome]:
    """The races run in another process, so that a crash loses only one."""
    pending = list(seeds)
    while pending:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            try:
                while pending:
                    seed = pending.pop(0)
                    with tempfile.TemporaryDirectory() as folder:
                        yield pool.submit(race, seed, kept or Path(folder)).result()
            except BrokenProcessPool:
                yield Outcome(seed, layers.draw(seed).description(), failure="the process crashed")


def main() -> int:
    parser = argparse.ArgumentParser(prog="make cliffs ARGS=", description=__doc__)
    parser.add_argument("seeds", type=int, nargs="*", help="the layers to race (default: --count of them)")
    parser.add_argument("--count", type=int, default=300)
    parser.add_argument("--first", type=int, default=0, metavar="SEED")
    parser.add_argument("--kind", action="append", choices=layers.KINDS, help="skip the seeds of other kinds")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep each model there, as layer-SEED.onnx")
    arguments = parser.parse_args()
    if arguments.count < 1:
        parser.error("--count must be at least 1")
    fitting = (s for s in itertools.count(arguments.first) if layers.kind_of(s) in (arguments.kind or layers.KINDS))
    seeds = arguments.seeds or list(itertools.islice(fitting, arguments.count))
    if arguments.keep:
        arguments.keep.mkdir(parents=True, exist_ok=True)

    outcomes = []
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TILEWRIGHT_CACHE_DIR"] = cache
        for outcome in search(seeds, arguments.keep):
            print(outcome, file=sys.stderr, flush=True)
            outcomes.append(outcome)
    outcomes.sort(key=lambda outcome: outcome.ratio)
    print(f"  Speed   Seed  Milliseconds: {', '.join(LOADERS)}", *outcomes, sep="\n")
    ratios = [outcome.ratio for outcome in outcomes]
    behind = sum(ratio < 0.8 for ratio in ratios)
    print(f"{len(ratios)} layers: median {statistics.median(ratios):.2f}x, worst {ratios[0]:.2f}x, {behind} under 0.8x")
    return int(any(outcome.failure for outcome in outcomes))


if __name__ == "__main__":
    sys.exit(main())
