"""The torch backend."""

from typing import Any

from ..._core.errors import InputError
from ..._core.types import Array
from ..._inputs.device import DeviceArray, DeviceBatch, describe_tensor, is_on_device, is_tensor
from ..device_protocol import DeviceBackend, DevicePlan, DeviceSheet
from ..protocol import BackendStatus
from .columns import both, is_capturing, library, view_of, whole_numbers
from .sheet import TorchSheet


class TorchBackend(DeviceBackend):
    name = "torch"
    transforms_scores = True

    @classmethod
    def status(cls) -> BackendStatus:
        # Importing torch takes seconds, which `backends()` should not.
        from importlib import metadata

        try:
            return BackendStatus(True, f"torch {metadata.version('torch')}")
        except metadata.PackageNotFoundError:
            return BackendStatus(False, "torch is not installed. Install it with: pip install torch")

    def describe(self, data: Any, name: str) -> DeviceArray | None:
        if not is_tensor(data):
            if not is_on_device(data):
                return None
            data = library().from_dlpack(data) if hasattr(data, "__dlpack__") else library().as_tensor(data)
        return describe_tensor(data, name, owner=data.detach() if data.requires_grad else data)

    def upload(self, values: Array) -> DeviceArray:
        tensor = library().tensor(values, device="cuda" if library().cuda.is_available() else "cpu")
        return describe_tensor(tensor, "", owner=tensor)

    def sheet(self, device: str, size: int, floats: bool, lasting: bool) -> DeviceSheet:
        if device.startswith("mps"):
            raise InputError(
                "The torch backend needs float64, which MPS lacks.", "leave backend out, to count on the host"
            )
        return TorchSheet(device, size, floats, lasting)

    def is_capturing(self, batch: DeviceBatch) -> bool:
        return is_capturing()

    def discover(self, batch: DeviceBatch, plan: DevicePlan, most: int) -> list[int] | None:
        sides = [
            whole_numbers(view_of(array), lookup, array)
            for array, lookup in ((batch.truth, plan.truth), (batch.pred, plan.pred))
        ]
        real, answered = (both(side.known, None if side.ignored is None else ~side.ignored) for side in sides)
        real = both(real, batch.where and view_of(batch.where))
        masks, found = (both(real, answered) if plan.drop else real, both(real, answered)), []
        for side, mask, array in zip(sides, masks, (batch.truth, batch.pred), strict=True):
            if len(labels := (side.position if mask is None else side.position[mask]).unique()) > most:
                return None
            found += labels.cpu().numpy().astype(array.label_dtype).tolist()
        return found
