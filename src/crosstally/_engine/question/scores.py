"""From a score for each class to columns of one value a row: the winner, the truth's rank, and a sweep's scores."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from crosstally_kernels.contract import APART, Positions, Scores

from ..._backends import Backend
from ..._backends.device_backend import DeviceBackend
from ..._core.sizes import near_miss_size
from ..._core.types import Array
from ..._inputs.array_libraries import library_of
from ..._inputs.block import Block, Column
from ..._inputs.codes import Codes
from ..._inputs.device import DeviceArray
from ..._inputs.dimensions import ArgMax
from ..._inputs.query import Query
from ..._inputs.scores import INFINITY, as_floats
from ..rules.validation import validate
from .labels import bins_of_labels
from .softmax import are_probabilities, check_probabilities, softmax

#: From this many scores a row, it pays to leave those of skipped rows unread.
_WIDE = 64
#: The scores of a sweep of several classes that a device takes at a time, since each step makes an array as long.
SCORES_ON_A_DEVICE = 2**24
_FORMAT_NAMES = {bits: name for name, bits in INFINITY.items()}


def blocks_to_fill(block: Block, query: Query, backend: Backend) -> Iterator[Block]:
    """The block with one value a row in each column. For a sweep of several classes, also a block of its scores."""
    if not query.dimensions.models or not isinstance(query.dimensions.model, ArgMax):
        yield block._replace(scores=tuple(map(_in_a_grid_type, block.scores))) if block.scores else block
    elif not query.sweep:
        yield with_predictions(block, query, backend)
    else:
        assert query.declared is not None
        most = SCORES_ON_A_DEVICE
        if not block.device:
            most = backend.block_rows
        for piece in block.pieces(max(1, most // query.declared.size)):
            yield from _swept(piece, query, backend)


def _in_a_grid_type(scored: tuple[Column, str]) -> tuple[Column, str]:
    scores, format = scored
    if isinstance(scores, np.ndarray) and scores.itemsize < 4:
        return (scores.astype(np.float32), format)
    return scored


def with_predictions(block: Block, query: Query, backend: Backend) -> Block:
    classes = query.declared
    assert classes is not None
    scores = block.models[0].values
    has_ranks = near_miss_size(query.top_k) > 0
    if isinstance(scores, DeviceArray):
        ranked = None
        if has_ranks:
            ranked = scores._replace(gives_ranks=True)
        return block._replace(models=(Codes(scores, classes.labels),), ranks=ranked)

    skips_rows = block.where is not None or query.ignore is not None
    truth = None
    if has_ranks or (classes.size >= _WIDE and skips_rows):
        truth = _true_classes(block, query)
    winners, ranks = backend.arg_max(scores, truth, has_ranks)
    return block._replace(models=(Codes(winners, classes.labels),), ranks=ranks)


def _true_classes(block: Block, query: Query) -> Array:
    """As `Encoder.arg_max` takes them."""
    assert query.declared is not None
    size = query.declared.size
    bins = bins_of_labels(block.truth, True, query.declared, query)
    classes = bins.bins.astype(np.uint32)
    if bins.highest > size:
        classes = np.where(classes == APART, np.uint32(size + 1), np.minimum(classes, size))
    return classes if block.where is None else np.where(block.where, classes, np.uint32(size + 1))


def _swept(block: Block, query: Query, backend: Backend) -> Iterator[Block]:
    assert query.declared is not None
    width = query.declared.size
    rows, scores, format = (_on_a_device if block.device else _on_the_host)(block, query, backend)
    yield rows
    if block.rows is not None:
        # Rows that were grouped come twice: by their highest score, and with `score_classes`, by that of each class.
        return

    # Only under "drop" can a row that is filled have a NaN, which its winner tells.
    each = rows._replace(models=rows.models if query.invalid == "drop" else (), scores=())
    each = each.mapped(partial(_for_each_score, width))
    yield each._replace(scores=((scores, format),), score_classes=Positions(0, 1, width))


def _on_the_host(block: Block, query: Query, backend: Backend) -> tuple[Block, Array, str]:
    """The block with its winners and their scores; all the scores as one column; and their format."""
    table: Scores = block.models[0].values
    rows = with_predictions(block, query, backend)
    format = _FORMAT_NAMES[table.infinity]
    scores = np.ascontiguousarray(as_floats(_rows_of(table), table.infinity))
    if query.softmax and block.rows is None:
        format = "float64"
        scores = softmax(scores.astype(np.float64), 1)
    width = scores.shape[1]
    highest = scores.reshape(-1).take(np.arange(0, scores.size, width) + np.minimum(rows.models[0].values, width - 1))

    if query.softmax is None and not are_probabilities(scores.min(), highest.max()):
        assert query.declared is not None
        counted = scores[validate(rows.with_arrays(), query.declared, query).counted]
        check_probabilities(counted.min(initial=0), counted.max(initial=0))
    return rows._replace(scores=((highest, format),)), scores.reshape(-1), format


def _rows_of(table: Scores) -> Array:
    bits = table.bits
    if bits.ndim == 2 or bits.flags.c_contiguous:
        return bits.reshape(-1, bits.shape[-1])[table.start : table.stop]
    return bits[np.unravel_index(np.arange(table.start, table.stop), bits.shape[:-1])]


def _on_a_device(block: Block, query: Query, backend: Backend) -> tuple[Block, DeviceArray, str]:
    assert isinstance(backend, DeviceBackend)
    assert query.declared is not None
    table: DeviceArray = block.models[0].values
    scores = table.view()
    library = library_of(scores)
    highest, winners = library.highest(scores)
    winners = library.where(highest != highest, table.width, winners)
    if query.softmax:
        scores = softmax(library.converted(scores, "float64"), -1, library.module)
        highest, _ = library.highest(scores)

    winners, highest, every = (backend.describe(array, table.name) for array in (winners, highest, scores))
    assert every is not None
    rows = block._replace(models=(Codes(winners, query.declared.labels),), scores=((highest, every.dtype),))
    return rows, every, every.dtype


def _for_each_score(width: int, column: Column) -> Column:
    if isinstance(column, Positions):
        return column._replace(run=column.run * width, offset=column.offset * width)
    if isinstance(column, DeviceArray):
        return column.spread((*column.shape, width))
    return column.repeat(width)
