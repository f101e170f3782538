"""Times contenders in turns, and compares answers."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

Call = Callable[[], Any]
ROUNDS = 7
TURN_SECONDS = 0.03
# Long enough for the last contender's workers to stop spinning.
PAUSE_SECONDS = 0.015


def _turn(call: Call) -> float:
    time.sleep(PAUSE_SECONDS)
    least, calls, end = float("inf"), 0, time.perf_counter() + TURN_SECONDS
    # A first call finds the caches cold, which matters unless it is very long.
    while calls < (1 if least > 0.2 and calls else 2) or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        least, calls = min(least, time.perf_counter() - start), calls + 1
    return least


def in_turns(calls: Mapping[str, Call]) -> dict[str, float]:
    """Seconds per call: the median over the rounds of each turn's fastest call."""
    rounds = [{name: _turn(call) for name, call in calls.items()} for _ in range(ROUNDS)]
    return {name: statistics.median(times[name] for times in rounds) for name in calls}


def error(found: Any, wanted: Any) -> float:
    """The largest difference over the largest wanted magnitude."""
    difference = np.abs(np.asarray(found, np.float64).reshape(wanted.shape) - wanted).max()
    return float(np.nan_to_num(difference / np.abs(wanted).max(), nan=np.inf))


def checked(call: Call, wanted: Any, tolerance: float) -> Call:
    for _ in range(2):  # A second call would see what the first left behind.
        if (found := error(call(), wanted)) > tolerance:
            raise ValueError(f"wrong answer, with error {found:.1e}")
    return call
