"""The kernel contract for arrays on the host, which pass through the device a chunk at a time."""

import numpy as np

from crosstally_kernels.cuda.arguments import STATUS, Lookup
from crosstally_kernels.plan import Plan, Rows

from ..._inputs.device import DeviceArray, DeviceBatch
from ..._types import Array
from . import launch
from .device import current_device

CHUNK = 2**22


def count_labels(rows: Rows, weights: Array | None, sheet: Array, margins: bool, plan: Plan) -> int:
    device, size = current_device(), len(rows.truth)
    # Unsigned, as on the other backends, so that a bool byte other than 0 and 1 is passed back for review.
    truth, pred = (side.view(f"u{side.itemsize}") for side in (rows.truth, rows.pred))
    columns = [column for column in (truth, pred, rows.where, weights) if column is not None]
    buffers = [device.allocate(column[:CHUNK].nbytes) for column in columns]
    tables = [None if table is None else device.upload(table) for table in (rows.truth_table, rows.pred_table)]
    truth_table, pred_table = (0 if table is None else table.ptr for table in tables)
    counts, status = np.zeros(plan.stray, np.int64 if weights is None else weights.dtype), np.zeros(1, STATUS)
    device_counts, device_status = device.allocate(counts.nbytes), device.allocate(status.nbytes)
    settings = {
        "truth_classes": Lookup(
            plan.truth_first, plan.truth_span, plan.truth_shift, truth_table, 0, plan.ignoring, plan.ignore
        ),
        "pred_classes": Lookup(plan.pred_first, plan.pred_span, plan.pred_shift, pred_table),
        **{name: getattr(plan, name) for name in ("classes", "stray", "unanswered", "halt")},
        "sheet": device_counts.ptr,
        "status": device_status.ptr,
    }

    for start in range(0, size, CHUNK):
        arrays = []
        for column, buffer in zip(columns, buffers, strict=True):
            part = column[start : start + CHUNK]
            pointer = device.upload(part, buffer).ptr
            arrays.append(
                DeviceArray("", pointer, part.dtype.name, part.itemsize, part.shape, (1,), device.index, device.stream)
            )
        where, amounts = None if rows.where is None else arrays[2], None if weights is None else arrays[-1]
        batch = DeviceBatch(arrays[0], arrays[1], where, amounts)
        launch.run(
            device, launch.count_labels(device, batch, launch.describe(batch)._replace(**settings), margins), arrays
        )
        if device.download(device_status, status)["faults"]:
            # The kernel counted the rows around its fault too, so count again and stop short of it.
            stop = start + int(~status["first_fault_inverted"][0])
            before = rows._replace(truth=rows.truth[:stop], pred=rows.pred[:stop])
            before = before._replace(where=None if rows.where is None else rows.where[:stop])
            return stop and count_labels(before, None if weights is None else weights[:stop], sheet, margins, plan)

    sheet[: plan.stray] += plan.step * device.download(device_counts, counts)
    sheet[plan.stray] += plan.step * int(status["dropped"][0])
    return size
