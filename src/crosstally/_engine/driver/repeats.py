"""The short path of a small update: it repeats the last fill, for arguments of the same kind."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

from crosstally_kernels.contract import Lookup, Positions, Rows
from crosstally_kernels.cuda.arguments import GROUP_BYTES

from ..._backends import Backend
from ..._backends.device_backend import DeviceBackend
from ..._backends.protocol import Filler
from ..._core.types import Array
from ..._inputs.block import Block, Column
from ..._inputs.codes import Codes
from ..._inputs.dimensions import ArgMax, Cut
from ..._inputs.plain import plain_array, plain_scores
from ..._inputs.query import Query
from ..._inputs.scores import rounded
from ..._inputs.shards import is_sharded
from ..question.columns import columns_of
from ..question.projections import MASK, RANK, TRUTH, WEIGHT, Question, pred_of
from ..question.scores import with_predictions
from .plan import Buffer
from .run import Run

#: Sequences of many lengths give many layouts, of which only the latest are remembered.
_MOST_LAYOUTS = 256
#: The arguments that a repeated update may have, by the variables that read them.
_ARGUMENTS = (TRUTH, pred_of(0), MASK, WEIGHT)
_NAMES = ("y_true", "y_pred", "where", "sample_weight")

#: The arrays, and all that matters of them but their addresses. That is None unless they are plain.
_Layout = tuple[list[Column], Hashable]


class _Repeat(NamedTuple):
    filler: Filler
    buffer: Buffer
    #: Takes each binning's column from the arguments that were given, or from what `encode` makes of them. A binning
    #: that reads none of them takes the last item, which is None.
    pick: Callable[[list[Column]], Sequence[Column]]
    encode: Callable[[list[Array]], list[Array]] | None
    #: The binning of the samples, the rows of each, and the numbers that they may have.
    samples: tuple[int, int, range] | None


class Repeats:
    """`arguments` are those of `_ARGUMENTS`, or None; and `options` are whatever else a fill depends on."""

    def __init__(self) -> None:
        self._known: dict[Hashable, _Repeat] = {}
        self._layout: Callable[[Sequence[Any], Hashable], _Layout] = _layout_on_the_host

    def try_add(self, arguments: Sequence[Any], options: Hashable, numbered: int) -> int | None:
        """Add all of the rows, and return their samples; or add none. Their samples come after so many."""
        arrays, layout = self._layout(arguments, options)
        repeat = self._known.get(layout)
        if repeat is None or not repeat.buffer.is_open:
            return None
        shape = arrays[0].shape
        size = arrays[0].size
        if repeat.encode is not None:
            arrays = repeat.encode(arrays)
        arrays.append(None)
        columns = list(repeat.pick(arrays))
        if repeat.samples is not None:
            binning, rows, window = repeat.samples
            if numbered < window.start or numbered + shape[0] > window.stop:
                return None
            columns[binning] = Positions(numbered, rows, shape[0])
        if repeat.filler(Rows(columns, size), True) < size:
            return None
        return shape[0] if size > shape[0] else 0

    def remember(self, arguments: Sequence[Any], options: Hashable, block: Block, run: Run, backend: Backend) -> None:
        """For arguments that have just been added to the run as that block."""
        query = run.query
        if block.device and isinstance(backend, DeviceBackend):
            self._layout = partial(_layout_on_a_device, backend)
        else:
            self._layout = _layout_on_the_host
        arrays, layout = self._layout(arguments, options)
        if layout is None or not (block.device or _is_read_as_it_lies(arrays, block, query)):
            return
        if isinstance(query.dimensions.model, ArgMax):
            block = with_predictions(block, query, backend)
        plan = run.lasting_plan(block, backend)
        if plan is None or plan.filler is None:
            return

        given = [name for name, data in zip(_ARGUMENTS, arguments, strict=True) if data is not None]
        places = {name: at for at, name in enumerate(given)}
        places[RANK] = 1 if block.device else len(given)
        variables = list(plan.layout.question.variables)
        samples = _samples_of(plan.layout.question, block)

        if len(self._known) >= _MOST_LAYOUTS:
            self._known.clear()
        encode = None
        if not block.device:
            encode = _encoder(arrays, places.get(MASK), query, backend)
        pick = itemgetter(*[places.get(name, -1) for name in variables])
        self._known[layout] = _Repeat(plan.filler, plan.buffer, pick, encode, samples)


def _layout_on_the_host(arguments: Sequence[Any], options: Hashable) -> _Layout:
    arrays: list[Column] = []
    layout = [options]
    for data in arguments:
        if data is None:
            layout.append(None)
            continue
        array = plain_array(data)
        if array is None or (arrays and len(array) != len(arrays[0])):
            return arrays, None
        layout += (array.dtype, array.shape[1:])
        arrays.append(array)
    return arrays, tuple(layout)


def _layout_on_a_device(backend: DeviceBackend, arguments: Sequence[Any], options: Hashable) -> _Layout:
    arrays: list[Column] = []
    layout = [options]
    for data, name in zip(arguments, _NAMES, strict=True):
        if data is None:
            layout.append(None)
            continue
        array = None if is_sharded(data) else backend.describe(data, name)
        if array is None:
            return arrays, None
        layout += (array[2:7], array.pointer % GROUP_BYTES)
        arrays.append(array)
    return arrays, tuple(layout)


def _samples_of(question: Question, block: Block) -> tuple[int, int, range] | None:
    """As for `_Repeat`. A column of positions numbers the samples, and goes on where that of the last batch ended."""
    columns = columns_of(block)
    for number, (name, variable) in enumerate(question.variables.items()):
        if name in columns and isinstance(positions := columns[name].values, Positions):
            binning = variable.binning
            if isinstance(binning, Lookup):
                return number, positions.run, range(binning.first, binning.first + binning.span + 1)
            return number, positions.run, range(positions.first + positions.period, 2**62)
    return None


def _is_read_as_it_lies(arrays: Sequence[Array], block: Block, query: Query) -> bool:
    """Integer weights are not, since their total is checked before they are added."""
    truth, model, *others = arrays
    kind = query.dimensions.model
    if isinstance(kind, ArgMax):
        is_plain = model.ndim == 2 and truth.ndim == 1 and kind.class_axis in (1, -1) and model.dtype.kind == "f"
    else:
        is_plain = model.shape == truth.shape and model.dtype.kind in ("f" if isinstance(kind, Cut) else "iub")
    are_spread = all(
        other.shape == truth.shape and other.dtype.name in ("bool", "float32", "float64") for other in others
    )
    has_float_weights = block.weights is None or block.weights.dtype.kind == "f"
    is_native = all(array.dtype.isnative for array in arrays)
    return (
        is_native
        and is_plain
        and are_spread
        and has_float_weights
        and truth.dtype.kind in "iub"
        and model.itemsize <= 8
    )


def _encoder(
    example: Sequence[Array], mask: int | None, query: Query, backend: Backend
) -> Callable[[list[Array]], list[Array]] | None:
    """On the host, scores become predictions before the fill."""
    model = query.dimensions.model

    def flat(arrays: list[Array]) -> list[Array]:
        return [array.reshape(-1) for array in arrays]

    def cut(arrays: list[Array]) -> list[Array]:
        truth, scores, *others = flat(arrays)
        return [truth, backend.sides(scores, threshold), *others]

    def arg_max(arrays: list[Array]) -> list[Column]:
        truth, scores, *others = arrays
        block = Block(Codes(truth), (Codes(plain_scores(scores)),), where=None if mask is None else arrays[mask])
        block = with_predictions(block, query, backend)
        return [truth, block.models[0].values, *others, block.ranks]

    if isinstance(model, Cut):
        threshold = rounded(model.threshold, example[1].dtype.name)
        return cut
    if isinstance(model, ArgMax):
        return arg_max
    return flat if example[0].ndim > 1 else None
