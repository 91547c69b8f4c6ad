"""Share a batch among threads, each with its own counters."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import Protocol, Self, TypeVar

from crosstally_kernels.plan import SINKS

from .._backends import Backend
from .._core.sheet import Sheet
from .._inputs.batch import COPY_ROWS, Batch, Piece
from .._inputs.columns import Block
from .dense import Tally
from .padding import PADDING_ROWS, first_guess
from .spec import Options


class Mergeable(Protocol):
    def merge(self, other: Self) -> None: ...


class Counter(Mergeable, Protocol):
    def add(self, piece: Piece, backend: Backend) -> None: ...


Result = TypeVar("Result")
Job = TypeVar("Job")
Counting = TypeVar("Counting", bound=Mergeable)
Adding = TypeVar("Adding", bound=Counter)

#: A thread is started for no fewer rows than this, and than its sheet has counters.
ROWS_PER_THREAD = 2**20
#: Unless the caller names a number of threads, their counters and buffers stay within this many bytes.
MEMORY_BUDGET = 48 * 2**20
_CONVERSION_BYTES = 32 * COPY_ROWS
_UNGUESSED_CLASSES = 256


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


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


def thread_count(batch: Batch, options: Options, classes: int) -> int:
    counters = Sheet.counters(classes, options.counts_margins(classes))
    useful = batch.work // max(ROWS_PER_THREAD, counters)
    # A device has threads of its own, and which device is current is a setting of the calling thread.
    if useful <= 1 or options.backend == "cupy":
        return 1
    # A counter takes eight bytes, and one more in the kernel's scratch table.
    footprint = 9 * (counters + SINKS) + (0 if batch.is_view else _CONVERSION_BYTES)
    return max(1, min(useful, options.threads or min(usable_cores(), MEMORY_BUDGET // footprint)))


def tally_batch(batch: Batch, options: Options, backend: Backend) -> Tally:
    """Count a batch from nothing."""
    # A class whose rows all weigh nothing would be trimmed with the padding.
    padding = options.declared is None and batch.weights is None and batch.size >= PADDING_ROWS
    classes = first_guess(batch, options.ignore) if padding else options.declared
    shares = thread_count(batch, options, classes.size if classes else _UNGUESSED_CLASSES)
    total = share_blocks(batch, shares, backend, lambda: Tally(options, classes, padding))
    total.trim()
    return total


def share_blocks(batch: Batch, shares: int, backend: Backend, start: Callable[[], Adding]) -> Adding:
    """Count on `shares` threads, and merge. Of several errors, the one in the earliest block is raised."""

    def add(counter: Adding, block: Block) -> Iterator[None]:
        counter.add(batch.read(block), backend)
        yield

    return share_work(list(batch.blocks(shares)), shares, start, add)


def share_work(
    jobs: Sequence[Job],
    shares: int,
    start: Callable[[], Counting],
    add: Callable[[Counting, Job], Iterable[object]],
    uneven: bool = False,
) -> Counting:
    """Threads take the jobs in turn, which keeps float sums repeatable; or if `uneven`, as they become free.

    `add` yields wherever it can be stopped.
    """
    queue = iter(range(len(jobs)))
    errors: dict[float, BaseException] = {}

    def work(share: int) -> Counting:
        counter = start()
        for number in queue if uneven else range(share, len(jobs), shares):
            try:
                for _ in chain([None], add(counter, jobs[number])):
                    if number > min(errors.copy(), default=math.inf):
                        return counter
            except Exception as error:  # noqa: BLE001 - raised below, once the other threads have stopped
                errors[number] = error
        return counter

    counters = run_shares(work, shares, lambda error: errors.update({-1: error}))
    if errors:
        raise errors[min(errors)]
    total = counters.pop()
    while counters:
        total.merge(counters.pop())
    return total
