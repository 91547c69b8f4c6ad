"""Every call that needs a real device."""

import threading
from collections.abc import Sequence
from functools import cache
from typing import Any

from crosstally_kernels.cuda import source

from ..._core.types import Array

INSTALL = 'In a clone of crosstally, run: pip install ".[cuda12]" (or ".[cuda13]" for CUDA 13)'


def probe() -> tuple[bool, str]:
    """Whether CuPy can run, and its version and card or else what is missing."""
    try:
        import cupy
    except ImportError as error:
        return False, f"CuPy cannot be imported ({str(error).strip().splitlines()[-1]}). {INSTALL}"
    if int(cupy.__version__.partition(".")[0]) < 14:
        return False, f"CuPy {cupy.__version__} is older than 14. {INSTALL}"
    try:
        card = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.runtime.getDevice())["name"].decode()
    except RuntimeError as error:
        return False, f"CuPy found no NVIDIA driver or no device ({error}). Check that nvidia-smi lists one."
    return True, f"CuPy {cupy.__version__} on {card}"


def library() -> Any:
    import cupy

    return cupy


class _ForeignStream:
    def __init__(self, handle: int) -> None:
        self._handle = handle

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self._handle


class Device:
    """One card. Only `launch` and `order` use the caller's streams, and neither waits."""

    def __init__(self, index: int) -> None:
        self._cupy = library()
        self._runtime, self._card = self._cupy.cuda.runtime, self._cupy.cuda.Device(index)
        self.index = index
        attributes = self._card.attributes
        self.multiprocessors: int = attributes["MultiProcessorCount"]
        self.shared_bytes: int = attributes["MaxSharedMemoryPerBlockOptin"]
        with self._card:
            self._own = self._cupy.cuda.Stream(non_blocking=True)
        self.stream: int = self._own.ptr
        self._kernels: dict[str, Any] = {}
        self._borrowed: list[tuple[Any, Sequence[object]]] = []
        self._lock = threading.Lock()

    def allocate(self, size: int) -> Any:
        """Cleared memory, at ``.ptr``.

        It bypasses CuPy's pool, which would hand it out again while another library's stream still writes to it.
        """
        with self._card:
            memory = self._cupy.cuda.Memory(max(size, 1))
        self.clear(memory)
        return memory

    def clear(self, memory: Any) -> None:
        with self._card:
            self._runtime.memsetAsync(memory.ptr, 0, memory.size, self.stream)
            self._own.synchronize()

    def upload(self, values: Array, memory: Any = None) -> Any:
        """Copy a contiguous array into `memory`, or into new memory."""
        memory = memory or self.allocate(values.nbytes)
        self._copy(memory.ptr, values.ctypes.data, values.nbytes, self._runtime.memcpyHostToDevice)
        return memory

    def download(self, memory: Any, out: Array) -> Array:
        self._copy(out.ctypes.data, memory.ptr, out.nbytes, self._runtime.memcpyDeviceToHost)
        return out

    def _copy(self, target: int, origin: int, size: int, direction: int) -> None:
        with self._card:
            self._runtime.memcpyAsync(target, origin, size, direction, self.stream)
            self._own.synchronize()

    def wait(self) -> None:
        """Wait for all streams. An event would miss the replays of a captured graph."""
        self._card.synchronize()

    def _stream(self, handle: int) -> Any:
        return self._cupy.cuda.Stream.from_external(_ForeignStream(handle))

    def launch(self, name: str, blocks: int, threads: int, shared: int, arguments: Array, stream: int) -> None:
        with self._card:
            if (kernel := self._kernels.get(name)) is None:
                module = self._cupy.RawModule(code=source(name), options=("--std=c++17",), name_expressions=(name,))
                kernel = module.get_function(name)
                kernel.max_dynamic_shared_size_bytes = self.shared_bytes
                self._kernels[name] = kernel
            kernel((blocks,), (threads,), (arguments,), shared_mem=shared, stream=self._stream(stream))

    def order(self, first: int, then: int) -> None:
        """Make later work on the stream `then` wait for what is queued on `first`."""
        with self._card:
            self._stream(then).wait_event(self._stream(first).record())

    def keep_alive(self, owners: Sequence[object], stream: int) -> None:
        """Hold `owners` until the work now queued on `stream` is done."""
        with self._card, self._lock:
            self._borrowed = [(event, held) for event, held in self._borrowed if not event.done]
            if owners:
                self._borrowed.append((self._stream(stream).record(), owners))


@cache
def device_at(index: int) -> Device:
    return Device(index)


def current_device() -> Device:
    return device_at(library().cuda.runtime.getDevice())
