"""The CuPy backend for arrays on the host. They are encoded there, and their codes pass through the device."""

from typing import Any

import numpy as np

from crosstally_kernels.cuda.arguments import STATUS, Lookup
from crosstally_kernels.plan import Plan, Rows

from ..._core.errors import InputError, Words
from ..._core.types import Array
from ..._inputs.device import DeviceArray, DeviceBatch
from ..protocol import Backend, BackendStatus
from . import launch
from .device import current_device, probe

#: The rows that are on the device at a time.
CHUNK = 2**22


class CupyBackend(Backend):
    name = "cupy"

    @classmethod
    def status(cls) -> BackendStatus:
        return BackendStatus(*probe())

    def count(self, rows: Rows, weights: Array | None, sheet: Array, margins: bool, plan: Plan) -> int:
        if rows.slices is not None:
            raise InputError(Words("{backend:cupy} does not count slices or compare models."), "leave backend out")
        device, size = current_device(), len(rows.truth)
        tables = [None if table is None else device.upload(table) for table in (rows.truth_table, rows.pred_table)]
        truth_table, pred_table = (0 if table is None else table.ptr for table in tables)
        counts, status = np.zeros(plan.dropped, np.int64 if weights is None else sheet.dtype), np.zeros(1, STATUS)
        device_counts, device_status = device.allocate(counts.nbytes), device.allocate(status.nbytes)
        settings: dict[str, Any] = {
            "truth_classes": Lookup(
                plan.truth_first, plan.truth_span, plan.truth_shift, truth_table, 0, plan.ignoring, plan.ignore
            ),
            "pred_classes": Lookup(plan.pred_first, plan.pred_span, plan.pred_shift, pred_table),
            "classes": plan.classes,
            "stray": plan.dropped,
            "unanswered": plan.unanswered,
            "halt": int(not (plan.drop_truth and plan.drop_pred)),
            "sheet": device_counts.ptr,
            "status": device_status.ptr,
        }
        buffers: dict[int, Any] = {}

        def upload(slot: int, values: Array) -> DeviceArray:
            # Labels go unsigned, as on the other backends, so that a bool byte above 1 is passed back for review.
            dtype = f"uint{8 * values.itemsize}" if slot < 2 else values.dtype.name
            memory = buffers[slot] = device.upload(values, buffers.get(slot))
            return DeviceArray("", memory.ptr, dtype, values.itemsize, values.shape, (1,), device.index, device.stream)

        for start in range(0, size, CHUNK):
            part, columns = slice(start, min(start + CHUNK, size)), (rows.truth, rows.pred, rows.where, weights)
            uploaded: list[Any] = [None if data is None else upload(i, data[part]) for i, data in enumerate(columns)]
            batch = DeviceBatch(*uploaded)
            launch.count(device, batch, launch.describe(batch)._replace(**settings), margins)
            if device.download(device_status, status)["faults"]:
                # The kernel counted the rows around its fault too, so count again and stop short of it.
                stop = start + int(~status["first_fault_inverted"][0])
                return stop and self.count(rows._replace(truth=rows.truth[:stop]), weights, sheet, margins, plan)

        found = np.zeros_like(sheet)
        found[: plan.dropped], found[plan.dropped] = device.download(device_counts, counts), status["dropped"][0]
        if rows.ranks is not None:
            near = np.flatnonzero(rows.ranks[:size])
            np.add.at(found[plan.near_misses - 1 :], rows.ranks[near], 1 if weights is None else weights[near])
        sheet += plan.step * found
        return size
