"""Feed the parts of a table to the engine.

Parts with types go straight to a counter. The cells of text files get their types from all the files together, so
their rows are first only grouped. The groups are then typed, and go to a counter like any other block. Clusters,
scores that are needed as they are, and rows that are listed cannot be grouped, so those pass again once they are typed.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from ..._backends import Backend, require
from ..._core.errors import InputError
from ..._core.types import Label
from ..._engine.driver.groups import Groups
from ..._engine.driver.run import Run
from ..._engine.first_rows.thresholds import FIRST_ROWS, labels_in_truth, with_two_classes
from ..._files.batches import Binding
from ..._files.replay import replayed
from ..._files.request import Part, Rows, Signal
from ..._files.text.tokens import Typing
from ..._inputs.block import Block
from ..._inputs.dimensions import ArgMax, Cut
from ..._inputs.query import Query
from .feeder import Feeder, add_batch, repeated, with_threads
from .running import Runner

if TYPE_CHECKING:
    from ..listing.lister import Lister

#: The kernels save as much time on this many bytes of text as on a row of integers.
_BYTES_FOR_A_ROW = 8
#: They save as much as on this many rows for a row that has scores to sweep or to compare, and for a small file.
_ROWS_FOR_SCORES = 8
_ROWS_FOR_A_FILE = 20_000


class TextRows:
    """The grouped rows of text files, and what their readers had to say."""

    def __init__(self, query: Query) -> None:
        self._query = query
        self.groups = Groups(query)
        self.notes: list[str] = []
        #: How often the reader of each file had to start again.
        self.restarts: dict[str, int] = {}

    def add(self, part: Part, binding: Binding, backend: Backend) -> Iterator[float]:
        groups = Groups(self._query)
        for step in part.read(binding.request):
            if isinstance(step, Rows):
                add_batch(groups, binding.batch(step, False), backend, partial(repeated, step))
            elif isinstance(step, str):
                self.notes.append(step)
            elif isinstance(step, Signal):
                groups = Groups(self._query)
                self.restarts[part.source] = self.restarts.get(part.source, 0) + 1
            else:
                yield step
        self.groups.merge(groups)

    def merge(self, other: "TextRows") -> None:
        self.groups.merge(other.groups)
        self.notes += other.notes
        self.restarts |= other.restarts


def _add_text(binding: Binding, backend: Backend, all_bytes: float, rows: TextRows, part: Part) -> Iterator[float]:
    return rows.add(part, with_threads(binding, part, all_bytes), backend.another())


def cost_of(parts: Sequence[Part], binding: Binding) -> int:
    """As `choose` takes it, as far as it is known before the rows are read."""
    # PyArrow takes about as long to decode a column as NumPy does to count one.
    columns = (len(binding.request.fields) - 1) * (1 + any(part.codings for part in parts))
    of_a_row = columns + _ROWS_FOR_SCORES * (
        binding.dimensions.keeps_scores or isinstance(binding.dimensions.model, ArgMax)
    )
    text_bytes = sum(part.size for part in parts if not part.typed)
    joined_files = sum(part.files - 1 for part in parts)
    rows = sum(part.rows or 0 for part in parts)
    return rows * of_a_row + int(text_bytes) // _BYTES_FOR_A_ROW + joined_files * _ROWS_FOR_A_FILE


def count_parts(
    parts: Sequence[Part],
    binding: Binding,
    query: Query,
    text: bool | None,
    backend: Backend,
    runner: Runner,
    lister: "Lister | None" = None,
) -> tuple[Run | None, list[str]]:
    """A counter of all the rows, if there are any, and the warnings. `text` is as for `Typing`."""
    typed = [part for part in parts if part.typed]
    untyped = [part for part in parts if not part.typed]
    all_bytes = sum(part.size for part in parts)
    known_rows = sum(part.rows or 0 for part in parts)
    dimensions = query.dimensions
    quiet = runner._replace(advance=lambda _: None)
    has_scores = dimensions.keeps_scores or isinstance(dimensions.model, ArgMax)
    is_read_twice = bool(untyped) and (has_scores or dimensions.ids is not None or lister is not None)
    grouping = binding.with_request(may_group=dimensions.axis is None)
    if is_read_twice:
        if runner.client is None:
            untyped = replayed(untyped, binding.request)
            again = iter(untyped)
            parts = [part if part.typed else next(again) for part in parts]
        runner = runner._replace(advance=partial(_halved, runner.advance))
        keys = dimensions.slices if dimensions.keys else None
        labels = dimensions.of_the_truth() if has_scores else dimensions._replace(weights=None, clusters=None)
        grouping = grouping.of(labels._replace(slices=keys))._replace(tables=None)
    on_the_host = backend.another() if binding.request.unpacks else require("numpy")
    read = runner.run(
        untyped, partial(TextRows, query), partial(_add_text, grouping.with_request(again=True), on_the_host, all_bytes)
    )
    if not (read.groups.rows or any(part.rows != 0 for part in typed)):
        return None, read.notes
    entries = read.groups.entries()
    is_read_twice |= read.groups.had_more
    typing = Typing(entries, query, text) if untyped else None
    if typing:
        query = typing.query
        entries = entries and typing.typed(entries)
    numbers = {source: number for number, source in enumerate(dict.fromkeys(part.source for part in parts))}
    is_settled = query.backend != "auto" or backend.name == "numba" or all(part.rows is not None for part in parts)
    feeder = Feeder(binding, backend.another() if is_settled else None, all_bytes, typing, read.restarts, numbers)

    def whole_truth() -> list[Label]:
        counter = quiet.run(typed, partial(Run, query.of_the_truth(), known_rows), feeder.of_the_truth().add)
        return [*counter.finish().counts.classes.labels, *(labels_in_truth(entries, query) if entries else ())]

    try:
        if isinstance(dimensions.model, Cut):
            first = () if entries else _blocks(typed, binding.with_request(again=True, is_a_glance=True), backend)
            query = with_two_classes(query, first, whole_truth)
            feeder = feeder._replace(binding=binding._replace(dimensions=query.dimensions))
        grouped = Run(query)
        if entries is not None and not is_read_twice:
            grouped.add(_with_named_sides(entries, query), backend)
    except InputError as error:
        if typing and error.row is not None:
            _raise_for_the_first_bad_row(untyped, feeder, query)
        raise
    counter = grouped
    ungrouped = parts if is_read_twice else typed
    if lister is not None:
        from .listing import listed

        counter = listed(ungrouped, feeder, query, lister, runner)
    elif ungrouped:
        counter = runner.run(ungrouped, partial(Run, query, known_rows), feeder.add)
        if entries is not None and not is_read_twice:
            counter.merge(grouped)
    return counter, [*read.notes, *(typing.notes if typing else ())]


def _with_named_sides(entries: Block, query: Query) -> Block:
    """Text is grouped before the two classes of a threshold are known, when its sides are False and True."""
    if not isinstance(cut := query.dimensions.model, Cut):
        return entries
    sides = {False: cut.negative, True: cut.positive}
    return entries._replace(models=tuple(pred.mapped(sides.get) for pred in entries.sides[1:]))


def _raise_for_the_first_bad_row(parts: Sequence[Part], feeder: Feeder, query: Query) -> None:
    """A grouped entry has no row. So count the files again, ungrouped, until the first bad row raises."""
    if isinstance(query.dimensions.model, Cut) and query.declared is None:
        # The two sides of the threshold are not known yet, so the fault is in the truth.
        query = query.of_the_truth()
        feeder = feeder.of_the_truth()
    start = partial(Run, query._replace(keep="margins"))
    Runner(1, None, lambda _: None).run(parts, start, feeder._replace(backend=require("numpy")).add)


def _halved(advance: Callable[[float], object], size: float) -> object:
    return advance(size / 2)


def _blocks(parts: Sequence[Part], binding: Binding, backend: Backend) -> Iterator[Block]:
    steps = (step for part in parts for step in part.read(binding.request) if isinstance(step, Rows))
    return (block for rows in steps for block in binding.batch(rows, True).blocks(backend, FIRST_ROWS))
