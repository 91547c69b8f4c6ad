"""What a run holds. A change makes a new state, so that an error or Ctrl-C leaves all of it or none."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from typing import NamedTuple

from ..._core.axis import Axis, union
from ..._core.histogram import Histogram, Pile
from ..._core.labels import one_of_each_kind, sorted_keys, sorted_union
from ..._core.sizes import check_total
from ..._inputs.query import Query
from ..._scoring.tallies.tally import Tally
from ..question.axes import Axes, check_limits
from ..question.facts import Facts
from ..question.projections import NO_LABELS, SINGLE, SLICE, TRUTH, Name, pred_of
from ..rules.weights import check_weights
from .plan import Buffer, Parts

_OF_ROWS = ("cells", "by truth", "false alarms", "rows")


class State(NamedTuple):
    #: The storage that is being filled. A plan may add to it.
    buffers: dict[Hashable, Buffer]
    #: All other histograms.
    piles: Mapping[Name, Pile] = {}
    axes: Axes = Axes()
    facts: Facts = Facts()
    #: The sum of the results that were counted elsewhere.
    results: Tally | None = None
    #: The rows that it was given, skipped ones included; and the positions along an axis that are slices.
    rows: int = 0
    positions: int = 0
    #: The total of the integer weights that have been checked.
    weight: int = 0
    #: For the second pass of a sweep: the entries that were left when its scores were last sorted.
    compacted_size: int = 0

    def with_parts(self, parts: Iterable[tuple[Name, Histogram]]) -> "State":
        piles = dict(self.piles)
        for name, part in parts:
            piles[name] = piles.get(name, Pile()).plus(part)
        return self._replace(piles=piles)

    def closed(self) -> "State":
        """With the buffers of the host among its piles. They must not be filled again."""
        on_devices = {key: buffer for key, buffer in self.buffers.items() if not buffer.is_on_the_host}
        state = self._replace(buffers=on_devices)
        for buffer in self.buffers.values():
            if buffer.is_on_the_host:
                state = state.holding(buffer, [(name, buffer.detached(part)) for name, part in buffer.read()[0]])
        return state

    def holding(self, buffer: Buffer, parts: Parts) -> "State":
        """With a buffer's histograms. Repeated updates and captured launches leave their facts only in the buffer."""
        if buffer.is_unused(parts):
            return self
        facts = self.facts if buffer.about is None else self.facts.plus(buffer.about.facts)
        return self.with_parts(parts)._replace(facts=facts)

    def on_the_host(self) -> Parts:
        piled = [(name, part) for name, pile in self.piles.items() for part in pile.parts]
        return piled + [part for buffer in self.buffers.values() if buffer.is_on_the_host for part in buffer.read()[0]]

    def trimmed(self, query: Query, earlier: Axes) -> Axes:
        """The axes with only the labels that have rows, and those that an earlier run has had."""
        if not self.axes.is_padded:
            return self.axes
        classes = [earlier.classes]
        slices = [earlier.slices]
        for name, part in self.on_the_host():
            if name.kind not in _OF_ROWS or name.grouping:
                continue
            sides = [side for side in (TRUTH, pred_of(name.model)) if side in part.axes and query.declared is None]
            classes += map(part.occurring, sides)
            if query.positions is None and part.axes[SLICE] is not SINGLE:
                slices.append(part.occurring(SLICE))
        found = Axis(sorted_union(union(classes).labels))
        return self.axes._replace(classes=found, slices=union(slices), is_padded=False)

    def settled(self, query: Query, earlier: Axes) -> "State":
        """Closed, trimmed and with its weights checked, to be added to another."""
        state = self.closed()
        weight = state.weight
        if state.facts.is_weighted:
            names = (Name("cells"), Name("by truth"))
            weight = check_weights(part for name in names for part in state.piles.get(name, Pile()).parts)
        return state._replace(axes=state.trimmed(query, earlier), weight=weight)

    def plus(self, other: "State", query: Query) -> "State":
        """For a `settled` state that has no results, and while this one has no padding."""
        check_total(self.weight + other.weight)
        positions = max(self.positions, other.positions)
        piles = dict(self.piles)
        for name, pile in other.piles.items():
            piles[name] = piles.get(name, Pile()).plus(*pile.parts)
        axes = self.axes_with(other.axes.classes, other.axes.slices, positions, query)
        for key, later in other.axes.growing.items():
            axes = axes.with_growing(key, axes.growing.get(key, later).plus(later))
        return self._replace(
            piles=piles,
            axes=axes,
            facts=self.facts.plus(other.facts),
            rows=self.rows + other.rows,
            positions=positions,
            weight=self.weight + other.weight,
        )

    def axes_with(self, classes: Axis, slices: Axis, positions: int, query: Query) -> Axes:
        """Raises if the labels do not go with its own, or are too many."""
        axes = self.axes
        if query.declared is None and classes is not axes.classes:
            both = Axis(sorted_union(axes.classes.labels, classes.labels))
            if union([axes.classes, both]) is not axes.classes:
                axes = axes._replace(classes=both)
        if (both := union([axes.slices, slices])) is not axes.slices:
            axes = axes._replace(slices=both)
            if query.is_open:
                sorted_keys(one_of_each_kind(both.labels), "by")
        check_limits(query.declared or axes.classes, max(axes.slices.size, positions), query)
        return axes


def by_name(parts: Parts) -> dict[Name, list[Histogram]]:
    found: defaultdict[Name, list[Histogram]] = defaultdict(list)
    for name, part in parts:
        found[name].append(part)
    return found


def slices_of(state: State, axes: Axes, parts: Parts) -> Axis:
    """Those of the result. Rows that came without any form the slice None."""
    unsliced = [part for name, part in parts if name.kind in _OF_ROWS and part.axes.get(SLICE) is SINGLE]
    keys = union([axes.slices, *(part.occurring(SLICE) for part in unsliced), NO_LABELS])
    if not keys.size:
        return Axis(range(state.positions))
    if isinstance(keys.labels, range) and not (state.positions or state.facts.orders):
        return keys
    return Axis(sorted_keys([*range(state.positions), *keys.labels], "by", state.facts.orders))
