"""The kernel contract for arrays on the host, which pass through the device a chunk at a time."""

from typing import Any

import numpy as np

from crosstally_kernels.cuda.arguments import STATUS, Lookup
from crosstally_kernels.plan import Plan, Rows, Scores

from ..._core.types import Array
from ..._inputs.device import DeviceArray, DeviceBatch
from ..._inputs.scores import INFINITY
from . import launch
from .device import current_device

#: Labels, or scores, in a chunk.
CHUNK = 2**22
_FORMATS = {bits: name for name, bits in INFINITY.items()}


def count_labels(rows: Rows, weights: Array | None, sheet: Array, margins: bool, plan: Plan) -> int:
    if rows.groups is not None:
        raise ValueError('backend="cupy" does not count slices or compare models. Leave backend out.')
    return count_scores(rows, weights, sheet, sheet[:0], margins, plan)


def _chunk(rows: Rows, weights: Array | None, part: slice) -> list[tuple[Array, str] | None]:
    """Each column's rows, contiguous, and the type that they are counted as."""

    def plain(values: Array | None, unsigned: bool = False) -> tuple[Array, str] | None:
        if values is None:
            return None
        return values[part], f"uint{8 * values.itemsize}" if unsigned else values.dtype.name

    # Labels go unsigned, as on the other backends, so that a bool byte above 1 is passed back for review.
    pred: tuple[Array, str] | None
    if isinstance(rows.pred, Scores):
        bits, infinity, start, stop = rows.pred.part(part)
        pred = np.ascontiguousarray(bits[np.unravel_index(np.arange(start, stop), bits.shape[:-1])]), _FORMATS[infinity]
    else:
        pred = plain(rows.pred, True)
    return [plain(rows.truth, True), pred, plain(rows.where), plain(weights)]


def count_scores(rows: Rows, weights: Array | None, sheet: Array, near_misses: Array, margins: bool, plan: Plan) -> int:
    """Takes labels too."""
    device, size = current_device(), len(rows.truth)
    width = plan.classes if isinstance(rows.pred, Scores) else 1
    tables = [None if table is None else device.upload(table) for table in (rows.truth_table, rows.pred_table)]
    truth_table, pred_table = (0 if table is None else table.ptr for table in tables)
    counts = np.zeros(plan.stray + len(near_misses), np.int64 if weights is None else weights.dtype)
    status = np.zeros(1, STATUS)
    device_counts, device_status = device.allocate(counts.nbytes), device.allocate(status.nbytes)
    settings = {
        "truth_classes": Lookup(
            plan.truth_first, plan.truth_span, plan.truth_shift, truth_table, 0, plan.ignoring, plan.ignore
        ),
        "pred_classes": Lookup(plan.pred_first, plan.pred_span, plan.pred_shift, pred_table),
        **{name: getattr(plan, name) for name in ("classes", "stray", "unanswered", "halt")},
        "near_misses": len(near_misses),
        "sheet": device_counts.ptr,
        "status": device_status.ptr,
    }
    buffers: dict[int, Any] = {}

    def upload(slot: int, column: tuple[Array, str] | None) -> Any:
        if column is None:
            return None
        values, dtype = column
        buffers[slot] = device.upload(values, buffers.get(slot))
        shape, strides = (len(values),), (values[0].size,)
        return DeviceArray("", buffers[slot].ptr, dtype, values.itemsize, shape, strides, device.index, device.stream)

    for start in range(0, size, step := max(1, CHUNK // width)):
        truth, pred, where, amounts = map(
            upload, range(4), _chunk(rows, weights, slice(start, min(start + step, size)))
        )
        batch = DeviceBatch(truth, pred, where, amounts, width, 1)
        launch.count(device, batch, launch.describe(batch)._replace(**settings), margins)
        if device.download(device_status, status)["faults"]:
            # The kernel counted the rows around its fault too, so count again and stop short of it.
            stop = start + int(~status["first_fault_inverted"][0])
            return stop and count_scores(
                rows._replace(truth=rows.truth[:stop]), weights, sheet, near_misses, margins, plan
            )

    counts = plan.step * device.download(device_counts, counts)
    sheet[: plan.stray] += counts[: plan.stray]
    near_misses += counts[plan.stray :]
    sheet[plan.stray] += plan.step * int(status["dropped"][0])
    return size
