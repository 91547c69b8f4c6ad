"""What a run does for a device, which cannot stop at a bad row: it reads the device's notes, and raises for them."""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import numpy as np

from crosstally_kernels.grid import bins_of

from ..._backends.protocol import Outside
from ..._core.axis import Axis
from ..._core.clusters import OWN
from ..._core.counts import matrix_size
from ..._core.errors import InputError, Place, show
from ..._core.labels import as_label
from ..._inputs.block import Block
from ..._inputs.codes import Codes
from ..._inputs.query import Query
from ..question import clusters
from ..question.clusters import CLUSTER
from ..question.projections import SLICE, TRUTH, WEIGHT, pred_of
from ..rules.counted import Facts
from ..rules.messages import label_error, weight_error
from .plan import Parts, Plan, rows_of
from .state import State

#: The rows that a sparse projection takes at a time, since each step makes an array as long.
SPARSE_ROWS = 2**24
#: The most cells that samples get on a device that cannot wait.
_MOST_SAMPLE_CELLS = 2**24


class About(NamedTuple):
    """The last block that a buffer was planned for, as far as its facts and errors need it."""

    facts: Facts
    #: For each variable: its name, that of its column, and any dictionary.
    columns: list[tuple[str, str, Codes]]
    device: str | None
    is_flat: bool
    classes: Axis
    query: Query

    @classmethod
    def of(
        cls, plan: Plan, block: Block, columns: Mapping[str, Codes], facts: Facts, classes: Axis, query: Query
    ) -> "About":
        names = block.names
        shown = {TRUTH: names.truth, SLICE: names.slices, WEIGHT: names.weights, CLUSTER: names.clusters}
        shown |= {pred_of(model): name for model, name in enumerate(names.models)}
        described = [
            (
                name,
                shown.get(name, name),
                Codes(np.zeros(0, np.int64), columns[name].dictionary if name in columns else None),
            )
            for name in plan.layout.question.variables
        ]
        # How many samples there are is told when the result is made.
        facts = facts._replace(numbered=0)
        return cls(facts, described, block.device, len(block.truth.values.shape) > 1, classes, query)

    def error(self, outside: Outside) -> InputError:
        variable, name, codes = self.columns[outside.binning]
        place = Place(name, (outside.row,), "flat" if self.is_flat else "array")
        if variable == WEIGHT:
            error = weight_error(place, outside.value.item())
        elif variable == CLUSTER:
            error = clusters.missing_id_error(place)
        else:
            (label,) = (
                [as_label(outside.value, name)] if codes.dictionary is None else codes.labels_of([int(outside.value)])
            )
            error = label_error(place, label, variable == TRUTH, self.classes, self.query)
        error.note = f"(Bad rows on {self.device}: {outside.rows:,}.)"
        return error


def check_classes(block: Block, query: Query) -> None:
    classes = query.declared
    if classes is None or classes.consecutive is not None or block.truth.dictionary is not None:
        return
    for odd in [label for label in classes.labels if not isinstance(label, int)][:1]:
        problem = f"Labels on a GPU are integers, but the classes include {show(odd)} ({type(odd).__name__})."
        raise InputError(problem, "declare integer classes")


def has_room_for_samples(block: Block, query: Query) -> bool:
    """On a device that cannot wait. A sweep would need every page of the grid for each sample."""
    assert query.declared is not None
    assert block.clusters is not None
    classes = query.declared.size
    slices = 1 if query.positions is None or block.clusters.only_pooled else query.positions.size
    return (
        not query.sweep and OWN * slices * matrix_size(classes, not clusters.keeps_cells(classes)) <= _MOST_SAMPLE_CELLS
    )


def every_page(block: Block) -> Axis:
    """Those that the block's scores can reach, for a fill that cannot stop."""
    return _every_page(np.float64 if block.scores[0][1] == "float64" else np.float32)


@cache
def _every_page(dtype: type[np.float32] | type[np.float64]) -> Axis:
    limits = np.finfo(dtype)
    powers = np.ldexp(dtype(1), np.arange(limits.minexp - limits.nmant, limits.maxexp))
    steps = np.concatenate([powers, np.nextafter(powers, dtype(0)), [0, limits.max, np.inf]])
    scores = np.concatenate([steps, -steps, 1 + steps, 1 - steps])
    return Axis.of_integers(np.unique(bins_of(scores, 0)))


def add_and_fetch(plan: Plan, block: Block, columns: Mapping[str, Codes], about: About) -> Parts:
    """Fill, wait, and leave the storage empty. An error names the first bad row."""
    _, parts, outside = plan.add(block, columns)
    dense, noted = plan.buffer.read(and_clear=True)
    outside = outside or noted
    if outside is None:
        return parts + dense

    if outside.row != outside.first_row:
        # Filled again up to the first bad row, that one is the only one.
        rows = rows_of(plan.layout.question, block, columns)._replace(
            size=outside.first_row + 1 - block.truth.values.first_row
        )
        plan.backend.filler(plan.layout.fill, plan.buffer.storage, rows)(rows)
        outside = (plan.buffer.read(and_clear=True)[1] or outside)._replace(rows=outside.rows)
    raise about.error(outside)


def read_all(state: State, and_clear: bool) -> tuple[Parts, Facts]:
    """Every histogram of a run, and the facts of their rows. This waits for the storage that lasts on devices."""
    parts = [(name, part) for name, pile in state.piles.items() for part in pile.parts]
    facts = state.facts
    errors = []
    for buffer in state.buffers.values():
        if buffer.about is None:
            parts += buffer.read()[0] if buffer.is_on_the_host else []
            continue
        found, outside = buffer.read(and_clear)
        if outside is not None:
            errors.append(buffer.about.error(outside))
        # After a reset, it may have had no rows. A captured launch may also have added some unseen.
        if any(np.count_nonzero(next(iter(part.channels.values()))) for _, part in found):
            parts += found
            facts = facts.plus(buffer.about.facts)
    for error in errors:
        raise error
    return parts, facts
