"""Time the backends side by side with the read limit."""

import platform
from collections.abc import Callable, Sequence
from functools import partial, reduce
from operator import xor
from pathlib import Path
from typing import Any

import numpy as np

from crosstally_kernels.cache import kernel

from .._api.count import count
from .._backends import backends
from .._core.types import Array
from .._engine.threads import run_shares, usable_cores
from .._results.matrix import ConfusionMatrix
from .gpu import compare_on_device
from .inputs import Input, as_input
from .timing import READ_LIMIT, best_times
from .workloads import Workload

#: How far sums of float weights may differ.
_ROUNDING = 1e-9


def processor() -> str:
    """The processor's name, where the system tells it."""
    info = Path("/proc/cpuinfo")
    names = [line for line in (info.read_text().splitlines() if info.exists() else []) if line.startswith("model name")]
    if names:
        return names[0].partition(":")[2].strip()
    return platform.processor() or platform.machine()


def read_all(arrays: Sequence[Array], threads: int) -> int:
    """XOR contiguous arrays as 64-bit words, two stretches at a time: about the least that reading them can cost."""
    xor_words = kernel("read_limit.reading")
    shares = [np.array_split(np.frombuffer(array.data, np.uint64, array.nbytes // 8), threads) for array in arrays]

    def read(share: int) -> int:
        result = 0
        for words in (parts[share] for parts in shares):
            half = len(words) // 2
            result ^= xor_words(words[:half], words[len(words) - half :]) ^ (int(words[half]) if len(words) % 2 else 0)
        return result

    return reduce(xor, run_shares(read, threads))


def compare_backends(
    workload: Workload, kind: str, names: Sequence[str], threads: int | None, repeats: int
) -> dict[str, Any]:
    """The document that ``crosstally bench --json`` prints. With no `names`, every usable backend runs."""
    status = backends()
    # torch is for tensors that are on a GPU already, so it is timed on host arrays only on request.
    names = list(names) or [name for name in status if status[name].usable and name != "torch"]
    given = as_input(workload, kind)
    counting = {name: partial(count, **given.arguments, backend=name, threads=threads) for name in names}
    # This run also compiles the kernels.
    expected = count(**given.arguments, backend="numpy")
    for name, call in counting.items():
        if name != "numpy" and not _agree(call(), expected):
            raise RuntimeError(f"The {name} backend's counts are wrong for {workload}. Please report this.")
    for name, peer in given.peers.items():
        if not np.isclose(np.trace(np.asarray(peer())), expected.tp().sum(), rtol=_ROUNDING, atol=0):
            raise RuntimeError(f"{name} and crosstally disagree on {workload}. Please report this.")

    calls: dict[str, Callable[[], object]] = {**counting, **given.peers}
    threads = threads or usable_cores()
    if status["numba"].usable:
        calls[READ_LIMIT] = partial(read_all, given.arrays, threads)
        calls[READ_LIMIT]()
    on_gpu = None
    if "cupy" in names and kind == "labels":
        seconds = compare_on_device(given.arrays[0], given.arrays[1], expected, repeats)
        on_gpu = {"device": status["cupy"].reason, **_figures(seconds, given)}
    return {
        "workload": workload._asdict(),
        "input": kind,
        "processor": processor(),
        "threads": threads,
        "repeats": repeats,
        **_figures(best_times(calls, repeats), given),
        "gpu": on_gpu,
        "unusable": {name: found.reason for name, found in status.items() if not found.usable},
    }


def _agree(found: ConfusionMatrix, expected: ConfusionMatrix) -> bool:
    if isinstance(expected.total, int):
        return found == expected
    return all(np.allclose(a, b, _ROUNDING, 0) for a, b in ((found.tp(), expected.tp()), (found.fp(), expected.fp())))


def _figures(seconds: dict[str, float], given: Input) -> dict[str, Any]:
    limit = seconds.get(READ_LIMIT)
    arrays = given.arrays
    rates = {
        name: {
            "seconds": time,
            "rows_per_second": len(arrays[0]) / time,
            "gb_per_second": sum(array.nbytes for array in arrays) / time / 1e9,
            "share_of_read_limit": limit and limit / time,
        }
        for name, time in seconds.items()
    }
    return {"read_limit": rates.pop(READ_LIMIT, None), "results": [{"backend": n, **r} for n, r in rates.items()]}
