"""Count the combinations of three columns: slices, or two models. Memory follows the combinations that occur."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from crosstally_kernels.plan import SINKS, Plan, Rows

from .._backends import Backend, choose
from .._backends.numpy_backend import bad_weights
from .._core.sheet import Sheet
from .._core.types import Array, Label
from .._inputs.batch import Batch, Names, Piece
from .._inputs.codes import Codes
from .._inputs.lookups import Classes, bit_pattern
from .cells import review_joint
from .combinations import Joint, checked_weights, combined
from .review import Verdict, judge, predictions, review, weight_error
from .spec import Options
from .threads import share_blocks, thread_count

#: The most counters that a kernel is given, and the most rows that are sorted at a time.
STRETCH = 2**22
_FIRST_LOOK, _SMALL_SHEET, _PENDING = 2**14, 2**16, 2**18


class Crossing:
    """A running `Joint`. If `checked`, a bad label raises at once, with its position."""

    def __init__(self, options: Options, names: Names, checked: bool = True) -> None:
        self.options, self.names, self._checked = options, names, checked
        self._classes = options.declared or Classes(())
        self._joints: list[Joint] = []
        self._held = self._pending = 0
        #: For columns of these dtypes, the lowest and highest value met in each.
        self._bounds: dict[tuple[np.dtype, ...], list[tuple[int, int]]] = {}

    def add(self, piece: Piece, backend: Backend) -> None:
        for joint in self.cross(piece, backend):
            self.keep(joint)

    def keep(self, joint: Joint) -> None:
        self._joints.append(joint)
        self._pending += len(joint.rows) + 100
        if self._pending > max(self._held, _PENDING):
            self.result()

    def merge(self, other: "Crossing") -> None:
        for joint in other._joints:
            self.keep(joint)

    def result(self) -> Joint | None:
        if not self._joints:
            return None
        joint = combined(self._joints, self.options, self.names.columns)
        self._joints, self._held, self._pending = [joint], len(joint.rows), 0
        return joint

    def cross(self, piece: Piece, backend: Backend) -> Iterator[Joint]:
        """The combinations in a piece, for the caller to `keep`."""
        piece = piece._replace(pred=predictions(piece, self._classes))
        while piece.size:
            joint, done = self._count(piece if piece.weights is None else self._with_sound_weights(piece), backend)
            if self._checked:
                self._check(joint, piece.part(0, done))
            yield joint
            piece = piece.part(done)

    def _check(self, joint: Joint, piece: Piece) -> None:
        try:
            review_joint(joint, self.options, self.names)
        except ValueError:
            # Only the rows know where it was.
            for start in range(0, piece.size, STRETCH):
                review(piece.part(start, start + STRETCH), self._classes, self.options)
            raise

    def _with_sound_weights(self, piece: Piece) -> Piece:
        """The first rows, with a weight of 0 on those that are skipped."""
        piece = piece.part(0, STRETCH)
        assert piece.weights is not None
        if (bad := bad_weights(piece.weights)).any():
            if not self._checked:
                row = int(bad.argmax())
                place = piece.batch.names.place(self.names.weights, piece.position(row))
                raise weight_error(place, piece.weights[row].item())
            review(piece, self._classes, self.options)
        unused = bad if piece.where is None else bad | ~piece.where
        return piece._replace(weights=checked_weights(np.where(unused, 0, piece.weights)))

    def _count(self, piece: Piece, backend: Backend) -> tuple[Joint, int]:
        """The combinations in the first rows of a piece, and how many rows those are."""
        key = tuple(column.values.dtype for column in _columns(piece))
        bounds = self._bounds.pop(key, None) or _bounds(piece.part(0, _FIRST_LOOK))
        if (counted := _by_kernel(piece, bounds, backend)) is not None:
            joint, done = counted
            if done < piece.size:
                # The kernel halted at a value out of bounds, so they grow to hold the rows that follow.
                more = _bounds(piece.part(done, done + STRETCH))
                bounds = [(min(a[0], b[0]), max(a[1], b[1])) for a, b in zip(bounds, more, strict=True)]
            self._bounds[key] = bounds
            return self._without_junk(joint), done
        piece = piece.part(0, STRETCH)
        kept = slice(None) if piece.where is None else piece.where
        columns = [Codes(column.values[kept], column.dictionary) for column in _columns(piece)]
        weights = None if piece.weights is None else piece.weights[kept]
        rows = Joint.of(columns, np.broadcast_to(np.int64(1), len(columns[0].values)), weights)
        return combined([self._without_junk(rows)], self.options, self.names.columns), piece.size

    def _without_junk(self, joint: Joint) -> Joint:
        """Unknown predictions that `invalid=` excuses are all alike, however many spellings they have."""
        if self._checked and self.options.declared and self.options.invalid != "raise":
            for column in range(1, self.names.sides):
                joint = joint.mapped(column, self._unless_invalid)
        return joint

    def _unless_invalid(self, value: Label | None) -> Label | None:
        return None if judge(value, False, self._classes, self.options) == Verdict.INVALID else value


def _columns(piece: Piece) -> list[Codes]:
    return [column for column in (piece.truth, piece.pred, piece.third) if isinstance(column, Codes)]


def _integers(column: Codes) -> Array:
    return column.values.view(np.uint8) if column.values.dtype.kind == "b" else column.values


def _bounds(piece: Piece) -> list[tuple[int, int]]:
    return [(int(values.min()), int(values.max())) for values in map(_integers, _columns(piece))]


def _by_kernel(piece: Piece, bounds: Sequence[tuple[int, int]], backend: Backend) -> tuple[Joint, int] | None:
    """The combinations up to the first value out of bounds, and their rows. None if the bounds are too wide."""
    truth, pred, third = ((bit_pattern(low), high - low) for low, high in [*bounds, (0, 0)][:3])
    k, groups = max(truth[1], pred[1]) + 1, third[1] + 1
    stray = groups * Sheet.counters(k, False)
    if stray > max(min(piece.size, STRETCH), _SMALL_SHEET):
        return None
    columns, plan = _columns(piece), Plan(k, stray, *truth, 0, *pred, 0, 0, 0, 0, 1, 1, *third)

    def count(part: Piece, weights: Array | None) -> tuple[Array, int]:
        sheet = np.zeros(stray + SINKS, np.int64 if weights is None else weights.dtype)
        t, p, *g = map(_integers, _columns(part))
        return sheet[:stray], backend.labels(Rows(t, p, part.where, None, None, *g), weights, sheet, False, plan)

    rows, done = count(piece, None)
    cells = np.flatnonzero(rows)
    weights = None if piece.weights is None else count(piece.part(0, done), piece.weights[:done])[0][cells]
    group, row, column = np.unravel_index(cells, (groups, k + 1, k))
    found = []
    for given, offsets, (low, _) in zip(columns, (row, column, group), bounds, strict=False):
        dtype = _integers(given).dtype
        found.append(Codes((offsets.astype(dtype) + dtype.type(low)).view(given.values.dtype), given.dictionary))
    return Joint.of(found, rows[cells], weights), done


def cross_batch(batch: Batch, options: Options) -> Crossing:
    """Count a batch on the host from nothing."""
    shares, backend = thread_count(batch, options, 0), choose(options.backend, batch.work)
    return share_blocks(batch, shares, backend, partial(Crossing, options, batch.names))
