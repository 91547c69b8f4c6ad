"""From the entries of a sweep's histograms to the counts at each threshold, for each slice and class."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise, starmap

import numpy as np

from crosstally_kernels.contract import Channel

from ..._backends import choose
from ..._core.grouping import stable_order
from ..._core.histogram import Histogram, is_constant
from ..._core.types import Array
from ..._inputs.query import Query
from ..._scoring.tallies.sweep_counts import ScoreCounts, as_thresholds
from ..question.projections import IS_POSITIVE, PAGE, SCORE, SCORE_CLASS, SLICE, STEP, Name
from ..threads import run_shares, usable_cores

#: About this many scores of several classes are sorted in one call.
_SORTED_TOGETHER = 2**21
_TRANSPOSED_ROWS = 2**9
#: Sorting a score takes NumPy as long as counting this many rows of labels.
_SORTING_COST = 10
#: Fewer scores are sorted by one thread.
_SHARED_SORT = 2**18


def with_scores(name: Name, histogram: Histogram, dtype: type) -> Histogram:
    """Sparse, with the lower edge of each bin of a grid in place of its page and its step."""
    found = histogram.sparse()
    if not name.is_paged or name.bits is None:
        return found
    pages = np.array(found.axis(PAGE).labels, np.int64)
    if len(pages) << name.bits < found.size:
        edges = as_thresholds(((pages << name.bits)[:, None] + np.arange(1 << name.bits)).ravel(), name.bits, dtype)
        scores = edges[(found.entries(PAGE).astype(np.intp) << name.bits) + found.entries(STEP)]
    else:
        scores = as_thresholds((pages[found.entries(PAGE)] << name.bits) + found.entries(STEP), name.bits, dtype)
    return found.project(*list(found.axes)[:-2]).with_axis(SCORE, None, scores)


def counted_by_group(
    entries: Histogram, channels: Sequence[Channel], query: Query
) -> Iterator[tuple[object, int, list[ScoreCounts]]]:
    """For each slice and class that has entries: that slice's key, the class's bin, and its counts in each channel."""
    keys = entries.axis(SLICE).labels
    width = entries.axis(SCORE_CLASS).size
    groups = _group_numbers(entries, len(keys), width)
    scores = entries.entries(SCORE)
    sides = entries.entries(IS_POSITIVE)
    if sides.itemsize == 1:
        is_positive = sides.view(bool)
    else:
        is_positive = sides.astype(bool)
    are_rows = not entries.is_weighted and is_constant(entries.channel(Channel.ROWS))

    period = _period(groups)
    if are_rows and period:
        found = _sorted_columns(scores.reshape(-1, period), is_positive.reshape(-1, period), query)
        for group, counts in zip(groups[:period].tolist(), found, strict=True):
            yield keys[group // width], group % width, [counts] * len(channels)
        return

    for group, rows in _rows_of_each(groups):
        if are_rows:
            each = _sorted_columns(scores[rows][:, None], is_positive[rows][:, None], query) * len(channels)
        else:
            each = _summed(scores[rows], is_positive[rows], [entries.channel(channel)[rows] for channel in channels])
        yield keys[group // width], group % width, each


def _group_numbers(entries: Histogram, slices: int, width: int) -> Array:
    if slices == 1 or width == 1:
        return entries.entries(SLICE if width == 1 else SCORE_CLASS)
    dtype = np.min_scalar_type(slices * width)
    groups = entries.entries(SLICE).astype(dtype)
    groups *= dtype.type(width)
    groups += entries.entries(SCORE_CLASS).astype(dtype)
    return groups


def _period(groups: Array) -> int:
    """The width of the table that the entries form, if each of its columns is a group of its own. Otherwise 0."""
    if is_constant(groups) or len(groups) < 2:
        return min(len(groups), 1)
    period = int(groups.max()) - int(groups[0]) + 1
    if len(groups) % period or not np.array_equal(groups[:period], np.arange(period) + int(groups[0])):
        return 0
    if (groups[period:] == groups[:-period]).all():
        return period
    return 0


def _rows_of_each(groups: Array) -> Iterator[tuple[int, Array | slice]]:
    if is_constant(groups):
        yield from ((int(group), slice(None)) for group in groups[:1])
        return
    is_in_order = (groups[1:] >= groups[:-1]).all()
    # NumPy sorts integers of up to 16 bits by radix.
    order = None
    if not is_in_order:
        order = groups.astype(np.min_scalar_type(groups.max())).argsort(kind="stable")
    sizes = np.bincount(groups)
    ends = np.append(0, sizes[sizes > 0].cumsum()).tolist()
    for group, (start, stop) in zip(np.flatnonzero(sizes).tolist(), pairwise(ends), strict=True):
        yield group, slice(start, stop) if order is None else order[start:stop]


def _summed(scores: Array, is_positive: Array, amounts: Sequence[Array]) -> list[ScoreCounts]:
    """All have the thresholds at which the first has any amount."""
    scores = scores + scores.dtype.type(0)
    if amounts[0].min(initial=1) > 0:
        order = stable_order(scores)
    else:
        kept = np.flatnonzero(amounts[0] > 0)
        order = kept[stable_order(scores[kept])]
    scores = scores[order]
    is_first = np.append(True, scores[1:] != scores[:-1])[: len(scores)]
    thresholds = scores[is_first]
    cells = is_first.cumsum() - 1
    cells += len(thresholds) * is_positive[order]

    found = []
    for each in amounts:
        sums = np.zeros(2 * len(thresholds), each.dtype)
        with np.errstate(over="ignore", invalid="ignore"):
            np.add.at(sums, cells, each[order])
        found.append(ScoreCounts(thresholds, *sums.reshape(2, -1)))
    return found


def _sorted_columns(scores: Array, is_positive: Array, query: Query) -> list[ScoreCounts]:
    """For tables of single rows without weights."""
    backend = choose(query.backend, scores.size * _SORTING_COST)
    step = max(1, _SORTED_TOGETHER // len(scores))
    is_shared = scores[:, :step].size >= _SHARED_SORT and (query.threads or usable_cores()) > 1

    def side_by_side(work: Callable[[int], Array]) -> list[Array]:
        if is_shared:
            return run_shares(work, 2)
        return [work(0), work(1)]

    found: list[ScoreCounts] = []
    for start in range(0, scores.shape[1], step):
        tables = [_transposed(table[:, start : start + step]) for table in (scores, is_positive)]
        found += starmap(ScoreCounts, backend.count_scores(tables[0], tables[1], side_by_side))
    return found


def _transposed(table: Array) -> Array:
    """Some rows at a time, which then stay in the cache."""
    if table.shape[1] == 1:
        return np.ascontiguousarray(table.T)
    result = np.empty(table.shape[::-1], table.dtype)
    for start in range(0, len(table), _TRANSPOSED_ROWS):
        result[:, start : start + _TRANSPOSED_ROWS] = table[start : start + _TRANSPOSED_ROWS].T
    return result
