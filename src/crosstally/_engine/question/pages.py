"""Scores as one more axis: their values while those are kept exactly, and otherwise the pages of the grid in use."""

from collections.abc import Hashable, Mapping
from functools import cache
from typing import NamedTuple

import numpy as np

from crosstally_kernels.contract import OUTSIDE, Grid
from crosstally_kernels.grid import FOLDED, PAGES, PLAIN, ZERO, bins_of

from ..._backends import Backend
from ..._backends.binning import grid_bins
from ..._core.axis import Axis, union
from ..._core.grouping import distinct_values
from ..._core.types import Array
from ..._inputs.array_libraries import NUMPY
from ..._inputs.block import Block
from ..._inputs.query import Query
from .facts import Facts
from .growing import Addition, Circumstances, Progress
from .projections import NO_LABELS, PAGE, SCORE, STEP, Variable, numbers, score_of

#: A guess fills whole groups of this many pages, and one more group towards their smallest scores.
_GROUP = 8


class Pages(NamedTuple):
    """A `GrowingAxis`. A page holds the scores of one sign and exponent."""

    labels: Axis = NO_LABELS

    @property
    def key(self) -> Hashable:
        return self.labels.key

    def facts_of(self, block: Block, progress: Progress) -> Facts:
        formats = tuple([frozenset([format]) for _, format in block.scores])
        return Facts(is_on_grid=block.device is not None or block.rows is not None, formats=formats)

    def ready_for(self, block: Block, backend: Backend, progress: Progress) -> tuple[Block, "Pages"]:
        if not progress.is_lasting:
            return block, self
        _, format = block.scores[0]
        return block, Pages(_every_page(np.float64 if format == "float64" else np.float32))

    def is_open_to(self, block: Block, progress: Progress) -> bool:
        return not progress.is_exact

    def learning_from(self, block: Block, counted: Array, progress: Progress) -> "Pages":
        if progress.is_exact:
            return self
        each = np.concatenate([grid_bins(scores, 0, NUMPY) for scores, _ in block.scores])
        found = np.flatnonzero(np.bincount(each, minlength=PAGES))
        grown = self._with(found)
        if progress.may_guess and grown is not self:
            return self._with(_with_a_guess(found))
        return grown

    def with_values(self, values: Mapping[str, Array | None], block: Block, progress: Progress) -> "Pages":
        each = [values[score_of(model)] for model in range(len(block.scores))]
        return self._with(np.concatenate([pages for pages in each if pages is not None]))

    def plus(self, later: "Pages") -> "Pages":
        return self._with(np.array(later.labels.labels, np.int64))

    def _with(self, pages: Array) -> "Pages":
        if set(pages.tolist()) <= self.labels.index.keys():
            return self
        return Pages(union([self.labels, Axis.of_integers(distinct_values(pages))]))

    def addition(self, block: Block, query: Query, circumstances: Circumstances) -> Addition:
        names = list(map(score_of, range(len(block.scores))))
        bits = circumstances.bits
        if bits is None:
            return Addition(raw=dict.fromkeys(names, SCORE))
        table = np.full(PAGES, OUTSIDE, np.uint32)
        table[list(self.labels.labels)] = np.arange(self.labels.size)
        variable = Variable(Grid(bits, table), {PAGE: self.labels, STEP: numbers(1 << bits)})
        return Addition(dict.fromkeys(names, variable))


def _with_a_guess(pages: Array) -> Array:
    """Scores thin out slowly towards 0 and towards 1, where the pages of both signs meet."""
    pages = pages[(pages != ZERO) & (pages != FOLDED)]
    inwards = np.sign(np.where(pages > ZERO, FOLDED, PLAIN) - pages)
    groups = distinct_values(np.append(pages // _GROUP, pages // _GROUP + inwards))
    return np.append(groups[:, None] * _GROUP + np.arange(_GROUP), [ZERO, FOLDED])


@cache
def _every_page(dtype: type[np.float32] | type[np.float64]) -> Axis:
    """Those that scores of this type can reach, for a fill that cannot stop."""
    limits = np.finfo(dtype)
    powers = np.ldexp(dtype(1), np.arange(limits.minexp - limits.nmant, limits.maxexp))
    steps = np.concatenate([powers, np.nextafter(powers, dtype(0)), [0, limits.max, np.inf]])
    scores = np.concatenate([steps, -steps, 1 + steps, 1 - steps])
    return Axis.of_integers(distinct_values(bins_of(scores, 0)))
