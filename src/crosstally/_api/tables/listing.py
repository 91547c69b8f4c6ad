"""Count the parts of a table in their order, while a lister picks rows from them."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np

from ..._core.errors import InputError
from ..._engine.driver.run import Run
from ..._engine.threads import in_turn
from ..._files.batches import in_files
from ..._files.request import Part, Request, Rows
from ..._inputs.query import Query
from ..listing.lister import NO_ROW, Found, Lister, Shown
from .feeder import Feeder
from .running import Runner


class _Progress(NamedTuple):
    """What one block of a part has given."""

    found: Found
    #: The rows of the part so far. None where the rows bring their own numbers.
    rows: int | None
    #: Whether no later row of the table comes before these.
    is_in_order: bool


def _shown_columns(rows: Rows, request: Request) -> dict[str, object]:
    columns = dict(zip(request.fields, rows.columns, strict=True))
    return {field.name: columns[field] for field in request.shown}


def listed(parts: Sequence[Part], feeder: Feeder, query: Query, lister: Lister, runner: Runner) -> Run:
    """A run of the rows that were read. If the lister stops early, it may also hold some that came after."""
    runs: dict[int, Run] = {}

    def progress_of(number: int) -> Iterator[_Progress | float]:
        run = runs[number] = Run(query)
        done = 0
        for step in feeder.batches(parts[number]):
            if isinstance(step, float):
                yield step
                continue
            rows, batch, backend = step
            shown = Shown(_shown_columns(rows, feeder.binding.request), done, not parts[number].typed)
            if rows.numbers is not None:
                shown = shown._replace(numbers=rows.numbers)
            elif rows.origin.kind == "id":
                shown = shown._replace(numbers=np.broadcast_to(NO_ROW, rows.size))
            done += rows.size
            try:
                for region in batch.regions(backend.block_rows):
                    block = feeder.changed(batch.read(region, backend, with_scores=True), parts[number])
                    run.add(block._replace(scores=()), backend)
                    found = lister.find(batch, region, block, run.classes, query, backend, shown)
                    yield _Progress(found, done if isinstance(shown.numbers, int) else None, rows.numbers is None)
            except InputError as error:
                raise in_files(error, batch.dimensions, batch.given.origin) from None

    lister.restart()
    total = Run(query)
    rows_before = 0
    rows_of_part = 0
    current = 0
    share = 0.0
    with closing(in_turn(range(len(parts)), progress_of, runner.threads)) as everything:
        for number, step in everything:
            for finished in range(current, number):
                rows_before += parts[finished].rows or rows_of_part
                runner.advance(parts[finished].size * (1 - share))
                total.merge(runs.pop(finished))
                rows_of_part = 0
                share = 0.0
            current = number
            if isinstance(step, float):
                runner.advance(parts[number].size * max(step - share, 0))
                share = max(share, step)
                continue
            rows_of_part = step.rows or 0
            lister.keep(step.found, rows_before if step.rows is not None else 0)
            if step.is_in_order and lister.is_done(query):
                break
    # A part that lies further on may have failed, unseen.
    for number in [current] if lister.has_stopped else sorted(runs):
        total.merge(runs[number])
    return total
