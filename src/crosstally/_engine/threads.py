"""Share work among threads, each with a counter of its own."""

import math
import os
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import Protocol, Self, TypeVar


class Mergeable(Protocol):
    def merge(self, other: Self) -> None: ...


Result = TypeVar("Result")
Job = TypeVar("Job")
Merging = TypeVar("Merging", bound=Mergeable)


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def run_shares(
    work: Callable[[int], Result], shares: int, on_interrupt: Callable[[BaseException], object] = id
) -> list[Result]:
    """``[work(0), work(1), ...]``, in parallel.

    The threads live for one call, so there is no pool for a fork to break or for callers to queue on.
    """
    if shares == 1:
        return [work(0)]
    with ThreadPoolExecutor(shares - 1, "crosstally") as pool:
        try:
            others = [pool.submit(work, share) for share in range(1, shares)]
            return [work(0), *(future.result() for future in others)]
        except BaseException as error:
            # Leaving the pool waits for the others, so tell them first.
            on_interrupt(error)
            raise


def share_work(
    jobs: Sequence[Job], counters: list[Merging], add: Callable[[int, Job], Iterable[object]], uneven: bool = False
) -> Merging:
    """Run a thread for each counter, and merge them. Of several errors, that of the earliest job is raised.

    ``add(share, job)`` counts a job with ``counters[share]``, and yields wherever it can be stopped. The threads take
    the jobs in turn, which keeps float sums repeatable. If the jobs are `uneven`, they take them as they become free.
    """
    if len(jobs) == len(counters) == 1:
        deque(add(0, jobs[0]), 0)
        return counters[0]
    queue = iter(range(len(jobs)))
    shares = len(counters)
    errors: dict[float, BaseException] = {}

    def work(share: int) -> None:
        for number in queue if uneven else range(share, len(jobs), shares):
            try:
                for _ in chain([None], add(share, jobs[number])):
                    if errors and number > min(errors.copy(), default=math.inf):
                        return
            except Exception as error:  # noqa: BLE001 - raised below, once the other threads have stopped
                errors[number] = error
                return

    run_shares(work, shares, lambda error: errors.update({-1: error}))
    if errors:
        raise errors[min(errors)]
    total = counters.pop()
    while counters:
        total.merge(counters.pop())
    return total
