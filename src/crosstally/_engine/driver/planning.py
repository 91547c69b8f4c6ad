"""Which plan a block takes. Plans are remembered for as long as they serve, and small layouts for good."""

from collections.abc import Hashable, Mapping
from typing import TypeVar

from crosstally_kernels.contract import Positions
from crosstally_kernels.cuda.arguments import GROUP_BYTES

from ..._backends import Backend
from ..._backends.device_backend import DeviceBackend
from ..._inputs.block import Block, Column
from ..._inputs.codes import Codes
from ..._inputs.device import DeviceArray
from ..._inputs.query import Query
from ..question.asking import question_of
from ..question.axes import Axes
from ..question.columns import meaning_of
from ..question.growing import Circumstances
from ..question.projections import Question
from .layout import Layout
from .plan import Plan
from .state import State

#: Sequences of many lengths give a device many plans, of which only the latest are remembered. So are layouts.
_MOST_KEPT = 256
#: A layout takes longer than the fill of a small call, so it is remembered if it has at most this many labels.
_FEW_LABELS = 2**11

_PLAIN = {bool, int, float, str, type(None)}

Kept = TypeVar("Kept")

_layouts: dict[Hashable, Layout] = {}


class Planner:
    """Serves one run."""

    def __init__(self) -> None:
        self._plans: dict[Hashable, tuple[object, Plan]] = {}

    def plan(
        self,
        block: Block,
        columns: Mapping[str, Codes],
        query: Query,
        state: State,
        circumstances: Circumstances,
        backend: Backend,
    ) -> Plan:
        kind = (_kind_of(block, columns), circumstances, backend.name)
        given = (state.axes, query.declared, [codes.dictionary for codes in columns.values()])
        known = self._plans.get(kind)
        if known is not None and known[0] == given and known[1].buffer.is_open:
            return known[1]

        key = _key_of(query, state.axes, columns)
        layout = _layouts.get((kind, key))
        if layout is None:
            question = question_of(block, query, state.axes, circumstances)
            layout = Layout(question, circumstances.room if _takes(backend, question, block) else -1)
        if key is not None:
            _keep(_layouts, (kind, key), layout)
        plan = Plan(layout, block, columns, backend, state.buffers, circumstances.is_lasting)
        # A plan whose buffer is closed would only keep its memory alive.
        self._plans = {other: each for other, each in self._plans.items() if each[1].buffer.is_open}
        _keep(self._plans, kind, (given, plan))
        return plan


def _takes(backend: Backend, question: Question, block: Block) -> bool:
    """Whether one fill can serve the question."""
    if block.device and isinstance(backend, DeviceBackend):
        return backend.takes(len(question.variables), len(question.projections), len(block.truth.values.shape))
    return True


def _keep(kept: dict[Hashable, Kept], key: Hashable, value: Kept) -> None:
    if len(kept) >= _MOST_KEPT:
        kept.clear()
    kept[key] = value


def _kind_of(block: Block, columns: Mapping[str, Codes]) -> Hashable:
    """What a plan depends on in a block, but for its dictionaries."""
    device = block.device
    kinds = [(name, _kind_of_column(codes.values, device)) for name, codes in columns.items()]
    return *kinds, meaning_of(block)


def _kind_of_column(column: Column, device: str | None) -> Hashable:
    if isinstance(column, Positions):
        return device and (column.run, column.period)
    if isinstance(column, DeviceArray):
        return column._replace(pointer=column.pointer % GROUP_BYTES, stream=0, source=None)
    dtype: Hashable = column.dtype
    return dtype


def _key_of(query: Query, axes: Axes, columns: Mapping[str, Codes]) -> Hashable:
    """All else that a layout depends on, by value. None if the labels are many, or not plain."""
    own = [query.declared or axes.classes, axes.slices, axes.positions]
    dictionaries = {name: codes.dictionary for name, codes in columns.items() if codes.dictionary is not None}
    labels = sum([axis.size for axis in own]) + sum([axis.labels.size for axis in axes.growing.values()])
    if labels + sum(map(len, dictionaries.values())) > _FEW_LABELS:
        return None
    # Equal tuples or times may still differ, as (0, 1) and (False, True) do.
    if axes.slices.size and not set(map(type, axes.slices.labels)) <= _PLAIN:
        return None
    growing = [(name, axis.key) for name, axis in axes.growing.items()]
    listed = [(name, *dictionary) for name, dictionary in dictionaries.items()]
    return query.key, *[axis.key for axis in own], tuple(growing), *listed
