"""The one driver: open a run, add blocks, and finish. A call, an accumulator, a file, a task and a device all use it.

A fill counts the labels known so far, and stops at anything else. The rows after a stop are validated in NumPy,
which raises or finds new labels, and the fill goes on. Clean data is therefore read once. A device cannot stop, so it
is asked for its new labels first, and takes note of the rows that it cannot place.
"""

import math
from collections.abc import Mapping
from contextlib import suppress

from ..._backends import Backend
from ..._core.axis import Axis
from ..._core.errors import InputError
from ..._core.sizes import check_total, grid_bits
from ..._inputs.block import Block
from ..._inputs.codes import Codes
from ..._inputs.query import Query
from ..._scoring.tallies.tally import Tally
from ..first_rows.thresholds import most_likely
from ..question.asking import question_of
from ..question.axes import PADDING_ROWS, Axes, Found, grown, padded
from ..question.columns import columns_of, growing_axes_of
from ..question.facts import Facts
from ..question.growing import Circumstances, Progress
from ..question.scores import blocks_to_fill
from ..results.counted import Counted
from ..results.sweeps import is_exact, width_of
from ..results.tallies import added, check_declared, check_fits, result_of, within_the_limit
from ..rules.invalid_values import MOST_INTEGERS, invalid_values
from ..rules.validation import validate
from . import devices, discovery
from .about import About
from .groups import grouped
from .held_scores import in_bounded_memory, on_the_grid
from .plan import Parts, Plan
from .planning import Planner
from .state import State, by_name, slices_of

#: The fewest rows that are validated after a stop, and those of the rest of the block that are looked at for a guess.
VALIDATED_ROWS = 2**15
SAMPLED_ROWS = 1000
#: A projection is dense if it has at most the first number of cells, or the second for each row.
_FEW_CELLS = 2**15
_CELLS_PER_ROW = 4
#: A device sorts its entries in many launches, which take as long as fetching this many cells.
_FEW_CELLS_ON_A_DEVICE = 2**20

_NOTHING = State({})


