"""Labels that come as a table whose cells are not rows: one-hot encodings, and the labels of a multilabel task.

Masks and tables of tokens are counted cell by cell. Counted so, a one-hot table gets most of its zeros right, and
a multilabel sweep ranks one label's scores against another's.
"""

import math
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from .._core.errors import InputError, Words
from .._core.types import Array
from . import channels
from .batch import Batch
from .columns import Column
from .device import is_on_device
from .dimensions import ArgMax, Cut, Dimensions, Model
from .given import Given
from .lazy import is_lazy
from .libraries import is_tensor
from .shapes import Shape, squeezed

#: A few rows of a mask may be one-hot by chance. These are the fewest that are refused: if both sides are one-hot, if
#: the other side has at most one 1 in a row, if it has several, and if the classes run along the first axis.
_ROWS_OF_BOTH = 2
_ROWS_OF_ONE = 3
_ROWS_OF_TRUTH = 8
_ROWS_ALONG_FIRST = 64
#: After this many one-hot rows, the rest of a file need not be read.
_CERTAIN_ROWS = 2**12
#: Longer axes are not taken for those of classes.
_MOST_CLASSES = 2**18
_MOST_CLASSES_FIRST = 2**10
#: Of a column that is no array, and of a batch on a device, about this many values are looked at.
_SOME_VALUES = 2**20
#: The values for "off" and "on". Margin losses take -1 and 1, and masks are saved with 0 and 255.
_CODINGS = ((0, 1), (-1, 1), (0, 255))
_SPELLINGS = {"false": 0, "true": 1} | {str(kind(value)): value for value in (-1, 0, 1, 255) for kind in (int, float)}


class _Ones(NamedTuple):
    """What holds for every row of one side. On a device these are arrays, fetched only when they are needed."""

    are_bits: Any
    at_most_one: Any
    exactly_one: Any


class _Look(NamedTuple):
    """Some rows, taken along one axis."""

    rows: Any
    truth: _Ones
    pred: _Ones


class _Axis(NamedTuple):
    number: int
    length: int


