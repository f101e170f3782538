"""Times contenders in turns, and compares answers."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

Call = Callable[[], Any]
Clock = Callable[[], float]
# A busy neighbour on the same core slows whole turns by a third.
ROUNDS = 21
TURN_SECONDS = 0.03
# Long enough for the last contender's workers to stop spinning.
PAUSE_SECONDS = 0.015
# A contender that is this slow, and far behind, gets one turn.
SLOW_SECONDS = 0.2


def _turn(call: Call, clock: Clock) -> float:
    time.sleep(PAUSE_SECONDS)
    times: list[float] = []
    # A first call finds the caches cold, which matters unless it is very long.
    while sum(times) < TURN_SECONDS or (len(times) < 2 and times[0] < SLOW_SECONDS):
        start = clock()
        call()
        times.append(clock() - start)
    return min(times)


def in_turns(calls: Mapping[str, Call], rounds: int = ROUNDS, clock: Clock = time.perf_counter) -> dict[str, float]:
    """Seconds per call: the median over the rounds of each turn's fastest call."""
    turns = {name: [_turn(call, clock)] for name, call in calls.items()}
    least = min((times[0] for times in turns.values()), default=0)
    for _ in range(rounds - 1):
        for name, call in calls.items():
            if turns[name][0] < max(SLOW_SECONDS, 4 * least):
                turns[name].append(_turn(call, clock))
    return {name: statistics.median(times) for name, times in turns.items()}


def error(found: Any, wanted: Any) -> float:
    """The largest difference over the largest finite magnitude that is wanted. Equal infinities do not differ."""
    found = np.asarray(found, np.float64).reshape(wanted.shape)
    differs = found != wanted
    difference = np.abs(found[differs] - wanted[differs]).max(initial=0)
    return float(np.nan_to_num(difference / np.abs(wanted[np.isfinite(wanted)]).max(initial=0), nan=np.inf))


def checked(call: Call, wanted: Any, tolerance: float) -> Call:
    if (found := error(call(), wanted)) > tolerance:
        raise ValueError(f"wrong answer, with error {found:.1e}")
    return call
