"""Time the backends side by side with the read limit."""

import math
import platform
import sys
from collections.abc import Mapping, Sequence
from functools import partial, reduce
from operator import xor
from pathlib import Path
from typing import Any

import numpy as np

from crosstally_kernels.cache import kernel

from .._backends import backends
from .._core.types import Array
from .._engine.threads import run_shares, usable_cores
from .._inputs.libraries import is_tensor
from .calls import counts_of, try_backends
from .timing import READ_LIMIT, Call, Timing, best_of_turns, wall_seconds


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


def measure(
    arguments: Mapping[str, Any], names: Sequence[str], repeats: int, peers: Mapping[str, Call] = {}
) -> tuple[dict[str, Any], Any]:
    """The document that ``crosstally bench --json`` prints for one call, and the result of that call."""
    trial = try_backends(arguments, names)
    first_seconds = trial.first_seconds | {name: wall_seconds(call) for name, call in peers.items()}
    timers = trial.timers | {name: partial(_time_of, call) for name, call in peers.items()}
    threads = arguments.get("threads") or usable_cores()
    columns = _columns(arguments)
    arrays = _as_bytes(columns)
    if arrays and backends()["numba"].usable:
        timers[READ_LIMIT] = partial(_time_of_reading, arrays, threads)
        timers[READ_LIMIT]()

    timings = best_of_turns(timers, repeats)
    # Masked and ignored rows take time too, but a table does not say how many it had.
    rows = math.prod(columns[0].shape) if columns else counts_of(trial.result).known_rows() or 0
    size = sum(column.nbytes for column in columns) or None
    document = {
        "workload": None,
        "input": "own",
        "rows": rows,
        "processor": processor(),
        "threads": threads,
        "repeats": repeats,
        **figures_of(timings, first_seconds, rows, size),
        "fastest": min(trial.timers, key=timings.__getitem__),
        "auto": trial.auto[0],
        "auto_reason": trial.auto[1],
        "agreeing": list(trial.timers),
        "gpu": None,
        "unusable": trial.unusable,
    }
    return document, trial.result


def _columns(arguments: Mapping[str, Any]) -> list[Any]:
    """The arguments that hold rows. Empty unless all of those know their size in bytes."""
    given = [arguments.get(name) for name in ("y_true", "y_pred", "scores", "sample_weight", "where", "by", "cluster")]
    columns = [value for value in given if value is not None]
    return columns if all(isinstance(getattr(column, "nbytes", None), int) for column in columns) else []


def _as_bytes(columns: Sequence[Any]) -> list[Array]:
    """Empty unless all are contiguous arrays or tensors of the host."""
    arrays = []
    for column in columns:
        if is_tensor(column) and column.is_cpu and column.is_contiguous():
            column = column.detach().reshape(-1).view(sys.modules["torch"].uint8).numpy()
        if type(column) is not np.ndarray or column.dtype.kind in "OT" or not column.flags.forc:
            return []
        arrays.append(column.ravel("K").view(np.uint8))
    return arrays


def _time_of(call: Call) -> Timing:
    return Timing(wall_seconds(call))


def _time_of_reading(arrays: Sequence[Array], threads: int) -> Timing:
    """Small arrays are read sooner than a thread starts."""
    return min(_time_of(partial(read_all, arrays, each)) for each in {1, threads})


def figures_of(
    timings: Mapping[str, Timing], first_seconds: Mapping[str, float], rows: int, size: int | None
) -> dict[str, Any]:
    """`size` is in bytes. The read limit is the least time in which anything has read the arrays."""
    limit = None
    if READ_LIMIT in timings:
        limit = min(timings.values()).seconds
        timings = {**timings, READ_LIMIT: Timing(limit)}
    figures = {
        name: {
            "seconds": seconds,
            "rows_per_second": rows / seconds,
            "gb_per_second": size and size / seconds / 1e9,
            "share_of_read_limit": limit and limit / seconds,
        }
        for name, (seconds, _) in timings.items()
    }
    for name, first in first_seconds.items():
        seconds, transfer = timings[name]
        figures[name] |= {"first_seconds": first, "transfer_seconds": transfer, "counting_seconds": seconds - transfer}
    return {"read_limit": figures.pop(READ_LIMIT, None), "results": [{"backend": n, **r} for n, r in figures.items()]}
