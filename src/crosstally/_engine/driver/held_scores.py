"""How scores that are held as they are stay within bounded memory."""

import numpy as np

from crosstally_kernels.grid import bins_of

from ..._core.axis import Axis
from ..._core.histogram import Histogram, total
from ..._core.sizes import grid_bits
from ..._inputs.query import Query
from ..._scoring.tallies.entries import COARSER_GRIDS, MOST_ENTRIES
from ..._scoring.tallies.sweep_counts import as_thresholds
from ..question.projections import SCORE, SCORE_CLASS
from ..results.curves import compacted
from ..results.sweeps import parts_of, score_type
from .state import State

#: The held scores are sorted whenever there are this many more.
SORTED_AT_A_TIME = 2**23
_KINDS = ("scores", "top scores")


def on_the_grid(state: State, width: int) -> State:
    """For an accumulator whose rows, with so many scores each, have become too many for an exact sweep."""
    held = {name: pile for name, pile in state.piles.items() if name.kind in _KINDS and name.bits is None}
    state = state._replace(piles={name: pile for name, pile in state.piles.items() if name not in held})
    for name, pile in held.items():
        bits = grid_bits(width if name.kind == "scores" else 1)
        whole = _grouped(total([_grouped(part, bits) for part in pile.parts]), bits)
        state = state.with_parts([(name._replace(bits=bits), whole)])
    return state


def in_bounded_memory(state: State, query: Query) -> State:
    """For the second pass of ``exact="auto"``."""
    held = {name: pile for name, pile in state.piles.items() if name.kind in _KINDS}
    size = sum(pile.parts[0].size + pile.waiting for pile in held.values())
    if size < SORTED_AT_A_TIME + state.compacted_size:
        return state

    parts = {name: pile.parts for name, pile in held.items()}
    state = state._replace(piles={name: pile for name, pile in state.piles.items() if name not in held})
    for kind, model in {(name.kind, name.model) for name in held}:
        own = parts_of(parts, kind, model)
        classes = next(iter(own.values()))[0].axis(SCORE_CLASS)
        state = state.with_parts(compacted(own, classes, score_type(state.facts.formats[model]), query))
    state = state.with_parts((name, _coarsened(total(each))) for name, each in parts.items() if name.grouping)
    left = [pile for name, pile in state.piles.items() if name.kind in _KINDS]
    return state._replace(compacted_size=sum(pile.parts[0].size + pile.waiting for pile in left))


def _coarsened(scores: Histogram) -> Histogram:
    """With one entry for each cell, on as fine a grid as a result may keep beside its curves."""
    for bits in (None, *COARSER_GRIDS):
        scores = _grouped(scores, bits)
        if scores.size <= MOST_ENTRIES:
            break
    return scores


def _grouped(scores: Histogram, bits: int | None) -> Histogram:
    """With one entry for each cell. With `bits`, each score becomes the lower edge of its bin."""
    values = scores.entries(SCORE)
    if bits is not None:
        values = as_thresholds(bins_of(values, bits), bits, values.dtype)
    distinct, bins = np.unique(values, return_inverse=True)
    scores = scores.with_axis(SCORE, Axis(range(len(distinct))), bins).grouped()
    return scores.with_axis(SCORE, None, distinct[scores.entries(SCORE)])
