"""Spread counting over Dask. Tasks read their own rows, and only counters travel, in a tree."""

from collections.abc import Callable, Sequence
from typing import Any, cast

from .._core.extras import require
from .._inputs.lazy import LazyBatch
from .threads import Counting

_FAN_IN = 8


def _merged(start: Callable[[], Counting], *parts: Counting) -> Counting:
    # Into a new counter: a task that is run again, after a worker dies, must find its inputs unchanged.
    total = start()
    for part in parts:
        total.merge(part)
    return total


def tree(tasks: Sequence[Any], start: Callable[[], Counting]) -> Any:
    """The task that merges the counters of `tasks`."""
    merged = require("dask", "dask").delayed(_merged)
    while True:
        tasks = [merged(start, *tasks[first : first + _FAN_IN]) for first in range(0, len(tasks) or 1, _FAN_IN)]
        if len(tasks) == 1:
            return tasks[0]


def _count_partition(count: Callable[[Sequence[Any]], Counting], number: int, columns: Sequence[Any]) -> Counting:
    try:
        return count(columns)
    except ValueError as error:
        raise ValueError(f"In Dask partition {number}: {error}") from None


def count_lazy(batch: LazyBatch, count: Callable[[Sequence[Any]], Counting], start: Callable[[], Counting]) -> Counting:
    """Count each partition, with the scheduler that Dask is set to use."""
    task = require("dask", "dask").delayed(_count_partition)
    return cast(Counting, tree([task(count, *part) for part in enumerate(batch.partitions())], start).compute())
