"""Which labels a block brings that the axes lack."""

from collections.abc import Mapping, Sequence

from crosstally_kernels.contract import Fill

from ..._backends import Backend
from ..._backends.device_backend import DeviceBackend
from ..._core.axis import Axis
from ..._core.sizes import matrix_size
from ..._core.types import Array, Label
from ..._inputs.block import Block
from ..._inputs.lookups import needs_hashing
from ..._inputs.query import MAX_DISCOVERED, Query
from ..question.axes import Axes, Found
from ..question.columns import columns_of
from ..question.projections import NO_LABELS, SLICE, TRUTH, Question, pred_of
from ..rules.validation import Status, status_of
from .plan import rows_of

#: A device that cannot wait gets room for the samples of many batches at a time: about this many cells.
ROOM = 2**20


def has_keys(block: Block, query: Query) -> bool:
    """Whether its slices are to be discovered."""
    return block.slices is not None and query.positions is None


def with_positions(axes: Axes, wanted: range, query: Query, is_lasting: bool) -> Axes:
    window = axes.positions.consecutive or range(0)
    if window == wanted or (is_lasting and window.start <= wanted.start and wanted.stop <= window.stop):
        return axes
    length = len(wanted)
    if is_lasting and query.declared and query.dimensions.axis == 0:
        length = max(
            length, ROOM // matrix_size(query.declared.size, query.counts_margins(query.declared.size, length))
        )
    return axes._replace(positions=Axis(range(wanted.start, wanted.start + length)))


def with_sparse_labels_hashed(block: Block, query: Query, axes: Axes, backend: Backend) -> Block:
    """On the host: the block; or if some integers are too sparse for a table, its first rows with a dictionary."""
    classes = query.declared or axes.classes
    if block.slices is None and (classes.consecutive is not None or not classes.size):
        return block
    are_sparse = list(map(needs_hashing, block.keys, [*[classes] * len(block.sides), axes.slices]))
    if not any(are_sparse):
        return block

    block = block.part(0, backend.block_rows)
    keys = block.keys
    for at, name in enumerate(block.key_names[: len(keys)]):
        if are_sparse[at]:
            keys[at] = backend.distinct(keys[at].values, name)
    return block.with_keys(keys)


def values_outside(question: Question, block: Block, backend: Backend) -> dict[str, Array | None]:
    """On a device: those of each variable, or None if they are more than its `most_found`. This waits."""
    assert isinstance(backend, DeviceBackend)
    variables = question.variables.values()
    fill = Fill(tuple(variable.binning for variable in variables), ())
    rows = rows_of(question, block, columns_of(block))
    found = backend.values_outside(fill, rows, [variable.most_found for variable in variables])
    return dict(zip(question.variables, found, strict=True))


def labels_among(values: Mapping[str, Array | None], block: Block, query: Query) -> Found:
    """The new classes and slices, from `values_outside`."""
    columns = columns_of(block)

    def labels_of(name: str, subject: str) -> Sequence[Label | None]:
        found = values[name]
        query.check_distinct(MAX_DISCOVERED + 1 if found is None else len(found), subject)
        assert found is not None
        return columns[name].labels_of(found.tolist())

    sides = []
    if query.declared is None:
        sides = [TRUTH, *map(pred_of, range(len(block.models)))]
    subject = " and ".join(block.key_names[: len(sides)])
    labels = [label for name in sides for label in labels_of(name, subject) if label is not None]
    classes = [label for label in labels if status_of(label, False, NO_LABELS, query) == Status.NEW]
    return Found(classes, labels_of(SLICE, "the slices") if has_keys(block, query) else ())
