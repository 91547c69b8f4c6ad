"""How calls are timed."""

import math
import time
from collections.abc import Callable, Mapping
from typing import TypeAlias

Call: TypeAlias = Callable[[], object]
READ_LIMIT = "read limit"


def wall_seconds(call: Call) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def best_times(
    calls: Mapping[str, Call], repeats: int, clock: Callable[[Call], float] = wall_seconds
) -> dict[str, float]:
    """Each call's shortest time. They take turns, so that a busy spell on the machine slows them alike."""
    best = dict.fromkeys(calls, math.inf)
    for _ in range(repeats):
        for name, call in calls.items():
            best[name] = min(best[name], clock(call))
    return best
