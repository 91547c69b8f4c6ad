"""How calls are timed."""

import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple, TypeAlias, TypeVar

Call: TypeAlias = Callable[[], object]
READ_LIMIT = "read limit"


class Timing(NamedTuple):
    seconds: float
    #: The part of those that went to copies between the host and a device.
    transfer_seconds: float = 0.0


Time = TypeVar("Time", float, Timing)


def wall_seconds(call: Call) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def best_of_turns(timers: Mapping[str, Callable[[], Time]], repeats: int) -> dict[str, Time]:
    """Each timer's shortest time. They take turns, so that a busy spell on the machine slows them alike."""
    turns = [{name: timer() for name, timer in timers.items()} for _ in range(repeats)]
    return {name: min(turn[name] for turn in turns) for name in timers}


def best_times(
    calls: Mapping[str, Call], repeats: int, clock: Callable[[Call], float] = wall_seconds
) -> dict[str, float]:
    """For calls that do not time themselves."""
    return best_of_turns({name: partial(clock, call) for name, call in calls.items()}, repeats)
