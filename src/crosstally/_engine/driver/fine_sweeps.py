"""The second pass of ``exact="auto"``, which holds scores as they are, but only so many at a time."""

from ..._core.histogram import total
from ..._inputs.query import Query
from ..question.projections import SCORE_CLASS
from ..rules.clusters import coarsened
from ..rules.curves import compacted
from ..rules.sweeps import parts_of, score_type
from .state import State

#: The held scores are sorted whenever there are this many more.
SORTED_AT_A_TIME = 2**23
_KINDS = ("scores", "top scores")


def in_bounded_memory(state: State, query: Query) -> State:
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
    state = state.with_parts((name, coarsened(total(each))) for name, each in parts.items() if name.grouping)
    left = [pile for name, pile in state.piles.items() if name.kind in _KINDS]
    return state._replace(compacted_size=sum(pile.parts[0].size + pile.waiting for pile in left))
