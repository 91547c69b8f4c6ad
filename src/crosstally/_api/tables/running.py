"""Run the parts of files on this machine's threads, or on a Dask cluster."""

import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple, TypeAlias

from ..._core.extras import require
from ..._engine.driver.dask_tasks import Outcome, tree
from ..._engine.threads import Merging, share_work
from ..._files.request import Part

_CONNECT_SECONDS = 10
#: Adds a part to a counter. Wherever it can be stopped, it yields the share of the part that is done.
Adder: TypeAlias = Callable[[Any, Part], Iterator[float]]


class Runner(NamedTuple):
    threads: int
    #: A `distributed.Client`, or None for this machine.
    client: Any
    #: Takes the bytes that are newly done.
    advance: Callable[[float], object]

    def run(self, parts: Sequence[Part], start: Callable[[], Merging], add: Adder) -> Merging:
        """A counter that holds the parts. Of several errors, that of the earliest part is raised."""
        if self.client is not None and parts:
            return self._on_cluster(parts, start, add)
        counters = [start() for _ in range(max(1, min(self.threads, len(parts))))]

        def steps(share: int, part: Part) -> Iterator[object]:
            done = 0.0
            for now in add(counters[share], part):
                yield self.advance(part.size * max(now - done, 0))
                done = max(done, now)
            yield self.advance(part.size * (1 - done))

        return share_work(parts, counters, steps, uneven=True)

    def _on_cluster(self, parts: Sequence[Part], start: Callable[[], Merging], add: Adder) -> Merging:
        distributed = require("distributed", "dask")
        delayed = require("dask", "dask").delayed
        client = self.client
        # Dask takes a tuple apart to look for tasks in it, so each part goes as a method.
        tasks = [delayed(_count_part)(start, add, part._replace) for part in parts]
        markers = [delayed(_when_done)(number, task) for number, task in enumerate(tasks)]
        total, *finished = futures = client.compute([tree(tasks, start), *markers])
        try:
            for future in distributed.as_completed(finished, loop=client.loop):
                number, error = future.result()
                if error is not None:
                    raise next(error for _, error in (each.result() for each in finished) if error is not None)
                self.advance(parts[number].size)
            if (outcome := total.result()).error is not None:
                raise outcome.error
            return outcome.counter  # type: ignore[no-any-return]
        finally:
            client.cancel(futures)


def _count_part(start: Callable[[], Merging], add: Adder, part: Callable[[], Part]) -> Outcome:
    counter = start()
    unpadded = start()
    try:
        for _ in add(counter, part()):
            pass
        unpadded.merge(counter)
    except (ValueError, OSError, ImportError) as error:
        return Outcome(error=error)
    return Outcome(unpadded)


def _when_done(number: int, outcome: Outcome) -> tuple[int, Exception | None]:
    return number, outcome.error


@contextmanager
def runner(parts: Sequence[Part], threads: int, progress: bool, scheduler: Any) -> Iterator[Runner]:
    with ExitStack() as stack:
        client = scheduler
        if scheduler is not None and not isinstance(scheduler, (distributed := require("distributed", "dask")).Client):
            client = stack.enter_context(distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False))
        if not progress:
            yield Runner(threads, client, lambda _: None)
            return
        total = sum(part.size for part in parts)
        style = "{percentage:3.0f}% |{bar}| {n_fmt}B of {total_fmt}B, {remaining} left"
        bar = require("tqdm", "files").tqdm(
            total=total, unit_scale=True, bar_format=style, leave=False, file=sys.stderr
        )
        stack.enter_context(bar)
        # Ctrl-C in the middle of an update would leave the bar locked, so it is never drawn by the main thread.
        drawing = stack.enter_context(ThreadPoolExecutor(1, "crosstally"))

        def draw(size: float) -> None:
            bar.update(min(size, total - bar.n))

        yield Runner(threads, client, lambda size: drawing.submit(draw, size))
