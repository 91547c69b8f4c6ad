"""Feed the parts of files to the engine.

Parts with types go straight to a counter. The cells of text files get their types from all the files together, so
their rows are first only grouped. The groups are then typed, and go to a counter like any other block.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from .._backends import Backend, choose, require
from .._core.errors import InputError
from .._core.types import Label
from .._engine.combinations import Combinations
from .._engine.dispatch import Counter, new_counter
from .._engine.spec import CountSpec
from .._engine.thresholds import for_truth, labels_in_truth, truth_only, with_two_classes
from .._inputs.batch import Batch
from .._inputs.block import Block
from .request import Part, Request, Signal, in_files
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
            if isinstance(step, Batch):
                _add_batch(combinations, step, backend)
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


def _add_batch(counter: Counter, batch: Batch, backend: Backend, change: Any = None) -> None:
    try:
        for block in batch.blocks(backend):
            counter.add(change(block) if change else block, backend)
    except InputError as error:
        raise in_files(error, batch.given.names) from None


def _add_text(request: Request, all_bytes: float, rows: TextRows, part: Part) -> Iterator[float]:
    # Files are read side by side too, so each gets its share of the threads.
    return rows.add(part, request._replace(threads=max(1, round(request.threads * part.size / max(all_bytes, 1)))))


def _add_typed(request: Request, backend_name: str, change: Any, counter: Counter, part: Part) -> Iterator[float]:
    backend = require(backend_name)
    for step in part.read(request):
        if isinstance(step, Batch):
            _add_batch(counter, step, backend, change)
        elif isinstance(step, float):
            yield step


def count_parts(
    parts: Sequence[Part], request: Request, spec: CountSpec, positive: Any, text: bool | None, runner: Runner
) -> tuple[Counter | None, list[str]]:
    """A counter of all the rows, if there are any, and the warnings. `text` is whether a typed truth is text."""
    typed, untyped = [part for part in parts if part.rows is not None], [part for part in parts if part.rows is None]
    typed_rows = sum(part.rows or 0 for part in typed)
    backend, request = choose(spec.backend, typed_rows), request._replace(ignore=spec.ignore)
    add_text = partial(_add_text, request, sum(part.size for part in untyped))
    read = runner.run(untyped, partial(TextRows, spec), add_text)
    if not (typed_rows or read.combinations.rows):
        return None, read.notes
    entries = read.combinations.counts()
    typing = Typing(entries, request, spec, text) if untyped else None
    if typing:
        spec, positive, entries = typing.spec, typing.label(positive), entries and typing.typed(entries)

    def count_typed(spec: CountSpec, runner: Runner, change: Any = None) -> Counter:
        add = partial(_add_typed, request, backend.name, change)
        return runner.run(typed, partial(new_counter, spec, typed_rows), add)

    def whole_truth() -> list[Label]:
        counter = count_typed(for_truth(spec), runner._replace(advance=lambda _: None), truth_only)
        return [*counter.counts().classes.labels, *(labels_in_truth(entries, spec) if entries else ())]

    try:
        if request.threshold is not None:
            first = () if entries else _blocks(typed[:1], request, backend)
            threshold, spec = with_two_classes(request.threshold, positive, spec, first, whole_truth)
            request = request._replace(threshold=threshold)
            if entries is not None:
                entries = entries._replace(
                    pred=entries.keys[1].mapped({False: threshold.negative, True: threshold.positive}.get)
                )
        of_text = new_counter(spec)
        if entries is not None:
            of_text.add(entries, backend)
    except InputError as error:
        if typing and error.row is not None:
            # If the two sides of a threshold are not known yet, the fault is in the truth.
            is_settled = request.threshold is None or spec.declared is not None
            _find_the_row(untyped, request, spec if is_settled else for_truth(spec), typing, read.restarts, is_settled)
        raise
    counter = count_typed(spec, runner) if typed else of_text
    if typed and entries:
        counter.merge(of_text)
    return counter, [*read.notes, *(typing.notes if typing else ())]


def _blocks(parts: Sequence[Part], request: Request, backend: Backend) -> Iterator[Block]:
    return (
        block
        for part in parts
        for step in part.read(request)
        if isinstance(step, Batch)
        for block in step.blocks(backend)
    )


def _find_the_row(
    parts: Sequence[Part], request: Request, spec: CountSpec, typing: Typing, restarts: dict[str, int], whole: bool
) -> None:
    """A grouped entry has no row. So count the files again, ungrouped, until the first bad row raises."""
    counter, backend = new_counter(replace(spec, keep="margins")), require("numpy")
    for part in parts:
        void = restarts.get(part.source, 0)
        for step in part.read(request):
            void -= isinstance(step, Signal)
            if isinstance(step, Batch) and not void:
                _add_batch(counter, step, backend, lambda b: typing.typed(b) if whole else truth_only(typing.typed(b)))