class TableCheck:
    """Gathers evidence batch by batch. The first batch that is no such table settles it for good."""

    def __init__(self, may_wait: bool = True) -> None:
        """An accumulator may not wait for a device, and takes more batches later. Only `check` then judges all."""
        self._may_wait = may_wait
        #: For each axis along which all batches so far may be one-hot, the look at each batch.
        self._looks: dict[_Axis, dict[Hashable, _Look]] | None = None
        self._is_on_device = False
        #: The labels in a row, if all batches so far are two-dimensional and as wide; and otherwise 0.
        self.width: int | None = None
        self._is_swept = self._are_files = False
        #: Samples of the two sides for each axis that may hold channels, until a batch has shown that none does.
        self._pixels: dict[int, tuple[Any, Any]] | None = None
        self._ignore: object = None
        #: Whether it has refused rows that have already been counted.
        self.has_refused = False

    @property
    def is_cleared(self) -> bool:
        """Whether some batch has shown the labels not to be one-hot."""
        return self._looks == {} and self._pixels == {}

    @property
    def is_in_doubt(self) -> bool:
        """Whether all the rows so far on the host may be one-hot."""
        return bool(self._looks) and not self._is_on_device

    def see(self, dimensions: Dimensions, given: Given, batch: object, ignore: object, key: Hashable = None) -> None:
        """Take note of a `batch` and its arguments. One whose `key` is known replaces the earlier one."""
        if self.width == 0 and (self._is_on_device or not self._looks) and self._pixels == {}:
            return
        shape = _shape_of(dimensions, given, batch)
        if 0 in shape:
            return
        has_one_score = not isinstance(dimensions.model, ArgMax)
        widths = [length for length in shape[1:] if length > 1 or not dimensions.keeps_scores]
        is_flat_table = len(widths) == 1 and has_one_score and dimensions.axis is None
        if is_flat_table and self.width in (None, widths[0]):
            self.width = widths[0]
        else:
            self.width = 0
        self._is_swept = dimensions.keeps_scores
        self._are_files = given.origin.kind != "array"
        if self._pixels is None:
            self._look_for_channels(dimensions, given, batch, shape, ignore)
        if len(shape) < 2 or not has_one_score or (len(shape) == 2 and dimensions.axis is not None) or _has_more(batch):
            self._looks = {}
        elif self._looks != {} and not self._is_on_device:
            self._look(dimensions, given, batch, shape, ignore, object() if key is None else key)

    def _look_for_channels(
        self, dimensions: Dimensions, given: Given, batch: object, shape: Shape, ignore: object
    ) -> None:
        axes = []
        if not isinstance(dimensions.model, ArgMax):
            axes = channels.channel_axes(shape, dimensions.axis)
        if axes:
            truth, pred = _sides(dimensions, given, batch, shape)
        else:
            truth, pred = (None, None)
        if not (axes and _holds_numbers(truth) and _holds_numbers(pred)):
            self._pixels = {}
            return
        self._ignore = ignore
        # The products are copies, which outlast the caller's next use of its arrays.
        self._pixels = {
            axis: (
                channels.some_pixels(truth, axis) * 1,
                _as_labels(channels.some_pixels(pred, axis), dimensions.model) * 1,
            )
            for axis in axes
        }
        if self._may_wait or not _would_wait(truth):
            pixels = self._pixels
            self._pixels = None
            self._pixels = {} if self._check_channels(pixels) else None

    def _check_channels(self, pixels: dict[int, tuple[Any, Any]]) -> bool:
        """Returns whether the samples showed anything."""
        shown = [channels.check_channels(*sides, at, self._ignore, self._flattening) for at, sides in pixels.items()]
        return any(shown)

    def _look(
        self, dimensions: Dimensions, given: Given, batch: object, shape: Shape, ignore: object, key: Hashable
    ) -> None:
        truth, pred = _sides(dimensions, given, batch, shape)
        axes = _class_axes(shape, dimensions.axis, truth, pred)
        if self._looks is not None:
            axes = [axis for axis in axes if axis in self._looks]
        if axes and not self._may_wait and _would_wait(truth):
            self._is_on_device = True
            rows = max(1, _SOME_VALUES * shape[0] // math.prod(shape), _ROWS_OF_TRUTH)
            truth = truth[:rows]
            pred = pred[:rows]
            axes = [axis for axis in axes if axis.number]
        else:
            axes = [axis for axis in axes if _first_row_fits(truth, pred, dimensions.model, axis.number)]
        looks = {}
        for axis in axes:
            look = _look_along(truth, _as_labels(pred, dimensions.model), axis.number, _codings(ignore))
            earlier = (self._looks or {}).get(axis, {})
            if self._is_on_device or _may_be_one_hot(look):
                looks[axis] = earlier | {key: look}
        self._looks = looks

    def check_early(self) -> None:
        """Raise if no later batch is needed to tell."""
        for axis, looks in (self._looks or {}).items():
            if sum(look.rows for look in looks.values()) >= _CERTAIN_ROWS:
                try:
                    self._check_along(axis, list(looks.values()))
                except InputError:
                    # This batch is refused before it is counted, so it says nothing of those that follow.
                    if len(looks) > 1:
                        self._looks = {axis: dict(list(looks.items())[:-1])}
                    else:
                        self._looks = None
                    raise

    def check_on_host(self) -> None:
        """`check`; or for an accumulator, only what later batches cannot change and no device must be waited for."""
        if self._may_wait:
            self.check()
            return
        if not self._is_on_device:
            self.check_early()
        self._check_sweep()

    def check(self) -> None:
        """Raise if the batches so far are most likely such a table."""
        for axis, looks in (self._looks or {}).items():
            self._check_along(axis, list(looks.values()))
        if self._pixels:
            self.has_refused = True
            self._check_channels(self._pixels)
            self._pixels = {}
            self.has_refused = False
        if self._is_on_device:
            self._looks = {}
        self._check_sweep()

    def _check_sweep(self) -> None:
        if self._is_swept and (width := self.width):
            self.width = None
            raise InputError(
                f"The truth and the scores are tables with {width:,} columns. One sweep of all their cells would "
                "rank each column's scores against the others'.",
                Words("for multilabel input, pass {axis:-1}"),
                "for one class a row, pass the arg max of the truth",
                self._flattening,
            )

    def _check_along(self, axis: _Axis, looks: list[_Look]) -> None:
        if not _is_one_hot(looks, axis):
            return
        self.has_refused = True
        number = axis.number
        slicing = Words("to score each class apart, pass {axis:{}}", number)
        raise InputError(
            f"The labels are one-hot along axis {number}, so counting each cell as a row would inflate the scores.",
            "for one class a row, take the arg max along that axis",
            slicing if self._is_swept else Words("{} to {count_by!s}", slicing),
            self._flattening,
        )

    @property
    def _flattening(self) -> str:
        how = "flatten the arrays"
        if self._are_files:
            how = Words("pass {flatten:True}")
        return Words("if each cell is a row of its own, {}", how)


def _has_more(batch: object) -> bool:
    """Whether the first label is an integer other than 0 and 1, which clears a table of tokens at once."""
    array = None
    if isinstance(batch, Batch) and batch.lengths is None:
        array = batch.truth.array
    return (
        array is not None and array.dtype.kind in "iu" and array.item(0) not in (0, 1) and not _is_blank(array.item(0))
    )


def _shape_of(dimensions: Dimensions, given: Given, batch: object) -> Shape:
    """Sequences of one length count as a table."""
    if not isinstance(batch, Batch):
        shape = tuple(getattr(given.data[dimensions.truth], "shape", ()))
        if all(isinstance(length, int) for length in shape):
            return squeezed(shape)
        return (1,)
    lengths = batch.lengths
    if lengths is None or not batch.size or batch.size != len(lengths) * lengths[0] or (lengths != lengths[0]).any():
        return batch.shape
    return squeezed((len(lengths), int(lengths[0])))


def _sides(dimensions: Dimensions, given: Given, batch: object, shape: Shape) -> tuple[Any, Any]:
    """The truth, and the predictions or scores, as arrays of any library."""
    if not isinstance(batch, Batch):
        return given.data[dimensions.truth], given.data[dimensions.model.field]
    columns = (batch.truth, batch.columns[dimensions.model.field])
    if all(column.array is not None and column.shape == shape for column in columns):
        arrays = [column.array for column in columns if column.array is not None]
        if all(array.dtype.kind in "biuf" for array in arrays):
            return arrays[0], arrays[1]
    in_a_row = math.prod(shape[1:])
    step = in_a_row if batch.lengths is not None else 1
    rows = min(shape[0], max(_ROWS_OF_TRUTH, min(_CERTAIN_ROWS, _SOME_VALUES // in_a_row)))
    rows = min([rows, *(edge // step for column in columns for edge in column.edges if edge)])
    region = (slice(0, rows * step), *(slice(0, length) for length in batch.shape[1:]))
    truth, pred = (_numbers(column, region).reshape(rows, *shape[1:]) for column in columns)
    return truth, pred


def _numbers(column: Column, region: tuple[slice, ...]) -> Array:
    """A part of a column, in which anything that is missing or is no number is NaN."""
    data, missing, dictionary = column.read(region)
    if dictionary is not None:
        table = np.array([*(_SPELLINGS.get(str(label).lower(), np.nan) for label in dictionary), np.nan])
        data = table[np.where((data >= 0) & (data < len(dictionary)), data, np.intp(-1))]
    elif data.dtype.kind == "O" and isinstance(data.flat[0], int | float | np.number | np.bool_):
        data = np.array([_SPELLINGS.get(str(value).lower(), np.nan) for value in data.flat]).reshape(data.shape)
    elif data.dtype.kind not in "biuf":
        data = np.full(data.shape, np.nan)
    if missing is None:
        return data
    return np.where(missing, np.nan, data)


def _class_axes(shape: Shape, sliced: int | None, truth: Any, pred: Any) -> list[_Axis]:
    """The axes that could be those of the classes."""
    if not (_holds_numbers(truth) and _holds_numbers(pred) and tuple(truth.shape[1:]) == shape[1:]):
        return []
    axes = [_Axis(at, length) for at, length in enumerate(shape) if at != sliced and 1 < length <= _MOST_CLASSES]
    # A row along the first axis would have Dask compute every chunk.
    has_first = truth.shape[0] == shape[0] <= _MOST_CLASSES_FIRST and not (is_lazy(truth) or is_lazy(pred))
    has_first = has_first and math.prod(shape[1:]) >= _ROWS_ALONG_FIRST
    return [axis for axis in axes if axis.number or has_first]


def _holds_numbers(table: Any) -> bool:
    """Torch's types have no kind, and are all numbers."""
    return hasattr(table, "sum") and getattr(getattr(table, "dtype", None), "kind", "f") not in "OSTU"


def _would_wait(table: Any) -> bool:
    return is_on_device(table) or (is_tensor(table) and not table.is_cpu)


def _as_labels(pred: Any, model: Model) -> Any:
    if not isinstance(model, Cut):
        return pred
    return pred >= model.threshold


def _is_blank(cells: Any) -> Any:
    """Whether cells have one of the values that mark a row as ignored or missing."""
    return (cells != cells) | (cells < 0) | (cells == 255)


def _first_row_fits(truth: Any, pred: Any, model: Model, axis: int) -> bool:
    """One row clears nearly all other data. If the first is blank, the middle one or the last takes its place."""
    for share in (0, 0.5, 1):
        row = tuple(slice(None) if at == axis else int(share * (length - 1)) for at, length in enumerate(truth.shape))
        ones = _count_positive(truth[row])
        if ones in (0, truth.shape[axis]) and _is_blank(truth[row]).all():
            continue
        return ones == 1 or (ones == 0 and _count_positive(_as_labels(pred[row], model)) == 1)
    return False


def _count_positive(row: Any) -> int:
    return int(np.count_nonzero(row > 0) if isinstance(row, np.ndarray) else (row > 0).sum())


def _codings(ignore: object) -> list[tuple[int, int]]:
    """Beside 0 and 1, those that do not use the value which marks ignored cells. A command gives that as text."""
    plain, *others = _CODINGS
    return [plain, *(pair for pair in others if str(ignore) not in map(str, pair))]


def _look_along(truth: Any, pred: Any, axis: int, codings: list[tuple[int, int]]) -> _Look:
    skipped = _is_blank(truth).all(axis) | _is_blank(pred).all(axis)
    look = _Look((~skipped).sum(), _ones(truth, axis, skipped, codings), _ones(pred, axis, skipped, codings))
    if axis == 0 and int((truth > 0).reshape(len(truth), -1).any(1).sum()) < 2:
        # One full mask among empty ones is no sign of classes.
        return look._replace(truth=_Ones(False, False, False))
    return look


def _ones(table: Any, axis: int, skipped: Any, codings: list[tuple[int, int]]) -> _Ones:
    are_bits: Any = False
    for off, on in codings:
        are_bits = are_bits | (((table == off) | (table == on)).all(axis) | skipped).all()
    in_each_row = (table > 0).sum(axis)
    at_most_one = are_bits & ((in_each_row <= 1) | skipped).all()
    return _Ones(are_bits, at_most_one, at_most_one & ((in_each_row == 1) | skipped).all())


def _may_be_one_hot(look: _Look) -> bool:
    if look.truth.exactly_one:
        return bool(look.pred.are_bits)
    return bool(look.truth.at_most_one) and bool(look.pred.exactly_one)


def _is_one_hot(looks: list[_Look], axis: _Axis) -> bool:
    truth = _Ones(*map(all, zip(*(look.truth for look in looks), strict=True)))
    pred = _Ones(*map(all, zip(*(look.pred for look in looks), strict=True)))
    rows = sum(int(look.rows) for look in looks)
    if not _may_be_one_hot(_Look(rows, truth, pred)):
        return False
    if truth.exactly_one and pred.exactly_one:
        # Half of all rows of two cells are one-hot.
        return rows >= (_ROWS_OF_BOTH if axis.length > 2 else _ROWS_OF_ONE)
    return rows >= (_ROWS_OF_ONE if truth.exactly_one and pred.at_most_one else _ROWS_OF_TRUTH)
