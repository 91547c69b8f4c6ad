"""Share work among threads, each with a counter of its own."""

import math
import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from queue import SimpleQueue
from typing import Any, Protocol, Self, TypeVar


class Mergeable(Protocol):
    def merge(self, other: Self) -> None: ...


Result = TypeVar("Result")
Job = TypeVar("Job")
Merging = TypeVar("Merging", bound=Mergeable)
#: A job that is ahead of its turn waits once it has this many results.
_RESULTS_AHEAD = 64
_END = object()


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


def in_turn(
    jobs: Sequence[Job], work: Callable[[Job], Iterable[Result]], threads: int
) -> Generator[tuple[Job, Result], None, None]:
    """Each job's results or its error, in order, while threads work ahead. Closing this stops them."""
    if min(threads, len(jobs)) < 2:
        yield from ((job, result) for job in jobs for result in work(job))
        return
    is_stopped = threading.Event()

    def run(job: Job, results: SimpleQueue[Any], room: threading.Semaphore) -> None:
        try:
            for result in () if is_stopped.is_set() else work(job):
                results.put(result)
                room.acquire()
                if is_stopped.is_set():
                    return
        finally:
            results.put(_END)

    started: deque[tuple[Any, SimpleQueue[Any], threading.Semaphore]] = deque()
    with ThreadPoolExecutor(threads, "crosstally") as pool:
        try:
            for number, job in enumerate(jobs):
                for later in jobs[number + len(started) : number + 2 * threads]:
                    channel = SimpleQueue[Any](), threading.Semaphore(_RESULTS_AHEAD)
                    started.append((pool.submit(run, later, *channel), *channel))
                future, results, room = started[0]
                while (result := results.get()) is not _END:
                    room.release()
                    yield job, result
                future.result()
                started.popleft()
        finally:
            is_stopped.set()
            for _, _, room in started:
                room.release()
