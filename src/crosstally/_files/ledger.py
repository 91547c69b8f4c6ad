"""What one thread or task has counted of the files, and how all of it becomes a result."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from .._backends import choose
from .._core.labels import sorted_union
from .._core.types import Label
from .._engine.cells import Cells
from .._engine.combinations import Joint, combined
from .._engine.crossing import Crossing
from .._engine.dense import Tally
from .._engine.spec import Options
from .._engine.thresholds import binary_classes
from .._inputs.batch import Batch
from .._inputs.lookups import Classes
from .request import Part, Request, place
from .tokens import Typing, typed_keys


class Ledger:
    """If `direct`, typed labels go straight onto a tally. Otherwise their combinations wait for the end."""

    def __init__(self, request: Request, options: Options, direct: bool, expected_rows: int) -> None:
        self._request, self._options, self._expected_rows = request, options, expected_rows
        self.tally = Tally(options, padding=options.declared is None and request.weight is None) if direct else None
        self._typed, self._tokens = (Crossing(options, request.names, checked=False) for _ in range(2))
        #: For each column, a file in which each value occurs.
        self._sources: list[dict[Label | None, str]] = [{} for _ in request.keys]
        self.rows, self.notes = 0, list[str]()
        #: On a cluster, what stopped a task.
        self.error: Exception | None = None

    def take(self, part: Part) -> Iterator[float]:
        """Count a part. Whenever it can be stopped, give the bytes done since the last time."""
        done = 0.0
        for step in part.steps():
            before = done
            if isinstance(step, Batch):
                self._add(step, part.source)
            elif isinstance(step, Joint):
                self.rows += int(step.rows.sum())
                self._keep(self._tokens, step, part.source)
            elif isinstance(step, str):
                self.notes.append(step)
            else:
                done = max(done, step)
            yield part.size * (done - before)
        yield part.size * (1 - done)

    def _add(self, batch: Batch, source: str) -> None:
        backend = choose(self._options.backend, self._expected_rows)
        self.rows += batch.size
        try:
            for piece in map(batch.read, batch.blocks()):
                if self.tally:
                    self.tally.add(piece, backend)
                else:
                    for joint in self._typed.cross(piece, backend):
                        self._keep(self._typed, joint, source)
        except ValueError as error:
            if source in str(error):
                raise
            raise ValueError(f"In {source}, counting {' and '.join(batch.names.columns[:2])}: {error}") from None

    def _keep(self, crossing: Crossing, joint: Joint, source: str) -> None:
        for sources, values in zip(self._sources, joint.values, strict=True):
            sources.update({value: source for value in values if value not in sources})
        crossing.keep(joint)

    def merge(self, other: "Ledger") -> None:
        if self.tally and other.tally:
            self.tally.merge(other.tally)
        self._typed.merge(other._typed)
        self._tokens.merge(other._tokens)
        self._sources = [theirs | ours for ours, theirs in zip(self._sources, other._sources, strict=True)]
        self.rows += other.rows
        self.notes += other.notes

    def cells(self, positive: Any, text: bool | None) -> Cells:
        """Type the tokens, and apply the rules. `text` is whether typed files have text as their truth."""
        request, options, joints = self._request, self._options, [self._typed.result()]
        fractions = False
        if (tokens := self._tokens.result()) is not None:
            typing = Typing(tokens, request, options, text)
            tokens, options, positive = typing.joint, typing.options, typing.label(positive)
            tables: dict[int, dict[Any, Any]] = dict(enumerate(typing.tables()))
            if request.third is not None and not request.compared:
                tables[2] = dict(zip(tokens.values[2], typed_keys(tokens.values[2]), strict=True))
            for column, table in tables.items():
                tokens, sources = tokens.mapped(column, table.get), self._sources[column]
                self._sources[column] = {label: sources[token] for token, label in table.items()} | sources
            # Probabilities are in one column only, so a fraction that both have is a class.
            fractions = any(isinstance(label, float) for label in set(tokens.values[0]) & set(tokens.values[1]))
            joints.append(tokens)
            self.notes += typing.notes
        joint = combined([joint for joint in joints if joint is not None], options, request.names.columns)
        if request.threshold is not None:
            joint, options = _with_classes(joint, positive, options)
        declaring = options
        if fractions and options.declared is None:
            declaring = replace(options, declared=Classes(_labels(joint, request.names.sides, options)))

        def describe(column: str, position: tuple[int, ...]) -> str:
            side = request.names.index(column)
            return place(self._sources[side].get(joint.values[side][joint.codes[side][position]], ""), column)

        return Cells.resolve(joint, declaring, request.names._replace(place=describe))._replace(options=options)


def _labels(joint: Joint, sides: int, options: Options) -> tuple[Label, ...]:
    return sorted_union(v for values in joint.values[:sides] for v in values if v is not None and v != options.ignore)


def _with_classes(joint: Joint, named: Any, options: Options) -> tuple[Joint, Options]:
    """Name the two sides of the threshold."""
    classes, sides = binary_classes(named, options, lambda: _labels(joint, 1, options))
    return joint.mapped(1, dict(enumerate(sides)).get), replace(options, declared=classes)
