"""Every call that needs a real device."""

import re
import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

from crosstally_kernels.cuda import source

from ..._core.types import Array

INSTALL = 'In a clone of crosstally, run: pip install ".[cuda12]" (or ".[cuda13]" for CUDA 13)'
_TRIAL = "xor_words<Words>"
_STAY = nullcontext()


def probe() -> tuple[bool, str]:
    """Whether CuPy can run, and its version and card or else what is missing."""
    try:
        import cupy
    except ImportError as error:
        return False, f"CuPy cannot be imported ({str(error).strip().splitlines()[-1]}). {INSTALL}"
    if tuple(map(int, re.findall(r"\d+", cupy.__version__)[:2])) < (14, 2):
        return False, f"CuPy {cupy.__version__} is older than 14.2. {INSTALL}"
    try:
        card = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.runtime.getDevice())["name"].decode()
    except RuntimeError as error:
        return False, f"CuPy found no NVIDIA driver or no device ({error}). Check that nvidia-smi lists one."
    try:
        _compiled(_TRIAL)
    except Exception as error:  # noqa: BLE001 - a missing compiler or header raises one of many types
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        return False, f"CuPy cannot compile a kernel ({reason}). {INSTALL}"
    return True, f"CuPy {cupy.__version__} on {card}"


def library() -> Any:
    import cupy

    return cupy


def _compiled(name: str) -> Any:
    return library().RawModule(code=source(name), options=("--std=c++17",), name_expressions=(name,)).get_function(name)


class _ForeignStream:
    def __init__(self, handle: int) -> None:
        self._handle = handle

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self._handle


class Device:
    """One card. Only `launch` and `order` use the caller's streams, and neither waits."""

    def __init__(self, index: int) -> None:
        self._cupy = library()
        self._runtime = self._cupy.cuda.runtime
        self._card = self._cupy.cuda.Device(index)
        self.index = index
        attributes = self._card.attributes
        self.multiprocessors: int = attributes["MultiProcessorCount"]
        self.shared_bytes: int = attributes["MaxSharedMemoryPerBlockOptin"]
        with self._current():
            self._own = self._cupy.cuda.Stream(non_blocking=True)
        self.stream: int = self._own.ptr
        self._last_stream: tuple[int, Any] = (self.stream, self._own)
        self._kernels: dict[str, Any] = {}
        self._borrowed: list[tuple[Any, Sequence[object]]] = []
        self._lock = threading.Lock()

    def _current(self) -> AbstractContextManager[object]:
        """Makes this the current device. Where it already is, no other device is touched."""
        return _STAY if self._runtime.getDevice() == self.index else self._card

    def allocate(self, size: int, lasting: bool) -> Any:
        """Cleared memory, at ``.ptr``.

        `lasting` memory bypasses CuPy's pool, which could hand it out again while another library's stream still
        writes to it. Any other must be waited for before it is given up.
        """
        with self._current(), self._own:
            memory = (self._cupy.cuda.Memory if lasting else self._cupy.cuda.alloc)(max(size, 1))
        self.clear(memory, size)
        return memory

    def clear(self, memory: Any, size: int) -> None:
        with self._current():
            self._runtime.memsetAsync(memory.ptr, 0, size, self.stream)
            self._own.synchronize()

    def upload(self, values: Array, lasting: bool) -> Any:
        """New memory that holds a contiguous array."""
        memory = self.allocate(values.nbytes, lasting)
        direction = self._runtime.memcpyHostToDevice
        with self._current():
            self._runtime.memcpyAsync(memory.ptr, values.ctypes.data, values.nbytes, direction, self.stream)
            self._own.synchronize()
        return memory

    def download(self, memory: Any, out: Array, stream: int | None = None, and_clear: bool = False) -> Array:
        """Copy once the work on `stream` is done, and wait for that."""
        if stream is None:
            stream = self.stream
        direction = self._runtime.memcpyDeviceToHost
        with self._current():
            self._runtime.memcpyAsync(out.ctypes.data, memory.ptr, out.nbytes, direction, stream)
            if and_clear:
                self._runtime.memsetAsync(memory.ptr, 0, out.nbytes, stream)
            self._stream(stream).synchronize()
        return out

    def wait(self) -> None:
        """Wait for all streams. An event would miss the replays of a captured graph."""
        self._card.synchronize()

    def _stream(self, handle: int) -> Any:
        if handle != self._last_stream[0]:
            self._last_stream = (handle, self._cupy.cuda.Stream.from_external(_ForeignStream(handle)))
        known, stream = self._last_stream
        # Another thread may have just replaced it.
        if known == handle:
            return stream
        return self._stream(handle)

    def launch(self, name: str, blocks: int, threads: int, shared: int, arguments: Array, stream: int) -> None:
        with self._current():
            if (kernel := self._kernels.get(name)) is None:
                kernel = _compiled(name)
                kernel.max_dynamic_shared_size_bytes = self.shared_bytes
                self._kernels[name] = kernel
            kernel((blocks,), (threads,), (arguments,), shared_mem=shared, stream=self._stream(stream))

    def is_capturing(self, stream: int) -> bool:
        """The default stream never is."""
        with self._current():
            return stream > 1 and bool(self._runtime.streamIsCapturing(stream))

    def order(self, first: int, then: int) -> None:
        """Make later work on the stream `then` wait for what is queued on `first`."""
        with self._current():
            self._stream(then).wait_event(self._stream(first).record())

    def keep_alive(self, owners: Sequence[object], stream: int) -> None:
        """Hold `owners` until the work now queued on `stream` is done."""
        self.release()
        with self._current(), self._lock:
            self._borrowed.append((self._stream(stream).record(), owners))

    def release(self) -> None:
        """Let go of the owners whose work is done."""
        with self._lock:
            self._borrowed = [(event, held) for event, held in self._borrowed if not event.done]


@cache
def device_at(index: int) -> Device:
    return Device(index)


def device_named(name: str) -> Device:
    return device_at(int(name.removeprefix("cuda:")))


def current_device() -> Device:
    return device_at(library().cuda.runtime.getDevice())
