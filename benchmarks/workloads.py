"""The inputs of the speed targets, and the floor for each."""

import os
from typing import NamedTuple

import numpy as np

from crosstally._bench.workloads import Workload

ARRAY_BYTES = int(float(os.environ.get("CROSSTALLY_BENCH_MB", 512)) * 1e6)


class Case(NamedTuple):
    dtype: str
    classes: int
    skew: float
    #: The least speed, as a multiple of the read limit's or of bincount's.
    floors: dict
    shape: str = ""


LABEL_CASES = {
    "99.9%, uint8, K=2": Case("uint8", 2, 0.999, {"limit": 0.85}),
    "99.9%, uint8, K=10": Case("uint8", 10, 0.999, {"limit": 0.85}),
    "99.9%, int16, K=1000": Case("int16", 1000, 0.999, {"limit": 0.85}),
    "99.9%, int64, K=2": Case("int64", 2, 0.999, {"limit": 0.85}),
    "99.9%, uint8, K=10, dominant class moves": Case("uint8", 10, 0.999, {"limit": 0.85}, "moving"),
    "90%, uint8, K=10": Case("uint8", 10, 0.9, {"bincount": 15}),
    "balanced, uint8, K=2": Case("uint8", 2, 0, {"limit": 0.75}),
    "balanced, bool": Case("bool", 2, 0, {"limit": 0.75}),
    "balanced, int64, K=10": Case("int64", 10, 0, {"limit": 0.6}),
    "balanced, uint8, K=10": Case("uint8", 10, 0, {"bincount": 11}),
    "balanced, uint8, K=19": Case("uint8", 19, 0, {}),
    "balanced, uint8, K=100": Case("uint8", 100, 0, {}),
    "balanced, int16, K=1000": Case("int16", 1000, 0, {"bincount": 6}),
    "balanced, uint8 against int64, K=10": Case("uint8", 10, 0, {"bincount": 5}, "mixed"),
    "10^9 rows, 99.9%, uint8, K=10": Case("uint8", 10, 0.999, {}, "billion"),
    "10^9 rows, balanced, int16, K=1000": Case("int16", 1000, 0, {}, "billion"),
    "sorted by truth, uint8, K=100": Case("uint8", 100, 0, {}, "sorted"),
    "runs of 100, uint8, K=100": Case("uint8", 100, 0, {}, "runs"),
}


def pair(case):
    """A case's truth and predictions; the wider of them takes `ARRAY_BYTES`."""
    rows = ARRAY_BYTES // (8 if case.shape == "mixed" else np.dtype(case.dtype).itemsize)
    if case.shape == "billion":
        rows = 10**9 * ARRAY_BYTES // 512_000_000
    truth, pred = Workload(rows, case.classes, case.dtype, case.skew).generate()
    if case.shape == "mixed":
        return truth, pred.astype(np.int64)
    if case.shape == "runs":
        return tuple(np.repeat(array[: rows // 100], 100) for array in (truth, pred))
    if case.shape == "moving":
        for turn, start in enumerate(range(0, rows, 100_000)):
            for array in (truth[start : start + 100_000], pred[start : start + 100_000]):
                array[:] = (array + turn % case.classes) % case.classes
    if case.shape == "sorted":
        ordered = np.sort(truth, kind="stable")
        return ordered, np.where(truth == pred, ordered, pred)
    return truth, pred
