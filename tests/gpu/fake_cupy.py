"""The few parts of CuPy that crosstally calls, over host memory and the shim.

A launch only joins its stream's queue, and runs when something waits for that stream. So host code that reads
without waiting gets stale counts here, as it would on a card. test_compilation.py checks each name against CuPy.
"""

import ctypes
import itertools
import time
import weakref
from collections import defaultdict
from types import ModuleType, SimpleNamespace

import numpy as np

from tests.gpu import shim

SHARED_BYTES = 48 * 2**10


def make(sanitizer, folder):
    """A module to stand in for ``cupy``. Its `log` lists launches, allocations, copies and waits."""
    regions, queues, handles = weakref.WeakValueDictionary(), defaultdict(list), itertools.count(100)
    cupy = ModuleType("cupy")
    cupy.__version__, cupy.log, cupy.launches, cupy.edit = "14.2.0", [], [], lambda code: code
    current = SimpleNamespace(streams=[], devices=[0])

    def new_region(size):
        room = np.full(size + 256, 0xAB, np.uint8)
        # Through a memoryview, so that views keep this array alive, and not only `room`.
        region = np.frombuffer(memoryview(room)[-room.ctypes.data % 256 :][:size], np.uint8)
        regions[region.ctypes.data] = region
        return region

    def drain(*handles):
        for handle in handles:
            while queues[handle]:
                queues[handle].pop(0)()

    class Array(np.ndarray):
        card = 0
        data = property(lambda self: SimpleNamespace(ptr=self.ctypes.data))
        device = property(lambda self: SimpleNamespace(id=self.card))

        def __dlpack_device__(self):
            return 2, self.card

        def __array_ufunc__(self, ufunc, method, *inputs, **options):
            """A result lies in a region too, so that a kernel can read it."""
            plain = [np.asarray(each) if isinstance(each, Array) else each for each in inputs]
            if "out" in options:
                options["out"] = tuple(map(np.asarray, options["out"]))
            result = getattr(ufunc, method)(*plain, **options)
            return on_the_card(result) if isinstance(result, np.ndarray) else result

        def astype(self, dtype, copy=True):
            return on_the_card(np.asarray(self).astype(dtype))

        def get(self):
            return np.array(self)

    def asarray(values):
        return values if isinstance(values, Array) else on_the_card(values)

    def on_the_card(values):
        values = np.asarray(values)
        array = new_region(max(values.nbytes, 1))[: values.nbytes].view(values.dtype).reshape(values.shape)
        array[...] = values
        array = array.view(Array)
        array.card = current.devices[-1]
        return array

    class Memory:
        def __init__(self, size):
            cupy.log.append("allocate")
            self.region = new_region(size)
            self.ptr, self.size = self.region.ctypes.data, size

    def alloc(size):
        memory = Memory(size)
        cupy.log[-1] = "take from the pool"
        return memory

    class Device:
        def __init__(self, device=None):
            self.id = device or 0
            self.attributes = {"MultiProcessorCount": 2, "MaxSharedMemoryPerBlockOptin": SHARED_BYTES}

        def __enter__(self):
            current.devices.append(self.id)

        def __exit__(self, *error):
            current.devices.pop()

        def synchronize(self):
            cupy.log.append("wait")
            drain(*list(queues))

    class Event:
        done = False

        def record(self, stream=None):
            self.handle = (stream or get_current_stream()).ptr
            queues[self.handle].append(lambda: vars(self).update(done=True, time=time.perf_counter()))

        def synchronize(self):
            drain(self.handle)

    class Stream:
        def __init__(self, non_blocking=False):
            self.ptr = next(handles)

        @classmethod
        def from_external(cls, obj):
            stream = cls()
            _, stream.ptr = obj.__cuda_stream__()
            return stream

        def __enter__(self):
            current.streams.append(self)
            return self

        def __exit__(self, *error):
            current.streams.pop()

        def synchronize(self):
            cupy.log.append("wait")
            drain(self.ptr)

        def record(self, event=None):
            event = Event()
            event.record(self)
            return event

        def wait_event(self, event):
            queues[self.ptr].append(lambda: event.done or event.synchronize())

        def launch_host_func(self, callback, arg):
            queues[self.ptr].append(lambda: callback(arg))

    def get_current_stream(device_id=-1):
        return current.streams[-1]

    class RawKernel:
        max_dynamic_shared_size_bytes = 0

        def __call__(self, grid, block, args, *, shared_mem, stream):
            (arguments,) = args
            assert arguments.size == 1
            assert shared_mem <= self.max_dynamic_shared_size_bytes <= SHARED_BYTES
            words = arguments.view(np.uint64).tolist()
            used = [region for region in list(regions.values()) if any(shim.holds(region, word) for word in words)]
            cupy.log.append("launch")
            cupy.launches.append(SimpleNamespace(name=self.name, stream=stream.ptr, device=current.devices[-1]))
            queues[stream.ptr].append(lambda: shim.run(self.program, *grid, *block, shared_mem, words, used))

    class RawModule:
        def __init__(self, *, code, options, name_expressions):
            self.code = cupy.edit(code)

        def get_function(self, name):
            kernel = RawKernel()
            kernel.name, kernel.program = name, shim.build(self.code, name, sanitizer, folder)
            return kernel

    def memcpyAsync(dst, src, size, kind, stream):
        on_device = dst if kind == cupy.cuda.runtime.memcpyHostToDevice else src
        assert any(shim.holds(r, on_device) and shim.holds(r, on_device + size) for r in list(regions.values()))
        cupy.log.append("copy")
        queues[stream].append(lambda: ctypes.memmove(dst, src, size))

    def memsetAsync(ptr, value, size, stream):
        queues[stream].append(lambda: ctypes.memset(ptr, value, size))

    def unique(ar, return_inverse=False):
        values, inverse = map(on_the_card, np.unique(np.asarray(ar), return_inverse=True))
        return (values, inverse) if return_inverse else values

    current.streams.append(Stream())
    cupy.regions = regions
    cupy.ndarray, cupy.asarray, cupy.RawModule, cupy.RawKernel = Array, asarray, RawModule, RawKernel
    cupy.amax, cupy.exp, cupy.floor, cupy.maximum = np.amax, np.exp, np.floor, np.maximum
    cupy.add, cupy.int64, cupy.moveaxis, cupy.searchsorted = np.add, np.int64, np.moveaxis, np.searchsorted
    cupy.nan_to_num = lambda x, **options: on_the_card(np.nan_to_num(np.asarray(x), **options))
    cupy.where = lambda condition, x, y: on_the_card(np.where(condition, x, y))
    cupy.unique = unique
    cupy.broadcast_to = lambda array, shape: np.broadcast_to(array, shape, subok=True)
    cupy.bincount, cupy.from_dlpack = np.bincount, lambda array: array.exported[...]
    runtime = SimpleNamespace(
        getDevice=lambda: current.devices[-1],
        getDeviceProperties=lambda device: {"name": b"the test shim"},
        pointerGetAttributes=lambda pointer: SimpleNamespace(device=0),
        memcpyAsync=memcpyAsync,
        memsetAsync=memsetAsync,
        streamIsCapturing=lambda stream: False,
        memcpyHostToDevice=1,
        memcpyDeviceToHost=2,
    )
    cupy.cuda = SimpleNamespace(
        runtime=runtime,
        Memory=Memory,
        alloc=alloc,
        Device=Device,
        Event=Event,
        Stream=Stream,
        get_current_stream=get_current_stream,
        get_elapsed_time=lambda start_event, end_event: 1e3 * (end_event.time - start_event.time),
    )
    return cupy
