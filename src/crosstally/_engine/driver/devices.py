"""What a run does for a device, which cannot stop at a bad row: it reads the device's notes, and raises for them."""

from collections.abc import Mapping

from ..._core.errors import InputError, show
from ..._inputs.block import Block
from ..._inputs.codes import Codes
from ..._inputs.query import Query
from ..question.facts import Facts
from .about import About
from .plan import Parts, Plan, rows_of
from .state import State

#: The rows that a sparse projection takes at a time, since each step makes an array as long.
SPARSE_ROWS = 2**24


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
        return parts + [(name, plan.buffer.detached(part)) for name, part in dense]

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
        if not buffer.is_unused(found):
            parts += found
            facts = facts.plus(buffer.about.facts)
    for error in errors:
        raise error
    return parts, facts
