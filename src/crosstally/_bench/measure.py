"""Time the backends side by side with the read limit."""

import platform
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from .._api.count import count
from .._backends import backends
from .._core.types import Array
from .._engine.threads import run_shares, usable_cores
from .gpu import compare_on_device
from .timing import READ_LIMIT, best_times
from .workloads import Workload


def processor() -> str:
    """The processor's name, where the system tells it."""
    info = Path("/proc/cpuinfo")
    names = [line for line in (info.read_text().splitlines() if info.exists() else []) if line.startswith("model name")]
    return names[0].partition(":")[2].strip() if names else platform.processor() or platform.machine()


def read_both(truth: Array, pred: Array, threads: int) -> int:
    """XOR two arrays of one size as 64-bit words: about the least that reading them can cost."""
    from crosstally_kernels.read_limit import xor_kernel

    kernel = xor_kernel()
    parts = [np.array_split(a.view(np.uint8)[: a.nbytes // 8 * 8].view(np.uint64), threads) for a in (truth, pred)]
    return int(np.bitwise_xor.reduce(np.array(run_shares(lambda i: kernel(parts[0][i], parts[1][i]), threads), "u8")))


def compare_backends(workload: Workload, names: Sequence[str], threads: int | None, repeats: int) -> dict[str, Any]:
    """The document that ``crosstally bench --json`` prints. With no `names`, every usable backend runs."""
    status = backends()
    names = list(names) or [name for name in status if status[name].usable]
    truth, pred = workload.generate()
    counting = {n: partial(count, truth, pred, num_classes=workload.classes, backend=n, threads=threads) for n in names}

    # This run also compiles the kernels.
    expected = count(truth, pred, num_classes=workload.classes, backend="numpy")
    for name, call in counting.items():
        if (name != "numpy" and call() != expected) or expected.total != workload.rows:
            raise RuntimeError(f"The {name} backend's counts are wrong for {workload}. Please report this.")
    calls: dict[str, Callable[[], object]] = dict(counting)
    threads = threads or usable_cores()
    if status["numba"].usable:
        calls[READ_LIMIT] = partial(read_both, truth, pred, threads)
        calls[READ_LIMIT]()

    on_gpu = None
    if "cupy" in names:
        on_gpu = {"device": status["cupy"].reason, **_figures(compare_on_device(truth, pred, expected, repeats), truth)}
    return {
        "workload": workload._asdict(),
        "processor": processor(),
        "threads": threads,
        "repeats": repeats,
        **_figures(best_times(calls, repeats), truth),
        "gpu": on_gpu,
        "unusable": {name: found.reason for name, found in status.items() if not found.usable},
    }


def _figures(seconds: dict[str, float], truth: Array) -> dict[str, Any]:
    limit = seconds.get(READ_LIMIT)
    rates = {
        name: {
            "seconds": time,
            "rows_per_second": truth.size / time,
            "gb_per_second": 2 * truth.nbytes / time / 1e9,
            "share_of_read_limit": limit and limit / time,
        }
        for name, time in seconds.items()
    }
    return {"read_limit": rates.pop(READ_LIMIT, None), "results": [{"backend": n, **r} for n, r in rates.items()]}
