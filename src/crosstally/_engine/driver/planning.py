"""Which plan a block takes. Plans are remembered for as long as they serve, and small layouts for good."""

from collections.abc import Hashable, Mapping

from crosstally_kernels.contract import Positions
from crosstally_kernels.cuda.arguments import GROUP_BYTES

from ..._backends import Backend
from ..._backends.device_backend import DeviceBackend
from ..._inputs.block import Block, Column
from ..._inputs.clusters import IdTable
from ..._inputs.codes import Codes
from ..._inputs.device import DeviceArray
from ..._inputs.query import Query
from ..question.asking import Asking, Situation
from ..question.projections import Question
from .layout import Layout
from .plan import Buffer, Plan

#: Sequences of many lengths give a device many plans, of which only the latest are remembered. So are layouts.
_MOST_KEPT = 256
#: A layout is remembered if it has at most this many labels in all, since it would take longer than a small call's fill.
_FEW_LABELS = 2**11

_layouts: dict[Hashable, Layout] = {}


class Planner:
    """Serves one run."""

    def __init__(self) -> None:
        self._plans: dict[Hashable, tuple[object, Plan]] = {}
        self.ids = IdTable()

    def question(self, block: Block, query: Query, situation: Situation) -> Question:
        return Asking(block, query, situation, self.ids).question()

    def plan(
        self,
        block: Block,
        columns: Mapping[str, Codes],
        query: Query,
        situation: Situation,
        backend: Backend,
        buffers: dict[Hashable, Buffer],
    ) -> Plan:
        kind = (_kind_of(block, columns), situation.is_validated, situation.room, backend.name)
        given = (situation, query.declared, [codes.dictionary for codes in columns.values()])
        known = self._plans.get(kind)
        if known is not None and known[0] == given and known[1].buffer.is_open:
            return known[1]

        key = _key_of(query, situation, columns)
        layout = _layouts.get((kind, key)) or self._layout(block, query, situation, backend)
        if key is not None:
            _keep(_layouts, (kind, key), layout)
        plan = Plan(layout, block, columns, backend, buffers, situation.is_lasting)
        _keep(self._plans, kind, (given, plan))
        return plan

    def _layout(self, block: Block, query: Query, situation: Situation, backend: Backend) -> Layout:
        question = self.question(block, query, situation)
        if block.device and isinstance(backend, DeviceBackend):
            size = (len(question.variables), len(question.projections), len(block.truth.values.shape))
            return Layout(question, situation.room if backend.takes(*size) else -1)
        return Layout(question, situation.room)


def _keep(kept: dict[Hashable, object], key: Hashable, value: object) -> None:
    if len(kept) >= _MOST_KEPT:
        kept.clear()
    kept[key] = value


def _kind_of(block: Block, columns: Mapping[str, Codes]) -> Hashable:
    """What a plan depends on in a block, but for its dictionaries."""
    member = block.clusters
    device = block.device
    kinds = [(name, _kind_of_column(codes.values, device)) for name, codes in columns.items()]
    return *kinds, member and (member.kind, member.only_pooled), block.rows is None, block.squares is None


def _kind_of_column(column: Column, device: str | None) -> Hashable:
    if isinstance(column, Positions):
        return device and (column.run, column.period)
    if isinstance(column, DeviceArray):
        return column._replace(pointer=column.pointer % GROUP_BYTES, stream=0, source=None)
    return column.dtype


def _key_of(query: Query, situation: Situation, columns: Mapping[str, Codes]) -> Hashable:
    """All else that a layout depends on, by value. None if the labels are many."""
    known = situation.axes
    axes = [query.declared or known.classes, known.slices, known.pages, known.positions, situation.clusters.ids]
    dictionaries = [codes.dictionary for codes in columns.values() if codes.dictionary is not None]
    if sum([axis.size for axis in axes]) + sum(map(len, dictionaries)) > _FEW_LABELS:
        return None
    listed = [codes.dictionary is not None and tuple(codes.dictionary) for codes in columns.values()]
    return query.key, situation.clusters.is_folded, *situation[2:], *[axis.key for axis in axes], *listed
