"""What a run does for a device, which cannot stop at a bad row: it reads the device's notes, and raises for them."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..._backends.protocol import Outside
from ..._core.axis import Axis
from ..._core.errors import InputError, Place, show
from ..._core.labels import as_label
from ..._core.types import Dictionary, Label
from ..._inputs.block import Block
from ..._inputs.codes import Codes
from ..._inputs.query import Query
from ..question.columns import columns_of, names_of
from ..question.facts import Facts
from ..question.projections import TRUTH, Question
from ..rules.messages import label_error
from .plan import Parts, Plan, rows_of
from .state import State

#: The rows that a sparse projection takes at a time, since each step makes an array as long.
SPARSE_ROWS = 2**24


class About(NamedTuple):
    """The last block that a buffer was planned for, as far as its facts and errors need it."""

    facts: Facts
    question: Question
    #: For each variable: what messages call its column, and any dictionary.
    names: Mapping[str, str]
    dictionaries: Mapping[str, Dictionary | None]
    device: str | None
    is_flat: bool
    classes: Axis
    query: Query

    @classmethod
    def of(cls, plan: Plan, block: Block, facts: Facts, classes: Axis, query: Query) -> "About":
        dictionaries = {name: codes.dictionary for name, codes in columns_of(block).items()}
        is_flat = len(block.truth.values.shape) > 1
        # How many samples there are is told when the result is made.
        facts = facts._replace(numbered=0)
        return cls(facts, plan.layout.question, names_of(block), dictionaries, block.device, is_flat, classes, query)

    def error(self, outside: Outside) -> InputError:
        name, variable = list(self.question.variables.items())[outside.binning]
        place = Place(self.names.get(name, name), (outside.row,), "flat" if self.is_flat else "array")
        if variable.refusal is not None:
            error = variable.refusal(place, outside.value.item())
        else:
            error = label_error(place, self._label(name, outside), name == TRUTH, self.classes, self.query)
        error.note = f"(Bad rows on {self.device}: {outside.rows:,}.)"
        return error

    def _label(self, name: str, outside: Outside) -> Label | None:
        dictionary = self.dictionaries.get(name)
        if dictionary is None:
            return as_label(outside.value, self.names.get(name, name))
        code = int(outside.value)
        return dictionary[code] if 0 <= code < len(dictionary) else None


def check_classes(block: Block, query: Query) -> None:
    classes = query.declared
    if classes is None or classes.consecutive is not None or block.truth.dictionary is not None:
        return
    for odd in [label for label in classes.labels if not isinstance(label, int)][:1]:
        problem = f"Labels on a GPU are integers, but the classes include {show(odd)} ({type(odd).__name__})."
        raise InputError(problem, "declare integer classes")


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
