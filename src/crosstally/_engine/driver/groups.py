"""Group equal rows. Memory follows the combinations of values that occur, and no rule about classes applies."""

import numpy as np

from crosstally_kernels import contract
from crosstally_kernels.contract import FRACTION, Channel, Weights

from ..._backends import Backend
from ..._core.axis import Axis
from ..._core.errors import InputError
from ..._core.histogram import Histogram, Pile, total
from ..._inputs.block import Block
from ..._inputs.codes import Codes
from ..._inputs.query import Query
from ..question.columns import growing_axes_of
from ..question.labels import key_variable
from ..question.projections import MASK, WEIGHT, Name, Projection, Question, Variable, numbers
from ..rules.weights import check_weights
from .layout import Layout
from .plan import Plan

#: Each takes about 100 bytes while they are sorted.
MAX_COMBINATIONS = 5_000_000
#: The bin of a bad weight.
_BAD = FRACTION + 1
_FEWEST_CELLS = 2**12


def grouped(block: Block, backend: Backend) -> Histogram:
    """A sparse histogram of the rows that are not masked, with an axis for each key, and one for the kind of weight."""
    columns = {}
    variables = {}
    for number, (codes, name) in enumerate(zip(block.keys, block.key_names, strict=False)):
        is_listed = codes.dictionary is not None or codes.values.dtype.kind == "b"
        if not is_listed:
            codes = backend.distinct(codes.values, name)
        labels = Axis(tuple(dict.fromkeys([*(codes.dictionary or (False, True) * (codes.dictionary is None)), None])))
        columns[str(number)] = codes
        variables[str(number)] = key_variable(codes, labels, str(number))
    kept = tuple(variables)

    channels: tuple[Channel, ...] = (Channel.ROWS,)
    if block.where is not None:
        columns[MASK] = Codes(block.where)
        variables[MASK] = Variable(contract.MASK, {})
    if block.weights is not None:
        columns[WEIGHT] = Codes(block.weights)
        variables[WEIGHT] = Variable(Weights(_BAD), {WEIGHT: numbers(_BAD + 1)})
        kept += (WEIGHT,)
        channels = tuple(Channel)[: -1 if block.weights.dtype.kind == "f" else None]

    question = Question(variables, [Projection(Name("cells"), kept, channels)])
    plan = Plan(Layout(question, max(block.size, _FEWEST_CELLS)), block, columns, backend, {})
    _, parts, _ = plan.add(block, columns)
    if parts:
        found = parts[0][1].grouped()
    else:
        found = plan.buffer.read()[0][0][1].sparse()
    for name in kept[: len(block.keys)]:
        labels = found.occurring(name)
        found = found.with_axis(name, labels, found.bins_on(name, labels))
    return found


class Groups:
    """The combinations of a table's keys, which are given back as a block of grouped rows."""

    def __init__(self, query: Query) -> None:
        self._query = query
        self._pile = Pile()
        #: No rows of the first block.
        self._like: Block | None = None
        self._is_fractional = False
        #: The rows that it was given, skipped ones included.
        self.rows = 0
        #: Whether any of them had a column that the groups do not tell.
        self.had_more = False

    def add(self, block: Block, backend: Backend) -> None:
        self.rows += block.size
        self.had_more |= bool(growing_axes_of(block))
        self._is_fractional |= block.fractional
        if self._like is None:
            empty = Codes(np.zeros(0, np.int64))
            origin = block.origin._replace(identify=None)
            models = (empty,) * len(block.models)
            slices = block.slices and empty
            self._like = Block(empty, models, slices, orders=block.orders, names=block.names, origin=origin)
        found = grouped(block, backend)
        if WEIGHT in found.axes and block.squares is not None:
            # The sum of some weights does not tell whether they were fractions.
            kinds = found.entries(WEIGHT)
            found = found.with_axis(WEIGHT, found.axes[WEIGHT], np.where(kinds == FRACTION, 0, kinds))
        self._keep(found)

    def merge(self, other: "Groups") -> None:
        self.rows += other.rows
        self.had_more |= other.had_more
        self._is_fractional |= other._is_fractional
        self._like = self._like or other._like
        self._keep(*other._pile.parts)

    def _keep(self, *parts: Histogram) -> None:
        self._pile = self._pile.plus(*parts)
        if len(self._pile.parts) == 1:
            self._check(self._pile.parts[0])

    def _check(self, found: Histogram) -> None:
        assert self._like is not None
        for number, name in enumerate(self._like.key_names[: len(self._like.keys)]):
            self._query.check_distinct(found.axis(str(number)).size, repr(name))
        if found.size > MAX_COMBINATIONS and found.sparse().size > MAX_COMBINATIONS:
            raise InputError(f"The columns have more than {MAX_COMBINATIONS:,} combinations of values. Is one an id?")

    def entries(self) -> Block | None:
        """One entry for each combination. Its dictionaries hold only what occurs."""
        if self._like is None:
            return None
        found = total(self._pile.parts).sparse()
        if not found.size:
            return None
        self._check(found)
        names = list(map(str, range(len(self._like.keys))))
        keys = [Codes(found.entries(name).astype(np.int32), list(found.axis(name).labels)) for name in names]
        block = self._like.with_keys(keys)._replace(rows=np.ascontiguousarray(found.channel(Channel.ROWS)))
        if not found.is_weighted:
            return block

        # A bad weight is given as -1. The entry's rows share their truth, so all are ignored or none.
        kinds = found.entries(WEIGHT)
        check_weights([found.where(kinds != _BAD)])
        return block._replace(
            weights=np.where(kinds == _BAD, -1, found.channel(Channel.WEIGHT)),
            squares=found.channel(Channel.SQUARES),
            fractional=self._is_fractional or FRACTION in kinds,
        )