class Run:
    """Only one thread may use it at a time. After `add` has raised, it is of no further use."""

    def __init__(self, query: Query, expected_rows: int = 0, earlier: "Run | None" = None) -> None:
        """`expected_rows` must not be more than will come. It is to be merged into any `earlier` run."""
        self.query = query
        self._expected_rows = expected_rows
        self._earlier: State = _NOTHING if earlier is None else earlier._state
        self._state: State = State({}, axes=self._earlier.axes)
        self._planner = Planner()
        self._last_facts = self._state.facts

    @property
    def classes(self) -> Axis:
        return self.query.declared or self._state.axes.classes

    @property
    def is_sliced(self) -> bool:
        return self._state.facts.is_sliced

    def check_fits(self, query: Query) -> None:
        """Raise unless what it holds goes with a query that a later batch has completed."""
        check_declared(self._state.axes.classes, query)
        if self._state.results is not None:
            check_fits(self._state.results, query)

    def expect_slices(self) -> None:
        self._note(Facts(is_sliced=True))

    # Adding.

    def add(self, block: Block, backend: Backend, is_lasting: bool = False) -> None:
        """With `is_lasting`, a device's storage outlasts the call, and nothing waits for it."""
        self._state = self._state._replace(rows=self._state.rows + block.size)
        pieces = block.pieces(backend.rows_on_a_device) if block.device and not is_lasting else [block]
        for rest in (each for piece in pieces for each in blocks_to_fill(piece, self.query, backend)):
            while True:
                head = self._head(rest, backend, is_lasting)
                done = self._add_on_a_device(head, backend, is_lasting) if head.device else self._add(head, backend)
                if done == rest.size:
                    break
                rest = rest.part(done)
        if self.query.sweep == "fine":
            self._state = in_bounded_memory(self._state, self.query)

    def _add(self, block: Block, backend: Backend) -> int:
        """Returns how many of the rows it has added."""
        if self._may_guess and self._is_blind(block):
            self._guess_from(block)
            block = self._ready(block, backend)
        done = 0
        if not self._is_blind(block):
            done = self._fill(block, backend, False)
        if done == block.size:
            return done

        # Validating more rows as the labels multiply keeps the cost of growing in proportion.
        rows = max(VALIDATED_ROWS, 2 * self.classes.size, 2 * self._state.axes.slices.size)
        part = block.part(done, done + rows)
        # The guess comes first, since it may trim the labels that have no rows yet.
        if self._may_guess and done + rows < block.size:
            self._guess_from(block.part(done))
        self._learn_from(part.with_arrays())
        part = self._ready(part, backend)
        filled = self._fill(part, backend, True)
        assert filled == part.size, "Every row that has been validated has a bin on every axis."
        return done + filled

    def _fill(self, block: Block, backend: Backend, is_validated: bool) -> int:
        columns = columns_of(block)
        plan = self._plan(block, columns, backend, is_validated, False)
        before = plan.rows_in_overflow()
        done, parts, _ = plan.add(block, columns, copies=self.query.is_open)
        if parts:
            self._state = self._state.with_parts(parts)
        if before != plan.rows_in_overflow():
            self._note_invalid_values(block.part(0, done), backend)
        return done

    def _add_on_a_device(self, block: Block, backend: Backend, is_lasting: bool) -> int:
        devices.check_classes(block, self.query)
        if not is_lasting:
            self._learn_on_a_device(block, backend)

        columns = columns_of(block)
        plan = self._plan(block, columns, backend, True, is_lasting)
        if plan.layout.sparse and block.size > devices.SPARSE_ROWS:
            return sum(self._add_on_a_device(piece, backend, is_lasting) for piece in block.pieces(devices.SPARSE_ROWS))
        if is_lasting:
            plan.add(block, columns)
        else:
            about = About.of(plan.layout.question, block, Facts(), self.classes, self.query)
            self._state = self._state.with_parts(devices.add_and_fetch(plan, block, columns, about))
        return block.size

    def lasting_plan(self, block: Block, backend: Backend) -> Plan | None:
        """For more rows like a block that has been added, if one fill of dense storage takes them as they are."""
        head = self._head(block, backend, True)
        is_encoded = any(new.values is not old.values for new, old in zip(head.keys, block.keys, strict=True))
        # A plan outlasts a reset, so it must not leave out an axis only because earlier rows were unlike these.
        are_mixed = len(self._state.facts.groupings) > 1
        if head.size < block.size or is_encoded or are_mixed:
            return None
        plan = self._plan(head, columns_of(head), backend, bool(block.device), True)
        if not plan.layout.sparse and (block.device or backend.is_all_or_none(plan.layout.fill)):
            return plan
        return None

    # Planning.

    @property
    def _may_guess(self) -> bool:
        return self._expected_rows >= PADDING_ROWS

    def _is_exact(self, block: Block) -> bool:
        if not block.scores or block.device or self._state.facts.is_on_grid:
            return False
        rows = self._earlier.rows + max(self._state.rows, self._expected_rows)
        return is_exact(self.query, rows, width_of(self.query))

    def _head(self, block: Block, backend: Backend, is_lasting: bool) -> Block:
        """The first rows of a block, as they are to be filled, with all that the axes can know without reading them."""
        query = self.query
        axes = self._state.axes
        facts = Facts(block.slices is not None, block.weights is not None, block.fractional, orders=block.orders)
        for name, new in growing_axes_of(block).items():
            axes = axes.with_growing(name, axes.growing.get(name) or new())
            facts = facts.plus(axes.growing[name].facts_of(block, self._progress(block, is_lasting)))
        self._last_facts = facts
        self._note(facts)

        if block.slices is not None and query.positions is not None:
            wanted = query.positions.position_range
            self._state = self._state._replace(positions=max(self._state.positions, wanted.stop))
            axes = discovery.with_positions(axes, wanted, query, is_lasting)
        self._use(axes)
        return self._ready(block, backend, is_lasting)

    def _ready(self, block: Block, backend: Backend, is_lasting: bool = False) -> Block:
        """The first rows of a block, encoded for the axes as those now are."""
        for name in growing_axes_of(block):
            block, axis = self._state.axes.growing[name].ready_for(block, backend, self._progress(block, is_lasting))
            self._use(self._state.axes.with_growing(name, axis))
        if block.device:
            return block
        return discovery.with_sparse_labels_hashed(block, self.query, self._state.axes, backend)

    def _progress(self, block: Block, is_lasting: bool = False) -> Progress:
        def histograms() -> Parts:
            return self._earlier.on_the_host() + self._state.on_the_host()

        facts = self._state.facts
        facts = facts._replace(groupings=facts.groupings | self._earlier.facts.groupings)
        is_exact_now = self._is_exact(block)
        return Progress(self.query, self.classes.size, is_exact_now, is_lasting, self._may_guess, facts, histograms)

    def _circumstances(self, block: Block, is_validated: bool, is_lasting: bool) -> Circumstances:
        state = self._state
        slices = max(state.axes.slices.size, state.positions, self._earlier.positions)
        rows = max(state.rows, self._expected_rows) * width_of(self.query)
        few = _FEW_CELLS
        if block.device:
            few = _FEW_CELLS_ON_A_DEVICE
        if is_lasting:
            room = math.inf
        else:
            room = max(few, _CELLS_PER_ROW << (rows - 1).bit_length())
        bits = None
        if block.scores and not self._is_exact(block):
            # On a device that cannot wait, the slices share a grid, which gets coarser with their number.
            sharing = 1
            if is_lasting and block.slices:
                sharing = state.axes.positions.size
            bits = grid_bits(sharing * (1 if block.score_classes is None else block.score_classes.period))
        return Circumstances(self.classes.size, slices, bits, room, is_lasting, is_validated)

    def _plan(
        self, block: Block, columns: Mapping[str, Codes], backend: Backend, is_validated: bool, is_lasting: bool
    ) -> Plan:
        circumstances = self._circumstances(block, is_validated, is_lasting)
        plan = self._planner.plan(block, columns, self.query, self._state, circumstances, backend)
        if is_lasting:
            plan.buffer.about = About.of(plan.layout.question, block, self._last_facts, self.classes, self.query)
        return plan

    # Learning.

    def _note(self, facts: Facts) -> None:
        both = self._state.facts.plus(facts)
        if both is not self._state.facts:
            self._state = self._state._replace(facts=both)

    def _note_invalid_values(self, block: Block, backend: Backend) -> None:
        if len(block.models) > 1 and self.query.invalid == "drop":
            return
        found = []
        for pred in block.models:
            pair = Block(block.truth, (pred,), where=block.where, rows=block.rows, names=block.names)
            is_worth_it = block.size <= MOST_INTEGERS or pred.dictionary is not None
            found.append(invalid_values(grouped(pair, backend), self.classes, self.query) if is_worth_it else {})
        self._note(Facts(invalid_values=tuple(found)))

    def _open_to(self, block: Block) -> list[str]:
        """The growing axes to which its rows may bring new labels."""
        growing = self._state.axes.growing
        return [name for name in growing_axes_of(block) if growing[name].is_open_to(block, self._progress(block))]

    def _is_blind(self, block: Block) -> bool:
        """Whether some axis has no labels at all, so that a fill would stop at once."""
        axes = self._state.axes
        if not self.classes.size or (discovery.has_keys(block, self.query) and not axes.slices.size):
            return True
        return not all(axes.growing[name].labels.size for name in self._open_to(block))

    def _guess_from(self, block: Block) -> None:
        """An even sample spares sorted data a series of stops. The fill itself will find the first bad row."""
        with suppress(InputError):
            self._learn_from(block.sample(SAMPLED_ROWS), is_guess=True)

    def _learn_from(self, block: Block, is_guess: bool = False) -> None:
        """Raises for the first row that the query does not allow."""
        query = self.query
        findings = validate(block, self.classes, query)
        found = Found(findings.classes, () if query.positions else findings.slices)
        if self._may_guess:
            axes = padded(self._state.axes, found, block, query, self._expected_rows, self._trimmed)
        else:
            axes = grown(self._state.axes, found, query)
        # A sample of the rows would show too few of many ids to tell that they need no labels.
        counted = findings.counted & (not is_guess)
        for name in growing_axes_of(block):
            axes = axes.with_growing(name, axes.growing[name].learning_from(block, counted, self._progress(block)))
        self._use(axes)

    def _learn_on_a_device(self, block: Block, backend: Backend) -> None:
        query = self.query
        growing = self._open_to(block)
        if query.declared and not (growing or discovery.has_keys(block, query)):
            return
        axes = self._state.axes
        question = question_of(block, query, axes, self._circumstances(block, False, False))
        values = discovery.values_outside(question, block, backend)
        axes = grown(axes, discovery.labels_among(values, block, query), query)._replace(is_padded=True)
        for name in growing:
            axes = axes.with_growing(name, axes.growing[name].with_values(values, block, self._progress(block)))
        self._use(axes)

    def _trimmed(self) -> Axes:
        return self._state.trimmed(self.query, self._earlier.axes)

    def _use(self, axes: Axes) -> None:
        if axes is not self._state.axes and axes != self._state.axes:
            self._become(self._state._replace(axes=axes), closing=True)

    def _become(self, state: State, closing: bool) -> None:
        """When the axes have changed, the buffers of the host are closed, since nothing will fill them again."""
        if closing and state.buffers:
            for buffer in state.buffers.values():
                buffer.is_open = not buffer.is_on_the_host
            state = state.closed()
        self._state = state

    # Merging and finishing.

    def settle(self) -> None:
        """Do the first step of a merge now, so that threads can do it side by side."""
        self._state = self._state.settled(self.query, self._earlier.axes)
        self._planner = Planner()

    def merge(self, other: "Run") -> None:
        """Add another run of the same options, which has no results. Nothing changes if this raises."""
        ours = self._state
        if self._expected_rows or not self.query.is_open:
            ours = ours.settled(self.query, self._earlier.axes)
        state = ours.plus(other._state.settled(other.query, other._earlier.axes), other.query)
        if self.query.is_open and self.query.sweep and not is_exact(other.query, state.rows, width_of(other.query)):
            state = on_the_grid(state, width_of(other.query))
        if ours is not self._state:
            self._planner = Planner()
        self._become(state, closing=state.axes != ours.axes)

    def absorb(self, result: Tally, query: Query) -> None:
        """Add a result of one model. Nothing changes if this raises."""
        state = self._state
        check_fits(result, query)
        is_exact_sum = not query.sweep and not result.matrices[0].is_float
        weight = state.weight + (int(result.matrices[0].checked_total()) if is_exact_sum else 0)
        check_total(weight)
        if query.sweep:
            classes = state.axes.classes
        else:
            classes = result.counts.classes
        axes = state.axes_with(classes, result.slices or state.axes.slices, state.positions, query)
        results = result
        if state.results is not None:
            results = added(state.results, result, query)
        facts = state.facts.plus(Facts(is_sliced=result.slices is not None, orders=result.orders))
        self._become(state._replace(axes=axes, results=results, weight=weight, facts=facts), closing=axes != state.axes)

    def finish(self, and_clear: bool = False, numbered: int = 0) -> Tally:
        """The result so far, of so many samples at least. With `and_clear` this also resets, and waits only once."""
        state = self._state
        if and_clear:
            self._forget()
        parts, facts = devices.read_all(state, and_clear)
        if numbered > facts.numbered:
            facts = facts._replace(numbered=numbered)
        if self.query.dimensions.models or not self.query.sweep:
            query = self.query
        else:
            query = most_likely(self.query)
        axes = state.trimmed(query, self._earlier.axes)
        slices = None
        if facts.is_sliced or query.is_sliced:
            slices = slices_of(state, axes, parts)
        classes = query.declared or axes.classes
        if slices is not None:
            query.check_slices(classes.size, slices.size)

        is_exact_now = is_exact(query, state.rows, width_of(query)) and not facts.is_on_grid
        own = result_of(Counted(query, by_name(parts), facts, classes, slices, is_exact_now))
        if state.results is None:
            return own
        return within_the_limit(added(own, state.results, query), query)

    def reset(self) -> None:
        self._forget()
        for buffer in self._state.buffers.values():
            buffer.storage.clear()

    def _forget(self) -> None:
        """Storage that lasts stays where it is, so that repeated updates and captured launches go on working."""
        buffers = self._state.buffers
        for buffer in buffers.values():
            buffer.is_open &= self.query.declared is not None or not buffer.is_on_the_host
        kept = {key: buffer for key, buffer in buffers.items() if buffer.is_open}
        self._state = State(kept, facts=Facts(is_sliced=self.is_sliced))

    def __getstate__(self) -> dict[str, object]:
        # Runs travel between the workers of Dask, and machine code cannot.
        return vars(self) | {"_state": self._state.closed(), "_planner": Planner()}
