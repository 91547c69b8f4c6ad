"""The torch backend."""

from typing import Any

from crosstally_kernels.contract import Fill, Rows

from ..._core.errors import InputError
from ..._core.types import Array
from ..._inputs.array_libraries import torch_library
from ..._inputs.device import DeviceArray, describe_tensor, is_on_device
from ..._inputs.libraries import is_tensor
from ..device_backend import DeviceBackend
from ..protocol import BackendStatus, Storage
from .filler import TorchFiller
from .storage import TorchStorage, is_capturing


class TorchBackend(DeviceBackend):
    name = "torch"
    rows_on_a_device = 2**24

    @classmethod
    def status(cls) -> BackendStatus:
        # Importing torch takes seconds, which `backends()` should not.
        from importlib import metadata

        try:
            return BackendStatus(True, f"torch {metadata.version('torch')}")
        except metadata.PackageNotFoundError:
            return BackendStatus(False, "torch is not installed. Install it with: pip install torch")

    def describe(self, data: Any, name: str) -> DeviceArray | None:
        if is_tensor(data):
            return describe_tensor(data, name)
        if not is_on_device(data):
            return None
        torch = torch_library().module
        return describe_tensor(torch.from_dlpack(data) if hasattr(data, "__dlpack__") else torch.as_tensor(data), name)

    def upload(self, values: Array) -> DeviceArray:
        torch = torch_library().module
        return describe_tensor(torch.tensor(values, device="cuda" if torch.cuda.is_available() else "cpu"), "")

    def storage(self, device: str, words: int, lasting: bool) -> Storage:
        if device.startswith("mps"):
            problem = "The torch backend needs float64, which MPS lacks."
            raise InputError(problem, "leave backend out, to count on the host")
        return TorchStorage(device, words)

    def device_filler(self, fill: Fill, storage: Storage, example: Rows) -> TorchFiller:
        assert isinstance(storage, TorchStorage)
        return TorchFiller(fill, storage, example)

    def is_capturing(self, array: DeviceArray) -> bool:
        return is_capturing()
