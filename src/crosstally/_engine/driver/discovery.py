"""Which labels a block brings that the axes lack."""

from typing import TYPE_CHECKING

import numpy as np

from crosstally_kernels.contract import Grid, Positions
from crosstally_kernels.grid import PAGES

from ..._backends import Backend
from ..._backends.binning import grid_bins
from ..._backends.device_backend import DeviceBackend
from ..._core.axis import Axis
from ..._core.clusters import OWN
from ..._core.counts import matrix_size
from ..._core.types import Array, Label
from ..._inputs.array_libraries import NUMPY
from ..._inputs.block import Block
from ..._inputs.clusters import IdTable
from ..._inputs.codes import Codes
from ..._inputs.lookups import is_sparse
from ..._inputs.query import MAX_DISCOVERED, Query
from ..question import clusters
from ..question.asking import columns_of
from ..question.axes import NO_LABELS, Axes, Found
from ..question.clusters import CLUSTER, ClusterAxis
from ..question.projections import SLICE, TRUTH, Question, pred_of
from ..rules.validation import Status, status_of
from .layout import Layout
from .plan import rows_of

if TYPE_CHECKING:
    from .state import State

#: A device that cannot wait gets room for the samples of many batches at a time: about this many cells.
ROOM = 2**20


def _has_keys(block: Block, query: Query) -> bool:
    return block.slices is not None and query.positions is None


def _has_ids(block: Block, axis: ClusterAxis) -> bool:
    return block.clusters is not None and not (block.clusters.has_positions or axis.is_folded)


def knows_too_little(block: Block, query: Query, axes: Axes, cluster_axis: ClusterAxis, is_exact: bool) -> bool:
    """Whether some axis has no labels at all, so that a fill would stop at once."""
    return bool(
        not (query.declared or axes.classes).size
        or (_has_keys(block, query) and not axes.slices.size)
        or (block.scores and not is_exact and not axes.pages.size)
        or (_has_ids(block, cluster_axis) and not cluster_axis.ids.size)
    )


def is_open_to_more(block: Block, query: Query, cluster_axis: ClusterAxis) -> bool:
    """For a block on a device."""
    return query.declared is None or _has_keys(block, query) or bool(block.scores) or _has_ids(block, cluster_axis)


def pages_of(block: Block) -> Array | None:
    if not block.scores:
        return None
    pages = np.concatenate([grid_bins(scores, 0, NUMPY) for scores, _ in block.scores])
    return np.flatnonzero(np.bincount(pages, minlength=PAGES))


def with_positions(axes: Axes, wanted: range, query: Query, is_lasting: bool) -> Axes:
    window = axes.positions.consecutive or range(0)
    if window == wanted or (is_lasting and window.start <= wanted.start and wanted.stop <= window.stop):
        return axes
    length = len(wanted)
    if is_lasting and query.declared and query.dimensions.axis == 0:
        length = max(
            length, ROOM // matrix_size(query.declared.size, query.counts_margins(query.declared.size, length))
        )
    return axes._replace(positions=Axis(range(wanted.start, wanted.start + length)))


def with_sparse_labels_hashed(block: Block, query: Query, state: "State", backend: Backend) -> Block:
    """On the host: the block; or if some integers are too sparse for a table, its first rows with a dictionary."""
    classes = query.declared or state.axes.classes
    ids = clusters.codes_of(block)
    if block.slices is None and ids is None and classes.consecutive is not None:
        return block
    axes = [*[classes] * len(block.sides), state.axes.slices]
    are_sparse = [_is_too_sparse(codes, axis) for codes, axis in zip(block.keys, axes, strict=False)]
    has_sparse_ids = ids is not None and _is_too_sparse(ids, state.clusters.ids)
    if not (any(are_sparse) or has_sparse_ids):
        return block

    block = block.part(0, backend.block_rows)
    columns = zip(block.keys, are_sparse, block.key_names, strict=False)
    block = block.with_keys(
        [backend.distinct(codes.values, name) if is_so else codes for codes, is_so, name in columns]
    )
    if (ids := clusters.codes_of(block)) is not None and has_sparse_ids:
        return clusters.with_codes(block, backend.distinct(ids.values, block.names.clusters))
    return block


def _is_too_sparse(codes: Codes, axis: Axis) -> bool:
    is_integer = codes.dictionary is None and not isinstance(codes.values, Positions) and codes.values.dtype.kind != "b"
    return is_integer and is_sparse(axis)


def found_on_a_device(question: Question, block: Block, query: Query, backend: Backend) -> tuple[Found, Array | None]:
    """The new labels and pages, and the new ids. Those are None if they are very many. This waits."""
    assert isinstance(backend, DeviceBackend)
    columns = columns_of(block)
    most = [2 * OWN if name == CLUSTER else MAX_DISCOVERED for name in question.variables]
    outside = backend.values_outside(
        Layout(question._replace(projections=[]), 0).fill, rows_of(question, block, columns), most
    )
    values = dict(zip(question.variables, outside, strict=True))

    def labels_of(name: str, subject: str) -> list[Label | None]:
        found = values[name]
        query.check_distinct(MAX_DISCOVERED + 1 if found is None else len(found), subject)
        assert found is not None
        return list(columns[name].labels_of(found.tolist()))

    sides = [TRUTH, *map(pred_of, range(len(block.models)))] if query.declared is None else []
    labels = [label for name in sides for label in labels_of(name, " and ".join(block.key_names[: len(sides)]))]
    classes = [
        label for label in labels if label is not None and status_of(label, False, NO_LABELS, query) == Status.NEW
    ]
    slices = labels_of(SLICE, "the slices") if _has_keys(block, query) else []
    pages = [values[name] for name, variable in question.variables.items() if isinstance(variable.binning, Grid)]

    ids = values.get(CLUSTER, np.zeros(0, np.int64))
    if ids is not None and CLUSTER in values and columns[CLUSTER].dictionary is not None:
        numbers, is_missing = IdTable().ids(columns[CLUSTER].labels_of(ids.tolist()))
        ids = np.unique(numbers[~is_missing])
    return Found(classes, slices, np.concatenate(pages) if pages else None), None if ids is None else ids.astype(
        np.int64
    )
