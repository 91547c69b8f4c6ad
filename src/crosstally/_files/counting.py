"""Feed the parts of a table to the engine.

Parts with types go straight to a counter. The cells of text files get their types from all the files together, so
their rows are first only grouped. The groups are then typed, and go to a counter like any other block. Scores that
are needed as they are cannot be grouped, so for those the text is read a second time, once its truth is typed.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from .._backends import Backend, choose, require
from .._core.errors import InputError
from .._core.types import Label
from .._engine.combinations import Combinations
from .._engine.dispatch import Counter, new_counter
from .._engine.spec import CountSpec
from .._engine.thresholds import for_truth, labels_in_truth, truth_only, with_two_classes
from .._inputs.batch import Batch
from .._inputs.block import Block
from .batches import as_batch, in_files
from .request import Part, Request, Role, Rows, Signal
from .running import Runner
from .tokens import Typing


class TextRows:
    """The grouped rows of text files, and what their readers had to say."""

    def __init__(self, spec: CountSpec) -> None:
        self._spec, self.combinations = spec, Combinations(spec)
        self.notes: list[str] = []
        #: How often the reader of each file had to start again.
        self.restarts: dict[str, int] = {}

    def add(self, part: Part, request: Request) -> Iterator[float]:
        # Parsing takes far longer than counting, so Numba would not repay its loading.
        combinations, backend = Combinations(self._spec), require("numpy")
        for step in part.read(request):
            if isinstance(step, Rows):
                _add_batch(combinations, as_batch(step, request, False), backend)
            elif isinstance(step, str):
                self.notes.append(step)
            elif isinstance(step, Signal):
                combinations = Combinations(self._spec)
                self.restarts[part.source] = self.restarts.get(part.source, 0) + 1
            else:
                yield step
        self.combinations.merge(combinations)

    def merge(self, other: "TextRows") -> None:
        self.combinations.merge(other.combinations)
        self.notes += other.notes
        self.restarts |= other.restarts


def _add_batch(counter: Counter, batch: Batch, backend: Backend, *changes: Callable[[Block], Block]) -> None:
    try:
        for block in batch.blocks(backend):
            # The parts are read apart, so positions along an axis are found like any other slices.
            block = block.with_slices()
            for change in changes:
                block = change(block)
            counter.add(block, backend)
    except InputError as error:
        raise in_files(error, batch.given.names) from None


def _with_threads(request: Request, part: Part, all_bytes: float) -> Request:
    """Files are read side by side too, so each gets its share of the threads."""
    return request._replace(threads=max(1, round(request.threads * part.size / max(all_bytes, 1))))


def _add_text(request: Request, all_bytes: float, rows: TextRows, part: Part) -> Iterator[float]:
    return rows.add(part, _with_threads(request, part, all_bytes))


class _Feeder(NamedTuple):
    """Adds the rows of a part to a counter, ungrouped."""

    request: Request
    #: The name of a backend, or "auto" to choose as the rows come.
    backend: str
    all_bytes: float
    typing: Typing | None
    restarts: Mapping[str, int]
    changes: tuple[Callable[[Block], Block], ...] = ()

    def add(self, counter: Counter, part: Part) -> Iterator[float]:
        void, backends = self.restarts.get(part.source, 0), dict[str, Backend]()
        changes = self.changes if part.typed or self.typing is None else (self.typing.typed, *self.changes)
        for step in part.read(_with_threads(self.request, part, self.all_bytes)):
            void -= isinstance(step, Signal)
            if isinstance(step, Rows) and not void:
                batch = as_batch(step, self.request, part.typed)
                backend = choose(self.backend, batch.cost)
                _add_batch(counter, batch, backends.setdefault(backend.name, backend), *changes)
            elif isinstance(step, float):
                yield step


def count_parts(
    parts: Sequence[Part], request: Request, spec: CountSpec, positive: Any, text: bool | None, runner: Runner
) -> tuple[Counter | None, list[str]]:
    """A counter of all the rows, if there are any, and the warnings. `text` is whether a typed truth is text."""
    typed, untyped = [part for part in parts if part.typed], [part for part in parts if not part.typed]
    all_bytes, known_rows = sum(part.size for part in parts), sum(part.rows or 0 for part in parts)
    cost = known_rows * (len(request.fields) - 1 + 8 * request.swept)
    backend = choose(spec.backend, cost)
    twice, quiet = request.keeps_scores and bool(untyped), runner._replace(advance=lambda _: None)
    if twice:
        runner = runner._replace(advance=partial(_halved, runner.advance))
    grouping = (request.without_scores() if twice else request)._replace(again=True)
    read = runner.run(untyped, partial(TextRows, spec), partial(_add_text, grouping, all_bytes))
    if not (read.combinations.rows or any(part.rows != 0 for part in typed)):
        return None, read.notes
    entries = read.combinations.counts()
    typing = Typing(entries, request, spec, text) if untyped else None
    if typing:
        spec, positive, entries = typing.spec, typing.label(positive), entries and typing.typed(entries)
    is_known = all(part.rows is not None for part in parts)
    feeder = _Feeder(request, backend.name if is_known else spec.backend, all_bytes, typing, read.restarts)

    def whole_truth() -> list[Label]:
        add = feeder._replace(request=request._replace(again=True), changes=(truth_only,)).add
        counter = quiet.run(typed, partial(new_counter, for_truth(spec), known_rows), add)
        return [*counter.counts().classes.labels, *(labels_in_truth(entries, spec) if entries else ())]

    try:
        if request.threshold is not None:
            first = () if entries else _blocks(typed[:1], request._replace(again=True), backend)
            threshold, spec = with_two_classes(request.threshold, positive, spec, first, whole_truth)
            feeder = feeder._replace(request=request._replace(threshold=threshold))
            if entries is not None and not twice:
                keys, sides = entries.keys, {False: threshold.negative, True: threshold.positive}
                for slot in request.slots(Role.SCORE):
                    keys[slot] = keys[slot].mapped(sides.get)
                entries = entries.with_keys(keys)
        of_text = new_counter(spec)
        if entries is not None and not twice:
            of_text.add(entries, backend)
    except InputError as error:
        if typing and error.row is not None:
            # If the two sides of a threshold are not known yet, the fault is in the truth.
            if request.threshold is not None and spec.declared is None:
                spec, feeder = for_truth(spec), feeder._replace(changes=(truth_only,))
            # A grouped entry has no row. So count the files again, ungrouped, until the first bad row raises.
            local = Runner(1, None, quiet.advance)
            local.run(
                untyped, partial(new_counter, replace(spec, keep="margins")), feeder._replace(backend="numpy").add
            )
        raise
    counter, ungrouped = of_text, parts if twice else typed
    if ungrouped:
        counter = runner.run(ungrouped, partial(new_counter, spec, known_rows), feeder.add)
        if entries is not None and not twice:
            counter.merge(of_text)
    return counter, [*read.notes, *(typing.notes if typing else ())]


def _halved(advance: Callable[[float], object], size: float) -> object:
    return advance(size / 2)


def _blocks(parts: Sequence[Part], request: Request, backend: Backend) -> Iterator[Block]:
    steps = (step for part in parts for step in part.read(request) if isinstance(step, Rows))
    return (block for rows in steps for block in as_batch(rows, request, True).blocks(backend))
