"""Share a batch among threads, each with its own counters."""

import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

from crosstally_kernels.plan import SINKS

from .._backends import Backend
from .._inputs.batch import COPY_ROWS, Batch
from .._sheet import Sheet
from .discovery import PADDING_ROWS, first_guess
from .options import Options
from .tally import Tally

Result = TypeVar("Result")

#: A thread is started for no fewer rows than this, and than its sheet has counters.
ROWS_PER_THREAD = 2**20
#: Unless the caller names a number of threads, their counters and buffers stay within this many bytes.
MEMORY_BUDGET = 48 * 2**20
_CONVERSION_BYTES = 32 * COPY_ROWS
_UNGUESSED_CLASSES = 256


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_shares(work: Callable[[int], Result], shares: int) -> list[Result]:
    """``[work(0), work(1), ...]``, in parallel.

    The threads live for one call, so there is no pool for a fork to break or for callers to queue on.
    """
    if shares == 1:
        return [work(0)]
    with ThreadPoolExecutor(shares - 1, "crosstally") as pool:
        others = [pool.submit(work, share) for share in range(1, shares)]
        return [work(0), *(future.result() for future in others)]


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
    """Count a batch from nothing. Of several errors, the one in the earliest block is raised."""
    # A class whose rows all weigh nothing would be trimmed with the padding.
    padding = options.declared is None and batch.weights is None and batch.size >= PADDING_ROWS
    classes = first_guess(batch, options.ignore) if padding else options.declared
    shares = thread_count(batch, options, classes.size if classes else _UNGUESSED_CLASSES)
    errors: dict[float, BaseException] = {}

    def work(share: int) -> Tally:
        tally, number = Tally(options, classes, padding), 0
        try:
            for number, block in islice(enumerate(batch.blocks(shares)), share, None, shares):
                if number > min(errors.copy(), default=math.inf):
                    break
                tally.add(batch.read(block), backend)
        except BaseException as error:  # noqa: BLE001 - raised below, once the other threads have stopped
            errors[number if isinstance(error, Exception) else -1] = error
        return tally

    tallies = run_shares(work, shares)
    if errors:
        raise errors[min(errors)]
    total = tallies.pop()
    while tallies:
        total.merge(tallies.pop())
    total.trim()
    return total
