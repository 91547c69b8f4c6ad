"""Clusters as one more axis: their own ids while those are few, and then their buckets.

`Clusters` folds whatever it is given in the end, so folding here only bounds the memory. It begins once more than
its own number of clusters are known to have rows.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from crosstally_kernels.buckets import buckets_of
from crosstally_kernels.contract import OUTSIDE, Buckets, Positions

from ..._core.axis import Axis, union
from ..._core.clusters import OWN, Lack, own_and_buckets
from ..._core.entries import MOST_CLASSES_WITH_CELLS
from ..._core.errors import InputError, Words
from ..._core.types import Array
from ..._inputs.block import Block
from ..._inputs.clusters import IdTable, Kind, Membership
from ..._inputs.codes import Codes
from ..._inputs.lookups import dictionary_lookup, integer_lookup
from .axes import NO_LABELS
from .projections import Variable

CLUSTER = "cluster"
#: Unless they are named, clusters are kept for at most this many classes.
MOST_CLASSES = 1024


class Grouping(NamedTuple):
    """What the axis of the clusters is, in the name of a histogram."""

    kind: Kind
    only_pooled: bool
    #: 0 for their own ids.
    buckets: int


class ClusterAxis(NamedTuple):
    """The ids that are being filled. For samples they are a window of numbers, and otherwise each has rows."""

    ids: Axis = NO_LABELS
    is_folded: bool = False


def lack_of(member: Membership, classes: int) -> Lack | None:
    if member.kind != "samples":
        return None
    if member.codes is None:
        return "slices"
    return "classes" if classes > MOST_CLASSES else None


def keeps_cells(classes: int) -> bool:
    return classes <= MOST_CLASSES_WITH_CELLS


def codes_of(block: Block) -> Codes | None:
    return block.clusters and block.clusters.codes


def with_codes(block: Block, codes: Codes | None) -> Block:
    """Without codes, the block is in no cluster at all."""
    return block._replace(clusters=codes and block.clusters and block.clusters._replace(codes=codes))


def variable_of(
    codes: Codes, dtype: np.dtype, axis: Axis, buckets: int, is_validated: bool, table: IdTable
) -> Variable:  # type: ignore[type-arg]
    """`axis` has the ids or the buckets. After validation, a row whose id it lacks adds nothing to any cluster."""
    other = axis.size if is_validated else OUTSIDE
    if codes.dictionary is None:
        return Variable(
            Buckets(buckets) if buckets else integer_lookup(axis, dtype, other), {CLUSTER: axis}, is_validated
        )
    ids, is_missing = table.ids(codes.dictionary)
    bins = buckets_of(ids).astype(np.int64) % buckets if buckets else axis.positions(ids.tolist())
    bins[is_missing | (bins == axis.size)] = other
    return Variable(dictionary_lookup(bins, dtype, other), {CLUSTER: axis}, is_validated)


def counted_ids(block: Block, counted: Array, table: IdTable) -> Array:
    """The distinct ids of the counted rows that have some weight. Every counted row needs one."""
    codes = codes_of(block)
    assert codes is not None
    has_weight = counted if block.weights is None else counted & (block.weights > 0)
    if codes.dictionary is None:
        return np.unique(codes.values[has_weight]).astype(np.int64)

    ids, is_missing = table.ids(codes.dictionary)
    is_listed = (codes.values >= 0) & (codes.values < len(ids))
    entries = np.where(is_listed, codes.values, len(ids) * np.int64(1))
    for row in np.flatnonzero(np.append(is_missing, True)[entries] & counted)[:1].tolist():
        raise missing_id_error(block.place(block.names.clusters, row))
    return np.unique(ids[entries[has_weight]])


def missing_id_error(place: object) -> InputError:
    problem = "is missing (empty, None, NaN or null), but every row that is counted needs a cluster."
    return InputError(problem, "fill it in", Words("leave the row out with {where}"), place=place)


def with_ids(axis: ClusterAxis, ids: Array | None, is_on_grid: bool) -> ClusterAxis:
    """None stands for very many."""
    own, _ = own_and_buckets(is_on_grid)
    if axis.is_folded or ids is None or len(ids) > own:
        return axis if axis.is_folded else ClusterAxis(is_folded=True)
    if not len(ids) or (axis.ids.size and (axis.ids.positions(ids.tolist()) < axis.ids.size).all()):
        return axis
    both = union([axis.ids, Axis.of_integers(np.sort(ids))])
    return ClusterAxis(both) if both.size <= own else ClusterAxis(is_folded=True)


def within_a_window(
    block: Block, axis: ClusterAxis, is_on_grid: bool, is_lasting: bool, with_rows: Callable[[], int]
) -> tuple[Block, ClusterAxis]:
    """For samples that are `Positions`: the first rows of the block, and an axis that has their numbers.

    `with_rows` counts the clusters that have rows so far. A lasting window also has room for later batches.
    """
    codes = codes_of(block)
    assert block.clusters is not None
    assert codes is not None
    positions: Positions = codes.values
    own, _ = own_and_buckets(is_on_grid)
    first, run, period, offset = positions
    is_cyclic = offset + block.size > run * period
    start = first if is_cyclic else first + offset // run
    stop = first + period if is_cyclic else start + 1

    window = axis.ids.consecutive or range(0)
    if not (window.start <= start and stop <= window.stop):
        # Two grids are paired by buckets of rows whenever the rows are many, however many of them are skipped.
        are_many_rows = block.clusters.kind == "rows" and block.clusters.numbered - start > OWN
        if are_many_rows or (axis.ids.size and with_rows() > own):
            return block, ClusterAxis(is_folded=True)
        length = own + 1 if is_lasting else min(own + 1, block.clusters.numbered - start)
        window = range(start, max(stop, start + length))
        axis = ClusterAxis(Axis(window))
    return block if is_cyclic else block.part(0, (window.stop - first) * run - offset), axis
