"""Spread counting over Dask. Tasks read their own rows, and only runs travel, in a tree."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ..._core.errors import InputError
from ..._core.extras import require
from ..._inputs.given import Given
from ..._inputs.lazy import LazyBatch
from ..threads import Merging

_FAN_IN = 8


@dataclass
class Outcome:
    """What some tasks came to. They return their errors, so that the first can be raised and Dask logs none."""

    counter: Any = None
    error: Exception | None = None
    #: The rows behind it, where later tasks cannot know how many come before theirs.
    rows: int = 0


def _merged(start: Callable[[], Merging], *outcomes: Outcome) -> Outcome:
    errors = []
    rows = 0
    for outcome in outcomes:
        if (error := outcome.error) is not None:
            errors.append(error._moved(rows) if isinstance(error, InputError) else error)
        rows += outcome.rows
    if errors:
        return Outcome(error=errors[0], rows=rows)
    # Into a new run: a task that is run again, after a worker dies, must find its inputs unchanged.
    total = start()
    for outcome in outcomes:
        total.merge(outcome.counter)
    return Outcome(total, rows=rows)


def tree(tasks: Sequence[Any], start: Callable[[], Merging]) -> Any:
    """The task that merges the outcomes of `tasks`."""
    merged = require("dask", "dask").delayed(_merged)
    while True:
        tasks = [merged(start, *tasks[first : first + _FAN_IN]) for first in range(0, len(tasks) or 1, _FAN_IN)]
        if len(tasks) == 1:
            return tasks[0]


def _count_partition(count: Callable[[Given], Any], are_frames: bool, given: Given) -> Outcome:
    try:
        return Outcome(count(given), rows=len(next(iter(given.data.values()))) if are_frames else 0)
    except InputError as error:
        return Outcome(error=error)


def count_lazy(batch: LazyBatch, count: Callable[[Given], Merging], start: Callable[[], Merging]) -> Merging:
    """Count each partition, with the scheduler that Dask is set to use."""
    task = require("dask", "dask").delayed(_count_partition)
    outcome = tree([task(count, batch.are_frames, part) for part in batch.partitions()], start).compute()
    if outcome.error is not None:
        raise outcome.error
    return outcome.counter  # type: ignore[no-any-return]
