"""Count the parts of files on this machine's threads, or on a Dask cluster."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, cast

from .._core.extras import require
from .._engine.cluster import tree
from .._engine.threads import share_work
from .ledger import Ledger
from .request import Part

_CONNECT_SECONDS = 10


@contextmanager
def _progress_bar(parts: Sequence[Part], shown: bool) -> Iterator[Callable[[float], object]]:
    if not shown:
        yield lambda _: None
        return
    total, style = (
        sum(part.size for part in parts),
        "{percentage:3.0f}% |{bar}| {n_fmt}B of {total_fmt}B, {remaining} left",
    )
    with require("tqdm", "files").tqdm(
        total=total, unit_scale=True, bar_format=style, leave=False, file=sys.stderr
    ) as bar:
        yield lambda size: bar.update(min(size, total - bar.n))


def run_here(parts: Sequence[Part], start: Callable[[], Ledger], threads: int, progress: bool) -> Ledger:
    with _progress_bar(parts, progress) as advance:

        def add(ledger: Ledger, part: Part) -> Iterator[object]:
            return map(advance, ledger.take(part))

        return share_work(parts, max(1, min(threads, len(parts))), start, add, uneven=True)


def _count_part(start: Callable[[], Ledger], part: Callable[[], Part]) -> Ledger:
    ledger = start()
    try:
        for _ in ledger.take(part()):
            pass
    except (ValueError, OSError, ImportError) as error:
        # Raised in the task, it would also be logged with a traceback.
        ledger = start()
        ledger.error = error
    if ledger.tally:
        ledger.tally.trim()
    return ledger


def _when_done(size: float, ledger: Ledger) -> float | Exception:
    return ledger.error or size


def run_on_cluster(parts: Sequence[Part], start: Callable[[], Ledger], scheduler: Any, progress: bool) -> Ledger:
    distributed, delayed = require("distributed", "dask"), require("dask", "dask").delayed
    with ExitStack() as stack:
        client = scheduler
        if not isinstance(client, distributed.Client):
            client = stack.enter_context(distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False))
        advance = stack.enter_context(_progress_bar(parts, progress))
        # Dask takes a tuple apart to look for tasks in it, so each part goes as a method.
        tasks = [delayed(_count_part)(start, part._replace) for part in parts]
        markers = [delayed(_when_done)(part.size, task) for part, task in zip(parts, tasks, strict=True)]
        total, *finished = futures = client.compute([tree(tasks, start), *markers])
        stack.callback(client.cancel, futures)
        for future in distributed.as_completed(finished, loop=client.loop):
            if isinstance(size := future.result(), Exception):
                raise size
            advance(size)
        return cast(Ledger, total.result())
