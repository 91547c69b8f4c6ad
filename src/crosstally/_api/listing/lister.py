"""Goes along with a count, and lists the rows of some of its cells."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..._backends import Backend, choose
from ..._core.axis import Axis
from ..._core.errors import InputError, show
from ..._core.types import Array
from ..._engine.driver.arrays import AnyBatch
from ..._engine.picking import Cells, Picked, Wanted
from ..._engine.threads import in_turn, usable_cores
from ..._inputs.batch import Batch
from ..._inputs.block import Block
from ..._inputs.columns import Region
from ..._inputs.dimensions import Cut
from ..._inputs.query import Query
from .columns import as_cells, taken
from .kept import ROW, Kept, Piece, in_order

#: In place of the number of a row that has none, as in Spark.
NO_ROW = -1
_ROWS_AT_A_TIME = 2**20


class Shown(NamedTuple):
    """What a source gives beside a batch."""

    #: By the names that they are to have.
    columns: Mapping[str, Any]
    #: The number of the first row, or one for each.
    numbers: int | Array = 0
    are_cells: bool = False


class Found(NamedTuple):
    """For each of a lister's lists, from one block."""

    pieces: Sequence[Piece]
    #: The rows that were picked, of which a piece may have only the best.
    sizes: Sequence[int]


class Lister:
    """`find` may run on any thread. One thread gives its results to `keep`, in the order of the rows."""

    def __init__(self, wanted: Sequence[Wanted], limit: int | None, scratch: Path | None = None) -> None:
        self._wanted = wanted
        self._limit = limit
        self._scratch = scratch
        #: Whether the source may stop once the lists are full, and whether it has.
        self.may_stop = True
        self.has_stopped = False
        self.restart()

    def restart(self) -> None:
        self.lists = [Kept(self._limit, self._scratch) for _ in self._wanted]
        self.has_stopped = False

    def find(
        self, batch: Batch, region: Region, block: Block, classes: Axis, query: Query, backend: Backend, shown: Shown
    ) -> Found:
        cells = Cells(block, classes, query, backend)
        picks = list(map(cells.pick, self._wanted))
        pieces = [self._piece(picked, batch, region, classes, query, shown) for picked in picks]
        return Found(pieces, [len(picked.rows) for picked in picks])

    def _piece(self, picked: Picked, batch: Batch, region: Region, classes: Axis, query: Query, shown: Shown) -> Piece:
        rows, positions = batch.rows_and_positions(region, picked.rows)
        if isinstance(shown.numbers, int):
            numbers = rows + shown.numbers
        else:
            numbers = shown.numbers[rows]
        columns = {ROW: numbers}
        if positions is not None:
            columns["position"] = positions
        keys = [*_doubts(picked, query), *columns.values()]
        best: Any = slice(None)
        if self._limit is not None:
            best = in_order(keys, self._limit)

        columns = {name: values[best] for name, values in columns.items()}
        columns |= {"truth": _labels_at(classes, picked.truth[best]), "pred": _labels_at(classes, picked.pred[best])}
        if picked.scores is not None:
            columns["score"] = picked.scores[best]
        others = {_free_name(name, columns): taken(column, rows[best]) for name, column in shown.columns.items()}
        if not shown.are_cells:
            return Piece(columns | others, [key[best] for key in keys])
        cells = {name: as_cells(column) for name, column in others.items()}
        return Piece(columns | cells, [key[best] for key in keys], list(cells))

    def keep(self, found: Found, rows_before: int = 0) -> None:
        for kept, piece, size in zip(self.lists, found.pieces, found.sizes, strict=True):
            if rows_before:
                piece = _moved(piece, rows_before)
            kept.add(piece, size)

    def is_done(self, query: Query) -> bool:
        """For rows that come in their order. Any later row may have a more confident score."""
        self.has_stopped = (
            self.may_stop and not query.dimensions.has_scores and all(kept.is_full for kept in self.lists)
        )
        return self.has_stopped

    def list_arrays(self, batch: AnyBatch, query: Query, classes: Axis, columns: Mapping[str, Any]) -> None:
        """For rows that have been counted, and have these classes."""
        if not isinstance(batch, Batch):
            raise InputError(
                "The rows behind a count are listed on this machine, but these are on a device or in Dask.",
                "fetch the columns, as with .cpu() or .compute()",
                "name the files that hold them in data=",
            )
        for name, column in columns.items():
            if len(column) != batch.rows:
                raise InputError(f"The column {show(name)} has {len(column):,} rows, but the truth has {batch.rows:,}.")
        self.restart()
        backend = choose(query.backend, batch.cost)
        shown = Shown(columns)

        def found_in(region: Region) -> Iterator[Found]:
            own = backend.another()
            yield self.find(batch, region, batch.read(region, own, with_scores=True), classes, query, own, shown)

        regions = list(batch.regions(backend.block_rows, most=_ROWS_AT_A_TIME))
        are_in_order = batch.order == sorted(batch.order)
        with closing(in_turn(regions, found_in, query.threads or usable_cores())) as everything:
            for _, found in everything:
                self.keep(found)
                if are_in_order and self.is_done(query):
                    break
        # The count itself has seen every row.
        self.has_stopped = False


def _doubts(picked: Picked, query: Query) -> list[Array]:
    """Keys that put the most confident first, and last the rows without a score."""
    if picked.scores is None:
        return []
    scores = picked.scores.astype(np.float64)
    model = query.dimensions.model
    keys = [-scores]
    if isinstance(model, Cut):
        thresholds = model.threshold
        with np.errstate(invalid="ignore"):
            # Far below a threshold, distances round to the same number although the scores differ.
            keys = [-abs(scores - thresholds), np.where(scores >= thresholds, -scores, scores)]
    return [np.where(np.isnan(key), np.inf, key) for key in keys]


def _labels_at(classes: Axis, positions: Array) -> Array:
    """Text and None are objects."""
    is_answered = positions < classes.size
    if isinstance(classes.labels, range) and is_answered.all():
        return np.asarray(classes.labels.start + positions * classes.labels.step)
    labels = np.array(classes.labels, object if classes.is_text else None)
    if is_answered.all():
        return np.asarray(labels[positions])
    return np.asarray(np.append(labels.astype(object), [None])[positions])


def _free_name(name: str, own: Mapping[str, Any]) -> str:
    if name in own:
        return f"{name}_column"
    return name


def _moved(piece: Piece, rows: int) -> Piece:
    numbers = piece.columns[ROW] + rows
    keys = list(piece.keys)
    keys[-1 - ("position" in piece.columns)] = numbers
    return piece._replace(columns={**piece.columns, ROW: numbers}, keys=keys)
